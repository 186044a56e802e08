"""Model calls as they were seen or read, before any counter has weighed them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pytest_context.content import Block, Message, Prompt

# "in-process" is a mock transport or a LangChain model that makes no HTTP call that we can see.
Origin: TypeAlias = Literal["live", "in-process", "replayed", "scripted", "transcript", "declared"]
# What stopped a reply early: its limit of tokens, or the provider's filter.
Stop: TypeAlias = Literal["limit", "filter"]


@dataclass(frozen=True, slots=True)
class Charge:
    """One billed pass of a model. `input_tokens` includes the cached ones."""

    input_tokens: int
    output_tokens: int
    cache_read: int = 0
    cache_write: int = 0
    # The part of `cache_write` that has the longer lifetime.
    cache_write_long: int = 0
    # Set only where it is not the request's model: an advisor or a fallback.
    model: str = ""


class Terms(NamedTuple):
    """What the provider reports about a call that multiplies its price."""

    service_tier: str = ""
    speed: str = ""
    region: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    """The provider's figures for one call. `context` is 0 where it gave no usable one."""

    context: int
    charges: tuple[Charge, ...]
    thinking_tokens: int = 0
    # True where the provider gave the figures of each pass, and not only their sum.
    itemised: bool = False
    # False for a stream that ended before its final count: the output is then a lower bound.
    final: bool = True
    terms: Terms = field(default_factory=Terms)

    @property
    def input_tokens(self) -> int:
        return sum(charge.input_tokens for charge in self.charges)

    @property
    def output_tokens(self) -> int:
        return sum(charge.output_tokens for charge in self.charges)


@dataclass(slots=True, eq=False)
class Exchange:
    """One request and its reply."""

    prompt: Prompt
    origin: Origin
    reply: Message | None = None
    usage: Usage | None = None
    # Ticks of one clock for the whole trace, which order calls across windows.
    started: int = 0
    finished: int = 0
    seconds: float = 0.0
    # The prompt after the server's own edits (compaction, cleared results), if it made any.
    edited: Prompt | None = None
    # For a projected call: the recorded request, which is what `usage` and `reply` answer.
    recorded: Prompt | None = None
    # The provider refused the request as too long. Nothing was billed.
    overflowed: bool = False
    # The provider refused the request for a reason that we do not know to be its length.
    rejected: bool = False
    # For a replayed call: when it started and finished, by the order of the recording.
    recorded_span: tuple[float, float] | None = None
    stop: Stop | None = None

    @property
    def span(self) -> tuple[float, float]:
        """Says which calls overlapped. A replay takes no time, so there the recording does."""
        return self.recorded_span or (self.started, self.finished)

    @property
    def refused(self) -> bool:
        return self.overflowed or self.rejected

    @property
    def seen(self) -> Prompt:
        """What the model read."""
        return self.edited or self.prompt

    @property
    def upper_bound(self) -> bool:
        """Whether server tools made several passes, of which only the sum was reported."""
        if self.usage is None or self.usage.itemised:
            return False
        return any(block.on_server for block in self.reply_blocks)

    @property
    def reply_blocks(self) -> tuple[Block, ...]:
        return self.reply.blocks if self.reply else ()

    @property
    def tool_calls(self) -> list[Block]:
        return self.reply.tool_calls if self.reply else []

    @property
    def open_calls(self) -> list[Block]:
        """The tool calls in the reply that the agent has to answer."""
        return [call for call in self.tool_calls if not call.on_server]


@dataclass(slots=True, eq=False)
class Conversation:
    """The exchanges of one window."""

    name: str
    turns: list[Exchange] = field(default_factory=list)
    # Calls that summarised this conversation: spend, but not turns.
    summaries: list[Exchange] = field(default_factory=list)
    parent: Conversation | None = None
    # The id of the parent's tool call that started it. For one that ran in the background: of the
    # call that fetched its answer, if any did.
    started_by: str = ""
    # Gives what its enclosing tool or graph node handed back, where a framework tells us.
    returned: Callable[[], str] | None = None
    # True for a planner, a guardrail or a side call, none of which is a worker.
    auxiliary: bool = False

    @property
    def started(self) -> int:
        return self.turns[0].started

    @property
    def finished(self) -> int:
        return self.turns[-1].finished

    def ancestry(self) -> Iterator[Conversation]:
        """This conversation, its parent, and so on."""
        conversation: Conversation | None = self
        while conversation:
            yield conversation
            conversation = conversation.parent

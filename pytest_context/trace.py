"""Weighed model calls, grouped into windows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, TypeAlias

from pytest_context import content, views

if TYPE_CHECKING:
    from pytest_context.counting.billing import Billing
    from pytest_context.exchange import Conversation, Exchange

Source: TypeAlias = Literal["reported", "counted", "estimated", "projected", "declared"]

PART_NAMES = ("system", "tools", "history", "tool_results")
_SOURCES_WEAKEST_FIRST: tuple[Source, ...] = (
    "projected",
    "estimated",
    "declared",
    "counted",
    "reported",
)


@dataclass(frozen=True, slots=True)
class Parts:
    """A context in tokens, split four ways.

    `tool_results_by_name` adds up to `tool_results`. `tools_by_name` adds up to `tools` less the
    provider's hidden tool prompt. `inferred` is the share of `system` that stands for whatever a
    transcript leaves out.
    """

    system: int = 0
    tools: int = 0
    history: int = 0
    tool_results: int = 0
    tools_by_name: Mapping[str, int] = field(default_factory=dict, repr=False)
    tool_results_by_name: Mapping[str, int] = field(default_factory=dict, repr=False)
    largest_tool_result: int = field(default=0, repr=False)
    inferred: int = field(default=0, repr=False)
    _largest_result_tool: str = field(default="", repr=False)

    @property
    def total(self) -> int:
        return self.system + self.tools + self.history + self.tool_results

    @property
    def fixed(self) -> int:
        """What every turn pays again: the system prompt and the tool definitions."""
        return self.system + self.tools


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """One model call.

    `input_tokens` is what was billed, cached tokens included. It exceeds `context` where the
    provider made several passes. With `upper_bound`, `context` is the sum of those passes.
    """

    model: str
    parts: Parts
    input_tokens: int
    output_tokens: int
    source: Source
    _exchange: Exchange = field(repr=False)
    upper_bound: bool = False
    _was_cut: bool = field(default=False, repr=False)
    # Set once the call is in a trace, since what it reads from the cache depends on the others.
    _billing: Billing | None = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        """One call is equal to itself in every trace that holds it."""
        return isinstance(other, Call) and other._exchange is self._exchange

    def __hash__(self) -> int:
        return id(self._exchange)

    @property
    def context(self) -> int:
        """All that the model read."""
        return self.parts.total

    @property
    def seconds(self) -> float:
        """How long the call took; for a replayed call, when it was recorded."""
        return self._exchange.seconds

    @property
    def cache_read(self) -> int:
        """The tokens read from the prompt cache, simulated from a cold one."""
        return sum(charge.cache_read for charge in billing_of(self).charges(self))

    @property
    def cache_written(self) -> int:
        """The tokens written to the prompt cache, simulated from a cold one."""
        return sum(charge.cache_write for charge in billing_of(self).charges(self))

    @property
    def request(self) -> views.Request:
        """What the model read: `system`, `tools` and `messages`. `str()` gives it as text."""
        return views.view_request(self._exchange.seen)

    @property
    def reply(self) -> views.Message:
        """What the model said. It has no blocks if no reply came."""
        return views.view_message(self._exchange.reply or content.Message("assistant", ()))


@dataclass(slots=True, eq=False)
class Window:
    """One conversation of one agent. `calls` are its turns."""

    name: str
    calls: list[Call] = field(repr=False)
    _summaries: list[Call] = field(repr=False)
    _conversation: Conversation = field(repr=False)
    parent: Window | None = field(default=None, repr=False)

    @property
    def peak(self) -> int:
        return max((call.context for call in self.calls), default=0)

    @property
    def fixed(self) -> int:
        return max((call.parts.fixed for call in self.calls), default=0)

    @property
    def growth_per_turn(self) -> float:
        """The mean rise in context between consecutive calls, leaving out falls."""
        steps = (after.context - before.context for before, after in pairwise(self.calls))
        rises = [step for step in steps if step >= 0]
        return sum(rises) / len(rises) if rises else 0.0

    @property
    def spent(self) -> int:
        """Input plus output of its calls, and of any that summarised it."""
        return sum(c.input_tokens + c.output_tokens for c in (*self.calls, *self._summaries))


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    """Model calls in order of start, and the windows that they belong to."""

    calls: list[Call] = field(repr=False)
    windows: list[Window]

    @property
    def peak(self) -> int:
        return max((window.peak for window in self.windows), default=0)

    @property
    def input_tokens(self) -> int:
        return sum(call.input_tokens for call in self.calls)

    @property
    def output_tokens(self) -> int:
        return sum(call.output_tokens for call in self.calls)

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cache_share(self) -> float:
        """The share of the input that is read from the prompt cache, simulated."""
        return sum(call.cache_read for call in self.calls) / (self.input_tokens or 1)

    @property
    def effective_input(self) -> int:
        """Input tokens, each weighted by what the cache charges for it."""
        return round(sum(billing_of(call).effective_input(call) for call in self.calls))

    @property
    def cost(self) -> float | None:
        """Dollars at list prices, from a cold cache. None if any call's price is unknown."""
        costs = [billing_of(call).cost(call) for call in self.calls]
        return None if None in costs else round(sum(filter(None, costs), 0.0), 10)

    @property
    def source(self) -> Source | None:
        """The least certain source among the calls, or None without a call."""
        return weakest_source(self.calls)


def weakest_source(calls: Iterable[Call]) -> Source | None:
    present = {call.source for call in calls}
    return next((source for source in _SOURCES_WEAKEST_FIRST if source in present), None)


# What the figures were made from. These are functions, so that they stay out of the public classes.


def exchange_of(call: Call) -> Exchange:
    return call._exchange


def billing_of(call: Call) -> Billing:
    assert call._billing, "the call is in no trace"
    return call._billing


def was_cut(call: Call) -> bool:
    """Whether the server reported far less than was sent. The figures are for what was sent."""
    return call._was_cut


def conversation_of(window: Window) -> Conversation:
    return window._conversation


def largest_result_tool(parts: Parts) -> str:
    return parts._largest_result_tool


def hidden_tool_prompt(parts: Parts) -> int:
    """The tokens that the provider adds to the tools' definitions."""
    return parts.tools - sum(parts.tools_by_name.values())

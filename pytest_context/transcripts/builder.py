"""Windows while they are being read, and what the files of one reading share."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from pytest_context.content import Block, Caching, History, Message, Prompt, Tool
from pytest_context.exchange import Conversation, Exchange, Usage
from pytest_context.protocols.server_state import after_compaction, continued
from pytest_context.transcripts.pages import Pages
from pytest_context.transcripts.request_log import find_windows
from pytest_context.transcripts.source import TranscriptFile, checked_usage
from pytest_context.transcripts.spans.collection import SpanCollection

# Opens a history that a compaction began, which tells it from one that the user rewound.
COMPACTED = Message("user", (Block("compaction"),))


@dataclass
class LoadState:
    """The sources that are read together, so that a call in several of them counts once."""

    default_model: str = ""
    conversations: list[Conversation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # What to say of each file that holds no call: a warning, or the error if no file holds one.
    empty: list[str] = field(default_factory=list)
    paths: set[Path] = field(default_factory=set)
    known: dict[Hashable, tuple[Exchange, Conversation]] = field(default_factory=dict)
    # When each call started and finished, in seconds, in the order of reading.
    times: dict[Exchange, tuple[float, float]] = field(default_factory=dict)
    clock: float = 0.0
    # The name and the calls of each log of requests. Their windows are found when all is read.
    request_logs: list[tuple[str, set[Exchange]]] = field(default_factory=list)
    spans: SpanCollection = field(default_factory=SpanCollection)
    pages: Pages = field(default_factory=Pages)

    def add_request_log(self, name: str, calls: set[Exchange]) -> None:
        """Logs that share a call are copies of one log, saved at different times."""
        copies = [log for log in self.request_logs if not calls.isdisjoint(log[1])]
        for log in copies:
            self.request_logs.remove(log)
        whole = calls.union(*(earlier for _, earlier in copies))
        self.request_logs.append((copies[0][0] if copies else name, whole))

    def finish(self) -> list[Conversation]:
        """The windows that made a call, in order of start, with their calls' ticks set."""
        __tracebackhide__ = True
        self.times |= self.spans.read_calls(self.default_model)
        exchanges = list(self.times)
        moments = [moment for span in self.times.values() for moment in span]
        for tick, index in enumerate(sorted(range(len(moments)), key=moments.__getitem__), 1):
            if index % 2:
                exchanges[index // 2].finished = tick
            else:
                exchanges[index // 2].started = tick
        logged = {call for _, calls in self.request_logs for call in calls}
        for conversation in self.conversations:
            conversation.turns = [turn for turn in conversation.turns if turn not in logged]
        for name, calls in self.request_logs:
            self.conversations += find_windows(sorted(calls, key=attrgetter("started")), name)
        self.conversations += self.spans.find_windows()
        self.warnings += [*self.pages.warnings(), *self.spans.warnings()]
        used = [c for c in self.conversations if c.turns or c.summaries]
        return sorted(used, key=lambda c: (c.turns or c.summaries)[0].started)


class WindowBuilder:
    """One window. Its attributes are what the next call is taken to have been sent."""

    def __init__(
        self, state: LoadState, source: TranscriptFile, conversation: Conversation
    ) -> None:
        self.state = state
        self.source = source
        self.conversation = conversation
        self.root = self.history = History()
        self.model = ""
        self.system: tuple[str, ...] | None = None
        self.tools: tuple[Tool, ...] | None = None
        self.settings: Mapping[str, Any] = {}
        # Set for the one call whose own request was saved.
        self.caching: Caching | None = None
        self._repeated: tuple[Exchange, Conversation] | None = None
        state.conversations.append(conversation)

    def child(self, name: str, started_by: str) -> WindowBuilder:
        self.resume()
        conversation = Conversation(name, parent=self.conversation, started_by=started_by)
        child = WindowBuilder(self.state, self.source, conversation)
        child.model = self.model
        return child

    def sibling(self) -> WindowBuilder:
        """Another conversation in the same source, whose histories compare with this one's."""
        sibling = WindowBuilder(self.state, self.source, Conversation(self.conversation.name))
        sibling.root = sibling.history = self.root
        return sibling

    def warn(self, message: str) -> None:
        self.state.warnings.append(f"{self.source.label}: {message}")

    def compact(self) -> None:
        self.history = self.root.add(COMPACTED)

    def add_message(self, message: Message) -> None:
        self.history = continued(self.history, message)

    def add_call(
        self,
        reply: Message | None,
        usage: Usage | None,
        *,
        key: Hashable = None,
        span: tuple[float, float] | None = None,
    ) -> Exchange:
        """Add a call, unless one with this `key` has been read. `span` is when it ran."""
        usage = checked_usage(usage)
        if key and key in self.state.known:
            self._repeated = self.state.known[key]
            exchange = self._repeated[0]
            _complete(exchange, reply, usage)
        else:
            exchange = self._new_call(reply, usage, span)
            if key:
                self.state.known[key] = exchange, self.conversation
        if reply is not None:
            self.add_message(reply)
        return exchange

    def resume(self) -> None:
        """Where this window has so far only repeated another, to its end, go on in that one."""
        if self._repeated is None or self.conversation.turns:
            return
        last, original = self._repeated
        own = self.conversation
        # A forked sub-agent repeats its parent's calls, and stays a window of its own.
        same_agent = original.parent is not None and own.started_by in ("", original.started_by)
        if (own.parent is None or same_agent) and original.turns[-1:] == [last]:
            self.conversation = original

    def _new_call(
        self, reply: Message | None, usage: Usage | None, span: tuple[float, float] | None
    ) -> Exchange:
        self.resume()
        partial = self.system is None or self.tools is None
        model = self.model or self.state.default_model
        prompt = Prompt(
            model,
            self.history,
            self.system or (),
            self.tools or (),
            self.settings,
            partial,
            caching=self.caching,
        )
        exchange = Exchange(
            prompt, "transcript", reply, usage, edited=after_compaction(prompt, reply)
        )
        state, turns = self.state, self.conversation.turns
        start, finish = span or (state.clock, state.clock)
        start = max(start, state.times[turns[-1]][1]) if turns else start
        state.times[exchange] = start, max(start, finish)
        state.clock = max(state.clock, start, finish)
        turns.append(exchange)
        return exchange


def _complete(exchange: Exchange, reply: Message | None, usage: Usage | None) -> None:
    """One copy of a call may have been saved before its reply had ended."""
    if usage and (exchange.usage is None or usage.output_tokens > exchange.usage.output_tokens):
        exchange.usage = usage
    if reply and (exchange.reply is None or len(reply.blocks) > len(exchange.reply.blocks)):
        exchange.reply = reply

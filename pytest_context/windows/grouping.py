"""Sorts calls into windows as they are made, by their label and by what they continue."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from pytest_context.content import History, Prompt
from pytest_context.exchange import Exchange
from pytest_context.windows import continuation
from pytest_context.windows.call_site import Label

# A conversation that is trimmed or compacted is looked for among this many, the latest first.
_RECENT_LANES = 64


@dataclass(eq=False)
class Lane:
    """A window while it is being observed. `label` is that of its latest call."""

    number: int
    name: str
    label: Label
    exchanges: list[Exchange] = field(default_factory=list)
    # Those of its exchanges that summarised a lane, which may be this one.
    summarised: dict[Exchange, Lane] = field(default_factory=dict)
    busy: bool = False
    # Whether its calls have come from more than one step of a graph.
    spans_steps: bool = False

    @property
    def last(self) -> Exchange:
        return self.exchanges[-1]


class Lanes:
    def __init__(self) -> None:
        self.all: list[Lane] = []
        self._ending_at: defaultdict[History, list[Lane]] = defaultdict(list)
        self._by_recency: dict[Lane, None] = {}

    def enter(self, prompt: Prompt, label: Label) -> Lane:
        """The lane of a call that is starting. It takes no other call until `leave`."""
        lane = None
        if not label.summarises:
            lane = self._extended(prompt, label) or self._rewritten(prompt, label)
        if lane is None:
            lane = Lane(len(self.all), label.name, label)
            self.all.append(lane)
        lane.spans_steps |= label.task is not lane.label.task
        lane.label, lane.busy = label, True
        return lane

    def leave(self, lane: Lane, exchange: Exchange | None) -> None:
        """End the lane's call. An attempt that failed has no exchange, and is not a turn."""
        lane.busy = False
        if exchange is None:
            return
        if lane.exchanges:
            self._ending_at[lane.last.prompt.history].remove(lane)
        lane.exchanges.append(exchange)
        self._ending_at[exchange.prompt.history].append(lane)
        self._by_recency.pop(lane, None)
        self._by_recency[lane] = None
        if exchange.reply and [block.kind for block in exchange.reply.blocks] == ["compaction"]:
            lane.summarised[exchange] = lane

    def _extended(self, prompt: Prompt, label: Label) -> Lane | None:
        """The lane whose last request this one repeats and adds to."""
        following = None
        for history in prompt.history.backwards():
            if following is not None:
                ending = self._ending_at.get(history, [])
                candidates = self._open(ending, prompt, label)
                for lane in candidates:
                    if continuation.echoes(following, lane.last):
                        return lane
                for lane in candidates:
                    if continuation.accepts_other_reply(lane.last, prompt, history):
                        return lane
                for lane in filter(_is_free, ending):
                    is_in_place = lane.label.key == label.key and lane.label.name == label.name
                    if is_in_place and continuation.chats_on(lane.last, prompt, following):
                        return lane
            following = history.message
        return None

    def _rewritten(self, prompt: Prompt, label: Label) -> Lane | None:
        """The lane that this request continues after a trim, a compaction or a re-rendering."""
        recent = list(islice(reversed(self._by_recency), _RECENT_LANES))
        candidates = self._open(recent, prompt, label)
        if not candidates:
            return None
        wording = continuation.Wording(prompt)
        quoted = [lane for lane in recent if not lane.busy and wording.quotes_reply(lane.last)]
        for lane in candidates:
            for writer in quoted:
                may_be_summariser = writer is lane or len(writer.exchanges) == 1
                if may_be_summariser and wording.replaces(lane.exchanges, writer.last):
                    writer.summarised[writer.last] = lane
                    return lane
        messages = prompt.history.messages()
        for lane in candidates:
            if continuation.carries_on(lane.exchanges, messages, wording):
                return lane
        for lane in candidates:
            has_news = any(other.exchanges[0].started > lane.last.finished for other in quoted)
            # A lead whose prompt is built afresh, from the notes that its workers have sent.
            if has_news and wording.restates(lane.last.prompt):
                return lane
        is_delegated = any(o.label.group is label.group and o.last.open_calls for o in recent)
        if is_delegated and label.group and label.group.kind == "window":
            return None
        return next((c for c in candidates if _stays_in_place(c, label, wording)), None)

    def _open(self, lanes: list[Lane], prompt: Prompt, label: Label) -> list[Lane]:
        """Those that could take the call, beginning with any in the same group."""
        fitting = [lane for lane in lanes if _is_free(lane) and _is_same_agent(lane, prompt, label)]
        return sorted(fitting, key=lambda lane: lane.label.group is not label.group)


def _is_free(lane: Lane) -> bool:
    is_summariser = lane.label.summarises or lane.summarised.get(lane.last, lane) is not lane
    return not lane.busy and not is_summariser


def _is_same_agent(lane: Lane, prompt: Prompt, label: Label) -> bool:
    known = lane.label
    if label.path != known.path:
        return False
    if label.path and label.name != known.name:
        return False
    if label.group and label.group is known.group and label.node == known.node:
        return True
    return continuation.same_role(lane.last.prompt, prompt, across_nodes=label.node != known.node)


def _stays_in_place(lane: Lane, label: Label, wording: continuation.Wording) -> bool:
    """Whether the label alone, with little help from the content, keeps the call in the lane."""
    known = lane.label
    if label.group is None or label.group is not known.group:
        return False
    if label.group.kind == "window":
        return True
    if label.task is known.task or label.node != known.node:
        return False
    # A later step of one node: its loop goes on, unless it has been handed a fresh brief.
    return bool(lane.last.open_calls) or lane.spans_steps or wording.restates(lane.last.prompt)

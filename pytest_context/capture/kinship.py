"""From observed lanes to conversations: which summarised which, and who is whose parent."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from pytest_context.analysis.handover import Handovers
from pytest_context.capture.labels import UNNAMED, Label
from pytest_context.capture.lanes import Lane
from pytest_context.capture.outputs import handed_back
from pytest_context.exchange import Conversation, Exchange


def conversations_of(lanes: Mapping[Lane, list[Exchange]]) -> list[Conversation]:
    found = {
        lane: Conversation(lane.name, started_by=lane.label.started_by)
        for lane, exchanges in lanes.items()
        if exchanges
    }
    for lane, conversation in found.items():
        for exchange in lanes[lane]:
            subject = _summarised(lane, exchange, lanes)
            if subject is None:
                conversation.turns.append(exchange)
            else:
                found.get(subject, conversation).summaries.append(exchange)
    labels = {c: lane.label for lane, c in found.items() if c.turns}
    outlets = Counter(label.outlet for label in labels.values())
    for conversation, label in labels.items():
        if outlets[label.outlet] == 1:
            conversation.returned = handed_back(label.outlet)
    if len(labels) > 1:
        _Family(labels).link()
    return list(found.values())


def _summarised(
    lane: Lane, exchange: Exchange, lanes: Mapping[Lane, list[Exchange]]
) -> Lane | None:
    if not lane.label.summarises:
        return lane.summarised.get(exchange)
    siblings = [
        other
        for other, exchanges in lanes.items()
        if exchanges and not other.label.summarises and other.label.path == lane.label.path
    ]

    def distance(other: Lane) -> tuple[bool, int]:
        nearest = min(abs(each.started - exchange.finished) for each in lanes[other])
        return other.label.group is not lane.label.group, nearest

    return min(siblings, key=distance, default=lane)


class _Family:
    """Finds parents from the run tree, from tool calls, and from whose words reach whom."""

    def __init__(self, labels: dict[Conversation, Label]) -> None:
        self._labels = labels
        self._handovers = Handovers(list(labels))
        self._callers: defaultdict[str, list[tuple[Conversation, Exchange]]] = defaultdict(list)
        for conversation in labels:
            for turn in conversation.turns:
                for call in turn.reply.tool_calls if turn.reply else ():
                    self._callers[call.call_id].append((conversation, turn))

    def link(self) -> None:
        for conversation in self._labels:
            conversation.briefs = self._is_planner(conversation)
        for find in (self._caller, self._encloser, self._receiver, self._briefer, self._host):
            for child in self._labels:
                if child.parent is None and not child.briefs:
                    parent = find(child)
                    if parent is not None and child not in parent.ancestry():
                        child.parent = parent
        for conversation, label in self._labels.items():
            if conversation.parent and conversation.name == UNNAMED and not label.path:
                conversation.name = self._tool_name(conversation) or "worker"

    def _tool_name(self, child: Conversation) -> str:
        turns = (turn for _, turn in self._callers.get(child.started_by, ()))
        calls = (call for turn in turns if turn.reply for call in turn.reply.tool_calls)
        return next((call.tool for call in calls if call.call_id == child.started_by), "")

    def _caller(self, child: Conversation) -> Conversation | None:
        """The window whose tool call the framework says it ran in."""
        callers = self._callers.get(child.started_by, []) if child.started_by else []
        earlier = [(c, turn) for c, turn in callers if turn.finished < child.started]
        depth = len(self._labels[child].path)
        outer = [(c, turn) for c, turn in earlier if len(self._labels[c].path) < depth]
        return max(outer, key=lambda pair: pair[1].finished)[0] if outer else None

    def _encloser(self, child: Conversation) -> Conversation | None:
        """The window that was waiting for it, between two of its own calls."""
        best: tuple[tuple[int, int], Conversation, str] | None = None
        for other in self._handovers.waiting_for(child):
            evidence, call_id = self._handovers.delegation(other, child)
            is_outer = len(self._labels[other].path) <= len(self._labels[child].path)
            if is_outer and evidence > self._are_peers(other, child) * 2:
                rank = evidence, other.started
                if best is None or rank > best[0]:
                    best = rank, other, call_id
        if best:
            child.started_by = best[2]
        return best[1] if best else None

    def _receiver(self, child: Conversation) -> Conversation | None:
        """The last of the windows that its answer reaches."""
        depth = len(self._labels[child].path)
        receivers = [
            other
            for other in self._receivers(child)
            if not self._is_nested(other) or len(self._labels[other].path) < depth
        ]
        return max(receivers, key=lambda other: other.finished, default=None)

    def _briefer(self, child: Conversation) -> Conversation | None:
        planners = [other for other in self._senders(child) if other.briefs]
        return planners[-1] if planners and not self._has_children(child) else None

    def _host(self, child: Conversation) -> Conversation | None:
        """For a window that the run tree or a name nests: the one at the level above."""
        path = self._labels[child].path
        if not path or self._has_children(child):
            return None
        hosts = [
            other
            for other, label in self._labels.items()
            if len(label.path) < len(path) and path[: len(label.path)] == label.path
        ]

        def rank(host: Conversation) -> tuple[int, bool, int]:
            return len(self._labels[host].path), self._has_children(host), host.finished

        return max(hosts, key=rank, default=None)

    def _is_planner(self, conversation: Conversation) -> bool:
        """Whether its answer is other windows' brief, and not a finding that they collect."""
        if self._is_nested(conversation) or any(self._handovers.waiting_for(conversation)):
            return False
        briefed = [
            other
            for other in self._receivers(conversation)
            if other.started > conversation.finished and self._senders(other) == [conversation]
        ]
        return len(briefed) > 1 or any(self._is_nested(other) for other in briefed)

    def _receivers(self, sender: Conversation) -> list[Conversation]:
        reached = self._handovers.receivers[sender]
        return [c for c, is_sure in reached.items() if is_sure or not self._are_peers(sender, c)]

    def _senders(self, receiver: Conversation) -> list[Conversation]:
        return [c for c in self._handovers.senders[receiver] if receiver in self._receivers(c)]

    def _has_children(self, conversation: Conversation) -> bool:
        return any(other.parent is conversation for other in self._labels)

    def _is_nested(self, conversation: Conversation) -> bool:
        """Whether it ran as a `Send` task, a subgraph or a tool, below some other window."""
        label = self._labels[conversation]
        outlet = label.outlet
        if outlet is None or outlet.kind == "window" or outlet is label.task:
            return False
        depths = [len(other.path) for other in self._labels.values()]
        return outlet.sent or len(label.path) > min(depths)

    def _are_peers(self, first: Conversation, second: Conversation) -> bool:
        def role(conversation: Conversation) -> object:
            prompt = conversation.turns[0].prompt
            return self._labels[conversation].key, prompt.system, prompt.declared_tools

        return role(first) == role(second)

"""From grouped calls to conversations: which summarised which, and who is whose parent.

`branches` first settles which calls are a fork's. Then the `side_calls` are set apart, and so is a
planner: a window whose answer is the brief of others. Each rule is then tried on all the windows
that still lack a parent, in this order. No rule may close a cycle.

1. By tool call: the framework says that it ran inside this window's tool call. Or it is one of
   Claude Code's `sub_agents`, and is named by its type.
2. By background start: this window's tool call briefed it and returned, as `background` finds. If
   its answer is read at all, this window reads it. Between windows of one role, either this window
   reads the answer or the brief has 12 words. A call that is still open comes first.
3. By waiting: this window paused while it ran. That takes an open tool call, or its answer in the
   next request. Between windows of one role, the answer must be the result of the call.
4. By hand-off: it ended on a tool call, and this window begins with that call in its history. Where
   the call's arguments brief the later window, rule 3 has made that one the worker instead.
5. By answer: this is the last window that its answer reaches. A later window that reads nothing
   but a lead's final answer is a guardrail, and is passed over.
6. By brief: this is the planner that briefed it.
7. By nesting: this window ran at the level above it, in the run tree or in `window(...)` blocks.

Example: a planner lists three topics, three researchers answer, and a writer reads their answers.
The writer is their parent by rule 5. Without the writer, the planner is, by rule 6.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from pytest_context.exchange import Conversation, Exchange
from pytest_context.windows.background import BackgroundStarts
from pytest_context.windows.branches import settle_branches
from pytest_context.windows.call_site import UNNAMED, CallSite, WindowLabel
from pytest_context.windows.continuation import holds_reply
from pytest_context.windows.grouping import OpenWindow
from pytest_context.windows.message_flow import Evidence, MessageFlow, answer_of, structured_output
from pytest_context.windows.returned_text import handed_back
from pytest_context.windows.side_calls import SideCallFinder
from pytest_context.windows.sub_agents import Launch, find_launches
from pytest_context.windows.text_matching import words

# Two workers of one role do not come upon so many words in a row by chance.
_LONG_BRIEF_WORDS = 12


def link_windows(windows: Mapping[OpenWindow, list[Exchange]]) -> list[Conversation]:
    settled = settle_branches(windows)
    found = {
        window: Conversation(window.name, started_by=window.label.started_by)
        for window, exchanges in settled.items()
        if exchanges
    }
    holders = {exchange: found[window] for window in found for exchange in settled[window]}
    subjects = {
        exchange: subject
        for window, exchanges in windows.items()
        for exchange in exchanges
        if (subject := _summarised(window, exchange, windows))
    }
    for exchange, conversation in holders.items():
        if exchange not in subjects:
            conversation.turns.append(exchange)
            continue
        # The calls around it may have gone to another window, with a branch.
        around = windows.get(subjects[exchange]) or [exchange]
        before = [each for each in around if each.started <= exchange.started]
        holders[before[-1] if before else around[0]].summaries.append(exchange)
    labels = {c: window.label for window, c in found.items() if c.turns}
    occupants = Counter(site for label in labels.values() for site in label.output_sites())
    for conversation, label in labels.items():
        own = [site for site in label.output_sites() if occupants[site] == 1]
        conversation.returned = handed_back(own[-1]) if own else None
    if len(labels) > 1:
        flow = MessageFlow(list(labels))
        launches = find_launches(labels)
        for side_call in SideCallFinder(labels, flow).find() - launches.keys():
            side_call.auxiliary = True
            del labels[side_call]
        ParentFinder(labels, flow).link(launches)
    return list(found.values())


def _summarised(
    window: OpenWindow, exchange: Exchange, windows: Mapping[OpenWindow, list[Exchange]]
) -> OpenWindow | None:
    if not window.label.summarises:
        return window.summarised.get(exchange)
    siblings = [
        other
        for other, exchanges in windows.items()
        if exchanges and not other.label.summarises and other.label.path == window.label.path
    ]

    def distance(other: OpenWindow) -> tuple[bool, int]:
        nearest = min(abs(each.started - exchange.finished) for each in windows[other])
        return other.label.group is not window.label.group, nearest

    return min(siblings, key=distance, default=window)


class ParentFinder:
    """Finds parents from the run tree, from tool calls, and from whose words reach whom."""

    def __init__(self, labels: dict[Conversation, WindowLabel], flow: MessageFlow) -> None:
        self._labels = labels
        self._flow = flow
        self._background = BackgroundStarts(labels)
        # The tool that started each window in the background. Another may bring its answer back.
        self._started_with: dict[Conversation, str] = {}
        self._parents: set[Conversation] = set()
        self._least_depth = min(len(label.path) for label in labels.values())
        self._roles = {
            conversation: hash((label.key, conversation.turns[0].prompt.role))
            for conversation, label in labels.items()
        }
        self._receivers: defaultdict[Conversation, list[Conversation]] = defaultdict(list)
        self._senders: defaultdict[Conversation, list[Conversation]] = defaultdict(list)
        # Only the last to end can have read the answers of all the others.
        last = max(labels, key=lambda conversation: conversation.finished)
        collector = last if self._collects(last) else None
        for (sender, receiver), is_sure in self._flow.reached.items():
            if sender not in labels or receiver not in labels:
                continue
            if is_sure or not self._are_peers(sender, receiver) or receiver is collector:
                self._receivers[sender].append(receiver)
                self._senders[receiver].append(sender)
        self._callers: defaultdict[str, list[tuple[Conversation, Exchange]]] = defaultdict(list)
        self._in_group: defaultdict[CallSite | None, list[Conversation]] = defaultdict(list)
        # For a window that ended on a tool call: those that began soon after.
        self._followers: defaultdict[Conversation, list[Conversation]] = defaultdict(list)
        for conversation, label in labels.items():
            self._in_group[label.group].append(conversation)
            for other in self._waiting_for(conversation):
                if other.finished < conversation.started:
                    self._followers[other].append(conversation)
            for turn in conversation.turns:
                for call in turn.open_calls:
                    self._callers[call.call_id].append((conversation, turn))

    def link(self, launches: Mapping[Conversation, Launch]) -> None:
        for conversation in self._labels:
            conversation.auxiliary = conversation not in launches and self._is_planner(conversation)
        for child, launch in launches.items():
            child.parent, child.name = launch.caller, launch.agent_type
            child.started_by = "" if launch.is_in_background else launch.call.call_id
            self._parents.add(launch.caller)
        for find in (
            self._by_tool_call,
            self._by_background_start,
            self._by_waiting,
            self._by_hand_off,
            self._by_answer,
            self._by_brief,
            self._by_nesting,
        ):
            for child in self._labels:
                parent = None if child.parent or child.auxiliary else find(child)
                if parent is not None and child not in parent.ancestry():
                    child.parent = parent
                    self._parents.add(parent)
        for conversation, label in self._labels.items():
            parent = None if conversation in launches else conversation.parent
            if parent and _lacks_own_name(label, self._labels[parent]):
                conversation.name = self._tool_name(conversation) or "worker"

    def _collects(self, receiver: Conversation) -> bool:
        """Whether it reads the different answers of all the others, however short they are."""
        others = [each for each in self._labels if each is not receiver]
        return (
            all((each, receiver) in self._flow.reached for each in others)
            and len(set(map(answer_of, others))) > 1
            and not all(self._flow.shares_template(each, receiver) for each in others)
        )

    def _tool_name(self, child: Conversation) -> str:
        if child in self._started_with:
            return self._started_with[child]
        calls = (call for _, turn in self._callers[child.started_by] for call in turn.open_calls)
        return next((call.tool for call in calls if call.call_id == child.started_by), "")

    def _by_tool_call(self, child: Conversation) -> Conversation | None:
        """The window whose tool call the framework says it ran in."""
        depth = len(self._labels[child].path)
        callers = [
            (turn.finished, caller)
            for caller, turn in self._callers[child.started_by]
            if turn.finished < child.started and len(self._labels[caller].path) < depth
        ]
        return max(callers, key=lambda pair: pair[0])[1] if callers else None

    def _waiting_for(self, child: Conversation) -> dict[Conversation, Exchange]:
        waiting = self._flow.waiting_for(child).items()
        return {other: turn for other, turn in waiting if other in self._labels}

    def _by_background_start(self, child: Conversation) -> Conversation | None:
        """The window whose tool call briefed it, and returned without waiting for it."""
        open_calls = [
            call
            for other, turn in self._waiting_for(child).items()
            if not self._had_answered(other, child)
            for call in turn.open_calls
        ]
        if any(self._flow.brief_length(call, child) for call in open_calls):
            return None
        start = self._background.start_of(child)
        if start is None:
            return None
        caller = start.caller
        if (child, caller) not in self._flow.reached:
            is_chance = (
                self._are_peers(caller, child) and len(words(start.brief)) < _LONG_BRIEF_WORDS
            )
            if is_chance or self._receivers[child]:
                return None
        child.started_by = next(iter(self._flow.results_with_answer(child, caller)), "")
        self._started_with[child] = start.call.tool
        return caller

    def _by_hand_off(self, child: Conversation) -> Conversation | None:
        """The first window that begins with the tool call on which it ended."""
        takers = (
            other
            for other in self._followers[child]
            if holds_reply(other.turns[0].prompt.history.messages(), child.turns[-1])
        )
        return min(takers, key=lambda other: other.started, default=None)

    def _by_waiting(self, child: Conversation) -> Conversation | None:
        """The window that was waiting for it, between two of its own calls."""
        best: tuple[tuple[int, int], Conversation, str] | None = None
        for other in self._waiting_for(child):
            evidence, call_id = self._flow.delegation(other, child)
            is_inner = self._labels[child].encloses(self._labels[other])
            least = Evidence.RESULT if self._are_peers(other, child) else Evidence.OPEN_CALL
            if not is_inner and not self._had_answered(other, child) and evidence >= least:
                rank = evidence, other.started
                if best is None or rank > best[0]:
                    best = rank, other, call_id
        if best:
            child.started_by = best[2]
        return best[1] if best else None

    def _had_answered(self, other: Conversation, child: Conversation) -> bool:
        """Whether the tool call on which `other` ended was its answer, and no wait for `child`.

        A planner's workers answer to someone else. A writer reads other structured findings too.
        """
        is_finding = bool(structured_output(other)) and len(self._senders[child]) > 1
        return other.finished < child.started and (bool(self._receivers[child]) or is_finding)

    def _by_answer(self, child: Conversation) -> Conversation | None:
        """The last of the windows that its answer reaches."""
        receivers = [
            other
            for other in self._receivers[child]
            if not self._is_nested(other) or self._labels[other].encloses(self._labels[child])
        ]
        if child in self._parents and not self._labels[child].is_sent:
            # A guardrail or an editor that reads the orchestrator's answer does not direct it.
            for other in [each for each in receivers if self._only_follows(each, child)]:
                other.auxiliary = True
                receivers.remove(other)
        return max(receivers, key=lambda other: other.finished, default=None)

    def _only_follows(self, other: Conversation, lead: Conversation) -> bool:
        return (
            other.started > lead.finished
            and other not in self._parents
            and all(lead in sender.ancestry() for sender in self._senders[other])
        )

    def _by_brief(self, child: Conversation) -> Conversation | None:
        """The last of the planners whose answers it read."""
        planners = [other for other in self._senders[child] if other.auxiliary]
        latest = max(planners, key=lambda planner: planner.finished, default=None)
        return None if child in self._parents else latest

    def _by_nesting(self, child: Conversation) -> Conversation | None:
        """For a window that the run tree or a name nests: the one at the level above."""
        group = self._labels[child].group
        if group is None or group.parent is None or child in self._parents:
            return None
        levels = (self._in_group[site] for site in group.parent.outwards())
        hosts = next(filter(None, levels), [])
        return max(hosts, key=lambda host: (host in self._parents, host.finished), default=None)

    def _is_planner(self, conversation: Conversation) -> bool:
        """Whether its answer is other windows' brief, and not a finding that they collect."""
        briefed = [
            other
            for other in self._receivers[conversation]
            if other.started > conversation.finished and self._senders[other] == [conversation]
        ]
        if len(briefed) < 2 and not any(map(self._is_nested, briefed)):
            return False
        is_worker = self._is_nested(conversation) or self._waiting_for(conversation)
        return not is_worker

    def _is_nested(self, conversation: Conversation) -> bool:
        """Whether it ran as a `Send` task, a subgraph or a tool, below some other window."""
        label = self._labels[conversation]
        output_site = label.output_site
        if output_site is None or output_site.kind == "window" or output_site is label.task:
            return False
        return output_site.sent or len(label.path) > self._least_depth

    def _are_peers(self, first: Conversation, second: Conversation) -> bool:
        return self._roles[first] == self._roles[second]


def _lacks_own_name(label: WindowLabel, parent: WindowLabel) -> bool:
    is_in_parents_window = label.group and label.group is parent.group and not label.task
    return (label.name == UNNAMED and not label.path) or bool(is_in_parents_window)

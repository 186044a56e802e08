"""Whose words reach whom, among the conversations of one trace."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_context.analysis.overlap import PHRASE_WORDS, Phrase, phrases, words
from pytest_context.content import Block, History
from pytest_context.exchange import Conversation, Exchange

_PROBES = 12


@dataclass(frozen=True)
class Arrival:
    """A block that someone else put into a conversation, and the tick of its first request."""

    tick: int
    role: str
    block: Block


def arrivals(conversation: Conversation) -> Iterator[Arrival]:
    """Each distinct block and system prompt that it read and did not write itself, in order."""
    seen: set[Block] = set()
    visited: set[History] = set()
    for turn in conversation.turns:
        fresh = []
        for history in turn.prompt.history.backwards():
            if history in visited:
                break
            visited.add(history)
            fresh.append(history.message)
        system = [("system", Block("text", text)) for text in turn.prompt.system]
        for role, block in system + [(m.role, b) for m in reversed(fresh) for b in m.blocks]:
            if block not in seen:
                seen.add(block)
                yield Arrival(turn.started, role, block)
        seen.update(turn.reply.blocks if turn.reply else ())


def answer_of(conversation: Conversation) -> str:
    """Its last reply: the prose, and the arguments where it answered by calling a tool."""
    reply = next((turn.reply for turn in reversed(conversation.turns) if turn.reply), None)
    if reply is None:
        return ""
    calls = (call for call in reply.tool_calls if not call.on_server)
    return "\n".join(filter(None, [reply.text, *(text for c in calls for text in values_of(c))]))


def values_of(call: Block) -> list[str]:
    """The strings among a tool call's arguments."""

    def strings(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from strings(item)

    return list(strings(call.arguments))


def said_in(block: Block) -> list[str]:
    return values_of(block) if block.kind == "tool_call" else [block.text]


class Handovers:
    """`receivers[a][b]` is set if `a`'s answer reaches `b`; True if `b` had no other way to it."""

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self.receivers: defaultdict[Conversation, dict[Conversation, bool]] = defaultdict(dict)
        self.senders: defaultdict[Conversation, list[Conversation]] = defaultdict(list)
        self._long = [c for c in conversations if len(c.turns) > 1 or _calls(c.turns[-1])]
        self._results: defaultdict[tuple[Conversation, Conversation], list[str]] = defaultdict(list)
        self._read = {
            conversation: [(each, words(each.block.text)) for each in arrivals(conversation)]
            for conversation in conversations
        }
        probes: defaultdict[Phrase, list[tuple[Conversation, bool]]] = defaultdict(list)
        for conversation in conversations:
            for phrase, is_original in self._probes(conversation):
                probes[phrase].append((conversation, is_original))
        sizes = {len(phrase) for phrase in probes}
        for receiver in conversations:
            for arrival, sequence in self._read[receiver]:
                for size in sizes:
                    for phrase in sorted(probes.keys() & phrases(sequence, size)):
                        self._note(probes[phrase], receiver, arrival)

    def waiting_for(self, child: Conversation) -> Iterator[Conversation]:
        """The conversations that began before `child`, and made no call while it ran."""
        return (other for other in self._long if _turn_before(other, child) is not None)

    def delegation(self, parent: Conversation, child: Conversation) -> tuple[int, str]:
        """How strongly a waiting `parent` shows that it started `child`, and by which tool call."""
        turn = _turn_before(parent, child)
        calls = _calls(turn) if turn else []
        brief = " ".join(
            word
            for arrival, sequence in self._read[child]
            if arrival.tick == child.started
            for word in sequence
        )

        def evidence(call: Block) -> tuple[int, int]:
            given = (" ".join(words(text)) for text in values_of(call))
            briefed = sum(len(text) for text in given if text and f" {text} " in f" {brief} ")
            return 1 + bool(briefed) + 2 * (call.call_id in self._results[child, parent]), briefed

        if not calls:
            return 2 * (parent in self.receivers[child]), ""
        call = max(calls, key=evidence)
        strength = evidence(call)[0]
        is_identified = strength > 1 or len(calls) == 1
        strength = max(strength, 2 * (parent in self.receivers[child]))
        return strength, call.call_id if is_identified else ""

    def _probes(self, conversation: Conversation) -> list[tuple[Phrase, bool]]:
        """A few phrases of its answer, preferring those that it did not merely copy."""
        lines = [words(line) for line in answer_of(conversation).splitlines()]
        whole = [word for line in lines for word in line]
        size = min(len(whole), PHRASE_WORDS)
        candidates = dict.fromkeys(phrases(whole, size)) if whole else {}
        # A plan is a list, and each of its lines goes to a different reader.
        items = [[w for w in line if not w.isdigit()] for line in lines] if len(lines) > 1 else []
        short = [tuple(item) for item in items if 0 < len(item) < PHRASE_WORDS][:_PROBES]
        copied: set[Phrase] = set()
        for _, sequence in self._read[conversation]:
            copied |= candidates.keys() & phrases(sequence, size)
        original = [phrase for phrase in candidates if phrase not in copied]
        chosen = original or list(candidates)
        spread = chosen[:: max(1, len(chosen) // _PROBES)]
        return [(p, bool(original) and size > 2) for p in spread] + [(p, False) for p in short]

    def _note(
        self, authors: list[tuple[Conversation, bool]], receiver: Conversation, arrival: Arrival
    ) -> None:
        for sender, is_original in authors:
            if sender is receiver or sender.finished > arrival.tick:
                continue
            if receiver not in self.receivers[sender]:
                self.senders[receiver].append(sender)
            self.receivers[sender][receiver] = is_original or self.receivers[sender].get(
                receiver, False
            )
            if arrival.block.kind == "tool_result":
                self._results[sender, receiver].append(arrival.block.call_id)


def _calls(turn: Exchange) -> list[Block]:
    return [call for call in turn.reply.tool_calls if not call.on_server] if turn.reply else []


def _turn_before(parent: Conversation, child: Conversation) -> Exchange | None:
    """The parent's turn that `child` ran after, if the parent then waited for it."""
    position = bisect_left(parent.turns, child.started, key=lambda turn: turn.started)
    if parent is child or position == 0 or parent.turns[position - 1].finished > child.started:
        return None
    before = parent.turns[position - 1]
    if position == len(parent.turns):
        return before if _calls(before) else None
    return before if parent.turns[position].started > child.finished else None

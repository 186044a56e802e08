"""Whose words reach whom, among the conversations of one trace.

1. An answer is looked for by a dozen or so of its phrases of five words, preferring those that its
   sender had not read. A shorter answer is looked for whole, and so is each short item of a list.
2. It reaches a conversation that first reads one of these after the sender has ended, in a block
   that it did not write itself.
3. That is sure only for a phrase of over two words, which the sender had not read.
4. A phrase that over 32 windows wrote and over 32 read, such as "Yes", reaches none.

Example: a worker answers "The fleet left Cadiz in May", and a lead then reads that in a tool
result. The answer has surely reached the lead, unless the worker copied it from a page.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise, zip_longest

from pytest_context.content import Block, History, Prompt
from pytest_context.exchange import Conversation, Exchange
from pytest_context.windows.text_matching import PHRASE_WORDS, Phrase, phrases, spaced, words

_PROBES = 12
# How many later conversations a tool call that was never answered may have started.
_FOLLOWERS = 32
# A phrase that more windows than this both wrote and read, such as "Yes", ties none to another.
_COMMON = 32
_JSON_OPENINGS = ("{", "[", '{"', '["', "[{")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"(\s*:)?')


class Evidence(IntEnum):
    """How strongly a window that waited for another shows that it started it."""

    NONE = 0
    OPEN_CALL = 1
    # The call's arguments are the other's brief, or the other's answer is read afterwards.
    BRIEF_OR_ANSWER = 2
    RESULT = 3
    BRIEF_AND_RESULT = 4


@dataclass(frozen=True)
class ReceivedBlock:
    """A block that someone else put into a conversation, and the tick of its first request."""

    tick: int
    role: str
    block: Block


def received_blocks(conversation: Conversation) -> Iterator[ReceivedBlock]:
    """Each distinct block and system prompt that it read and did not write itself, in order."""
    seen: set[Block] = set()
    visited: set[History] = set()
    for turn in conversation.turns:
        fresh = turn.prompt.history.unvisited(visited)
        system = [("system", Block("text", text)) for text in turn.prompt.system]
        for role, block in system + [(m.role, b) for m in fresh for b in m.blocks]:
            if block not in seen:
                seen.add(block)
                yield ReceivedBlock(turn.started, role, block)
        seen.update(turn.reply.blocks if turn.reply else ())


def results_in_text(conversation: Conversation) -> dict[Block, Block]:
    """The texts with which it answered its tool calls, each as the tool result that it stands for.

    A loop may resend a call as the assistant's prose, and its result as the user's. A text that
    answers several calls at once gets no id.
    """
    found = {}
    for turn, following in pairwise(conversation.turns):
        added = following.prompt.history.since(turn.prompt.history) or []
        is_prose = not any(block.call_id for message in added for block in message.blocks)
        if is_prose and (calls := turn.open_calls):
            call_id = calls[0].call_id if len(calls) == 1 else ""
            for block in (b for m in added if m.role == "user" for b in m.blocks):
                found[block] = replace(
                    block, kind="tool_result", tool=calls[0].tool, call_id=call_id
                )
    return found


def answer_of(conversation: Conversation) -> str:
    """Its last reply: the prose, and the arguments where it answered by calling a tool."""
    reply = next((turn.reply for turn in reversed(conversation.turns) if turn.reply), None)
    if reply is None:
        return ""
    calls = (call for call in reply.tool_calls if not call.on_server)
    return "\n".join(filter(None, [reply.text, *(text for c in calls for text in values_of(c))]))


def structured_output(conversation: Conversation) -> list[Block]:
    """The tool calls of its last reply, where it was forced to answer with one."""
    last = conversation.turns[-1]
    return last.open_calls if is_forced(last.prompt) else []


def is_forced(prompt: Prompt) -> bool:
    """Whether the model must answer with a tool call."""
    choice = prompt.settings.get("tool_choice")
    kind = choice.get("type") if isinstance(choice, dict) else choice
    return kind in ("any", "tool", "required", "function")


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


class MessageFlow:
    """`reached` has each pair of a sender and a receiver of its answer.

    The value is True where the receiver had no other way to those words.
    """

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self.reached: dict[tuple[Conversation, Conversation], bool] = {}
        self._results: defaultdict[tuple[Conversation, Conversation], set[str]] = defaultdict(set)
        self._waiting = _waiting(conversations)
        self._openings: dict[Conversation, str] = {}
        self._read = {
            conversation: [(each, words(each.block.text)) for each in received_blocks(conversation)]
            for conversation in conversations
        }
        probes: defaultdict[Phrase, list[tuple[Conversation, bool]]] = defaultdict(list)
        for conversation in conversations:
            for phrase, is_original in self._probes(conversation):
                probes[phrase].append((conversation, is_original))
        sizes = sorted({len(phrase) for phrase in probes})
        readings: defaultdict[Phrase, list[tuple[Conversation, ReceivedBlock]]] = defaultdict(list)
        for receiver in conversations:
            for received, sequence in self._read[receiver]:
                for size in sizes:
                    for phrase in sorted(probes.keys() & phrases(sequence, size)):
                        readings[phrase].append((receiver, received))
        for phrase, places in readings.items():
            if min(len(probes[phrase]), len({receiver for receiver, _ in places})) <= _COMMON:
                for receiver, received in places:
                    self._note(probes[phrase], receiver, received)

    def waiting_for(self, child: Conversation) -> dict[Conversation, Exchange]:
        """The conversations that paused while `child` ran, each with its turn before the pause."""
        return self._waiting.get(child, {})

    def delegation(self, parent: Conversation, child: Conversation) -> tuple[Evidence, str]:
        """How strongly a waiting `parent` shows that it started `child`, and by which tool call."""
        calls = self._waiting[child][parent].open_calls
        heard = Evidence.BRIEF_OR_ANSWER if (child, parent) in self.reached else Evidence.NONE
        if not calls:
            return heard, ""
        answered = self.results_with_answer(child, parent)

        def evidence(call: Block) -> tuple[Evidence, int]:
            briefed = self.brief_length(call, child)
            if call.call_id in answered:
                return Evidence.BRIEF_AND_RESULT if briefed else Evidence.RESULT, briefed
            return Evidence.BRIEF_OR_ANSWER if briefed else Evidence.OPEN_CALL, briefed

        call = max(calls, key=evidence)
        strength = evidence(call)[0]
        is_singled_out = strength > Evidence.OPEN_CALL
        if not is_singled_out and not heard and parent.finished < child.started:
            # It never resumed, and nothing ties it to the child: it had simply ended.
            return Evidence.NONE, ""
        return max(strength, heard), call.call_id if is_singled_out or len(calls) == 1 else ""

    def brief_length(self, call: Block, child: Conversation) -> int:
        """How many characters of the call's arguments stand in the child's first request."""
        if child not in self._openings:
            first = (sequence for each, sequence in self._read[child] if each.tick == child.started)
            self._openings[child] = f" {' '.join(map(' '.join, first))} "
        given = (spaced(text) for text in values_of(call))
        return sum(len(text) for text in given if text.strip() and text in self._openings[child])

    def results_with_answer(self, sender: Conversation, receiver: Conversation) -> list[str]:
        """The ids of the receiver's tool calls whose results hold the sender's answer, in order."""
        ids = self._results.get((sender, receiver), set())
        read = (each.block for each, _ in self._read[receiver] if ids)
        return [b.call_id for b in read if b.kind == "tool_result" and b.call_id in ids]

    def reads_label(self, sender: Conversation, receiver: Conversation) -> bool:
        """Whether a short answer was passed to `receiver`, and does not stand there by chance.

        Where its words are too few to tell, it must be new in the messages of the next request,
        and beside other words than those that its sender saw it by.
        """
        if self.reached[sender, receiver]:
            return True
        tick = next(turn.started for turn in receiver.turns if turn.started > sender.finished)
        news = [
            s for each, s in self._read[receiver] if each.tick == tick and each.role != "system"
        ]
        known = [sequence for _, sequence in self._read[sender]]
        items = (
            tuple(w for w in words(item) if not w.isdigit()) for item in _items(answer_of(sender))
        )
        return any(
            _neighbours(news, phrase) and not _has_same_neighbours(known, news, phrase)
            for phrase in filter(None, (tuple(words(answer_of(sender))), *items))
        )

    def shares_template(self, sender: Conversation, receiver: Conversation) -> bool:
        """Whether the answer stands in `receiver` only beside the words that its sender saw it by.

        Two requests that say "Answer Yes or No" do not pass a "Yes" from one to the other.
        """
        known, found = ([text for _, text in self._read[each]] for each in (sender, receiver))
        return _has_same_neighbours(known, found, tuple(words(answer_of(sender))))

    def _probes(self, conversation: Conversation) -> list[tuple[Phrase, bool]]:
        """A few phrases of its answer, preferring those that it did not merely copy."""
        last = conversation.turns[-1]
        if last.reply is None and last.origin == "transcript":
            # The log leaves out its answer, and an earlier reply is none.
            return []
        answer = answer_of(conversation)
        lines, whole = [words(line) for line in _items(answer)], words(answer)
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
        self,
        authors: list[tuple[Conversation, bool]],
        receiver: Conversation,
        received: ReceivedBlock,
    ) -> None:
        for sender, is_original in authors:
            if sender is not receiver and sender.finished < received.tick:
                pair = sender, receiver
                self.reached[pair] = is_original or self.reached.get(pair, False)
                if received.block.kind == "tool_result":
                    self._results[pair].add(received.block.call_id)


def _neighbours(texts: list[list[str]], phrase: Phrase) -> list[tuple[str, str]]:
    """The word before and the word after each place where the phrase stands."""
    # A worker's answer may be its whole transcript, so this must not copy it for each word.
    sought, found = " ".join(["", *phrase, ""]), []
    for text in (" ".join(["", *sequence, ""]) for sequence in texts):
        start = text.find(sought)
        while start >= 0:
            end = start + len(sought)
            before = text[text.rfind(" ", 0, start) + 1 : start]
            found.append((before, text[end : text.find(" ", end)]))
            start = text.find(sought, start + 1)
    return found


def _has_same_neighbours(first: list[list[str]], second: list[list[str]], phrase: Phrase) -> bool:
    """Whether the phrase stands in `second`, and only beside words that it has in `first`."""
    known, found = _neighbours(first, phrase), _neighbours(second, phrase)
    before, after = {pair[0] for pair in known} - {""}, {pair[1] for pair in known} - {""}
    return bool(found) and all(left in before or right in after for left, right in found)


def _items(answer: str) -> list[str]:
    """Its lines, or the values of an answer in JSON."""
    if answer.lstrip().removeprefix("```json").lstrip()[:2].rstrip() in _JSON_OPENINGS:
        return [value for value, is_key in _JSON_STRING.findall(answer) if not is_key]
    return answer.splitlines()


def _waiting(
    conversations: Sequence[Conversation],
) -> dict[Conversation, dict[Conversation, Exchange]]:
    in_order = sorted(conversations, key=lambda conversation: conversation.started)
    starts = [conversation.started for conversation in in_order]
    waiting: defaultdict[Conversation, dict[Conversation, Exchange]] = defaultdict(dict)
    for parent in in_order:
        for turn, following in zip_longest(parent.turns, parent.turns[1:]):
            first = bisect_left(starts, turn.finished)
            if following:
                paused = in_order[first : bisect_left(starts, following.started)]
                children = [child for child in paused if child.finished < following.started]
            else:
                children = in_order[first : first + _FOLLOWERS] if turn.open_calls else []
            for child in children:
                waiting[child][parent] = turn
    return waiting

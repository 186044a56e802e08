"""What of a worker reaches its parent, and how much of that should have stayed inside.

Each block that the parent first reads after the worker started is taken by the first rule to fit.

1. One of the worker's own tool calls, tool results or earlier turns crosses whole, and leaks. So
   does the call with which it hands its history over, unless it was forced to answer with a call.
2. The result of the call that started this worker alone crosses whole.
3. Another worker's call or result carries nothing.
4. In the result of the parent's own tool, only the worker's own words cross.
5. In any other text, each phrase that the worker wrote or read crosses.

Where the parent makes no later call, the crossing is what the worker returned. In the text that
crossed, a piece of its work leaks if over 100 tokens of it stand in a row. Shorter pieces leak
together: beside a call's id, as a transcript, as whole pieces of over 100 tokens in all, or as
quotations of over 400. What both windows were told is no leak. A result that is sent as
the user's text is a tool result all the same.

Example: a worker reads a page of 600 tokens and answers in 20, and its tool returns both. By rule
2 the crossing is 620, of which 600 leak. With one sentence of the page, nothing would.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pytest_context.content import Block
from pytest_context.exchange import Conversation
from pytest_context.windows.message_flow import (
    ReceivedBlock,
    answer_of,
    received_blocks,
    results_in_text,
    said_in,
    structured_output,
    values_of,
)
from pytest_context.windows.text_matching import (
    DISTINCTIVE_LENGTH,
    PhraseIndex,
    carve,
    spaced,
    words,
)

# About three sentences. Anything longer, word for word, is the source and not a quotation of it.
_QUOTATION_TOKENS = 100

# The most that code may attach to an answer in short quotations.
_ALL_QUOTATIONS_TOKENS = 4 * _QUOTATION_TOKENS
# A piece of which this share crossed has crossed whole.
_WHOLE = 0.8
# Beside a known way back, a shorter match elsewhere is the subject's vocabulary and no transfer.
_SIDE_CHANNEL_WORDS = 12

Weigh = Callable[[Block], int]
# What can cross in a block: all of it, any phrase of the worker's, only those it wrote, or nothing.
_Channel = Literal["whole", "open", "authored", "closed"]


@dataclass(frozen=True)
class LeakedBlock:
    """A block of one window that was found in another, and how many of its tokens were."""

    block: Block
    tokens: int


@dataclass
class Crossing:
    passages: list[str] = field(default_factory=list)
    tokens: int = 0
    leaks: list[LeakedBlock] = field(default_factory=list)


class Boundary:
    """One parent's side of the boundary, worked out once for all of its workers."""

    def __init__(
        self, parent: Conversation | None, children: Collection[Conversation], weigh: Weigh
    ) -> None:
        self._weigh = weigh
        self._turns = parent.turns if parent else []
        self._received = _received_by(parent) if parent else []
        self._own_calls = {call.call_id for turn in self._turns for call in turn.tool_calls}
        theirs = {each.block for child in children for each in received_blocks(child)}
        theirs |= {b for child in children for t in child.turns for b in t.reply_blocks}
        # Calls that code made in the parent's name, as in an agent that follows a fixed plan.
        self._scripted = [
            each
            for each in self._received
            if each.block.kind == "tool_call" and each.block not in theirs
        ]
        self._own_calls |= {each.block.call_id for each in self._scripted}
        self._started_by = {child: child.started_by or self._starter(child) for child in children}
        self._delegations = [call_id for call_id in self._started_by.values() if call_id]
        self._children = list(children)
        self._carved: dict[ReceivedBlock, tuple[dict[tuple[Conversation, int], str], str]] = {}

    def crossing(self, worker: Conversation) -> Crossing:
        before = self._history_before(worker)
        answer = answer_of(worker)
        pieces = _workings(worker, {*before, *self._handed_down(worker)})
        crossing = Crossing()
        if any(turn.started > worker.finished for turn in self._turns):
            sent, elsewhere = self._follow(worker, pieces, before, crossing)
        else:
            sent, elsewhere = [_returned(worker) or answer], []
            crossing.passages, crossing.tokens = sent, self._tokens(sent[0])
        # What a worker sends back is its own doing, even if the parent has read it before.
        for texts, shared in ((sent, _instructions(worker)), (elsewhere, [b.text for b in before])):
            leaked = {leak.block for leak in crossing.leaks}
            rest = [piece for piece in pieces if piece not in leaked]
            crossing.leaks += self._flattened(rest, texts, answer, shared) if texts else []
        return crossing

    def _handed_down(self, worker: Conversation) -> list[Block]:
        """The turns of earlier workers that it started with, as where all share `messages`."""
        earlier = (child for child in self._children if child.finished < worker.started)
        written = {b for child in earlier for t in child.turns for b in t.reply_blocks}
        calls = {block.call_id for block in written if block.kind == "tool_call"}
        opening = worker.turns[0].prompt.history.blocks()
        return [block for block in opening if block in written or block.call_id in calls]

    def _portion(self, received: ReceivedBlock, worker: Conversation) -> list[str]:
        """Its own place in a text where code may have joined several, and what is no one's."""
        if received not in self._carved:
            outputs = {
                (child, number): text
                for child in self._children
                if child.finished < received.tick
                for number, text in enumerate(_outputs(child))
            }
            self._carved[received] = carve(received.block.text, outputs)
        passages, rest = self._carved[received]
        return [*(passages[key] for key in ((worker, 0), (worker, 1)) if key in passages), rest]

    def _starter(self, worker: Conversation) -> str:
        """The scripted call, first read after the worker ended, whose arguments are its brief."""
        resumed = next((t.started for t in self._turns if t.started > worker.finished), None)
        brief = spaced("\n".join(_instructions(worker)))

        def briefed(call: Block) -> int:
            return sum(len(text) for text in map(spaced, values_of(call)) if text in brief)

        calls = (each.block for each in self._scripted if each.tick == resumed)
        best = max(calls, key=briefed, default=None)
        return best.call_id if best and briefed(best) >= 2 * DISTINCTIVE_LENGTH else ""

    def _history_before(self, worker: Conversation) -> list[Block]:
        read = [each.block for each in self._received if each.tick < worker.started]
        earlier = (turn for turn in self._turns if turn.finished < worker.started)
        return read + [block for turn in earlier for block in turn.reply_blocks]

    def _follow(
        self, worker: Conversation, pieces: list[Block], before: list[Block], crossing: Crossing
    ) -> tuple[list[str], list[str]]:
        """Add what the parent reads of the worker's, and return the texts that could hide more.

        The first are the results of the call that started it, and the second all others.
        """
        hand_off = set(worker.turns[-1].open_calls) - set(structured_output(worker))
        own, answer = self._only_its_own({*pieces, *hand_off}, worker), answer_of(worker)
        shared = [*(block.text for block in before), *_instructions(worker)]
        authored, material = _phrase_indexes(worker, pieces, shared)
        has_own_result = self._delegations.count(self._started_by[worker]) == 1
        sent, elsewhere = [], []
        for received in (each for each in self._received if each.tick > worker.started):
            block = received.block
            channel = self._channel(received, worker)
            if block in own and (block.kind != "text" or received.role == "assistant"):
                crossing.leaks.append(LeakedBlock(block, self._weigh(block)))
                channel = "whole"
            elif channel == "whole":
                sent.append(block.text)
            if channel == "whole":
                material.take(block.text)
                authored.take(block.text)
                crossing.passages.append(block.text)
                crossing.tokens += self._weigh(block)
            elif channel != "closed":
                texts = self._portion(received, worker)
                # Beside the worker's own words, the sources in a file are its copies.
                is_open = channel == "open" or (len(texts) > 1 and _is_long(answer))
                elsewhere += texts if is_open else []
                found = [
                    p for text in texts for p in (material if is_open else authored).take(text)
                ]
                found = [p for p in found if not has_own_result or _is_long(p)]
                passages = [answer if words(p) == words(answer) else p for p in found]
                crossing.passages += passages
                crossing.tokens += sum(map(self._tokens, passages))
        return sent, elsewhere

    def _only_its_own(self, blocks: set[Block], worker: Conversation) -> set[Block]:
        """Those of a worker's blocks that the parent cannot have come by itself.

        On Gemini, two calls with the same arguments have the same id. A signature is known only by
        its length, so it crosses only together with something else.
        """
        calls = {call for turn in self._turns for call in turn.tool_calls}
        in_common = {call.call_id for call in calls & blocks}
        own = {block for block in blocks if block.call_id not in in_common}
        crossed = own & {each.block for each in self._received if each.tick > worker.started}
        return own if any(block.kind != "thinking" or block.text for block in crossed) else set()

    def _channel(self, received: ReceivedBlock, worker: Conversation) -> _Channel:
        """How a block can carry this worker's material: rules 2 to 5."""
        block = received.block
        if block.kind == "tool_call" and block.call_id in self._delegations:
            return "closed"
        if block.kind != "tool_result":
            return "open"
        if block.call_id == self._started_by[worker]:
            return "whole" if self._delegations.count(block.call_id) == 1 else "open"
        if block.call_id in self._delegations or block.call_id not in self._own_calls:
            return "closed"
        # The parent may read the same source for itself. Only the worker's own words crossed.
        return "authored"

    def _flattened(
        self, pieces: Sequence[Block], texts: list[str], answer: str, shared: list[str]
    ) -> list[LeakedBlock]:
        """The pieces that crossed as text, beyond a short quotation."""
        in_answer = PhraseIndex([answer])
        beside_answer = "\n".join(in_answer.without(text) for text in texts)
        beside = PhraseIndex([beside_answer]).discard(shared)
        quoted = PhraseIndex(PhraseIndex([answer]).take("\n".join(texts))).discard(shared)
        haystack, known = spaced(beside_answer), spaced("\n".join(shared))
        long, whole, partial = [], [], []
        for piece in pieces:
            passages = beside.take(piece.text)
            quotations = quoted.take(piece.text) if piece.kind == "tool_result" else []
            sought = spaced(piece.text)
            is_present = (
                len(sought.strip()) >= DISTINCTIVE_LENGTH
                and sought in haystack
                and sought not in known
            )
            size = self._tokens(piece.text)
            tokens = (
                size if is_present else min(size, sum(map(self._tokens, passages + quotations)))
            )
            if any(self._tokens(each) > _QUOTATION_TOKENS for each in passages + quotations):
                long.append(LeakedBlock(piece, tokens))
            elif is_present or (passages and tokens >= _WHOLE * size):
                whole.append(LeakedBlock(piece, tokens))
            elif passages:
                partial.append(LeakedBlock(piece, tokens))
        has_ids = any(
            len(p.call_id) >= DISTINCTIVE_LENGTH and p.call_id in beside_answer for p in pieces
        )
        is_transcript = has_ids or _is_transcript([leak.block for leak in whole])
        if (
            is_transcript
            or sum(leak.tokens for leak in whole) > _QUOTATION_TOKENS
            or sum(leak.tokens for leak in partial) > _ALL_QUOTATIONS_TOKENS
        ):
            return long + whole + partial
        return long

    def _tokens(self, text: str) -> int:
        return self._weigh(Block("text", text))


def _received_by(parent: Conversation) -> list[ReceivedBlock]:
    """A text that answers one tool call is that call's result."""
    results = {text: result for text, result in results_in_text(parent).items() if result.call_id}
    return [replace(e, block=results.get(e.block, e.block)) for e in received_blocks(parent)]


def _returned(worker: Conversation) -> str:
    return worker.returned() if worker.returned else ""


def _outputs(worker: Conversation) -> list[str]:
    """What its tool or node returned, if that says more than its answer, and then the answer."""
    returned, answer = _returned(worker), answer_of(worker)
    return [answer] if words(returned) == words(answer) else [returned, answer]


def _phrase_indexes(
    worker: Conversation, pieces: list[Block], shared: list[str]
) -> tuple[PhraseIndex, PhraseIndex]:
    """The phrases that it wrote, and those with the phrases that it read and returned."""
    found = [piece.text for piece in pieces if piece.kind == "tool_result"]
    written = [text for piece in pieces if piece.kind != "tool_result" for text in said_in(piece)]
    authored = PhraseIndex(filter(_is_distinctive, written)).discard(shared).add(answer_of(worker))
    material = PhraseIndex(filter(_is_distinctive, found)).discard(shared).merge(authored)
    return authored, material.include(_returned(worker))


def _is_long(text: str) -> bool:
    return len(words(text)) >= _SIDE_CHANNEL_WORDS


def _is_transcript(whole: Sequence[Block]) -> bool:
    """One short result may be a quotation. Beside a turn or another result, it is a dump."""
    results = {spaced(block.text) for block in whole if block.kind == "tool_result"}
    distinct = [text for text in results if not any(text in other for other in results - {text})]
    return len(distinct) > 1 or (bool(results) and any(b.kind != "tool_result" for b in whole))


def _is_distinctive(text: str) -> bool:
    """A word or two, such as a search term, may stand anywhere without having crossed."""
    return len(text) >= 3 * DISTINCTIVE_LENGTH


def _instructions(worker: Conversation) -> list[str]:
    """What it was told, as opposed to what it found or wrote."""
    told = (each for each in received_blocks(worker) if each.role != "assistant")
    results = results_in_text(worker)
    return [e.block.text for e in told if e.block.kind == "text" and e.block not in results]


def _workings(worker: Conversation, parents: set[Block]) -> list[Block]:
    """Its tool traffic and its turns before the last: all that should stay in its window."""
    # An assistant's message that ends a request is a prefill, which other roles may use too.
    endings = {block for turn in worker.turns for block in turn.prompt.history.message.blocks}
    read = [
        each.block
        for each in received_blocks(worker)
        if each.block.kind == "tool_result"
        or (each.role == "assistant" and each.block not in endings)
    ]
    read += results_in_text(worker).values()
    *earlier, last = (turn.reply_blocks for turn in worker.turns)
    answer = {block for block in last if not block.on_server}
    blocks = dict.fromkeys([*read, *(block for reply in (*earlier, last) for block in reply)])
    return [block for block in blocks if block not in parents and block not in answer]

"""Which tool call started a window that ran on after the call had returned.

Of the 32 latest tool calls before the window began, it is the latest of which all this holds:

1. It was answered, and its caller had not ended when the window began.
2. One of its arguments stands in the text of the window's first request. That is a phrase or an
   identifier, since a plain word may stand anywhere.
3. Its caller had not read that argument anywhere, or got it back in a receipt of up to 25 words.

Example: a lead calls `spawn(name="check_1")`, reads "started", and goes on with its own work. A
window then opens with "You are check_1".
"""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from pytest_context.content import Block
from pytest_context.exchange import Conversation, Exchange
from pytest_context.windows.continuation import PromptText
from pytest_context.windows.message_flow import values_of
from pytest_context.windows.text_matching import DISTINCTIVE_LENGTH, spaced, words

_RECENT_CALLS = 32
_RECEIPT_WORDS = 25


class Start(NamedTuple):
    caller: Conversation
    call: Block
    # The argument that the window was given.
    brief: str


class _AnsweredCall(NamedTuple):
    caller: Conversation
    turn: Exchange
    following: Exchange
    call: Block


class BackgroundStarts:
    def __init__(self, conversations: Iterable[Conversation]) -> None:
        self._calls = sorted(
            (
                _AnsweredCall(conversation, turn, following, call)
                for conversation in conversations
                for turn, following in pairwise(conversation.turns)
                for call in turn.open_calls
            ),
            key=_made,
        )

    def start_of(self, child: Conversation) -> Start | None:
        end = bisect_left(self._calls, child.started, key=_made)
        running = [
            each
            for each in self._calls[max(0, end - _RECENT_CALLS) : end]
            if _runs_at(each.caller, child.started)
        ]
        opening = _opening_text(child) if running else ""
        for caller, turn, following, call in reversed(running):
            for text in values_of(call):
                is_given = _is_distinctive(text) and spaced(text) in opening
                if is_given and (
                    _is_receipt_for(text, call, following)
                    or not PromptText(turn.prompt).holds(text)
                ):
                    return Start(caller, call, text)
        return None


def _made(call: _AnsweredCall) -> int:
    return call.turn.finished


def _runs_at(conversation: Conversation, tick: int) -> bool:
    """A log may end while a window is waiting for a tool."""
    last = conversation.turns[-1]
    return last.finished > tick or bool(last.open_calls)


def _opening_text(conversation: Conversation) -> str:
    """What its first request with a message says, apart from tool traffic that it inherits."""
    prompts = [turn.prompt for turn in conversation.turns[:2]]
    prompt = prompts[0] if prompts[0].history.length else prompts[-1]
    said = (block.text for block in prompt.history.blocks() if block.kind in ("text", "other"))
    return spaced("\n".join((*prompt.system, *said)))


def _is_receipt_for(text: str, call: Block, following: Exchange) -> bool:
    blocks = following.prompt.history.blocks()
    results = (b.text for b in blocks if b.kind == "tool_result" and b.call_id == call.call_id)
    return any(len(words(r)) <= _RECEIPT_WORDS and spaced(text) in spaced(r) for r in results)


def _is_distinctive(text: str) -> bool:
    sought = spaced(text).strip()
    return len(sought) >= DISTINCTIVE_LENGTH and not sought.isalpha()

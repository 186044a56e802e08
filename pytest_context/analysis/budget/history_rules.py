"""The rules that a provider holds a request's history to.

1. On every API, a tool call has a result, and a result has a call.
2. On all but OpenAI's Responses, the result comes before the next reply.
3. On Messages, Converse and Chat Completions, results come straight after their calls, and a call
   has one.
4. Chat Completions joins no messages, so not even a system message or a reply may come between.
5. For Claude on Messages or Converse, there is a message, and no message, text or error is empty.
   No two calls have one id, and a server tool's result has its call.

A call whose result is marked as running may have more results, in any later turn.

Example: in [task, call, "Summary so far", result] the result does not come straight after its call.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from pytest_context.content import UNKNOWN_TOOL, Block, History, Message, Prompt
from pytest_context.counting.models import NOT_CLAUDE, profile_of
from pytest_context.wording import plain

_CUT_BETWEEN_TURNS = "cut the history only between a tool result and the next assistant message"
_RESULTS_FIRST = "put a summary or a reminder after the tool results"
_ONE_RESULT = "replace a result where it stands, or send later news as the user's text"
_ONE_CALL = "add each reply to the history once, and give a call that you make up a new id"
_KEEP_SOMETHING = "keep the latest user message, however long it is"
_LEAVE_OUT = "leave out an emptied block or message, or put a placeholder in it"


class Strictness(IntEnum):
    """The number is that of its rule. Each has those before it, but rule 4 is Chat's alone."""

    PAIRS = 1
    TURNS = 2
    ORDER = 3
    CHAT = 4
    CLAUDE = 5


# Those that hand Claude a request as it was sent.
CLAUDE_APIS = ("messages", "converse")
_BY_API = {
    "responses": Strictness.PAIRS,
    "messages": Strictness.ORDER,
    "converse": Strictness.ORDER,
    "chat": Strictness.CHAT,
}


class Fault(NamedTuple):
    text: str
    lever: str


def strictness_of(prompt: Prompt) -> Strictness:
    if prompt.api in CLAUDE_APIS and profile_of(prompt.model).family != NOT_CLAUDE:
        return Strictness.CLAUDE
    return _BY_API.get(prompt.api, Strictness.TURNS)


@dataclass
class _State:
    """Where the checker stands. Its values are replaced and never changed, so a copy is cheap."""

    may_answer_unseen: bool
    # The calls that have no result yet. An id is repeated if parallel calls share it.
    awaited: tuple[str, ...] = ()
    first_late: Block | None = None
    running: frozenset[str] = frozenset()
    in_assistants_turn: bool = False
    user_has_spoken: bool = False
    is_compacted: bool = False
    empty_reply: bool = False


class HistoryChecker:
    """Reads one history as it changes. It goes back only as far as a message that is gone.

    A history that `began_unseen`, on the server, may open with the results of calls made there. So
    may what follows an item that we cannot read, such as a reference to one on the server.
    """

    def __init__(self, root: History, strictness: Strictness, *, began_unseen: bool) -> None:
        self.history = root
        self.strictness = strictness
        self.began_unseen = began_unseen
        self._calls: dict[str, Block] = {}
        self._state = _State(began_unseen)
        # For each message: the state before it, and what `_calls` had under the ids in it.
        self._before: list[tuple[_State, dict[str, Block | None]]] = []

    def read(self, history: History) -> Iterator[Fault]:
        """The faults in what `history` does not share with the last one, and in how it ends."""
        dropped, added = history.changes_from(self.history)
        self.history = history
        for _ in dropped:
            self._step_back()
        for number, message in enumerate(added, len(self._before) + 1):
            calls = {block.call_id: self._calls.get(block.call_id) for block in message.blocks}
            self._before.append((copy(self._state), calls))
            if self.strictness is Strictness.CLAUDE:
                yield from self._emptiness(message, number)
            yield from self._reply(message) if message.role == "assistant" else self._input(message)
        yield from self._end_of_turn()
        if not history.length and self.strictness is Strictness.CLAUDE:
            yield Fault("there are no messages, and a request needs one", _KEEP_SOMETHING)

    def _step_back(self) -> None:
        self._state, calls = self._before.pop()
        for call_id, call in calls.items():
            if call:
                self._calls[call_id] = call
            else:
                self._calls.pop(call_id, None)

    def _reply(self, message: Message) -> Iterator[Fault]:
        state = self._state
        is_new_turn = not state.in_assistants_turn or self.strictness is Strictness.CHAT
        if is_new_turn and self.strictness >= Strictness.TURNS:
            yield from self._end_of_turn()
            # A result that comes later still is not a second fault.
            if state.awaited:
                state.running = state.running.union(state.awaited)
            state.awaited, state.first_late = (), None
        state.in_assistants_turn, state.user_has_spoken = True, False
        is_unread = any(block.kind == "other" for block in message.blocks)
        state.may_answer_unseen = is_unread and self.strictness is Strictness.PAIRS
        is_claude = self.strictness is Strictness.CLAUDE
        for block in message.blocks:
            state.is_compacted |= block.kind == "compaction"
            is_known = block.call_id in self._calls
            if block.kind == "tool_call":
                if is_claude and is_known:
                    yield Fault(f"tool call {_named(block)} has an earlier call's id", _ONE_CALL)
                self._calls[block.call_id] = block
                state.awaited += () if block.on_server else (block.call_id,)
            elif is_claude and block.kind == "tool_result" and not (is_known or state.is_compacted):
                yield _orphan(block)

    def _input(self, message: Message) -> Iterator[Fault]:
        state = self._state
        state.in_assistants_turn = False
        state.user_has_spoken |= message.role == "system" and self.strictness is Strictness.CHAT
        for block in message.blocks:
            if block.kind == "tool_result" and not block.on_server:
                yield from self._result(block)
            elif message.role == "user" and block.kind != "extra":
                state.user_has_spoken = True

    def _result(self, block: Block) -> Iterator[Fault]:
        state = self._state
        call_id, keeps_order = block.call_id, self.strictness >= Strictness.ORDER
        if call_id in state.awaited:
            place = state.awaited.index(call_id)
            state.awaited = state.awaited[:place] + state.awaited[place + 1 :]
            if keeps_order and state.user_has_spoken:
                state.first_late = state.first_late or block
        elif call_id not in self._calls and not state.may_answer_unseen:
            yield _orphan(block)
        elif keeps_order and call_id in self._calls and call_id not in state.running:
            yield Fault(f"tool call {_named(block)} has a second result", _ONE_RESULT)
        self._calls.setdefault(call_id, block)
        if block.is_running != (call_id in state.running):
            state.running ^= {call_id}

    def _end_of_turn(self) -> Iterator[Fault]:
        """Text in the place of a missing result is one fault, although it comes before others."""
        state = self._state
        if (block := state.first_late) and not state.awaited:
            text = f"tool result {_named(block)} comes after other content, and must come first"
            yield Fault(text, _RESULTS_FIRST)
        for call_id in dict.fromkeys(state.awaited):
            text = f"tool call {_named(self._calls[call_id])} has no result after it"
            yield Fault(text, _CUT_BETWEEN_TURNS)

    def _emptiness(self, message: Message, number: int) -> Iterator[Fault]:
        """The last message may be an empty one of the assistant's."""
        state = self._state
        if state.empty_reply:
            yield Fault(f"message {number - 1} is empty", _LEAVE_OUT)
        is_empty = all(block.kind == "text" and not block.text.strip() for block in message.blocks)
        state.empty_reply = is_empty and message.role == "assistant"
        if is_empty and message.role == "user":
            yield Fault(f"message {number} is empty", _LEAVE_OUT)
        for block in () if is_empty else message.blocks:
            if block.kind == "text" and not block.text:
                yield Fault(f"message {number} has an empty text block", _LEAVE_OUT)
            if block.is_error and not (block.text or block.media or block.on_server):
                text = f"tool result {_named(block)} is an error with no content"
                yield Fault(text, "say in the result what went wrong")


def _orphan(result: Block) -> Fault:
    return Fault(f"tool result {_named(result)} has no call before it", _CUT_BETWEEN_TURNS)


def _named(block: Block) -> str:
    tool = "" if block.tool in ("", UNKNOWN_TOOL) else f" ({plain(block.tool)})"
    return f"`{plain(block.call_id)}`{tool}"

"""What the server adds to a request, or takes from it, before the model reads it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import reduce

from pytest_context.content import Block, History, Json, Message, Prompt
from pytest_context.protocols.wire import WireProtocol

_CLEARED = "[cleared]"


@dataclass(frozen=True)
class _Held:
    earlier: _Held | None
    items: list[Json]
    inherited: Json
    partial: bool


@dataclass(frozen=True)
class WholeRequest:
    """A request body with its server-held history filled in."""

    body: Json
    # True where it continues a conversation that began out of our sight.
    partial: bool = False
    # What the server will hold, before the reply is added, and any name for that beside its id.
    held: _Held | None = None
    conversation_id: str = ""


class ServerThreads:
    """Anthropic's threads, and OpenAI's `previous_response_id` and conversations."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}

    def expand(self, protocol: WireProtocol, body: Json) -> WholeRequest:
        body = protocol.steadied(body)
        thread = protocol.thread_of(body)
        if thread is None:
            return WholeRequest(body)
        field = protocol.conversation_field
        new = body.get(field) or []
        new = [{"role": "user", "content": new}] if isinstance(new, str) else new
        earlier = self._held.get(thread.previous_id or thread.conversation_id)
        if thread.previous_id and earlier is None:
            whole, partial = {**body, field: new}, True
        else:
            own = {key: value for key, value in body.items() if key != thread.link_field}
            whole = {
                **(earlier.inherited if earlier else {}),
                **own,
                field: [*_items(earlier), *new],
            }
            partial = earlier is not None and earlier.partial
        inherited = {key: whole[key] for key in thread.inherited_fields if key in whole}
        held = _Held(earlier, new, inherited, partial) if new or earlier else None
        return WholeRequest(whole, partial, held, thread.conversation_id)

    def hold(self, protocol: WireProtocol, request: WholeRequest, response: Json) -> None:
        """Remember an exchange that a later request may continue."""
        if request.held is None:
            return
        held = replace(request.held, items=[*request.held.items, *protocol.reply_items(response)])
        for name in (response.get("id"), request.conversation_id):
            if name:
                self._held[name] = held


def _items(held: _Held | None) -> list[Json]:
    chunks = []
    while held:
        chunks.append(held.items)
        held = held.earlier
    return [item for chunk in reversed(chunks) for item in chunk]


def continued(history: History, message: Message) -> History:
    """The history and then the message. Anthropic ignores all before a compaction block."""
    summary = _from_summary(message, lambda block: bool(block.text))
    return history.root.add(summary) if summary else history.add(message)


def _from_summary(message: Message, replaces: Callable[[Block], bool]) -> Message | None:
    """The message from its last compaction block that replaces what came before, if it has one."""
    starts = [i for i, b in enumerate(message.blocks) if b.kind == "compaction" and replaces(b)]
    return Message(message.role, message.blocks[starts[-1] :]) if starts else None


def after_compaction(prompt: Prompt, reply: Message | None) -> Prompt | None:
    """The prompt that the model answered, if the server read a summary in the place of some of it.

    OpenAI's summary is encrypted. Whether it replaces the items before it depends on its source.

    1. The server wrote it in the course of a reply: yes.
    2. The agent asked for it alone, as with `responses.compact`: no. The items before it are those
       that the compaction kept word for word.
    3. We did not see it written: yes, if the request lets the server compact.

    Example: [task] is answered with [summary, text]. Of [task, summary, text, question], the model
    then reads [summary, text, question].
    """
    history, may_compact = prompt.history, _lets_server_compact(prompt)
    summary = _from_summary(reply, lambda b: bool(b.text or b.encrypted_chars)) if reply else None
    if summary:
        is_followed = len(summary.blocks) > 1
        if not summary.blocks[0].text:
            history.summaries[summary.blocks[0]] = is_followed or may_compact
        if is_followed:
            return replace(prompt, history=history.root.add(Message("user", summary.blocks[:1])))
    if not history.summaries and not may_compact:
        return None
    later: list[Message] = []
    for step in history.backwards():
        if start := _from_summary(step.message, lambda b: history.summaries.get(b, may_compact)):
            kept = [start, *reversed(later)]
            return replace(prompt, history=reduce(History.add, kept, history.root))
        later.append(step.message)
    return None


def _lets_server_compact(prompt: Prompt) -> bool:
    """OpenAI's `context_management` is a list of edits. Anthropic's is an object."""
    edits = prompt.settings.get("context_management")
    return isinstance(edits, list) and any("compaction" in str(edit) for edit in edits)


def after_server_edits(prompt: Prompt, reply: Message | None, response: Json) -> Prompt | None:
    """The prompt as compaction or context editing left it, or None if the server made no edit."""
    if compacted := after_compaction(prompt, reply):
        return compacted
    applied = (response.get("context_management") or {}).get("applied_edits") or []
    results = sum(edit.get("cleared_tool_uses") or 0 for edit in applied)
    thinking_turns = sum(edit.get("cleared_thinking_turns") or 0 for edit in applied)
    if not results and not thinking_turns:
        return None
    edits = (prompt.settings.get("context_management") or {}).get("edits") or []
    spared = {name for edit in edits for name in edit.get("exclude_tools") or ()}
    clearable = [
        block.call_id
        for block in prompt.history.blocks()
        if block.kind == "tool_result" and block.tool not in spared
    ]
    history = cleared(prompt.history, set(clearable[:results]), _CLEARED, thinking_turns)
    return replace(prompt, history=history)


def cleared(
    history: History, call_ids: Collection[str], placeholder: str, thinking_turns: int = 0
) -> History:
    """The history without the results of these calls, nor the thinking of its first turns."""
    # From the same root, so that calls with the same edits share their history.
    edited = history.root
    for message in history.messages():
        blocks = [
            Block("tool_result", placeholder, block.tool, block.call_id)
            if block.kind == "tool_result" and block.call_id in call_ids
            else block
            for block in message.blocks
            if block.kind != "thinking" or not thinking_turns
        ]
        thinking_turns -= len(blocks) < len(message.blocks)
        edited = edited.add(Message(message.role, tuple(blocks)))
    return edited


def without_compaction(body: Json) -> Json:
    """The body without the server's summary, nor the pass of the model that wrote it."""

    def without(holder: Json, name: str) -> Json:
        if not holder.get(name):
            return holder
        return {**holder, name: [each for each in holder[name] if each.get("type") != "compaction"]}

    usage = without(body.get("usage") or {}, "iterations")
    return {**without(without(body, "content"), "output"), "usage": usage}


def without_clearing(body: Json) -> Json:
    """The body without the server's word that it cleared tool results or thinking."""
    return {name: value for name, value in body.items() if name != "context_management"}

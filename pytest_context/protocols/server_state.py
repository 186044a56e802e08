"""What the server adds to a request, or takes from it, before the model reads it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pytest_context.content import Block, History, Json, Message, Prompt
from pytest_context.protocols.anthropic import from_compaction
from pytest_context.protocols.registry import Api, conversation_field
from pytest_context.protocols.responses import Reply, said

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

    api: Api
    body: Json
    # True where it continues a conversation that began out of our sight.
    partial: bool = False
    _earlier: _Held | None = None
    _new_items: tuple[Json, ...] = ()


class ServerThreads:
    """Anthropic's threads, and OpenAI's `previous_response_id` and conversations."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}

    def expand(self, api: Api, body: Json) -> WholeRequest:
        if api != "responses" and not body.get("thread"):
            return WholeRequest(api, body)
        field = conversation_field(api)
        new = body.get(field) or []
        new = [{"role": "user", "content": new}] if isinstance(new, str) else new
        previous_id = _previous_id(body)
        earlier = self._held.get(previous_id or _conversation_id(body))
        if previous_id and earlier is None:
            return WholeRequest(api, {**body, field: new}, True, None, tuple(new))
        chunks, held = [new], earlier
        while held:
            chunks.append(held.items)
            held = held.earlier
        whole = {
            **(earlier.inherited if earlier else {}),
            **{k: v for k, v in body.items() if k not in ("thread", "previous_response_id")},
            field: [item for chunk in reversed(chunks) for item in chunk],
        }
        return WholeRequest(api, whole, bool(earlier and earlier.partial), earlier, tuple(new))

    def hold(self, request: WholeRequest, reply: Reply) -> None:
        """Remember an exchange that a later request may continue."""
        if not request._new_items and not request._earlier:
            return
        kept = ("system", "tools") if request.api == "messages" else ()
        held = _Held(
            request._earlier,
            [*request._new_items, *said(request.api, reply.body)],
            {key: request.body[key] for key in kept if key in request.body},
            request.partial,
        )
        for name in (reply.body.get("id"), _conversation_id(request.body)):
            if name:
                self._held[name] = held


def _previous_id(body: Json) -> str:
    thread = body.get("thread") or {}
    return str(thread.get("previous_message_id") or body.get("previous_response_id") or "")


def _conversation_id(body: Json) -> str:
    conversation = body.get("conversation") or ""
    return str(conversation.get("id", "") if isinstance(conversation, dict) else conversation)


def after_server_edits(prompt: Prompt, reply: Reply) -> Prompt | None:
    """The prompt as compaction or context editing left it, or None if the server made no edit."""
    summary = from_compaction(reply.message) if reply.message else None
    if summary and len(summary.blocks) > 1:
        return replace(prompt, history=History().add(Message("user", summary.blocks[:1])))
    applied = (reply.body.get("context_management") or {}).get("applied_edits") or []
    results = sum(edit.get("cleared_tool_uses") or 0 for edit in applied)
    thinking_turns = sum(edit.get("cleared_thinking_turns") or 0 for edit in applied)
    if not results and not thinking_turns:
        return None
    return replace(prompt, history=_cleared(prompt, results, thinking_turns))


def _cleared(prompt: Prompt, results: int, thinking_turns: int) -> History:
    edits = (prompt.settings.get("context_management") or {}).get("edits") or []
    spared = {name for edit in edits for name in edit.get("exclude_tools") or ()}
    clearable = [
        block.call_id
        for block in prompt.history.blocks()
        if block.kind == "tool_result" and block.tool not in spared
    ]
    cleared = set(clearable[:results])
    # From the prompt's own root, so that calls with the same edits share their history.
    *_, first = prompt.history.backwards()
    history = first.previous or History()
    for message in prompt.history.messages():
        blocks = [
            Block("tool_result", _CLEARED, block.tool, block.call_id)
            if block.kind == "tool_result" and block.call_id in cleared
            else block
            for block in message.blocks
            if block.kind != "thinking" or not thinking_turns
        ]
        thinking_turns -= len(blocks) < len(message.blocks)
        history = history.add(Message(message.role, tuple(blocks)))
    return history

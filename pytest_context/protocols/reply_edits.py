"""Edits the body of a reply: its tool calls, and what the server did to the conversation."""

import json
from contextlib import suppress

from pytest_context.content import Json
from pytest_context.protocols.wire import EditCall, ToolCall


def edit_message_calls(body: Json, edit: EditCall) -> Json:
    content = []
    for block in body["content"]:
        if block.get("type") != "tool_use":
            content.append(block)
        elif call := edit(ToolCall(block["name"], block["input"])):
            content.append({**block, "name": call.name, "input": call.arguments})
    return {**body, "content": content}


def edit_completion_calls(body: Json, edit: EditCall) -> Json:
    choices = [{**c, "message": _edit_chat_message(c["message"], edit)} for c in body["choices"]]
    return {**body, "choices": choices}


def _edit_chat_message(message: Json, edit: EditCall) -> Json:
    if legacy := message.get("function_call"):
        return {**message, "function_call": _edit_function(legacy, edit)}
    calls = []
    for call in message.get("tool_calls") or ():
        kind = "custom" if call.get("custom") else "function"
        if function := _edit_function(call[kind], edit):
            calls.append({**call, kind: function})
    return {**message, "tool_calls": calls} if message.get("tool_calls") else message


def edit_response_calls(body: Json, edit: EditCall) -> Json:
    def is_agents_call(item: Json) -> bool:
        is_call = str(item.get("type")).endswith("_call") and "call_id" in item
        return is_call and item.get("execution") != "server"

    items = (_edit_function(i, edit) if is_agents_call(i) else i for i in body["output"])
    return {**body, "output": [item for item in items if item is not None]}


def _edit_function(fields: Json, edit: EditCall) -> Json | None:
    """OpenAI's call, whose arguments are JSON text. A built-in tool is named by the call's type."""
    arguments = None
    with suppress(TypeError, ValueError):
        arguments = json.loads(fields.get("arguments", ""))
    name = fields.get("name") or fields["type"].removesuffix("_call")
    old = ToolCall(name, arguments, fields.get("namespace") or "")
    new = edit(old)
    if new is None:
        return None
    edited = dict(fields)
    if new.name != old.name:
        edited["name"] = new.name
    if new.namespace != old.namespace:
        edited["namespace"] = new.namespace or None
    if new.arguments != old.arguments:
        edited["arguments"] = json.dumps(new.arguments, ensure_ascii=False)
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

"""Translates OpenAI's requests, messages and usage, of either API, into Anthropic's format."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_context.content import Json, Message
from pytest_context.exchange import Charge, Terms, Usage
from pytest_context.protocols import anthropic
from pytest_context.protocols.anthropic import API_FIELD
from pytest_context.protocols.caching import MARKERS
from pytest_context.protocols.fields import (
    UNREAD,
    as_text,
    extra_content,
    is_reasoning,
    unknown_fields,
    with_rest,
)
from pytest_context.protocols.wire import (
    EditCall,
    Sdk,
    ToolCall,
    without_nulls,
)

SYSTEM_ROLES = ("system", "developer")
# The types of content that Anthropic's format does not have.
_TEXT_TYPES = ("input_text", "output_text", "refusal")
_IMAGE_TYPES = ("image_url", "input_image", "computer_screenshot")
PART_TYPES = (*_TEXT_TYPES, *_IMAGE_TYPES, "file", "input_file", "input_audio")

SDK = Sdk(
    module="openai",
    error_class="OpenAIError",
    user_agent=r"(Async)?(Azure)?OpenAI\w*/",
    key_variable="OPENAI_API_KEY",
    credential_headers=("authorization", "api-key"),
)


def translate_request(body: Mapping[str, Any]) -> Json:
    """A chat completions or responses request as a Messages request."""
    rest = dict(body)
    api = "chat" if "messages" in body else "responses"
    items = rest.pop("messages", None) or rest.pop("input", None) or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages = translate_messages(items, sent=True)
    system = _blocks(rest.pop("system", None)) + _blocks(rest.pop("instructions", None))
    tools = [translate_tool(t) for key in ("tools", "functions") for t in rest.pop(key, None) or ()]
    while messages and messages[0]["role"] == "system":
        for block in messages.pop(0)["content"]:
            if block.get("type") == "tool_addition" and "definition" in block:
                tools.append(block["definition"])
            else:
                system.append(block)
    return {**rest, "system": system, "tools": tools, "messages": messages, API_FIELD: api}


def translate_tool(tool: Mapping[str, Any]) -> Json:
    rest = {**tool}
    kind = rest.get("type") or "function"
    if kind == "namespace":
        return {**rest, "tools": [translate_tool(member) for member in rest.get("tools") or ()]}
    if kind == "tool_search" and rest.get("parameters"):
        # The agent runs this search itself, and defines it as it would a function.
        rest["name"] = kind
    elif kind not in ("function", "custom"):
        return with_rest({"type": kind, "name": rest.pop("server_label", None) or kind}, rest)
    inner = {**rest.pop(kind)} if rest.get(kind) else rest
    translated = {
        "name": inner.pop("name", None),
        "description": inner.pop("description", None),
        "input_schema": inner.pop("parameters", None) or {},
        "defer_loading": bool(inner.get("defer_loading")),
        **{name: rest[name] for name in MARKERS if name in rest},
    }
    return with_rest(translated, rest, {} if inner is rest else inner)


def translate_messages(items: Iterable[Mapping[str, Any]], *, sent: bool = False) -> list[Json]:
    """Chat messages or response items. The items of one model turn become one message.

    A log adds its own fields to a message, so of the unknown ones only its reasoning is kept,
    unless the items are just as they were `sent`.
    """
    messages: list[Json] = []
    turn_is_open = False
    for item in items:
        rest = {**item}
        role, content = _take_item(rest)
        rest = rest if sent else {name: rest[name] for name in rest if is_reasoning(name)}
        # What comes with a tool's result is part of that result.
        is_result = len(content) == 1 and content[0].get("type") == "tool_result"
        if rest := unknown_fields(rest):
            content = [{**content[0], "item": rest}] if is_result else content + extra_content(rest)
        if content and "cache_control" in item:
            # Gateways to Claude take a marker on the message for one on its last block.
            content[-1] = {**content[-1], "cache_control": item["cache_control"]}
        if turn_is_open and role == "assistant" and "type" in item:
            messages[-1]["content"] += content
        else:
            messages.append({"role": role, "content": content})
        turn_is_open = role == "assistant"
    return messages


def _take_item(rest: Json) -> tuple[str, list[Json]]:
    """The role and the content of an item. The fields that they came from are taken out of it."""
    role, kind = rest.get("role"), str(rest.get("type") or "message")
    if kind == "additional_tools":
        return "system", _take_tools(rest)
    if role in ("tool", "function") or kind.endswith("_output"):
        result = _take_result(rest)
        return "user" if result["type"] == "tool_result" else "assistant", [result]
    if role is None:
        return "assistant", [_take_output(rest, kind)]
    content = _blocks(rest.pop("content", None)) + _blocks(rest.pop("refusal", None))
    content += [_chat_call({**call}) for call in rest.pop("tool_calls", None) or ()]
    if legacy := rest.pop("function_call", None):
        content.append(_chat_call({"id": legacy.get("name"), "function": legacy}))
    return "system" if role in SYSTEM_ROLES else role, content


def _take_tools(rest: Json) -> list[Json]:
    tools = rest.pop("tools", None) or ()
    return [{"type": "tool_addition", "definition": translate_tool(tool)} for tool in tools]


def _take_result(rest: Json) -> Json:
    call_id = _take_first(rest, "tool_call_id", "call_id", "name", "id")
    content = _blocks(_take_first(rest, "content", "output", "result")) + _take_tools(rest)
    is_error = bool(rest.get("is_error")) or rest.get("status") in ("failed", "error")
    kind = "server_tool_result" if rest.get("execution") == "server" else "tool_result"
    return {"type": kind, "tool_use_id": call_id, "content": content, "is_error": is_error}


def _take_output(rest: Json, kind: str) -> Json:
    if kind == "reasoning":
        parts = _blocks(rest.pop("summary", None)) + _blocks(rest.pop("content", None))
        text = "\n".join(as_text(part.get("text") or "") for part in parts)
        others = ({key: part[key] for key in part if key != "text"} for part in parts)
        thought = {"thinking": text, "signature": rest.pop("encrypted_content", None)}
        return with_rest({"type": "thinking", **thought}, *others)
    is_call = kind.endswith("_call") or kind == "program"
    if is_call and "call_id" in rest and rest.get("execution") != "server":
        rest.setdefault("name", kind.removesuffix("_call"))
        return _take_call(rest.pop("call_id"), rest)
    whole = dict(rest)
    rest.clear()
    if not is_call:
        return whole
    # A generated image is no text.
    unread = {*UNREAD, "result"} if kind == "image_generation_call" else UNREAD
    details = {key: value for key, value in without_nulls(whole).items() if key not in unread}
    name = whole.get("name") or kind.removesuffix("_call")
    call_id = whole.get("call_id") or whole.get("id")
    return {"type": "server_tool_use", "id": call_id, "name": name, "input": details}


def _chat_call(rest: Json) -> Json:
    function = {**(_take_first(rest, "function", "custom") or {})}
    return with_rest(_take_call(rest.get("id"), function), rest, function)


def _take_call(call_id: object, rest: Json) -> Json:
    arguments = _take_first(rest, "arguments", "input", "action") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            arguments = {"input": arguments}
    return {"type": "tool_use", "id": call_id, "name": rest.pop("name", None), "input": arguments}


def _take_first(rest: Json, *names: str) -> Any:
    return next((rest.pop(name) for name in names if rest.get(name)), None)


def _blocks(content: object) -> list[Json]:
    if not content:
        return []
    return [_block(part) for part in (content if isinstance(content, list) else [content])]


def _block(part: object) -> Json:
    if not isinstance(part, dict):
        return {"type": "text", "text": part}
    kind = part.get("type")
    if kind not in PART_TYPES:
        return part
    rest = dict(part)
    markers = {name: rest[name] for name in MARKERS if name in rest}
    if kind in _TEXT_TYPES:
        text = _take_first(rest, "text", "refusal")
        return with_rest({"type": "text", "text": text, **markers}, rest)
    # Chat completions put a part's fields under its type.
    inner = {**rest.pop(kind)} if isinstance(rest.get(kind), dict) else rest
    if kind in _IMAGE_TYPES:
        media = _media("image", _take_first(inner, "url", "image_url", "file_id"))
        media["detail"] = inner.get("detail")
    else:
        url = _take_first(inner, "file_url", "audio_url", "file_id")
        if data := _take_first(inner, "file_data", "data"):
            url = data if data.startswith("data:") else f"data:,{data}"
        media = _media("audio" if kind == "input_audio" else "document", url)
    return with_rest(media | markers, rest, {} if inner is rest else inner)


def _media(kind: str, url: object) -> Json:
    if isinstance(url, str) and url.startswith("data:"):
        return {"type": kind, "source": {"type": "base64", "data": url.partition(",")[2]}}
    return {"type": kind, "source": {"type": "url", "url": url}}


def read_usage(raw: Mapping[str, Any] | None) -> Usage | None:
    """The `usage` of either API. Unlike Anthropic's, its input includes the cached tokens."""
    if not raw:
        return None
    inputs = raw.get("prompt_tokens_details") or raw.get("input_tokens_details") or {}
    outputs = raw.get("completion_tokens_details") or raw.get("output_tokens_details") or {}
    lifetimes = inputs.get("cache_write_tokens_details") or {}
    charge = Charge(
        input_tokens=int(raw.get("prompt_tokens") or raw.get("input_tokens") or 0),
        output_tokens=int(raw.get("completion_tokens") or raw.get("output_tokens") or 0),
        cache_read=int(inputs.get("cached_tokens") or 0),
        cache_write=int(inputs.get("cache_write_tokens") or 0),
        cache_write_long=int(lifetimes.get("ttl_12h_tokens") or 0),
    )
    return usage_of(charge, outputs.get("reasoning_tokens"), raw.get("total_tokens"))


def usage_of(charge: Charge, reasoning: int | None, total: int | None) -> Usage:
    """Some providers leave reasoning out of the output, and count it only in the total."""
    unnamed = int(total or 0) - charge.input_tokens - charge.output_tokens
    # Others leave the cache out of the input, and count that in the total.
    if unnamed <= 0 or not charge.input_tokens or unnamed == charge.cache_read + charge.cache_write:
        unnamed = 0
    charge = replace(charge, output_tokens=charge.output_tokens + unnamed)
    return Usage(charge.input_tokens, (charge,), int(reasoning or unnamed))


def read_either_usage(raw: Mapping[str, Any] | None) -> Usage | None:
    """A saved `usage` in OpenAI's shape or Anthropic's, whose input leaves out the cache."""
    if raw and ("prompt_tokens" in raw or "input_tokens_details" in raw):
        return read_usage(raw)
    return anthropic.read_usage(raw)


def read_reply_items(items: list[Json], body: Json) -> tuple[Message, Usage | None]:
    """The reply that these items of a response make, and its usage."""
    content = [block for message in translate_messages(items) for block in message["content"]]
    reply = anthropic.read_message({"role": "assistant", "content": content})
    usage, terms = read_usage(body.get("usage")), Terms(str(body.get("service_tier") or ""))
    return reply, usage and replace(usage, terms=terms)


def edit_function(fields: Json, edit: EditCall) -> Json | None:
    """A call, whose arguments are JSON text. A built-in tool is named by the call's type."""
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

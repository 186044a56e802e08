"""OpenAI's chat completions and responses formats, translated into Anthropic's."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pytest_context.content import Json
from pytest_context.exchange import Charge, Usage

_SYSTEM_ROLES = ("system", "developer")
_TRANSLATED_FIELDS = ("messages", "input", "instructions", "tools", "functions")


def translate_request(body: Mapping[str, Any]) -> Json:
    """A chat completions or responses request as a Messages request."""
    items = body.get("messages") or body.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages = translate_messages(items)
    system = _blocks(body.get("instructions"))
    while messages and messages[0]["role"] == "system":
        system += messages.pop(0)["content"]
    tools = [translate_tool(tool) for tool in body.get("tools") or body.get("functions") or ()]
    rest = {key: value for key, value in body.items() if key not in _TRANSLATED_FIELDS}
    return {**rest, "system": system, "tools": tools, "messages": messages}


def translate_tool(tool: Mapping[str, Any]) -> Json:
    kind = tool.get("type") or "function"
    if kind not in ("function", "custom"):
        return {"type": kind, "name": tool.get("server_label") or kind}
    inner = tool.get(kind) or tool
    return {
        "name": inner.get("name"),
        "description": inner.get("description"),
        "input_schema": inner.get("parameters") or {},
        "defer_loading": bool(inner.get("defer_loading")),
    }


def translate_messages(items: Iterable[Mapping[str, Any]]) -> list[Json]:
    """Chat messages or response items. The items of one model turn become one message."""
    messages: list[Json] = []
    turn_is_open = False
    for item in items:
        message = _translate_item(item)
        is_output_item = message["role"] == "assistant" and "type" in item
        if turn_is_open and is_output_item:
            messages[-1]["content"] += message["content"]
        else:
            messages.append(message)
        turn_is_open = message["role"] == "assistant"
    return messages


def _translate_item(item: Mapping[str, Any]) -> Json:
    role, kind = item.get("role"), str(item.get("type") or "message")
    if role in ("tool", "function") or kind.endswith("_output"):
        result = {
            "type": "tool_result",
            "tool_use_id": item.get("tool_call_id") or item.get("call_id") or item.get("name"),
            "content": _blocks(item.get("content") or item.get("output")),
        }
        return {"role": "user", "content": [result]}
    if role is None:
        return {"role": "assistant", "content": _output_blocks(item, kind)}
    content = _blocks(item.get("content")) + _blocks(item.get("refusal"))
    for call in item.get("tool_calls") or ():
        content.append(_tool_use(call.get("id"), call.get("function") or call.get("custom") or {}))
    if legacy := item.get("function_call"):
        content.append(_tool_use(legacy.get("name"), legacy))
    return {"role": "system" if role in _SYSTEM_ROLES else role, "content": content}


def _output_blocks(item: Mapping[str, Any], kind: str) -> list[Json]:
    if kind == "reasoning":
        summary = "\n".join(part.get("text", "") for part in item.get("summary") or ())
        signature = item.get("encrypted_content")
        return [{"type": "thinking", "thinking": summary, "signature": signature}]
    if not kind.endswith("_call"):
        return [dict(item)]
    if "call_id" in item:
        return [_tool_use(item["call_id"], {"name": kind.removesuffix("_call"), **item})]
    details = {k: v for k, v in item.items() if k not in ("type", "id", "status", "result")}
    name = item.get("name") or kind.removesuffix("_call")
    return [{"type": "server_tool_use", "id": item.get("id"), "name": name, "input": details}]


def _tool_use(call_id: object, function: Mapping[str, Any]) -> Json:
    arguments = function.get("arguments") or function.get("input") or function.get("action") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            arguments = {"input": arguments}
    return {"type": "tool_use", "id": call_id, "name": function.get("name"), "input": arguments}


def _blocks(content: object) -> list[Json]:
    if not content:
        return []
    return [_block(part) for part in (content if isinstance(content, list) else [content])]


def _block(part: object) -> Json:
    if not isinstance(part, dict):
        return {"type": "text", "text": part}
    kind = part.get("type")
    if kind in ("input_text", "output_text", "refusal"):
        return {"type": "text", "text": part.get("text") or part.get("refusal")}
    if kind in ("image_url", "input_image"):
        url = part.get("image_url") or part.get("file_id")
        return _media("image", url.get("url") if isinstance(url, dict) else url)
    if kind in ("file", "input_file"):
        file = part.get("file") or part
        if data := file.get("file_data"):
            return _media("document", data if data.startswith("data:") else f"data:,{data}")
        return _media("document", file.get("file_url") or file.get("file_id"))
    if kind == "input_audio":
        return _media("audio", f"data:,{part['input_audio'].get('data', '')}")
    return part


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
    charge = Charge(
        input_tokens=int(raw.get("prompt_tokens") or raw.get("input_tokens") or 0),
        output_tokens=int(raw.get("completion_tokens") or raw.get("output_tokens") or 0),
        cache_read=int(inputs.get("cached_tokens") or 0),
        cache_write=int(inputs.get("cache_write_tokens") or 0),
    )
    return Usage(charge.input_tokens, (charge,), int(outputs.get("reasoning_tokens") or 0))

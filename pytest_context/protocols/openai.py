"""OpenAI's chat completions and responses protocols, translated into Anthropic's format."""

import json
from bisect import insort
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

from pytest_context.content import Json, Message
from pytest_context.exchange import Charge, Usage
from pytest_context.protocols import anthropic
from pytest_context.protocols.wire import Folded, Sdk, Thread, WireProtocol

_SYSTEM_ROLES = ("system", "developer")
_TRANSLATED_FIELDS = ("messages", "input", "instructions", "tools", "functions")


def translate_request(body: Mapping[str, Any]) -> Json:
    """A chat completions or responses request as a Messages request."""
    items = body.get("messages") or body.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages = translate_messages(items)
    system = _blocks(body.get("instructions"))
    tools = [translate_tool(tool) for tool in body.get("tools") or body.get("functions") or ()]
    while messages and messages[0]["role"] == "system":
        for block in messages.pop(0)["content"]:
            if block.get("type") == "tool_addition":
                tools.append(block["definition"])
            else:
                system.append(block)
    rest = {key: value for key, value in body.items() if key not in _TRANSLATED_FIELDS}
    return {**rest, "system": system, "tools": tools, "messages": messages}


def translate_tool(tool: Mapping[str, Any]) -> Json:
    kind = tool.get("type") or "function"
    if kind == "namespace":
        return {**tool, "tools": [translate_tool(member) for member in tool.get("tools") or ()]}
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
    if kind == "additional_tools":
        return {"role": "system", "content": _tool_additions(item)}
    if role in ("tool", "function") or kind.endswith("_output"):
        result = {
            "type": "tool_result",
            "tool_use_id": item.get("tool_call_id") or item.get("call_id") or item.get("name"),
            "content": _blocks(item.get("content") or item.get("output")) + _tool_additions(item),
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


def _tool_additions(item: Mapping[str, Any]) -> list[Json]:
    tools = item.get("tools") or ()
    return [{"type": "tool_addition", "definition": translate_tool(tool)} for tool in tools]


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


def read_either_usage(raw: Mapping[str, Any] | None) -> Usage | None:
    """A saved `usage` in OpenAI's shape or Anthropic's, whose input leaves out the cache."""
    if raw and ("prompt_tokens" in raw or "input_tokens_details" in raw):
        return read_usage(raw)
    return anthropic.read_usage(raw)


def _read_response(items: list[Json], body: Json) -> tuple[Message, Usage | None]:
    content = [block for message in translate_messages(items) for block in message["content"]]
    reply = anthropic.read_message({"role": "assistant", "content": content})
    return reply, read_usage(body.get("usage"))


def _chat_items(body: Json) -> list[Json]:
    first = (body.get("choices") or [])[:1]
    return [{"role": "assistant", **(choice.get("message") or {})} for choice in first]


def _fold_chunk(folded: Folded, chunk: Json) -> None:
    body = folded.body
    message = body.setdefault("choices", [{"message": {"tool_calls": []}}])[0]["message"]
    body["id"] = body.get("id") or chunk.get("id")
    body["usage"] = chunk.get("usage") or body.get("usage")
    for choice in chunk.get("choices") or ():
        if choice.get("index"):
            continue
        delta = choice.get("delta") or {}
        _extend(message, {key: delta.get(key) for key in ("content", "refusal", "function_call")})
        for call in delta.get("tool_calls") or ():
            _extend(_call_to_extend(message["tool_calls"], call), call)
        folded.complete = folded.complete or bool(choice.get("finish_reason"))


def _call_to_extend(calls: list[Json], delta: Json) -> Json:
    index = delta.get("index")
    if index is None:
        # Some gateways give no index. A new id then starts the next call.
        goes_on = calls and delta.get("id") in (None, "", calls[-1].get("id"))
        index = len(calls) - 1 if goes_on else len(calls)
    calls.extend({} for _ in range(index + 1 - len(calls)))
    call: Json = calls[index]
    return call


def _extend(whole: Json, delta: Json) -> None:
    """Each text is a further piece, except for an id that a gateway repeats in every chunk."""
    for key, value in delta.items():
        if key in ("function", "function_call", "custom") and isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif isinstance(value, str) and not (key in ("id", "type") and whole.get(key) == value):
            whole[key] = whole.get(key, "") + value


def _output_items(body: Json) -> list[Json]:
    return list(body.get("output") or [])


def _fold_response_event(folded: Folded, event: Json) -> None:
    kind = event.get("type")
    if "response" in event:
        output = event["response"].get("output") or folded.body.get("output") or []
        folded.body = {**event["response"], "output": output}
        folded.complete = kind in ("response.completed", "response.incomplete")
    elif kind == "response.output_item.done":
        insort(folded.items, (event.get("output_index") or 0, event["item"]), key=itemgetter(0))
        folded.body["output"] = [item for _, item in folded.items]


def _thread_of(body: Json) -> Thread:
    conversation = body.get("conversation") or ""
    name = conversation.get("id", "") if isinstance(conversation, dict) else conversation
    return Thread("previous_response_id", str(body.get("previous_response_id") or ""), str(name))


_SDK = Sdk(
    module="openai",
    error_class="OpenAIError",
    user_agent=r"(Async)?(Azure)?OpenAI\w*/",
    key_variable="OPENAI_API_KEY",
    credential_headers=("authorization", "api-key"),
)

CHAT = WireProtocol(
    name="chat",
    sdk=_SDK,
    match=lambda path: {} if path.endswith("/chat/completions") else None,
    counting_paths=(),
    is_request=lambda body: isinstance(body.get("messages"), list),
    is_response=lambda body: any(each.get("message") for each in body.get("choices") or ()),
    conversation_field="messages",
    shared_fields=("tools",),
    to_messages_request=translate_request,
    read_response=lambda body: _read_response(_chat_items(body), body),
    reply_items=_chat_items,
    fold_event=_fold_chunk,
    last_events=(b"[DONE]",),
)

RESPONSES = WireProtocol(
    name="responses",
    sdk=_SDK,
    match=lambda path: {} if path.endswith("/responses") else None,
    counting_paths=("/input_tokens",),
    is_request=lambda body: "model" in body or "prompt" in body,
    is_response=lambda body: isinstance(body.get("output"), list),
    conversation_field="input",
    shared_fields=("instructions", "tools"),
    to_messages_request=translate_request,
    read_response=lambda body: _read_response(_output_items(body), body),
    reply_items=_output_items,
    fold_event=_fold_response_event,
    last_events=(b"response.completed", b"response.incomplete"),
    thread_of=_thread_of,
)

"""LangChain messages, as objects or dumps, translated into Anthropic's format."""

from collections.abc import Mapping
from typing import Any

from pytest_context.content import Json
from pytest_context.exchange import Charge, Usage
from pytest_context.protocols import openai
from pytest_context.protocols.fields import extra_content, with_rest
from pytest_context.protocols.wire import without_nulls

_ROLES = {
    "human": "user",
    "user": "user",
    "ai": "assistant",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_TYPES = ("human", "ai", "system", "tool", "function", "chat", "generic")
_FIELDS = (
    "type",
    "role",
    "content",
    "id",
    "name",
    "status",
    "tool_call_id",
    "tool_calls",
    "invalid_tool_calls",
    "additional_kwargs",
    "response_metadata",
    "usage_metadata",
)
_CALL_BLOCKS = ("tool_call", "tool_call_chunk", "invalid_tool_call")
_MEDIA_KINDS = {"image": "image", "audio": "audio", "file": "document", "video": "document"}


def is_message(message: object) -> bool:
    """Whether this is a LangChain message in any form, rather than a provider's."""
    if isinstance(message, list | tuple):
        return len(message) == 2 and isinstance(message[0], str) and message[0] in _ROLES
    fields = _fields(message)
    typed = _type(fields) in _TYPES or fields.get("role") in ("human", "ai")
    return typed and "content" in fields


def translate_message(message: object) -> Json:
    """One message as a Messages API message. A system message keeps the role "system"."""
    fields = _fields(message)
    role = _ROLES.get(_type(fields)) or _ROLES.get(fields.get("role") or "", "user")
    content = fields.get("content") or []
    parts = content if isinstance(content, list) else [content]
    blocks = [block for part in parts for block in _translate_block(part)]
    extra = extra_content({**_additional_fields(fields), "name": fields.get("name")})
    if role == "tool":
        return {"role": "user", "content": [_tool_result(fields, blocks), *extra]}
    return {"role": role, "content": _with_tool_calls(blocks, _tool_calls(fields)) + extra}


def _additional_fields(fields: Mapping[str, Any]) -> Json:
    """A provider's own fields, such as `reasoning_content`, without LangChain's notes to itself."""
    return {
        name: value
        for name, value in (fields.get("additional_kwargs") or {}).items()
        if name not in ("tool_calls", "function_call") and not name.startswith(("lc_", "__"))
    }


def read_identity(message: object) -> tuple[str, str]:
    """The id of a reply and the model that wrote it. Either is empty where it is not given."""
    fields = _fields(message)
    metadata = fields.get("response_metadata") or {}
    model = metadata.get("model_name") or metadata.get("model") or metadata.get("model_id")
    return str(fields.get("id") or ""), str(model or "")


def read_usage(message: object) -> Usage | None:
    """The usage of a reply. LangChain's input count includes the cached tokens."""
    fields = _fields(message)
    metadata = fields.get("response_metadata") or {}
    raw = metadata.get("usage") or metadata.get("token_usage") or {}
    standard = fields.get("usage_metadata")
    # LangChain's own figures leave out the passes that a provider itemises.
    if standard and not raw.get("iterations"):
        return _read_standard_usage(standard)
    if counts := None if raw else metadata.get("tokenUsage"):
        return _read_standard_usage(
            {
                "input_tokens": counts.get("promptTokens"),
                "output_tokens": counts.get("completionTokens"),
            }
        )
    return openai.read_either_usage(raw)


def _read_standard_usage(raw: Mapping[str, Any]) -> Usage:
    details = raw.get("input_token_details") or {}
    hour = int(details.get("ephemeral_1h_input_tokens") or 0)
    by_lifetime = hour + int(details.get("ephemeral_5m_input_tokens") or 0)
    written = int(details.get("cache_creation") or 0) or by_lifetime
    read = int(details.get("cache_read") or 0)
    context = int(raw.get("input_tokens") or 0)
    if context < read + written:
        # Some integrations pass on Anthropic's count, which leaves out the cache.
        context += read + written
    charge = Charge(context, int(raw.get("output_tokens") or 0), read, written, hour)
    thinking = (raw.get("output_token_details") or {}).get("reasoning")
    return openai.usage_of(charge, thinking, raw.get("total_tokens"))


def _fields(message: object) -> Mapping[str, Any]:
    if isinstance(message, str):
        return {"role": "user", "content": message}
    if isinstance(message, list | tuple):
        role, content = message
        return {"role": role, "content": content}
    if not isinstance(message, Mapping):
        return {name: getattr(message, name) for name in _FIELDS if hasattr(message, name)}
    if message.get("type") == "constructor" and isinstance(message.get("kwargs"), Mapping):
        path = message.get("id")
        kind = path[-1] if isinstance(path, list) and path else None
        return {"type": kind, **message["kwargs"]}
    if "content" not in message and isinstance(message.get("data"), Mapping):
        return {**message["data"], "type": message.get("type")}
    return message


def _type(fields: Mapping[str, Any]) -> str:
    """`ai`, whether it is written `ai`, `AIMessage` or `AIMessageChunk`."""
    name = str(fields.get("type") or "")
    return name.removesuffix("Chunk").removesuffix("Message").lower()


def _tool_result(fields: Mapping[str, Any], blocks: list[Json]) -> Json:
    if len(blocks) == 1 and blocks[0].get("type") == "tool_result":
        return blocks[0]
    call_id = fields.get("tool_call_id") or fields.get("name")
    result = {"type": "tool_result", "tool_use_id": call_id, "content": blocks}
    return {**result, "is_error": True} if fields.get("status") == "error" else result


def _tool_calls(fields: Mapping[str, Any]) -> list[Json]:
    calls = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
    if calls:
        return [_tool_use(call) for call in calls]
    extra = fields.get("additional_kwargs") or {}
    return _through_openai({key: extra.get(key) for key in ("tool_calls", "function_call")})


def _tool_use(call: Mapping[str, Any]) -> Json:
    function = call.get("function") or {"name": call.get("name"), "arguments": call.get("args")}
    return _through_openai({"tool_calls": [{"id": call.get("id"), "function": function}]})[0]


def _with_tool_calls(blocks: list[Json], calls: list[Json]) -> list[Json]:
    """Each call once. The parsed call wins: after streaming, its block may have no arguments."""
    waiting = list(calls)
    merged = []
    for block in blocks:
        is_call = block.get("type") == "tool_use"
        twin = next((c for c in waiting if is_call and c["id"] == block.get("id")), None)
        if twin:
            waiting.remove(twin)
        merged.append(twin or block)
    return merged + waiting


def _translate_block(block: object) -> list[Json]:
    if not isinstance(block, dict):
        return [{"type": "text", "text": block}] if block else []
    # A standard block keeps the provider's own fields under `extras`.
    rest: Json = {**block, "item_id": None}
    if isinstance(block.get("extras"), dict):
        rest = {**rest.pop("extras"), **rest}
    kind = str(block.get("type"))
    if kind == "non_standard":
        return _translate_block(rest.pop("value", None)) + extra_content(rest)
    if (kind == "reasoning" and "summary" in block) or _is_openai_call(kind):
        return list(openai.translate_messages([rest], sent=True)[0]["content"])
    if standard := _take_standard_block(rest, kind):
        return [with_rest(standard, rest)]
    return _through_openai({"content": [without_nulls(rest)]})


def _is_openai_call(kind: str) -> bool:
    return kind.endswith("_call") and kind not in (*_CALL_BLOCKS, "server_tool_call")


def _take_standard_block(rest: Json, kind: str) -> Json | None:
    """One of LangChain's own blocks. The fields that it came from are taken out of `rest`."""
    if kind in (*_CALL_BLOCKS, "server_tool_call"):
        call = _tool_use(rest)
        rest.update(name=None, args=None, function=None, error=None)
        return {**call, "type": "server_tool_use" if kind == "server_tool_call" else "tool_use"}
    if kind == "server_tool_result":
        call_id, output = rest.pop("tool_call_id", None), rest.pop("output", None)
        is_error = rest.get("status") == "error"
        return {"type": kind, "tool_use_id": call_id, "content": output, "is_error": is_error}
    if kind == "reasoning":
        signature = rest.pop("signature", None) or rest.pop("encrypted_content", None)
        return {"type": "thinking", "thinking": rest.pop("reasoning", None), "signature": signature}
    source_type = rest.pop("source_type", None)
    if kind == "text-plain" or source_type == "text":
        return {"type": "text", "text": rest.pop("text", None)}
    if kind in _MEDIA_KINDS and "source" not in rest and "file" not in rest:
        data = rest.pop("base64", None) or rest.pop("data", None)
        reference = rest.pop("url", None) or rest.pop("file_id", None) or rest.get("id")
        source = {"type": "base64", "data": data} if data else {"type": "url", "url": reference}
        return {"type": _MEDIA_KINDS[kind], "source": source, "detail": rest.get("detail")}
    return None


def _through_openai(fields: Json) -> list[Json]:
    """LangChain passes on OpenAI's own blocks and calls, which that format's reader knows."""
    return list(openai.translate_messages([{"role": "assistant", **fields}])[0]["content"])

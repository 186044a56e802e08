"""The Anthropic Messages protocol, into whose format the others are translated."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from jiter import from_json

from pytest_context.content import Block, History, Json, Media, Message, Prompt, Tool
from pytest_context.exchange import Charge, Usage
from pytest_context.protocols.server_state import continued
from pytest_context.protocols.wire import Folded, Sdk, Thread, WireProtocol, without_nulls

CONTENT_FIELDS = ("model", "system", "tools", "messages")

# The API takes this block out of the system prompt before the model reads it.
_BILLING_HEADER = "x-anthropic-billing-header"
_ENCRYPTED_FIELDS = ("signature", "encrypted_content", "encrypted_index", "encrypted_stdout")
_UNREAD_FIELDS = ("type", "cache_control", "tool_use_id")
_VERTEX = re.compile(r"/publishers/anthropic/models/([^/:]+):(?:rawPredict|streamRawPredict)$")
_BEDROCK = re.compile(r"/model/(.+)/invoke(-with-response-stream)?$")


def read_request(body: Mapping[str, Any]) -> Prompt:
    """A request body that stands alone. A series of them goes through a `PromptReader`."""
    return PromptReader().read(body)


class PromptReader:
    """Reads the requests of one trace, parsing each message once however often it is resent."""

    def __init__(self) -> None:
        self._root = History()
        self._last_step: dict[History, tuple[Json, History]] = {}
        self._last_tools: tuple[object, tuple[Tool, ...]] = (None, ())

    def read(self, body: Mapping[str, Any]) -> Prompt:
        raw_tools = (body.get("tools"), body.get("mcp_servers"))
        known_raw, tools = self._last_tools
        if raw_tools != known_raw:
            tools = read_tools(body.get("tools") or ()) + _remote_tools(body)
            self._last_tools = raw_tools, tools
        return Prompt(
            model=str(body.get("model") or ""),
            history=self._history(body.get("messages") or []),
            system=read_system(body.get("system")),
            declared_tools=tools,
            settings={key: value for key, value in body.items() if key not in CONTENT_FIELDS},
        )

    def _history(self, messages: list[Json]) -> History:
        history = self._root
        for index, raw in enumerate(messages):
            if raw.get("clear_at") and any(m.get("role") == "user" for m in messages[index + 1 :]):
                continue
            step = self._last_step.get(history)
            if step is None or step[0] != raw:
                step = raw, continued(history, read_message(raw))
                self._last_step[history] = step
            history = step[1]
        return history


def read_system(system: object) -> tuple[str, ...]:
    texts = (block.text for block in _read_content(system))
    return tuple(text for text in texts if text and not text.startswith(_BILLING_HEADER))


def read_tools(tools: Iterable[Mapping[str, Any]]) -> tuple[Tool, ...]:
    return tuple(tool for raw in tools for tool in _read_definition(raw))


def _read_definition(raw: Mapping[str, Any]) -> tuple[Tool, ...]:
    """One tool, or a namespace's heading and then each of its tools."""
    if raw.get("type") != "namespace":
        return (_read_tool(raw),)
    name = str(raw.get("name") or "namespace")
    heading = Tool(name, _as_text({"description": raw.get("description") or "", "name": name}))
    return heading, *(replace(tool, namespace=name) for tool in read_tools(raw.get("tools") or ()))


def _read_tool(raw: Mapping[str, Any]) -> Tool:
    kind = raw.get("type") or "custom"
    name = str(raw.get("name") or raw.get("mcp_server_name") or kind)
    deferred = bool(raw.get("defer_loading"))
    if kind != "custom" and "input_schema" not in raw:
        return Tool(name, "", builtin=kind, deferred=deferred)
    shown = {"name": name, "parameters": raw.get("input_schema") or {}}
    if raw.get("description"):
        shown = {"description": raw["description"], **shown}
    if raw.get("input_examples"):
        shown["examples"] = raw["input_examples"]
    return Tool(name, _as_text(shown), deferred=deferred)


def _remote_tools(body: Mapping[str, Any]) -> tuple[Tool, ...]:
    """MCP servers whose tools the provider fetches, unless a toolset already stands for them."""
    declared = {tool.get("mcp_server_name") for tool in body.get("tools") or ()}
    names = (server.get("name") for server in body.get("mcp_servers") or ())
    return tuple(Tool(str(n), "", builtin="mcp_toolset") for n in names if n not in declared)


def read_message(raw: Mapping[str, Any]) -> Message:
    return Message(str(raw.get("role") or "user"), _read_content(raw.get("content")))


def _read_content(content: object) -> tuple[Block, ...]:
    if content is None:
        return ()
    items = content if isinstance(content, list | tuple) else [content]
    return tuple(_read_block(item) for item in items)


def _read_block(raw: object) -> Block:
    if not isinstance(raw, dict):
        return Block("text", _as_text(raw))
    kind = str(raw.get("type"))
    if kind == "text":
        return Block("text", _as_text(raw.get("text") or ""))
    if kind.endswith("tool_use"):
        arguments = raw.get("input") or {}
        return Block(
            "tool_call",
            _as_text(arguments),
            tool=str(raw.get("name") or ""),
            call_id=str(raw.get("id") or ""),
            on_server=kind != "tool_use",
            arguments=arguments if isinstance(arguments, dict) else None,
        )
    if kind.endswith("tool_result"):
        return _read_result(raw, on_server=kind != "tool_result")
    if kind in ("thinking", "redacted_thinking"):
        encrypted_chars = len(raw.get("signature") or raw.get("data") or "")
        return Block(
            "thinking", _as_text(raw.get("thinking") or ""), encrypted_chars=encrypted_chars
        )
    if kind == "compaction":
        return Block("compaction", _as_text(raw.get("content") or ""))
    if kind in ("image", "document", "audio"):
        return _read_media(raw)
    if kind in ("tool_reference", "tool_addition", "tool_removal"):
        return _read_tool_change(raw)
    return _read_unknown(raw)


def _read_result(raw: Json, *, on_server: bool) -> Block:
    inner = _read_content(raw.get("content"))
    return Block(
        "tool_result",
        "\n".join(block.text for block in inner if block.text),
        call_id=str(raw.get("tool_use_id") or ""),
        media=tuple(media for block in inner for media in block.media),
        on_server=on_server,
        is_error=bool(raw.get("is_error")),
        encrypted_chars=sum(block.encrypted_chars for block in inner),
        loads=tuple(tool for block in inner for tool in block.loads),
    )


def _read_media(raw: Json) -> Block:
    source = raw.get("source")
    source = source if isinstance(source, dict) else {}
    texts = [str(raw[key]) for key in ("title", "context") if raw.get(key)]
    if source.get("type") in ("text", "content"):
        inner = _read_content(source.get("content") or source.get("data"))
        texts += [block.text for block in inner]
        media = tuple(item for block in inner for item in block.media)
    else:
        reference = str(source.get("url") or source.get("file_id") or "")
        media = (Media(raw["type"], str(source.get("data") or ""), reference),)
    return Block("other", "\n".join(texts), media=media)


def _read_tool_change(raw: Json) -> Block:
    target = raw.get("tool") or raw
    name = str(target.get("tool_name") or target.get("name") or target.get("server_name") or "")
    if raw["type"] == "tool_removal":
        return Block("other", unloads=(name,))
    definition = target.get("definition")
    return Block("other", loads=_read_definition(definition) if definition else (name,))


def _read_unknown(raw: Json) -> Block:
    """A block of any other type: the model is taken to read its values."""
    inner: list[Block] = []
    encrypted_chars = 0
    for key, value in sorted(raw.items()):
        if key in _ENCRYPTED_FIELDS:
            encrypted_chars += len(value) if isinstance(value, str) else 0
        elif key not in _UNREAD_FIELDS:
            inner += _read_content(value)
    return Block(
        "other",
        "\n".join(block.text for block in inner if block.text),
        media=tuple(media for block in inner for media in block.media),
        encrypted_chars=encrypted_chars + sum(block.encrypted_chars for block in inner),
        loads=tuple(tool for block in inner for tool in block.loads),
    )


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    # Sorted, because recordings are: a request must read the same after it has been stored.
    return json.dumps(value, ensure_ascii=False, default=str, sort_keys=True)


def read_usage(raw: Mapping[str, Any] | None) -> Usage | None:
    """The `usage` of a response."""
    if not raw:
        return None
    thinking = (raw.get("output_tokens_details") or {}).get("thinking_tokens") or 0
    iterations = raw.get("iterations") or []
    own = [i for i in iterations if i.get("type") in ("message", "fallback_message")]
    charges = tuple(_read_charge(entry) for entry in iterations or [raw])
    return Usage(
        context=_read_charge(own[-1] if own else raw).input_tokens,
        charges=charges,
        thinking_tokens=thinking,
        itemised=bool(own),
    )


def _read_charge(raw: Mapping[str, Any]) -> Charge:
    cache_read = int(raw.get("cache_read_input_tokens") or 0)
    cache_write = int(raw.get("cache_creation_input_tokens") or 0)
    return Charge(
        input_tokens=int(raw.get("input_tokens") or 0) + cache_read + cache_write,
        output_tokens=int(raw.get("output_tokens") or 0),
        cache_read=cache_read,
        cache_write=cache_write,
        cache_write_1h=int((raw.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0),
        model=str(raw.get("model") or ""),
    )


def _match(path: str) -> Json | None:
    if path.endswith("/v1/messages"):
        return {}
    if vertex := _VERTEX.search(path):
        return {"model": unquote(vertex[1])}
    if bedrock := _BEDROCK.search(path):
        return {"model": unquote(bedrock[1]), "stream": bool(bedrock[2])}
    return None


def _is_response(body: Json) -> bool:
    return body.get("role") == "assistant" and "stop_reason" in body and "tool_calls" not in body


def _reply_items(body: Json) -> list[Json]:
    return [{"role": "assistant", "content": body.get("content") or []}]


def _read_response(body: Json) -> tuple[Message, Usage | None]:
    return read_message(_reply_items(body)[0]), read_usage(body.get("usage"))


def _thread_of(body: Json) -> Thread | None:
    if not body.get("thread"):
        return None
    previous_id = str(body["thread"].get("previous_message_id") or "")
    return Thread("thread", previous_id, inherited_fields=("system", "tools"))


def _fold_event(folded: Folded, event: Json) -> None:
    kind, message = event.get("type"), folded.body
    if kind == "message_start":
        folded.body = {**event["message"], "content": event["message"].get("content") or []}
    elif kind == "content_block_start":
        message.setdefault("content", []).append(event["content_block"])
    elif kind in ("content_block_delta", "content_block_stop") and message.get("content"):
        blocks = message["content"]
        index = min(event.get("index", 0), len(blocks) - 1)
        if kind == "content_block_delta":
            _extend_block(blocks[index], event["delta"])
        elif event.get("incomplete"):
            del blocks[index]
        else:
            _parse_input(blocks[index])
    elif kind == "message_delta":
        message.update(without_nulls(event.get("delta")))
        # The counts are cumulative: each one given replaces the last, and the others stand.
        message["usage"] = without_nulls(message.get("usage")) | without_nulls(event.get("usage"))
        message.update(without_nulls({"context_management": event.get("context_management")}))
    folded.complete = kind == "message_stop" or bool(folded.body.get("stop_reason"))


def _extend_block(block: Json, delta: Json) -> None:
    is_whole = delta.get("type") in ("signature_delta", "compaction_delta")
    for key, value in delta.items():
        if key != "type" and isinstance(value, str):
            block[key] = value if is_whole else (block.get(key) or "") + value


def _parse_input(block: Json) -> None:
    """A call that max_tokens cut off keeps its finished arguments, as it does in the SDK."""
    with suppress(ValueError):
        block["input"] = from_json(block.pop("partial_json", "").encode(), partial_mode=True)


MESSAGES = WireProtocol(
    name="messages",
    sdk=Sdk(
        module="anthropic",
        error_class="AnthropicError",
        user_agent=r"(Async)?Anthropic\w*/",
        key_variable="ANTHROPIC_API_KEY",
        credential_headers=("authorization", "x-api-key", "x-amz-security-token"),
    ),
    match=_match,
    counting_paths=("/count_tokens", "/count-tokens", "/count-tokens:rawPredict"),
    is_request=lambda body: isinstance(body.get("messages"), list),
    is_response=_is_response,
    conversation_field="messages",
    shared_fields=("system", "tools"),
    to_messages_request=lambda body: body,
    read_response=_read_response,
    reply_items=_reply_items,
    fold_event=_fold_event,
    last_events=(b"message_stop",),
    thread_of=_thread_of,
)

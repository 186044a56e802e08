"""Content blocks and tool definitions in Anthropic's format.

Each reader takes the fields that it knows out of a copy. `fields` decides about what is left.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pytest_context.content import Block, Json, Media, Tool
from pytest_context.protocols.fields import as_text, read_extra, unknown_fields

_ENCRYPTED_FIELDS = ("signature", "encrypted_content", "encrypted_index", "encrypted_stdout")
_LABELS = ("type", "cache_control", "tool_use_id")
# The API takes this block out of the system prompt before the model reads it.
_BILLING_HEADER = "x-anthropic-billing-header"


def read_system(system: object) -> tuple[str, ...]:
    texts = (block.text for block in read_content(system))
    return tuple(text for text in texts if text and not text.startswith(_BILLING_HEADER))


def read_tools(tools: Iterable[Mapping[str, Any]]) -> tuple[Tool, ...]:
    return tuple(tool for raw in tools for tool in _read_definition({**raw}))


def definition_of(tool: Tool) -> Json:
    """A function's name, description and parameters. Empty for a built-in tool or a heading."""
    try:
        definition, _ = json.JSONDecoder().raw_decode(tool.text)
    except ValueError:
        return {}
    return definition if isinstance(definition, dict) else {}


def _read_definition(rest: Json) -> tuple[Tool, ...]:
    """One tool, or a namespace's heading and then each of its tools."""
    kind = rest.get("type") or "custom"
    name = str(rest.pop("name", None) or rest.pop("mcp_server_name", None) or kind)
    if kind == "namespace":
        members = [replace(tool, namespace=name) for tool in read_tools(rest.pop("tools", ()))]
        return Tool(name, _with_extra(name, rest)), *members
    deferred = bool(rest.get("defer_loading"))
    if kind != "custom" and "input_schema" not in rest:
        return (Tool(name, _with_extra("", rest), builtin=kind, deferred=deferred),)
    # A tool from an MCP listing may still have its schema under MCP's name for it.
    listed = rest.pop("inputSchema", None)
    shown = {"name": name, "parameters": rest.pop("input_schema", None) or listed or {}}
    if description := rest.pop("description", None):
        shown["description"] = description
    if examples := rest.pop("input_examples", None):
        shown["examples"] = examples
    return (Tool(name, _with_extra(as_text(shown), rest), deferred=deferred),)


def _with_extra(text: str, rest: Json) -> str:
    extra = read_extra(rest)
    return f"{text}\n{extra.text}".strip() if extra else text


def read_content(content: object) -> tuple[Block, ...]:
    """The blocks, and after them their unknown fields, so that a block is itself without them."""
    if content is None:
        return ()
    blocks, extras = [], []
    for item in content if isinstance(content, list | tuple) else [content]:
        if not isinstance(item, dict):
            blocks.append(Block("text", as_text(item)))
            continue
        rest = dict(item)
        if rest.get("type") != "extra":
            blocks.append(_take_block(rest))
        if extra := read_extra(rest):
            extras.append(extra)
    return (*blocks, *extras)


def _take_block(rest: Json) -> Block:
    kind = str(rest.get("type"))
    if kind == "text":
        return Block("text", as_text(rest.pop("text", None) or ""))
    if kind.endswith("tool_use"):
        arguments = rest.pop("input", None) or {}
        return Block(
            "tool_call",
            as_text(arguments),
            tool=str(rest.pop("name", None) or ""),
            call_id=str(rest.get("id") or ""),
            on_server=kind != "tool_use",
            arguments=arguments if isinstance(arguments, dict) else None,
        )
    if kind.endswith("tool_result"):
        return _take_result(rest, on_server=kind != "tool_result")
    if kind in ("thinking", "redacted_thinking"):
        encrypted = rest.pop("signature", None) or rest.pop("data", None) or ""
        text = as_text(rest.pop("thinking", None) or "")
        return Block("thinking", text, encrypted_chars=len(encrypted))
    if kind == "compaction":
        # Anthropic's summary is its content, which is signed. OpenAI's is the encrypted payload.
        text = as_text(rest.pop("content", None) or "")
        encrypted = rest.pop("encrypted_content", None) or ""
        rest.pop("signature", None)
        return Block("compaction", text, encrypted_chars=0 if text else len(encrypted))
    if kind in ("image", "document", "audio"):
        return _take_media(rest)
    if kind in ("tool_reference", "tool_addition", "tool_removal"):
        return _take_tool_change(rest)
    return _take_unknown(rest)


def _take_result(rest: Json, *, on_server: bool) -> Block:
    content, call_id = rest.pop("content", None), rest.pop("tool_use_id", None)
    status, extra = rest.get("status"), read_extra(rest)
    is_server_error = isinstance(content, dict) and str(content.get("type")).endswith("_error")
    is_error = bool(rest.get("is_error")) or status == "failed" or (on_server and is_server_error)
    rest.clear()
    return replace(
        _joined([*read_content(content), *([extra] if extra else [])]),
        kind="tool_result",
        call_id=str(call_id or ""),
        on_server=on_server,
        is_error=is_error,
        is_running=status == "running",
    )


def _take_media(rest: Json) -> Block:
    source = _open(rest, "source")
    inner = [Block("text", str(v)) for key in ("title", "context") if (v := rest.pop(key, None))]
    if source.get("type") in ("text", "content"):
        inner += read_content(source.pop("content", None) or source.pop("data", None))
    else:
        data = str(source.pop("data", None) or "")
        reference = str(source.pop("url", None) or source.pop("file_id", None) or "")
        detail = str(rest.get("detail") or "").removeprefix("auto")
        inner.append(Block("other", media=(Media(rest["type"], data, reference, detail),)))
    _put_back(rest, "source", source)
    return _joined(inner)


def _take_tool_change(rest: Json) -> Block:
    target = _open(rest, "tool")
    names = [target.pop(key, None) for key in ("tool_name", "name", "server_name")]
    name = str(next(filter(None, names), ""))
    definition = target.pop("definition", None)
    _put_back(rest, "tool", target)
    if rest["type"] == "tool_removal":
        return Block("other", unloads=(name,))
    return Block("other", loads=read_tools([definition]) if definition else (name,))


def _open(rest: Json, name: str) -> Json:
    """The fields under `name`, or the block's own where it has no such field."""
    return rest.pop(name).copy() if isinstance(rest.get(name), dict) else rest


def _put_back(rest: Json, name: str, opened: Json) -> None:
    if opened is not rest:
        rest[name] = unknown_fields(opened)


def _take_unknown(rest: Json) -> Block:
    """A block of any other type: the model is taken to read its values."""
    inner: list[Block] = []
    for key, value in sorted(rest.items()):
        if key in _ENCRYPTED_FIELDS:
            inner.append(Block("other", encrypted_chars=len(str(value or ""))))
        elif key not in _LABELS:
            inner += read_content(value)
    rest.clear()
    return _joined(inner)


def _joined(inner: list[Block]) -> Block:
    return Block(
        "other",
        "\n".join(block.text for block in inner if block.text),
        media=tuple(media for block in inner for media in block.media),
        encrypted_chars=sum(block.encrypted_chars for block in inner),
        loads=tuple(tool for block in inner for tool in block.loads),
    )

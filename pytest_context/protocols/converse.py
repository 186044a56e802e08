"""Bedrock's Converse, translated into Anthropic's format.

Each block is an object of one field, whose name is its kind, and so is each event of a stream. A
`cachePoint` is a block of its own, and becomes a marker on whatever stands before it.

Example: [{"text": "Go."}, {"cachePoint": {"type": "default"}}] is one text with `cache_control`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from jiter import from_json

from pytest_context.content import Json, Message
from pytest_context.exchange import Usage
from pytest_context.protocols import anthropic
from pytest_context.protocols.fields import OWN_OPTIONS, as_text, extra_content, with_rest
from pytest_context.protocols.wire import (
    AWS_EVENTS,
    Draft,
    EditCall,
    Folded,
    Sdk,
    Stream,
    ToolCall,
    WireProtocol,
    without_nulls,
)

_PATH = re.compile(r"/model/(.+)/converse(-stream)?$")
# The model reads none of these.
_OPTIONS = (
    *("guardrailConfig", "additionalModelResponseFieldPaths", "performanceConfig", "serviceTier"),
    *("projectIdentifier", "stopSequences", "reasoningConfig", "reasoning_config"),
)
_TEXT_FORMATS = ("txt", "md", "csv", "html")
# Bedrock names an error in a header, which a recording does not keep. These statuses are recorded.
_ERROR_TYPES = {
    400: "ValidationException",
    404: "ResourceNotFoundException",
    424: "ModelErrorException",
}
_KNOWN_AT_THE_STOP = ("stopReason", "additionalModelResponseFields")


def error_headers(status: int) -> dict[str, str]:
    """What a client needs, beside a recorded refusal, to raise the exception that it raised."""
    return {"x-amzn-errortype": _ERROR_TYPES[status]} if status in _ERROR_TYPES else {}


def _translate_request(body: Json) -> Json:
    rest = dict(body)
    # Claude's own settings, such as `thinking`, and its built-in tools.
    native = dict(rest.pop("additionalModelRequestFields", None) or {})
    for name in ("inferenceConfig", "toolConfig", "outputConfig"):
        rest |= rest.pop(name, None) or {}
    marker = _Marker()
    tools = marker.read(rest.pop("tools", None), _tool) + list(native.pop("tools", None) or ())
    translated = {
        "tools": tools,
        "system": marker.read(rest.pop("system", None), _block),
        "messages": [_message(each, marker) for each in rest.pop("messages", None) or ()],
        "tool_choice": _tool_choice(rest.pop("toolChoice", None)),
        "output_config": _output_config(rest, native.pop("output_config", None)),
        anthropic.API_FIELD: "converse",
    }
    rest |= without_nulls(translated)
    repeated = {name: native.pop(name) for name in list(native) if name in rest}
    rest |= {**native, "additionalModelRequestFields": repeated}
    return {OWN_OPTIONS: {name: rest.pop(name) for name in _OPTIONS if name in rest}, **rest}


class _Marker:
    """Reads the lists of one request in the order in which they are cached."""

    def __init__(self) -> None:
        self._last: Json = {}

    def read(self, items: Iterable[Json] | None, read: Callable[[str, Any], Json]) -> list[Json]:
        translated = []
        for kind, value in (field for item in items or () for field in item.items()):
            if kind == "cachePoint":
                self._last["cache_control"] = {**value, "type": "ephemeral"}
            elif value is not None:
                self._last = read(kind, value)
                translated.append(self._last)
        return translated


def _message(message: Json, marker: _Marker) -> Json:
    rest = dict(message)
    content = marker.read(rest.pop("content", None), _block)
    return {"role": rest.get("role"), "content": content + extra_content(rest)}


def _tool(kind: str, value: Any) -> Json:
    if kind == "systemTool":
        return {**value, "type": value.get("name")}
    if kind != "toolSpec":
        return with_rest({"type": kind}, {kind: value})
    rest = dict(value)
    holder = dict(rest.pop("inputSchema", None) or {})
    tool = {name: rest.pop(name, None) for name in ("name", "description")}
    return with_rest({**tool, "input_schema": holder.pop("json", None) or {}}, rest, holder)


def _tool_choice(choice: Json | None) -> Json | None:
    return next(({"type": kind, **fields} for kind, fields in (choice or {}).items()), None)


def _output_config(rest: Json, native: Json | None) -> Json | None:
    config = {**(native or {}), **without_nulls({"effort": rest.pop("effort", None)})}
    if holder := dict(rest.pop("textFormat", None) or {}):
        structure = dict(holder.pop("structure", None) or {})
        definition = dict(structure.pop("jsonSchema", None) or {})
        with suppress(TypeError, ValueError):
            definition["schema"] = json.loads(definition.get("schema", ""))
        config["format"] = with_rest({**definition, "type": "json_schema"}, holder, structure)
    return config or None


def _block(kind: str, value: Any) -> Json:
    if kind in ("text", "json"):
        return {"type": "text", "text": as_text(value)}
    rest = dict(value) if isinstance(value, dict) else {}
    side = "server_" if rest.get("type") else ""
    if kind == "toolUse":
        call = {"id": rest.pop("toolUseId", None), "name": rest.pop("name", None)}
        return with_rest({"type": f"{side}tool_use", **call, "input": rest.pop("input", {})}, rest)
    if kind == "toolResult":
        result = {
            "type": f"{side}tool_result",
            "tool_use_id": rest.pop("toolUseId", None),
            "content": _Marker().read(rest.pop("content", None), _block),
            "is_error": rest.get("status") == "error",
        }
        return with_rest(result, rest)
    if kind == "reasoningContent":
        inner = dict(rest.pop("reasoningText", None) or {})
        signature = inner.pop("signature", None) or rest.pop("redactedContent", None)
        thought = {"type": "thinking", "thinking": inner.pop("text", ""), "signature": signature}
        return with_rest(thought, rest, inner)
    if kind == "citationsContent":
        pieces = list(map(dict, rest.pop("content", None) or ()))
        text = "".join(each.pop("text", "") for each in pieces)
        return with_rest({"type": "text", "text": text}, rest, *pieces)
    if kind == "guardContent" and "text" in rest:
        inner = {name: each for name, each in rest.pop("text").items() if name != "qualifiers"}
        return with_rest({"type": "text", "text": inner.pop("text", "")}, rest, inner)
    if kind == "guardContent" and "image" in rest:
        return _media("image", {**rest.pop("image"), **rest})
    if kind in ("image", "document", "video", "audio"):
        return _media(kind, rest)
    if kind in ("toolAddition", "toolRemoval"):
        return {**rest, "type": "tool_addition" if kind == "toolAddition" else "tool_removal"}
    return extra[0] if (extra := extra_content({kind: value})) else {"type": "extra"}


def _media(kind: str, rest: Json) -> Json:
    source = dict(rest.pop("source", None) or {})
    texts = [source.pop("text")] if "text" in source else []
    texts += _Marker().read(source.pop("content", None), _block)
    kind = "text" if rest.pop("format", None) in _TEXT_FORMATS else kind
    if texts:
        block = {"type": "document", "source": {"type": "content", "content": texts}}
    else:
        url = (source.pop("s3Location", None) or {}).get("uri")
        block = anthropic.media_block(kind, {"data": source.pop("bytes", None), "url": url})
    return with_rest(block, rest, source)


def _match(path: str) -> Json | None:
    found = _PATH.search(path)
    return {"model": unquote(found[1]), "stream": bool(found[2])} if found else None


def _content_of(body: Json) -> list[Json]:
    return list(((body.get("output") or {}).get("message") or {}).get("content") or ())


def _with_content(body: Json, content: list[Json]) -> Json:
    return {**body, "output": {"message": {"role": "assistant", "content": content}}}


def _read_response(body: Json) -> tuple[Message, Usage | None]:
    content = _Marker().read(_content_of(body), _block)
    reply = anthropic.read_message({"role": "assistant", "content": content})
    return reply, _read_usage(body.get("usage"))


def _read_usage(raw: Json | None) -> Usage | None:
    """As in Anthropic's, the input leaves out what was cached."""
    if not raw:
        return None
    long = (each["inputTokens"] for each in raw.get("cacheDetails") or () if each["ttl"] == "1h")
    return anthropic.read_usage(
        {
            "input_tokens": raw.get("inputTokens"),
            "output_tokens": raw.get("outputTokens"),
            "cache_read_input_tokens": raw.get("cacheReadInputTokens"),
            "cache_creation_input_tokens": raw.get("cacheWriteInputTokens"),
            "cache_creation": {"ephemeral_1h_input_tokens": sum(long)},
        }
    )


def _fold_event(folded: Folded, event: Json) -> None:
    for kind, fields in event.items():
        if kind in ("messageStop", "metadata"):
            # `p` only pads a frame.
            folded.body |= {name: value for name, value in fields.items() if name != "p"}
        elif kind in ("contentBlockStart", "contentBlockDelta"):
            _extend_block(_block_at(folded, fields), fields.get("start") or fields.get("delta"))
        elif kind == "contentBlockStop":
            _parse_input(_block_at(folded, fields).get("toolUse"))
    folded.body = _with_content(folded.body, [block for _, block in folded.items if block])
    folded.complete = "stopReason" in folded.body


def _block_at(folded: Folded, fields: Json) -> Json:
    """A text has no event for its start."""
    index = fields.get("contentBlockIndex") or 0
    if index not in dict(folded.items):
        folded.items.append((index, {}))
    return dict(folded.items)[index]


def _extend_block(block: Json, delta: Json | None) -> None:
    for kind, piece in (delta or {}).items():
        if kind == "citation":
            cited = {"content": [{"text": block.pop("text", "")}], "citations": []}
            block.setdefault("citationsContent", cited)["citations"].append(piece)
        elif kind == "text" and "citationsContent" in block:
            _add(block["citationsContent"]["content"][0], {kind: piece})
        elif kind == "reasoningContent" and "redactedContent" not in piece:
            _add(block, {kind: {"reasoningText": piece}})
        elif kind == "toolResult" and isinstance(piece, list):
            block.setdefault(kind, {}).setdefault("content", []).extend(piece)
        else:
            _add(block, {kind: piece})


def _add(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        if isinstance(value, dict):
            _add(whole.setdefault(name, {}), value)
        else:
            whole[name] = whole.get(name, "") + value if isinstance(value, str) else value


def _parse_input(call: Json | None) -> None:
    """A call without arguments has no text. One that was cut off keeps those that it finished."""
    if call is not None:
        text, call["input"] = call.get("input", ""), {}
        with suppress(ValueError):
            call["input"] = from_json(text.encode(), partial_mode=True)


def _unfold(body: Json, _request: Json) -> Stream:
    events: list[Json] = [{"messageStart": {"role": "assistant"}}]
    for index, block in enumerate(_content_of(body)):
        place = {"contentBlockIndex": index}
        for name, piece in _pieces(block):
            events.append({f"contentBlock{name.title()}": {**place, name: piece}})
        events.append({"contentBlockStop": place})
    rest = {name: value for name, value in body.items() if name != "output"}
    stop = {name: rest.pop(name) for name in _KNOWN_AT_THE_STOP if name in rest}
    return Stream([*events, {"messageStop": stop}, {"metadata": rest}], AWS_EVENTS)


def _pieces(block: Json) -> Iterator[tuple[str, Json]]:
    """The block's `start`, if it has one, and each `delta`."""
    [(kind, value)] = block.items()
    if kind in ("toolUse", "toolResult", "image"):
        start = dict(value)
        streamed: Any = start.pop("content", [])
        if kind == "toolUse":
            streamed = {"input": json.dumps(start.pop("input"))}
        elif kind == "image":
            streamed = {"source": start.pop("source")}
        yield from (("start", {kind: start}), ("delta", {kind: streamed}))
    elif kind == "citationsContent":
        yield from (("delta", each) for each in value["content"])
        yield from (("delta", {"citation": each}) for each in value.get("citations") or ())
    elif kind == "reasoningContent":
        fields = value.get("reasoningText") or value
        yield from (("delta", {kind: {name: each}}) for name, each in fields.items())
    else:
        yield "delta", block


def _edit_calls(body: Json, edit: EditCall) -> Json:
    content = []
    for block in _content_of(body):
        old = block.get("toolUse")
        if not old or old.get("type"):
            content.append(block)
        elif new := edit(ToolCall(old["name"], old["input"])):
            content.append({"toolUse": {**old, "name": new.name, "input": new.arguments}})
    return _with_content(body, content)


def _write_reply(draft: Draft, _request: Json) -> Json:
    texts = [{"text": draft.text}] if draft.text else []
    calls = [
        {"toolUse": {"toolUseId": call_id, "name": call.name, "input": call.arguments}}
        for call_id, call in draft.calls.items()
    ]
    body = {
        "stopReason": "tool_use" if calls else "end_turn",
        "usage": {
            "inputTokens": draft.input_tokens,
            "outputTokens": draft.output_tokens,
            "totalTokens": draft.input_tokens + draft.output_tokens,
        },
        "metrics": {"latencyMs": 0},
    }
    return _with_content(body, [*texts, *calls])


CONVERSE = WireProtocol(
    name="converse",
    sdk=Sdk(module="botocore", credential_headers=("authorization", "x-amz-security-token")),
    match=_match,
    counting_paths=("/count-tokens",),
    # A prompt that Bedrock holds may be called with its variables alone.
    is_request=lambda body: "messages" in body or "promptVariables" in body,
    is_response=lambda body: "stopReason" in body and isinstance(body.get("output"), dict),
    conversation_field="messages",
    shared_fields=("system", "toolConfig"),
    to_messages_request=_translate_request,
    read_response=_read_response,
    reply_items=lambda body: [{"role": "assistant", "content": _content_of(body)}],
    fold_event=_fold_event,
    last_events=(b"metadata",),
    unfold=_unfold,
    edit_calls=_edit_calls,
    write_reply=_write_reply,
)

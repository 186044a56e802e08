"""Event streams, folded into the body that an unstreamed call would have returned."""

import base64
import json
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pytest_context.content import Json
from pytest_context.protocols.registry import Api

_LINE_END = re.compile(r"\r\n|\r|\n")
_AWS_PRELUDE, _AWS_CHECKSUM = 12, 4


@dataclass
class Folded:
    body: Json = field(default_factory=dict)
    complete: bool = False


def fold_stream(api: Api, content_type: str, raw: bytes) -> Folded:
    """Fold as much of a stream as arrived. An error event gives a body with an `error`."""
    events = _aws_events(raw) if "amazon.eventstream" in content_type else _server_sent_events(raw)
    folded = Folded()
    fold = {"messages": _fold_message, "chat": _fold_chunk}.get(api, _fold_response)
    for event in events:
        if event.get("type") == "error" or event.get("error"):
            return Folded({"error": event.get("error") or event})
        fold(folded, event)
    return folded


def _server_sent_events(raw: bytes) -> Iterator[Json]:
    data: list[str] = []
    for line in [*_LINE_END.split(raw.decode(errors="replace")), ""]:
        if line.startswith("data:"):
            data.append(line[5:])
        elif not line and data:
            yield from _parsed(["\n".join(data)])
            data = []


def _aws_events(raw: bytes) -> Iterator[Json]:
    offset = 0
    while offset + _AWS_PRELUDE <= len(raw):
        size, headers = struct.unpack_from(">II", raw, offset)
        payload = raw[offset + _AWS_PRELUDE + headers : offset + size - _AWS_CHECKSUM]
        for frame in _parsed([payload]):
            if "bytes" in frame:
                yield from _parsed([base64.b64decode(frame["bytes"])])
            else:
                yield {"error": frame}
        offset += max(size, _AWS_PRELUDE)


def _parsed(payloads: Iterable[str | bytes]) -> Iterator[Json]:
    for payload in payloads:
        # What is not JSON is a closing marker, or the event at which the stream broke off.
        with suppress(ValueError):
            if isinstance(event := json.loads(payload), dict):
                yield event


def _given(fields: Json | None) -> Json:
    return {key: value for key, value in (fields or {}).items() if value is not None}


def _fold_message(folded: Folded, event: Json) -> None:
    kind, message = event.get("type"), folded.body
    if kind == "message_start":
        folded.body = {**event["message"], "content": event["message"].get("content") or []}
    elif kind == "content_block_start":
        message.setdefault("content", []).append(event["content_block"])
    elif kind == "content_block_delta":
        _extend_block(_block_at(message, event), event["delta"])
    elif kind == "content_block_stop":
        block = _block_at(message, event)
        with suppress(ValueError):
            block["input"] = json.loads(block.pop("partial_json", ""))
    elif kind == "message_delta":
        message.update(_given(event.get("delta")))
        # The counts are cumulative: each one given replaces the last, and the others stand.
        message["usage"] = _given(message.get("usage")) | _given(event.get("usage"))
        message.update(_given({"context_management": event.get("context_management")}))
    folded.complete = kind == "message_stop" or bool(folded.body.get("stop_reason"))


def _block_at(message: Json, event: Json) -> Json:
    blocks: list[Json] = message.get("content") or [{}]
    return blocks[min(event.get("index", 0), len(blocks) - 1)]


def _extend_block(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key != "type" and isinstance(value, str):
            block[key] = (block.get(key) or "") + value


def _fold_chunk(folded: Folded, chunk: Json) -> None:
    body = folded.body
    choice = body.setdefault("choices", [{"message": {"role": "assistant", "tool_calls": []}}])[0]
    body.update(_given({"id": chunk.get("id"), "usage": chunk.get("usage")}))
    for piece in chunk.get("choices") or ():
        if piece.get("index"):
            continue
        delta, message = piece.get("delta") or {}, choice["message"]
        _extend_block(message, {key: delta.get(key) for key in ("content", "refusal")})
        for call in delta.get("tool_calls") or ():
            calls, index = message["tool_calls"], call.get("index") or 0
            calls += [{"function": {}} for _ in range(index + 1 - len(calls))]
            calls[index].update(_given({"id": call.get("id")}))
            _extend_block(calls[index]["function"], call.get("function") or {})
        folded.complete = folded.complete or bool(piece.get("finish_reason"))


def _fold_response(folded: Folded, event: Json) -> None:
    kind = event.get("type")
    if "response" in event:
        output = event["response"].get("output") or folded.body.get("output") or []
        folded.body = {**event["response"], "output": output}
        folded.complete = kind in ("response.completed", "response.incomplete")
    elif kind == "response.output_item.done":
        folded.body.setdefault("output", []).append(event["item"])

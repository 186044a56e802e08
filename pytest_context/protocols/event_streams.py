"""Event streams: cut into events, folded into the body of an unstreamed call, and written."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.wire import Folded, Stream, WireProtocol
from pytest_context.storage.aws_frames import (
    CHUNK,
    is_aws_stream,
    open_frame,
    split_frames,
    write_frame,
    write_headers,
)

_BLANK_LINE = re.compile(rb"((?:\r\n|\r(?!\n)|\n){2,})")
# A header is the length of its name, the name, 7 for a string, the value's length, and the value.
_AWS_EVENT_TYPE = b"\x0b:event-type\x07"


@dataclass(frozen=True)
class Framing:
    """How a stream carries its events."""

    # Into frames, which join to the same bytes.
    split: Callable[[bytes], list[bytes]]
    # None for a closing marker, or the frame at which the stream broke off.
    read: Callable[[bytes], Json | None]
    # The frame with another event in it.
    write: Callable[[bytes, Json], bytes]
    # A new frame for an event, with whatever parts it from the next.
    frame: Callable[[Json], bytes]


def framing_of(content_type: str) -> Framing:
    return _AWS if is_aws_stream(content_type) else _SERVER_SENT


def fold_stream(protocol: WireProtocol, content_type: str, raw: bytes) -> Folded:
    """Fold as much of a stream as arrived."""
    return fold_events(protocol, read_events(content_type, raw))


def fold_events(protocol: WireProtocol, events: Iterable[Json]) -> Folded:
    """An error event gives a body with an `error`."""
    folded = Folded()
    for event in events:
        if event.get("type") == "error" or event.get("error"):
            return Folded({"error": event.get("error") or event})
        protocol.fold_event(folded, event)
    return folded


def read_events(content_type: str, raw: bytes) -> Iterator[Json]:
    framing = framing_of(content_type)
    return filter(None, map(framing.read, framing.split(raw)))


def ends_with_whole_event(content_type: str, raw: bytes) -> bool:
    if framing_of(content_type) is _AWS:
        return all(len(frame) == int.from_bytes(frame[:4]) for frame in split_frames(raw)[-1:])
    return raw.endswith(b"\n\n")


def write_stream(stream: Stream) -> bytes:
    closing = b"data: %b\n\n" % stream.closing_marker if stream.closing_marker else b""
    return b"".join(map(framing_of(stream.content_type).frame, stream.events)) + closing


def _frame_server_sent(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _read_server_sent(frame: bytes) -> Json | None:
    data = [line[5:] for line in frame.splitlines() if line.startswith(b"data:")]
    return _parsed(b"\n".join(data)) if data else None


def _write_server_sent(frame: bytes, event: Json) -> bytes:
    others = [line for line in frame.splitlines() if not line.startswith(b"data:")]
    return b"\n".join([*others, b"data: " + json.dumps(event).encode()])


def _aws_event_type(headers: bytes) -> str:
    """Empty for an exception."""
    rest = headers.partition(_AWS_EVENT_TYPE)[2]
    return rest[2 : 2 + int.from_bytes(rest[:2])].decode(errors="replace")


def _read_aws(frame: bytes) -> Json | None:
    headers, content = open_frame(frame)
    payload = _parsed(content)
    if payload is None:
        return None
    if (kind := _aws_event_type(headers)) not in (CHUNK, ""):
        return {kind: payload}
    try:
        return _parsed(base64.b64decode(payload["bytes"]))
    except MALFORMED:
        return {"error": payload}


def _write_aws(frame: bytes, event: Json) -> bytes:
    headers, content = open_frame(frame)
    is_bare = _parsed(content) in (_read_aws(frame) or {}).values()
    payload = next(iter(event.values())) if is_bare else _aws_payload(event)
    return write_frame(headers, json.dumps(payload).encode())


def _frame_aws(event: Json) -> bytes:
    kind, payload = (CHUNK, _aws_payload(event)) if "type" in event else next(iter(event.items()))
    headers = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    return write_frame(write_headers(headers), json.dumps(payload).encode())


def _aws_payload(event: Json) -> Json:
    return {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}


def _parsed(payload: bytes) -> Json | None:
    try:
        event = json.loads(payload.decode(errors="replace"))
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


_SERVER_SENT = Framing(_BLANK_LINE.split, _read_server_sent, _write_server_sent, _frame_server_sent)
_AWS = Framing(split_frames, _read_aws, _write_aws, _frame_aws)

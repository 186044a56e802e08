"""Event streams: cut into events, and folded into the body of an unstreamed call."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.wire import Folded, WireProtocol

_BLANK_LINE = re.compile(rb"((?:\r\n|\r(?!\n)|\n){2,})")
_AWS_PRELUDE, _AWS_CHECKSUM = 12, 4


@dataclass(frozen=True)
class Framing:
    """How a stream carries its events."""

    # Into frames, which join to the same bytes.
    split: Callable[[bytes], list[bytes]]
    # None for a closing marker, or the frame at which the stream broke off.
    read: Callable[[bytes], Json | None]
    # The frame with another event in it.
    write: Callable[[bytes, Json], bytes]


def framing_of(content_type: str) -> Framing:
    return _AWS if "amazon.eventstream" in content_type else _SERVER_SENT


def fold_stream(protocol: WireProtocol, content_type: str, raw: bytes) -> Folded:
    """Fold as much of a stream as arrived. An error event gives a body with an `error`."""
    framing, folded = framing_of(content_type), Folded()
    for event in filter(None, map(framing.read, framing.split(raw))):
        if event.get("type") == "error" or event.get("error"):
            return Folded({"error": event.get("error") or event})
        protocol.fold_event(folded, event)
    return folded


def _read_server_sent(frame: bytes) -> Json | None:
    data = [line[5:] for line in frame.splitlines() if line.startswith(b"data:")]
    return _parsed(b"\n".join(data)) if data else None


def _write_server_sent(frame: bytes, event: Json) -> bytes:
    others = [line for line in frame.splitlines() if not line.startswith(b"data:")]
    return b"\n".join([*others, b"data: " + json.dumps(event).encode()])


def _split_aws(raw: bytes) -> list[bytes]:
    frames, offset = [], 0
    while offset < len(raw):
        size = max(int.from_bytes(raw[offset : offset + 4]), _AWS_PRELUDE)
        frames.append(raw[offset : offset + size])
        offset += size
    return frames


def _aws_payload_start(frame: bytes) -> int:
    return _AWS_PRELUDE + int.from_bytes(frame[4:8])


def _read_aws(frame: bytes) -> Json | None:
    payload = _parsed(frame[_aws_payload_start(frame) : -_AWS_CHECKSUM])
    if payload is None:
        return None
    try:
        return _parsed(base64.b64decode(payload["bytes"]))
    except MALFORMED:
        return {"error": payload}


def _write_aws(frame: bytes, event: Json) -> bytes:
    start = _aws_payload_start(frame)
    is_event = _read_aws(frame) != {"error": _parsed(frame[start:-_AWS_CHECKSUM])}
    encoded = base64.b64encode(json.dumps(event).encode()).decode()
    payload = json.dumps({"bytes": encoded} if is_event else event["error"]).encode()
    sizes = struct.pack(">II", start + len(payload) + _AWS_CHECKSUM, start - _AWS_PRELUDE)
    return _with_checksum(_with_checksum(sizes) + frame[_AWS_PRELUDE:start] + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_AWS_CHECKSUM)


def _parsed(payload: bytes) -> Json | None:
    try:
        event = json.loads(payload.decode(errors="replace"))
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


_SERVER_SENT = Framing(_BLANK_LINE.split, _read_server_sent, _write_server_sent)
_AWS = Framing(_split_aws, _read_aws, _write_aws)

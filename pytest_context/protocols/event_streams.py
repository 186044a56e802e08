"""Event streams, folded into the body that an unstreamed call would have returned."""

import base64
import json
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pytest_context.content import Json
from pytest_context.protocols.wire import Folded, WireProtocol

_LINE_END = re.compile(r"\r\n|\r|\n")
_AWS_PRELUDE, _AWS_CHECKSUM = 12, 4


def fold_stream(protocol: WireProtocol, content_type: str, raw: bytes) -> Folded:
    """Fold as much of a stream as arrived. An error event gives a body with an `error`."""
    events = _aws_events(raw) if "amazon.eventstream" in content_type else _server_sent_events(raw)
    folded = Folded()
    for event in events:
        if event.get("type") == "error" or event.get("error"):
            return Folded({"error": event.get("error") or event})
        protocol.fold_event(folded, event)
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

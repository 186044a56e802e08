"""AWS's binary frames: two sizes and their checksum, the headers, a payload and a checksum."""

import struct
import zlib
from collections.abc import Mapping

# The type of a frame that holds a model's own event, in base64. Converse's are named for theirs.
CHUNK = "chunk"

_PRELUDE, _CHECKSUM = 12, 4
_STRING = 7


def is_aws_stream(content_type: str) -> bool:
    return "amazon.eventstream" in content_type


def split_frames(raw: bytes) -> list[bytes]:
    frames, offset = [], 0
    while offset < len(raw):
        size = max(int.from_bytes(raw[offset : offset + 4]), _PRELUDE)
        frames.append(raw[offset : offset + size])
        offset += size
    return frames


def open_frame(frame: bytes) -> tuple[bytes, bytes]:
    """Its headers and its payload."""
    start = _PRELUDE + int.from_bytes(frame[4:8])
    return frame[_PRELUDE:start], frame[start:-_CHECKSUM]


def write_frame(headers: bytes, payload: bytes) -> bytes:
    sizes = struct.pack(">II", _PRELUDE + len(headers) + len(payload) + _CHECKSUM, len(headers))
    return _with_checksum(_with_checksum(sizes) + headers + payload)


def read_headers(raw: bytes) -> dict[str, str]:
    """As far as they are strings. Each is a length and a name, a type, and a length and a value."""
    headers, offset = {}, 0
    while offset < len(raw):
        kind = offset + 1 + raw[offset]
        if raw[kind : kind + 1] != bytes([_STRING]):
            break
        end = kind + 3 + int.from_bytes(raw[kind + 1 : kind + 3])
        name, value = raw[offset + 1 : kind], raw[kind + 3 : end]
        headers[name.decode(errors="replace")] = value.decode(errors="replace")
        offset = end
    return headers


def write_headers(headers: Mapping[str, str]) -> bytes:
    pairs = ((name.encode(), value.encode()) for name, value in headers.items())
    return b"".join(
        bytes([len(name), *name, _STRING, *divmod(len(value), 256)]) + value
        for name, value in pairs
    )


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CHECKSUM)

"""A request to the proxy, and the reading of its body: whole, in chunks or compressed."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from io import BufferedIOBase

# Several times what any provider accepts in a model call.
LARGEST_BODY = 128 * 2**20
COMPRESSIONS = ("gzip", "x-gzip", "deflate")
# Tells zlib to accept either header.
GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32

_LONGEST_LINE = 1024
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]+)[ \t]*(;.*)?\r?\n")


@dataclass(frozen=True)
class Incoming:
    method: str
    # The path and the query, as the provider is to get them.
    target: str
    # By their names in lower case.
    headers: dict[str, str]
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


class Refusal(Exception):
    """The proxy answers the request itself, with this message."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def read_body(stream: BufferedIOBase, headers: Mapping[str, str]) -> bytes:
    """The body as it was sent, without its framing."""
    if "chunked" in headers.get("transfer-encoding", "").lower():
        return _read_chunks(stream)
    length = headers.get("content-length", "0").strip()
    if not re.fullmatch(r"[0-9]{1,20}", length):
        raise Refusal("the request's Content-Length is not a number")
    return _read_exactly(stream, int(length), 0)


def decompressed(body: bytes, encoding: str) -> bytes | None:
    """None for a compression that we cannot read."""
    if encoding.lower() in ("", "identity"):
        return body
    if encoding.lower() not in COMPRESSIONS:
        return None
    try:
        content = zlib.decompressobj(GZIP_OR_DEFLATE).decompress(body, LARGEST_BODY + 1)
    except zlib.error:
        raise Refusal(f"the request's body is not valid {encoding}") from None
    _require_room(len(content))
    return content


def _read_chunks(stream: BufferedIOBase) -> bytes:
    body = bytearray()
    while found := _CHUNK_SIZE.fullmatch(stream.readline(_LONGEST_LINE)):
        if not (size := int(found[1], 16)):
            while stream.readline(_LONGEST_LINE).strip():
                pass
            return bytes(body)
        body += _read_exactly(stream, size, len(body))
        stream.readline(_LONGEST_LINE)
    raise Refusal("the request's body is not validly chunked")


def _read_exactly(stream: BufferedIOBase, size: int, so_far: int) -> bytes:
    _require_room(so_far + size)
    content = stream.read(size)
    if len(content) < size:
        raise Refusal("the request's body was cut short")
    return content


def _require_room(size: int) -> None:
    if size > LARGEST_BODY:
        raise Refusal(f"the request's body is over the limit of {LARGEST_BODY // 2**20} MB")

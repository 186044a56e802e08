"""The body of a request or a response in a cassette, as the bytes that its sender meant."""

import base64
import json
import zlib
from importlib import import_module
from types import ModuleType
from typing import Any

from pytest_context.content import Json
from pytest_context.transcripts.source import Malformed

MAX_BODY_BYTES = 100_000_000

# Lets zlib find for itself whether the data has gzip's header or its own.
_EITHER_HEADER = 32 + zlib.MAX_WBITS
_BROTLI_STEP = 16


def header(message: Json, name: str) -> str:
    headers = message.get("headers") or {}
    value = next((value for key, value in headers.items() if str(key).lower() == name.lower()), "")
    value = value[0] if isinstance(value, list) and value else value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_body(message: Json) -> bytes:
    if message.get("parsed_body") is not None:
        return json.dumps(message["parsed_body"], default=str).encode()
    # Earlier versions of vcrpy keep an httpx response under `content`.
    content = _as_bytes(message.get("body", message.get("content")))
    return _decompressed(content, header(message, "content-encoding").lower())


def _as_bytes(body: Any) -> bytes:
    match body:
        case bytes():
            return body
        case str():
            return body.encode(errors="replace")
        case {"base64_string": str(encoded)}:
            return base64.b64decode(encoded)
        case {"string": inner} | {"state": [inner, *_]} | {"args": [inner]}:
            # The last two are how vcrpy saves a file and an iterator.
            return _as_bytes(inner)
        case [bytes() | str(), *_]:
            return b"".join(map(_as_bytes, body))
    return json.dumps(body, default=str).encode() if body else b""


def _decompressed(content: bytes, encoding: str) -> bytes:
    """A recorder may have decompressed a body and kept its header, or dropped the header alone."""
    if not content or content.lstrip().startswith((b'{"', b"{\n", b"[{", b"data:", b"event:")):
        return content
    try:
        if content.startswith((b"\x1f\x8b", b"x\x9c")) or encoding == "deflate":
            content = zlib.decompressobj(_EITHER_HEADER).decompress(content, MAX_BODY_BYTES + 1)
        elif content.startswith(b"\x28\xb5\x2f\xfd"):
            reader = _library("zstandard").ZstdDecompressor().stream_reader(content)
            content = reader.read(MAX_BODY_BYTES + 1)
        elif encoding == "br":
            content = _without_brotli(content)
    except Malformed:
        raise
    except Exception:
        # Each library has an error of its own, and two of them may not be installed.
        raise Malformed("a compressed body is corrupt") from None
    if len(content) > MAX_BODY_BYTES:
        raise Malformed(f"a body is over {MAX_BODY_BYTES:,} bytes, which is the limit")
    return content


def _without_brotli(content: bytes) -> bytes:
    """In small steps, since only its latest version takes a limit on the output."""
    decompressor, whole = _library("brotli").Decompressor(), bytearray()
    for offset in range(0, len(content), _BROTLI_STEP):
        whole += decompressor.process(content[offset : offset + _BROTLI_STEP])
        if len(whole) > MAX_BODY_BYTES:
            break
    return bytes(whole)


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise Malformed(f"a body is compressed with {name}. Install the `{name}` package") from None

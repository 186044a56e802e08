"""Rough sizes for what a model reads and we cannot: images, PDFs and the provider's own tools."""

import base64
import binascii
import math
import re
import struct

from pytest_context.content import Media
from pytest_context.counting.models import NOT_CLAUDE, Profile

# Anthropic scales an image down to a longest edge and a token count; both rose with Opus 4.7.
# Any other model is given the older limits.
_IMAGE_LIMITS = {"3.0": (1568, 1600), "4.7": (2576, 4784), "o200k": (1568, 1600)}
_PIXELS_PER_TOKEN = 750
_UNSEEN_IMAGE = 1000
# OpenAI's price for an image at low detail, the least at any other, and its limits at full size.
_LOW_DETAIL, _ONE_TILE, _ORIGINAL_LIMITS = 85, 255, (6000, 10_000)
# A picture of the page, and some text on it.
_PDF_PAGE = 2000
_UNSEEN_SOUND = 1000

_BUILTIN_TOOLS = {
    "advisor": 750,
    "bash": 245,
    "code_execution": 1700,
    "computer": 1250,
    "memory": 1050,
    "text_editor": 700,
    "tool_search": 200,
    "web_search": 1700,
}
_OTHER_BUILTIN_TOOL = 500

_PAGE = re.compile(rb"/Type\s*/Page\b")
_PAGE_COUNT = re.compile(rb"/Count\s+(\d{1,4})\b|/Linearized\b[^>]{0,200}/N\s+(\d{1,4})\b")
_BYTES_PER_HIDDEN_PAGE = 50_000
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# Base64 characters: enough for a header, and for a JPEG's thumbnail and colour profile.
_HEADER, _JPEG_HEADER = 64, 400_000


def builtin_tool_tokens(kind: str) -> int:
    """A tool whose type is like `web_search_20250305`."""
    sizes = (size for name, size in _BUILTIN_TOOLS.items() if kind.startswith(name))
    return next(sizes, _OTHER_BUILTIN_TOOL)


def media_tokens(media: Media, profile: Profile) -> int:
    if media.kind == "document":
        return _PDF_PAGE * _pdf_pages(_decoded(media.data))
    if media.kind == "audio":
        return _UNSEEN_SOUND
    if media.detail == "low":
        return _LOW_DETAIL
    size = _image_tokens(media, profile)
    return max(size, _ONE_TILE) if profile.family == NOT_CLAUDE else size


def _image_tokens(media: Media, profile: Profile) -> int:
    header = media.data[: _JPEG_HEADER if media.data.startswith("/9j/") else _HEADER]
    try:
        width, height = _dimensions(_decoded(header))
    except struct.error:
        return _UNSEEN_IMAGE
    if not width or not height:
        return _UNSEEN_IMAGE
    longest_edge, most_tokens = _IMAGE_LIMITS[profile.tokenizer]
    if media.detail == "original":
        longest_edge, most_tokens = _ORIGINAL_LIMITS
    shrink = min(1, longest_edge / max(width, height))
    return min(most_tokens, math.ceil(width * height * shrink * shrink / _PIXELS_PER_TOKEN))


def _decoded(data: str) -> bytes:
    whole = "".join(data.split())
    try:
        return base64.b64decode(whole[: len(whole) // 4 * 4])
    except (binascii.Error, ValueError):
        return b""


def _pdf_pages(data: bytes) -> int:
    """Pages in compressed object streams cannot be seen, so other signs stand in for them."""
    stated = (int(tree or linearized) for tree, linearized in _PAGE_COUNT.findall(data))
    return (
        len(_PAGE.findall(data))
        or max(stated, default=0)
        or 1 + len(data) // _BYTES_PER_HIDDEN_PAGE
    )


def _dimensions(data: bytes) -> tuple[int, ...]:
    if data.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", data, 16)
    if data.startswith(b"GIF8"):
        return struct.unpack_from("<HH", data, 6)
    if data.startswith(b"\xff\xd8"):
        return _jpeg_dimensions(data)
    if data[8:12] == b"WEBP":
        return _webp_dimensions(data)
    return 0, 0


def _jpeg_dimensions(data: bytes) -> tuple[int, ...]:
    position = 2
    while True:
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", data, position)
        if marker in _JPEG_FRAMES:
            return width, height
        position += 1 if marker == 0xFF else 2 + length


def _webp_dimensions(data: bytes) -> tuple[int, ...]:
    if data[12:16] == b"VP8X":
        return tuple(
            1 + int.from_bytes(side, "little") for side in struct.unpack_from("3s3s", data, 24)
        )
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
    return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))

"""What a recording's fields must be, so that a bad one is named before an agent meets it."""

import json
from typing import Annotated, Any, NotRequired, TypeAlias, TypedDict

from pytest_context.storage.packed_streams import PackedStream
from pytest_context.storage.shapes import Amount, Count, Form

_Slice: TypeAlias = Annotated[
    list[Count], Form(lambda ends: len(ends) == 2 and ends[0] < ends[1], "[start, stop]")
]


class _Request(TypedDict):
    fields: dict[str, Any]
    pieces: dict[str, str]
    lists: dict[str, list[str | _Slice]]


class StoredCall(TypedDict):
    api: Annotated[str, Form(bool, "the name of an API")]
    window: Annotated[int, Form(lambda number: number >= -1, "-1 or more")]
    label: str
    started_by: str
    request: _Request
    status: Annotated[int, Form(lambda status: 100 <= status < 1000, "an HTTP status")]
    content_type: str
    response: str | PackedStream
    binary: bool
    seconds: Amount
    # Present if a successful response is neither a JSON object nor a packed stream, or if its
    # request does not fit `AcceptedFields`.
    irregular: NotRequired[bool]


class StoredRecording(TypedDict):
    calls: list[StoredCall]
    pieces: dict[str, Any]
    seconds: Amount
    folders: NotRequired[dict[str, Annotated[str, Form(str.strip, "a path")]]]
    overlaps: NotRequired[
        Annotated[
            dict[str, Count],
            Form(lambda by_call: all(map(str.isdecimal, by_call)), "keyed by calls' positions"),
        ]
    ]


class AcceptedFields(TypedDict):
    """Of a model call that the provider answered."""

    model: NotRequired[str | None]
    stream: NotRequired[bool | None]


class _Block(TypedDict):
    """Also a tool's definition."""

    type: NotRequired[str]
    text: NotRequired[str]
    id: NotRequired[str]
    name: NotRequired[str]
    description: NotRequired[str]
    tool_use_id: NotRequired[str]
    content: NotRequired[str | list[dict[str, Any]] | dict[str, Any]]
    input: NotRequired[dict[str, Any]]
    input_schema: NotRequired[dict[str, Any]]


class _Message(TypedDict):
    role: NotRequired[Annotated[str, Form(bool, "a role")]]
    type: NotRequired[str]
    content: NotRequired[str | list[_Block] | None]
    parts: NotRequired[list[_Block]]


def _is_whole(message: dict[str, Any]) -> bool:
    has_body = any(message.get(key) is not None for key in ("content", "parts", "tool_calls"))
    return "type" in message or "parts" in message or ("role" in message and has_body)


# An agent may have sent anything, so these hold only for a piece that has been edited.
ListedPiece: TypeAlias = Annotated[
    _Message, Form(_is_whole, "a message, with its role and content")
]
SharedPiece: TypeAlias = str | list[_Block] | dict[str, Any]


def is_irregular(status: int, response: str | PackedStream) -> bool:
    """A provider's may be, if the agent stopped reading it. Otherwise it has been edited."""
    if status >= 300 or not isinstance(response, str):
        return False
    try:
        body = json.loads(response)
    except (ValueError, RecursionError):
        return True
    return not (body and isinstance(body, dict))

"""The record that describes one HTTP API for model calls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_context.content import Json, Message
from pytest_context.exchange import Usage

SERVER_SENT_EVENTS = "text/event-stream"
AWS_EVENTS = "application/vnd.amazon.eventstream"
# Marks a request that is ours, or that has been accounted for on its way to the proxy.
OUR_HEADER = "x-pytest-context"
# The statuses with which a provider refuses a request for what it holds.
REFUSAL_STATUSES = (400, 413, 422)


@dataclass(frozen=True)
class Sdk:
    """A provider's client library, and how its requests carry a key."""

    module: str
    credential_headers: tuple[str, ...]
    # The base of its own exceptions, if it would retry or wrap any other.
    error_class: str = ""
    # A regular expression for the start of its User-Agent header, if it serves only models.
    user_agent: str = ""
    key_variable: str = ""


@dataclass(frozen=True)
class Thread:
    """A request's link to the conversation that the server holds for it."""

    # The field that names the previous reply, and the id that it gives, if any.
    link_field: str
    previous_id: str
    conversation_id: str = ""
    # The fields of the previous request that this one may leave out.
    inherited_fields: tuple[str, ...] = ()


@dataclass
class Folded:
    """A stream so far, as the body that an unstreamed call would have returned."""

    body: Json = field(default_factory=dict)
    complete: bool = False
    # The items of the reply, each with the position that the stream gave it.
    items: list[tuple[int, Json]] = field(default_factory=list)


@dataclass(frozen=True)
class Stream:
    """The events that a streamed call would have returned."""

    events: list[Json]
    content_type: str = SERVER_SENT_EVENTS
    # What follows the last event, and is not JSON.
    closing_marker: bytes = b""


@dataclass(frozen=True)
class ToolCall:
    """A call in a reply, of a tool that the agent runs."""

    name: str
    # None where they are not JSON.
    arguments: Any
    namespace: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name


@dataclass(frozen=True)
class Draft:
    """A reply that we give in the model's place, before it is put into a protocol."""

    id: str
    text: str
    # By their ids.
    calls: Mapping[str, ToolCall]
    # Estimates, since an agent may compact by the usage that it is told.
    input_tokens: int
    output_tokens: int


# Given a call, the one to have instead, or None to have none.
EditCall = Callable[[ToolCall], ToolCall | None]


@dataclass(frozen=True)
class WireProtocol:
    # Recordings store the name, so it never changes.
    name: str
    sdk: Sdk
    # For the path of a POST: the request fields that the URL stands for, or None if it is not ours.
    match: Callable[[str], Json | None]
    # The endings of the paths that count a request's tokens.
    counting_paths: tuple[str, ...]
    # Whether a body has this protocol's shape. Other services use the same paths.
    is_request: Callable[[Json], bool]
    is_response: Callable[[Json], bool]
    # The list that grows with each turn, and the large fields that each turn repeats.
    conversation_field: str
    shared_fields: tuple[str, ...]
    to_messages_request: Callable[[Json], Json]
    read_response: Callable[[Json], tuple[Message, Usage | None]]
    # What a response adds to `conversation_field`, in the protocol's own shape.
    reply_items: Callable[[Json], list[Json]]
    fold_event: Callable[[Folded, Json], None]
    # Bytes that occur in the event that ends a stream.
    last_events: tuple[bytes, ...]
    # Given the body of a response and the request: the stream that says the same. A text arrives
    # in one piece, but always as a delta, since an agent may read nothing else.
    unfold: Callable[[Json, Json], Stream]
    edit_calls: Callable[[Json, EditCall], Json]
    # Given a draft and the request: the body of a response that says it.
    write_reply: Callable[[Draft, Json], Json]
    # Given a folded body and its events: the body with all that an SDK expects of it. A fold keeps
    # what we measure, and an agent may also read the rest, such as citations.
    complete_body: Callable[[Json, list[Json]], Json] = lambda body, _events: body
    thread_of: Callable[[Json], Thread | None] = lambda _body: None
    # The request without what a client makes up afresh on each run. This is what is recorded.
    steadied: Callable[[Json], Json] = lambda body: body


def has_chat_messages(body: Json) -> bool:
    """A service for text messages may have the same path, and `messages` without a role."""
    messages = body.get("messages")
    if not isinstance(messages, list):
        return False
    return "model" in body or any(isinstance(each, dict) and "role" in each for each in messages)


def without_nulls(fields: Json | None) -> Json:
    return {key: value for key, value in (fields or {}).items() if value is not None}


def picked(fields: Json, *names: str) -> Json:
    """Those of these fields that are not null."""
    return {name: fields[name] for name in names if fields.get(name) is not None}

"""The reader of message lists, request bodies and LangGraph states."""

from typing import Any

import pluggy

from pytest_context.content import Json
from pytest_context.protocols import langchain
from pytest_context.transcripts.foreign_json import name_lookalike
from pytest_context.transcripts.messages import (
    BadMessage,
    is_item,
    is_message,
)
from pytest_context.transcripts.readers.message_series import Document, Series
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, as_data, items
from pytest_context.transcripts.transcript import Transcript, builder_of

# Fields under which logs, batch files and LangGraph checkpoints keep a body or a state.
_WRAPPERS = ("request", "body", "params", "values", "channel_values")
_REQUEST_FIELDS = ("model", "system", "instructions", "tools", "functions", "max_tokens")
_RESPONSE_FIELDS = ("choices", "output", "usage", "sse")


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    if name_lookalike(records):
        return None
    builder = builder_of(transcript)
    found = items(records)
    if _holds_messages(found):
        try:
            Series().read(Document(found), builder)
        except BadMessage as error:
            raise builder.source.error(error.cause, error.index, "message") from None
        return True
    documents = [_find_document(item) for item in found]
    if not any(documents):
        return None
    series = Series()
    for index, document in enumerate(documents):
        try:
            if document is None:
                raise Malformed("it holds no messages, unlike the others")
            series.read(document, builder.sibling())
        except SHAPE_ERRORS as error:
            raise builder.source.error(error, index if len(found) > 1 else None) from None
    builder.state.add_request_log(builder.conversation.name, series.requested)
    return True


def _holds_messages(value: object) -> bool:
    """Half is enough, so that one bad message is reported as that and not as a foreign format."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return 2 * sum(map(is_message, value)) >= len(value)


def _find_document(item: object) -> Document | None:
    if isinstance(item, list | tuple):
        return Document(item) if _holds_messages(item) else None
    outer = as_data(item)
    if not isinstance(outer, dict):
        return None
    for body in (outer, *(outer.get(key) for key in _WRAPPERS)):
        if not isinstance(body, dict):
            continue
        messages = body.get("messages") or body.get("input")
        if isinstance(messages, str) and "messages" not in body and "model" in body:
            messages = [{"role": "user", "content": messages}]
        if _is_request_of_items(body):
            return Document(body["input"], _request_in(body), _response_in(outer))
        if messages and _holds_messages(messages):
            if any(map(langchain.is_message, messages)):
                return Document(messages)
            return Document(messages, _request_in(body), _response_in(outer))
    return None


def _is_request_of_items(body: Json) -> bool:
    """One that only warms the cache has instructions or tools, and no item."""
    sent = body.get("input")
    if "model" not in body or not isinstance(sent, list) or any(map(langchain.is_message, sent)):
        return False
    return all(map(is_item, sent)) and bool(sent or body.get("instructions") or body.get("tools"))


def _request_in(body: Json) -> Json:
    is_request = any(key in body for key in _REQUEST_FIELDS)
    return {k: v for k, v in body.items() if k not in _RESPONSE_FIELDS} if is_request else {}


def _response_in(outer: Json) -> object:
    """A stored completion is one object, with the fields of its request and of its response."""
    if "choices" in outer or outer.get("object") == "response":
        return outer
    return outer.get("response") or outer.get("sse")

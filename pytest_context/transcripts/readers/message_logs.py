"""The reader of message lists, request bodies and LangGraph states."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import pluggy

from pytest_context.content import History, Json, Message
from pytest_context.exchange import Exchange
from pytest_context.protocols import anthropic, langchain
from pytest_context.transcripts.builder import WindowBuilder
from pytest_context.transcripts.messages import (
    BadMessage,
    Entry,
    is_message,
    read_entries,
    read_response,
)
from pytest_context.transcripts.readers.tool_catalogue import translate_tool
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, as_data, items
from pytest_context.transcripts.transcript import Transcript, builder_of
from pytest_context.transcripts.unsupported import name_foreign_format
from pytest_context.wording import counted

# Fields under which logs, batch files and LangGraph checkpoints keep a body or a state.
_WRAPPERS = ("request", "body", "params", "values", "channel_values")
_REQUEST_FIELDS = ("model", "system", "instructions", "tools", "functions", "max_tokens")
_CONTENT_FIELDS = (*anthropic.CONTENT_FIELDS, "input", "instructions", "functions", "response")
_DISTINCTIVE_LENGTH = 80


@dataclass
class _Document:
    messages: Sequence[Any]
    # The request that held the messages. It is empty for a bare list or a graph's state.
    request: Json = field(default_factory=dict)
    response: Any = None


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    if name_foreign_format(records):
        return None
    builder = builder_of(transcript)
    found = items(records)
    if _holds_messages(found):
        try:
            _Series().read(_Document(found), builder)
        except BadMessage as error:
            raise builder.source.error(error.cause, error.index, "message") from None
        return True
    documents = [_find_document(item) for item in found]
    if not any(documents):
        return None
    series = _Series()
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


def _find_document(item: object) -> _Document | None:
    if isinstance(item, list | tuple):
        return _Document(item) if _holds_messages(item) else None
    outer = as_data(item)
    if not isinstance(outer, dict):
        return None
    for body in (outer, *(outer.get(key) for key in _WRAPPERS)):
        if not isinstance(body, dict):
            continue
        messages = body.get("messages") or body.get("input")
        if isinstance(messages, str) and "messages" not in body and "model" in body:
            messages = [{"role": "user", "content": messages}]
        if messages and _holds_messages(messages):
            is_state = any(map(langchain.is_message, messages))
            is_request = not is_state and any(key in body for key in _REQUEST_FIELDS)
            response = None if is_state else as_data(outer.get("response"))
            return _Document(messages, body if is_request else {}, response)
    return None


class _Series:
    """The documents of one source. In a log of requests, each repeats the calls before it."""

    def __init__(self) -> None:
        # The keys of the calls in earlier requests, by what they read and by what they replied.
        self._by_prompt: dict[History | Message, Hashable] = {}
        self._by_reply: dict[Message, Hashable] = {}
        # And by the ids of the tool results with which they ended.
        self._by_results: dict[frozenset[str], Hashable] = {}
        self._last_key: Hashable = None
        # The keys of the requests that the provider answered with an error. A retry replaces one.
        self._failed: dict[Hashable, Hashable] = {}
        # The calls that requests made or repeated. A finished conversation is a window as it is.
        self.requested: set[Exchange] = set()

    def read(self, document: _Document, builder: WindowBuilder) -> None:
        entries = read_entries(document.messages)
        reply = read_response(document.response)
        entries = _configure(builder, document.request, entries, reply)
        unanswered = list(takewhile(lambda e: e.message.role != "assistant", reversed(entries)))
        is_sent = bool(reply or (unanswered and document.request))
        # Before a response, a last message of the assistant's is the start that it was given.
        prefill = entries[-1] if reply and entries and not unanswered else None
        replies: dict[Message, Hashable] = {}
        calls = []
        for entry in entries:
            if entry.message.role != "assistant" or entry is prefill:
                builder.add_message(entry.message)
                continue
            key = self._key(builder, entry) if is_sent else _identity(entry)
            replies[entry.message] = key
            builder.model = entry.model or builder.model
            calls.append(builder.add_call(entry.message, entry.usage, key=key))
        if is_sent or len(unanswered) == len(entries):
            self._by_reply |= {m: key for m, key in replies.items() if _is_distinctive(m)}
            calls.append(self._add_request(builder, reply, failed=_is_error(document.response)))
            self.requested.update(calls if is_sent else ())
        elif unanswered:
            _warn_unanswered(builder, [entry.message for entry in unanswered])

    def _key(self, builder: WindowBuilder, entry: Entry) -> Hashable:
        """A trimmed history is new, but its last message and the reply to that are not."""
        if key := self._by_reply.get(entry.message):
            return key
        key = self._by_prompt.get(builder.history) or self._by_prompt.get(builder.history.message)
        known = builder.state.known
        if key is None:
            # Results that have been cleared or shortened since keep their ids.
            key = self._by_results.get(_result_ids(builder.history.message))
            if key and not known[key][0].reply:
                return key
            # No request of the log got this reply. It counts once, however many repeat it.
            return _identity(entry) or (builder.history, entry.message)
        answered_otherwise = known[key][0].reply not in (None, entry.message)
        # A trim has moved the newest reply up, to just after the start of the conversation.
        return self._last_key if answered_otherwise and not known[self._last_key][0].reply else key

    def _add_request(
        self, builder: WindowBuilder, reply: Entry | None, *, failed: bool
    ) -> Exchange:
        sent = builder.history, builder.system, builder.tools
        if retried := self._failed.pop(sent, None):
            attempt, conversation = builder.state.known[retried]
            conversation.turns = [turn for turn in conversation.turns if turn is not attempt]
            self.requested.discard(attempt)
        key = (reply and _identity(reply)) or object()
        if result_ids := _result_ids(builder.history.message):
            self._by_results[result_ids] = key
        self._by_prompt[builder.history] = self._last_key = key
        if failed:
            self._failed[sent] = key
        if _is_distinctive(builder.history.message):
            self._by_prompt[builder.history.message] = key
        if reply is None:
            return builder.add_call(None, None, key=key)
        if _is_distinctive(reply.message):
            self._by_reply[reply.message] = key
        builder.model = reply.model or builder.model
        return builder.add_call(reply.message, reply.usage, key=key)


def _result_ids(message: Message) -> frozenset[str]:
    return frozenset(block.call_id for block in message.blocks if block.kind == "tool_result")


def _is_error(response: object) -> bool:
    return isinstance(response, dict) and bool(response.get("error"))


def _is_distinctive(message: Message) -> bool:
    """Whether an equal message in another request can be taken for a copy of this one."""
    return any(b.call_id or len(b.text) >= _DISTINCTIVE_LENGTH for b in message.blocks)


def _warn_unanswered(builder: WindowBuilder, messages: list[Message]) -> None:
    size = sum(len(block.text) for message in messages for block in message.blocks)
    builder.warn(
        f"the figures leave out {counted(len(messages), 'message')} at the end "
        f"({counted(size, 'character')}) that no call has read. To count one more call, "
        'give a request body: {"model": ..., "messages": ...}'
    )


def _identity(entry: Entry) -> Hashable:
    """An id alone is not enough: fake models and hand-written lists number their messages."""
    return (entry.id, entry.message, entry.usage) if entry.id and entry.usage else None


def _configure(
    builder: WindowBuilder, request: Json, entries: list[Entry], reply: Entry | None
) -> list[Entry]:
    """Tell the builder what every call was sent with, and return the rest of the messages."""
    opening = list(takewhile(lambda entry: entry.message.role == "system", entries))
    system = anthropic.read_system(request.get("system") or request.get("instructions"))
    builder.system = system + tuple(e.message.text for e in opening if e.message.text)
    models = (entry.model for entry in (*entries, reply) if entry and entry.model)
    builder.model = str(request.get("model") or next(models, ""))
    if request:
        tools = request.get("tools") or request.get("functions") or ()
        if not isinstance(tools, list | tuple):
            raise Malformed("its tools are not a list")
        settings = {key: value for key, value in request.items() if key not in _CONTENT_FIELDS}
        fixed = anthropic.read_request({**settings, "tools": list(map(translate_tool, tools))})
        builder.settings = fixed.settings
        # A log may leave out the tools that its conversation calls.
        calls_tools = any(entry.message.tool_calls for entry in entries)
        builder.tools = fixed.declared_tools if tools or not calls_tools else None
        if request.get("previous_response_id") or request.get("conversation"):
            builder.warn("the request continues a conversation that only the provider holds")
    return entries[len(opening) :]

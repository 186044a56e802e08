"""The calls in a series of saved conversations or requests, each counted once.

Each of the assistant's messages stands for a call, and a request is one call more. In a log of
requests each repeats the calls before it, perhaps trimmed. So a reply in a request is taken for an
earlier call by the first rule that fits. A block is distinctive if it has the id of a tool call, or
80 characters.

1. The reply has a distinctive block, and an earlier request or response held it too.
2. An earlier request sent the same history, or ended with the same distinctive message. If that
   one got another reply, a trim has moved the latest request's reply up to its place.
3. An earlier request ended with results of the same tool calls, and its reply was not saved.
4. It is prose that holds the whole of the latest response, which is distinctive.
5. Otherwise it is a call of its own.

A request that was answered with an error is replaced by its retry.

Example: a log holds [task], and then [task, call, result]. That is two calls and not three, since
by rule 2 `call` is the reply to the first request.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from pytest_context.content import Block, History, Json, Message, Tool
from pytest_context.exchange import Exchange
from pytest_context.protocols import anthropic, openai
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.caching import CachingReader
from pytest_context.protocols.openai_responses import RESPONSES
from pytest_context.protocols.server_state import ServerThreads
from pytest_context.transcripts.builder import WindowBuilder
from pytest_context.transcripts.messages import (
    Entry,
    is_item,
    is_message,
    read_entries,
    read_response,
    unstreamed,
)
from pytest_context.transcripts.readers.tool_catalogue import translate_tool
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed
from pytest_context.wording import counted

_CONTENT_FIELDS = (*anthropic.CONTENT_FIELDS, "input", "instructions", "functions", "response")
_DISTINCTIVE_LENGTH = 80


@dataclass
class Document:
    messages: Sequence[Any]
    # The request that held the messages. It is empty for a bare list or a graph's state.
    request: Json = field(default_factory=dict)
    response: Any = None


class Series:
    """The documents of one source, which are read in order."""

    def __init__(self) -> None:
        # The keys of the calls in earlier requests, by what they read and by what they replied.
        self._by_prompt: dict[History | Message, Hashable] = {}
        self._by_reply: dict[Message, Hashable] = {}
        # And by the ids of the tool results with which they ended.
        self._by_results: dict[frozenset[str], Hashable] = {}
        # Where the response was saved: by each block of the reply that is like no other.
        self._by_block: dict[Block, Hashable] = {}
        self._answered: set[Hashable] = set()
        self._last_key: Hashable = None
        self._threads = ServerThreads()
        self._caching = CachingReader()
        # The keys of the requests that the provider answered with an error. A retry replaces one.
        self._failed: dict[Hashable, Hashable] = {}
        # The calls that requests made or repeated. A finished conversation is a window as it is.
        self.requested: set[Exchange] = set()

    def read(self, document: Document, builder: WindowBuilder) -> None:
        document = self._expanded(
            replace(document, response=unstreamed(document.response)), builder
        )
        is_valid = is_item if "input" in document.request else is_message
        entries = read_entries(document.messages, is_valid)
        reply = read_response(document.response)
        entries = _configure(builder, document.request, entries, reply)
        unanswered = list(takewhile(lambda e: not _is_reply(e.message), reversed(entries)))
        is_sent = bool(reply or (document.request and (unanswered or not entries)))
        # Before a response, a last message of the assistant's is the start that it was given.
        prefill = entries[-1] if reply and entries and not unanswered else None
        replies: dict[Message, Hashable] = {}
        calls = []
        for entry in entries:
            if not _is_reply(entry.message) or entry is prefill:
                builder.add_message(entry.message)
                continue
            key = self._key(builder, entry) if is_sent else _identity(entry)
            replies[entry.message] = key
            builder.model = entry.model or builder.model
            if key in self._answered:
                # Its response says what it replied. A client may send that back with more in it.
                builder.add_message(entry.message)
            else:
                calls.append(builder.add_call(entry.message, entry.usage, key=key))
        if is_sent or len(unanswered) == len(entries):
            self._by_reply |= {m: key for m, key in replies.items() if _is_distinctive(m)}
            if is_sent:
                self._read_caching(builder, document.request)
            calls.append(self._add_request(builder, reply, failed=_is_error(document.response)))
            self.requested.update(calls if is_sent else ())
        elif unanswered:
            _warn_unanswered(builder, [entry.message for entry in unanswered])

    def _read_caching(self, builder: WindowBuilder, request: Json) -> None:
        """A log may mix formats that no API would take. Its cache is then not simulated."""
        with suppress(*SHAPE_ERRORS):
            is_openai = "input" in request or request["messages"][0]["role"] in openai.SYSTEM_ROLES
            body = openai.translate_request(request) if is_openai else request
            caching = self._caching.read(body, body["messages"])
            builder.caching = replace(caching, key=str(request.get("prompt_cache_key") or ""))

    def _expanded(self, document: Document, builder: WindowBuilder) -> Document:
        """With the history that the provider held for it, as far as the log has shown that."""
        protocol = RESPONSES if "input" in document.request else MESSAGES
        whole = self._threads.expand(protocol, document.request)
        if isinstance(document.response, dict):
            self._threads.hold(protocol, whole, document.response)
        if whole.partial or document.request.get("conversation"):
            builder.warn("the request continues a conversation that only the provider holds")
        messages = whole.body.get(protocol.conversation_field, document.messages)
        return Document(messages, whole.body, document.response)

    def _key(self, builder: WindowBuilder, entry: Entry) -> Hashable:
        """A trimmed history is new, but its last message and the reply to that are not."""
        if key := self._by_reply.get(entry.message):
            return key
        if key := next(filter(None, map(self._by_block.get, entry.message.blocks)), None):
            return key
        key = self._by_prompt.get(builder.history) or self._by_prompt.get(builder.history.message)
        known = builder.state.known
        if key is None:
            # Results that have been cleared or shortened since keep their ids.
            key = self._by_results.get(_result_ids(builder.history.message))
            if key and not known[key][0].reply:
                return key
            if self._wraps_last_reply(builder, entry.message):
                return self._last_key
            # No request of the log got this reply. It counts once, however many repeat it.
            return _identity(entry) or (builder.history, entry.message)
        answered_otherwise = known[key][0].reply not in (None, entry.message)
        # A trim has moved the newest reply up, to just after the start of the conversation.
        return self._last_key if answered_otherwise and not known[self._last_key][0].reply else key

    def _wraps_last_reply(self, builder: WindowBuilder, message: Message) -> bool:
        """Code may put the reply of one call, such as a plan, into a turn of another window."""
        if self._last_key not in self._answered:
            return False
        reply = builder.state.known[self._last_key][0].reply
        said = reply.text.strip() if reply else ""
        return len(said) >= _DISTINCTIVE_LENGTH and said in message.text and not message.tool_calls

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
        self._by_block |= dict.fromkeys(filter(_is_unique, reply.message.blocks), key)
        self._answered.add(key)
        builder.model = reply.model or builder.model
        return builder.add_call(reply.message, reply.usage, key=key)


def _result_ids(message: Message) -> frozenset[str]:
    return frozenset(block.call_id for block in message.blocks if block.kind == "tool_result")


def _is_error(response: object) -> bool:
    return isinstance(response, dict) and bool(response.get("error"))


def _is_distinctive(message: Message) -> bool:
    """Whether an equal message in another request can be taken for a copy of this one."""
    return any(map(_is_unique, message.blocks))


def _is_unique(block: Block) -> bool:
    return bool(block.call_id) or len(block.text) >= _DISTINCTIVE_LENGTH


def _is_reply(message: Message) -> bool:
    """An item without a role is taken for the assistant's, but a client writes some of them."""
    is_clients = {(block.kind, block.media) for block in message.blocks} == {("other", ())}
    return message.role == "assistant" and not is_clients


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
        loaded = (tool for e in opening for block in e.message.blocks for tool in block.loads)
        declared = (*fixed.declared_tools, *(tool for tool in loaded if isinstance(tool, Tool)))
        builder.tools = declared if declared or not calls_tools else None
    return entries[len(opening) :]

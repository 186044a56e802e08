"""The reader of VCR cassettes, from vcrpy and from its relatives in Ruby and Go.

1. A request is a call if its path and its body are a protocol's, whatever its host.
2. A request that met an outage, such as a rate limit, was not billed and is left out. One that the
   provider refused counts, unless it was sent again.
3. A call on an API that we do not read is kept, as a call of unknown size. One whose request body
   was filtered out has only its reported counts.
4. The calls are taken to have run one after another, and are sorted into windows as live ones are.

No header is kept, and a URL's query is never read. Credentials are blanked as in a live call.
"""

import json
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import pluggy

from pytest_context.content import History, Json, Missing, Prompt
from pytest_context.errors import UsageError
from pytest_context.exchange import Exchange
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.background_calls import BackgroundCalls
from pytest_context.protocols.credentials import (
    blank_credential_fields,
    blank_reply,
    credentials_in,
)
from pytest_context.protocols.registry import identify
from pytest_context.protocols.responses import Response, read_reply, take_answer
from pytest_context.protocols.server_state import ServerThreads
from pytest_context.protocols.unmeasured import is_model_request
from pytest_context.protocols.wire import REFUSAL_STATUSES, WireProtocol
from pytest_context.redaction.blanker import Blanker
from pytest_context.redaction.json_strings import map_strings
from pytest_context.transcripts.builder import WindowBuilder
from pytest_context.transcripts.readers.cassette_bodies import header, read_body
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, checked_usage, explain
from pytest_context.transcripts.transcript import Transcript, builder_of
from pytest_context.windows.rejected import without_retried
from pytest_context.wording import counted

_LISTS = ("interactions", "http_interactions")
_UNSEEN: frozenset[Missing] = frozenset({"system", "tools", "messages"})
_UNSIZED: frozenset[Missing] = frozenset({*_UNSEEN, "size"})


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    if not all(map(_is_cassette, records)):
        return None
    interactions = [each for record in records for name in _LISTS for each in record.get(name, ())]
    builder = builder_of(transcript)
    cassette = _Cassette(builder.state.default_model)
    for number, interaction in enumerate(interactions, 1):
        try:
            cassette.add(interaction["request"], interaction["response"])
        except SHAPE_ERRORS as error:
            label = builder.source.label
            raise UsageError(f"{label}: interaction {number}: {explain(error)}") from None
    _add_calls(builder, without_retried(cassette.calls), cassette.outages)
    if cassette.broken_off:
        builder.warn(
            f"{counted(cassette.broken_off, 'call')} began a reply and then failed. Such a call "
            "is left out, though it may have been billed"
        )
    return True


def _is_cassette(record: object) -> bool:
    match record:
        case {"interactions": [] | [{"request": _}, *_]} | {"http_interactions": list()}:
            return True
    return False


def _add_calls(builder: WindowBuilder, calls: list[Exchange], outages: int) -> None:
    state = builder.state
    for exchange in calls:
        state.times[exchange] = state.clock, state.clock
    state.add_request_log(builder.conversation.name, set(calls))
    unsized = sum("size" in call.prompt.missing for call in calls)
    if unsized:
        builder.warn(
            f"the size of {counted(unsized, 'call')} is unknown: the API is not one that "
            "pytest-context reads, or the bodies were not kept. No limit on tokens can pass"
        )
    if unseen := sum(bool(call.prompt.missing) for call in calls) - unsized:
        builder.warn(
            f"the cassette does not hold the whole request of {counted(unseen, 'call')}. "
            "Totals come from the provider. Tokens that the cassette does not show are counted "
            "under `system`, as inferred"
        )
    if not calls:
        failed = f", but for {outages:,} that failed" if outages else ""
        state.empty.append(f"{builder.source.label}: a VCR cassette with no model call{failed}")


class _Cassette:
    def __init__(self, default_model: str) -> None:
        self.calls: list[Exchange] = []
        self.outages = 0
        # Those of the outages that came after the reply had begun.
        self.broken_off = 0
        self._default_model = default_model
        self._reader = PromptReader()
        self._blanker = Blanker()
        self._threads = ServerThreads()
        self._background: BackgroundCalls[Exchange] = BackgroundCalls()

    def add(self, request: Json, response: Json) -> None:
        method = str(request["method"] or "").upper()
        if not re.fullmatch("[A-Z-]+", method):
            raise Malformed("its method is not one of HTTP's")
        path = urlsplit(request.get("uri") or request["url"]).path.removesuffix("/")
        endpoint = identify(method, path, "")
        if endpoint and endpoint.protocol:
            self._add_call(endpoint.protocol, endpoint.implied, request, response)
        elif method == "POST" and not endpoint and _is_unread_call(path, request, response):
            prompt = Prompt("", History(), partial=True, missing=_UNSIZED)
            self.calls.append(Exchange(prompt, "transcript"))
        if ended := self._background.ended_by(path, lambda: _read_response(response)):
            take_answer(*ended)

    def _add_call(self, protocol: WireProtocol, implied: Json, request: Json, saved: Json) -> None:
        headers = {
            str(name).lower(): header(request, name) for name in request.get("headers") or ()
        }
        self._blanker = self._blanker.updated(credentials_in(headers))
        sent = map_strings(_parsed(read_body(request)), self._blanker.blank)
        response = _read_response(saved)
        reply = blank_reply(protocol, read_reply(protocol, response), self._blanker)
        is_whole = sent is not None and protocol.is_request(sent | implied)
        if sent and not is_whole and not reply.usage:
            # Another service has the same path.
            return
        if reply.error and not reply.overflowed and response.status not in REFUSAL_STATUSES:
            self.outages += 1
            self.broken_off += response.status < 300
            return
        body = blank_credential_fields((sent or {}) | implied)
        whole = self._threads.expand(protocol, body if is_whole else {})
        self._threads.hold(protocol, whole, reply.body)
        prompt = self._reader.read_sent(protocol, whole.body) if is_whole else Prompt("", History())
        model = prompt.model or body.get("model") or reply.body.get("model") or self._default_model
        reply = replace(reply, usage=checked_usage(reply.usage))
        if whole.partial or not is_whole:
            missing = _UNSEEN if reply.usage or reply.error else _UNSIZED
            prompt = replace(prompt, partial=True, missing=missing)
        if prompt.caching:
            key = str(body.get("prompt_cache_key") or "")
            prompt = replace(prompt, caching=replace(prompt.caching, key=key))
        exchange = Exchange(replace(prompt, model=str(model)), "transcript")
        take_answer(exchange, reply)
        self._background.add_if_running(exchange, protocol, body, reply)
        self.calls.append(exchange)


def _is_unread_call(path: str, request: Json, response: Json) -> bool:
    """Another host's traffic may be compressed in any way, and is no reason to stop."""
    try:
        content = read_body(request)
    except SHAPE_ERRORS:
        content = b""
    return is_model_request(path, content) and _status(response) < 300


def _parsed(content: bytes) -> Json | None:
    try:
        body = json.loads(content)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _status(response: Json) -> int:
    match response:
        case {"status": {"code": code}} | {"status_code": code} | {"code": code}:
            return int(code)
    return int(response["status"])


def _read_response(response: Json) -> Response:
    return Response(_status(response), header(response, "content-type"), read_body(response))

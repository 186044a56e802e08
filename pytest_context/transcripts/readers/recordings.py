"""The reader of our own recordings. It gives the calls that a replay of one would.

1. A request that is no turn, such as a token count, stays out. So does a judge's call.
2. A call that ran in the background gets the reply that a later request fetched.
3. A request that the provider refused as invalid counts, unless it was sent again and answered.
4. Calls end in the order of the file. Each starts just before it ends, except that windows start
   in the order of their stored numbers.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import pluggy

from pytest_context.content import Json
from pytest_context.errors import UsageError
from pytest_context.exchange import Exchange
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.background_calls import BackgroundCalls
from pytest_context.protocols.registry import identify, name_of, protocol_named
from pytest_context.protocols.responses import read_reply, recorded_response, take_answer
from pytest_context.protocols.server_state import ServerThreads
from pytest_context.protocols.wire import WireProtocol
from pytest_context.storage.recording import VERSION, RecordedCall, Recording
from pytest_context.storage.versioned_json import checked_document
from pytest_context.transcripts.readers.recording_windows import StoredTurn, find_stored_windows
from pytest_context.transcripts.source import Malformed, items
from pytest_context.transcripts.transcript import Transcript, builder_of
from pytest_context.windows.call_site import EXCLUDED_KEY
from pytest_context.windows.rejected import without_retried
from pytest_context.wording import excerpt

_OTHER_FILES = {
    "pytest-context-baseline": "a baseline, which holds no calls. Give the test's recording",
    "pytest-context-result": "a result, which holds no calls. `pytest-context report` reads it",
    "pytest-context-audit": "the output of an audit, which holds no calls",
    "pytest-context-counts": "a file of token counts, which holds no calls",
}


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    documents = items(records)
    kind = str(documents[0].get("format")) if isinstance(documents[0], dict) else ""
    builder = builder_of(transcript)
    label, state = builder.source.label, builder.state
    if kind in _OTHER_FILES:
        raise UsageError(f"{label}: it is {_OTHER_FILES[kind]}")
    if kind != "pytest-context-recording":
        return None
    for document in documents:
        recording = Recording.parse(checked_document(document, label, "recording", VERSION), label)
        turns = _read_turns(recording, state.default_model)
        _set_ticks(turns)
        state.conversations += find_stored_windows(turns)
        start = state.clock
        for _, exchange in turns:
            state.clock = start + exchange.finished
            state.times[exchange] = start + exchange.started, state.clock
    return True


def _read_turns(recording: Recording, default_model: str) -> list[StoredTurn]:
    reader = PromptReader()
    turns = []
    background: BackgroundCalls[Exchange] = BackgroundCalls()
    for index, (call, protocol, body) in enumerate(_requests(recording)):
        if protocol is None:
            if ended := background.ended_by(
                str(body.get("path")), partial(recorded_response, call)
            ):
                take_answer(*ended)
        elif call.label != EXCLUDED_KEY:
            prompt = reader.read_sent(protocol, body)
            # A body still links to an earlier reply only if the history behind it was never seen.
            is_partial = ServerThreads().expand(protocol, body).partial
            prompt = replace(prompt, model=prompt.model or default_model, partial=is_partial)
            exchange = Exchange(prompt, "replayed", seconds=call.seconds)
            exchange.recorded_span = recording.span(index)
            reply = read_reply(protocol, recorded_response(call))
            take_answer(exchange, reply)
            background.add_if_running(exchange, protocol, body, reply)
            turns.append(StoredTurn(call, exchange))
    kept = set(without_retried([turn.exchange for turn in turns]))
    return [turn for turn in turns if turn.exchange in kept]


def _requests(recording: Recording) -> Iterator[tuple[RecordedCall, WireProtocol | None, Json]]:
    for index, body in recording.bodies():
        call = recording.calls[index]
        _check_api(call, index + 1)
        protocol = protocol_named(call.api)
        if protocol is None:
            # Earlier releases recorded `responses.compact` as a request that is no turn.
            method, _, path = str(body.get("path")).partition(" ")
            endpoint = identify(method, path, "")
            if endpoint and endpoint.protocol and endpoint.protocol.is_request(body):
                protocol, body = endpoint.protocol, {**body, **endpoint.implied}
        yield call, protocol, body


def _check_api(call: RecordedCall, number: int) -> None:
    if call.api != name_of(protocol_named(call.api)):
        raise Malformed(
            f"call {number} was recorded with an unknown API, {excerpt(call.api, 30)}. "
            "Upgrade pytest-context"
        )


def _set_ticks(turns: list[StoredTurn]) -> None:
    firsts = {call.window: exchange for call, exchange in reversed(turns) if call.window >= 0}
    unstarted = sorted(firsts, reverse=True)
    ticks = count(1)
    for call, exchange in turns:
        while unstarted and unstarted[-1] <= call.window:
            firsts[unstarted.pop()].started = next(ticks)
        exchange.started = exchange.started or next(ticks)
        exchange.finished = next(ticks)

"""The model calls of one test or one trial: observed, recorded or replayed."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial

from pytest_context.capture.failures import Diverged, Failures
from pytest_context.capture.http_request import HttpRequest
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.pending_response import PendingResponse
from pytest_context.capture.recorder import Recorder
from pytest_context.capture.replay import NoCounterpart, Replayer
from pytest_context.content import MALFORMED, Json, Prompt
from pytest_context.errors import LimitReached, MissingRecording
from pytest_context.exchange import Conversation, Exchange, Origin
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.responses import Reply, Response
from pytest_context.protocols.server_state import ServerThreads, WholeRequest, after_server_edits
from pytest_context.protocols.wire import WireProtocol
from pytest_context.storage.recording import Recording
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.grouping import WindowGrouper
from pytest_context.windows.parents import link_windows

current_scope: ContextVar[Scope | None] = ContextVar("pytest_context_scope", default=None)
is_judge: ContextVar[bool] = ContextVar("pytest_context_judge", default=False)

_JUDGE = WindowLabel(name="judge", path=("(judge)",))


@contextmanager
def as_judge() -> Iterator[None]:
    """Calls made inside are recorded and replayed, but are not the agent's."""
    token = is_judge.set(True)
    try:
        yield
    finally:
        is_judge.reset(token)


@dataclass(frozen=True)
class ScopeConfig:
    """What all the scopes of one test have in common."""

    normalise: Callable[[Json], Json]
    # Raises if the run may spend no more.
    require_room: Callable[[], None]
    # Told of each live exchange that has ended.
    spend: Callable[[Exchange], None]
    record_command: str
    tick: Callable[[], int]


class Scope:
    """Pass `replaying` to answer from a recording, and `recording` to fill one.

    With both, a request that the old recording cannot answer exactly raises `Diverged`.
    """

    def __init__(
        self,
        config: ScopeConfig,
        subject: str,
        *,
        replaying: Recording | None = None,
        recording: Recording | None = None,
        max_calls: int | None = None,
    ) -> None:
        self.recording = recording
        self.failures = Failures()
        self.origins: set[Origin] = set()
        self.models: set[str] = set()
        # Requests that the provider refused as invalid. They are not turns.
        self.rejected: list[Prompt] = []
        self.calls = 0
        # True once the agent has ended: what follows is its scorer's.
        self.finished = False
        self.closed = False
        self._config = config
        self.subject = subject
        self._max_calls = max_calls
        self._lock = threading.RLock()
        self.tick = config.tick
        self._reader = PromptReader()
        self._threads = ServerThreads()
        self._grouper = WindowGrouper()
        self._pending: dict[Exchange, tuple[PendingResponse, ObservedCall]] = {}
        self.replay = Replayer(replaying, config.normalise, self.read) if replaying else None
        self._recorder = Recorder(recording) if recording else None

    @property
    def changes(self) -> list[str]:
        """How each projected request differs from the recorded one."""
        return self.replay.changes if self.replay else []

    def read(self, protocol: WireProtocol, body: Json) -> Prompt:
        try:
            return self._reader.read(protocol.to_messages_request(body))
        except MALFORMED:
            # It is for the provider to refuse a malformed request, so it is weighed as one text.
            whole = [{"role": "user", "content": json.dumps(body, sort_keys=True, default=str)}]
            return self._reader.read({"model": body.get("model"), "messages": whole})

    def admit(self) -> None:
        """Raise if the agent may make no further call."""
        __tracebackhide__ = True
        self.failures.raise_if_halted()
        if self._max_calls is not None and self.calls >= self._max_calls and not self.finished:
            raise self.failures.halt(
                LimitReached(
                    f"{self.subject} made {self.calls:,} model calls, limit "
                    f"{self._max_calls:,} (max_calls): the agent may be looping"
                )
            )

    def start_call(self, http: HttpRequest, label: WindowLabel) -> PendingResponse:
        """Begin a call. A replayed one has ended by the time that this returns."""
        __tracebackhide__ = True
        with self._lock:
            self.admit()
            origin: Origin = "replayed" if self.replay else "live"
            origin = "in-process" if http.in_process else origin
            if origin == "live":
                self._require_room()
            call = self._begin(http, label, origin)
            if self.replay and not http.in_process:
                return self._answer_from(self.replay, call)
            pending = PendingResponse(http.protocol, partial(self._end_call, call))
            self._pending[call.exchange] = pending, call
            return pending

    def add_call(self, exchange: Exchange, label: WindowLabel) -> None:
        """Add a call that made no HTTP request that we could see."""
        with self._lock:
            exchange.finished = self.tick()
            self.calls += 1
            self.origins.add(exchange.origin)
            self._grouper.add_call(exchange, self._own(label))

    def close_streams(self) -> None:
        """End the streams that the agent has left open."""
        for pending, _ in list(self._pending.values()):
            pending.finish(ended=False)

    def conversations(self, since: int = 0) -> list[Conversation]:
        """The agent's windows, from the calls that started after the tick `since`."""
        with self._lock:
            windows = {window: list(window.exchanges) for window in self._grouper.all}
            for pending, call in self._pending.values():
                if call.window and pending.status and not (reply := pending.so_far()[1]).error:
                    unfinished = replace(call.exchange, reply=reply.message, usage=reply.usage)
                    unfinished.finished = self.tick()
                    windows[call.window].append(unfinished)
        # A replay keeps the recording's order, whichever of its threads ran first this time.
        recorded = self.replay.windows if self.replay else {}
        return link_windows(
            {
                window: [exchange for exchange in windows[window] if exchange.started > since]
                for window in sorted(
                    windows, key=lambda window: recorded.get(window, window.number)
                )
                if window.label is not _JUDGE
            }
        )

    def _own(self, label: WindowLabel) -> WindowLabel:
        return _JUDGE if self.finished or is_judge.get() else label

    def _require_room(self) -> None:
        __tracebackhide__ = True
        try:
            self._config.require_room()
        except LimitReached as error:
            raise self.failures.halt(error) from None

    def _begin(self, http: HttpRequest, label: WindowLabel, origin: Origin) -> ObservedCall:
        label = self._own(label)
        if http.protocol is None:
            exchange = Exchange(self._reader.read({}), origin, started=self.tick())
            return ObservedCall(http, WholeRequest(http.body), label, None, exchange)
        request = self._threads.expand(http.protocol, http.body)
        prompt = replace(self.read(http.protocol, request.body), partial=request.partial)
        self.calls += 1
        self.models.add(prompt.model)
        exchange = Exchange(prompt, origin, started=self.tick())
        return ObservedCall(http, request, label, self._grouper.start_call(prompt, label), exchange)

    def _answer_from(self, replayer: Replayer, call: ObservedCall) -> PendingResponse:
        __tracebackhide__ = True
        try:
            response, reply, seconds = replayer.answer(call, self._grouper.all)
        except NoCounterpart as miss:
            advice = f"Record it: {self._config.record_command}"
            missing = MissingRecording(f"{self.subject} {replayer.explain(miss)}\n\n{advice}")
            raise self.failures.halt(Diverged() if self.recording else missing) from None
        if replayer.changes and self.recording:
            raise self.failures.halt(Diverged())
        self._end_call(call, response, reply, seconds)
        return PendingResponse(call.http.protocol, lambda *_: None, replayed=response)

    def _end_call(
        self, call: ObservedCall, response: Response | None, reply: Reply, seconds: float
    ) -> None:
        exchange = call.exchange
        is_turn = response is not None and (reply.overflowed or not reply.error)
        with self._lock:
            self._pending.pop(exchange, None)
            exchange.reply, exchange.usage = reply.message, reply.usage
            exchange.overflowed = reply.overflowed and bool(reply.error)
            exchange.edited = after_server_edits(exchange.prompt, reply.message, reply.body)
            exchange.finished, exchange.seconds = self.tick(), seconds
            self.origins.add(exchange.origin)
            is_outage = self.failures.review(exchange, call.window, response, reply)
            if call.window:
                self._grouper.end_call(call.window, exchange if is_turn else None)
                self.calls -= is_outage
                if reply.error and not is_outage and not is_turn:
                    self.rejected.append(exchange.prompt)
            if reply.message and call.http.protocol:
                self._threads.hold(call.http.protocol, call.request, reply.body)
            if self._recorder and response and not is_outage and not call.http.in_process:
                self._recorder.add(call, response)
        if exchange.origin == "live" and call.window and (reply.usage or reply.message):
            self._config.spend(exchange)

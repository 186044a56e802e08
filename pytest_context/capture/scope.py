"""The model calls of one test or one trial: observed, recorded or replayed."""

from __future__ import annotations

import threading
import time
from bisect import insort
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import TYPE_CHECKING, TypeAlias

from pytest_context.capture.excluded import exclusion
from pytest_context.capture.failures import Diverged, Failures
from pytest_context.capture.folders import Folders
from pytest_context.capture.gaps import Gaps
from pytest_context.capture.http_request import HttpRequest
from pytest_context.capture.live_spend import LiveSpend
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.pending_response import PendingResponse
from pytest_context.content import Json, Prompt
from pytest_context.errors import ContextError, LimitReached, MissingRecording
from pytest_context.exchange import Conversation, Exchange, Origin
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.credentials import blank_reply
from pytest_context.protocols.responses import Reply, Response, take_reply
from pytest_context.protocols.server_state import ServerThreads, WholeRequest
from pytest_context.protocols.wire import WireProtocol
from pytest_context.redaction.blanker import Blanker
from pytest_context.storage.recording import Recording
from pytest_context.windows.call_site import EXCLUDED_KEY, WindowLabel
from pytest_context.windows.grouping import OpenWindow, WindowGrouper
from pytest_context.windows.parents import link_windows
from pytest_context.windows.rejected import RejectedCalls
from pytest_context.wording import plain

# A test replays, records or plays a script, and imports only the code for that.
if TYPE_CHECKING:
    from pytest_context.capture.recorder import Recorder
    from pytest_context.capture.replay import NoCounterpart, Replayer
    from pytest_context.capture.script.player import Player

current_scope: ContextVar[Scope | None] = ContextVar("pytest_context_scope", default=None)

_EXCLUDED = WindowLabel(name="judge", path=(EXCLUDED_KEY,))
# How long the end of a test or trial waits for the calls that other threads have in flight.
_LONGEST_WAIT = 60


# Given a recording's document and a replay's windows: how they differ, as a phrase and as text.
Measure: TypeAlias = Callable[[Json, list[Conversation]], tuple[str, str]]


@dataclass(frozen=True)
class ScopeConfig:
    """What all the scopes of one test have in common."""

    normalise: Callable[[Json], Json]
    spend: LiveSpend
    record_command: str
    tick: Callable[[], int]
    folders: Callable[[], Folders]
    measure: Measure


def is_excluded(call: ObservedCall) -> bool:
    return call.label is _EXCLUDED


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
        self.gaps = Gaps()
        self.rejected = RejectedCalls()
        self.calls = 0
        # Once it is set, it answers every request.
        self.script: Player | None = None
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
        self._blanker = Blanker()
        self._pending: dict[Exchange, tuple[PendingResponse, ObservedCall]] = {}
        self.replay: Replayer | None = None
        if replaying:
            from pytest_context.capture.adapted_replay import AdaptedReplayer

            self.replay = AdaptedReplayer(replaying, config.normalise, self.read, config.folders)
        self._recorder: Recorder | None = None
        if recording:
            from pytest_context.capture import recorder

            self._recorder = recorder.Recorder(recording, config.folders)

    @property
    def changes(self) -> list[str]:
        """How each projected request differs from the recorded one."""
        return self.replay.changes if self.replay else []

    @property
    def is_excluding(self) -> bool:
        """Whether a call made now is not the agent's."""
        return self.finished or exclusion.get() is not None

    def read(self, protocol: WireProtocol, body: Json) -> Prompt:
        return self._reader.read_sent(protocol, body)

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
        """Begin a call. A replayed or scripted one has ended by the time that this returns."""
        __tracebackhide__ = True
        with self._lock:
            self.admit()
            if self.script:
                return self._play(self.script, self._begin(http, label, "scripted"))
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

    def admit_unrecorded(self, request: str, *, in_process: bool) -> None:
        """Raise unless a model request that we cannot record may go out."""
        __tracebackhide__ = True
        self.admit()
        if in_process:
            return
        if self.script:
            from pytest_context.capture.script.player import unscriptable

            raise self.failures.halt(unscriptable(request))
        if self.replay:
            raise self._refuse_unread(request)
        self._require_room()
        self.origins.add("live")

    def add_unmeasured(self, request: str) -> None:
        if not self.is_excluding:
            self.gaps.unmeasured.append(request)

    def add_call(self, exchange: Exchange, label: WindowLabel) -> None:
        """Add a call that has ended, and that we did not see as an HTTP request."""
        with self._lock:
            exchange.finished = self.tick()
            self.calls += 1
            self.origins.add(exchange.origin)
            self._end_turn(self._grouper.start_call(exchange.prompt, self._own(label)), exchange)
        if exchange.origin == "live":
            self._config.spend.add(exchange)

    def wait_for_calls(self) -> None:
        """Let other threads finish their calls, and any that they start meanwhile."""
        deadline = time.monotonic() + _LONGEST_WAIT
        waited: set[PendingResponse] = set()
        while fresh := {pending for pending, _ in list(self._pending.values())} - waited:
            for pending in fresh:
                pending.wait(deadline)
            waited |= fresh

    def close_streams(self) -> None:
        """End the calls that the agent has left open."""
        for pending, _ in list(self._pending.values()):
            pending.finish(ended=False)

    def conversations(
        self, since: int = 0, unanswered: ObservedCall | None = None
    ) -> list[Conversation]:
        """The agent's windows, from the calls that started after the tick `since`."""
        with self._lock:
            windows = {window: list(window.exchanges) for window in self._grouper.all}
            for pending, call in self._pending.values():
                if call.window and not (reply := pending.reply_so_far()).error:
                    unfinished = replace(call.exchange, reply=reply.message, usage=reply.usage)
                    unfinished.finished = self.tick()
                    windows[call.window].append(unfinished)
            if unanswered and unanswered.window:
                windows[unanswered.window].append(unanswered.exchange)
            for window, refused in self.rejected:
                insort(windows[window], refused, key=attrgetter("started"))
        # A replay keeps the recording's order, whichever of its threads ran first this time.
        recorded = self.replay.windows if self.replay else {}
        return link_windows(
            {
                window: [exchange for exchange in windows[window] if exchange.started > since]
                for window in sorted(
                    windows, key=lambda window: recorded.get(window, window.number)
                )
                if window.label is not _EXCLUDED
            }
        )

    @cached_property
    def _grouper(self) -> WindowGrouper:
        """Read under the lock. Dear to build, for a trial that makes no call."""
        return WindowGrouper()

    def _own(self, label: WindowLabel) -> WindowLabel:
        return _EXCLUDED if self.is_excluding else label

    def _require_room(self) -> None:
        __tracebackhide__ = True
        try:
            self._config.spend.require_room()
        except LimitReached as error:
            raise self.failures.halt(error) from None

    def _begin(self, http: HttpRequest, label: WindowLabel, origin: Origin) -> ObservedCall:
        label = self._own(label)
        if http.protocol is None:
            exchange = Exchange(self._reader.read({}), origin, started=self.tick())
            return ObservedCall(http, WholeRequest(http.body), label, None, exchange)
        request = self._threads.expand(http.protocol, http.body)
        prompt = replace(self.read(http.protocol, request.body), partial=request.partial)
        if http.cache_key and prompt.caching:
            prompt = replace(prompt, caching=replace(prompt.caching, key=http.cache_key))
        self.calls += 1
        self.models.add(prompt.model)
        exchange = Exchange(prompt, origin, started=self.tick())
        return ObservedCall(http, request, label, self._grouper.start_call(prompt, label), exchange)

    def _answer_from(self, replayer: Replayer, call: ObservedCall) -> PendingResponse:
        __tracebackhide__ = True
        from pytest_context.capture.broken_replay import new_errors
        from pytest_context.capture.replay import NoCounterpart

        try:
            response, reply, seconds = replayer.answer(call, self._grouper.all)
        except NoCounterpart as miss:
            raise self._refuse_unanswered(replayer, call, miss) from None
        if replayer.changes and self.recording:
            raise self.failures.halt(Diverged())
        if call.exchange.recorded and not is_excluded(call):
            self.gaps.broken_results += new_errors(call.exchange.recorded, call.exchange.prompt)
        if call.exchange.recorded and not call.exchange.recorded.partial:
            self._note_unsized_content(call)
        self._end_call(call, response, reply, seconds)
        return PendingResponse(call.http.protocol, lambda *_: None, replayed=response)

    def _play(self, script: Player, call: ObservedCall) -> PendingResponse:
        __tracebackhide__ = True
        try:
            response, reply = script.answer(call)
        except ContextError as error:
            raise self.failures.halt(error) from None
        self._note_unsized_content(call)
        self._end_call(call, response, reply, 0.0)
        return PendingResponse(call.http.protocol, lambda *_: None, replayed=response)

    def _note_unsized_content(self, call: ObservedCall) -> None:
        """For a call whose figures no provider has given."""
        self.gaps.unsized += call.request.partial and not is_excluded(call)

    def _explain(self, replayer: Replayer, call: ObservedCall, miss: NoCounterpart) -> str:
        """What has been measured against the recording, and then why this call has no answer."""
        if not replayer.recording.calls:
            return f"{self.subject} has no recording"
        if miss.nearest:
            call.exchange.recorded, call.exchange.usage = miss.nearest.seen, miss.nearest.usage
        call.exchange.finished = self.tick()
        # A window that was never recorded has nothing to be measured against.
        windows = self.conversations(unanswered=call if miss.nearest or self.calls == 1 else None)
        figures, text = self._config.measure(replayer.recorded_so_far(miss), windows)
        stop = f"{self.subject} cannot be replayed: {miss}"
        text = text or "".join(f"Before that, {change}" for change in replayer.changes[:1])
        return "\n\n".join(filter(None, [f"{figures}; then {stop}" if figures else stop, text]))

    def _refuse_unanswered(
        self, replayer: Replayer, call: ObservedCall, miss: NoCounterpart
    ) -> BaseException:
        reason = "" if self.recording else self._explain(replayer, call, miss)
        return self._missing(f"{reason}\n\nRecord it: {self._config.record_command}")

    def _refuse_unread(self, request: str) -> BaseException:
        reason = f"cannot be replayed: it calls a model with {plain(request)}"
        advice = "That kind of call is not recorded, so only --context-mode=live can run it."
        return self._missing(f"{self.subject} {reason}\n\n{advice}")

    def _missing(self, message: str) -> BaseException:
        return self.failures.halt(Diverged() if self.recording else MissingRecording(message))

    def _end_call(
        self, call: ObservedCall, response: Response | None, reply: Reply, seconds: float
    ) -> None:
        """`response` is None after a broken connection, and for a call that was cancelled."""
        exchange, http, background = call.exchange, call.http, self.gaps.background
        is_agents = not is_excluded(call)
        answered = None
        with self._lock:
            self._pending.pop(exchange, None)
            reply = self._take_reply(call, reply)
            exchange.finished, exchange.seconds = self.tick(), seconds
            self.origins.add(exchange.origin)
            is_outage = self.failures.review(
                exchange, call.window if is_agents else None, response, reply
            )
            if call.window:
                self.calls -= is_outage
                exchange.rejected = bool(reply.error) and not (is_outage or reply.overflowed)
                self._end_turn(call.window, exchange, failed=bool(reply.error))
                is_running = is_agents and background.add_if_running(
                    call, http.protocol, http.body, reply
                )
                answered = None if is_running or (reply.error and not reply.usage) else call
            elif response and (ended := background.ended_by(http.body["path"], lambda: response)):
                answered = ended[0]
                self._take_reply(*ended)
            is_providers = exchange.origin in ("live", "replayed")
            if self._recorder and response and is_providers and not is_outage:
                self._recorder.add(call, response, self._blanker)
        if answered and answered.exchange.origin == "live":
            self._config.spend.add(answered.exchange)

    def blanker(self) -> Blanker:
        """One that knows the credentials of its calls, and the environment as it is now."""
        return self._blanker.updated(())

    def _take_reply(self, call: ObservedCall, reply: Reply) -> Reply:
        self._blanker = self._blanker.updated(call.http.credentials)
        reply = blank_reply(call.http.protocol, reply, self._blanker)
        take_reply(call.exchange, reply)
        if reply.message and call.http.protocol:
            self._threads.hold(call.http.protocol, call.request, reply.body)
        return reply

    def _end_turn(self, window: OpenWindow, exchange: Exchange, *, failed: bool = False) -> None:
        is_turn = exchange.overflowed or not (failed or exchange.rejected)
        self._grouper.end_call(window, exchange if is_turn else None)
        if window.label is not _EXCLUDED:
            self.rejected.review(window, exchange)

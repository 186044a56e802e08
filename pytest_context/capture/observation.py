"""The observation of one test: its patches, its own scope, and those of its trials."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_context.capture.excluded import exclusion
from pytest_context.capture.failures import Diverged
from pytest_context.capture.folders import Folders
from pytest_context.capture.http_request import HttpRequest
from pytest_context.capture.live_spend import LiveSpend
from pytest_context.capture.outside import Refusals, no_recording
from pytest_context.capture.patches import api_keys
from pytest_context.capture.patches.httpx_transport import observe_http
from pytest_context.capture.patches.langchain_hook import LangChainHook
from pytest_context.capture.patches.other_clients import watch_other_clients
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.patches.retries import stop_retries_of_refusals
from pytest_context.capture.patches.threads import carry_into_threads
from pytest_context.capture.pending_response import PendingResponse
from pytest_context.capture.scope import Measure, Scope, ScopeConfig, current_scope
from pytest_context.capture.trial_attempt import Attempt
from pytest_context.checks import Check, record_again
from pytest_context.content import Json
from pytest_context.counting.meter import Meter
from pytest_context.errors import StaleRecording, UsageError
from pytest_context.exchange import Origin
from pytest_context.storage.paths import TestFolder
from pytest_context.storage.recording import Recording
from pytest_context.storage.versioned_json import UnreadableFile
from pytest_context.windows.call_site import current_site, label_of

if TYPE_CHECKING:
    from pytest_context.capture.spend_cap import SpendCap

# Later than any tick of a loaded transcript, whose calls were made before the test.
_FIRST_TICK = 2**32
_NO_TRIALS_URL = (
    "a model call came from another process while several trials were running, so it cannot be "
    "attributed to one. Add trial.env to that process's environment, or sweep with concurrency=1"
)
_NO_SCRIPTED_TRIALS = (
    "a sweep cannot run with token_budget.script: a sweep scores a model's answers, "
    "and with a script no model is called"
)


class Observation:
    """`mode` is a `--context-mode`, with `auto` already resolved to `replay` or `live`."""

    _scope_class = Scope

    def __init__(
        self,
        *,
        mode: str,
        folder: TestFolder,
        meter: Meter,
        normalise: Callable[[Json], Json],
        record_command: str,
        cap: SpendCap | None = None,
        folders: Callable[[], Folders] = Folders,
        measure: Measure = lambda _recorded, _windows: ("", ""),
        subject: str = "this test",
    ) -> None:
        __tracebackhide__ = True
        self.mode = mode
        self.meter = meter
        self.spend = LiveSpend(meter, cap)
        self.trials: list[Scope] = []
        self.folder = folder
        tick = itertools.count(_FIRST_TICK).__next__
        self._config = ScopeConfig(normalise, self.spend, record_command, tick, folders, measure)
        self.patches = Patches()
        self._lock = threading.Lock()
        self._running: set[Scope] = set()
        self._outside: str | None = None
        # None where calls outside the test may go through.
        self._refusals: Refusals | None = None
        # The places outside the test from which a call has gone through.
        self.unrecorded: dict[str, None] = {}
        self._borrower: Callable[[], Observation] | None = None
        self._langchain = LangChainHook(self._find_scope)
        if mode == "record":
            # Refuse now, before anything is spent, to replace what a later release wrote.
            reusable(folder.recording)
        self.scope = self._scope_class(
            self._config,
            subject,
            replaying=self._stored(folder.recording) if mode == "replay" else None,
            recording=Recording() if self.is_recording else None,
        )

    @property
    def is_recording(self) -> bool:
        return self.mode in ("record", "rerecord")

    @property
    def is_offline(self) -> bool:
        """Whether no request may reach a provider."""
        return self.mode == "replay" or self.scope.script is not None

    @property
    def current(self) -> Observation:
        """The one that owns a call which is made now: this one, or one that it is `lending` to."""
        __tracebackhide__ = True
        if self._borrower is None:
            return self
        borrower = self._borrower()
        borrower._langchain = self._langchain
        return borrower

    @property
    def scopes(self) -> list[Scope]:
        """The test's own, and its trials' in an order that does not depend on their timing."""
        return [self.scope, *sorted(self.trials, key=lambda trial: trial.subject)]

    def start(self) -> None:
        __tracebackhide__ = True
        try:
            self._patch()
        except BaseException:
            self.stop()
            raise

    def _patch(self) -> None:
        __tracebackhide__ = True
        observe_http(self.patches, self.intercept)
        watch_other_clients(self.patches, self.intercept, self._pass_unread)
        carry_into_threads(self.patches)
        stop_retries_of_refusals(self.patches)
        self._langchain.install(self.patches)
        if self.mode == "replay":
            api_keys.excuse_missing_keys(self.patches)

    def stop(self) -> None:
        self.scope.closed = True
        self.patches.close()

    @contextmanager
    def outside(self, where: str, *, refuse: bool) -> Iterator[Refusals]:
        """Calls made meanwhile are not this test's. They go through, unless we must `refuse`."""
        before, refusals = (self._outside, self._refusals, self._borrower), Refusals()
        self._outside, self._refusals, self._borrower = where, refusals if refuse else None, None
        try:
            yield refusals
        finally:
            self._outside, self._refusals, self._borrower = before

    @contextmanager
    def lending(self, borrower: Callable[[], Observation]) -> Iterator[None]:
        """Calls made meanwhile go through our patches to another, which is never started."""
        before, self._borrower = self._borrower, borrower
        try:
            yield
        finally:
            self._borrower = before

    def play(self, turns: Iterable[object]) -> None:
        """From now on, answer from these turns, after any that were given before."""
        __tracebackhide__ = True
        if self._running:
            raise UsageError(_NO_SCRIPTED_TRIALS)
        if self.scope.closed:
            raise UsageError(f"{self.scope.subject} has ended, so a script has nothing to answer")
        from pytest_context.capture.script.player import Player

        player = self.scope.script or Player(self.meter)
        player.add(turns)
        if self.scope.script is None:
            api_keys.excuse_missing_keys(self.patches)
        self.scope.script = player

    def conclude(self, *, completed: bool, may_be_partial: bool = False) -> bool:
        """End the test's own scope, and save its recording if the test ran to a verdict.

        One that `may_be_partial` never replaces a recording of more calls, and one that a script
        has left empty replaces none. Returns whether it was saved.
        """
        __tracebackhide__ = True
        scope = self.scope
        if completed:
            scope.wait_for_calls()
        scope.close_streams()
        is_sound = completed and not scope.failures.halted and not scope.failures.outage()
        path = self.folder.recording
        empties_one = path.exists() and not scope.script
        if not (scope.recording and is_sound and (scope.recording.calls or empties_one)):
            return False
        earlier = reusable(path) if may_be_partial else None
        if earlier and len(earlier.calls) > len(scope.recording.calls):
            return False
        scope.recording.save(path)
        return True

    def gap(self, loaded_calls: int) -> Check | None:
        """The failure of any check, if a part of the run was not seen or its replay is broken.

        Unread requests are no gap where a loaded transcript or `add_usage` stands for them. Nor
        are they in a sweep that has no measured call, whose token checks already fail.
        """
        scopes = self.scopes
        has_figures = any(scope.calls or "declared" in scope.origins for scope in scopes)
        for scope in scopes:
            if scope is self.scope:
                is_excused = loaded_calls >= len(scope.gaps.unmeasured)
            else:
                is_excused = "declared" in scope.origins or not has_figures
            if failure := scope.gaps.failure(excuse_unmeasured=is_excused):
                return failure
        return None

    def recorded_texts(self) -> Iterable[str]:
        """Each string of the test's recording, unless this run is to replace it."""
        if self.scope.replay:
            return self.scope.replay.recording.texts()
        earlier = None if self.is_recording else reusable(self.folder.recording)
        return earlier.texts() if earlier else ()

    def can_run(self, key: str) -> bool:
        """False for a trial that would have to be replayed from a recording that is not there."""
        needs_recording = self.mode == "replay" and any(
            "replayed" in trial.origins for trial in self.trials
        )
        return not needs_recording or self.folder.trial(key).exists()

    def attempts(self, key: str, *, max_calls: int) -> Iterator[Attempt]:
        """One attempt at a trial; in record mode a second, if its recording no longer fits."""
        __tracebackhide__ = True
        self._refuse_scripted_trials()
        path = partial(self.folder.trial, key)

        def attempt(replaying: Recording | None) -> Attempt:
            recording = Recording() if self.is_recording else None
            scope = Scope(
                self._config,
                f"trial {key}",
                replaying=replaying,
                recording=recording,
                max_calls=max_calls,
            )
            return Attempt(scope, self.meter, path, self._track)

        if self.mode == "record" and (earlier := reusable(path())):
            first = attempt(earlier)
            yield first
            if not first.diverged:
                return
        yield attempt(self._stored(path()) if self.mode == "replay" else None)

    def _refuse_scripted_trials(self) -> None:
        __tracebackhide__ = True
        if self.scope.script:
            raise UsageError(_NO_SCRIPTED_TRIALS)

    def _stored(self, path: Path) -> Recording:
        __tracebackhide__ = True
        try:
            return Recording.load(path) if path.exists() else Recording()
        except UnreadableFile as error:
            command = self._config.record_command
            raise UsageError(f"{error}. Restore it, or record again: {command}") from None

    def _track(self, attempt: Attempt) -> None:
        with self._lock:
            if not attempt.scope.closed:
                self._running.add(attempt.scope)
                return
            self._running.discard(attempt.scope)
            if not isinstance(attempt.scope.failures.halted, Diverged):
                self.trials.append(attempt.scope)

    def _find_scope(self, *, from_another_process: bool = False) -> Scope | None:
        """The scope of the calling code. A thread that nothing told has to be placed by guess."""
        __tracebackhide__ = True
        if self._borrower:
            return self.current._find_scope()
        if self._outside or self.scope.closed:
            return None
        known = current_scope.get()
        if known and not known.closed:
            return known
        running = list(self._running)
        if len(running) <= 1:
            return running[0] if running else self.scope
        error = UsageError(
            _NO_TRIALS_URL
            if from_another_process
            else f"a model call came from thread {threading.current_thread().name!r}, which no "
            "running trial started, so it cannot be attributed to a trial. Sweep with concurrency=1"
        )
        for scope in running:
            scope.failures.halt(error)
        raise error

    def intercept(self, request: HttpRequest, scope: Scope | None = None) -> PendingResponse | None:
        """Begin a call. A request that was made in another process has to name its `scope`."""
        __tracebackhide__ = True
        if self._borrower and scope is None:
            return self.current.intercept(request)
        scope = scope or self._find_scope(from_another_process=request.label is not None)
        scope = scope or self._scope_outside(request.stays_here)
        if scope is None or (scope.script and request.to_application):
            return None
        # An excluded call needs no figures, so it can be recorded without being read.
        if request.unmeasured and not scope.is_excluding:
            self._pass_unread(request.unmeasured, request.in_process, scope)
            return None
        if request.protocol:
            self._langchain.saw_http()
        changes = len(scope.changes)
        pending = scope.start_call(request, request.label or label_of(current_site()))
        if request.unmeasured and not (pending.replayed or request.in_process):
            self._account_unread("live")
        if exclusion.get() == "judge" and scope is self.scope and scope.changes[changes:]:
            self._refuse_stale_judge(scope.changes[-1])
        return pending

    def _refuse_stale_judge(self, change: str) -> None:
        __tracebackhide__ = True
        raise StaleRecording(
            f"the judge cannot be replayed from a stale recording: {change}\n\n"
            + record_again(self._config.record_command)
        )

    def _pass_unread(
        self, request: str, in_process: bool = False, scope: Scope | None = None
    ) -> None:
        __tracebackhide__ = True
        if self._borrower and scope is None:
            self.current._pass_unread(request, in_process)
        elif scope := scope or self._find_scope() or self._scope_outside(in_process):
            scope.admit_unrecorded(request, in_process=in_process)
            if not self._account_unread("in-process" if in_process else "live"):
                scope.add_unmeasured(request)

    def _account_unread(self, origin: Origin) -> bool:
        """Whether LangChain's callbacks will measure the request that is going out."""
        is_measured = self._langchain.measures_unread(origin)
        if origin == "live" and not is_measured:
            self.spend.add_unmeasured()
        return is_measured

    def _scope_outside(self, in_process: bool) -> Scope | None:
        """A scope that only counts the spend of a call that belongs to no test."""
        __tracebackhide__ = True
        if in_process or not self._outside:
            return None
        if self._refusals is not None:
            self._refusals.append(no_recording(self._outside))
            raise self._refusals[-1]
        self.unrecorded[self._outside] = None
        # Here, so that the fixture gets an ordinary exception, which pytest knows how to report.
        self.spend.require_room()
        return Scope(self._config, self._outside)


def reusable(path: Path) -> Recording | None:
    __tracebackhide__ = True
    try:
        return Recording.load(path) if path.exists() else None
    except UnreadableFile:
        return None

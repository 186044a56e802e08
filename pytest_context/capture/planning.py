"""A replay that finds out what a live run would send, for `--context-plan`.

1. Each call is answered from the recording, and a changed one is projected, as in any replay.
2. The first call that has no answer is counted without a reply. It stops its test or trial.
3. A trial that was stopped has no score, and the sweep goes on to the next.
4. A projected trial is scored, unlike in a replay. So its judge is counted, and whatever picks
   trials by their scores picks those that it did before.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pytest_context.capture.observation import Observation, reusable
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.replay import NoCounterpart, Replayer
from pytest_context.capture.scope import Scope, is_excluded
from pytest_context.capture.trial_attempt import Attempt
from pytest_context.errors import MissingRecording
from pytest_context.exchange import Conversation
from pytest_context.protocols.responses import Reply, Response
from pytest_context.storage.recording import Recording

# Why a scope's calls are only some of those that a live run would make.
Shortfall: TypeAlias = Literal["unrecorded", "outrun", "unmeasured", "crashed"]


class NotPlanned(MissingRecording):
    """What follows this call depends on a reply that only a provider can give."""


class PlannedScope(Scope):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.shortfall: Shortfall | None = None
        # Model requests whose size cannot be read.
        self.unsized_calls = 0
        # How long its scorer's calls took, which a trial's recorded time leaves out.
        self.scoring_seconds = 0.0
        # How long the agent's own code and tools ran, from its first call to its last.
        self.own_seconds = 0.0
        self._first_call: float | None = None
        self._excluded: list[Conversation] = []

    @property
    def fits(self) -> bool:
        """Whether its recording answered every request exactly."""
        return not (self.shortfall or self.changes)

    def all_conversations(self) -> list[Conversation]:
        """The agent's windows, and the calls that are only spend."""
        return [*self.conversations(), *self._excluded]

    def _refuse_unanswered(
        self, replayer: Replayer, call: ObservedCall, miss: NoCounterpart
    ) -> BaseException:
        self._end_call(call, None, Reply(complete=False), 0.0)
        if call.http.unmeasured:
            return self._stop("unmeasured")
        return self._stop("outrun" if replayer.recording.calls else "unrecorded")

    def _refuse_unread(self, request: str) -> BaseException:
        self.unsized_calls += 1
        return self._stop("unmeasured")

    def _stop(self, shortfall: Shortfall) -> BaseException:
        self.shortfall = self.shortfall or shortfall
        return self.failures.halt(NotPlanned("--context-plan calls no provider"))

    def _end_call(
        self, call: ObservedCall, response: Response | None, reply: Reply, seconds: float
    ) -> None:
        super()._end_call(call, response, reply, seconds)
        if call.exchange.origin != "replayed":
            return
        with self._lock:
            now = time.perf_counter()
            self._first_call = self._first_call or now
            self.own_seconds = now - self._first_call
            self.scoring_seconds += seconds if self.finished else 0.0
            self.unsized_calls += bool(call.http.unmeasured)
            if call.window and is_excluded(call):
                self._excluded.append(Conversation("excluded", [call.exchange]))


class PlannedAttempt(Attempt):
    scope: PlannedScope

    @property
    def stale(self) -> str | None:
        return "it was planned, and not run" if self.scope.shortfall else None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        __tracebackhide__ = True
        scope = self.scope
        try:
            if super().__exit__(kind, error, traceback):
                return True
        except Exception:
            if scope.fits:
                scope.shortfall = "crashed"
                raise
        if isinstance(error, KeyboardInterrupt):
            return False
        # A live run leaves the recording at the first change, so what follows one may be our doing.
        is_excused = not scope.fits
        scope.shortfall = scope.shortfall or ("outrun" if is_excused else "crashed")
        return is_excused


class PlannedObservation(Observation):
    """Its mode is `replay`, whichever mode is being planned."""

    scope: PlannedScope
    _scope_class = PlannedScope

    def __init__(self, **settings: Any) -> None:
        __tracebackhide__ = True
        super().__init__(**settings)
        # Each trial's scope, by its key.
        self.planned: dict[str, PlannedScope] = {}

    def can_run(self, key: str) -> bool:
        return True

    def attempts(self, key: str, *, max_calls: int) -> Iterator[Attempt]:
        __tracebackhide__ = True
        self._refuse_scripted_trials()
        path = partial(self.folder.trial, key)
        scope = self.planned[key] = PlannedScope(
            self._config, f"trial {key}", replaying=self._stored(path()), max_calls=max_calls
        )
        yield PlannedAttempt(scope, self.meter, path, self._track)

    def _stored(self, path: Path) -> Recording:
        """A live run replaces a recording that it cannot read."""
        __tracebackhide__ = True
        return reusable(path) or Recording()

    def _scope_outside(self, in_process: bool) -> Scope | None:
        """The call is refused. It is noted, since a live run would make it."""
        __tracebackhide__ = True
        if self._outside and not in_process:
            self.unrecorded[self._outside] = None
        return super()._scope_outside(in_process)

    def _refuse_stale_judge(self, change: str) -> None:
        """Its reply decides nothing here."""

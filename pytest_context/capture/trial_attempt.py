"""One run of one trial."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from pytest_context.capture.failures import Diverged
from pytest_context.capture.scope import Scope, current_scope
from pytest_context.content import History, Prompt
from pytest_context.counting.build_trace import build_trace
from pytest_context.counting.meter import Meter
from pytest_context.exchange import Charge, Conversation, Exchange, Usage
from pytest_context.protocols.responses import mentions_overflow
from pytest_context.trace import Trace
from pytest_context.windows.call_site import UNNAMED


class Attempt:
    """A context manager around the system and its scorer. Call `finish` between the two."""

    def __init__(
        self,
        scope: Scope,
        meter: Meter,
        path: Callable[[], Path],
        on_change: Callable[[Attempt], None],
    ) -> None:
        self.scope = scope
        self.overflowed = False
        self.seconds = 0.0
        self.diverged = False
        self._meter = meter
        self._path = path
        self._on_change = on_change
        self._declared: list[Exchange] = []

    @property
    def stale(self) -> str | None:
        """What has changed since the trial was recorded, if it was projected."""
        return self.scope.changes[0] if self.scope.changes else None

    @property
    def live(self) -> bool:
        return "live" in self.scope.origins

    def declare(self, input_tokens: int, output_tokens: int) -> None:
        usage = Usage(input_tokens, (Charge(input_tokens, output_tokens),))
        prompt = Prompt("", History(), partial=True)
        self._declared.append(Exchange(prompt, "declared", usage=usage, started=self.scope.tick()))

    def trace(self) -> Trace:
        """The observed calls; only a trial with none is taken at its declared word."""
        conversations = self.scope.conversations() if self.scope.calls else []
        if self._declared and not conversations:
            conversations = [Conversation(UNNAMED, self._declared)]
        return build_trace(conversations, self._meter)

    def finish(self) -> None:
        """The system has returned. Raise whatever it swallowed."""
        __tracebackhide__ = True
        self.scope.wait_for_calls()
        self._stop_clock()
        self.overflowed = self.scope.failures.overflowed
        if fault := self.scope.failures.halted or self.scope.failures.outage():
            raise fault

    def __enter__(self) -> Attempt:
        self._token = current_scope.set(self.scope)
        self._on_change(self)
        self._began = time.perf_counter()
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> bool:
        __tracebackhide__ = True
        scope, was_scoring = self.scope, self.scope.finished
        self._stop_clock()
        scope.closed = True
        current_scope.reset(self._token)
        self._on_change(self)
        if isinstance(error, KeyboardInterrupt | SystemExit):
            return False
        halted = scope.failures.halted
        if isinstance(halted, Diverged):
            self.diverged = True
            return True
        if halted and not isinstance(error, type(halted)):
            raise halted.with_traceback(error.__traceback__ if error else None) from None
        if error is not None:
            if halted or was_scoring or not self._is_overflow(error):
                return False
            self.overflowed = True
        if outage := scope.failures.outage():
            raise outage
        self._save()
        return True

    def _stop_clock(self) -> None:
        scope = self.scope
        scope.close_streams()
        if not scope.finished:
            scope.finished = True
            if self._declared and not scope.calls:
                scope.origins.add("declared")
            replay = scope.replay if "replayed" in scope.origins else None
            self.seconds = replay.recording.seconds if replay else time.perf_counter() - self._began

    def _is_overflow(self, error: BaseException | None) -> bool:
        """Whether the exception, or one that it was raised from, reports a context overflow."""
        seen = set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            if isinstance(error, BaseExceptionGroup):
                return all(self._is_overflow(each) for each in error.exceptions)
            names = {kind.__name__ for kind in type(error).__mro__}
            if "ContextOverflowError" in names or mentions_overflow(str(error)):
                return True
            # Not `__context__`: a bug in the handler of an overflow is a crash.
            error = error.__cause__
        return False

    def _save(self) -> None:
        recording, replay = self.scope.recording, self.scope.replay
        if recording is None or (replay and not replay.unused):
            return
        if recording.calls or self._path().exists():
            recording.seconds = self.seconds
            recording.save(self._path())

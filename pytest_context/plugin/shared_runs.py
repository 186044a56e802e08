"""A run of the agent that several tests judge. It has a recording and baselines of its own.

However often its code runs, in however many xdist workers, it is paid for once. The first process
to reach it holds a lock and records it, and the others wait and replay. In a mode that saves
nothing, that recording is in a temporary folder.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from pytest_context.capture.patches.api_keys import excuse_missing_keys
from pytest_context.errors import UsageError
from pytest_context.plugin.observed_calls import ObservedCalls
from pytest_context.storage.paths import DEFAULT_MODEL, SHARED_PREFIX, TestFolder
from pytest_context.storage.recording import digest
from pytest_context.wording import plain

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.capture.scope import Scope
    from pytest_context.plugin.observed_test import ObservedTest
    from pytest_context.plugin.run import Run
    from pytest_context.plugin.whole_run import WholeRunLog


class SharedRun:
    """Its files are beside `file`. `host` is the test during which it is made."""

    def __init__(self, run: Run, host: ObservedTest, file: Path, name: str) -> None:
        self.subject = f"the shared run `{plain(name)}`"
        self.folder = TestFolder.beside(file, SHARED_PREFIX + name, run.model or DEFAULT_MODEL)
        # The same in every process and on every machine.
        self.key = Path(os.path.relpath(self.folder.path.parent, run.config.rootpath)).as_posix()
        self._run, self._host, self._file = run, host, file
        self._calls: ObservedCalls | None = None
        self._is_repeat = False
        self._starting = threading.Lock()
        self._open = ExitStack()
        self._is_open = False
        # True if its fixture has compared it with a baseline, so that no test has to.
        self.is_compared = False

    @property
    def has_begun(self) -> bool:
        return self._calls is not None

    @property
    def calls(self) -> ObservedCalls:
        """Asking begins the run, and waits for any other process that is making it."""
        __tracebackhide__ = True
        with self._starting:
            if self._calls is None:
                self._calls = self._begin()
                self._host.hosted.append(self)
            return self._calls

    @contextmanager
    def observing(self) -> Iterator[None]:
        """The calls made inside are this run's. It begins with the first of them, if not before."""
        __tracebackhide__ = True
        self._is_open = True
        self._open.enter_context(self._host.observation.lending(self._observation))
        try:
            yield
        except BaseException as error:
            if self.end(error) and not isinstance(error, KeyboardInterrupt):
                self.calls.raise_halt(instead_of=error)
            raise
        if self.end(None):
            self.calls.raise_halt()

    def end(self, error: BaseException | None) -> bool:
        """Returns whether this has ended a run that had begun."""
        __tracebackhide__ = True
        was_open, self._is_open = self._is_open, False
        with self._open:
            if not (was_open and self._calls):
                return False
            observation = self._calls.observation
            self._open.callback(observation.stop)
            # Calls that cannot be recorded have to be made again by whoever needs them.
            if self._calls.save(error) and not observation.spend.unmeasured_calls:
                self._done.touch()
            if error is None:
                self._require_the_same_run(observation.scope)
            return True

    def end_with_its_fixture(self) -> None:
        __tracebackhide__ = True
        self.end(None)
        self.is_compared = self.has_begun and self._host.log_for(self).calls_compared > 0

    def review(self, log: WholeRunLog) -> None:
        """For each test that uses it, once that test has passed."""
        __tracebackhide__ = True
        self.calls.warn_of_reservations(log)
        if not self._is_repeat:
            self.calls.review_recording(log)
        elif change := self.calls.first_change:
            log.warn(
                f"{self.subject} sent other requests in another xdist worker, "
                f"so its figures are projected: {change}"
            )

    def _require_the_same_run(self, scope: Scope) -> None:
        """Two runs under one name would get each other's replies, and share a baseline."""
        if scope.failures.halted:
            return
        # A script has no recording to differ from, so its first requests are compared.
        windows = scope.conversations() if scope.script else []
        openings = {re.sub(r"\d", "", str(each.turns[0].prompt.texts())) for each in windows}
        outline = bool(scope.changes), scope.calls, openings
        if self._run.fixtures.outlines.setdefault(self.key, outline) != outline:
            difference = f": {scope.changes[0]}" if scope.changes else ""
            scope.failures.halt(
                UsageError(
                    f"{self.subject} was made twice, with different requests{difference}\n\n"
                    "Give each different run its own name with observe_context. If only a time or "
                    "an id differs, blank it with pytest_context_normalise_request."
                )
            )

    def _observation(self) -> Observation:
        __tracebackhide__ = True
        return self.calls.observation

    @property
    def _scratch(self) -> Path:
        return self._run.scratch / digest(str(self.folder.path))

    @property
    def _done(self) -> Path:
        return self._scratch / "done"

    def _begin(self) -> ObservedCalls:
        __tracebackhide__ = True
        is_scripted = self._host.observation.scope.script is not None
        mode = "replay" if is_scripted else self._run.mode_for(self.folder)
        recordings = TestFolder(self._scratch) if mode == "live" else self.folder
        if mode != "replay":
            self._scratch.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._scratch / "lock", thread_local=False)
            lock.acquire()
            if self._done.exists():
                lock.release()
                mode, self._is_repeat = "replay", True
            else:
                self._open.callback(lock.release)
                mode = "record" if mode == "live" else mode
        calls = ObservedCalls(
            self._run,
            self._host.item,
            self._file,
            self.folder,
            mode,
            recordings=recordings,
            subject=self.subject,
        )
        if mode == "replay":
            excuse_missing_keys(calls.observation.patches)
        return calls


def require_one_site(run: Run, shared: SharedRun, line: int) -> None:
    """Two blocks of one file that share a name would answer each other's requests."""
    __tracebackhide__ = True
    first = run.fixtures.lines.setdefault(shared.key, line)
    if first != line:
        raise UsageError(
            f"{shared.subject} is started on lines {first} and {line}: "
            "give each observe_context block its own name"
        )

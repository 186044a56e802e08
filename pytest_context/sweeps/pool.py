"""Runs jobs side by side, and stops cleanly at a failure or an interrupt.

Every job is plain blocking code. One that meets a coroutine hands it to an event loop and waits,
so a synchronous system, an asynchronous one and a lambda that returns a coroutine are run alike.
"""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import copy_context
from inspect import isawaitable, iscoroutine
from typing import Any, Generic, TypeAlias, TypeVar

from pytest_context.errors import UsageError

T = TypeVar("T")
# Gives a value back, having awaited it if it is awaitable.
Resolve: TypeAlias = Callable[[Any], Any]
Job: TypeAlias = Callable[[Resolve], T]

# Seconds between looks for an interrupt, which a plain wait does not notice on every platform.
_POLL = 0.1


class Pool:
    """One test's workers. Its coroutines share one loop, as a client's connections require."""

    def __init__(self) -> None:
        # With a factory, the runner leaves the thread's current loop alone.
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def close(self) -> None:
        if running_loop() is None:
            self._runner.close()

    def run(self, jobs: Sequence[Job[T]], concurrency: int) -> list[T]:
        """The jobs' results, in order. Without concurrency they run on this thread."""
        __tracebackhide__ = True
        if concurrency == 1:
            results = []
            for job in jobs:
                results.append(copy_context().run(job, self._resolve_here))
            return results
        batch = _Batch(jobs)
        try:
            if running_loop() is None:
                self._runner.run(batch.serve(concurrency), context=copy_context())
            else:
                batch.wait(concurrency)
        finally:
            batch.abandon()
        return batch.results()

    async def arun(self, jobs: Sequence[Job[T]], concurrency: int) -> list[T]:
        """As `run`, with coroutines on the caller's loop."""
        __tracebackhide__ = True
        if running_loop() is None:
            raise UsageError("sweep.arun needs asyncio's event loop")
        batch = _Batch(jobs)
        try:
            await batch.serve(concurrency)
        finally:
            batch.abandon()
        return batch.results()

    def _resolve_here(self, value: Any) -> Any:
        __tracebackhide__ = True
        if not isawaitable(value):
            return value
        if running_loop() is not None:
            raise _blocked(value)
        return self._runner.run(_awaited(value), context=copy_context())


class _Batch(Generic[T]):
    """After a failure no job starts, and those under way finish, since they are being paid for."""

    def __init__(self, jobs: Sequence[Job[T]]) -> None:
        self._pending = deque(enumerate(jobs))
        self._results: dict[int, T] = {}
        self._errors: dict[int, BaseException] = {}
        self._context = copy_context()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._awaiting: set[Future[Any]] = set()
        self._workers = 0
        self._abandoned = False
        self._lock = threading.RLock()
        self._over: Future[None] = Future()

    async def serve(self, concurrency: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._start(concurrency)
        await asyncio.wrap_future(self._over)

    def wait(self, concurrency: int) -> None:
        self._start(concurrency)
        while not self._over.done():
            with suppress(TimeoutError):
                self._over.result(_POLL)

    def abandon(self) -> None:
        """Start nothing more, cancel the coroutines, and wait for nobody."""
        with self._lock:
            self._abandoned = True
            self._pending.clear()
            for future in list(self._awaiting):
                future.cancel()

    def results(self) -> list[T]:
        __tracebackhide__ = True
        if self._errors:
            # An interrupt comes first; then the earliest job, so that a rerun fails the same way.
            errors = [self._errors[index] for index in sorted(self._errors)]
            raise next((e for e in errors if isinstance(e, KeyboardInterrupt)), errors[0])
        return [self._results[index] for index in range(len(self._results))]

    def _start(self, concurrency: int) -> None:
        self._workers = count = max(1, min(concurrency, len(self._pending)))
        for _ in range(count):
            # An executor's threads are joined at exit, where a slow call would hold up Ctrl-C.
            threading.Thread(target=self._work, name="pytest-context trial", daemon=True).start()

    def _work(self) -> None:
        __tracebackhide__ = True
        while True:
            with self._lock:
                if not self._pending:
                    self._workers -= 1
                    if not self._workers:
                        self._finish()
                    return
                index, job = self._pending.popleft()
            try:
                self._results[index] = self._context.copy().run(job, self._resolve)
            except BaseException as error:
                with self._lock:
                    self._pending.clear()
                    if not self._abandoned:
                        self._errors[index] = error
                    if isinstance(error, KeyboardInterrupt):
                        self._finish()

    def _finish(self) -> None:
        if not self._over.done() and self._over.set_running_or_notify_cancel():
            self._over.set_result(None)

    def _resolve(self, value: Any) -> Any:
        __tracebackhide__ = True
        with self._lock:
            # Its test is over and no longer observed, so this job must not count as complete.
            if self._abandoned:
                _discard(value)
                raise CancelledError
            if not isawaitable(value):
                return value
            if self._loop is None:
                raise _blocked(value)
            future = asyncio.run_coroutine_threadsafe(_outcome(value), self._loop)
            self._awaiting.add(future)
        result, error = future.result()
        self._awaiting.discard(future)
        if error is not None:
            raise error
        return result


async def _awaited(value: Awaitable[T]) -> T:
    __tracebackhide__ = True
    return await value


async def _outcome(value: Awaitable[T]) -> tuple[T | None, BaseException | None]:
    """The error travels as a value: a future would replace a timeout, and lose its traceback."""
    __tracebackhide__ = True
    try:
        return await value, None
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        return None, error


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _discard(value: object) -> None:
    if iscoroutine(value):
        value.close()


def _blocked(value: object) -> UsageError:
    _discard(value)
    return UsageError(
        "an async system cannot be run while the test's own event loop waits: use "
        "`await sweep.arun(...)`, and call sweep.search and sweep.shrink from a plain test"
    )

"""Carries a call's trial and site into the threads that an agent starts for itself."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import wraps
from typing import Any

from pytest_context.capture.excluded import exclusion
from pytest_context.capture.failures import in_bare_thread
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.scope import current_scope
from pytest_context.windows.call_site import current_site, pinned_site


def carry_into_threads(patches: Patches) -> None:
    # Both are needed: the threads of a shared pool outlive the trial that started them.
    patches.replace(threading.Thread, "start", _carrying_start)
    patches.replace(ThreadPoolExecutor, "submit", _carrying_submit)


def _carrying_start(start: Callable[[threading.Thread], None]) -> Callable[..., None]:
    @wraps(start)
    def carrying(thread: threading.Thread) -> None:
        thread.run = _carried(thread.run, is_bare=True)  # type: ignore[method-assign]
        start(thread)

    return carrying


def _carrying_submit(submit: Callable[..., object]) -> Callable[..., object]:
    @wraps(submit)
    def carrying(pool: object, task: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
        return submit(pool, _carried(task, is_bare=False), *args, **kwargs)

    return carrying


def _carried(function: Callable[..., Any], *, is_bare: bool) -> Callable[..., Any]:
    """`function` under our own variables alone: copying the context would change the agent."""
    values: list[tuple[ContextVar[Any], object]] = [
        (current_scope, current_scope.get()),
        (exclusion, exclusion.get()),
        (in_bare_thread, is_bare),
        (pinned_site, current_site()),
    ]

    def carried(*args: Any, **kwargs: Any) -> Any:
        tokens = [variable.set(value) for variable, value in values]
        try:
            return function(*args, **kwargs)
        finally:
            for token in tokens:
                token.var.reset(token)

    return carried

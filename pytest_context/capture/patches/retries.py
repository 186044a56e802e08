"""Keeps tenacity from retrying a call that we have refused. It catches even `BaseException`."""

from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

from pytest_context.capture.failures import STOPS
from pytest_context.capture.patches.patcher import Patches


def stop_retries_of_refusals(patches: Patches) -> None:
    def patch(tenacity: ModuleType) -> None:
        patches.replace(tenacity.RetryCallState, "set_exception", _raising_refusals)

    patches.when_imported("tenacity", patch)


def _raising_refusals(set_exception: Callable[..., None]) -> Callable[..., None]:
    @wraps(set_exception)
    def raising(state: object, exc_info: tuple[Any, BaseException, Any]) -> None:
        __tracebackhide__ = True
        if isinstance(exc_info[1], STOPS):
            raise exc_info[1]
        set_exception(state, exc_info)

    return raising

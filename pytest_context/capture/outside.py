"""Keeps replay mode from reaching a provider with a call that belongs to no test."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from pytest_context.capture.http_request import HttpRequest
from pytest_context.capture.patches.httpx_transport import observe_http
from pytest_context.capture.patches.other_clients import watch_other_clients
from pytest_context.capture.patches.patcher import Patches
from pytest_context.errors import MissingRecording

# The errors that calls in a block were given.
Refusals: TypeAlias = list[MissingRecording]


def no_recording(where: str) -> MissingRecording:
    return MissingRecording(
        f"a model call in {where} belongs to no one test, so it has no recording. Make the call "
        'in the test, or wrap it in `with observe_context("a name"):` in a fixture\'s set-up'
    )


@contextmanager
def refusing_calls(where: str) -> Iterator[Refusals]:
    """For code that runs while no test is observed."""
    refusals: Refusals = []

    def refusal() -> MissingRecording:
        refusals.append(no_recording(where))
        return refusals[-1]

    with Patches() as patches:
        refuse_calls(patches, refusal)
        yield refusals


def refuse_calls(patches: Patches, refusal: Callable[[], MissingRecording]) -> None:
    """Raise the `refusal` for each model call, until the `patches` are closed."""
    # A fixture's own patch may keep ours in place after that.
    is_active = [True]

    def refuse(_request: str = "") -> None:
        __tracebackhide__ = True
        if is_active:
            raise refusal()

    def intercept(request: HttpRequest, scope: object = None) -> None:
        __tracebackhide__ = True
        if not request.stays_here:
            refuse()

    observe_http(patches, intercept)
    watch_other_clients(patches, intercept, refuse)
    patches.callback(is_active.clear)

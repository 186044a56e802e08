"""Keeps replay mode from reaching a provider with a call that belongs to no test."""

from collections.abc import Iterator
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
        f"a model call in {where} belongs to no one test, so it has no recording: make it in the "
        'test, or in a fixture\'s set-up inside `with observe_context("a name"):`'
    )


@contextmanager
def refusing_calls(where: str) -> Iterator[Refusals]:
    """For code that runs while no test is observed."""
    # A fixture's own patch may keep ours in place after this block.
    is_active = True
    refusals: Refusals = []

    def refuse(_request: str = "") -> None:
        __tracebackhide__ = True
        if is_active:
            refusals.append(no_recording(where))
            raise refusals[-1]

    def intercept(request: HttpRequest, scope: object = None) -> None:
        __tracebackhide__ = True
        if not request.in_process:
            refuse()

    with Patches() as patches:
        observe_http(patches, intercept)
        watch_other_clients(patches, intercept, refuse)
        try:
            yield refusals
        finally:
            is_active = False

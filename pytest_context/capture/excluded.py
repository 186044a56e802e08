"""Calls that are made during a test, and are not the agent's."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal, TypeAlias

# Our own judge refuses a stale recording. Of a user's call we cannot tell what the reply is for.
Exclusion: TypeAlias = Literal["judge", "user"]

exclusion: ContextVar[Exclusion | None] = ContextVar("pytest_context_exclusion", default=None)


def excluded() -> AbstractContextManager[None]:
    """Keep the model calls made inside out of the trace, as for a judge of your own.

    They are still recorded and replayed, and count as live spend.
    """
    return excluded_as("user")


@contextmanager
def excluded_as(reason: Exclusion) -> Iterator[None]:
    token = exclusion.set(reason)
    try:
        yield
    finally:
        exclusion.reset(token)

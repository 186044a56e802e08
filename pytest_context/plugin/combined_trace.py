"""All of one test's calls: its own, its trials', and those of the transcripts that it loads."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from pytest_context.counting.build_trace import build_trace
from pytest_context.errors import ContextError

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.checks import Check
    from pytest_context.content import Json
    from pytest_context.exchange import Conversation
    from pytest_context.extensions import Extensions
    from pytest_context.trace import Trace


def measure_replay(
    extensions: Extensions, recording: Json, windows: list[Conversation]
) -> tuple[str, str]:
    """A replay that has stopped, against its recording. Nothing, if either has no figures."""
    from pytest_context.analysis.budget.partial_replay import measure_so_far

    with suppress(ContextError):
        recorded = extensions.read([recording]).conversations
        old, new = (build_trace(each, extensions.meter()) for each in (recorded, windows))
        if new.calls:
            return measure_so_far(old, new)
    return "", ""


class CombinedTrace:
    def __init__(self, observation: Observation, extensions: Extensions) -> None:
        self.sources: list[object] = []
        self._observation = observation
        self._extensions = extensions
        self._loaded: list[Conversation] = []

    def load(self, source: object) -> list[str]:
        """Add a transcript, and return the warnings about it."""
        __tracebackhide__ = True
        # Read together, so that a message that stands in two files is counted once.
        loaded = self._extensions.read([*self.sources, source])
        self.sources.append(source)
        self._loaded = loaded.conversations
        return loaded.warnings

    def build(self, *, with_trials: bool = True) -> Trace:
        scopes = self._observation.scopes if with_trials else [self._observation.scope]
        observed = [conversation for scope in scopes for conversation in scope.conversations()]
        return build_trace([*self._loaded, *observed], self._observation.meter)

    def gap(self) -> Check | None:
        return self._observation.gap(sum(len(each.turns) for each in self._loaded))

    def to_judge(self) -> Trace:
        """The trace, unless the agent swallowed a failure that cut it short."""
        __tracebackhide__ = True
        self._observation.scope.failures.raise_swallowed()
        return self.build()

"""The `token_budget` fixture."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pytest_context import api
from pytest_context.analysis.budget.baseline import (
    Tolerance,
    budget_figures,
    compare_budgets,
    models_called,
)
from pytest_context.analysis.budget.history_checks import check_requests, check_retained
from pytest_context.analysis.budget.limits import check_limits, nothing_measured, provenance
from pytest_context.counting.build_trace import build_trace
from pytest_context.transcripts.loading import read_transcripts

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.checks import CheckLog
    from pytest_context.exchange import Conversation
    from pytest_context.extensions import Extensions
    from pytest_context.trace import Parts, Trace


class TokenBudget:
    """The model calls of one test, and checks on their size."""

    def __init__(
        self, observation: Observation, check_log: CheckLog, extensions: Extensions
    ) -> None:
        self._observation = observation
        self._check_log = check_log
        self._extensions = extensions
        self._sources: list[object] = []
        self._loaded: list[Conversation] = []

    @property
    def trace(self) -> Trace:
        """This test's model calls so far."""
        return self._trace(with_trials=True)

    def assert_within(self, *, window: str | None = None, **limits: float | None) -> None:
        """Fail if a figure is over its limit.

        `peak`, `fixed`, `system`, `tools`, `history`, `tool_results`, `largest_tool_result` and
        `growth_per_turn` hold for every window, or for those that match `window`. `total` and
        `calls` hold for the whole test.
        """
        __tracebackhide__ = True
        given = {name: limit for name, limit in limits.items() if limit is not None}
        self._check_log.enforce(check_limits(self._judged_trace(), given, window))

    def assert_retained(self, *texts: str) -> None:
        """Fail unless the main window's last request still holds each of these texts."""
        __tracebackhide__ = True
        self._check_log.enforce(check_retained(self._judged_trace(), texts))

    def assert_well_formed(self) -> None:
        """Fail if any request has a tool call or a tool result without its partner."""
        __tracebackhide__ = True
        rejected = [prompt for scope in self._observation.scopes for prompt in scope.rejected]
        self._check_log.enforce(check_requests(self._judged_trace(), rejected))

    def assert_no_regression(
        self, growth: float = 0.1, slack: float = 50, name: str | None = None
    ) -> None:
        """Fail if a figure has outgrown its baseline by both that share and `slack` tokens."""
        __tracebackhide__ = True
        tolerance, trace = Tolerance(growth, slack), self._judged_trace()
        if not trace.calls:
            self._check_log.enforce(nothing_measured("assert_no_regression"))
        figures, note = budget_figures(trace), provenance(trace.calls)
        self._check_log.enforce_baseline(
            self._check_log.baseline_key("budget", name, figures),
            experiment=models_called(trace.calls),
            figures=figures,
            judge=lambda stored: compare_budgets(stored, figures, tolerance, note),
        )

    def count(self, *, model: str | None = None, **request: Any) -> Parts:
        """The parts of a request that is not sent. It takes any field of a Messages request."""
        __tracebackhide__ = True
        return api.count(model=model, **request)

    def load(self, source: object) -> Trace:
        """Add a saved transcript, a file or messages, to the trace, and return the trace."""
        __tracebackhide__ = True
        source = list(source) if isinstance(source, list | Iterator) else source
        # Read together, so that a message that stands in two files is counted once.
        extensions = self._extensions
        loaded = read_transcripts([*self._sources, source], extensions.hook, extensions.model)
        self._sources.append(source)
        self._loaded = loaded.conversations
        for warning in loaded.warnings:
            self._check_log.warn(warning)
        return self.trace

    def _trace(self, *, with_trials: bool) -> Trace:
        scopes = self._observation.scopes if with_trials else [self._observation.scope]
        observed = [conversation for scope in scopes for conversation in scope.conversations()]
        return build_trace([*self._loaded, *observed], self._observation.meter)

    def _judged_trace(self) -> Trace:
        __tracebackhide__ = True
        self._observation.scope.failures.raise_swallowed()
        return self.trace

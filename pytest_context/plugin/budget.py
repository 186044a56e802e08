"""The `token_budget` fixture.

Each check imports its own code, so that a test does not wait for the checks that it never makes.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.budget.limits import check_limits, nothing_measured, provenance
from pytest_context.analysis.budget.unseen import check_shown
from pytest_context.checks import Check
from pytest_context.validation import as_number
from pytest_context.wording import plain

if TYPE_CHECKING:
    from pytest_context.plugin.observed_calls import ObservedCalls
    from pytest_context.plugin.whole_run import WholeRunLog
    from pytest_context.protocols.wire import ToolCall
    from pytest_context.trace import Parts, Trace


class TokenBudget:
    """The model calls of one test or one shared run, and checks on their size."""

    def __init__(self, calls: ObservedCalls, current_log: Callable[[], WholeRunLog]) -> None:
        self._observed = calls
        self._calls = calls.trace
        self._current_log = current_log

    @property
    def _check_log(self) -> WholeRunLog:
        """A shared run is judged by several tests, each with a log of its own."""
        return self._current_log()

    @property
    def trace(self) -> Trace:
        """This test's model calls so far."""
        return self._calls.build()

    def script(self, *turns: str | ToolCall | Sequence[ToolCall]) -> None:
        """From here on, answer every model call from these turns, with no key and no network.

        A turn is a text, a `tool_call(...)`, or a list of calls. They go out in order, and a call
        waits for a request that offers its tool. Any other request gets a short final answer.
        """
        __tracebackhide__ = True
        self._observed.script(turns)

    def assert_within(self, *, window: str | None = None, **limits: float | None) -> None:
        """Fail if a figure is over its limit.

        `peak`, `fixed`, `system`, `tools`, `history`, `tool_results`, `largest_tool_result` and
        `growth_per_turn` hold for every window, or for those that match `window`. `total`,
        `effective_input`, `cost` and `calls` hold for the whole test.
        """
        __tracebackhide__ = True
        given = {name: limit for name, limit in limits.items() if limit is not None}
        self._check_log.enforce(check_limits(self._calls.to_judge(), given, window))
        self._check_log.limits_held.setdefault(window, {}).update(given)

    def assert_retained(self, *texts: str) -> None:
        """Fail unless the main window's last request still holds each of these texts."""
        __tracebackhide__ = True
        from pytest_context.analysis.budget.history_checks import check_retained

        self._check_log.enforce(check_retained(self._calls.to_judge(), texts))

    def assert_well_formed(self) -> None:
        """Fail if any request's history breaks one of its provider's rules."""
        __tracebackhide__ = True
        from pytest_context.analysis.budget.history_checks import check_requests

        self._check_log.enforce(check_requests(self._calls.to_judge()))

    def assert_no_regression(
        self,
        growth: float = 0.1,
        slack: float = 50,
        name: str | None = None,
        *,
        only: Iterable[str] | None = None,
    ) -> None:
        """Fail if a figure has outgrown its baseline by both that share and `slack` tokens.

        A prompt cache that has broken fails it too. `only` lists the figures that may fail it.
        """
        __tracebackhide__ = True
        from pytest_context.analysis.budget.baseline import enforce_snapshot, review_budget
        from pytest_context.analysis.budget.moves import Tolerance
        from pytest_context.analysis.budget.snapshot import Snapshot, TextStore

        tolerance, trace = Tolerance(growth, slack, only), self._calls.to_judge()
        if not trace.calls:
            self._check_log.enforce(nothing_measured("assert_no_regression"))
        # Growth that a trace does not show is in `peak` and `system`, which `only` may leave out.
        if unseen := check_shown(
            "assert_no_regression", trace.calls, "messages" if only else "size"
        ):
            self._check_log.enforce(unseen)
        self._check_log.calls_compared = len(trace.calls)
        now = Snapshot(trace, TextStore(), recorded=self._check_log.recorded_texts)
        review = partial(review_budget, now=now, tolerance=tolerance, note=provenance(trace.calls))
        key = self._check_log.baseline_key("budget", name, now.figures)
        enforce_snapshot(self._check_log, key, trace, now, tolerance, review)

    def assert_cached(self, at_least: float) -> None:
        """Fail if less than this share of the input is read from a cache that starts cold."""
        __tracebackhide__ = True
        from pytest_context.analysis.budget.cached_share import check_cached

        floor = as_number(at_least, "at_least", low=0, high=1)
        self._check_log.enforce(check_cached(self._calls.to_judge(), floor))

    def count(self, *, model: str | None = None, **request: Any) -> Parts:
        """The parts of a request that is not sent. It takes any field of a Messages request."""
        __tracebackhide__ = True
        from pytest_context import api

        return api.count(model=model, **request)

    def load(self, source: object) -> Trace:
        """Add a saved transcript, a file or messages, to the trace, and return the trace."""
        __tracebackhide__ = True
        source = list(source) if isinstance(source, list | Iterator) else source
        for warning in self._calls.load(source):
            self._check_log.warn(warning)
        return self.trace


def hold_to_baseline(calls: ObservedCalls, log: WholeRunLog) -> None:
    """For --context-all. A sweep's trials are left to the sweep's own baseline."""
    __tracebackhide__ = True
    if calls.observation.trials:
        return
    made = len(calls.trace.build().calls) if calls.observation.scope.calls else 0
    if made > log.calls_compared:
        name = "end" if log.calls_compared else None
        TokenBudget(calls, lambda: log).assert_no_regression(name=name)
    elif not log.calls_compared and calls.folder.baseline("budget").exists():
        folder = plain(os.path.relpath(calls.folder.path))
        headline = "there is a baseline, but no model call was seen"
        remedy = f"If this test is not meant to call a model, delete {folder}"
        log.enforce(Check("assert_no_regression", "failed", headline, remedy))

"""One run of a multi-agent system, and the checks on its boundary."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.budget import version_1
from pytest_context.analysis.budget.baseline import enforce_snapshot
from pytest_context.analysis.budget.footprint import describe_footprint
from pytest_context.analysis.budget.limits import nothing_measured, provenance
from pytest_context.analysis.budget.measures import name_matches
from pytest_context.analysis.budget.moves import Tolerance
from pytest_context.analysis.budget.unseen import check_shown
from pytest_context.analysis.workers import checks
from pytest_context.analysis.workers.baseline import WORKER_FIGURES, review_workers, snapshot_of
from pytest_context.analysis.workers.checks import Bounds, Pattern
from pytest_context.analysis.workers.worker import (
    Worker,
    find_orchestrator,
    find_workers,
    where_it_crosses,
    window_of,
)
from pytest_context.checks import Check, CheckLog, Review, Stored
from pytest_context.content import Missing
from pytest_context.counting.former_estimate import by_former_estimate, meter_of
from pytest_context.errors import UsageError
from pytest_context.validation import as_limit, as_list, to_float
from pytest_context.wording import counted, plain, table

if TYPE_CHECKING:
    from pytest_context.counting.meter import Meter
    from pytest_context.results import OrchestrationData
    from pytest_context.trace import Trace

# For each scale of task: how many workers, and how many tool calls each.
_SCALES: dict[str, tuple[Bounds, Bounds | None]] = {
    "fact": ((1, 1), (3, 10)),
    "comparison": ((2, 4), (10, 15)),
    "research": ((11, math.inf), None),
}
_LEVERS = {
    "assert_crossing": "have the worker return claims with source ids, and not the sources",
    "assert_isolated": "give the worker its own messages and a brief, and return only its answer",
    "assert_cites": "have the worker cite the ids that it read, and say what it could not find",
    "assert_tools": "bind tools by role: workers read, and only the orchestrator writes",
    "assert_effort": "state in the orchestrator's prompt how much effort a task of this size gets",
    "assert_briefs": "give each worker its own objective, output format, tools and limits",
}
_SHOWN_FAULTS = 10


class OrchestratedRun:
    """The `output` and `trace` of a system, with its `orchestrator` and its `workers`.

    Each check takes `worker=`, a name pattern, and fails when it finds no worker.
    """

    def __init__(self, output: Any, trace: Trace, meter: Meter, check_log: CheckLog) -> None:
        self.output = output
        self.trace = trace
        self.orchestrator = find_orchestrator(trace)
        self.workers = find_workers(trace, meter)
        self._check_log = check_log

    def __repr__(self) -> str:
        return f"<OrchestratedRun with {counted(len(self.workers), 'worker')}>"

    def __bool__(self) -> bool:
        raise UsageError("a run is neither true nor false: call one of its assert_ methods")

    def assert_crossing(self, at_most: float, *, worker: str | None = None) -> None:
        """Fail if more than `at_most` tokens of any one worker reach its parent."""
        __tracebackhide__ = True
        at_most = as_limit(at_most, "at_most")
        workers = self._select("assert_crossing", worker)
        held = f"the largest crossing is {max(w.crossing for w in workers):,} of {at_most:,} tokens"
        found, worst = checks.oversized(workers, at_most), max(workers, key=lambda w: w.crossing)
        self._enforce("assert_crossing", workers, found, held, reply=True, crossed=worst)

    def assert_isolated(self, *, worker: str | None = None) -> None:
        """Fail if a worker's workings reach its parent, or it inherits the parent's history."""
        __tracebackhide__ = True
        workers = self._select("assert_isolated", worker)
        found = checks.breaches_of_isolation(workers)
        worst = max((w for w in workers if w.leaked), key=lambda w: w.leaked, default=None)
        held = "nothing leaks or is inherited"
        self._enforce("assert_isolated", workers, found, held, reply=True, crossed=worst)

    def assert_cites(
        self,
        known_ids: Iterable[str],
        pattern: Pattern | None = None,
        ignore_sections: Iterable[str] = ("Gaps",),
        *,
        worker: str | None = None,
    ) -> None:
        """Fail unless each claim cites ids that exist and that this worker read."""
        __tracebackhide__ = True
        known = {str(getattr(each, "id", each)) for each in as_list(known_ids, "known_ids", "ids")}
        ignored = as_list(ignore_sections, "ignore_sections", "headings")
        try:
            pattern = None if pattern is None else re.compile(pattern)
        except re.error as error:
            raise UsageError(f"pattern is not a regular expression: {error}") from None
        workers = self._select("assert_cites", worker)
        found = [f for each in workers for f in checks.bad_citations(each, known, pattern, ignored)]
        advice = checks.advice_on_sections(workers, known, pattern, ignored) if found else ""
        held = "each claim cites what was read"
        self._enforce("assert_cites", workers, found, held, reply=True, advice=advice)

    def assert_tools(
        self,
        orchestrator: Iterable[str] | None = None,
        workers: Iterable[str] | None = None,
        *,
        worker: str | None = None,
    ) -> None:
        """Fail if a role was offered a tool that is not in its list."""
        __tracebackhide__ = True
        if orchestrator is None and workers is None:
            raise UsageError("assert_tools needs orchestrator=, workers= or both")
        chosen = self._select("assert_tools", worker)
        found: list[str] = []
        if orchestrator is not None:
            allowed = as_list(orchestrator, "orchestrator", "tool names")
            if self.orchestrator:
                found += checks.forbidden_tools("orchestrator", self.orchestrator, allowed)
            else:
                found.append(
                    "no orchestrator was found: these workers are started by code, "
                    "and not by a model"
                )
        if workers is not None:
            allowed = as_list(workers, "workers", "tool names")
            found += [
                f for w in chosen for f in checks.forbidden_tools("worker", window_of(w), allowed)
            ]
        self._enforce("assert_tools", chosen, found, "each role has only its own tools")

    def assert_effort(
        self,
        scale: str | None = None,
        *,
        workers: Bounds | None = None,
        tool_calls: Bounds | None = None,
        depth: int = 1,
        worker: str | None = None,
    ) -> None:
        """Fail unless the workers, and each one's tool calls, number within these bounds."""
        __tracebackhide__ = True
        if scale is not None and scale not in _SCALES:
            raise UsageError(f"the scale is one of {', '.join(_SCALES)}, not {scale!r}")
        deepest = as_limit(depth, "depth")
        usual = _SCALES[scale] if scale else (None, None)
        number, calls = _bounds("workers", workers), _bounds("tool_calls", tool_calls)
        chosen = self._select("assert_effort", worker)
        calls = calls or usual[1]
        found = checks.wrong_effort(chosen, number or usual[0], calls, deepest)
        made = f"{counted(sum(each.tool_calls for each in chosen), 'tool call')} in all"
        self._enforce("assert_effort", chosen, found, made, reply=calls is not None)

    def assert_briefs(
        self, contain: Iterable[Pattern] = (), distinct: bool = True, *, worker: str | None = None
    ) -> None:
        """Fail unless each brief holds these texts or compiled patterns, and no two are alike."""
        __tracebackhide__ = True
        wanted = as_list(contain, "contain", "texts or patterns")
        if not wanted and not distinct:
            raise UsageError("assert_briefs with no contain= and distinct=False checks nothing")
        workers = self._select("assert_briefs", worker)
        found = checks.poor_briefs(workers, wanted, distinct)
        self._enforce("assert_briefs", workers, found, "each brief is complete")

    def assert_no_regression(
        self,
        growth: float = 0.1,
        slack: float = 50,
        name: str | None = None,
        *,
        worker: str | None = None,
        only: Iterable[str] | None = None,
    ) -> None:
        """Fail if a figure of any window has outgrown its past by both that share and `slack`.

        `only` lists the figures that may fail it.
        """
        __tracebackhide__ = True
        tolerance = Tolerance(growth, slack, only, WORKER_FIGURES)
        workers = self._select("assert_no_regression", worker)
        whole = self.trace if worker is None else None
        now = snapshot_of(workers, whole, self._check_log.recorded_texts)
        note = provenance(self.trace.calls)

        def review(stored: Stored) -> Review:
            former = by_former_estimate(self.trace) if stored.version == 1 else self.trace
            if former is self.trace:
                return review_workers(stored, now, workers, tolerance, note)
            found = find_workers(former, meter_of(former))
            chosen = [each for each in found if name_matches(window_of(each), worker)]
            then = snapshot_of(chosen, former if worker is None else None, tuple)
            judged = review_workers(stored, then, chosen, tolerance, note)
            return version_1.on_former_estimate(judged, renewed=now.figures)

        kind = f"workers-{worker}" if worker else "workers"
        key = self._check_log.baseline_key(kind, name, now.figures)
        enforce_snapshot(self._check_log, key, self.trace, now, tolerance, review)

    def _select(self, check: str, pattern: str | None) -> list[Worker]:
        __tracebackhide__ = True
        if not self.trace.calls:
            self._check_log.enforce(nothing_measured(check))
        needed: Missing = "tools" if check == "assert_tools" else "messages"
        if unseen := check_shown(check, self.trace.calls, needed):
            self._check_log.enforce(unseen)
        chosen = [worker for worker in self.workers if name_matches(window_of(worker), pattern)]
        if not chosen:
            names = ", ".join(plain(worker.name) for worker in self.workers) or "none"
            wanted = "was found" if pattern is None else f"matches {pattern!r}: there are {names}"
            self._check_log.enforce(Check(check, "failed", f"no worker {wanted}"))
        return chosen

    def _enforce(
        self,
        check: str,
        workers: Sequence[Worker],
        found: Iterable[str],
        held: str,
        *,
        reply: bool = False,
        advice: str = "",
        crossed: Worker | None = None,
    ) -> None:
        """With `reply`, the check rests on what the workers said, which may be out of date.

        `crossed` is the worker whose answer a failure would be about.
        """
        __tracebackhide__ = True
        first, *others = [*found] or [""]
        if first:
            if len(others) > _SHOWN_FAULTS:
                others[_SHOWN_FAULTS:] = [f"and {len(others) - _SHOWN_FAULTS:,} more"]
            detail = ["\n".join(others), advice, _table(workers), f"To fix: {_LEVERS[check]}."]
            place = where_it_crosses(crossed) if crossed else None
            self._check_log.enforce(
                Check(check, "failed", first, "\n\n".join(filter(None, detail)), place=place)
            )
        change = next(filter(None, map(checks.changed_instructions, workers)), None)
        if reply and change:
            self._check_log.not_judged(check, change)
        else:
            self._check_log.enforce(
                Check(check, "passed", f"{counted(len(workers), 'worker')}: {held}")
            )


def describe_run(run: OrchestratedRun) -> OrchestrationData:
    lead = run.orchestrator
    data: OrchestrationData = {
        "orchestrator": plain(lead.name) if lead else None,
        "orchestrator_peak": lead.peak if lead else 0,
        "orchestrator_spent": lead.spent if lead else 0,
        "source": run.trace.source,
        "workers": [
            {
                "name": plain(worker.name),
                "inside": worker.inside,
                "spent": worker.spent,
                "crossing": worker.crossing,
                "leaked": worker.leaked,
                "tool_calls": worker.tool_calls,
            }
            for worker in run.workers
        ],
    }
    if footprint := describe_footprint([run.trace]):
        data["footprint"] = footprint
    return data


def _table(workers: Sequence[Worker]) -> str:
    shown = sorted(workers, key=lambda worker: -worker.crossing)[:_SHOWN_FAULTS]
    rows = [[w.name, w.inside, w.spent, w.crossing, w.leaked, w.tool_calls] for w in shown]
    return table(rows, ["worker", "inside", "spent", "crossing", "leaked", "tool calls"])


def _bounds(name: str, given: Any) -> Bounds | None:
    __tracebackhide__ = True
    match given:
        case None:
            return None
        case (low, high) if 0 <= to_float(low) <= to_float(high):
            return low, high
    raise UsageError(f"{name} takes (lowest, highest), not {given!r}")

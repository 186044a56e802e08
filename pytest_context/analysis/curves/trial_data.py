"""A curve's trials as the plain data that the HTML page reads."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_context.analysis.budget.trace_data import TraceDescriber
from pytest_context.analysis.curves.curve import Curve, design_of
from pytest_context.analysis.curves.point import (
    Point,
    TrialResult,
    case_key,
    cause_of,
    change_in,
    output_text,
)
from pytest_context.checks import Place
from pytest_context.explorer_data import TrialData
from pytest_context.windows.main_window import main_calls

_MOST_TRIALS_A_POINT = 200


def describe_trials(
    curves: Sequence[Curve], describer: TraceDescriber
) -> list[list[list[TrialData]]]:
    listed = [[_lowest_first(point) for point in curve.points] for curve in curves]
    cases = [{case.key: i for i, case in enumerate(design_of(c).plan.cases)} for c in curves]
    queue = [
        (_score(trial), rank, trial, positions.get(case_key(trial)))
        for points, positions in zip(listed, cases, strict=True)
        for trials in points
        for rank, trial in enumerate(trials)
    ]
    # The describer stops when it is full, so failures go first, and then each point has its turn.
    queue.sort(key=lambda entry: (entry[0] >= 1, entry[1]))
    described = {trial: _describe(trial, case, describer) for _, _, trial, case in queue}
    return [[[described[trial] for trial in trials] for trials in points] for points in listed]


def _lowest_first(point: Point) -> list[TrialResult]:
    return sorted(point.trials, key=_score)[:_MOST_TRIALS_A_POINT]


def _score(trial: TrialResult) -> float:
    """A projected trial has none, and ranks with the lowest."""
    return 0.0 if change_in(trial) is not None else trial.score


def _describe(trial: TrialResult, case: int | None, describer: TraceDescriber) -> TrialData:
    cause, stale = cause_of(trial), change_in(trial)
    # A projected trial opens at what has changed in it.
    answered = next(reversed(main_calls(trial.trace)), None) if stale is None else None
    opening = cause.call if cause and cause.call else answered
    trace = describer.describe(trial.trace.windows, place=Place(opening) if opening else None)
    return {
        "case": case,
        "repeat": trial.repeat,
        "score": trial.score if stale is None else None,
        "failure": cause.failure if cause else None,
        "reason": describer.text(cause.sentence if cause else stale or ""),
        "output": describer.text(output_text(trial)),
        "tokens": trial.trace.total_tokens,
        "peak": trial.trace.peak,
        # The call that answered need not be the one at fault.
        "trace": trace and {**trace, "failure_about": ""},
    }

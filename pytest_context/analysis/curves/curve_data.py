"""A curve as the plain data that reports read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.analysis.budget.footprint import describe_footprint
from pytest_context.analysis.curves.curve import Curve, design_of
from pytest_context.analysis.curves.design import Case
from pytest_context.analysis.curves.point import (
    Point,
    TrialResult,
    calls_of,
    case_key,
    cause_of,
    check_log_of,
    first_change,
    is_measured,
    trials_of,
)
from pytest_context.analysis.curves.score_checks import describe_elbow
from pytest_context.analysis.curves.statistics import standard_error
from pytest_context.trace import exchange_of, weakest_source
from pytest_context.wording import clipped, plain

if TYPE_CHECKING:
    from pytest_context.results import CurveData, PointData, ScoresData

_LONGEST_NAME = 200


def describe_curve(curve: Curve) -> CurveData:
    design = design_of(curve)
    calls = [call for point in curve.points for call in calls_of(point)]
    # A refused request is estimated, but adds nothing to the tokens that a curve shows.
    calls = [call for call in calls if not exchange_of(call).overflowed] or calls
    data: CurveData = {
        "name": design.name,
        "unit": design.plan.unit,
        "filler": design.filler,
        "seed": design.plan.seed,
        "source": weakest_source(calls),
        "points": [_describe_point(point) for point in curve.points],
        "elbow": None,
    }
    if footprint := describe_footprint([trial.trace for trial in trials_of(curve.points)]):
        data["footprint"] = footprint
    if design.plan.cases:
        data["cases"] = _describe_cases(curve.points, design.plan.cases)
    if first_change(curve.points) is None:
        if metrics := _describe_metrics(curve):
            data["metrics"] = metrics
        found = curve.elbow
        data["elbow"] = {
            "last_good": found.last_good,
            "first_bad": found.first_bad,
            "summary": describe_elbow(curve.points, design),
        }
    return data


def _describe_point(point: Point) -> PointData:
    scores = point.scores if first_change([point]) is None else []
    windows = [window for trial in point.trials for window in trial.trace.windows]
    worker_tokens = sum(window.spent for window in windows if window.parent is not None)
    data: PointData = {
        "length": point.length,
        "score": fmean(scores) if scores else None,
        "scores": scores,
        "standard_error": standard_error(scores),
        "trials": len(point.trials),
        "overflows": point.overflows,
        "tokens": point.tokens,
        "worker_tokens": worker_tokens if is_measured(point) else None,
        "peak": point.peak,
        "seconds": point.seconds,
        "dollars": point.cost,
    }
    if scores:
        data["failures"] = dict(_failures(point.trials))
    return data


def _failures(trials: Iterable[TrialResult]) -> Counter[str]:
    return Counter(cause.failure for cause in map(cause_of, trials) if cause)


def _describe_cases(points: Sequence[Point], cases: Sequence[Case]) -> list[ScoresData]:
    groups: defaultdict[tuple[str, int], list[TrialResult]] = defaultdict(list)
    for trial in trials_of(points):
        groups[case_key(trial), trial.length].append(trial)
    store_text = check_log_of(points[0].trials[0]).store_text
    described: list[ScoresData] = []
    for number, case in enumerate(cases, 1):
        own = [Point(point.length, groups[case.key, point.length]) for point in points]
        judged = [point if point.trials and not first_change([point]) else None for point in own]
        counts = (_failures(point.trials if point else ()) for point in judged)
        name = str(case.name)
        described.append(
            {
                "name": _shortened(name) if store_text or _is_id(name) else f"case {number}",
                "scores": [point.score if point else None for point in judged],
                "failures": [max(each, key=each.__getitem__, default=None) for each in counts],
            }
        )
    return described


def _describe_metrics(curve: Curve) -> list[ScoresData]:
    described: list[ScoresData] = []
    for name, own in curve.by_metric.items():
        scores = {point.length: point.score for point in own.points}
        by_length = [scores.get(point.length) for point in curve.points]
        described.append({"name": _shortened(name), "scores": by_length})
    return described


def _is_id(name: str) -> bool:
    """`q17` or `0.25`. Any other name may be a question's own text."""
    return name.isascii() and len(name.split()) == 1


def _shortened(name: str) -> str:
    """Redacted whole, since part of a secret may not be recognised."""
    return clipped(plain(name), _LONGEST_NAME)

"""A curve as the plain data that reports read."""

from __future__ import annotations

from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.analysis.curves.curve import Curve, design_of
from pytest_context.analysis.curves.point import Point, calls_of, first_change, is_measured
from pytest_context.analysis.curves.score_checks import describe_elbow
from pytest_context.analysis.curves.statistics import standard_error
from pytest_context.trace import Trace, exchange_of

if TYPE_CHECKING:
    from pytest_context.results import CurveData, PointData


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
        "source": Trace(calls, []).source,
        "points": [_describe_point(point) for point in curve.points],
        "elbow": None,
    }
    if first_change(curve.points) is None:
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
    return {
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

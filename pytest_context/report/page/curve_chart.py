"""Where a chart of curves puts things, in percent from its left and from its top."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from pytest_context.report.numbers import whole
from pytest_context.results import CurveData, ElbowData, PointData

_MARGIN = 6
# Lengths that span this factor are set on a logarithmic scale.
_WIDE_RANGE = 20
# The share of a phone's width that one character of a label takes.
_CHARACTER = 3


class Mark(NamedTuple):
    top: float
    series: int
    has_overflows: bool


class Column(NamedTuple):
    """One length. It is a button as tall as the chart, which holds each curve's point."""

    length: int
    left: float
    width: float
    # Empty where it would run into the label before it.
    label: str
    description: str
    marks: list[Mark]


class Series(NamedTuple):
    legend: str
    # The `points` of an SVG polyline and polygon, for each run of lengths that have a score.
    lines: list[str]
    bands: list[str]
    # The left edge and the width of the lengths between which quality falls.
    elbow: tuple[float, float] | None


class CurveChart(NamedTuple):
    series: list[Series]
    columns: list[Column]
    unit: str
    caption: str


def lay_out(curves: Sequence[tuple[str, CurveData]]) -> CurveChart:
    points = [point for _, curve in curves for point in curve["points"]]
    lengths = sorted({point["length"] for point in points})
    place = _scale(lengths)
    caption = "The mean score by length."
    if any(point["standard_error"] for point in points):
        caption += " A band is one standard error."
    if any(point["overflows"] for point in points):
        caption += " A cross marks overflows."
    if any(point["score"] is None for point in points):
        caption += " A length with no point was not judged."
    series = [_series(name, curve, place) for name, curve in curves]
    return CurveChart(series, _columns(curves, lengths, place), curves[0][1]["unit"], caption)


def _scale(lengths: Sequence[int]) -> Callable[[int], float]:
    least = min(filter(None, lengths), default=1)
    is_logarithmic = max(lengths, default=0) > _WIDE_RANGE * least

    def value(length: int) -> float:
        return math.log1p(length / least) if is_logarithmic else length

    def place(length: int) -> float:
        first, last = value(lengths[0]), value(lengths[-1])
        share = (value(length) - first) / (last - first) if last > first else 0.5
        return round(_MARGIN + share * (100 - 2 * _MARGIN), 2)

    return place


def _top(score: float) -> float:
    return round(100 * (1 - min(max(score, 0), 1)), 1)


def _series(name: str, curve: CurveData, place: Callable[[int], float]) -> Series:
    def at(point: PointData, errors: int) -> str:
        score = (point["score"] or 0) + errors * (point["standard_error"] or 0)
        return f"{place(point['length'])},{_top(score)}"

    # No line is drawn through a length that was not judged.
    groups = groupby(curve["points"], key=lambda point: point["score"] is not None)
    runs = [list(run) for is_judged, run in groups if is_judged]
    words, bracket = _elbow(curve["elbow"])
    return Series(
        name + words,
        [" ".join(at(point, 0) for point in run) for run in runs],
        [" ".join([*(at(p, 1) for p in run), *(at(p, -1) for p in run[::-1])]) for run in runs],
        (place(bracket[0]), round(place(bracket[1]) - place(bracket[0]), 2)) if bracket else None,
    )


def _elbow(elbow: ElbowData | None) -> tuple[str, tuple[int, int] | None]:
    if elbow is None or elbow["last_good"] is None:
        return "", None
    if elbow["first_bad"] is None:
        return ": no elbow", None
    good, bad = elbow["last_good"], elbow["first_bad"]
    return f": elbow between {whole(good)} and {whole(bad)} (dashed)", (good, bad)


def _columns(
    curves: Sequence[tuple[str, CurveData]], lengths: Sequence[int], place: Callable[[int], float]
) -> list[Column]:
    by_length = [{point["length"]: point for point in curve["points"]} for _, curve in curves]
    lefts = [-math.inf, *map(place, lengths), math.inf]
    columns, taken = [], -math.inf
    for before, left, after, length in zip(lefts, lefts[1:], lefts[2:], lengths, strict=False):
        half = _CHARACTER * (len(whole(length)) + 1) / 2
        label = whole(length) if left - half >= taken else ""
        taken = left + half if label else taken
        marks, scores = [], []
        for series, (name, _) in enumerate(curves):
            if point := by_length[series].get(length):
                score = point["score"]
                scores.append(
                    f"{name} {'was not judged' if score is None else f'scores {score:.2f}'}"
                )
                if score is not None:
                    marks.append(Mark(_top(score), series, bool(point["overflows"])))
        width = round(min(left - before, after - left, 2 * _MARGIN), 2)
        description = f"Length {whole(length)}: {', '.join(scores)}"
        columns.append(Column(length, left, width, label, description, marks))
    return columns

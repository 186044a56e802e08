"""What lies behind a curve's mean scores: its failures, its cases and its metrics.

A heat map of over 24 rows shows 20, in their given order. Where all are named by numbers from 0 to
1, they are depths, and are picked evenly. Otherwise those that fall furthest from a shorter length
come first, and then the lowest.

Example: of 500 cases, 3 break at the longest length and 40 always fail. It shows the 3, and the
first 17 of the 40.
"""

from collections.abc import Sequence
from itertools import accumulate, zip_longest

from pytest_context.report import numbers
from pytest_context.report.outline import Cell, Element, HeatMap, HeatRow, Note, Section, Table
from pytest_context.results import CurveData, PointData, ScoresData
from pytest_context.validation import TIE
from pytest_context.wording import counted

MEANINGS = {
    "overflow": "a request did not fit in the context window.",
    "cut off": "the provider stopped the reply, or read only part of the request.",
    "repeating": "the model kept making one tool call, or saying the same words.",
    "not retrieved": "a document given to `trial.mix` never reached the model.",
    "dropped": "a needed document reached the model, but was gone by the last call.",
    "ignored": "the last call held every needed document, but the answer fell short.",
    "unknown": "the trace shows no cause.",
}
_LETTERS = {kind: kind[0] for kind in MEANINGS if kind != "unknown"}
# More columns of failures do not fit in a terminal.
_MOST_KINDS = 5
_MOST_ROWS, _TELLING_ROWS = 24, 20


def score_sections(curve: CurveData, shown: Sequence[PointData]) -> list[Section]:
    """For the lengths that are `shown`."""
    name = curve["name"]
    return [
        Section(f"Failures of {name}", _failures(shown)),
        Section(f"Cases of {name}", _heat_map("case", curve.get("cases", []), curve, shown)),
        Section(f"Metrics of {name}", _heat_map("metric", curve.get("metrics", []), curve, shown)),
    ]


def _failures(points: Sequence[PointData]) -> list[Element]:
    counts = [point.get("failures") for point in points]
    kinds = [kind for kind in MEANINGS if any(each and each.get(kind) for each in counts)]
    if not kinds:
        return []
    elements: list[Element] = [Note("How many trials scored under 1, and why.")]
    for start in range(0, len(kinds), _MOST_KINDS):
        some = kinds[start : start + _MOST_KINDS]
        rows = [
            [numbers.whole(point["length"]), *(_count(each, kind) for kind in some)]
            for point, each in zip(points, counts, strict=True)
        ]
        elements.append(Table(["length", *some], rows, labels=0))
    return elements + [Note(MEANINGS[kind], tag=f"{kind}:") for kind in kinds]


def _count(failures: dict[str, int] | None, kind: str) -> str:
    return numbers.whole(None if failures is None else failures.get(kind, 0))


def _heat_map(
    noun: str, series: Sequence[ScoresData], curve: CurveData, shown: Sequence[PointData]
) -> list[Element]:
    lengths = {point["length"] for point in shown}
    places = [i for i, point in enumerate(curve["points"]) if point["length"] in lengths]
    rows = [_row(number, each, places) for number, each in enumerate(series, 1)]
    if not any(cell.score is not None for row in rows for cell in row.cells):
        return []
    telling, remark = _telling_rows(rows, noun)
    columns = [numbers.whole(curve["points"][place]["length"]) for place in places]
    elements: list[Element] = [
        Note(f"The mean score of each {noun}, by length in {curve['unit']}."),
        HeatMap(noun, columns, telling, rows if remark else ()),
    ]
    marks = {cell.mark for row in rows for cell in row.cells}
    if key := [f"{letter}={kind}" for kind, letter in _LETTERS.items() if letter in marks]:
        elements.append(Note(f"A letter gives the most common failure: {', '.join(key)}."))
    return elements + ([Note(remark)] if remark else [])


def _row(number: int, series: ScoresData, places: Sequence[int]) -> HeatRow:
    pairs = zip_longest(series["scores"], series.get("failures", []))
    cells = dict(enumerate(Cell(score, _LETTERS.get(kind or "", "")) for score, kind in pairs))
    return HeatRow(number, series["name"], [cells.get(place, Cell(None)) for place in places])


def _telling_rows(rows: Sequence[HeatRow], noun: str) -> tuple[Sequence[HeatRow], str]:
    """The rows to show, and a sentence about the others."""
    if len(rows) <= _MOST_ROWS:
        return rows, ""
    if all(_is_depth(row.name) for row in rows):
        spread = numbers.spread(len(rows), _TELLING_ROWS)
        picked = [row for place, row in enumerate(rows) if place in spread]
        return picked, f"Shown: {len(picked)} of {len(rows):,} {noun}s, evenly spaced."
    flawed = [row for row in rows if min(_scores(row)) < 1 - TIE]
    if not flawed:
        return [], f"All {len(rows):,} {noun}s have a full score at each of these lengths."
    ranked = sorted(flawed, key=lambda row: (-_fall(row), sum(_scores(row))))
    picked = sorted(ranked[:_TELLING_ROWS], key=lambda row: row.number)
    remark = f"Shown: {len(picked)} of {len(rows):,} {noun}s"
    if len(picked) == len(flawed):
        return picked, f"{remark}. The rest have a full score at each of these lengths."
    more = counted(len(flawed) - len(picked), f"more {noun}")
    return picked, (
        f"{remark}, those that fall furthest or score lowest. "
        f"`--context-json` has them all, including {more} without a full score."
    )


def _scores(row: HeatRow) -> list[float]:
    return [cell.score for cell in row.cells if cell.score is not None] or [1.0]


def _fall(row: HeatRow) -> float:
    scores = _scores(row)
    return max(best - now for best, now in zip(accumulate(scores, max), scores, strict=True))


def _is_depth(name: str) -> bool:
    try:
        return 0 <= float(name) <= 1
    except ValueError:
        return False

"""A curve's thresholds: its elbow and its scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean

from pytest_context.analysis.curves import elbow as elbows
from pytest_context.analysis.curves.case_falls import CaseFalls, of_cases, scores_by_case
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.elbow import Elbow, Threshold
from pytest_context.analysis.curves.point import Point, is_measured, metrics_of, tokens_per_trial
from pytest_context.analysis.curves.statistics import Scores, margin
from pytest_context.analysis.curves.worst_trial import worst_trial
from pytest_context.checks import Check
from pytest_context.validation import TIE
from pytest_context.wording import counted, excerpt, table

TOO_FEW = "too few repeats to tell from noise"
ADD_REPEATS = "Add repeats to be sure"
_MORE_TRIALS = "Raise repeats= or max_repeats=, or pass deterministic=True if scores never vary."


@dataclass(frozen=True)
class Finding:
    """A check, and whether more trials could overturn it."""

    check: Check
    within_noise: bool

    @classmethod
    def of(cls, name: str, held: bool, headline: str, detail: str, noise: str) -> Finding:
        if noise:
            headline, detail = f"{headline} ({noise})", f"{detail}\n\n{_MORE_TRIALS}"
        check = Check(name, "passed" if held else "failed", headline, "" if held else detail)
        return cls(check, bool(noise))


def scores_of(points: Sequence[Point]) -> Scores:
    __tracebackhide__ = True
    return {point.length: point.scores for point in points}


def beside(value: float, limit: float) -> str:
    """`value` with enough decimals to show which side of `limit` it is on."""
    digits = 2
    while digits < 9 and abs(value - limit) > TIE:
        if (round(value, digits) - limit) * (value - limit) > 0:
            break
        digits += 1
    return f"{value:.{digits}f}"


def describe_elbow(points: Sequence[Point], design: Design) -> str:
    """The elbow in words, with its uncertainty."""
    scores = scores_of(points)
    elbow = elbows.locate(scores, design.threshold)
    hedge = doubt = ""
    if not design.plan.deterministic:
        span = elbows.plausible(scores, design.threshold, paired=_is_paired(design))
        if span is None:
            doubt = " There are too few repeats to be sure."
        elif span[0] != span[1]:
            hedge, doubt = ", probably,", f" {ADD_REPEATS}."
    if elbow.last_good is None:
        where = f"{design.at(elbow.first_bad or 0)}, the shortest length tried"
        return f"Quality already fails at {where}.{doubt}"
    holds = f"Quality holds to {design.at(elbow.last_good)}"
    if elbow.first_bad is None:
        return f"{holds}, the longest length tried.{doubt}"
    return f"{holds}{hedge} and has fallen by {elbow.first_bad:,}.{doubt}"


def check_elbow(
    points: Sequence[Point], design: Design, at_least: float, threshold: Threshold
) -> Finding:
    def holds(elbow: Elbow) -> bool:
        return elbow.last_good is not None and elbow.last_good >= at_least

    scores = scores_of(points)
    elbow, smoothed = elbows.locate(scores, threshold), elbows.fit(scores)
    noise = ""
    if not design.plan.deterministic:
        span = elbows.plausible(scores, threshold, paired=_is_paired(design))
        if span is None:
            noise = TOO_FEW
        elif len({holds(span[0]), holds(elbow), holds(span[1])}) > 1:
            noise = _span_words(*span, design)

    headline = f"{_elbow_words(elbow, design)}, required at least {at_least:,.10g}"
    rows = _score_table(points, design, smoothed)
    if elbow.first_bad is None:
        return Finding.of("assert_elbow", True, headline, rows, noise)
    place = list(scores).index(elbow.first_bad)
    broken = points[place]
    if elbow.last_good is None:
        headline += f": the score there is {beside(broken.score, threshold.floor or 0)}"
        headline += f", under the floor of {threshold.floor:g}" if threshold.floor else ""
    else:
        level = threshold.level(smoothed[0])
        headline += (
            f": the score falls from {smoothed[0]:.2f} to {beside(smoothed[place], level)}, "
            f"under {beside(level, smoothed[place])}"
        )
    headline += _cause(broken)
    if holds(elbow):
        return Finding.of("assert_elbow", True, headline, rows, noise)
    falls = _falls_since_shortest(points, broken, design)
    parts = [rows, falls.table(), worst_trial(falls.worst_trials(points), design)]
    detail = "\n\n".join(filter(None, parts))
    return Finding.of("assert_elbow", False, headline + falls.phrase("broke"), detail, noise)


def check_score(points: Sequence[Point], design: Design, at_least: float) -> Finding:
    failing = [point for point in points if point.score < at_least - TIE]
    worst = min(points, key=lambda point: point.score)
    margins = {point: 0 if design.plan.deterministic else margin(point.scores) for point in points}
    close = [point for point in points if abs(point.score - at_least) < margins[point] - TIE]
    # One clear failure settles the matter; a pass needs every point to be clear.
    deciding = (failing if set(failing) <= set(close) else []) if failing else close
    noise = ""
    if deciding and at_least > 0:
        too_few = any(margins[point] == inf for point in deciding)
        lengths = (point.length for point in deciding)
        noise = TOO_FEW if too_few else f"within noise at {design.at(*lengths)}"

    headline = (
        f"{'score' if failing else 'lowest score'} {beside(worst.score, at_least)} "
        f"at {design.at(worst.length)}, required at least {at_least:g}"
    )
    if others := [point.length for point in failing if point is not worst]:
        headline += f", also missed at {design.at(*others)}"
    detail = ""
    if failing:
        headline += _cause(worst) + _cases_under(worst, design, at_least)
        detail = f"{_score_table(points, design)}\n\n{worst_trial(worst.trials, design)}"
    return Finding.of("assert_score", not failing, headline, detail, noise)


def _is_paired(design: Design) -> bool:
    """A search runs more repeats at some lengths than at others."""
    return len(design.plan.cases) > 1 and design.search_high is None


def _falls_since_shortest(points: Sequence[Point], broken: Point, design: Design) -> CaseFalls:
    scores, shortest = scores_by_case(points), points[0].length
    start = {key: {broken.length: case[shortest]} for key, case in scores.items()}
    return CaseFalls(design, start, scores, [broken.length])


def _cases_under(point: Point, design: Design, at_least: float) -> str:
    means = {key: fmean(case[point.length]) for key, case in scores_by_case([point]).items()}
    under = [case for case in design.plan.cases if means[case.key] < at_least - TIE]
    return of_cases(sorted(under, key=lambda case: means[case.key]), len(means), "miss it")


def _elbow_words(elbow: Elbow, design: Design) -> str:
    if elbow.first_bad is None:
        return f"no elbow up to {design.at(elbow.last_good or 0)}"
    if elbow.last_good is None:
        return f"elbow undefined, as quality already fails at {design.at(elbow.first_bad)}"
    return f"elbow between {design.at(elbow.last_good, elbow.first_bad)}"


def _span_words(earliest: Elbow, latest: Elbow, design: Design) -> str:
    low, high = earliest.last_good, latest.last_good
    if high is None:
        return "within noise: quality may fail at every length"
    if low == high:
        return f"within noise: quality may hold to {design.at(high)}"
    worst = "fail at every length" if low is None else f"hold only to {design.at(low)}"
    return f"within noise: quality may {worst}, or hold to {high:,}"


def _cause(point: Point) -> str:
    """What is known about why a point scores low."""
    if point.overflows:
        return f"; {point.overflows} of {counted(len(point.trials), 'trial')} overflowed"
    criteria = defaultdict(list)
    for trial in point.trials:
        for name, score in metrics_of(trial).items():
            criteria[name].append(score)
    if not criteria:
        return ""
    score, name = min((fmean(scores), name) for name, scores in criteria.items())
    return f"; weakest is {excerpt(name, 40)} at {score:.2f}"


def _score_table(points: Sequence[Point], design: Design, smoothed: Sequence[float] = ()) -> str:
    columns: dict[str, list[object]] = {
        design.plan.unit or "length": [point.length for point in points],
        "score": [f"{point.score:.2f}" for point in points],
    }
    if any(abs(point.score - value) > TIE for point, value in zip(points, smoothed, strict=False)):
        columns["smoothed"] = [f"{value:.2f}" for value in smoothed]
    if any(len(point.trials) > 1 for point in points):
        columns["range"] = [f"{min(p.scores):.2f}-{max(p.scores):.2f}" for p in points]
    columns["trials"] = [len(point.trials) for point in points]
    if any(point.overflows for point in points):
        columns["overflows"] = [point.overflows for point in points]
    if any(is_measured(point) for point in points):
        columns["tokens/trial"] = [round(tokens_per_trial(point) or 0) for point in points]
        columns["peak"] = [point.peak or 0 for point in points]
    return table(zip(*columns.values(), strict=True), list(columns), labels=0)

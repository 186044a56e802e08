"""A curve against its baseline.

Tokens and scores are stored apart. A projected run can then update the tokens, which it does
measure, and accepting dearer trials does not replace the reviewed scores.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.analysis.budget.baseline import models_called
from pytest_context.analysis.curves import regression
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import Point, calls_of, first_change, repeats_of
from pytest_context.analysis.curves.regression import FEWEST_REPEATS, RULED_OUT, Regression
from pytest_context.analysis.curves.score_checks import scores_of
from pytest_context.analysis.curves.statistics import Scores
from pytest_context.analysis.curves.token_baseline import TrialTokens
from pytest_context.analysis.curves.token_checks import NO_CALLS, NO_CALLS_ADVICE
from pytest_context.checks import Check, CheckLog, Measurement, Review, Stored
from pytest_context.errors import ContextRegression, UsageError
from pytest_context.validation import TIE
from pytest_context.wording import counted, table

if TYPE_CHECKING:
    from pytest_context.content import Json
    from pytest_context.results import ChangeData, Outcome

_NAME = "assert_no_regression"
_DECIMALS = 4


class _Undecided(Exception):
    """There is no verdict yet: it takes more trials, or one that was added is stale."""


@dataclass(frozen=True)
class BaselineGate:
    design: Design
    check_log: CheckLog
    # The points so far. `add_trials_until` adds to them, and says whether its condition was met.
    points: Callable[[], list[Point]]
    add_trials_until: Callable[[Callable[[], bool]], bool]

    def enforce(self, quality: bool, growth: float | None) -> None:
        __tracebackhide__ = True
        _require_judgeable(self.design, quality, growth)
        try:
            if growth is not None:
                self._enforce_tokens(growth, alone=not quality)
        except ContextRegression as dearer:
            # A change that costs tokens often costs quality too, and one run should show both.
            if quality and not self._is_stale():
                try:
                    self._enforce_scores()
                except ContextRegression as worse:
                    if str(worse) != str(dearer):
                        dearer.add_note(f"\n{worse}")
            raise
        if quality:
            self._enforce_scores()

    def _is_stale(self) -> bool:
        return first_change(self.points()) is not None

    def _enforce_tokens(self, growth: float, *, alone: bool) -> None:
        __tracebackhide__ = True
        tokens = TrialTokens(self.points(), self.design, growth)
        if alone and not tokens.figures:
            headline = f"tokens not measured: {NO_CALLS}"
            self.check_log.enforce(Check(_NAME, "failed", headline, NO_CALLS_ADVICE))
        experiment = _experiment(self.points(), self.design)
        self.check_log.enforce_baseline(
            f"tokens-{self.design.key}",
            Measurement(experiment, tokens.figures, tokens.review, tokens.texts),
        )

    def _enforce_scores(self) -> None:
        __tracebackhide__ = True
        self.add_trials_until(lambda: repeats_of(self.points()) >= FEWEST_REPEATS)
        # Trials are added between looks, so a system's own error cannot pass for a bad baseline.
        if not self.add_trials_until(partial(self._look, last=False)):
            self._look(last=True)

    def _look(self, *, last: bool) -> bool:
        """Enforce the baseline of scores. False if that takes more trials."""
        __tracebackhide__ = True
        if not self._is_stale():
            with suppress(_Undecided):
                experiment = _experiment(self.points(), self.design)
                judge = partial(_review_scores, self.points(), self.design, last)
                self.check_log.enforce_baseline(
                    f"scores-{self.design.key}", Measurement(experiment, self._score_figures, judge)
                )
                return True
        if (change := first_change(self.points())) is not None:
            self.check_log.not_judged(f"{_NAME} (quality)", change)
        return change is not None

    def _score_figures(self) -> Json:
        """A line for each length. A baseline serves many runs, so it gets `max_repeats`."""
        __tracebackhide__ = True
        if self.add_trials_until(self._is_stale):
            raise _Undecided
        rounded = _rounded(self.points())
        return {"scores": {str(n): " ".join(f"{s:g}" for s in rounded[n]) for n in rounded}}


def _require_judgeable(design: Design, quality: bool, growth: float | None) -> None:
    __tracebackhide__ = True
    if design.plan.seed is None:
        raise UsageError("a curve from scores has no baseline: use regression_from(other_curve)")
    if design.search_high is not None:
        raise UsageError("a search picks its own lengths, so it has no baseline: gate a sweep")
    if not quality and growth is None:
        raise UsageError("with quality=False and growth=None there is nothing to judge")
    if quality and not design.plan.deterministic and design.plan.max_repeats < FEWEST_REPEATS:
        raise UsageError(
            f"judging quality takes at least four repeats, not {design.plan.max_repeats}: raise "
            "repeats=, or pass deterministic=True to the sweep if its scores never vary, "
            "or quality=False to gate tokens alone"
        )


def _experiment(points: list[Point], design: Design) -> Json:
    return {
        "lengths": [point.length for point in points],
        "unit": design.plan.unit,
        "seed": design.plan.seed,
        "filler": design.filler_fingerprint,
        **models_called(call for point in points for call in calls_of(point)),
    }


def _rounded(points: list[Point]) -> Scores:
    scores = scores_of(points)
    return {length: [round(score, _DECIMALS) for score in scores[length]] for length in scores}


def _parse_scores(line: str) -> list[float]:
    scores = [float(word) for word in line.split()]
    if not scores or not all(0 <= score <= 1 for score in scores):
        raise ValueError(f"not a line of scores: {line!r}")
    return scores


def _review_scores(points: list[Point], design: Design, last_look: bool, stored: Stored) -> Review:
    """Nothing is `lowered`: to keep the luckiest scores of many runs would fail the usual ones."""
    new = _rounded(points)
    old = {length: _parse_scores(stored.figures["scores"][str(length)]) for length in new}
    # The same seeds gave the same scores, as in any exact replay of a longer baseline.
    same = all(old[length][: len(scores)] == scores for length, scores in new.items())
    if not (same or design.plan.deterministic) and min(map(len, old.values())) < FEWEST_REPEATS:
        headline = "baseline not comparable: it has fewer than the four repeats that a test takes"
        return Review(Check(_NAME, "failed", headline))
    looks = max(1, sum(step >= FEWEST_REPEATS for step in design.plan.schedule))
    judge = partial(
        regression.judge,
        deterministic=design.plan.deterministic,
        alpha=regression.significance(looks),
    )
    result = judge(new if same else old, new)
    if result.verdict == "inconclusive" and not last_look:
        raise _Undecided

    means = {length: (fmean(old[length]), fmean(new[length])) for length in old}
    changes: list[ChangeData] = [
        {"figure": f"score at {design.at(n)}", "old": round(was, 3), "new": round(now, 3)}
        for n, (was, now) in means.items()
    ]
    if result.verdict == "ok":
        improved = not same and judge(new, old).verdict == "regressed"
        check = Check(_NAME, "passed", _holds(result, same), changes=changes)
        return Review(check, is_outdated=improved, renewed=stored.figures)
    rows = [
        [n, f"{was:.2f}", f"{now:.2f}", f"{now - was:+.2f}", f"{len(old[n])} and {len(new[n])}"]
        for n, (was, now) in means.items()
    ]
    detail = table(rows, [design.plan.unit, "baseline", "now", "change", "trials"], labels=0)
    outcome: Outcome = "failed"
    headline = _fall(points, design, result, means)
    if result.verdict == "inconclusive":
        outcome, headline = "inconclusive", _doubt(points, design, result, headline)
    return Review(Check(_NAME, outcome, headline, detail, changes))


def _holds(result: Regression, same: bool) -> str:
    if same:
        return "quality holds: the scores are the baseline's"
    if result.p_value is None:
        return "quality holds: no score has fallen by 0.1"
    return f"quality holds: a fall of {RULED_OUT} at the longer lengths is ruled out"


def _fall(
    points: list[Point], design: Design, result: Regression, means: dict[int, tuple[float, float]]
) -> str:
    was, now = (fmean(means[length][side] for length in result.lengths) for side in (0, 1))
    evidence = "limit 0.1" if result.p_value is None else f"p = {result.p_value:.2g}"
    overflows = sum(point.overflows for point in points if point.length in result.lengths)
    return f"score fell {was:.2f} -> {now:.2f} at {design.at(*result.lengths)} ({evidence})" + (
        f"; {counted(overflows, 'trial')} overflowed" if overflows else ""
    )


def _doubt(points: list[Point], design: Design, result: Regression, fall: str) -> str:
    seen = fall if result.fall > TIE and result.p_value else f"it may have fallen by {RULED_OUT}"
    return (
        f"quality of {design.name} is inconclusive: {seen}, which is within noise with "
        f"{counted(repeats_of(points), 'repeat')}; raise repeats= or max_repeats="
    )

"""A curve against its baseline.

Tokens and scores are stored apart. A projected run can then update the tokens, which it does
measure, and accepting dearer trials does not replace the reviewed scores.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from pytest_context.analysis.budget.baseline import models_called
from pytest_context.analysis.curves.case_falls import scores_by_case
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import Point, calls_of, first_change
from pytest_context.analysis.curves.regression import FEWEST_TRIALS
from pytest_context.analysis.curves.score_change import ScoreChange
from pytest_context.analysis.curves.statistics import CaseScores
from pytest_context.analysis.curves.stored_cases import CHECK, StoredCases, stored_form
from pytest_context.analysis.curves.token_baseline import TrialTokens
from pytest_context.analysis.curves.token_checks import NO_CALLS, NO_CALLS_ADVICE
from pytest_context.checks import Check, CheckLog, Measurement, Review, Stored
from pytest_context.errors import ContextRegression, UsageError

if TYPE_CHECKING:
    from pytest_context.content import Json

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
                    if str(worse).partition("\n")[0] != str(dearer).partition("\n")[0]:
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
            self.check_log.enforce(Check(CHECK, "failed", headline, NO_CALLS_ADVICE))
        experiment = _experiment(self.points(), self.design)
        self.check_log.enforce_baseline(
            f"tokens-{self.design.key}",
            Measurement(experiment, tokens.figures, tokens.review, tokens.texts),
        )

    def _enforce_scores(self) -> None:
        __tracebackhide__ = True
        self.add_trials_until(lambda: len(self.points()[0].trials) >= FEWEST_TRIALS)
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
            self.check_log.not_judged(f"{CHECK} (quality)", change)
        return change is not None

    def _score_figures(self) -> Json:
        """A baseline serves many runs, so it gets `max_repeats`."""
        __tracebackhide__ = True
        if self.add_trials_until(self._is_stale):
            raise _Undecided
        return _figures(_rounded(self.points()), self.design)


def _require_judgeable(design: Design, quality: bool, growth: float | None) -> None:
    __tracebackhide__ = True
    if design.plan.seed is None:
        raise UsageError("a curve from scores has no baseline: use regression_from(other_curve)")
    if design.search_high is not None:
        raise UsageError(
            "a search picks its own lengths, so it has no baseline. "
            "Call assert_no_regression on a sweep with fixed lengths="
        )
    if not quality and growth is None:
        raise UsageError("with quality=False and growth=None there is nothing to judge")
    plan = design.plan
    if (
        quality
        and not plan.deterministic
        and plan.max_repeats * plan.trials_per_repeat < FEWEST_TRIALS
    ):
        few = f"repeats, not {plan.max_repeats}"
        if plan.trials_per_repeat > 1:
            few = f"trials at each length, not {plan.extent(plan.max_repeats)}"
        raise UsageError(
            f"judging quality takes at least four {few}. Raise repeats=. If the scores never vary, "
            "pass deterministic=True to the sweep. To gate only tokens, pass quality=False"
        )


def _experiment(points: list[Point], design: Design) -> Json:
    return {
        "lengths": [point.length for point in points],
        "unit": design.plan.unit,
        "seed": design.plan.seed,
        "filler": design.filler_fingerprint,
        **models_called(call for point in points for call in calls_of(point)),
    }


def _rounded(points: list[Point]) -> CaseScores:
    return {
        key: {length: [round(score, _DECIMALS) for score in scores[length]] for length in scores}
        for key, scores in scores_by_case(points).items()
    }


def _figures(scores: CaseScores, design: Design) -> Json:
    """A line for each case and length."""
    lines = {
        key: {"scores": {str(n): " ".join(f"{score:g}" for score in each[n]) for n in each}}
        for key, each in scores.items()
    }
    return stored_form(lines, design)


def _parse_scores(line: str) -> list[float]:
    return [float(word) for word in line.split()]


def _review_scores(points: list[Point], design: Design, last_look: bool, stored: Stored) -> Review:
    """Nothing is `lowered`: to keep the luckiest scores of many runs would fail the usual ones."""
    cases, scores = StoredCases(stored.figures, design), _rounded(points)
    if not cases.shared:
        return cases.not_comparable()
    old = {
        key: {length: _parse_scores(figures["scores"][str(length)]) for length in scores[key]}
        for key, figures in cases.shared.items()
    }
    change = ScoreChange(points, design, old, {key: scores[key] for key in old})
    check = change.check()
    if check.outcome == "inconclusive" and not last_look:
        raise _Undecided
    if check.outcome == "inconclusive":
        check = change.untestable_collapse() or check
    renewed = _figures({**scores, **old}, design)
    is_outdated = check.outcome == "passed" and change.has_improved()
    return cases.amend(Review(check, is_outdated=is_outdated, renewed=renewed))

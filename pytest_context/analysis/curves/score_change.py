"""A curve's scores beside its baseline's: the verdict, in words."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.analysis.curves import regression
from pytest_context.analysis.curves.case_falls import CaseFalls
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import Point, repeats_of
from pytest_context.analysis.curves.regression import FEWEST_TRIALS, RULED_OUT, Regression
from pytest_context.analysis.curves.statistics import MATERIAL, CaseScores
from pytest_context.analysis.curves.stored_cases import CHECK
from pytest_context.analysis.curves.worst_trial import worst_trial
from pytest_context.checks import Check
from pytest_context.validation import TIE
from pytest_context.wording import counted, table

if TYPE_CHECKING:
    from pytest_context.results import ChangeData


class ScoreChange:
    """`old` and `new` have the cases that the baseline and the curve share."""

    def __init__(
        self, points: Sequence[Point], design: Design, old: CaseScores, new: CaseScores
    ) -> None:
        self._points, self._design, self._old, self._new = points, design, old, new
        plan = design.plan
        looks = sum(step * plan.trials_per_repeat >= FEWEST_TRIALS for step in plan.schedule)
        self._alpha = regression.significance(max(1, looks))
        # The same seeds gave the same scores, as in any exact replay of a longer baseline.
        self._same = all(
            old[key][length][: len(scores)] == scores
            for key in new
            for length, scores in new[key].items()
        )
        self._means = {p.length: (_mean(old, p.length), _mean(new, p.length)) for p in points}
        self._result = self._judge(new if self._same else old, new)
        self._falls = CaseFalls(design, old, new, self._result.lengths)

    def check(self) -> Check:
        design, result = self._design, self._result
        is_exact = self._same or design.plan.deterministic
        if not is_exact and min(_trials(self._old, n) for n in self._means) < FEWEST_TRIALS:
            headline = (
                "baseline not comparable: it has fewer than four repeats, "
                "which is too few to judge quality"
            )
            return Check(CHECK, "failed", headline)
        if result.verdict == "ok":
            return Check(CHECK, "passed", self._holds(), changes=self._changes())
        if result.verdict == "regressed":
            headline = self._fall() + self._falls.phrase("broke")
            return Check(CHECK, "failed", headline, self._detail(), self._changes())
        is_seen = result.fall > TIE and result.p_value
        headline = (
            f"quality of {design.name} is inconclusive: "
            f"{self._fall() if is_seen else f'it may have fallen by {RULED_OUT}'}, which is within "
            f"noise with {self._extent()}; raise repeats= or max_repeats="
        )
        return Check(CHECK, "inconclusive", headline, self._detail(), self._changes())

    def untestable_collapse(self) -> Check | None:
        """A failure where every case that could fall did, and they are too few for the test."""
        result, fallen = self._result, {case.key for case in self._falls.fallen}
        first = result.lengths[0]
        solved = {key for key, case in self._old.items() if fmean(case[first]) >= MATERIAL}
        pairs = [(self._old[key][first], self._new[key][first]) for key in solved]
        is_whole = len(self._new) > 1 and solved <= fallen
        if not is_whole or sum(len(new) for _, new in pairs) < FEWEST_TRIALS:
            return None
        if result.fall < RULED_OUT - TIE or regression.can_reach(pairs, self._alpha):
            return None
        headline = (
            f"{self._fall()}{self._falls.phrase('broke')}. Every case that could break did. With "
            f"{self._extent()} that is too few to test statistically, "
            "so add a case or raise repeats="
        )
        return Check(CHECK, "failed", headline, self._detail(), self._changes())

    def has_improved(self) -> bool:
        return not self._same and self._judge(self._new, self._old).verdict == "regressed"

    def _judge(self, old: CaseScores, new: CaseScores) -> Regression:
        deterministic = self._design.plan.deterministic
        return regression.judge(old, new, deterministic=deterministic, alpha=self._alpha)

    def _extent(self) -> str:
        return self._design.plan.extent(repeats_of(self._points))

    def _holds(self) -> str:
        if self._same:
            return "quality holds: the scores are the baseline's"
        if self._result.p_value is None:
            return "quality holds: no score has fallen by 0.1"
        holds = f"quality holds: a fall of {RULED_OUT} at the longer lengths is ruled out"
        if self._result.p_value > self._alpha or not (fallen := self._falls.phrase("fell")):
            return holds
        return f"{holds}. The {self._fall()}, which is under the limit of {MATERIAL:g}{fallen}"

    def _fall(self) -> str:
        result, at = self._result, self._design.at(*self._result.lengths)
        was, now = (fmean(self._means[n][side] for n in result.lengths) for side in (0, 1))
        evidence = f"limit {MATERIAL:g}" if result.p_value is None else f"p = {result.p_value:.2g}"
        if result.p_value is None and len(self._new) > 1:
            evidence += " in any one case"
        overflows = sum(point.overflows for point in self._points if point.length in result.lengths)
        move = "score fell" if now < was - TIE else "score went"
        return f"{move} {was:.2f} -> {now:.2f} at {at} ({evidence})" + (
            f"; {counted(overflows, 'trial')} overflowed" if overflows else ""
        )

    def _changes(self) -> list[ChangeData]:
        suspect = () if self._result.verdict == "ok" else self._result.lengths
        return [
            {
                "figure": f"score at {self._design.at(n)}",
                "old": round(was, 3),
                "new": round(now, 3),
                "over": n in suspect and now < was - TIE,
            }
            for n, (was, now) in self._means.items()
        ]

    def _detail(self) -> str:
        rows = [
            [n, f"{was:.2f}", f"{now:.2f}", f"{now - was:+.2f}", self._trial_counts(n)]
            for n, (was, now) in self._means.items()
        ]
        headers = [self._design.plan.unit, "baseline", "now", "change", "trials"]
        parts = [table(rows, headers, labels=0), self._falls.table()]
        if self._result.fall > TIE or self._falls.fallen:
            parts.append(worst_trial(self._falls.worst_trials(self._points), self._design))
        return "\n\n".join(filter(None, parts))

    def _trial_counts(self, length: int) -> str:
        return f"{_trials(self._old, length)} and {_trials(self._new, length)}"


def _mean(scores: CaseScores, length: int) -> float:
    return fmean(fmean(case[length]) for case in scores.values())


def _trials(scores: CaseScores, length: int) -> int:
    return sum(len(case[length]) for case in scores.values())

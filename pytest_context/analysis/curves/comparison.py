"""Two curves of one experiment: how much better, at what cost, and where it does not pay."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from math import hypot, inf
from typing import TYPE_CHECKING, Any, NoReturn

from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.curves import regression
from pytest_context.analysis.curves.case_falls import (
    CaseFalls,
    aligned,
    scores_by_case,
)
from pytest_context.analysis.curves.comparability import names_of, require_same_experiment
from pytest_context.analysis.curves.comparison_text import ComparisonText
from pytest_context.analysis.curves.curve import (
    Curve,
    design_of,
    enforce_finding,
    for_each_metric,
    lengths_of,
    within_reach,
)
from pytest_context.analysis.curves.curve_data import describe_curve
from pytest_context.analysis.curves.point import (
    Point,
    TrialResult,
    calls_of,
    case_key,
    first_change,
    tokens_per_trial,
)
from pytest_context.analysis.curves.score_checks import TOO_FEW, Finding, beside
from pytest_context.analysis.curves.shuffles import Pair
from pytest_context.analysis.curves.statistics import MATERIAL, CaseScores, margin
from pytest_context.analysis.curves.token_checks import NO_CALLS_ADVICE, unbilled, unmeasured
from pytest_context.analysis.curves.worst_trial import culprit, worst_trial
from pytest_context.checks import Check, CheckLog
from pytest_context.errors import UsageError
from pytest_context.validation import TIE, as_number, refuse_truth
from pytest_context.wording import table

if TYPE_CHECKING:
    from pytest_context.results import ComparisonData


class Comparison:
    """A candidate against a reference. Each figure is a dict by length."""

    def __init__(self, reference: Curve, candidate: Curve, check_log: CheckLog) -> None:
        __tracebackhide__ = True
        require_same_experiment(reference, candidate)
        self.reference = reference
        self.candidate = candidate
        self._check_log = check_log
        self._reference_name, self._candidate_name = names_of(reference, candidate)
        self._at = design_of(candidate).at
        self._exact = (
            design_of(reference).plan.deterministic and design_of(candidate).plan.deterministic
        )

    def __bool__(self) -> NoReturn:
        __tracebackhide__ = True
        refuse_truth("a comparison", "assert_better(...) or assert_cost_ratio(...)")

    def __repr__(self) -> str:
        return f"<Comparison of {self._candidate_name} with {self._reference_name}>"

    @property
    def by_case(self) -> dict[Any, Comparison]:
        """A comparison for each case, by its name."""
        old, new = (
            {design_of(each).plan.cases[0].key: (name, each) for name, each in side.by_case.items()}
            for side in (self.reference, self.candidate)
        )
        return {
            name: Comparison(old[key][1], curve, self._check_log)
            for key, (name, curve) in new.items()
            if key in old
        }

    @property
    def by_metric(self) -> dict[str, Comparison]:
        """A comparison for each name in a dict score."""
        __tracebackhide__ = True
        sides = [self.reference, self.candidate]
        return for_each_metric(sides, lambda pair: Comparison(pair[0], pair[1], self._check_log))

    @property
    def gain(self) -> dict[int, float]:
        """The candidate's mean score less the reference's."""
        __tracebackhide__ = True
        # Rounded, so that 0.9 - 0.8 is 0.1 in a bare assert as it is in ours.
        return {old.length: round(new.score - old.score, 10) for old, new in self._pairs}

    @property
    def cost_ratio(self) -> dict[int, float]:
        """The candidate's tokens per trial over the reference's.

        A trial that overflowed is left out of every ratio, and so is its twin in the other curve.
        So is a length where either then spent nothing.
        """
        __tracebackhide__ = True
        if ratios := self._cost_ratios:
            return ratios
        name = self._candidate_name if _spent(self.reference) else self._reference_name
        raise UsageError(
            f"cost cannot be compared: no tokens were measured for {name}. {NO_CALLS_ADVICE}"
        )

    @property
    def dollar_ratio(self) -> dict[int, float]:
        """The candidate's dollars per trial over the reference's, where both have a price."""
        return self._ratios(lambda point: point.cost and point.cost / len(point.trials))

    @property
    def latency_ratio(self) -> dict[int, float]:
        """The candidate's seconds per trial over the reference's, where both were timed."""
        return self._ratios(lambda point: point.seconds)

    @property
    def pays_from(self) -> int | None:
        """The length from which the gain stays at 0.1 or more, or None."""
        __tracebackhide__ = True
        gain = self.gain
        return min(takewhile(lambda length: gain[length] >= MATERIAL, reversed(gain)), default=None)

    @property
    def not_worth_it(self) -> list[int]:
        """The lengths where the candidate costs more tokens without a gain of 0.1."""
        __tracebackhide__ = True
        gain = self.gain
        return [n for n, ratio in self.cost_ratio.items() if ratio > 1 and gain[n] < MATERIAL]

    @property
    def verdict(self) -> list[str]:
        """Three statements: how much better, at what cost, and where it does not pay."""
        __tracebackhide__ = True
        if (change := self._stale) is not None:
            raise self._check_log.stale("the verdict", change)
        return self._sentences()

    def assert_better(self, *, from_length: int | None = None, by: float = MATERIAL) -> None:
        """Fail unless the gain is at least `by` at every length from `from_length` on."""
        __tracebackhide__ = True
        required = as_number(by, "by", low=-1, high=1)
        start = within_reach(self.candidate, from_length or 0, "from_length")
        enforce_finding(
            "assert_better",
            [self.reference, self.candidate],
            lambda: [*self.reference, *self.candidate],
            lambda _: self._check_gain(start, required),
            self._check_log,
        )

    def assert_cost_ratio(self, at_most: float) -> None:
        """Fail if the candidate spends more than this many times the reference's tokens."""
        __tracebackhide__ = True
        limit, ratios = as_number(at_most, "at_most"), self.cost_ratio
        length = max(ratios, key=lambda length: ratios[length])
        old, new = _without_overflows(self.reference[length], self.candidate[length])
        headline = (
            f"{self._candidate_name} spends {beside(ratios[length], limit)}x the tokens of "
            f"{self._reference_name} at {self._at(length)} ({tokens_per_trial(new):,.0f} "
            f"against {tokens_per_trial(old):,.0f} a trial), limit {limit:g}x"
            f"{provenance(calls_of(old) + calls_of(new))}"
        )
        reservation = unbilled([*self.reference, *self.candidate])
        check = Check("assert_cost_ratio", "passed", headline + reservation)
        if ratios[length] > limit + TIE:
            dearest = max((trial.trace for trial in new.trials), key=lambda t: t.total_tokens)
            check = Check(check.name, "failed", headline + culprit(dearest), self._detail())
        elif gap := self._gap_in_cost():
            check = Check(check.name, "failed", f"{gap}, limit {limit:g}x", self._detail())
        self._check_log.enforce(check)

    def _gap_in_cost(self) -> str:
        """Where the candidate only looks cheap."""
        subject = f"the cost of {self._candidate_name} is unknown at"
        if lengths := [a.length for a, b in self._pairs if _overflowing(b) - _overflowing(a)]:
            return f"{subject} {self._at(*lengths)}, where it alone overflowed"
        if lengths := sorted(
            {*unmeasured(self.reference.points), *unmeasured(self.candidate.points)}
        ):
            return f"{subject} {self._at(*lengths)}, where a curve has no model call"
        return ""

    @property
    def _pairs(self) -> list[tuple[Point, Point]]:
        return list(zip(self.reference.points, self.candidate.points, strict=True))

    @property
    def _stale(self) -> str | None:
        return first_change([*self.reference, *self.candidate])

    @property
    def _cost_ratios(self) -> dict[int, float]:
        return self._ratios(tokens_per_trial)

    def _ratios(self, figure: Callable[[Point], float | None]) -> dict[int, float]:
        finished = (_without_overflows(old, new) for old, new in self._pairs)
        figures = ((a.length, figure(a), figure(b)) for a, b in finished if a.trials and b.trials)
        return {length: new / old for length, old, new in figures if old and new}

    def _noisy(self) -> list[int]:
        """The lengths at which chance could explain the gain."""
        if self._exact:
            return []
        return [n for n, pairs in self._paired_scores().items() if not regression.differ(pairs)]

    def _too_few(self) -> bool:
        by_length = self._paired_scores().values()
        return not all(regression.can_reach(pairs, regression.EACH_SIDE) for pairs in by_length)

    def _scores(self) -> tuple[CaseScores, CaseScores]:
        return aligned(scores_by_case(self.reference.points), scores_by_case(self.candidate.points))

    def _paired_scores(self) -> dict[int, list[Pair]]:
        old, new = self._scores()
        return {n: regression.pairs_at(old, new, n) for n in lengths_of(self.candidate)}

    def _check_gain(self, start: float, required: float) -> Finding:
        gain = {length: value for length, value in self.gain.items() if length >= start}
        failing = [length for length in gain if gain[length] < required - TIE]
        noisy, paired = self._noisy(), self._paired_scores()

        def is_close(length: int) -> bool:
            spread = _margin_of_gain(paired[length])
            if spread == inf:
                return self._too_few() or length in noisy
            unproven = required > 0 and length in noisy and length not in failing
            return unproven or abs(gain[length] - required) < spread - TIE

        close = [] if self._exact else [length for length in failing or gain if is_close(length)]
        noise = ""
        # One clear failure settles the matter; a pass needs every length to be clear.
        if close and (not failing or close == failing):
            noise = TOO_FEW if self._too_few() else f"within noise at {self._at(*close)}"
        worst = min(gain, key=lambda length: gain[length])
        headline = (
            f"the gain of {self._candidate_name} over {self._reference_name} is "
            f"{beside(gain[worst], required)} at {self._at(worst)} "
            f"({self.candidate[worst].score:.2f} against {self.reference[worst].score:.2f}), "
            f"required at least {required:g}"
        )
        detail = ""
        if failing:
            design = design_of(self.candidate)
            falls = CaseFalls(design, *self._scores(), [worst])
            headline += falls.phrase("score lower")
            trial = worst_trial(falls.worst_trials(self.candidate.points), design)
            detail = "\n\n".join(filter(None, [self._detail(), falls.table(), trial]))
        return Finding.of("assert_better", not failing, headline, detail, noise)

    def _detail(self) -> str:
        fresh, ratios = self._stale is None, self._cost_ratios
        rows = [
            [
                old.length,
                f"{old.score:.2f}" if fresh else "-",
                f"{new.score:.2f}" if fresh else "-",
                f"{new.score - old.score:+.2f}" if fresh else "-",
                f"{ratios[old.length]:.2f}x" if old.length in ratios else "-",
            ]
            for old, new in self._pairs
        ]
        unit = design_of(self.candidate).plan.unit or "length"
        headers = [unit, self._reference_name, self._candidate_name, "gain", "tokens"]
        return "\n".join([table(rows, headers, labels=0), "", *self._sentences()])

    def _sentences(self) -> list[str]:
        fresh, ratios = self._stale is None, self._cost_ratios
        return ComparisonText(
            reference=self._reference_name,
            candidate=self._candidate_name,
            at=self._at,
            gain=self.gain if fresh else {},
            noisy=self._noisy() if fresh else [],
            too_few=fresh and self._too_few(),
            cost_ratio=ratios,
            dollar_ratio=self.dollar_ratio,
            latency_ratio=self.latency_ratio,
            overflowing=[old.length for old, new in self._pairs if old.overflows or new.overflows],
            pays_from=self.pays_from if fresh else None,
            not_worth_it=self.not_worth_it if fresh and ratios else [],
        ).sentences()

    def _data(self) -> ComparisonData:
        fresh, cost, latency = self._stale is None, self._cost_ratios, self.latency_ratio
        gain, noisy = (self.gain, self._noisy()) if fresh else ({}, [])
        dollars = self.dollar_ratio
        return {
            "reference": {**describe_curve(self.reference), "name": self._reference_name},
            "candidate": {**describe_curve(self.candidate), "name": self._candidate_name},
            "gains": [
                {
                    "length": length,
                    "gain": gain.get(length),
                    "within_noise": length in noisy,
                    "cost_ratio": cost.get(length),
                    "latency_ratio": latency.get(length),
                    "dollar_ratio": dollars.get(length),
                }
                for length in lengths_of(self.candidate)
            ],
            "pays_from": self.pays_from if fresh else None,
            "not_worth_it": self.not_worth_it if fresh and cost else [],
            "verdict": self._sentences(),
        }


def describe_comparison(comparison: Comparison) -> ComparisonData:
    return comparison._data()


def _twins(point: Point) -> dict[TrialResult, tuple[str, int]]:
    """The case and repeat that pair each trial. A lone case may be set against any other."""
    several = len({case_key(trial) for trial in point.trials}) > 1
    return {trial: (case_key(trial) if several else "", trial.repeat) for trial in point.trials}


def _overflowing(point: Point) -> set[str]:
    """The cases that overflow at this length."""
    return {case for trial, (case, _) in _twins(point).items() if trial.overflowed}


def _without_overflows(old: Point, new: Point) -> tuple[Point, Point]:
    """An overflow ends a trial early, so its tokens and its time are too low."""
    twins = _twins(old) | _twins(new)
    lost = {twin for trial, twin in twins.items() if trial.overflowed}
    a, b = (Point(p.length, [t for t in p.trials if twins[t] not in lost]) for p in (old, new))
    return a, b


def _margin_of_gain(pairs: Sequence[Pair]) -> float:
    """With several cases it is that of the gains, trial by trial, which hard cases do not widen."""
    if len(pairs) == 1:
        return hypot(*map(margin, pairs[0]))
    return margin([b - a for old, new in pairs for a, b in zip(old, new, strict=False)])


def _spent(curve: Curve) -> bool:
    return any(point.tokens for point in curve.points)

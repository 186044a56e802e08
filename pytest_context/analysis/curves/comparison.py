"""Two curves of one experiment: how much better, at what cost, and where it does not pay."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile
from math import hypot, inf
from typing import TYPE_CHECKING, NoReturn

from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.curves import regression
from pytest_context.analysis.curves.comparison_text import ComparisonText
from pytest_context.analysis.curves.curve import (
    Curve,
    design_of,
    enforce_finding,
    lengths_of,
    within_reach,
)
from pytest_context.analysis.curves.curve_data import describe_curve
from pytest_context.analysis.curves.point import Point, calls_of, first_change, tokens_per_trial
from pytest_context.analysis.curves.score_checks import TOO_FEW, Finding, beside
from pytest_context.analysis.curves.statistics import MATERIAL, margin
from pytest_context.analysis.curves.token_checks import NO_CALLS_ADVICE, unbilled, unmeasured
from pytest_context.analysis.curves.worst_trial import culprit
from pytest_context.checks import Check, CheckLog
from pytest_context.errors import UsageError
from pytest_context.validation import TIE, as_number, refuse_truth, shown
from pytest_context.wording import table

if TYPE_CHECKING:
    from pytest_context.results import ComparisonData


class Comparison:
    """A candidate against a reference. Each figure is a dict by length."""

    def __init__(self, reference: Curve, candidate: Curve, check_log: CheckLog) -> None:
        __tracebackhide__ = True
        _require_same_experiment(reference, candidate)
        self.reference = reference
        self.candidate = candidate
        self._check_log = check_log
        self._reference_name, self._candidate_name = _names(reference, candidate)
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
    def gain(self) -> dict[int, float]:
        """The candidate's mean score less the reference's."""
        __tracebackhide__ = True
        # Rounded, so that 0.9 - 0.8 is 0.1 in a bare assert as it is in ours.
        return {old.length: round(new.score - old.score, 10) for old, new in self._pairs}

    @property
    def cost_ratio(self) -> dict[int, float]:
        """The candidate's tokens per trial over the reference's.

        A length is left out where either spent nothing, as when every request overflowed.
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
        """Three sentences: how much better, at what cost, and where it does not pay."""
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
        old, new = self.reference[length], self.candidate[length]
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
        if lengths := [a.length for a, b in self._pairs if b.overflows and not a.overflows]:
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
        figures = ((old.length, figure(old), figure(new)) for old, new in self._pairs)
        return {length: new / old for length, old, new in figures if old and new}

    def _noisy(self) -> list[int]:
        """The lengths at which chance could explain the gain."""
        if self._exact:
            return []
        return [a.length for a, b in self._pairs if not regression.differ(a.scores, b.scores)]

    def _too_few(self) -> bool:
        fewest = min(len(point.trials) for pair in self._pairs for point in pair)
        return fewest < regression.FEWEST_REPEATS

    def _check_gain(self, start: float, required: float) -> Finding:
        gain = {length: value for length, value in self.gain.items() if length >= start}
        failing = [length for length in gain if gain[length] < required - TIE]
        noisy = self._noisy()

        def is_close(length: int) -> bool:
            spread = hypot(
                margin(self.reference[length].scores), margin(self.candidate[length].scores)
            )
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
        detail = self._detail() if failing else ""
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
            too_few=self._too_few(),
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


def _spent(curve: Curve) -> bool:
    return any(point.tokens for point in curve.points)


def _require_same_experiment(reference: Curve, candidate: Curve) -> None:
    __tracebackhide__ = True
    for curve in (reference, candidate):
        if not isinstance(curve, Curve):
            raise UsageError(f"compare takes two curves, not {shown(curve)}")
    old, new = design_of(reference), design_of(candidate)
    aspects = {
        "lengths": (lengths_of(reference), lengths_of(candidate)),
        "units": (old.plan.unit, new.plan.unit),
        "seeds": (old.plan.seed, new.plan.seed),
        "repeats, and so their seeds,": (old.plan.repeats, new.plan.repeats),
        "tasks": (old.plan.task, new.plan.task),
    }
    differences = [
        f"their {aspect} differ ({shown(first)} and {shown(second)})"
        for aspect, (first, second) in aspects.items()
        if first != second
    ]
    if old.scorer != new.scorer:
        differences.append("their scorers differ (pass the same score= to both)")
    if differences:
        raise UsageError(f"the curves are not comparable: {'; '.join(differences)}")


def _names(reference: Curve, candidate: Curve) -> tuple[str, str]:
    old, new = design_of(reference), design_of(candidate)
    if old.name != new.name:
        return old.name, new.name
    if old.filler != new.filler:
        return f"{old.name} ({old.filler})", f"{new.name} ({new.filler})"
    return "the reference", "the candidate"

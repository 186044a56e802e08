"""A curve's tokens against its baseline.

The tokens per trial are compared at every length, as a mean over the cases and repeats. Each case
keeps the windows of one trial at each end. They explain a rise, and are judged for what the mean
would hide.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import ceil
from statistics import fmean
from typing import TYPE_CHECKING, TypeAlias

from pytest_context.analysis.budget import version_1
from pytest_context.analysis.budget.baseline import Comparison
from pytest_context.analysis.budget.counterparts import Cause
from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.budget.measure_table import WINDOW_MEASURES
from pytest_context.analysis.budget.moves import Tolerance
from pytest_context.analysis.budget.run_diff import leading_part
from pytest_context.analysis.budget.snapshot import TextStore
from pytest_context.analysis.curves.case_falls import of_cases
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import (
    Point,
    TrialResult,
    calls_of,
    case_key,
    first_change,
    trials_of,
)
from pytest_context.analysis.curves.statistics import chance_rise
from pytest_context.analysis.curves.stored_cases import CHECK, StoredCases, stored_form
from pytest_context.analysis.curves.token_checks import NO_CALLS, NO_CALLS_ADVICE, unbilled
from pytest_context.analysis.curves.token_figures import CaseTokens, as_figures, stored_tokens
from pytest_context.checks import Check, ComparedSpend, Review, Stored
from pytest_context.counting.billing import sum_if_known
from pytest_context.counting.former_estimate import by_former_estimate
from pytest_context.counting.models import uses_o200k
from pytest_context.validation import TIE
from pytest_context.wording import table

if TYPE_CHECKING:
    from pytest_context.content import Json
    from pytest_context.results import ChangeData, Outcome
    from pytest_context.trace import Trace

# By length: the mean tokens of the baseline, and of this run.
_Means: TypeAlias = Mapping[int, tuple[int, int]]

_SLACK = 50
# One trial shows these, however much the model's replies vary.
_STEADY_FIGURES = ("system", "tools")


class _ComparedCase:
    """One case's tokens beside those that its baseline has."""

    def __init__(self, now: CaseTokens, stored: Stored) -> None:
        self.now = now
        self.old = {length: stored_tokens(stored.figures, length) for length in now.tokens}
        self.cost = stored.figures.get("cost")
        self.budgets = stored.figures["budgets"]
        self.ends = {
            length: Comparison(stored._replace(figures=self.budgets[length]), snapshot)
            for length, snapshot in now.ends.items()
            if length in self.budgets
        }
        self.reviews: dict[str, Review] = {}

    def pairs(self, length: int) -> list[tuple[int, int]]:
        """Another seed has other filler, and a trial that overflowed was not billed in full."""
        both = zip(self.old[length], self.now.tokens[length], strict=False)
        return [(was, now) for was, now in both if was is not None and now is not None]

    def rise(self, length: int) -> int:
        return sum(now - was for was, now in self.pairs(length))

    def overflows(self, length: int) -> tuple[bool, bool]:
        return None in self.old[length], None in self.now.tokens[length]

    def lowered(self, shares: Mapping[int, float]) -> Json:
        """Every repeat is lowered by the same share. The least of two runs would be too low."""
        old, cost, dollars = self.old, self.cost, self.now.dollars
        tokens = {n: [t and ceil(t * shares.get(n, 1) - TIE) for t in old[n]] for n in old}
        budgets = self.budgets | {n: review.lowered for n, review in self.reviews.items()}
        return as_figures(
            tokens, budgets, min(cost, dollars) if shares and cost and dollars else cost
        )

    def renewed(self) -> Json:
        budgets = {
            length: self.reviews[length].renewed if length in self.reviews else snapshot.figures
            for length, snapshot in self.now.ends.items()
        }
        return as_figures(self.old, budgets, self.now.dollars if self.cost is None else self.cost)


_Compared: TypeAlias = Mapping[str, _ComparedCase]


class TrialTokens:
    """`figures` is what the baseline stores, and is empty if no call was seen."""

    def __init__(
        self,
        points: Sequence[Point],
        design: Design,
        growth: float,
        weighed: Callable[[Trace], Trace] = lambda trace: trace,
    ) -> None:
        self._points, self._design, self._growth = points, design, growth
        self._tolerance = Tolerance(growth, _SLACK)
        self._lengths = [point.length for point in points]
        # Cases stand for repeats, so one trial of each says little. A projection has no such doubt.
        is_exact = design.plan.deterministic or first_change(points) is not None
        self._is_noisy = len(design.plan.cases) > 1 and not is_exact
        trials: dict[str, dict[int, list[TrialResult]]] = defaultdict(lambda: defaultdict(list))
        for trial in trials_of(points):
            # Only the first repeats count: whether more were added has nothing to do with cost.
            if trial.repeat < design.plan.repeats:
                trials[case_key(trial)][trial.length].append(trial)
        store = TextStore()
        self._cases = {key: CaseTokens(trials[key], store, weighed) for key in sorted(trials)}
        is_measured = any(case.is_measured for case in self._cases.values())
        self.figures = self._stored_form({}) if is_measured else {}
        self.texts = store.texts

    def _stored_form(self, instead: Mapping[str, Json]) -> Json:
        own = {key: case.figures for key, case in self._cases.items()}
        return stored_form({**own, **instead}, self._design)

    def review(self, stored: Stored) -> Review:
        calls = (call for point in self._points for call in calls_of(point))
        is_former = stored.version == 1 and not self._design.plan.cases
        if not (is_former and any(uses_o200k(call.model) for call in calls)):
            return self._compare(stored)
        former = TrialTokens(self._points, self._design, self._growth, by_former_estimate)
        review, renewed = former._compare(stored), self.figures
        if review.renewed and former._cases[""].tokens == self._cases[""].tokens:
            # The provider reported them, so the reviewed totals still stand.
            renewed = renewed | {"tokens_per_trial": review.renewed["tokens_per_trial"]}
        return version_1.on_former_estimate(review, renewed)

    def _compare(self, stored: Stored) -> Review:
        if not (self.figures and stored.figures):
            return Review(self._without_tokens(stored.figures), renewed=self.figures)
        cases = StoredCases(stored.figures, self._design)
        if not cases.shared:
            return cases.not_comparable()
        compared = {
            key: _ComparedCase(self._cases[key], stored._replace(figures=figures))
            for key, figures in cases.shared.items()
        }
        return cases.amend(self._review_cases(compared, has_windows=stored.version > 1))

    def _review_cases(self, cases: _Compared, *, has_windows: bool) -> Review:
        means = {n: m for n in self._lengths if (m := _means(cases.values(), n))}
        check = replace(self._judge_totals(cases, means), spend=self._spend(cases, means))
        if check.outcome == "failed":
            return Review(check)
        reviews: list[tuple[str, Review]] = []
        for key, case in cases.items() if has_windows else ():
            case.reviews = {n: self._review_windows(case, n) for n in case.ends}
            reviews += [(self._where(key, int(n)), review) for n, review in case.reviews.items()]
        for where, review in reviews:
            if review.check.outcome == "failed":
                headline = f"{where}, {review.check.headline}"
                changes = [*check.changes, *review.check.changes]
                failed = replace(review.check, headline=headline, changes=changes)
                return Review(replace(failed, spend=check.spend))
        fallen = {n: now / was for n, (was, now) in means.items() if now < was * (1 - self._growth)}
        falls = [f"{where}, {review.fall}" for where, review in reviews if review.fall]
        if fallen:
            falls = [self._sentence("fell", min(fallen, key=fallen.__getitem__), means)]
        overflows = (case.overflows(n) for case in cases.values() for n in self._lengths)
        recovered = (True, False) in overflows
        return Review(
            check,
            is_outdated=bool(recovered or falls or check.outcome != "passed")
            or any(r.is_outdated for _, r in reviews),
            fall=falls[0] if falls else "",
            lowered=self._stored_form({key: case.lowered(fallen) for key, case in cases.items()}),
            renewed=self._stored_form({key: case.renewed() for key, case in cases.items()}),
            is_incomplete=any(review.is_incomplete for _, review in reviews),
        )

    def _spend(self, cases: _Compared, means: _Means) -> ComparedSpend:
        """Dollars are stored as one sum, which compares only with that of the same trials."""
        repeats, each = self._design.plan.repeats, cases.values()
        was, now = (sum(means[n][side] * repeats * len(cases) for n in means) for side in (0, 1))
        is_same = all(len(old) == repeats for case in each for old in case.old.values())
        cost = sum_if_known(case.cost for case in each) if is_same else None
        dollars = sum_if_known(case.now.dollars for case in each)
        return ComparedSpend(self._design.spender, was, now, cost, dollars)

    def _review_windows(self, case: _ComparedCase, length: str) -> Review:
        """A lone case's lone window is all of the mean, so it hides only a lost prompt or cache."""
        plan, comparison, snapshot = self._design.plan, case.ends[length], case.now.ends[length]
        figures = WINDOW_MEASURES if plan.deterministic else _STEADY_FIGURES
        is_hidden = len(snapshot.windows) > 1 or len(plan.cases) > 1
        # A model may start a worker in one case today, and in another tomorrow.
        moves = comparison.diff.moves(figures, of_new=not self._is_noisy) if is_hidden else []
        note, tolerance = provenance(snapshot.trace.calls), self._tolerance
        return comparison.review(moves, leading_part(moves, tolerance), tolerance, note)

    def _without_tokens(self, stored: Json) -> Check:
        if self.figures:
            return Check(CHECK, "failed", "tokens are measured now, and the baseline has none")
        if not stored:
            return Check(CHECK, "passed", f"only quality is gated: {NO_CALLS}")
        cause = "every trial overflowed" if all(p.overflows for p in self._points) else NO_CALLS
        headline = f"tokens not measured, though the baseline has them: {cause}"
        return Check(CHECK, "failed", headline, NO_CALLS_ADVICE if cause == NO_CALLS else "")

    def _judge_totals(self, cases: _Compared, means: _Means) -> Check:
        at = self._design.at
        rises = {n: now / was - 1 for n, (was, now) in means.items() if was}
        changes: list[ChangeData] = [
            {
                "figure": f"tokens per trial at {at(n)}",
                "old": was,
                "new": now,
                "over": rises.get(n, 0) > self._growth + TIE,
            }
            for n, (was, now) in means.items()
        ]
        noise = self._noise(cases)
        dearer = [n for n in rises if rises[n] > max(self._growth, noise[n]) + TIE]
        worst = max(self._points, key=lambda p: (p.length in dearer, rises.get(p.length, -1)))
        rise, limit = rises.get(worst.length, 0), f"limit {self._growth:+.1%}"
        overflowing = [
            (key, n)
            for n in self._lengths
            for key in cases
            if cases[key].overflows(n) == (False, True)
        ]
        cause = Cause()
        outcome: Outcome = "failed"
        if dearer:
            grown = self._grown(cases, worst.length)
            cause = self._cause(worst.length, cases[grown[0]].ends)
            headline = (
                f"{self._sentence('grew', worst.length, means)} ({rise:+.1%}, {limit})"
                f"{provenance(calls_of(worst))}{cause.phrase}{self._of_cases(grown, 'grew')}"
            )
        elif overflowing:
            keys, lengths = map(dict.fromkeys, zip(*overflowing, strict=True))
            since = self._of_cases(keys, "newly overflow") or ", and none did in the baseline"
            headline = f"trials overflow at {at(*lengths)}{since}"
        elif lost := [n for n, (was, now) in means.items() if was and not now]:
            headline = f"tokens not measured at {at(*lost)}, though the baseline has them"
        elif gained := [n for n, (was, now) in means.items() if now and not was]:
            headline = f"tokens are spent at {at(*gained)}, and the baseline has none there"
        elif rise > self._growth + TIE:
            outcome = "inconclusive"
            headline = (
                f"{self._sentence('grew', worst.length, means)} ({rise:+.1%}, {limit}), which is "
                f"within noise with {self._design.plan.extent(self._design.plan.repeats)}; "
                "raise repeats= or growth="
            )
        else:
            headline = f"tokens per trial changed by {rise:+.1%} at most, {limit}"
            return Check(CHECK, "passed", headline + unbilled(self._points), changes=changes)
        rows = [[n, *means[n], f"{rises[n]:+.1%}" if n in rises else "-"] for n in means]
        headers = [self._design.plan.unit, "baseline", "now", "change"]
        detail = table(rows, headers, labels=0) if rows else ""
        detail = "\n\n".join(filter(None, [cause.text, detail]))
        return Check(CHECK, outcome, headline, detail, changes, cause.gist, cause.advice)

    def _noise(self, cases: _Compared) -> dict[int, float]:
        if not self._is_noisy:
            return dict.fromkeys(self._lengths, 0.0)
        return chance_rise(
            {n: [p for c in cases.values() for p in c.pairs(n)] for n in self._lengths}
        )

    def _grown(self, cases: _Compared, length: int) -> list[str]:
        """The cases that are past the limit themselves, by how many tokens they have added."""
        ordered = sorted(cases, key=lambda key: -cases[key].rise(length))
        allowed = {
            key: self._growth * sum(was for was, _ in cases[key].pairs(length)) for key in cases
        }
        return [key for key in ordered if cases[key].rise(length) > allowed[key]] or ordered[:1]

    def _of_cases(self, keys: Iterable[str], verb: str) -> str:
        by_key = {case.key: case for case in self._design.plan.cases}
        return of_cases([by_key[key] for key in keys if key], len(by_key), verb)

    def _where(self, key: str, length: int) -> str:
        named = (f" in case {case.label}" for case in self._design.plan.cases if case.key == key)
        return f"at {self._design.at(length)}{next(named, '')}"

    def _sentence(self, verb: str, length: int, means: _Means) -> str:
        was, now = means[length]
        return f"tokens per trial {verb} {was:,} -> {now:,} at {self._design.at(length)}"

    def _cause(self, length: int, ends: Mapping[str, Comparison]) -> Cause:
        # For a length between the stored ones, the longer has all that the shorter has, and more.
        key = max(ends, key=lambda n: (int(n) == length, int(n)), default=None)
        if key is None:
            return Cause()
        elsewhere = "" if int(key) == length else f"at {self._design.at(int(key))}, "
        cause = ends[key].diff.explain_growth()
        phrase = f": {elsewhere}{cause.phrase}" if cause.phrase else ""
        return replace(cause, phrase=phrase, gist=cause.key)


def _means(cases: Iterable[_ComparedCase], length: int) -> tuple[int, int] | None:
    pairs = [pair for case in cases for pair in case.pairs(length)]
    if not pairs:
        return None
    return ceil(fmean(was for was, _ in pairs)), ceil(fmean(now for _, now in pairs))

"""A curve's tokens against its baseline.

The tokens per trial are compared at every length. The windows of one trial at each end explain a
rise, and are judged for what a trial's total would hide.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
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
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import Point, calls_of
from pytest_context.analysis.curves.token_checks import NO_CALLS, NO_CALLS_ADVICE, unbilled
from pytest_context.checks import Check, ComparedSpend, Review, Stored
from pytest_context.counting.billing import sum_if_known
from pytest_context.counting.former_estimate import by_former_estimate
from pytest_context.counting.models import uses_o200k
from pytest_context.validation import TIE
from pytest_context.wording import table

if TYPE_CHECKING:
    from pytest_context.content import Json
    from pytest_context.results import ChangeData
    from pytest_context.trace import Trace

# By length: the tokens of each repeat, or None for one that overflowed.
_Tokens: TypeAlias = Mapping[int, Sequence[int | None]]
# By length: the mean tokens of the baseline, and of this run.
_Means: TypeAlias = Mapping[int, tuple[int, int]]

_CHECK = "assert_no_regression"
_OVERFLOW = "overflow"
_SLACK = 50
# One trial shows these, however much the model's replies vary.
_STEADY_FIGURES = ("system", "tools")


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
        # Only the first repeats count: whether more were added has nothing to do with cost.
        trials = {point.length: point.trials[: design.plan.repeats] for point in points}
        traces = {trial: weighed(trial.trace) for group in trials.values() for trial in group}
        self._tokens = {
            length: [None if trial.overflowed else traces[trial].total_tokens for trial in group]
            for length, group in trials.items()
        }
        spent = ([t for t in group if t.trace.total_tokens] for group in trials.values())
        firsts = [group[0] for group in spent if group]
        store = TextStore()
        self._ends = {
            str(trial.length): Snapshot(traces[trial], store)
            for trial in firsts[:1] + firsts[1:][-1:]
            if trial.trace.source != "declared"
        }
        budgets = {length: snapshot.figures for length, snapshot in self._ends.items()}
        self._dollars = sum_if_known(trace.cost for trace in traces.values())
        self.figures = _figures(self._tokens, budgets, self._dollars) if firsts else {}
        self.texts = store.texts

    def review(self, stored: Stored) -> Review:
        calls = (call for point in self._points for call in calls_of(point))
        if stored.version > 1 or not any(uses_o200k(call.model) for call in calls):
            return self._compare(stored)
        former = TrialTokens(self._points, self._design, self._growth, by_former_estimate)
        review, renewed = former._compare(stored), self.figures
        if review.renewed and former._tokens == self._tokens:
            # The provider reported them, so the reviewed totals still stand.
            renewed = renewed | {"tokens_per_trial": review.renewed["tokens_per_trial"]}
        return version_1.on_former_estimate(review, renewed)

    def _compare(self, stored: Stored) -> Review:
        if not (self.figures and stored.figures):
            return Review(self._without_tokens(stored.figures), renewed=self.figures)
        old = {length: _parse(stored.figures, length) for length in self._tokens}
        means = {n: m for n in old if (m := _means_over_shared_seeds(old[n], self._tokens[n]))}
        budgets = stored.figures["budgets"]
        ends = {
            length: Comparison(stored._replace(figures=budgets[length]), snapshot)
            for length, snapshot in self._ends.items()
            if length in budgets
        }
        check = replace(self._judge_totals(old, means, ends), spend=self._spend(stored, old, means))
        cost = stored.figures.get("cost")
        if check.outcome == "failed":
            return Review(check)
        reviews = {n: self._review_windows(n, ends[n]) for n in ends if stored.version > 1}
        for length, review in reviews.items():
            if review.check.outcome == "failed":
                headline = f"at {self._design.at(int(length))}, {review.check.headline}"
                changes = [*check.changes, *review.check.changes]
                failed = replace(review.check, headline=headline, changes=changes)
                return Review(replace(failed, spend=check.spend))
        fallen = {n: now / was for n, (was, now) in means.items() if now < was * (1 - self._growth)}
        falls = [f"at {self._design.at(int(n))}, {r.fall}" for n, r in reviews.items() if r.fall]
        if fallen:
            falls = [self._sentence("fell", min(fallen, key=fallen.__getitem__), means)]
        recovered = any(None in old[n] and None not in self._tokens[n] for n in old)
        # Every repeat is lowered by the same share. The least of two runs would be too low.
        lowered = {n: [t and ceil(t * fallen.get(n, 1) - TIE) for t in old[n]] for n in old}
        least = min(cost, self._dollars) if fallen and cost and self._dollars else cost
        renewed = {
            n: reviews[n].renewed if n in reviews else s.figures for n, s in self._ends.items()
        }
        return Review(
            check,
            is_outdated=bool(recovered or falls) or any(r.is_outdated for r in reviews.values()),
            fall=falls[0] if falls else "",
            lowered=_figures(lowered, budgets | {n: r.lowered for n, r in reviews.items()}, least),
            renewed=_figures(old, renewed, self._dollars if cost is None else cost),
            is_incomplete=any(review.is_incomplete for review in reviews.values()),
        )

    def _spend(self, stored: Stored, old: _Tokens, means: _Means) -> ComparedSpend:
        """Dollars are stored as one sum, which compares only with that of the same trials."""
        was, now = (sum(means[n][side] * len(self._tokens[n]) for n in means) for side in (0, 1))
        is_same = all(len(old[n]) == len(self._tokens[n]) for n in old)
        cost = stored.figures.get("cost") if is_same else None
        return ComparedSpend(self._design.name, was, now, cost, self._dollars)

    def _review_windows(self, length: str, comparison: Comparison) -> Review:
        """A lone window is all of its trial's total, so it hides only a lost prompt or cache."""
        figures = WINDOW_MEASURES if self._design.plan.deterministic else _STEADY_FIGURES
        snapshot, tolerance = self._ends[length], self._tolerance
        moves = comparison.diff.moves(figures) if len(snapshot.windows) > 1 else []
        note = provenance(snapshot.trace.calls)
        return comparison.review(moves, leading_part(moves, tolerance), tolerance, note)

    def _without_tokens(self, stored: Json) -> Check:
        if self.figures:
            return Check(_CHECK, "failed", "tokens are measured now, and the baseline has none")
        if not stored:
            return Check(_CHECK, "passed", f"only quality is gated: {NO_CALLS}")
        cause = "every trial overflowed" if all(p.overflows for p in self._points) else NO_CALLS
        headline = f"tokens not measured, though the baseline has them: {cause}"
        return Check(_CHECK, "failed", headline, NO_CALLS_ADVICE if cause == NO_CALLS else "")

    def _judge_totals(self, old: _Tokens, means: _Means, ends: Mapping[str, Comparison]) -> Check:
        at, new = self._design.at, self._tokens
        rises = {n: now / was - 1 for n, (was, now) in means.items() if was}
        changes: list[ChangeData] = [
            {"figure": f"tokens per trial at {at(n)}", "old": was, "new": now}
            for n, (was, now) in means.items()
        ]
        worst = max(self._points, key=lambda point: rises.get(point.length, -1))
        rise, limit = rises.get(worst.length, 0), f"limit {self._growth:+.1%}"
        cause = Cause()
        if rise > self._growth + TIE:
            cause = self._cause(worst.length, ends)
            headline = (
                f"{self._sentence('grew', worst.length, means)} ({rise:+.1%}, {limit})"
                f"{provenance(calls_of(worst))}{cause.phrase}"
            )
        elif overflowing := [n for n in old if None in new[n] and None not in old[n]]:
            headline = f"trials overflow at {at(*overflowing)}, and none did in the baseline"
        elif lost := [n for n, (was, now) in means.items() if was and not now]:
            headline = f"tokens not measured at {at(*lost)}, though the baseline has them"
        elif gained := [n for n, (was, now) in means.items() if now and not was]:
            headline = f"tokens are spent at {at(*gained)}, and the baseline has none there"
        else:
            headline = f"tokens per trial changed by {rise:+.1%} at most, {limit}"
            return Check(_CHECK, "passed", headline + unbilled(self._points), changes=changes)
        rows = [[n, *means[n], f"{rises[n]:+.1%}" if n in rises else "-"] for n in means]
        headers = [self._design.plan.unit, "baseline", "now", "change"]
        detail = table(rows, headers, labels=0) if rows else ""
        detail = "\n\n".join(filter(None, [cause.text, detail]))
        return Check(_CHECK, "failed", headline, detail, changes, cause.gist, cause.advice)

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


def _figures(tokens: _Tokens, budgets: Json, dollars: float | None) -> Json:
    lines = {
        str(length): " ".join(_OVERFLOW if spent is None else str(spent) for spent in repeats)
        for length, repeats in tokens.items()
    }
    cost = {} if dollars is None else {"cost": round(dollars, 6)}
    return {"tokens_per_trial": lines, "budgets": budgets, **cost}


def _parse(figures: Json, length: int) -> list[int | None]:
    line = figures["tokens_per_trial"][str(length)]
    return [None if word == _OVERFLOW else int(word) for word in line.strip().split(" ")]


def _means_over_shared_seeds(
    old: Sequence[int | None], new: Sequence[int | None]
) -> tuple[int, int] | None:
    """Another seed has other filler, and a trial that overflowed was not billed in full."""
    pairs = [(a, b) for a, b in zip(old, new, strict=False) if a is not None and b is not None]
    if not pairs:
        return None
    return ceil(fmean(was for was, _ in pairs)), ceil(fmean(now for _, now in pairs))

"""A curve's tokens, against a limit and against its baseline."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile
from math import ceil
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.analysis.budget.baseline import budget_figures, explain_growth
from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import Point, TrialResult, calls_of, is_measured
from pytest_context.analysis.curves.score_checks import culprit
from pytest_context.checks import Check
from pytest_context.trace import exchange_of
from pytest_context.validation import TIE
from pytest_context.wording import counted, table

if TYPE_CHECKING:
    from pytest_context.content import Json
    from pytest_context.results import ChangeData

NO_CALLS = "no model call was seen in any trial"
NO_CALLS_ADVICE = "For a system that cannot be observed, call trial.add_usage(...)."

_BASELINE_CHECK = "assert_no_regression"
_OVERFLOW = "overflow"


def unbilled(points: Sequence[Point]) -> str:
    """A reservation for a token gate that passes, since a refused request costs nothing."""
    overflows = sum(point.overflows for point in points)
    return f", not counting what overflowed in {counted(overflows, 'trial')}" if overflows else ""


def unmeasured(points: Sequence[Point]) -> list[int]:
    """The lengths at which calls stop being seen. The shortest may well need none."""
    since_first_call = dropwhile(lambda point: not is_measured(point), points)
    return [
        point.length for point in since_first_call if not (is_measured(point) or point.overflows)
    ]


def check_tokens(points: Sequence[Point], design: Design, at_most: float) -> Check:
    limit = f"limit {at_most:,.0f}"
    if not any(is_measured(point) for point in points):
        headline = f"tokens not measured, {limit}: {NO_CALLS}"
        return Check("assert_tokens", "failed", headline, NO_CALLS_ADVICE)
    if lengths := unmeasured(points):
        headline = f"tokens not measured at {design.at(*lengths)}, {limit}: no model call was seen"
        return Check("assert_tokens", "failed", headline, NO_CALLS_ADVICE)
    dearest = max((trial for point in points for trial in point.trials), key=_asked)
    verb = "spent" if _asked(dearest) == dearest.trace.total_tokens else "overflowed, asking for"
    headline = (
        f"a trial {verb} {_asked(dearest):,} tokens{provenance(dearest.trace.calls)} "
        f"at {design.at(dearest.length)}, {limit}"
    )
    if _asked(dearest) <= at_most:
        return Check("assert_tokens", "passed", headline)
    rows = []
    for point in points:
        asked = [_asked(trial) for trial in point.trials]
        over = sum(tokens > at_most for tokens in asked)
        rows.append([point.length, max(asked), point.peak or 0, f"{over} of {len(asked)}"])
    headers = [design.plan.unit or "length", "dearest trial", "peak context", "over the limit"]
    detail = table(rows, headers, labels=0)
    return Check("assert_tokens", "failed", headline + culprit(dearest.trace), detail)


def _asked(trial: TrialResult) -> int:
    """Its spend, and the request that it ended on if that was refused as too long."""
    refused = [call.context for call in trial.trace.calls if exchange_of(call).overflowed]
    return trial.trace.total_tokens + (max(refused, default=0) if trial.overflowed else 0)


def token_figures(points: Sequence[Point], design: Design) -> Json:
    """Each trial's tokens, and the budgets at the shortest and longest length to explain a rise."""
    # Only the first repeats count: whether more were added has nothing to do with cost.
    trials = {point.length: point.trials[: design.plan.repeats] for point in points}
    spent = {n: [t.trace for t in group if t.trace.total_tokens] for n, group in trials.items()}
    measured = [length for length in spent if spent[length]]
    if not measured:
        return {}
    return {
        "tokens_per_trial": {
            str(n): " ".join(
                _OVERFLOW if t.overflowed else str(t.trace.total_tokens) for t in group
            )
            for n, group in trials.items()
        },
        "budgets": {
            str(length): budget_figures(trace)
            for length in (measured[0], measured[-1])
            if (trace := spent[length][0]).source != "declared"
        },
    }


def judge_tokens(
    points: Sequence[Point], design: Design, growth: float, figures: Json, stored: Json
) -> Check:
    if not figures and not stored:
        return Check(_BASELINE_CHECK, "passed", f"only quality is gated: {NO_CALLS}")
    if not figures:
        cause = "every trial overflowed" if all(p.overflows for p in points) else NO_CALLS
        headline = f"tokens not measured, though the baseline has them: {cause}"
        return Check(
            _BASELINE_CHECK, "failed", headline, NO_CALLS_ADVICE if cause == NO_CALLS else ""
        )
    if not stored:
        headline = "tokens are measured now, and the baseline has none"
        return Check(_BASELINE_CHECK, "failed", headline)
    old, new = ({p.length: _parse(side, p.length) for p in points} for side in (stored, figures))
    means = {n: pair for n in old if (pair := _means_over_shared_seeds(old[n], new[n]))}
    rises = {n: now / was - 1 for n, (was, now) in means.items() if was}
    changes: list[ChangeData] = [
        {"figure": f"tokens per trial at {design.at(n)}", "old": was, "new": now}
        for n, (was, now) in means.items()
    ]
    worst = max(points, key=lambda point: rises.get(point.length, -1))
    rise, limit = rises.get(worst.length, 0), f"limit {growth:+.1%}"
    if rise > growth + TIE:
        was, now = means[worst.length]
        headline = (
            f"tokens per trial grew {was:,} -> {now:,} at {design.at(worst.length)} "
            f"({rise:+.1%}, {limit}){provenance(calls_of(worst))}"
            f"{_cause(worst.length, design, stored, figures)}"
        )
    elif overflowing := [n for n in old if None in new[n] and None not in old[n]]:
        headline = f"trials overflow at {design.at(*overflowing)}, and none did in the baseline"
    elif lost := [n for n, (was, now) in means.items() if was and not now]:
        headline = f"tokens not measured at {design.at(*lost)}, though the baseline has them"
    elif gained := [n for n, (was, now) in means.items() if now and not was]:
        headline = f"tokens are spent at {design.at(*gained)}, and the baseline has none there"
    else:
        headline = f"tokens per trial changed by {rise:+.1%} at most, {limit}{unbilled(points)}"
        recovered = any(None in old[n] and None not in new[n] for n in old)
        improved = recovered or any(each < -growth for each in rises.values())
        return Check(_BASELINE_CHECK, "passed", headline, changes=changes, improved=improved)
    rows = [[n, *means[n], f"{rises[n]:+.1%}" if n in rises else "-"] for n in means]
    detail = table(rows, [design.plan.unit, "baseline", "now", "change"], labels=0) if rows else ""
    return Check(_BASELINE_CHECK, "failed", headline, detail, changes)


def _parse(figures: Json, length: int) -> list[int | None]:
    """The tokens of each repeat, or None for one that overflowed."""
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


def _cause(length: int, design: Design, stored: Json, figures: Json) -> str:
    old, new = stored["budgets"], figures["budgets"]
    # For a length between the stored ones, the longer has all that the shorter has, and more.
    key = max(old.keys() & new.keys(), key=lambda n: (int(n) == length, int(n)), default=None)
    if key is None:
        return ""
    elsewhere = "" if int(key) == length else f"at {design.at(int(key))}, "
    return f": {elsewhere}{explain_growth(old[key], new[key])}"

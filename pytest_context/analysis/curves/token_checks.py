"""A curve's tokens, against a limit."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile

from pytest_context.analysis.budget.limits import provenance
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import Point, TrialResult, is_measured
from pytest_context.analysis.curves.worst_trial import culprit, dearest_trial
from pytest_context.checks import Check
from pytest_context.trace import exchange_of
from pytest_context.wording import counted, table

NO_CALLS = "no model call was seen in any trial"
NO_CALLS_ADVICE = "For a system that cannot be observed, call trial.add_usage(...)."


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
    detail = f"{table(rows, headers, labels=0)}\n\n{dearest_trial(dearest, design)}"
    return Check("assert_tokens", "failed", headline + culprit(dearest.trace), detail)


def _asked(trial: TrialResult) -> int:
    """Its spend, and the request that it ended on if that was refused as too long."""
    refused = [call.context for call in trial.trace.calls if exchange_of(call).overflowed]
    return trial.trace.total_tokens + (max(refused, default=0) if trial.overflowed else 0)

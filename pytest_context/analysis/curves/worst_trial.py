"""The trial that a failed assertion shows."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_context.analysis.budget.limits import blame
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import TrialResult
from pytest_context.trace import Trace, exchange_of
from pytest_context.wording import excerpt


def culprit(trace: Trace) -> str:
    """What the tokens went on, to end a headline. Declared tokens have no parts to blame."""
    return "" if trace.source == "declared" else f": {blame(trace)}"


def worst_trial(trials: Sequence[TrialResult], design: Design) -> str:
    trial = min(trials, key=lambda trial: trial.score)
    where = f"At {design.at(trial.length)}, repeat {trial.repeat}"
    if trial.overflowed:
        return f"{where} overflowed the context window, which scores 0."
    lines = [f"{where} scored {trial.score:.2f}."]
    reply = exchange_of(trial.trace.calls[-1]).reply if trial.trace.calls else None
    if isinstance(trial.output, str):
        lines.append(f"It returned {excerpt(trial.output, 200)}")
    elif reply and reply.text:
        lines.append(f"The last reply was {excerpt(reply.text, 200)}")
    if trial.trace.peak:
        lines.append(f"Its peak context was {trial.trace.peak:,} tokens{culprit(trial.trace)}.")
    return "\n".join(lines)

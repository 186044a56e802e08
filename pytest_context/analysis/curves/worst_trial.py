"""The trial that a failed assertion shows."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from operator import attrgetter

from pytest_context.analysis.budget.measures import spend_culprit
from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import (
    TrialResult,
    case_of,
    cause_of,
    change_in,
    check_log_of,
    output_text,
    recording_of,
)
from pytest_context.analysis.curves.trial_calls import number_of
from pytest_context.trace import Call, Trace, exchange_of
from pytest_context.wording import excerpt


def culprit(trace: Trace) -> str:
    """What the tokens went on, to end a headline. Declared tokens have no parts to blame."""
    return "" if trace.source == "declared" else f": {spend_culprit(trace.calls)}"


def worst_trial(trials: Sequence[TrialResult], design: Design) -> str:
    """The lowest of the trials: which it is, why it failed, and how to open it."""
    trial = min(trials, key=lambda trial: trial.score)
    cause = cause_of(trial)
    # A score that falls short must not be rounded up to a full one.
    score = min(trial.score, 0.99) if cause else trial.score
    lines = [f"Worst trial: {_name(trial, design)} scored {score:.2f}."]
    if cause:
        lines.append(f"Failure: {cause.failure}. {cause.sentence}")
    call = cause.call if cause else None
    if not trial.overflowed:
        lines += _answer(trial, call)
        if trial.trace.peak:
            peak = f"{trial.trace.peak:,} tokens{culprit(trial.trace)}"
            lines.append(f"Its peak context was {peak}.")
    return "\n".join([*lines, *_how_to_open(trial, call)])


def dearest_trial(trial: TrialResult, design: Design) -> str:
    """Which it is, and how to open its largest call."""
    largest = max(trial.trace.calls, key=attrgetter("context"), default=None)
    return "\n".join([f"Dearest trial: {_name(trial, design)}.", *_how_to_open(trial, largest)])


def _name(trial: TrialResult, design: Design) -> str:
    case = case_of(trial)
    where = f"at {design.at(trial.length)}"
    if case and design.plan.schedule[-1] == 1:
        return f"case {case.label} {where}"
    return f"repeat {trial.repeat} {f'of case {case.label} ' if case else ''}{where}"


def _answer(trial: TrialResult, call: Call | None) -> list[str]:
    if isinstance(trial.output, str):
        return [f"It returned {excerpt(output_text(trial), 200)}"]
    said = (call.reply.text or str(call.reply)) if call else ""
    return [f"The reply was {excerpt(said, 200)}"] if said else []


def _how_to_open(trial: TrialResult, call: Call | None) -> list[str]:
    origins = {exchange_of(each).origin for each in trial.trace.calls}
    if not origins & {"live", "replayed"}:
        return []
    path, log = recording_of(trial), check_log_of(trial)
    if path is None:
        return [f"To see what the model read, record the sweep: {log.rerecord_command}"]
    shown = os.path.relpath(path, log.started_in)
    command = f"pytest-context show {shlex.quote(f'./{shown}' if shown[0] == '-' else shown)}"
    if change_in(trial) is not None:
        return [f"See its calls as they were recorded: {command}"]
    # A mock's calls are not in the file, so the others have other numbers there.
    if call is None or "in-process" in origins:
        return [f"See its calls: {command}"]
    return [f"See what the model read: {command} --call {number_of(call, trial.trace)}"]

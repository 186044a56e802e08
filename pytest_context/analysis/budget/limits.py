"""Absolute limits on a trace."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_context.analysis.budget import measures
from pytest_context.analysis.budget.advice import advise
from pytest_context.analysis.budget.measure_table import MEASURES, WINDOW_MEASURES
from pytest_context.analysis.budget.unseen import REMEDY, range_of
from pytest_context.checks import Check, Place
from pytest_context.counting.prices import has_prices_extra
from pytest_context.errors import UsageError
from pytest_context.trace import (
    PART_NAMES,
    Call,
    Trace,
    Window,
    billing_of,
    exchange_of,
    was_cut,
    weakest_source,
)
from pytest_context.validation import as_limit, did_you_mean
from pytest_context.wording import counted, plain, table

_CHECK = "assert_within"
_SHOWN_TURNS = 8


@dataclass(frozen=True)
class _Breach:
    line: str
    excess: float
    window: Window
    measure: str


def read_limits(limits: Mapping[str, object]) -> dict[str, float]:
    __tracebackhide__ = True
    if not limits:
        raise UsageError(
            f"no limit was given, so nothing is checked. Give any of: {', '.join(MEASURES)}"
        )
    for name in limits:
        if name not in MEASURES:
            hint = did_you_mean(name, MEASURES) or f"use {', '.join(MEASURES)}"
            raise UsageError(f"unknown limit {name!r}: {hint}")
    return {name: as_limit(value, name) for name, value in limits.items()}


def nothing_measured(name: str) -> Check:
    return Check(
        name,
        "failed",
        "no model call was seen, so there is nothing to judge",
        "Calls are seen when this process makes them with the Anthropic or OpenAI SDK, httpx or\n"
        "LangChain, during the test or the set-up of its function-scoped fixtures.\n"
        "For an agent in another process, such as the Claude Agent SDK, ask for the context_proxy\n"
        "fixture, and have the agent take its base URL from the environment.",
    )


def check_limits(trace: Trace, limits: Mapping[str, float], window: str | None = None) -> Check:
    __tracebackhide__ = True
    limits = read_limits(limits)
    if not trace.calls:
        return nothing_measured(_CHECK)
    windows = [w for w in trace.windows if w.calls and measures.name_matches(w, window)]
    if not windows:
        names = ", ".join(plain(each.name) for each in trace.windows)
        return Check(_CHECK, "failed", f"no window matches {window!r}: there are {names}")
    ranges = {name: found for name in limits if (found := range_of(name, trace, windows))}
    absent = [name for name in limits if name not in ranges and _is_left_out(name, windows)]
    if len(absent) == len(limits):
        headline = f"{MEASURES[absent[0]].title} not measured: the transcript leaves that out"
        return Check(
            _CHECK,
            "failed",
            headline,
            "Load a file that has it, such as a request body or a tool catalogue.",
        )
    held: list[str] = []
    doubts: list[str] = []
    breaches: list[_Breach] = []
    for name, limit in limits.items():
        if name in absent:
            held.append(f"{name} not in the transcript")
            continue
        if (unsure := ranges.get(name)) and unsure.least <= limit:
            held.append(f"{name} at most {unsure.most:,} of {limit:,}")
            doubts += [unsure.doubt(name, _limit(name, limit))] if unsure.most > limit else []
            continue
        readings = _readings(trace, windows, name)
        shown = (_dollars if name == "cost" else _figure)(max(v for v, _ in readings), limit)
        held.append(f"{name} {shown} of {_limit(name, limit)}")
        breaches += [_breach(trace, w, name, v, limit) for v, w in readings if v > limit]
    if doubts and not breaches:
        detail = ["\n".join(f"also {line}" for line in doubts[1:]), REMEDY]
        return Check(_CHECK, "failed", doubts[0], "\n\n".join(filter(None, detail)))
    if not breaches:
        return Check(_CHECK, "passed", ", ".join(held) + provenance(trace.calls))
    worst, *others = sorted(breaches, key=lambda breach: -breach.excess)
    detail = [
        "\n".join(f"also {line}" for line in [*(breach.line for breach in others), *doubts]),
        _turns_table(worst.window),
        _advice(worst.window, worst.measure),
    ]
    place = Place(measures.worst_call(worst.window, worst.measure), MEASURES[worst.measure].parts)
    return Check(_CHECK, "failed", worst.line, "\n\n".join(filter(None, detail)), place=place)


def provenance(calls: Sequence[Call]) -> str:
    """A note for a figure that the provider did not simply report, or nothing."""
    source = weakest_source(calls)
    notes: list[str] = [] if source is None or source == "reported" else [source]
    if any(call.upper_bound for call in calls):
        notes.append("an upper bound")
    if any(exchange_of(call).refused for call in calls):
        notes.append("a request was refused")
    if any(map(was_cut, calls)):
        notes.append("the server reported far less than was sent")
    return f" ({', '.join(notes)})" if notes else ""


def _advice(window: Window, measure: str) -> str:
    _, failure, remedy = advise(measures.worst_call(window, measure), MEASURES[measure].parts)
    return f"The risk is {failure}.\nTo fix: {remedy}."


def _turns_table(window: Window) -> str:
    """The first turns, the peak and the last."""
    last = len(window.calls) - 1
    peak = window.calls.index(measures.worst_call(window, "peak"))
    shown = sorted({*range(min(_SHOWN_TURNS - 2, last + 1)), peak, max(last - 1, 0), last})
    rows = [
        [turn + 1, *(getattr(window.calls[turn].parts, name) for name in (*PART_NAMES, "total"))]
        for turn in shown
    ]
    return table(rows, ["turn", "system", "tools", "history", "tool results", "context"])


def _is_left_out(name: str, windows: list[Window]) -> bool:
    calls = (call for window in windows for call in window.calls)
    return name in ("system", "tools", "fixed") and all(
        exchange_of(call).prompt.partial and not getattr(call.parts, name) for call in calls
    )


def _readings(trace: Trace, windows: list[Window], name: str) -> list[tuple[float, Window]]:
    __tracebackhide__ = True
    if name == "total":
        total = trace.total_tokens + sum(map(_given_up, trace.windows))
        return [(total, max(windows, key=lambda window: window.spent))]
    if name in ("effective_input", "cost"):
        value = trace.effective_input if name == "effective_input" else _known_cost(trace)
        return [(value, max(windows, key=lambda window: window.spent))]
    if name == "calls":
        return [(len(trace.calls), max(windows, key=lambda window: len(window.calls)))]
    return [(measures.measure_of(window, name), window) for window in windows]


def _known_cost(trace: Trace) -> float:
    __tracebackhide__ = True
    if (cost := trace.cost) is not None:
        return cost
    model = next(call.model for call in trace.calls if billing_of(call).cost(call) is None)
    remedy = "add its price to the ini key context_prices"
    if not has_prices_extra():
        remedy = f"install pytest-context[prices], or {remedy}"
    subject = plain(model) or "a call that names no model"
    raise UsageError(f"cost cannot be limited, as the price of {subject} is unknown: {remedy}")


def _given_up(window: Window) -> int:
    """The size of the refused request at which a window ends. Giving up must not look cheap."""
    return sum(call.context for call in window.calls[-1:] if exchange_of(call).refused)


def _breach(trace: Trace, window: Window, name: str, value: float, limit: float) -> _Breach:
    figure, place = _figure(value, limit), f"`{plain(window.name)}`"
    if name == "calls":
        line = f"{figure} model calls, limit {limit:,}: {place} made {len(window.calls):,}"
        line += _busiest_tool(window)
    elif name in ("effective_input", "cost"):
        amount = f"{figure} tokens" if name == "effective_input" else _dollars(value, limit)
        line = f"{MEASURES[name].title} {amount} (simulated), limit {_limit(name, limit)}: "
        line += f"{counted(len(trace.calls), 'call')}, {trace.cache_share:.0%} of their input "
        line += f"cached; {measures.spend_culprit(trace.calls)}"
    elif name == "total":
        line = f"total spend {figure} tokens{provenance(trace.calls)}, limit {limit:,}: "
        line += f"{counted(len(trace.calls), 'call')}; {measures.spend_culprit(trace.calls)}"
    else:
        calls = window.calls if name == "growth_per_turn" else [measures.worst_call(window, name)]
        where = f" in {place}" if len(trace.windows) > 1 else ""
        line = f"{MEASURES[name].title} {figure} tokens{provenance(calls)}{where}, "
        line += f"limit {limit:,}: {measures.culprit(window, name)}"
    measure = name if name in WINDOW_MEASURES else "peak"
    return _Breach(line, value / (limit or 1), window, measure)


def _busiest_tool(window: Window) -> str:
    tool, times = measures.largest(measures.tools_called([window]))
    return f", and called `{tool}` {counted(times, 'time')}" if times else ""


def _limit(name: str, limit: float) -> str:
    return f"${limit:,.10f}".rstrip("0").rstrip(".") if name == "cost" else f"{limit:,}"


def _dollars(value: float, limit: float) -> str:
    """To a hundredth of a cent, or as far as it takes to show which side of the limit it is on."""
    digits = next((n for n in range(4, 10) if (round(value, n) > limit) == (value > limit)), 10)
    return f"${value:,.{digits}f}"


def _figure(value: float, limit: float) -> str:
    """A whole number, unless rounding would hide which side of the limit it is on."""
    return f"{value:,.0f}" if (round(value) > limit) == (value > limit) else f"{value:,.2f}"

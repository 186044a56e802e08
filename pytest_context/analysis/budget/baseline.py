"""A trace's token figures as a baseline stores them, and their comparison."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_context.analysis.budget import measures
from pytest_context.analysis.budget.advice import ADVICE
from pytest_context.analysis.budget.measure_table import WINDOW_MEASURES
from pytest_context.checks import MODELS_CALLED, Check
from pytest_context.content import Json
from pytest_context.results import ChangeData
from pytest_context.trace import PART_NAMES, Call, Trace, Window, exchange_of
from pytest_context.validation import as_limit
from pytest_context.wording import plain, table

_CHECK = "assert_no_regression"
_BY_NAME = ("tools_by_name", "tool_results_by_name")
_UNNAMED = ("agent", "worker")
_ROLE_WORDS, _ROLE_CHARACTERS = 8, 400


@dataclass(frozen=True)
class Move:
    """One figure, old against new. `cause` is known for those that can lead a failure."""

    figure: str
    place: str
    old: float
    new: float
    cause: str = ""

    @property
    def rise(self) -> float:
        return self.new - self.old

    @property
    def title(self) -> str:
        return f"{self.figure} in `{plain(self.place)}`" if self.place else self.figure

    def sentence(self, note: str = "") -> str:
        verb = "grew" if self.rise > 0 else "fell"
        text = f"{self.title} {verb} {self.old:,.0f} -> {self.new:,.0f}{note}"
        return f"{text}: {self.cause}" if self.cause else text


class Tolerance:
    def __init__(self, growth: float, slack: float) -> None:
        __tracebackhide__ = True
        self.growth = as_limit(growth, "growth")
        self.slack = as_limit(slack, "slack")

    def exceeded(self, old: float, new: float) -> bool:
        return new - old > max(self.growth * old, self.slack) + 1e-9

    def judge(self, moves: Sequence[Move], lead: Move | None, note: str) -> Check:
        """Fail if any figure has grown too much. `lead` is the move that best names the cause."""
        changes: list[ChangeData] = [
            {"figure": move.title, "old": move.old, "new": move.new} for move in moves if move.rise
        ]
        rows = [
            [m.title, round(m.old), round(m.new), f"{m.rise:+,.0f}", self._mark(m)]
            for m in moves
            if m.rise
        ]
        detail = table(rows, ["figure", "baseline", "now", "change", ""]) if rows else ""
        allowance = f"{self.growth * 100:g}% or {self.slack:,} tokens"
        grown = [move for move in moves if self.exceeded(move.old, move.new)]
        if not grown:
            improved = any(self.exceeded(move.new, move.old) for move in moves)
            headline = f"no figure grew by more than {allowance}{note}"
            return Check(_CHECK, "passed", headline, detail, changes, improved)
        if lead in grown:
            headline = lead.sentence(note)
        else:
            headline = grown[0].sentence(note)
            headline += f"; {lead.sentence()}" if lead and lead.rise > 0 else ""
        detail += f"\n\nAllowed: {allowance}, whichever is more."
        if lead and lead.figure in PART_NAMES:
            detail += f"\nLever: {ADVICE[lead.figure][1]}."
        return Check(_CHECK, "failed", headline, detail, changes)

    def _mark(self, move: Move) -> str:
        return "over" if self.exceeded(move.old, move.new) else ""


def models_called(calls: Iterable[Call]) -> Json:
    return {MODELS_CALLED: sorted({call.model for call in calls if call.model})}


def budget_figures(trace: Trace) -> Json:
    """Parallel workers have no stable order, so namesakes are stored as their worst case."""
    windows = worst_by_name((title, _figures(window)) for window, title in _titles(trace).items())
    return {"total": trace.total_tokens, "calls": len(trace.calls), "windows": windows}


def worst_by_name(entries: Iterable[tuple[str, Json]]) -> Json:
    return _worst_case([{name: figures} for name, figures in entries])


def _figures(window: Window) -> Json:
    figures: Json = {name: round(measures.measure_of(window, name)) for name in WINDOW_MEASURES}
    for key in _BY_NAME:
        figures[key] = _worst_case([getattr(call.parts, key) for call in window.calls])
    return figures


def _titles(trace: Trace) -> dict[Window, str]:
    """Agents without a name are told apart by role, or the larger would hide the smaller."""
    names = {window: measures.family_name(window) for window in trace.windows if window.calls}
    roles = {window: _role(window) for window, name in names.items() if name in _UNNAMED}
    for name in _UNNAMED:
        namesakes = {window: role for window, role in roles.items() if names[window] == name}
        if len(set(namesakes.values())) > 1:
            names |= {window: f"{name} ({role})" for window, role in namesakes.items() if role}
    return names


def _role(window: Window) -> str:
    """The first plain words of its system prompt, which leaves out dates, ids and keys."""
    opening = " ".join(exchange_of(window.calls[0]).prompt.system)[:_ROLE_CHARACTERS]
    said = (word.strip(".,:;!?") for word in opening.split())
    return " ".join([word for word in said if word.isalpha() and len(word) < 16][:_ROLE_WORDS])


def compare_budgets(old: Json, new: Json, tolerance: Tolerance, note: str) -> Check:
    moves = _window_moves(old, new)
    total = Move("total", "", old["total"], new["total"], _more_calls(old, new))
    parts = [move for move in moves if move.figure in PART_NAMES]
    lead = max(parts, key=lambda m: (tolerance.exceeded(m.old, m.new), m.rise), default=None)
    check = tolerance.judge([*moves, total], lead, note)
    # A baseline may be older than a measure.
    lacking = [m for m in WINDOW_MEASURES if any(m not in each for each in old["windows"].values())]
    if lacking and check.outcome == "passed":
        headline = f"{check.headline}; not compared, as the baseline lacks it: {', '.join(lacking)}"
        return replace(check, headline=headline, improved=True)
    return check


def explain_growth(old: Json, new: Json) -> str:
    """The part that grew the most between two `budget_figures`, and the tool behind it."""
    parts = [move for move in _window_moves(old, new) if move.figure in PART_NAMES]
    lead = max(parts, key=lambda move: move.rise, default=None)
    causes = [lead.sentence() if lead and lead.rise > 0 else "", _more_calls(old, new)]
    return "; ".join(filter(None, causes)) or "no part of the context grew: the replies did"


def counterparts(old: Mapping[str, Json], new: Mapping[str, Json]) -> list[tuple[str, Json, Json]]:
    """Each new entry with its old one. A renamed one is held to the worst that have gone."""
    gone = [figures for name, figures in old.items() if name not in new]
    former = _worst_case(gone) if gone else None
    pairs = ((name, old.get(name, former), figures) for name, figures in new.items())
    return [(name, before, after) for name, before, after in pairs if before is not None]


def _worst_case(entries: Sequence[Mapping[str, Any]]) -> Json:
    """Each figure at its highest, at any depth."""
    values = defaultdict(list)
    for entry in entries:
        for key, value in entry.items():
            values[key].append(value)
    return {
        key: _worst_case(found) if isinstance(found[0], dict) else max(found)
        for key, found in values.items()
    }


def _window_moves(old: Json, new: Json) -> list[Move]:
    several = len(new["windows"]) > 1
    return [
        Move(
            figure,
            name if several else "",
            before[figure],
            after[figure],
            _cause(figure, before, after),
        )
        for name, before, after in counterparts(old["windows"], new["windows"])
        for figure in WINDOW_MEASURES
        if figure in before
    ]


def _more_calls(old: Json, new: Json) -> str:
    added = [f"`{plain(name)}`" for name in new["windows"] if name not in old["windows"]]
    causes = [
        f"calls rose {old['calls']:,} -> {new['calls']:,}" if new["calls"] > old["calls"] else "",
        f"new window {', '.join(added)}" if added else "",
    ]
    return ", ".join(filter(None, causes))


def _cause(figure: str, before: Json, after: Json) -> str:
    if figure == "system":
        return "the system prompt is longer" if after[figure] > before[figure] else ""
    if figure not in ("tools", "tool_results", "largest_tool_result"):
        return ""
    key = "tools_by_name" if figure == "tools" else "tool_results_by_name"
    old, new = before[key], after[key]
    added = {name: tokens for name, tokens in new.items() if name not in old}
    name, rise = measures.largest({name: new[name] - old.get(name, 0) for name in new})
    if rise <= 0:
        return ""
    if figure != "tools":
        return f"`{name}` returned {rise:,} more"
    if added and sum(added.values()) >= rise:
        newest, tokens = measures.largest(added)
        return f"{len(added):,} new, the largest {newest} ({tokens:,})"
    return f"the definition of `{name}` grew by {rise:,}"

"""Figures, old against new: how far they may move, and the failure of those that move further."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pytest_context.analysis.budget.counterparts import Cause
from pytest_context.analysis.budget.measure_table import MEASURES, WINDOW_MEASURES
from pytest_context.checks import Check
from pytest_context.content import Json
from pytest_context.errors import UsageError
from pytest_context.results import ChangeData
from pytest_context.trace import PART_NAMES
from pytest_context.validation import as_limit, did_you_mean, shown
from pytest_context.wording import plain, table

BUDGET_FIGURES = (*WINDOW_MEASURES, "total", "effective_input")

_CHECK = "assert_no_regression"
_TITLES = {"spent": "spend"}


@dataclass(frozen=True)
class Move:
    """One figure, old against new. `explain` is called only if the move is told."""

    figure: str
    place: str
    old: float
    new: float
    explain: Callable[[], Cause] = Cause
    told: str = ""

    @cached_property
    def cause(self) -> Cause:
        return self.explain()

    @property
    def rise(self) -> float:
        return self.new - self.old

    @property
    def title(self) -> str:
        told = f' "{plain(self.told)}"' if self.told else ""
        return f"{_TITLES.get(self.figure, self.figure)}{self._in_place}{told}"

    @property
    def row(self) -> list[object]:
        return [self.title, round(self.old), round(self.new), f"{self.rise:+,.0f}"]

    @property
    def _in_place(self) -> str:
        return f" in `{plain(self.place)}`" if self.place else ""

    def finding(self, note: str) -> Finding:
        subject = _TITLES.get(self.figure, self.figure).replace("_", " ")
        verb = "grew" if self.rise > 0 else "fell"
        told = f', the one told "{plain(self.told)}"' if self.told else ""
        figures = f"{self.old:,.0f} -> {self.new:,.0f}"
        return Finding(f"{subject} {verb} {figures}{note}{self._in_place}{told}", self.cause)

    def sentence(self) -> str:
        return self.finding("").sentence


@dataclass(frozen=True)
class Finding:
    """What a headline says: a figure that has moved, and why."""

    measure: str
    cause: Cause
    # For a cache under the model's minimum: by what share the input would cost more over it.
    projection: float | None = None

    @property
    def sentence(self) -> str:
        return f"{self.measure}: {self.cause.phrase}" if self.cause.phrase else self.measure


class Tolerance:
    """`only` lists the figures that may fail, among those that are `known`."""

    def __init__(
        self,
        growth: float,
        slack: float,
        only: Iterable[str] | None = None,
        known: Collection[str] = BUDGET_FIGURES,
    ) -> None:
        __tracebackhide__ = True
        self.growth = as_limit(growth, "growth")
        self.slack = as_limit(slack, "slack")
        self.only = None if only is None else _figures_named(only, known)

    def exceeded(self, old: float, new: float) -> bool:
        return new - old > max(self.growth * old, self.slack) + 1e-9

    def judges(self, figure: str) -> bool:
        return self.only is None or figure in self.only

    def fails(self, move: Move) -> bool:
        return self.judges(move.figure) and self.exceeded(move.old, move.new)

    def check(
        self, moves: Sequence[Move], finding: Finding | None, effect: str, note: str
    ) -> Check:
        """A failure if there is a `finding`. `effect` is that on the whole run."""
        changes: list[ChangeData] = [
            {"figure": move.title, "old": move.old, "new": move.new, "over": self.fails(move)}
            for move in moves
            if move.rise
        ]
        rows = [[*m.row, "over" if self.fails(m) else ""] for m in moves if m.rise]
        figures = table(rows, ["figure", "baseline", "now", "change", ""]) if rows else ""
        allowance = f"{self.growth * 100:g}% or {self.slack:,} tokens"
        if finding is None:
            among = f" among {', '.join(self.only)}" if self.only else ""
            headline = f"no figure{among} grew by more than {allowance}{note}"
            return Check(_CHECK, "passed", headline, figures, changes)
        cause = finding.cause
        allowed = f"Allowed: {allowance}, whichever is more." if any(map(self.fails, moves)) else ""
        return Check(
            _CHECK,
            "failed",
            "; ".join(filter(None, [finding.sentence, effect])),
            "\n\n".join(filter(None, [cause.text, figures, allowed])),
            changes,
            cause=cause.key,
            advice=cause.advice,
            place=cause.place,
        )

    def largest_fall(self, moves: Iterable[Move]) -> Move | None:
        """Of the figures that have fallen so far that growing back would be a regression."""
        fallen = (m for m in moves if self.judges(m.figure) and self.exceeded(m.new, m.old))
        return min(
            fallen, key=lambda move: (move.figure not in PART_NAMES, move.rise), default=None
        )

    def lowered(self, old: Json, new: Json) -> Json:
        """`old`, with each figure that has fallen that far replaced by its new value."""
        result = dict(old)
        for key in old.keys() & new.keys():
            was, now = old[key], new[key]
            if key in ("calls", "contents", "missed"):
                result[key] = _least(was, now)
            elif key == "cost":
                result[key] = now if was - now > self.growth * now else was
            elif isinstance(was, dict):
                result[key] = self.lowered(was, now)
            elif isinstance(was, int) and self.exceeded(now, was):
                result[key] = now
        return result


def _least(old: Any, new: Any) -> Any:
    """For the figures that only explain others. One that either side lacks is dropped, as zero."""
    if isinstance(old, dict):
        return {key: _least(old[key], new[key]) for key in old.keys() & new.keys()}
    return min(old, new)


def _figures_named(only: Iterable[str], known: Collection[str]) -> list[str]:
    __tracebackhide__ = True
    names = [only] if isinstance(only, str) or not isinstance(only, Iterable) else list(only)
    choices = f"use {', '.join(known)}"
    if not names:
        raise UsageError(f"only= lists no figure, so nothing is checked: {choices}")
    for name in names:
        if not isinstance(name, str) or name not in known:
            hint = "" if str(name) in MEASURES else did_you_mean(str(name), known)
            raise UsageError(f"only= has {shown(name)}, which no baseline holds: {hint or choices}")
    return names

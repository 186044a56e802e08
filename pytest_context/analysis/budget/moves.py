"""Figures, old against new: how far they may move, and what moved them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_context.analysis.budget import measures
from pytest_context.analysis.budget.advice import ADVICE
from pytest_context.checks import Check
from pytest_context.content import Json
from pytest_context.protocols.fields import counted_settings
from pytest_context.results import ChangeData
from pytest_context.trace import PART_NAMES, Window, exchange_of
from pytest_context.validation import as_limit
from pytest_context.wording import plain, table

_CHECK = "assert_no_regression"


@dataclass(frozen=True)
class Counterparts:
    """Windows of this run, and the stored entries that they are held to. Each side's worst case."""

    title: str
    before: Json
    after: Json
    # The keys of the stored entries. There are none for windows that the baseline does not know.
    keys: Sequence[str] = ()
    windows: Sequence[Window] = ()
    # True for a window of a new role, which is held to the largest old one.
    is_new: bool = False
    # The first words of what it was told, where others have its title.
    told: str = ""


@dataclass(frozen=True)
class Move:
    """One figure, old against new. `cause` explains a rise, where one can lead a failure."""

    figure: str
    place: str
    old: float
    new: float
    cause: str = ""
    told: str = ""

    @property
    def rise(self) -> float:
        return self.new - self.old

    @property
    def title(self) -> str:
        return f'{self._subject} "{plain(self.told)}"' if self.told else self._subject

    @property
    def _subject(self) -> str:
        return f"{self.figure} in `{plain(self.place)}`" if self.place else self.figure

    def sentence(self, note: str = "") -> str:
        verb = "grew" if self.rise > 0 else "fell"
        text = f"{self._subject} {verb} {self.old:,.0f} -> {self.new:,.0f}{note}"
        text += f": {self.cause}" if self.cause and self.rise > 0 else ""
        return f'{text} (the one told "{plain(self.told)}")' if self.told else text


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
            headline = f"no figure grew by more than {allowance}{note}"
            return Check(_CHECK, "passed", headline, detail, changes)
        if lead in grown:
            headline = lead.sentence(note)
        else:
            headline = grown[0].sentence(note)
            headline += f"; {lead.sentence()}" if lead and lead.rise > 0 else ""
        detail += f"\n\nAllowed: {allowance}, whichever is more."
        if lead and lead.figure in PART_NAMES:
            detail += f"\nLever: {ADVICE[lead.figure][1]}."
        return Check(_CHECK, "failed", headline, detail, changes)

    def largest_fall(self, moves: Iterable[Move]) -> Move | None:
        """Of the figures that have fallen so far that growing back would be a regression."""
        fallen = (move for move in moves if self.exceeded(move.new, move.old))
        return min(
            fallen, key=lambda move: (move.figure not in PART_NAMES, move.rise), default=None
        )

    def lowered(self, old: Json, new: Json) -> Json:
        """`old`, with each figure that has fallen that far replaced by its new value."""
        result = dict(old)
        for key in old.keys() & new.keys():
            was, now = old[key], new[key]
            if isinstance(was, dict):
                result[key] = self.lowered(was, now)
            elif key == "calls":
                result[key] = min(was, now)
            elif isinstance(was, int) and self.exceeded(now, was):
                result[key] = now
        return result

    def _mark(self, move: Move) -> str:
        return "over" if self.exceeded(move.old, move.new) else ""


def worst_case(entries: Sequence[Mapping[str, Any]]) -> Json:
    """Each figure at its highest, at any depth."""
    values = defaultdict(list)
    for entry in entries:
        for key, value in entry.items():
            values[key].append(value)
    return {
        key: worst_case(found) if isinstance(found[0], dict) else max(found)
        for key, found in values.items()
    }


def cause_of(figure: str, counterparts: Counterparts) -> str:
    before, after = counterparts.before, counterparts.after
    if figure == "system":
        return _system_cause(counterparts.windows) if after[figure] > before[figure] else ""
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


def _system_cause(windows: Sequence[Window]) -> str:
    prompts = (exchange_of(call).prompt for window in windows for call in window.calls)
    names = sorted({name for prompt in prompts for name in counted_settings(prompt.settings)})
    others = "".join(f" or the request's `{plain(name)}`" for name in names)
    return f"the system prompt{others} is longer"

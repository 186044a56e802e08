"""The figures of two runs: which have moved, and the one finding that best says why.

1. A cache that has broken leads, unless the growth of a part matters more.
2. Otherwise the part of a context that has grown the most leads. If it is within its tolerance,
   the figure that is not leads, with that part's cause.
3. Where the cause concerns a whole window, such as a compaction that has stopped, its peak leads.

Example: the system prompt gains 200 tokens and the tool results 3,000, and the cache works as it
did. By rule 2 the tool results lead, though the system prompt is over its tolerance too.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pytest_context.analysis.budget.caching import (
    BETWEEN_RUNS,
    CacheProfile,
    broken_cache,
    is_left_to_chance,
    unsteady_opening,
)
from pytest_context.analysis.budget.changed_blocks import fullest_call
from pytest_context.analysis.budget.counterparts import Cause, Counterparts
from pytest_context.analysis.budget.fixed_causes import system_cause, tools_cause
from pytest_context.analysis.budget.measure_table import MEASURES, WINDOW_MEASURES
from pytest_context.analysis.budget.message_causes import (
    EVERY_TURN,
    history_cause,
    more_compaction,
    results_cause,
)
from pytest_context.analysis.budget.moves import Finding, Move, Tolerance
from pytest_context.checks import Place
from pytest_context.content import Json
from pytest_context.trace import PART_NAMES, exchange_of
from pytest_context.wording import plain

HELD_TO_THE_LARGEST = "it is a new window, held to the largest old one"
_PART_UNKNOWN = "the trace does not show which part of the context changed"

_CAUSES = {
    "system": system_cause,
    "tools": tools_cause,
    "history": history_cause,
    "tool_results": results_cause,
}
# A part of a new window passes if it is under this share of the largest old context.
_NEGLIGIBLE = 0.1
# A smaller rise explains nothing.
_MATERIAL = Tolerance(0.1, 20)
_SWOLLEN = Tolerance(0.3, 50)


@dataclass(frozen=True)
class RunDiff:
    """`old` and `new` are figures as a baseline stores them."""

    old: Json
    new: Json
    counterparts: Sequence[Counterparts]
    # The titles of the windows that only the new run has.
    added: Sequence[str] = ()
    has_several: bool = False
    cache: CacheProfile | None = None
    # The figures that a saved trace does not show, on one side or both. They are not compared.
    unseen: Collection[str] = ()

    def moves(self, figures: Iterable[str] = WINDOW_MEASURES, *, of_new: bool = True) -> list[Move]:
        """A window without a past of its own has moves only where it is over what it is held to."""
        moves, figures = [], [name for name in figures if name not in self.unseen]
        for each in (each for each in self.counterparts if of_new or each.keys):
            place = each.title if self.has_several or each.is_new else ""
            for figure in (name for name in figures if name in each.before and name in each.after):
                old, new = each.before[figure], each.after[figure]
                if each.is_new:
                    is_told = new > max(old, _NEGLIGIBLE * each.before["peak"])
                    explain = partial(Cause, HELD_TO_THE_LARGEST)
                else:
                    is_told, explain = each.keys or new > old, partial(_cause, figure, each)
                moves += [Move(figure, place, old, new, explain, each.told)] if is_told else []
        return moves

    def totals(self) -> list[Move]:
        old, new = self.old, self.new
        explain = self.explain_growth if new["total"] > old["total"] else Cause
        moves = [Move("total", "", old["total"], new["total"], explain)]
        if self._judges_cache and not self._has_begun_to_cache:
            figures = old["effective_input"], new["effective_input"]
            moves.append(Move("effective_input", "", *figures, self._explain_effective_input))
        return moves

    @cached_property
    def _judges_cache(self) -> bool:
        if "cache" not in self.old or "cache" not in self.new:
            return False
        return not (self.cache and is_left_to_chance(self.old, self.cache))

    @property
    def _has_begun_to_cache(self) -> bool:
        """A first breakpoint costs a short test more than it saves, and is no regression."""
        was, now = self.old["cache"]["input"], self.new["cache"]["input"]
        is_first = self.old["effective_input"] == was and self.new["effective_input"] > now
        is_steady = self.new["cache"]["missed"].keys().isdisjoint(("system", "tools"))
        return bool(is_first and is_steady and not _MATERIAL.exceeded(was, now))

    @property
    def new_windows(self) -> str:
        names = ", ".join(f"`{plain(name)}`" for name in self.added)
        return f"new window {names}" if names else ""

    def explain_growth(self) -> Cause:
        """Why the whole run spends more."""
        lead = max(self.moves(PART_NAMES), key=lambda move: move.rise, default=None)
        old, new = self.old["calls"], self.new["calls"]
        calls = f"calls rose {old:,} -> {new:,}" if new > old else ""
        if (compaction := self._more_compaction()) and not _is_material(lead):
            return replace(
                compaction, phrase=", so ".join(filter(None, [compaction.phrase, calls]))
            )
        more = ", ".join(filter(None, [calls, self.new_windows]))
        if lead and lead.rise > 0 and (_is_material(lead) or not more):
            phrase = ", and ".join(filter(None, [more, lead.sentence()]))
            return replace(lead.cause, phrase=phrase, gist=lead.cause.key)
        if self.unseen:
            return Cause(more or _PART_UNKNOWN)
        return Cause(more or "no part of the context grew: the replies did")

    def _more_compaction(self) -> Cause | None:
        return next(filter(None, map(more_compaction, self.counterparts)), None)

    def _explain_effective_input(self) -> Cause:
        was, now = self.old["cache"], self.new["cache"]
        if self.new["effective_input"] < self.old["effective_input"]:
            return Cause()
        if not _MATERIAL.exceeded(was["unread"], now["unread"]) and not _MATERIAL.exceeded(
            was["input"], now["input"]
        ):
            return Cause("what is written to the cache costs more, as with a longer `ttl`")
        return self.explain_growth()

    def gain_under_minimum(self, tolerance: Tolerance) -> Move | None:
        """A test too small to be cached gains nothing from a breakpoint, but must keep it."""
        if not (self._judges_cache and tolerance.judges("effective_input")):
            return None
        was, now = self.old["cache"], self.new["cache"]
        old, new = was["effective_at_any_size"], now["effective_at_any_size"]
        is_better = new * was["input"] < old * now["input"] and tolerance.exceeded(new, old)
        title = "effective input without the model's minimum"
        return Move(title, "", old, new) if is_better else None

    def cache_finding(self, tolerance: Tolerance) -> Finding | None:
        if not (self._judges_cache and tolerance.judges("effective_input")):
            return None
        found = broken_cache(self.old, self.new, self.cache, tolerance)
        if found and (compaction := self._more_compaction()):
            return replace(found, cause=compaction)
        return found

    def finding(
        self, moves: Sequence[Move], lead: Move | None, tolerance: Tolerance, note: str
    ) -> Finding | None:
        """None if nothing fails. `lead` is the move that best names the cause."""
        failed = [move for move in moves if tolerance.fails(move)]
        broken = self.cache_finding(tolerance)
        if broken and not (lead in failed and self._growth_matters_more(broken)):
            return broken
        if not failed:
            return self._summaries_at_every_turn(tolerance) or self._unsteady(tolerance)
        first = lead if lead and lead in failed else failed[0]
        cause = first.cause
        if broken:
            cause = replace(cause, text=f"{cause.text}\n\nAlso, {broken.sentence}.".lstrip())
        if cause.is_of_window:
            peak = "peak", first.place, first.told
            first = next((m for m in failed if (m.figure, m.place, m.told) == peak), first)
        return replace(first.finding(note), cause=cause)

    def _growth_matters_more(self, broken: Finding) -> bool:
        """Text that is inserted, or that brings on more compaction, loses the cache as well."""
        has_swollen = _SWOLLEN.exceeded(self.old["total"], self.new["total"])
        return has_swollen or broken.projection is not None or bool(self._more_compaction())

    def _unsteady(self, tolerance: Tolerance) -> Finding | None:
        is_judged = (
            "cache" in self.old and "cache" in self.new and tolerance.judges("effective_input")
        )
        return unsteady_opening(self.old, self.new, self.cache) if is_judged else None

    def _summaries_at_every_turn(self, tolerance: Tolerance) -> Finding | None:
        """Their output is dear, while the short contexts that they leave keep the total down."""
        old, new, cause = self.old["calls"], self.new["calls"], self._more_compaction()
        if (
            tolerance.only
            or not cause
            or cause.gist != EVERY_TURN
            or self.new["total"] <= self.old["total"]
        ):
            return None
        is_more = new > old * (1 + tolerance.growth)
        return Finding(f"calls rose {old:,} -> {new:,}", cause) if is_more else None

    def effect(self, finding: Finding | None = None) -> str:
        """On the whole run: in dollars where both are known, or else in tokens at their prices."""
        if finding and finding.projection is not None:
            return (
                "on a prompt long enough to be cached, "
                f"the input would cost {finding.projection:+,.0%}"
            )
        old, new = self.old, self.new
        if old.get("cost") and new.get("cost"):
            change = new["cost"] / old["cost"] - 1
        elif "cache" in old and "cache" in new:
            was, now = (s["effective_input"] + s["total"] - s["cache"]["input"] for s in (old, new))
            change = now / max(was, 1) - 1
        else:
            change = new["total"] / max(old["total"], 1) - 1
        if abs(change) >= 0.005:
            return f"the run costs {change:+,.0%}"
        # What is lost between runs is no part of this one's cost.
        return "" if finding and finding.measure == BETWEEN_RUNS else "the run costs the same"


def leading_part(moves: Iterable[Move], tolerance: Tolerance) -> Move | None:
    parts = (move for move in moves if move.figure in PART_NAMES)
    return max(parts, key=lambda m: (tolerance.exceeded(m.old, m.new), m.rise), default=None)


def _is_material(move: Move | None) -> bool:
    return move is not None and _MATERIAL.exceeded(move.old, move.new)


def _cause(figure: str, each: Counterparts) -> Cause:
    """That of the part behind the figure. Of a fall, only a shorter prompt or tool has one."""
    sign = 1 if each.after[figure] > each.before[figure] else -1
    among = MEASURES[figure].parts if figure in MEASURES else ()
    calls = (call for window in (*each.windows, *each.old_windows) for call in window.calls)
    if among and any("messages" in exchange_of(call).prompt.missing for call in calls):
        return Cause(_PART_UNKNOWN)
    parts = [part for part in among if part in each.before and part in each.after]
    part = max(parts, key=lambda name: sign * (each.after[name] - each.before[name]), default="")
    if not part or (sign < 0 and part not in ("system", "tools")):
        return Cause()
    cause = _CAUSES[part](each)
    # A baseline does not keep how much was inferred, so a changed text is the better evidence.
    if part == "system" and (each.old_windows or not cause.text) and _is_mostly_inferred(each):
        return Cause("the change is in what the trace leaves out, such as the prompt or the tools")
    fullest = fullest_call(each.windows, part)
    return replace(cause, place=Place(fullest, [part]) if fullest else None)


def _is_mostly_inferred(each: Counterparts) -> bool:
    """Inferred tokens count under `system`, but have no text in which to look for a cause."""
    old, new = (
        max((call.parts.inferred for window in side for call in window.calls), default=0)
        for side in (each.old_windows, each.windows)
    )
    rise: int = each.after["system"] - each.before["system"]
    return 2 * abs(new - old) > abs(rise)

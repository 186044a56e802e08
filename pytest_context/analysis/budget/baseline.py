"""A trace against its baseline: each window against its own past, and the total."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_context.analysis.budget import lost_prompt, version_1
from pytest_context.analysis.budget.measure_table import WINDOW_MEASURES
from pytest_context.analysis.budget.moves import Counterparts, Move, Tolerance, cause_of, worst_case
from pytest_context.analysis.budget.pairing import Pairing, pair
from pytest_context.analysis.budget.snapshot import Snapshot, stored_traits
from pytest_context.checks import MODELS_CALLED, Check, Review, Stored
from pytest_context.content import Json
from pytest_context.trace import PART_NAMES, Call
from pytest_context.wording import plain

HELD_TO_THE_LARGEST = "it is a new window, held to the largest old one"

# A part of a new window passes if it is under this share of the largest old context.
_NEGLIGIBLE = 0.1


def models_called(calls: Iterable[Call]) -> Json:
    return {MODELS_CALLED: sorted({call.model for call in calls if call.model})}


def review_budget(stored: Stored, now: Snapshot, tolerance: Tolerance, note: str) -> Review:
    comparison = Comparison(stored, now)
    moves = comparison.moves()
    total = Move("total", "", stored.figures["total"], now.figures["total"], comparison.more_calls)
    return comparison.review([*moves, total], leading_part(moves, tolerance), tolerance, note)


def leading_part(moves: Iterable[Move], tolerance: Tolerance) -> Move | None:
    parts = (move for move in moves if move.figure in PART_NAMES)
    return max(parts, key=lambda m: (tolerance.exceeded(m.old, m.new), m.rise), default=None)


class Comparison:
    """The windows of a run, each with the stored figures that it is held to."""

    def __init__(self, stored: Stored, now: Snapshot) -> None:
        self._old, self._now, self._is_version_1 = stored.figures, now, stored.version == 1
        old = self._old["windows"]
        self._pairings: list[Pairing] = []
        if self._is_version_1:
            new = version_1.budget_figures(now.trace)["windows"]
            self.counterparts = version_1.counterparts(old, new)
            self._added = [name for name in new if name not in old]
        else:
            new = now.figures["windows"]
            self._pairings = pair({key: stored_traits(old[key]) for key in old}, now.traits)
            self.counterparts = list(map(self._counterparts, self._pairings))
            self._added = list(dict.fromkeys(c.title for c in self.counterparts if not c.keys))
        self._has_several = len(new) > 1

    def _counterparts(self, pairing: Pairing) -> Counterparts:
        old, new = self._old["windows"], self._now.figures["windows"]
        title, told = self._now.title(pairing.new)
        return Counterparts(
            title,
            before=worst_case([old[key] for key in pairing.old or old]),
            after=worst_case([new[key] for key in pairing.new]),
            keys=() if pairing.is_added else pairing.old,
            windows=[self._now.windows[key] for key in pairing.new],
            is_new=not pairing.old,
            told=told,
        )

    def moves(self, figures: Iterable[str] = WINDOW_MEASURES) -> list[Move]:
        """A window without a past of its own has moves only where it is over what it is held to."""
        moves = []
        for each in self.counterparts:
            place = each.title if self._has_several or each.is_new else ""
            for figure in filter(each.before.__contains__, figures):
                old, new = each.before[figure], each.after[figure]
                if not each.is_new and (each.keys or new > old):
                    cause = cause_of(figure, each)
                    moves.append(Move(figure, place, old, new, cause, each.told))
                elif each.is_new and new > max(old, _NEGLIGIBLE * each.before["peak"]):
                    moves.append(Move(figure, place, old, new, HELD_TO_THE_LARGEST, each.told))
        return moves

    @property
    def more_calls(self) -> str:
        old, new = self._old["calls"], self._now.figures["calls"]
        rise = f"calls rose {old:,} -> {new:,}" if new > old else ""
        return ", ".join(filter(None, [rise, self._new_windows]))

    @property
    def _new_windows(self) -> str:
        names = ", ".join(f"`{plain(name)}`" for name in self._added)
        return f"new window {names}" if names else ""

    def explain_growth(self) -> str:
        """The part that grew the most, and the tool behind it."""
        lead = max(self.moves(PART_NAMES), key=lambda move: move.rise, default=None)
        causes = [lead.sentence() if lead and lead.rise > 0 else "", self.more_calls]
        return "; ".join(filter(None, causes)) or "no part of the context grew: the replies did"

    def review(
        self, moves: Sequence[Move], lead: Move | None, tolerance: Tolerance, note: str
    ) -> Review:
        check = tolerance.judge(moves, lead, note)
        if dropped := self.dropped_prompt(tolerance, note):
            also = f"also {check.headline}\n\n" if check.outcome == "failed" else ""
            detail = f"{also}{check.detail}".strip()
            return Review(Check(check.name, "failed", dropped, detail, check.changes))
        if check.outcome == "failed":
            return Review(check)
        fall = tolerance.largest_fall(moves)
        # A baseline may be older than a measure.
        entries = self._old["windows"].values()
        lacking = [name for name in WINDOW_MEASURES if any(name not in each for each in entries)]
        added = "" if self._is_version_1 else self._new_windows
        remarks = [
            f"not compared, as the baseline lacks it: {', '.join(lacking)}" if lacking else "",
            added,
        ]
        return Review(
            replace(check, headline="; ".join(filter(None, [check.headline, *remarks]))),
            is_outdated=bool(fall or lacking or added or self._has_lost_a_window()),
            fall=fall.sentence() if fall else "",
            addition=added,
            lowered=self.lowered(tolerance),
            renewed=self.renewed(),
        )

    def _has_lost_a_window(self) -> bool:
        paired = {key for each in self.counterparts for key in each.keys}
        return not self._is_version_1 and paired != self._old["windows"].keys()

    def lowered(self, tolerance: Tolerance) -> Json:
        """The stored figures, with those that have fallen past the tolerance lowered."""
        pairs = [(key, each.after) for each in self.counterparts for key in each.keys]
        windows = version_1.by_name(pairs)
        return tolerance.lowered(self._old, {**self._now.figures, "windows": windows})

    def renewed(self) -> Json:
        """Today's windows with the reviewed figures, so that small rises cannot add up."""
        if self._is_version_1:
            return self._now.figures
        windows = dict(self._now.figures["windows"])
        for pairing, each in zip(self._pairings, self.counterparts, strict=True):
            for key in pairing.new if each.keys else ():
                windows[key] = windows[key] | {
                    name: old if now == each.after[name] else min(now, old)
                    for name, now in windows[key].items()
                    if isinstance(now, int) and (old := each.before.get(name)) is not None
                }
        return {**self._now.figures, "total": self._old["total"], "windows": windows}

    def dropped_prompt(self, tolerance: Tolerance, note: str) -> str:
        """A sentence, if a conversation loses most of its system prompt and did not before."""
        if self._is_version_1:
            return ""
        for title, loss in (*self._losses_within(tolerance), *self._losses_between()):
            if loss.is_most:
                place = f" in `{plain(title)}`" if self._has_several else ""
                return (
                    f"system prompt{place} fell {loss.whole:,} -> {loss.whole - loss.tokens:,}"
                    f"{note} at call {loss.turn:,}: it is dropped partway through the conversation"
                )
        return ""

    def _losses_within(self, tolerance: Tolerance) -> Iterator[tuple[str, lost_prompt.Loss]]:
        for each in self.counterparts:
            known = each.before["system_lost"]
            for loss in map(lost_prompt.worst_loss, each.windows):
                # However short a prompt is, losing nearly all of it for the first time counts.
                is_first = 2 * known <= loss.whole and loss.tokens > 2 * known
                if is_first or tolerance.exceeded(known, loss.tokens):
                    yield each.title, loss

    def _losses_between(self) -> Iterator[tuple[str, lost_prompt.Loss]]:
        """Where a window takes over from another, and the baseline shows that they are one.

        Either the later is new, and the earlier stops sooner than it did or in the middle of a
        tool call. Or both had one role, and the later has now lost most of its system prompt.
        """
        windows = [(window, each) for each in self.counterparts for window in each.windows]
        for later, its in windows:
            has_shrunk = 2 * later.calls[0].parts.system < its.before.get("system", 0)
            for earlier, each in windows if has_shrunk or not its.keys else ():
                if its.keys:
                    are_one = its.before["role"] == each.before["role"]
                else:
                    stops_sooner = len(earlier.calls) < each.before["calls"]
                    are_one = stops_sooner or lost_prompt.answers(later, earlier)
                if are_one and lost_prompt.takes_over(later, earlier):
                    turn = len(earlier.calls) + 1
                    yield each.title, lost_prompt.loss_at(earlier.calls[0], later.calls[0], turn)

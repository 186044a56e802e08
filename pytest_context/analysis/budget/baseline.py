"""A trace against its baseline: each window against its own past, and the total."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from pytest_context.analysis.budget import block_list, lost_prompt, version_1
from pytest_context.analysis.budget.caching import BETWEEN_RUNS
from pytest_context.analysis.budget.counterparts import Counterparts, worst_case
from pytest_context.analysis.budget.fixed_causes import has_same_tools
from pytest_context.analysis.budget.measure_table import WINDOW_MEASURES
from pytest_context.analysis.budget.moves import Move, Tolerance
from pytest_context.analysis.budget.pairing import Pairing, pair
from pytest_context.analysis.budget.run_diff import RunDiff, leading_part
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore, stored_traits
from pytest_context.checks import (
    MODELS_CALLED,
    Check,
    CheckLog,
    ComparedSpend,
    Measurement,
    Review,
    Stored,
)
from pytest_context.content import Json
from pytest_context.counting.former_estimate import by_former_estimate
from pytest_context.trace import Call, Trace
from pytest_context.wording import plain

_OF_THE_RUN = ("total", "effective_input", "cache", "cost")


def models_called(calls: Iterable[Call]) -> Json:
    return {MODELS_CALLED: sorted({call.model for call in calls if call.model})}


def review_budget(stored: Stored, now: Snapshot, tolerance: Tolerance, note: str) -> Review:
    if stored.version == 1 and (former := by_former_estimate(now.trace)) is not now.trace:
        review = _review(stored, Snapshot(former, TextStore()), tolerance, note)
        return version_1.on_former_estimate(review, renewed=now.figures)
    return _review(stored, now, tolerance, note)


def _review(stored: Stored, now: Snapshot, tolerance: Tolerance, note: str) -> Review:
    comparison = Comparison(stored, now)
    moves = [*comparison.diff.moves(), *comparison.diff.totals()]
    return comparison.review(moves, leading_part(moves, tolerance), tolerance, note)


def enforce_snapshot(
    log: CheckLog,
    key: str,
    trace: Trace,
    now: Snapshot,
    tolerance: Tolerance,
    judge: Callable[[Stored], Review],
) -> None:
    """Hold `now`, which has some or all of the trace's windows, to the baseline with that key."""
    __tracebackhide__ = True
    log.enforce_baseline(
        key, Measurement(models_called(trace.calls), now.figures, judge, now.texts)
    )
    for warning in cache_warnings(now, tolerance):
        log.warn(warning)


def cache_warnings(now: Snapshot, tolerance: Tolerance) -> Iterator[str]:
    """For a check that has passed: what still keeps one run from reading another's cache."""
    if not tolerance.judges("effective_input"):
        return
    for kind, varying in now.cache.varying.items():
        if kind != "date" and varying.is_certain:
            yield f"{BETWEEN_RUNS}: {varying.cause.phrase}"
    if place := now.cache.openings.clock_before_messages():
        yield (
            f"the system prompt ends with the time, at {place}. If each call reads the clock "
            "again, the messages lose their cache whenever the time changes"
        )
    unless_edited = f"Record it again. If this warning stays, {BETWEEN_RUNS}"
    if place := now.cache.openings.edited_value():
        yield f"a cached prompt differs from the recorded one, at {place}. {unless_edited}"
    if now.cache.openings.reordered_words():
        yield f"the system prompt has its recorded words in another order. {unless_edited}"


class Comparison:
    """The windows of a run, each with the stored figures that it is held to."""

    def __init__(self, stored: Stored, now: Snapshot) -> None:
        self._old, self._now, self._is_version_1 = stored.figures, now, stored.version == 1
        old = self._old["windows"]
        self._pairings: list[Pairing] = []
        if self._is_version_1:
            new = version_1.budget_figures(now.trace)["windows"]
            self.counterparts = version_1.counterparts(old, new)
            added = [name for name in new if name not in old]
        else:
            new = now.figures["windows"]
            self._pairings = pair({key: stored_traits(old[key]) for key in old}, now.traits)
            self.counterparts = [self._counterparts(each, stored.texts) for each in self._pairings]
            added = list(dict.fromkeys(c.title for c in self.counterparts if not c.keys))
        self._has_several = len(new) > 1
        self.diff = RunDiff(
            self._old, now.figures, self.counterparts, added, self._has_several, now.cache
        )

    def _counterparts(self, pairing: Pairing, old_texts: Json) -> Counterparts:
        old, new = self._old["windows"], self._now.figures["windows"]
        title, told = self._now.title(pairing.new)
        each = Counterparts(
            title,
            before=worst_case([old[key] for key in pairing.old or old]),
            after=worst_case([new[key] for key in pairing.new]),
            keys=() if pairing.is_added else pairing.old,
            windows=[self._now.windows[key] for key in pairing.new],
            is_new=not pairing.old,
            told=told,
            old_texts=old_texts,
            new_texts=self._now.texts,
            has_lost_windows=len(new) < len(old),
            old_blocks=block_list.from_stored(old[key].get("blocks", "") for key in pairing.old),
        )
        excess = each.after["tools"] - each.before.get("tools", each.after["tools"])
        if excess <= 0 or not has_same_tools(each):
            return each
        # The split has charged the tools with the counter's error on some other text.
        steady = {name: each.after[name] - excess for name in ("tools", "fixed")}
        return replace(each, after=each.after | steady)

    def review(
        self, moves: Sequence[Move], lead: Move | None, tolerance: Tolerance, note: str
    ) -> Review:
        old, new, diff = self._old, self._now.figures, self.diff
        finding = diff.finding(moves, lead, tolerance, note)
        spend = ComparedSpend("", old["total"], new["total"], old.get("cost"), new.get("cost"))
        check = replace(tolerance.check(moves, finding, diff.effect(finding), note), spend=spend)
        accepted = self._with_known_variation(new)
        if dropped := self._dropped_prompt(tolerance, note):
            also = f"also {check.headline}\n\n" if check.outcome == "failed" else ""
            detail = f"{also}{check.detail}".strip()
            check = Check(check.name, "failed", dropped, detail, check.changes, spend=spend)
        check = replace(check, counterparts=self.counterparts)
        if check.outcome == "failed":
            return Review(check, accepted=accepted)
        fall = tolerance.largest_fall(moves) or diff.gain_under_minimum(tolerance)
        # A baseline may be older than a measure.
        entries = old["windows"].values()
        lacking = [name for name in WINDOW_MEASURES if any(name not in each for each in entries)]
        lacking += [] if "cache" in old else ["effective_input"]
        added = "" if self._is_version_1 else diff.new_windows
        remarks = [
            f"not compared, as the baseline lacks it: {', '.join(lacking)}" if lacking else "",
            added,
        ]
        return Review(
            replace(check, headline="; ".join(filter(None, [check.headline, *remarks]))),
            is_outdated=bool(fall or lacking or added or self._has_lost_a_window()),
            fall="; ".join(filter(None, [fall.sentence(), diff.effect()])) if fall else "",
            addition=added,
            lowered=self._lowered(tolerance),
            renewed=self._renewed(),
            accepted=accepted,
            is_incomplete=bool(lacking),
        )

    def _with_known_variation(self, figures: Json) -> Json:
        """A run that is being recorded cannot see that an id varies, so that is remembered."""
        known = set(self._old.get("cache", {}).get("varies", ()))
        known = known and known & self._now.cache.openings.kinds_held()
        varies = sorted(known.union(self._now.figures["cache"]["varies"]))
        return {**figures, "cache": {**figures["cache"], "varies": varies}}

    def _has_lost_a_window(self) -> bool:
        paired = {key for each in self.counterparts for key in each.keys}
        return not self._is_version_1 and paired != self._old["windows"].keys()

    def _lowered(self, tolerance: Tolerance) -> Json:
        """The stored figures, with those that have fallen past the tolerance lowered."""
        pairs = [(key, each.after) for each in self.counterparts for key in each.keys]
        windows = version_1.by_name(pairs)
        return tolerance.lowered(self._old, {**self._now.figures, "windows": windows})

    def _renewed(self) -> Json:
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
        kept = {name: self._old[name] for name in _OF_THE_RUN if name in self._old}
        renewed = {**self._now.figures, **kept, "windows": windows}
        orders = self._now.figures["cache"]["tool_orders"]
        return self._with_known_variation(
            renewed | {"cache": renewed["cache"] | {"tool_orders": orders}}
        )

    def _dropped_prompt(self, tolerance: Tolerance, note: str) -> str:
        """A sentence, if a conversation loses most of its system prompt and did not before."""
        if self._is_version_1 or not tolerance.judges("system"):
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

"""Finds a prompt cache that has broken.

Against a baseline, a cache has broken if the first of these holds.

1. `effective_input` has outgrown its tolerance, the cached share has fallen, and one kind of miss
   has grown by at least half as much.
2. The same is true if the model's minimum is set aside, and the input has not fallen. A test's
   prompts are often too small to be cached, though those in production are not.
3. The cached share has fallen, and requests that only grow now go unread for want of a breakpoint.
   However small that loss is in a test, it grows with each turn.
4. Something that is `unsteady` has come into the tools or the system prompt.

An edit of a prompt is none of these: each side is simulated from a cold cache.

Example: the system prompt of a long conversation begins to give the time at each call. The cached
share falls from 82% to 0%, and all of that is lost to the system prompt: rule 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from pytest_context.analysis.budget.cache_misses import (
    AT_ANY_SIZE,
    IN_TURN,
    find_misses,
    leading_kind,
    read_by,
    requests_of,
)
from pytest_context.analysis.budget.clock import is_coarse
from pytest_context.analysis.budget.counterparts import Cause
from pytest_context.analysis.budget.moves import Finding, Tolerance
from pytest_context.analysis.budget.unsteady import Openings, Varying, reordered_tools
from pytest_context.content import Json
from pytest_context.counting.billing import Simulation, sum_if_known
from pytest_context.trace import Call, billing_of

BETWEEN_RUNS = "the cache is lost from run to run"

_LEAST_FALL = 0.02


class CacheProfile:
    """How some calls use the cache. `recorded` gives the texts of the test's recording."""

    def __init__(self, calls: Sequence[Call], recorded: Callable[[], Iterable[str]]) -> None:
        self._calls = calls
        self.misses = find_misses(calls)
        self.openings = Openings(requests_of(calls), recorded)

    @cached_property
    def varying(self) -> dict[str, Varying]:
        return self.openings.varying()

    def figures(self) -> Json:
        """What a baseline stores. In each number, less is better."""
        calls, total = self._calls, sum(call.input_tokens for call in self._calls)
        cache = {
            "input": total,
            "unread": total - sum(read_by(call, IN_TURN) for call in calls),
            "unread_at_any_size": total - sum(read_by(call, AT_ANY_SIZE) for call in calls),
            "effective_at_any_size": self._effective(AT_ANY_SIZE),
            "missed": {kind: n for kind, n in self.misses.tokens.items() if kind != "overlap"},
            "tool_orders": self.openings.tool_orders(),
            "varies": sorted(self.varying),
            "values": self.openings.count_values(),
        }
        figures: Json = {"effective_input": self._effective(IN_TURN), "cache": cache}
        cost = sum_if_known(billing_of(call).cost(call, IN_TURN) for call in calls)
        return figures if cost is None else {**figures, "cost": round(cost, 6)}

    def _effective(self, simulation: Simulation) -> int:
        return round(sum(billing_of(c).effective_input(c, simulation) for c in self._calls))


def broken_cache(
    old: Json, new: Json, profile: CacheProfile | None, tolerance: Tolerance
) -> Finding | None:
    """`old` and `new` are baselines' figures. `profile` is that of the new calls, if at hand."""
    was, now = old["cache"], new["cache"]
    scale = now["input"] / max(was["input"], 1)
    rises = {kind: n - scale * was["missed"].get(kind, 0) for kind, n in now["missed"].items()}
    stuck = rises.get("breakpoints", 0)
    is_stuck = stuck > max(tolerance.slack, now["missed"].get("breakpoints", 0) / 2)
    views = [("unread", old["effective_input"], new["effective_input"], "simulated")]
    if is_stuck or not tolerance.exceeded(now["input"], was["input"]):
        effective = was["effective_at_any_size"], now["effective_at_any_size"]
        views.append(("unread_at_any_size", *effective, "simulated without the model's minimum"))
    for unread, before, after, source in views:
        kinds = [kind for kind in rises if kind != "minimum" or unread == "unread"]
        kind = leading_kind({each: rises[each] for each in kinds})
        old_share, new_share = (1 - side[unread] / max(side["input"], 1) for side in (was, now))
        is_worse = tolerance.exceeded(before, after) and new_share <= old_share - _LEAST_FALL
        is_explained = is_worse and 2 * sum(max(0, rises[k]) for k in kinds) >= after - before
        if is_stuck and new_share < old_share and not is_explained:
            kind, is_explained = "breakpoints", True
        if kind and is_explained:
            cause = (
                profile.misses.explain(kind) if profile else Cause(f"more is lost to the {kind}")
            )
            measure = f"cached input fell {old_share:.0%} -> {new_share:.0%} ({source})"
            projection = None if unread == "unread" else after / max(before, 1) - 1
            return Finding(measure, cause, projection)
    return None


def unsteady_opening(old: Json, new: Json, profile: CacheProfile | None) -> Finding | None:
    was, now = old["cache"], new["cache"]
    kinds = [kind for kind in now["varies"] if kind not in was["varies"]]
    kinds = [kind for kind in kinds if not (kind == "date" and "time" in was["varies"])]
    if profile and now["values"] <= was.get("values", 0):
        # A fixed date is today's one day, and a fixed time the present one every day.
        kinds = [kind for kind in kinds if profile.varying[kind].differs_from_recording]
    cause = reordered_tools(was["tool_orders"], now["tool_orders"])
    if kinds:
        cause = (
            profile.varying[kinds[-1]].cause
            if profile
            else Cause(f"the prompt's {kinds[-1]} varies")
        )
    return Finding(BETWEEN_RUNS, cause) if cause else None


def is_left_to_chance(old: Json, profile: CacheProfile) -> bool:
    """Whether a clock that the baseline knows of happened to tick between two of these calls."""
    differences = filter(
        None, (miss.difference for miss in profile.misses.by_kind.get("system", ()))
    )
    around = [each.new[max(0, each.offset - 8) : each.offset + 12] for each in differences]
    return "time" in old["cache"]["varies"] and bool(around) and all(map(is_coarse, around))

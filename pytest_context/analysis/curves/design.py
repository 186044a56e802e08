"""How a curve was measured: what must match before two curves can be compared."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from pytest_context.analysis.curves.elbow import Threshold
from pytest_context.wording import counted


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The keywords of a sweep that decide how its scores are read."""

    unit: str = ""
    seed: int | None = None
    task: str | None = None
    repeats: int = 1
    max_repeats: int = 1
    deterministic: bool = False

    @property
    def schedule(self) -> list[int]:
        """The repeats at each look: they double until `max_repeats`."""
        steps = [self.repeats]
        while steps[-1] < self.max_repeats and not self.deterministic:
            steps.append(min(2 * steps[-1], self.max_repeats))
        return steps


@dataclass(frozen=True)
class Design:
    """The defaults describe a curve that was built from bare scores."""

    name: str = "curve"
    # Tells a test's curves apart, in its recordings and baselines.
    key: str = "curve"
    plan: Plan = field(default_factory=Plan)
    filler: str = ""
    filler_fingerprint: str = ""
    scorer: Hashable = None
    # Set for a search, which may find the elbow without going so far.
    search_high: int | None = None
    threshold: Threshold = field(default_factory=Threshold)

    def at(self, *lengths: int) -> str:
        """`25 documents`, `0, 10 and 25 documents`, or `length 25` where there is no unit."""
        *others, last = lengths
        before = f"{', '.join(f'{length:,}' for length in others)} and " if others else ""
        if not self.plan.unit:
            return f"length{'s' if others else ''} {before}{last:,}"
        if others:
            return f"{before}{last:,} {self.plan.unit}"
        return counted(last, self.plan.unit.removesuffix("s"))

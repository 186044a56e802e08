"""How a curve was measured: what must match before two curves can be compared."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_context.analysis.curves.elbow import Threshold
from pytest_context.wording import counted, plain


@dataclass(frozen=True, eq=False)
class Case:
    """One of a sweep's cases."""

    # What `by_case` files it under.
    name: Hashable
    # What its recordings and baselines know it by.
    key: str
    # A hash of what it holds.
    fingerprint: str
    value: Any
    # Its name in a message: short, and unlike the others'.
    label: str = ""
    task: str | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The keywords of a sweep that decide how its scores are read."""

    unit: str = ""
    seed: int | None = None
    # With cases, each has its own.
    task: str | None = None
    cases: tuple[Case, ...] = ()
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

    @property
    def trials_per_repeat(self) -> int:
        """At one length."""
        return len(self.cases) or 1

    def extent(self, repeats: int) -> str:
        """`5 repeats`, or `20 cases and 1 repeat`."""
        cases = f"{len(self.cases):,} cases and " if len(self.cases) > 1 else ""
        return cases + counted(repeats, "repeat")


@dataclass(frozen=True)
class Design:
    """The defaults describe a curve that was built from bare scores."""

    name: str = "curve"
    # Tells a test's curves apart, in its recordings and baselines.
    key: str = "curve"
    plan: Plan = field(default_factory=Plan)
    filler: str = ""
    filler_fingerprint: str = ""
    # Estimates how many tokens the filler of a length has.
    filler_tokens: Callable[[int], int] = lambda _length: 0
    scorer: Hashable = None
    # Set for a search, which may find the elbow without going so far.
    search_high: int | None = None
    threshold: Threshold = field(default_factory=Threshold)
    # For the curve of a case or a metric: the name of the sweep, whose trials it shares.
    part_of: str | None = None

    @property
    def spender(self) -> str:
        return self.part_of or self.name

    def of_case(self, case: Case) -> Design:
        return self._part(f"case {case.label}", f"case-{case.key}", (case,), self.scorer)

    def of_metric(self, metric: str, cases: tuple[Case, ...]) -> Design:
        return self._part(plain(metric), f"metric-{metric}", cases, (self.scorer, metric))

    def _part(self, label: str, key: str, cases: tuple[Case, ...], scorer: Hashable) -> Design:
        plan = replace(self.plan, cases=cases)
        name, key = f"{self.name} ({label})", f"{self.key}.{key}"
        return replace(self, name=name, key=key, plan=plan, scorer=scorer, part_of=self.spender)

    def at(self, *lengths: int) -> str:
        """`25 documents`, `0, 10 and 25 documents`, or `length 25` where there is no unit."""
        *others, last = lengths
        before = f"{', '.join(f'{length:,}' for length in others)} and " if others else ""
        if not self.plan.unit:
            return f"length{'s' if others else ''} {before}{last:,}"
        if others:
            return f"{before}{last:,} {self.plan.unit}"
        return counted(last, self.plan.unit.removesuffix("s"))

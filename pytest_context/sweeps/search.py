"""The elbow search: bisection that refits the whole curve after each probe.

Refitting lets later trials undo a wrong turn, which plain bisection cannot. The first rule that
fits picks the next length, until the trials run out.

1. The first probe is at `low`. If quality fails there, the search is over.
2. While no length has failed, go halfway to `high`. Try `high` itself from within a quarter of it,
   or with the last probe.
3. While the bracket is over 10% wide, try its middle.
4. While noise could put either end of the bracket on the other side, add repeats at its ends.

Example: a deterministic system holds through 30 documents. From 0 to 100, the search tries 0, 50,
25, 35, 30 and 32.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from statistics import fmean

from pytest_context.analysis.curves import elbow
from pytest_context.analysis.curves.elbow import Threshold
from pytest_context.analysis.curves.statistics import Scores, margin

WIDTH = 0.1
# Every verdict is relative to the score at `low`, and trials there are the cheapest.
_SHARE_AT_LOW = 0.15
_PROBES = 12


def is_narrow(last_good: int, first_bad: int) -> bool:
    return first_bad - last_good <= max(1, WIDTH * last_good)


@dataclass(frozen=True)
class Search:
    low: int
    high: int
    max_trials: int
    threshold: Threshold
    # The fewest repeats in a probe.
    repeats: int = 1
    deterministic: bool = False
    # A repeat runs every case, since a length that had only the easy ones would seem to hold.
    cases: int = 1

    def next_probe(self, scores: Scores) -> tuple[int, int] | None:
        """The length to try next and with how many repeats, or None when the search is over."""
        first, batch = self._batches()
        if not scores:
            return self.low, first
        left = (self.max_trials - sum(len(s) for s in scores.values())) // self.cases
        if left <= 0:
            return None
        length = self._next_length(scores, last=left <= batch)
        return None if length is None else (length, min(batch, left))

    def _batches(self) -> tuple[int, int]:
        if self.deterministic:
            return self.repeats, self.repeats
        most = self.max_trials // self.cases
        first = max(self.repeats, round(_SHARE_AT_LOW * most))
        return first, max(self.repeats, (most - first) // _PROBES)

    def _next_length(self, scores: Scores, *, last: bool) -> int | None:
        found = elbow.locate(scores, self.threshold)
        good, bad = found.last_good, found.first_bad
        if good is None:
            return None
        if bad is None and self.high not in scores:
            # The dearest length is tried only when all below it hold, or on the last chance.
            close = self.high - good <= self.high // 4
            return self.high if last or close or good + 1 == self.high else _middle(good, self.high)
        if bad is not None and not is_narrow(good, bad):
            return _middle(good, bad)
        if self.deterministic:
            return None
        ends = [good] if bad is None else [good, bad]
        level = self.threshold.level(elbow.fit(scores)[0])
        if all(abs(fmean(scores[end]) - level) >= margin(scores[end]) for end in ends):
            return None
        return min(ends, key=lambda end: len(scores[end]))


def _middle(good: int, bad: int) -> int:
    """Halfway by ratio, since the width that is wanted is a ratio."""
    middle = round(sqrt(good * bad)) if good else bad // 2
    return min(max(middle, good + 1), bad - 1)

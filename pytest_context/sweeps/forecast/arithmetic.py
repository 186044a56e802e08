"""The arithmetic of a forecast: time, the sizes of requests that were never sent, and gaps."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping, Sequence
from statistics import linear_regression

# Requests that differ by fewer tokens say too little about a tokenizer.
_LEAST_SPREAD = 100
# A slope outside these comes from something other than text, such as an image of unknown size.
_SLOPES = (0.5, 2.0)


def time_of_batch(durations: Iterable[float], concurrency: int) -> float:
    """Each trial, in order, goes to the first worker that is free."""
    workers = [0.0] * concurrency
    for seconds in durations:
        heapq.heapreplace(workers, workers[0] + seconds)
    return max(workers)


def time_of_calls(durations: Sequence[float], overlaps: Mapping[int, int]) -> float:
    """For calls in order of completion. `overlaps` is as in a recording."""
    ends = [0.0]
    for index, seconds in enumerate(durations):
        start = ends[max(0, index - overlaps.get(index, 0))]
        ends.append(max(ends[-1], start + seconds))
    return ends[-1]


def slope_of(counts: Sequence[tuple[int, int]]) -> float:
    """The provider's tokens for each of ours, from pairs of ours and theirs. 1 if unknown."""
    ours, theirs = [pair[0] for pair in counts], [pair[1] for pair in counts]
    if not ours or max(ours) - min(ours) < _LEAST_SPREAD:
        return 1.0
    slope = linear_regression(ours, theirs).slope
    return slope if _SLOPES[0] <= slope <= _SLOPES[1] else 1.0


def at_length(known: Mapping[int, float], length: int) -> float | None:
    """The figure at this length, or else on the line through those at the two nearest."""
    if length in known:
        return known[length]
    below, above = (sorted(n for n in known if side * n < side * length) for side in (1, -1))
    nearest = [below[-1], above[0]] if below and above else below[-2:] or above[:2]
    if len(nearest) < 2:
        return None
    slope, intercept = linear_regression(nearest, [known[n] for n in nearest])
    return max(0.0, intercept + slope * length)

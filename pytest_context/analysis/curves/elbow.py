"""The elbow: where the score, smoothed so that it never rises, first falls below a threshold."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_context.analysis.curves.statistics import Scores, repeats_needed
from pytest_context.errors import UsageError
from pytest_context.validation import TIE, as_share

_DEFAULT_KEEP = 0.8
_DRAWS = 400


@dataclass(frozen=True)
class Elbow:
    """Quality holds at `last_good` and is broken at `first_bad`; nothing between was measured.

    With no elbow, `last_good` is the longest length and `first_bad` is None. If the shortest
    length already fails, `last_good` is None and `first_bad` is that length.
    """

    last_good: int | None
    first_bad: int | None


@dataclass(frozen=True)
class Threshold:
    """What a score must reach: `keep` times the score at the shortest length, and `floor`."""

    keep: float | None = _DEFAULT_KEEP
    floor: float | None = None

    def replaced(self, keep: float | None, floor: float | None) -> Threshold:
        """The threshold that a user's arguments ask for, or this one if they give neither."""
        __tracebackhide__ = True
        if keep is None and floor is None:
            return self
        if keep == 0:
            raise UsageError("keep must be above 0: no score can fall below 0")
        return Threshold(
            None if keep is None else as_share(keep, "keep"),
            None if floor is None else as_share(floor, "floor"),
        )

    def amended(self, keep: float | None, floor: float | None) -> Threshold:
        """This threshold, with only what is given changed."""
        __tracebackhide__ = True
        return self.replaced(
            self.keep if keep is None else keep, self.floor if floor is None else floor
        )

    def level(self, base: float) -> float:
        return max((self.keep or 0) * base, self.floor or 0)


def smooth(means: Sequence[float], weights: Sequence[int]) -> list[float]:
    """The closest non-increasing curve, by pooling adjacent violators."""
    pools: list[tuple[float, int, int]] = []
    for mean, weight in zip(means, weights, strict=True):
        size = 1
        while pools and pools[-1][0] < mean:
            earlier, its_weight, its_size = pools.pop()
            mean = (earlier * its_weight + mean * weight) / (its_weight + weight)
            weight, size = weight + its_weight, size + its_size
        pools.append((mean, weight, size))
    return [mean for mean, _, size in pools for _ in range(size)]


def fit(scores: Scores) -> list[float]:
    """The smoothed score at each length."""
    return smooth([fmean(s) for s in scores.values()], [len(s) for s in scores.values()])


def locate(scores: Scores, threshold: Threshold) -> Elbow:
    means = [fmean(s) for s in scores.values()]
    return _bracket(scores, _lengths_held(means, [len(s) for s in scores.values()], threshold))


def plausible(
    scores: Scores, threshold: Threshold, *, paired: bool = False
) -> tuple[Elbow, Elbow] | None:
    """The earliest and latest elbow within noise, or None with too few repeats to say.

    They are the 5th and 95th percentile when each length's scores are resampled. If they are
    `paired`, each place in the lists is one case and repeat, which is drawn at all lengths or none.
    """
    weights = [len(s) for s in scores.values()]
    # A search leaves few trials at the lengths that it only passed through.
    found = locate(scores, threshold)
    deciding = [
        s for n, s in scores.items() if n in (min(scores), found.last_good, found.first_bad)
    ]
    if min(map(len, deciding)) < repeats_needed([score for s in scores.values() for score in s]):
        return None
    generator = random.Random(0)
    draws: Iterable[Sequence[float]]
    if paired:
        draws = _resampled_curves(sorted(zip(*scores.values(), strict=True)), generator)
    else:
        draws = zip(*(_resampled_means(sorted(s), generator) for s in scores.values()), strict=True)
    held = sorted(_lengths_held(means, weights, threshold) for means in draws)
    tail = _DRAWS // 20
    return _bracket(scores, held[tail]), _bracket(scores, held[-tail - 1])


def _resampled_curves(
    rows: Sequence[Sequence[float]], generator: random.Random
) -> Iterator[list[float]]:
    for _ in range(_DRAWS):
        drawn = generator.choices(rows, k=len(rows))
        yield [sum(column) / len(rows) for column in zip(*drawn, strict=True)]


def _resampled_means(ordered: Sequence[float], generator: random.Random) -> list[float]:
    if ordered[0] == ordered[-1]:
        return [ordered[0]] * _DRAWS
    count = len(ordered)
    return [sum(generator.choices(ordered, k=count)) / count for _ in range(_DRAWS)]


def _lengths_held(means: Sequence[float], weights: Sequence[int], threshold: Threshold) -> int:
    if means[0] <= 0 or means[0] < (threshold.floor or 0) - TIE:
        return 0
    smoothed = smooth(means, weights)
    level = threshold.level(smoothed[0]) - TIE
    return sum(value >= level for value in smoothed)


def _bracket(scores: Scores, held: int) -> Elbow:
    edges = [None, *scores, None]
    return Elbow(edges[held], edges[held + 1])

"""Has a curve fallen since its baseline? A permutation test with three answers."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import sqrt
from operator import add, itemgetter
from statistics import fmean
from typing import Literal, NoReturn, TypeAlias

from pytest_context.analysis.curves.statistics import DOUBT, MATERIAL, Scores, Z, squared_deviations
from pytest_context.errors import UsageError
from pytest_context.validation import TIE, refuse_truth

Verdict: TypeAlias = Literal["regressed", "ok", "inconclusive"]

# With three scores on each side, a collapse at one length cannot get below p = 0.05.
FEWEST_REPEATS = 4
# An "ok" rules out a fall of this size over the longer half of the lengths.
RULED_OUT = 0.3
_SUSPICIOUS = 0.2
_SHUFFLES = 1999


@dataclass(frozen=True)
class Regression:
    """A curve against its baseline.

    `lengths` are the adjacent lengths with the clearest fall, and `fall` is the mean loss of
    score there. `p_value` is None where no test was needed, or none was possible.
    """

    verdict: Verdict
    lengths: tuple[int, ...]
    fall: float
    p_value: float | None

    def __bool__(self) -> NoReturn:
        __tracebackhide__ = True
        refuse_truth("a regression test", '`.verdict == "ok"`')


def significance(looks: int) -> float:
    """The level for each of several looks at growing data, which keeps false alarms under 5%."""
    return min(0.05, 0.06 / looks)


def judge(
    baseline: Scores, current: Scores, *, deterministic: bool = False, alpha: float = 0.05
) -> Regression:
    __tracebackhide__ = True
    lengths = tuple(current)
    if tuple(baseline) != lengths:
        raise UsageError(
            f"the curves are not comparable: the baseline's lengths are {list(baseline)}, "
            f"and this curve's are {list(lengths)}"
        )
    pairs = [(baseline[length], current[length]) for length in lengths]
    falls = [fmean(old) - fmean(new) for old, new in pairs]
    if deterministic or all(sorted(old) == sorted(new) for old, new in pairs):
        worst = max(falls)
        verdict: Verdict = "regressed" if worst >= MATERIAL - TIE else "ok"
        return Regression(verdict, (lengths[falls.index(worst)],), worst, None)

    variances = [_variance(old, new) for old, new in pairs]

    def clarity(run: slice) -> float:
        return sum(falls[run]) / sqrt(sum(variances[run]))

    run = max(_runs(len(lengths)), key=clarity)
    fall = fmean(falls[run])
    if min(len(scores) for pair in pairs for scores in pair) < FEWEST_REPEATS:
        return Regression("inconclusive", lengths[run], fall, None)

    p_value = _p_value(pairs, variances, clarity(run))
    material = fall >= MATERIAL - TIE
    longer = slice(len(lengths) // 2, None)
    bound = (sum(falls[longer]) + Z * sqrt(sum(variances[longer]))) / len(falls[longer])
    if material and p_value <= alpha:
        verdict = "regressed"
    elif bound < RULED_OUT and not (material and p_value <= _SUSPICIOUS):
        verdict = "ok"
    else:
        verdict = "inconclusive"
    return Regression(verdict, lengths[run], fall, p_value)


def differ(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether two sets of scores are further apart than noise explains, two-sided at 5%."""
    lower, higher = sorted((first, second), key=fmean)
    p_value = judge({0: higher}, {0: lower}).p_value
    return p_value is not None and p_value <= 0.025


def _variance(old: Sequence[float], new: Sequence[float]) -> float:
    """Of the difference of means. It pools both sides, so no shuffle changes it."""
    pooled = (squared_deviations([*old, *new]) + DOUBT) / (len(old) + len(new) - 1)
    return pooled * (1 / len(old) + 1 / len(new))


def _runs(count: int) -> Iterator[slice]:
    return (slice(start, stop + 1) for start in range(count) for stop in range(start, count))


def _p_value(
    pairs: Sequence[tuple[Sequence[float], Sequence[float]]],
    variances: Sequence[float],
    observed: float,
) -> float:
    """The share of shuffles in which some run of lengths falls at least as clearly."""
    shuffled = [_shuffled_falls(old, new, place) for place, (old, new) in enumerate(pairs)]
    as_clear: set[int] = set()
    for start in range(len(pairs)):
        totals = [0.0] * _SHUFFLES
        for stop in range(start, len(pairs)):
            totals = list(map(add, totals, shuffled[stop]))
            needed = (observed - TIE) * sqrt(sum(variances[start : stop + 1]))
            as_clear.update([shuffle for shuffle, total in enumerate(totals) if total >= needed])
    return (1 + len(as_clear)) / (1 + _SHUFFLES)


def _shuffled_falls(old: Sequence[float], new: Sequence[float], place: int) -> list[float]:
    # Sorted, so that the order in which trials finished cannot change the verdict.
    pool = sorted([*old, *new])
    if pool[0] == pool[-1]:
        return [0.0] * _SHUFFLES
    offset, scale = sum(pool) / len(old), 1 / len(old) + 1 / len(new)
    return [offset - sum(deal(pool)) * scale for deal in _deals(len(pool), len(new), place)]


@lru_cache(maxsize=32)
def _deals(size: int, hand: int, place: int) -> list[Callable[[list[float]], Sequence[float]]]:
    """Ways to pick `hand` scores of `size`: fixed, and independent for each `place`."""
    generator = random.Random(place)
    return [itemgetter(*generator.sample(range(size), hand)) for _ in range(_SHUFFLES)]

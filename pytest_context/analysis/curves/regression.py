"""Has a curve fallen since its baseline? A permutation test with three answers.

Each case is compared with itself alone, so that hard cases beside easy ones do not count as noise.
Example: of 20 cases, 12 were solved and 5 of those break at two lengths. Pooled, 0.60 -> 0.35 is
within noise. Paired, ten scores fell and none rose, which chance does once in 1,024 times.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb, exp, fsum, prod, sqrt
from operator import add, itemgetter
from statistics import fmean
from typing import Literal, NoReturn, TypeAlias

from pytest_context.analysis.curves.shuffles import SHUFFLES, Pair, shuffled_falls
from pytest_context.analysis.curves.statistics import (
    DOUBT,
    MATERIAL,
    CaseScores,
    Z,
    squared_deviations,
)
from pytest_context.errors import UsageError
from pytest_context.validation import TIE, refuse_truth

Verdict: TypeAlias = Literal["regressed", "ok", "inconclusive"]

# With three scores on each side, a collapse at one length cannot get below p = 0.05.
FEWEST_TRIALS = 4
# An "ok" rules out a fall of this size over the longer half of the lengths.
RULED_OUT = 0.3
_SUSPICIOUS = 0.2
_BEYOND_DOUBT = 0.01
# A comparison may go either way, so each way gets half of 5%.
EACH_SIDE = 0.025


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
    baseline: CaseScores, current: CaseScores, *, deterministic: bool = False, alpha: float = 0.05
) -> Regression:
    """Both have the same cases."""
    __tracebackhide__ = True
    lengths, stored = (tuple(next(iter(side.values()))) for side in (current, baseline))
    if stored != lengths:
        raise UsageError(
            f"the curves are not comparable: the baseline's lengths are {list(stored)}, "
            f"and this curve's are {list(lengths)}"
        )
    by_length = [pairs_at(baseline, current, length) for length in lengths]
    falls = [fmean(map(_fall, pairs)) for pairs in by_length]
    if deterministic or all(sorted(a) == sorted(b) for pairs in by_length for a, b in pairs):
        return _judge_exactly(lengths, by_length, falls)

    variances = [_variance(pairs) for pairs in by_length]
    clarity, run = _clearest(falls, variances)
    fall = fmean(falls[run])
    if min(map(_fewest_trials, by_length)) < FEWEST_TRIALS:
        return Regression("inconclusive", lengths[run], fall, None)

    p_value = _p_value(by_length, variances, clarity)
    material = fall >= MATERIAL - TIE
    longer = slice(len(lengths) // 2, None)
    bound = (sum(falls[longer]) + Z * sqrt(sum(variances[longer]))) / len(falls[longer])
    verdict: Verdict
    if material and p_value <= alpha:
        verdict = "regressed"
    elif broken := _broken_case(by_length):
        (p_value, run), verdict = broken, "regressed"
        fall = fmean(falls[run])
    elif bound < RULED_OUT and not (material and p_value <= _SUSPICIOUS):
        verdict = "ok"
    else:
        verdict = "inconclusive"
    return Regression(verdict, lengths[run], fall, p_value)


def pairs_at(baseline: CaseScores, current: CaseScores, length: int) -> list[Pair]:
    return [(baseline[key][length], current[key][length]) for key in sorted(current)]


def differ(pairs: Sequence[Pair]) -> bool:
    """Whether the two means at one length are further apart than noise explains, two-sided."""
    if _fewest_trials(pairs) < FEWEST_TRIALS:
        return False
    if (fall := fmean(map(_fall, pairs))) < 0:
        pairs = [(new, old) for old, new in pairs]
    variance = _variance(pairs)
    return _p_value([pairs], [variance], abs(fall) / sqrt(variance)) <= EACH_SIDE


def can_reach(pairs: Sequence[Pair], alpha: float) -> bool:
    """Whether any scores at all, at this one length, could give a p-value of `alpha`.

    Four cases with one repeat can be swapped in 16 ways, so their p is never under 0.0625.
    """
    shuffles = prod(comb(len(old) + len(new), len(new)) for old, new in pairs)
    return _fewest_trials(pairs) >= FEWEST_TRIALS and shuffles >= 1 / alpha


def _judge_exactly(
    lengths: tuple[int, ...], by_length: Sequence[Sequence[Pair]], falls: Sequence[float]
) -> Regression:
    """Without noise, any one case that falls is a regression, whatever the others gain."""
    places = range(len(lengths))
    broken = [n for n in places if max(map(_fall, by_length[n])) >= MATERIAL - TIE]
    worst = [max(broken or places, key=lambda place: falls[place])]
    named = broken if broken and len(by_length[0]) > 1 else worst
    fall = fmean(falls[place] for place in named)
    return Regression("regressed" if broken else "ok", tuple(lengths[n] for n in named), fall, None)


def _broken_case(by_length: Sequence[Sequence[Pair]]) -> tuple[float, slice] | None:
    """Where one case among several has fallen far, in so many repeats that it is beyond doubt.

    Its p-value is Hoeffding's bound, times the cases and runs of lengths that were looked at.
    """
    looks = len(by_length[0]) * len(list(_runs(len(by_length))))
    found = []
    for pairs in zip(*by_length, strict=True) if len(by_length[0]) > 1 else ():
        falls = [_fall(pair) for pair in pairs]
        clarity, run = _clearest(falls, [_variance([pair]) for pair in pairs])
        if fmean(falls[run]) >= RULED_OUT - TIE:
            found.append((looks * exp(-(clarity**2) / 2), run))
    return min(
        (each for each in found if each[0] <= _BEYOND_DOUBT), key=itemgetter(0), default=None
    )


def _clearest(falls: Sequence[float], variances: Sequence[float]) -> tuple[float, slice]:
    """The largest standardised fall over adjacent lengths, and those lengths."""
    runs = ((sum(falls[run]) / sqrt(sum(variances[run])), run) for run in _runs(len(falls)))
    return max(runs, key=itemgetter(0))


def _fall(pair: Pair) -> float:
    return fmean(pair[0]) - fmean(pair[1])


def _fewest_trials(pairs: Sequence[Pair]) -> int:
    return min(sum(len(pair[side]) for pair in pairs) for side in (0, 1))


def _variance(pairs: Sequence[Pair]) -> float:
    """Of the mean fall at one length. Each case pools both sides, so no shuffle changes it."""

    def of_case(old: Sequence[float], new: Sequence[float]) -> float:
        squares = squared_deviations([*old, *new]) + DOUBT / len(pairs)
        return squares / (len(old) + len(new) - 1) * (1 / len(old) + 1 / len(new))

    return fsum(of_case(old, new) for old, new in pairs) / len(pairs) ** 2


def _runs(count: int) -> Iterator[slice]:
    return (slice(start, stop + 1) for start in range(count) for stop in range(start, count))


def _p_value(
    by_length: Sequence[Sequence[Pair]], variances: Sequence[float], observed: float
) -> float:
    """The share of shuffles in which some run of lengths falls at least as clearly."""
    shuffled = [shuffled_falls(pairs, place) for place, pairs in enumerate(by_length)]
    as_clear: set[int] = set()
    for start in range(len(by_length)):
        totals = [0.0] * SHUFFLES
        for stop in range(start, len(by_length)):
            totals = list(map(add, totals, shuffled[stop]))
            needed = (observed - TIE) * sqrt(sum(variances[start : stop + 1]))
            as_clear.update([shuffle for shuffle, total in enumerate(totals) if total >= needed])
    return (1 + len(as_clear)) / (1 + SHUFFLES)

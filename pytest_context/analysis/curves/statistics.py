"""How far the mean of some scores can be trusted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import fsum, inf, sqrt
from statistics import NormalDist, fmean
from typing import TypeAlias

# Every trial's score, by length, shortest first.
Scores: TypeAlias = Mapping[int, Sequence[float]]
# The same for each case, by its key. A sweep without cases has one, whose key is empty.
CaseScores: TypeAlias = Mapping[str, Scores]

# The smallest change of score that is worth a verdict.
MATERIAL = 0.1
# Added to a sum of squares, so that a run of identical scores does not look certain.
DOUBT = 0.25
# One-sided 95%.
Z = NormalDist().inv_cdf(0.95)
# Set by simulation. It is high since a run that is dear by chance also has few cheaper trials.
_TOKEN_Z = 3.5


def squared_deviations(scores: Sequence[float]) -> float:
    mean = fmean(scores)
    return fsum((score - mean) ** 2 for score in scores)


def standard_error(scores: Sequence[float]) -> float | None:
    count = len(scores)
    return sqrt(squared_deviations(scores) / (count - 1) / count) if count > 1 else None


def _is_pass_fail(scores: Sequence[float]) -> bool:
    return all(score in (0, 1) for score in scores)


def repeats_needed(scores: Sequence[float]) -> int:
    """The fewest repeats whose spread says anything about noise."""
    return 5 if _is_pass_fail(scores) else 3


def margin(scores: Sequence[float]) -> float:
    """How far the true mean may lie to one side of the measured one, at 95%."""
    count = len(scores)
    if count < repeats_needed(scores):
        return inf
    squares = squared_deviations(scores)
    if _is_pass_fail(scores):
        return Z * sqrt(squares + DOUBT) / count
    return _student(count - 1) * sqrt(squares / (count - 1) / count)


def chance_rise(tokens: Mapping[int, Sequence[tuple[int, int]]]) -> dict[int, float]:
    """By length, the share by which a mean may rise by chance. Each trial has an old and a new.

    Chance makes trials cheaper as often as dearer, and a regression does not. So the noise is
    measured on the trials that got cheaper, at all lengths together. Example: where one case
    triples and no trial gets cheaper, the noise is 0 and any rise is real.
    """
    falls = [
        max(0, old - new) / mean
        for pairs in tokens.values()
        if pairs and (mean := fmean(old for old, _ in pairs))
        for old, new in pairs
    ]
    variance = 2 * fmean(fall**2 for fall in falls) if falls else 0
    return {n: _TOKEN_Z * sqrt(variance / (len(pairs) or 1)) for n, pairs in tokens.items()}


def _student(freedom: int) -> float:
    """Student's t at one-sided 95%, by Fisher's expansion: within 1% from two degrees up."""
    return (
        Z
        + (Z**3 + Z) / (4 * freedom)
        + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
        + (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / (384 * freedom**3)
    )

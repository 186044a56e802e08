"""Scores as plain numbers: what counts as one, and how far their mean can be trusted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import fsum, inf, sqrt
from statistics import NormalDist, fmean
from typing import Any, NoReturn, TypeAlias, cast

from pytest_context.errors import UsageError
from pytest_context.wording import plain

# Every trial's score, by length, shortest first.
Scores: TypeAlias = Mapping[int, Sequence[float]]

# Floating-point slack, so that 4/5 ties with 0.8.
TIE = 1e-9
# The smallest change of score that is worth a verdict.
MATERIAL = 0.1
# Added to a sum of squares, so that a run of identical scores does not look certain.
DOUBT = 0.25
# One-sided 95%.
Z = NormalDist().inv_cdf(0.95)


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    text = plain(repr(value)[:400])
    return text if len(text) <= 60 else f"{text[:57]}..."


def as_number(value: object, what: str, *, low: float = 0, high: float = inf) -> float:
    """`value` as a float in [low, high]. NumPy's scalars and `Decimal` count; text does not."""
    __tracebackhide__ = True
    try:
        number = float(cast(Any, value)) if hasattr(value, "__float__") else None
    except (TypeError, ValueError, OverflowError):
        number = None
    if number is None or not low - TIE <= number <= high + TIE:
        span = f"of {low:g} or more" if high == inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{what} must be a number {span}, not {shown(value)}")
    return float(min(max(number, low), high))


def as_share(value: object, what: str) -> float:
    __tracebackhide__ = True
    return as_number(value, what, high=1)


def as_integer(value: object, what: str, *, low: int | None = 0) -> int:
    __tracebackhide__ = True
    if hasattr(value, "__index__") and not isinstance(value, bool):
        number: int = value.__index__()
        if low is None or number >= low:
            return number
    span = "" if low is None else f" of {low:,} or more"
    raise UsageError(f"{what} must be a whole number{span}, not {shown(value)}")


def refuse_truth(what: str, instead: str) -> NoReturn:
    """Stop `assert result`, which would otherwise pass whatever the result says."""
    __tracebackhide__ = True
    raise UsageError(f"{what} is neither true nor false: use {instead}")


def squared_deviations(scores: Sequence[float]) -> float:
    mean = fmean(scores)
    return fsum((score - mean) ** 2 for score in scores)


def standard_error(scores: Sequence[float]) -> float | None:
    count = len(scores)
    return sqrt(squared_deviations(scores) / (count - 1) / count) if count > 1 else None


def is_pass_fail(scores: Sequence[float]) -> bool:
    return all(score in (0, 1) for score in scores)


def repeats_needed(scores: Sequence[float]) -> int:
    """The fewest repeats whose spread says anything about noise."""
    return 5 if is_pass_fail(scores) else 3


def margin(scores: Sequence[float]) -> float:
    """How far the true mean may lie to one side of the measured one, at 95%."""
    count = len(scores)
    if count < repeats_needed(scores):
        return inf
    squares = squared_deviations(scores)
    if is_pass_fail(scores):
        return Z * sqrt(squares + DOUBT) / count
    return _student(count - 1) * sqrt(squares / (count - 1) / count)


def _student(freedom: int) -> float:
    """Student's t at one-sided 95%, by Fisher's expansion: within 1% from two degrees up."""
    return (
        Z
        + (Z**3 + Z) / (4 * freedom)
        + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
        + (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / (384 * freedom**3)
    )

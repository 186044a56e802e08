"""Users' arguments, checked and put in their plain form.

A number is whatever converts itself to one, as NumPy's scalars and `Decimal` do. Text is none.
"""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from math import inf, nan
from operator import index
from typing import Any, NoReturn, SupportsIndex, TypeGuard

from pytest_context.errors import UsageError
from pytest_context.redaction import redact
from pytest_context.wording import clipped, plain

# Floating-point slack, so that 4/5 ties with 0.8.
TIE = 1e-9


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    return clipped(plain(redact(repr(value))[:400]), 60)


def to_float(value: Any) -> float:
    """NaN for what is no number, so that it fails every comparison."""
    try:
        return float(value) if hasattr(value, "__float__") else nan
    except (TypeError, ValueError, OverflowError):
        return nan


def is_integer(value: object) -> TypeGuard[SupportsIndex]:
    return hasattr(value, "__index__") and not isinstance(value, bool)


def as_number(value: object, what: str, *, low: float = 0, high: float = inf) -> float:
    __tracebackhide__ = True
    number = to_float(value)
    if not low - TIE <= number <= high + TIE:
        span = f"of {low:g} or more" if high == inf else f"from {low:g} to {high:g}"
        raise UsageError(f"{what} must be a number {span}, not {shown(value)}")
    return float(min(max(number, low), high))


def as_share(value: object, what: str) -> float:
    __tracebackhide__ = True
    return as_number(value, what, high=1)


def as_limit(value: object, what: str) -> float:
    """A finite number, 0 or more. An integer stays one, so that messages show it as given."""
    __tracebackhide__ = True
    number = to_float(value)
    if isinstance(value, bool) or not 0 <= number < inf:
        raise UsageError(f"{what} must be a number, 0 or more, not {shown(value)}")
    return index(value) if is_integer(value) else number


def as_integer(value: object, what: str, *, low: int | None = 0) -> int:
    __tracebackhide__ = True
    if is_integer(value) and (low is None or index(value) >= low):
        return index(value)
    span = "" if low is None else f" of {low:,} or more"
    raise UsageError(f"{what} must be a whole number{span}, not {shown(value)}")


def as_list(values: Iterable[Any], what: str, noun: str) -> list[Any]:
    """One string is refused, since it would be taken for a list of its characters."""
    __tracebackhide__ = True
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(f"{what} takes a list of {noun}, not one {type(values).__name__}")
    return list(values)


def did_you_mean(name: str, known: Iterable[str], *, suffix: str = "", cutoff: float = 0.6) -> str:
    """A hint at the known name that is nearest, or nothing if none is near."""
    near = get_close_matches(name, known, n=1, cutoff=cutoff)
    return f"did you mean {near[0]}{suffix}?" if near else ""


def field_of(item: object, name: str) -> Any:
    """A field of a dictionary or of an object, or None."""
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)


def refuse_truth(what: str, instead: str) -> NoReturn:
    """Stop `assert result`, which would otherwise pass whatever the result says."""
    __tracebackhide__ = True
    raise UsageError(f"{what} is neither true nor false: use {instead}")

"""What counts as a score, and when two scorers are the same."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from statistics import fmean
from types import CodeType, FunctionType, MethodType
from typing import Any

from pytest_context.errors import UsageError
from pytest_context.validation import to_float
from pytest_context.wording import plain


def as_score(result: Any, *, source: str) -> float:
    """A bool, a number in [0, 1] or a dict of those, as one number. `source` gave it."""
    __tracebackhide__ = True
    values = list(result.values()) if isinstance(result, Mapping) else [result]
    if not values or not all(0 <= to_float(value) <= 1 for value in values):
        raise UsageError(
            f"{source} gave {plain(repr(result))[:80]}: "
            "a score is a bool, a number from 0 to 1, or a dict of those"
        )
    return fmean(float(value) for value in values)


def identity(score: object) -> Hashable:
    """A value that is equal for two scorers only if they score alike."""
    return _Identity(score)


class _Identity:
    """A value, and what it is made of at this moment: a loop may rebind a closure later."""

    def __init__(self, value: Any, enclosing: tuple[int, ...] = ()) -> None:
        self._value = value
        self._parts: tuple[_Identity, ...] | None = None
        self._shape: object = type(value)
        if id(value) in enclosing:
            self._shape, self._parts = enclosing.index(id(value)), ()
        elif found := _shape_and_parts(value):
            self._shape, parts = found
            self._parts = tuple(_Identity(part, (*enclosing, id(value))) for part in parts)

    def __hash__(self) -> int:
        return hash(self._shape)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Identity) or self._shape != other._shape:
            return False
        # One function is itself, even if it keeps a tally in its closure.
        if self._value is other._value:
            return True
        if self._parts is not None:
            return self._parts == other._parts
        try:
            return bool(self._value == other._value)
        except (TypeError, ValueError):  # an array has no single answer
            return False


def _shape_and_parts(value: Any) -> tuple[object, list[object]] | None:
    """For what a test may build again for each sweep, such as a lambda. None for all else."""
    if isinstance(value, FunctionType):
        captured = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # a variable that is not yet assigned
                captured.append(cell.cell_contents)
        shape = (_instructions(value.__code__), value.__module__)
        return shape, [*captured, value.__defaults__, value.__kwdefaults__]
    if isinstance(value, partial):
        return partial, [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return MethodType, [value.__func__, value.__self__]
    if isinstance(value, list | tuple) and any(map(callable, value)):
        return type(value), list(value)
    if isinstance(value, dict) and any(map(callable, value.values())):
        return type(value), [*value, *value.values()]
    return None


def _instructions(code: CodeType) -> object:
    """What a function does, wherever it was written and whatever it calls its arguments."""
    constants = tuple(
        _instructions(constant) if isinstance(constant, CodeType) else (type(constant), constant)
        for constant in code.co_consts
    )
    return code.co_code, constants, code.co_names, code.co_argcount, code.co_exceptiontable

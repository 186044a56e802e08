"""Checks the JSON of one of our files against a type, and names the first field that is amiss.

A shape is a `TypedDict`, or a field's annotation. Fields that it does not name are let through.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Self,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from pytest_context.validation import shown

# No count, ratio or seed comes near this. The comparison also turns away NaN and infinity.
_LARGEST_NUMBER = 1e100
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    NoneType: "null",
    list: "a list",
    dict: "an object",
}

_Check: TypeAlias = Callable[[Any], None]


class Key(str):
    """In the path to a field: a name that the file chose, such as a window's."""


class Misshapen(Exception):
    """Reads as `figures.windows['agent'].peak should be a whole number`."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem, self.path = problem, path

    def within(self, *path: str | int) -> Self:
        self.path = (*path, *self.path)
        return self

    def __str__(self) -> str:
        steps = (f".{step}" if type(step) is str else f"[{shown(step)}]" for step in self.path)
        return f"{''.join(steps).removeprefix('.')} {self.problem}"


@dataclass(frozen=True)
class Form:
    """In `Annotated`, what a value of the right type must also be."""

    accepts: Callable[[Any], object]
    description: str

    def check(self, value: Any) -> None:
        if not self.accepts(value):
            raise Misshapen(f"should be {self.description}")


@dataclass(frozen=True)
class Words(Form):
    """For a text with spaces in it. `accepts` is asked about each word."""

    may_be_empty: bool = False

    def check(self, value: Any) -> None:
        if not (value.split() or self.may_be_empty):
            raise Misshapen(f"should be {self.description}")
        for word in dict.fromkeys(value.split()):
            if not self.accepts(word):
                raise Misshapen(f"should be {self.description}, and has {shown(word)}")


Count: TypeAlias = Annotated[int, Form(lambda number: number >= 0, "0 or more")]
Amount: TypeAlias = Annotated[float, Form(lambda number: number >= 0, "0 or more")]


def require_shape(value: object, shape: Any, *path: str | int) -> None:
    """Raise `Misshapen`, unless the value at this path is of this shape."""
    try:
        _checker(shape)(value)
    except Misshapen as fault:
        raise fault.within(*path) from None


@cache
def _checker(shape: Any) -> _Check:
    """Built once for each shape, since a sweep may have thousands of recordings."""
    if shape is Any:
        return lambda _: None
    options = get_args(shape) if get_origin(shape) in (Union, UnionType) else (shape,)
    checks = {kind: _content_checker(each) for each in options for kind in _kinds_of(each)}
    expected = f"should be {' or '.join(map(_describe, options))}"

    def check(value: Any) -> None:
        kind = type(value)
        if kind not in checks or (kind in (int, float) and not abs(value) < _LARGEST_NUMBER):
            raise Misshapen(expected)
        checks[kind](value)

    return check


def _content_checker(shape: Any) -> _Check:
    """For a value that is of the shape's kind."""
    origin, arguments = get_origin(shape), get_args(shape)
    if origin is Annotated:
        return _form_checker(_content_checker(arguments[0]), arguments[-1])
    if origin is Literal:
        return _form_checker(_checker(Any), Form(arguments.__contains__, _describe(shape)))
    if is_typeddict(shape):
        return _fields_checker(shape)
    if origin not in (list, dict) or arguments[-1] is Any:
        return _checker(Any)
    check_item = _checker(arguments[-1])

    def check(items: Any) -> None:
        for key, item in items.items() if origin is dict else enumerate(items):
            try:
                check_item(item)
            except Misshapen as fault:
                raise fault.within(Key(key) if origin is dict else key) from None

    return check


def _form_checker(check_content: _Check, form: Form) -> _Check:
    def check(value: Any) -> None:
        check_content(value)
        form.check(value)

    return check


def _fields_checker(shape: Any) -> _Check:
    fields = []
    for name, hint in get_type_hints(shape, include_extras=True).items():
        is_optional = get_origin(hint) is NotRequired
        fields.append((name, is_optional, _checker(get_args(hint)[0] if is_optional else hint)))

    def check(value: Any) -> None:
        for name, is_optional, check_field in fields:
            try:
                if name in value:
                    check_field(value[name])
                elif not is_optional:
                    raise Misshapen("is missing")
            except Misshapen as fault:
                raise fault.within(name) from None

    return check


def _kinds_of(shape: Any) -> list[type]:
    """The types that `json` gives such a value. The first is the usual one."""
    if get_origin(shape) is Annotated:
        return _kinds_of(get_args(shape)[0])
    if get_origin(shape) is Literal:
        return [type(get_args(shape)[0])]
    if is_typeddict(shape):
        return [dict]
    return [float, int] if shape is float else [get_origin(shape) or shape]


def _describe(shape: Any) -> str:
    if get_origin(shape) is Literal:
        return " or ".join(f'"{word}"' for word in get_args(shape))
    return _KINDS[_kinds_of(shape)[0]]

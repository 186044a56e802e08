"""A saved result, read back and checked against the shape that the reports rely on."""

from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    NotRequired,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from pytest_context.errors import UsageError
from pytest_context.results import RESULT_VERSION, RunData
from pytest_context.storage.versioned_json import read_document
from pytest_context.validation import shown

# No count, ratio or seed comes near this. The comparison also turns away NaN and infinity.
_LARGEST_NUMBER = 1e100
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    NoneType: "null",
}
_fields = cache(get_type_hints)


def read_result(path: Path) -> RunData:
    """Read what `--context-json` wrote, or say in one line what is wrong with it."""
    document = read_document(path, "result", RESULT_VERSION)
    if fault := _fault(document, RunData, ""):
        raise UsageError(f"{path}: the result is corrupt: {fault}")
    return cast(RunData, document)


def _fault(value: object, shape: Any, where: str) -> str | None:
    """The first place at which `value` is not of this shape. Unknown fields are let through."""
    options = get_args(shape) if get_origin(shape) in (Union, UnionType) else (shape,)
    fitting = next((option for option in options if _is_of_kind(value, option)), None)
    if fitting is None:
        return f"{where} should be {' or '.join(map(_kind, options))}"
    if isinstance(value, list):
        (item_shape,) = get_args(fitting)
        faults = (_fault(item, item_shape, f"{where}[{i}]") for i, item in enumerate(value))
        return next(filter(None, faults), None)
    if isinstance(value, dict) and not is_typeddict(fitting):
        _, item_shape = get_args(fitting)
        faults = (_fault(item, item_shape, f"{where}[{shown(key)}]") for key, item in value.items())
        return next(filter(None, faults), None)
    if isinstance(value, dict):
        for name, field_shape in _fields(fitting).items():
            place = f"{where}.{name}" if where else name
            if name not in value and _is_optional(fitting, name):
                continue
            if name not in value:
                return f"{place} is missing"
            if fault := _fault(value[name], field_shape, place):
                return fault
    return None


def _is_optional(shape: Any, name: str) -> bool:
    """True for a field that earlier releases did not write."""
    return get_origin(_fields(shape, include_extras=True)[name]) is NotRequired


def _is_of_kind(value: object, shape: Any) -> bool:
    if is_typeddict(shape):
        return isinstance(value, dict)
    if get_origin(shape) is Literal:
        return value in get_args(shape)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return shape in (float, type(value)) and abs(value) < _LARGEST_NUMBER
    return type(value) is (get_origin(shape) or shape)


def _kind(shape: Any) -> str:
    if get_origin(shape) is Literal:
        return " or ".join(f'"{word}"' for word in get_args(shape))
    is_object = is_typeddict(shape) or get_origin(shape) is dict
    return "an object" if is_object else _KINDS.get(shape, "a list")

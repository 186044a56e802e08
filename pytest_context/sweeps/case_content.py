"""What a case holds, in a form that is the same in every process and checkout.

An object counts by its public fields, a path by its file name, and a function by its name. An
object's `id` does not count if it holds a UUID: LangChain, for one, gives each message a new one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any

from pytest_context.sweeps.document import digest

_DEEPEST = 20
# Far enough for the text of a message in a list in a record.
_DEEPEST_LEAF = 4
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def fingerprint(value: Any) -> str:
    return digest(as_data(value))[:8]


def members_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a record, be it a dict or an object."""
    if isinstance(value, Mapping):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        members = {f.name: getattr(value, f.name) for f in fields(value) if f.compare}
    elif hasattr(value, "__dict__") and not callable(value) and not isinstance(value, Enum):
        every = vars(value) | (getattr(value, "__pydantic_extra__", None) or {})
        members = {name: item for name, item in every.items() if not name.startswith("_")}
    else:
        return None
    if _UUID.search(str(members.get("id"))):
        del members["id"]
    return members


def as_data(value: Any, enclosing: tuple[int, ...] = ()) -> object:
    """JSON data that stands for the value."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else float(value)
    if isinstance(value, PurePath):
        return value.name
    if id(value) in enclosing or len(enclosing) > _DEEPEST:
        return None
    inside = (*enclosing, id(value))
    if isinstance(value, list | tuple):
        return [as_data(item, inside) for item in value]
    if isinstance(value, Set):
        return sorted((as_data(item, inside) for item in value), key=repr)
    if (members := members_of(value)) is not None:
        pairs = ([as_data(key, inside), as_data(item, inside)] for key, item in members.items())
        return sorted(pairs, key=repr)
    return getattr(value, "__qualname__", None) or _ADDRESS.sub("", repr(value))


def leaves_of(value: Any, depth: int = 0) -> Iterator[object]:
    """Its texts and numbers, in order."""
    if isinstance(value, str | Real | PurePath | Enum):
        if str(leaf := as_data(value.name if isinstance(value, Enum) else value)).strip():
            yield leaf
    elif depth < _DEEPEST_LEAF:
        items = value if isinstance(value, list | tuple) else (members_of(value) or {}).values()
        for item in items:
            yield from leaves_of(item, depth + 1)

"""The strings in JSON data. To change them, and not the JSON text, always leaves valid JSON."""

from collections.abc import Callable, Iterator
from operator import is_
from typing import Any, TypeVar

Data = TypeVar("Data")

# Given a string and the name of the field that holds it, the string to have instead.
Change = Callable[[str, str], str]


def map_strings(data: Data, change: Change) -> Data:
    """The data with each string changed, keys included. What is unchanged is the same object."""
    changed: Data = _mapped(data, change, "")
    return changed


def _mapped(data: Any, change: Change, field: str) -> Any:
    if isinstance(data, str):
        text = change(data, field)
        return data if text == data else text
    if isinstance(data, list):
        items = [_mapped(item, change, field) for item in data]
        return data if all(map(is_, items, data)) else items
    if isinstance(data, dict):
        keys = [change(key, "") for key in data]
        values = [_mapped(value, change, key) for key, value in data.items()]
        if all(map(is_, values, data.values())) and keys == list(data):
            return data
        # Keys that have become alike are kept apart, or an entry would be lost.
        changed: dict[str, Any] = {}
        for key, value in zip(keys, values, strict=True):
            changed[f"{key} {len(changed)}" if key in changed else key] = value
        return changed
    return data


def strings_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | dict):
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from strings_in(item)

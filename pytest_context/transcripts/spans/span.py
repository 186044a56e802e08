"""One span, in the same form whichever exporter wrote it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pytest_context.content import Json
from pytest_context.transcripts.source import Malformed

# Attributes that end so hold the user's own data, whose keys are not attribute names.
_DATA_ENDINGS = ("value", "content", "arguments", "parameters", "json_schema")
# No date is this many seconds after 1970, so a larger number is in a smaller unit.
_LATEST_SECOND = 1e11
_NUMBER = re.compile(r"\d+(\.\d*)?")


class Event(NamedTuple):
    """An event of a span, or a log record that was written during it."""

    name: str
    fields: Json


@dataclass(eq=False)
class Span:
    # The file that holds it, for messages.
    label: str
    trace_id: str
    id: str
    parent_id: str
    name: str
    # In seconds.
    start: float
    end: float
    # By their dotted names.
    attributes: Json
    events: list[Event] = field(default_factory=list)
    failed: bool = False
    # Why it failed. It may quote a credential, so it is never shown.
    failure: str = ""
    lost_attributes: bool = False
    parent: Span | None = field(default=None, repr=False)

    def first(self, *names: str) -> Any:
        return first_of(self.attributes, *names)

    def ancestors(self) -> Iterator[Span]:
        span = self.parent
        while span:
            yield span
            span = span.parent


def first_of(fields: Mapping[str, Any], *names: str) -> Any:
    """The first of these fields that has a value. Exporters differ in their names for one thing."""
    return next((value for name in names if (value := fields.get(name)) not in (None, "")), None)


def decoded(value: Any) -> Any:
    """The data in a JSON text, which may have been encoded more than once. Other text stays."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def flattened(fields: Mapping[str, Any], prefix: str = "") -> Json:
    """`{"llm": {"model_name": "x"}}` as `{"llm.model_name": "x"}`. Lists stay as they are."""
    flat = {}
    for key, value in fields.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and not name.endswith(_DATA_ENDINGS):
            flat.update(flattened(value, f"{name}."))
        elif value is not None:
            flat[name] = value
    return flat


def indexed(fields: Json, name: str) -> list[Json]:
    """The items of a list that is stored whole, or as `name.0.field`, `name.1.field` and so on.

    A run of items that has been dropped leaves one empty item in its place.
    """
    whole = decoded(fields.get(name))
    if isinstance(whole, list):
        return [flattened(item) if isinstance(item, dict) else {"": item} for item in whole]
    by_index: defaultdict[int, Json] = defaultdict(dict)
    prefix = f"{name}."
    for key, value in fields.items():
        if key.startswith(prefix):
            digits, _, rest = key.removeprefix(prefix).partition(".")
            if digits.isdecimal():
                by_index[int(digits)][rest] = value
    found: list[Json] = []
    for index in sorted(by_index):
        if index and index - 1 not in by_index:
            found.append({})
        found.append(by_index[index])
    return found


def read_time(value: Any) -> float:
    """Seconds, from ISO 8601 or from a count of seconds, milliseconds, and so on to nanoseconds."""
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        try:
            value = datetime.fromisoformat(value.removesuffix(" UTC"))
        except ValueError:
            raise Malformed("a time is neither a number nor in ISO 8601") from None
    match value:
        case datetime():
            return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
        case [seconds, nanoseconds]:
            return float(seconds + nanoseconds / 1e9)
        case str() | int() | float():
            number = float(value)
            units = (number / per_second for per_second in (1, 1e3, 1e6))
            return next((each for each in units if each < _LATEST_SECOND), number / 1e9)
    return 0.0

"""Where a transcript comes from, and how to say what is wrong with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_context.errors import UsageError
from pytest_context.exchange import Usage
from pytest_context.storage.user_json import TOO_DEEP, read_records
from pytest_context.transcripts.foreign_files import name_foreign_file, start_of
from pytest_context.transcripts.yaml_files import is_yaml_cassette, read_yaml
from pytest_context.wording import plain

# What reading raises when a field has a type or a value that its format does not allow.
SHAPE_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_MAX_TOKENS = 10**12


class Malformed(ValueError):
    """A transcript breaks its format in a way that we can name."""


@dataclass
class TranscriptFile:
    label: str
    records: list[Any]
    path: Path | None = None
    lines: list[int] = field(default_factory=list)

    def error(self, cause: Exception, index: int | None = None, noun: str = "item") -> UsageError:
        """The error for the item at `index` among `items(records)`, or for the whole source."""
        if index is None:
            where = self.label
        elif len(self.records) > 1:
            where = f"{self.label}:{self.lines[index]}"
        else:
            where = f"{self.label}: {noun} {index + 1}"
        return UsageError(f"{where}: {explain(cause)}")


def open_source(path: Path, warnings: list[str]) -> TranscriptFile:
    __tracebackhide__ = True
    try:
        records = read_records(path)
    except UsageError:
        start = start_of(path)
        if is_yaml_cassette(start):
            return TranscriptFile(str(path), [read_yaml(path)], path)
        if foreign := name_foreign_file(start):
            raise UsageError(f"{path}: {foreign.refusal}") from None
        raise
    if records.cut_line is not None:
        warnings.append(f"{path}:{records.cut_line}: the last line is cut off, and was left out")
    return TranscriptFile(str(path), records.values, path, records.lines)


def explain(error: Exception) -> str:
    if isinstance(error, Malformed):
        return str(error)
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, KeyError):
        return f"the field {plain(str(error))[:80]} is missing"
    return f"a field has the wrong type or value ({plain(str(error))[:120]})"


def items(records: list[Any]) -> list[Any]:
    """The same items, whether they were saved as one JSON array or one to a line."""
    if len(records) == 1 and isinstance(records[0], list | tuple):
        return list(records[0])
    return records


def as_data(value: Any) -> Any:
    """An SDK's object as the dictionary that it stands for. Anything else is left as it is."""
    if isinstance(value, dict):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    dump = getattr(value, "model_dump", None)
    return dump(exclude_none=True, by_alias=True) if callable(dump) else value


def checked_usage(usage: Usage | None) -> Usage | None:
    """Gateways write zeros where they have no count. That is no usage, not an empty context."""
    if usage is None:
        return None
    for charge in usage.charges:
        counts = (charge.input_tokens, charge.output_tokens, charge.cache_read, charge.cache_write)
        if min(counts) < 0 or max(counts) > _MAX_TOKENS:
            raise Malformed("its usage holds an impossible token count")
    return usage if usage.context else None

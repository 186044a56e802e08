"""The JSON or JSON Lines in a user's file, whatever its extension says."""

import gc
import json
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_context.errors import UsageError
from pytest_context.storage.encoding import open_text

MAX_BYTES = 1_000_000_000
MAX_DEPTH = 128
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"

_BATCH = 64
# A BOM counts as blank: joining files with `cat` leaves one at the start of a line.
_BLANK = " \t\r\n\ufeff"
_BLANKS = re.compile(r"[\s\ufeff]*")
_ENDS_INSIDE_A_CHARACTER = ("unexpected end of data", "truncated data")
_UNFINISHED_TOKEN = re.compile(r"t(ru?)?|f(a(ls?)?)?|n(ul?)?|-|\.|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}|")
_decode = json.JSONDecoder().raw_decode


@dataclass
class Records:
    """A file's JSON values, and the line on which each starts."""

    values: list[Any] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    # The number of a last line that was cut off and left out.
    cut_line: int | None = None


class _Unreadable(Exception):
    """Its text follows the file's name: `:line:column: cause`."""


class InvalidValue(Exception):
    """What the decoder raised for the value that starts on `line`."""

    def __init__(self, line: int, error: Exception) -> None:
        self.line, self.error = line, error


def read_records(path: Path) -> Records:
    """Read the file, or raise a `UsageError` with its name, the position and the cause."""
    __tracebackhide__ = True
    try:
        _check_file(path)
        return _parse(_numbered_lines(path))
    except _Unreadable as error:
        raise UsageError(f"{path}{error}") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from None


def _check_file(path: Path) -> None:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise _Unreadable(": a folder, not a file. Name the files in it")
    if not stat.S_ISREG(status.st_mode):
        raise _Unreadable(": not a regular file. Save its content to a file first")
    if status.st_size > MAX_BYTES:
        raise _Unreadable(f": {status.st_size:,} bytes, and the limit is {MAX_BYTES:,}")


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    number = 0
    with open_text(path) as file:
        try:
            for number, line in enumerate(file, 1):
                yield number, line
        except UnicodeDecodeError as error:
            if error.reason in _ENDS_INSIDE_A_CHARACTER:
                # The decoder keeps the partial line, so an unfinished record stands in for it.
                yield number + 1, "{"
                return
            number += error.object.count(b"\n", 0, error.start) + 1
            raise _Unreadable(
                f":{number}: not {error.encoding.upper()} text "
                f"(byte 0x{error.object[error.start]:02x}). Save the file as UTF-8"
            ) from None


def _parse(lines: Iterator[tuple[int, str]]) -> Records:
    records = Records()
    cut: _Unreadable | None = None
    # The first value is read alone: it decides between one document and JSON Lines.
    while batch := list(islice(lines, _BATCH if records.values else 1)):
        filled = [(number, line) for number, line in batch if line.lstrip(_BLANK)]
        if records.values and not cut and _add_at_once(records, filled):
            continue
        for number, line in filled:
            if cut:
                raise cut
            try:
                _add_values(records, line, number)
            except json.JSONDecodeError as error:
                if not _ends_early(line):
                    raise _syntax_error(error, number) from None
                if not records.values:
                    return _parse_document(line + "".join(rest for _, rest in lines), number)
                records.cut_line, cut = number, _syntax_error(error, number)
    return records


def _add_at_once(records: Records, lines: list[tuple[int, str]]) -> bool:
    """Parse sound lines as one array, whose objects share their keys: it is faster and smaller."""
    try:
        values = json.loads(f"[{','.join([line for _, line in lines])}]")
    except (ValueError, RecursionError):
        return False
    if len(values) != len(lines) or _is_too_deep(values):
        return False
    records.values += values
    records.lines += [number for number, _ in lines]
    return True


def _parse_document(text: str, first_line: int) -> Records:
    records = Records()
    try:
        _add_values(records, text, first_line)
    except json.JSONDecodeError as error:
        raise _syntax_error(error, first_line) from None
    return records


def _add_values(records: Records, text: str, first_line: int) -> None:
    try:
        for line, value in json_values(text, first_line):
            if _is_too_deep([value]):
                raise _Unreadable(f":{line}: {TOO_DEEP}")
            records.values.append(value)
            records.lines.append(line)
    except InvalidValue as bad:
        if isinstance(bad.error, json.JSONDecodeError):
            raise bad.error from None
        is_deep = isinstance(bad.error, RecursionError)
        cause = TOO_DEEP if is_deep else "a number has too many digits"
        raise _Unreadable(f":{bad.line}: {cause}") from None


def json_values(text: str, line: int = 1) -> Iterator[tuple[int, Any]]:
    """Each value in `text`, with its line. There are several where jq wrote them in a row."""
    counted_to = 0
    start = _skip_blanks(text, 0)
    while start < len(text):
        line += text.count("\n", counted_to, start)
        counted_to = start
        try:
            value, end = _decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InvalidValue(line, error) from None
        yield line, value
        start = _skip_blanks(text, end)


def _skip_blanks(text: str, start: int) -> int:
    blanks = _BLANKS.match(text, start)
    return blanks.end() if blanks else start


def _is_too_deep(values: list[Any]) -> bool:
    for _ in range(MAX_DEPTH):
        # What lists and dictionaries hold, a whole level at a time and without a loop in Python.
        values = gc.get_referents(*values)
        if not values:
            return False
    return any(isinstance(value, dict | list) for value in values)


def _ends_early(text: str) -> bool:
    """Whether `text` is the start of a JSON object or array, with nothing else wrong."""
    text = text.strip(_BLANK)
    try:
        _decode(text)
    except json.JSONDecodeError as error:
        unfinished = error.msg.startswith("Unterminated") or _UNFINISHED_TOKEN.fullmatch(
            text, error.pos
        )
        return text.startswith(("{", "[")) and bool(unfinished)
    return False


def _syntax_error(error: json.JSONDecodeError, first_line: int) -> _Unreadable:
    text = error.doc.rstrip(_BLANK)
    if _ends_early(text):
        position, cause = len(text), "it stops in the middle of a value"
    else:
        position, cause = error.pos, error.msg.removesuffix(" at").removesuffix(" starting")
        cause += f", found {text[position : position + 1]!a}"
    line = first_line + text.count("\n", 0, position)
    column = position - text.rfind("\n", 0, position)
    return _Unreadable(f":{line}:{column}: not valid JSON: {cause[0].lower()}{cause[1:]}")

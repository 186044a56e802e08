"""Small pieces of text that failures and reports share."""

import json
from collections.abc import Iterable, Sequence

from pytest_context.redaction import redact

_WIDEST_CALL, _WIDEST_ARGUMENT = 80, 40


def counted(number: int, noun: str) -> str:
    """`1 call`, `1,200 calls`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int) -> str:
    """`a, b, c and 4 more`."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def plain(text: str) -> str:
    """A user's text on one line, without credentials or anything that a terminal would obey."""
    return printable(" ".join(redact(text).split()))


def printable(line: str) -> str:
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in line
    )


def printable_lines(text: str) -> str:
    """A user's text without credentials or control characters, but with its lines and tabs."""
    return "\n".join(
        line if line.isprintable() else "\t".join(map(printable, line.split("\t")))
        for line in redact(text).split("\n")
    )


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def excerpt(text: str, width: int = 70) -> str:
    """The start of a user's text, in quotation marks."""
    # Redacted whole, since part of a secret may not be recognised.
    shown = plain(redact(text).lstrip()[: width * 4 + 200])
    return f'"{clipped(shown, width)}"'


def call_name(tool: str, arguments: str) -> str:
    """`read(id="doc-76")`, from a call's arguments as JSON. Long values lose their middle."""
    try:
        # Redacted whole, since a key such as "password" is what marks its value as a secret.
        parsed = json.loads(redact(arguments))
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        pairs = [(plain(key), _argument(value)) for key, value in parsed.items()]
        # An id or a path says more than the start of a long text, and must not be what is cut.
        pairs.sort(key=lambda pair: len(pair[1]) >= _WIDEST_ARGUMENT)
        inside = ", ".join(f"{key}={value}" for key, value in pairs)
    else:
        inside = plain(arguments)
    name = f"{plain(tool)}({inside})"
    return name if len(name) <= _WIDEST_CALL else f"{name[: _WIDEST_CALL - 4]}...)"


def _argument(value: object) -> str:
    text = plain(json.dumps(value, ensure_ascii=False))
    if len(text) <= _WIDEST_ARGUMENT:
        return text
    start = _WIDEST_ARGUMENT // 3
    return f"{text[:start]}...{text[start + 3 - _WIDEST_ARGUMENT :]}"


def table(rows: Iterable[Sequence[object]], headers: Sequence[str], *, labels: int = 1) -> str:
    """A text table whose first `labels` columns are words, and the others figures."""
    from tabulate import tabulate

    cells = [[f"{c:,}" if isinstance(c, int) else plain(str(c)) for c in row] for row in rows]
    alignment = ["left"] * labels + ["right"] * (len(headers) - labels)
    return tabulate(cells, headers, disable_numparse=True, colalign=alignment if cells else None)

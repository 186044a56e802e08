"""An outline as lines of fixed-width text. All that we add to users' text is ASCII."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wcwidth import wcswidth

from pytest_context import wording
from pytest_context.report.outline import Bar, Note, Section, Style, Table

WIDTH = 80
_GAP = 2
_NARROWEST_LABEL = 12
_NARROWEST_BAR = 10
_WIDEST_BAR = 25


class Line(NamedTuple):
    text: str
    style: Style = ""


def section_lines(sections: Sequence[Section], indent: int = 0) -> list[Line]:
    """The sections, each after an empty line."""
    lines: list[Line] = []
    for section in sections:
        lines += [Line(""), *note_lines(Note(section.title, "heading"), indent)]
        for element in section.elements:
            if isinstance(element, Note):
                lines += note_lines(element, indent + 2)
            else:
                lines += _table_lines(element, indent + 2)
    return lines


def note_lines(note: Note, indent: int = 0) -> list[Line]:
    text = wording.plain(f"{note.tag} {note.text}")
    # textwrap counts characters, and a wide one takes two columns.
    for width in range(WIDTH, 0, -4):
        lines = textwrap.wrap(
            text,
            width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + 2),
            break_on_hyphens=False,
        )
        if all(wcswidth(line) <= WIDTH for line in lines):
            break
    return [Line(line, note.style) for line in lines]


def shortened(text: str, width: int) -> str:
    """A quotation loses its end; a name its middle, as names differ at one end or the other."""
    if wcswidth(text) <= width:
        return text
    kept = min(width - 3, len(text))
    while True:
        tail = 1 if text[0] == text[-1] == '"' else kept // 2
        short = f"{text[: kept - tail]}...{text[len(text) - tail :]}"
        if wcswidth(short) <= width:
            return short
        kept -= 1


def _table_lines(table: Table, indent: int) -> Iterator[Line]:
    room = WIDTH - indent
    rows = [[wording.plain(cell) for cell in row] for row in table.rows]
    widths = _widths(table, rows, room - (_NARROWEST_BAR + _GAP if table.bars else 0))
    rows = [[shortened(*pair) for pair in zip(row, widths, strict=True)] for row in rows]
    lines = wording.table(rows, table.headers, labels=table.labels).splitlines()
    used = len(lines[1])
    bar_width = min(room - used - _GAP, _WIDEST_BAR)
    drawn = any(table.bars) and bar_width >= _NARROWEST_BAR
    if drawn:
        for number, bar in enumerate(table.bars, start=2):
            padding = " " * (used + _GAP - wcswidth(lines[number]))
            lines[number] += padding + _draw(bar, bar_width) if bar else ""
    for line in lines:
        yield Line(" " * indent + shortened(line.rstrip(), room))
    if drawn and table.key:
        yield from note_lines(Note(table.key), indent)


def _widths(table: Table, rows: Sequence[Sequence[str]], room: int) -> list[int]:
    """Each column's width, once the widest labels have given up what the table must save."""
    # tabulate makes a column two wider than its header.
    least = [len(header) + 2 for header in table.headers]
    widths = [min(room, max(map(wcswidth, column))) for column in zip(*rows, strict=True)]
    widths = [max(pair) for pair in zip(widths, least, strict=True)]
    while sum(widths) + _GAP * (len(widths) - 1) > room:
        loose = [i for i in range(table.labels) if widths[i] > max(least[i], _NARROWEST_LABEL)]
        if not loose:
            break
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _draw(bar: Bar, width: int) -> str:
    def column(share: float) -> int:
        return round(min(max(share, 0), 1) * width)

    drawn, reached = "", 0.0
    for letter, share in bar.segments:
        reached += share
        drawn = drawn.ljust(column(reached), letter)
    cells = list(drawn.ljust(width, "."))
    low, high = column(reached - bar.error), column(reached + bar.error)
    if high - low >= 2:
        cells[low], cells[high - 1] = "[", "]"
    return "".join(cells)

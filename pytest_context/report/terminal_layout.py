"""An outline as lines of fixed-width text. All that we add to users' text is ASCII."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from wcwidth import wcswidth

from pytest_context import wording
from pytest_context.report.outline import Bar, Cell, Element, HeatMap, Note, Section, Style, Table
from pytest_context.sequences import start_of_all

WIDTH = 80
_GAP = 2
_NARROWEST_LABEL = 12
_NARROWEST_BAR = 10
_WIDEST_BAR = 25
_NARROWEST_NAME = 20
# In a heat map, so that the scores that are not full stand out without colour.
_FULL_SCORE = "."

# Gives a piece of a line in a style's colour.
Paint: TypeAlias = Callable[[str, Style], str]


class Line(NamedTuple):
    text: str
    style: Style = ""


def unpainted(text: str, _style: Style) -> str:
    return text


def section_lines(
    sections: Sequence[Section], indent: int = 0, paint: Paint = unpainted
) -> list[Line]:
    """The sections, each after an empty line."""
    lines: list[Line] = []
    for section in sections:
        lines += [Line(""), *note_lines(Note(section.title, "heading"), indent)]
        lines += element_lines(section.elements, indent + 2, paint)
    return lines


def element_lines(elements: Sequence[Element], indent: int, paint: Paint = unpainted) -> list[Line]:
    lines: list[Line] = []
    for element in elements:
        if isinstance(element, Note):
            lines += note_lines(element, indent)
        elif isinstance(element, HeatMap):
            lines += _heat_lines(element, indent, paint)
        else:
            lines += _table_lines(element, indent)
    return lines


def diff_lines(diff: str, indent: int) -> Iterator[Line]:
    """A long line is wrapped and never cut, as the change may be at its end."""
    styles: dict[str, Style] = {"+": "good", "-": "bad"}
    passages: list[tuple[str, str]] = []
    goes_on = False
    for line in diff.split("\n"):
        sign = line[:1] if line[:1] in ("+", "-", " ") else ""
        text = line[2:] if sign else line
        if goes_on and passages[-1][0] == sign:
            text = f"{passages.pop()[1]} {text}"
        passages.append((sign, text))
        # The failure has wrapped it for a wider page. Wrapping each line again would be ragged.
        goes_on = len(line) > WIDTH and " " in line[2:]
    for sign, text in passages:
        margin = " " * indent + (f"{sign} " if sign else "")
        for piece in _wrapped(text, margin, margin) or [margin.rstrip()]:
            yield Line(piece, styles.get(sign, ""))


def note_lines(note: Note, indent: int = 0) -> list[Line]:
    text = wording.plain(f"{note.tag} {note.text}")
    return [Line(line, note.style) for line in _wrapped(text, " " * indent, " " * (indent + 2))]


def _wrapped(text: str, first: str, later: str) -> list[str]:
    # textwrap counts characters, and a wide one takes two columns.
    for width in range(WIDTH, 0, -4):
        lines = textwrap.wrap(
            text, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )
        if all(wcswidth(line) <= WIDTH for line in lines):
            break
    return lines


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
    columns = zip(table.headers, *rows, strict=True)
    widths = [min(room, max(map(wcswidth, column))) for column in columns]
    widths = [max(pair) for pair in zip(widths, least, strict=True)]
    while sum(widths) + _GAP * (len(widths) - 1) > room:
        loose = [i for i in range(table.labels) if widths[i] > max(least[i], _NARROWEST_LABEL)]
        if not loose:
            break
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _heat_lines(heat: HeatMap, indent: int, paint: Paint) -> Iterator[Line]:
    """Columns that do not fit beside the names go into further grids, below."""
    if not heat.rows:
        return
    room = WIDTH - indent
    mark = 2 if any(cell.mark for row in heat.rows for cell in row.cells) else 0
    size = min(max(len("0.00") + mark, *map(len, heat.columns)), _NARROWEST_NAME)
    step, names = _GAP + size, [wording.plain(row.name) for row in heat.rows]
    widest = max(len(heat.noun), *map(wcswidth, names))
    grids = -(-len(heat.columns) // ((room - min(widest, _NARROWEST_NAME)) // step))
    across = -(-len(heat.columns) // grids)
    width = min(widest, room - across * step)
    labels = _told_apart(names, [row.number for row in heat.rows], width)

    def line(label: str, pieces: Sequence[str]) -> Line:
        padding = " " * (width - wcswidth(label))
        return Line((" " * indent + (" " * _GAP).join([label + padding, *pieces])).rstrip())

    def painted(cell: Cell) -> str:
        text = _FULL_SCORE if cell.style == "good" else cell.figure
        return paint(f"{text}{cell.mark:>{mark}}".rjust(size), cell.style)

    for start in range(0, len(heat.columns), across):
        columns = heat.columns[start : start + across]
        yield line(heat.noun, [shortened(column, size).rjust(size) for column in columns])
        yield line("-" * width, ["-" * size] * len(columns))
        for label, row in zip(labels, heat.rows, strict=True):
            yield line(label, [painted(cell) for cell in row.cells[start : start + across]])
    if any(cell.style == "good" for row in heat.rows for cell in row.cells):
        yield from note_lines(Note("A dot is a full score."), indent)


def _told_apart(names: Sequence[str], numbers: Sequence[int], width: int) -> list[str]:
    """Names that would look alike once shortened start near where they differ, or get numbers."""

    def label(name: str) -> str:
        alike = {other for other in names if shortened(other, width) == shortened(name, width)}
        start = start_of_all(alike) - width // 5 if len(alike) > 1 else 0
        return shortened(f"...{name[start:]}" if start > 0 else name, width)

    labels = list(map(label, names))
    if len(set(labels)) == len(set(names)):
        return labels
    return [shortened(f"#{n} {each}", width) for n, each in zip(numbers, labels, strict=True)]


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

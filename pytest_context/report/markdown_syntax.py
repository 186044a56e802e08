"""An outline as GitHub's Markdown, in which users' text stays text."""

import html
import re
from collections.abc import Iterable, Sequence

from pytest_context.report.outline import Cell, Element, HeatMap, Note, Section, Table
from pytest_context.wording import plain

_LONGEST_TEXT = 1_000
_SQUARES = {
    "good": "\N{LARGE GREEN SQUARE}",
    "warn": "\N{LARGE YELLOW SQUARE}",
    "bad": "\N{LARGE RED SQUARE}",
}

# Backslashes and pipes are left out because a table reads them even inside a code span.
_CODE_SPAN = re.compile(r"(?<!`)(`[^`|\\]+`)(?!`)")
_SYNTAX = re.compile(r"[\\*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_OPENER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#]))")
# GitHub finds addresses, mentions, references and emoji in text that is already unescaped, so
# only an invisible character in their midst stops it.
_AUTOMATIC = re.compile(r"@|#(?=\d)|:(?=//|[\w+-]+:)|www(?=\.)|gh(?=-\d)", re.IGNORECASE)
_WORD_JOINER = "\N{WORD JOINER}"


def text(words: str) -> str:
    """`words` on one line, with no markup but their code spans."""
    pieces = _CODE_SPAN.split(_bounded(words))
    return "".join(piece if i % 2 else _escape(piece) for i, piece in enumerate(pieces))


def code(words: str) -> str:
    span = f"`{_bounded(words)}`"
    return span if _CODE_SPAN.fullmatch(span) else f"<code>{_escape(span[1:-1])}</code>"


def fenced(detail: str, language: str = "text") -> str:
    """Preformatted text, in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", detail))])
    return f"{fence}{language}\n{detail}\n{fence}"


def folded(name: str, remark: str, body: str) -> str:
    """Markdown is not read in a summary, and GitHub links nothing in code."""
    summary = f"<code>{html.escape(_bounded(name))}</code> {html.escape(_inert(_bounded(remark)))}"
    return fold(summary, body)


def fold(summary: str, body: str) -> str:
    """`summary` is HTML, so users' text goes through `folded`."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def sections(outline: Iterable[Section]) -> str:
    return "\n\n".join(f"#### {text(s.title)}\n\n{elements(s.elements)}" for s in outline)


def elements(outline: Iterable[Element]) -> str:
    return "\n\n".join(filter(None, map(_element, outline)))


def _element(element: Element) -> str:
    if isinstance(element, HeatMap):
        rows = [[text(row.name), *map(_cell, row.cells)] for row in element.rows]
        headers = [element.noun, *element.columns]
        return grid(headers, rows, labels=len(headers)) if rows else ""
    return note(element) if isinstance(element, Note) else table(element)


def _cell(cell: Cell) -> str:
    """GitHub lets no style through, so a square gives the colour."""
    return "&nbsp;".join(filter(None, [_SQUARES.get(cell.style), cell.figure, cell.mark]))


def note(sentence: Note) -> str:
    tag = f"**{sentence.tag}** " if sentence.tag else ""
    return _BLOCK_OPENER.sub(r"\1\\", tag + text(sentence.text))


def table(outline: Table) -> str:
    return grid(outline.headers, (map(text, row) for row in outline.rows), outline.labels)


def grid(headers: Sequence[str], rows: Iterable[Iterable[str]], labels: int) -> str:
    """A table whose cells are Markdown already."""
    rule = [":--"] * labels + ["--:"] * (len(headers) - labels)
    lines = [map(text, headers), rule, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _bounded(words: str) -> str:
    shown = plain(words)
    return shown if len(shown) <= _LONGEST_TEXT else f"{shown[:_LONGEST_TEXT]}..."


def _inert(words: str) -> str:
    return _AUTOMATIC.sub(rf"\g<0>{_WORD_JOINER}", words)


def _escape(words: str) -> str:
    escaped = html.escape(_SYNTAX.sub(r"\\\g<0>", _inert(words)), quote=False)
    return escaped.replace("`", "&#96;").replace(_WORD_JOINER, "&NoBreak;")

"""What the model is made to say, turn by turn, for `token_budget.script`."""

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_context import tool_call

from scripted.archive import Paper
from scripted.phrases import BOOKS, Book

READS_A_TURN = 2


def monolith(papers: Sequence[Paper], *, snippets: bool = False) -> Iterator[Any]:
    """Twenty turns: a search, five of reading and one of writing for each book, and a last word."""
    yield tool_call("search", query="the ship Alondra", limit=len(papers))
    for book in BOOKS.values():
        yield from reading(shelf(papers, book), snippets=snippets)
        yield writing(papers, book)
    yield "The report is written."


def orchestrated(papers: Sequence[Paper]) -> Iterator[Any]:
    """A researcher for each book, then a verifier of what the report will cite, then the report."""
    for book in BOOKS.values():
        own = shelf(papers, book)
        yield tool_call("delegate", question=book.question)
        yield tool_call("search", query=book.title, limit=len(own))
        yield from reading(own)
        yield claims(own)
    checked = [paper for book in BOOKS.values() for paper in cited(papers, book)]
    yield tool_call("verify", claims=claims(checked))
    yield from reading(checked)
    yield claims(checked, prefix="Supported: ")
    for book in BOOKS.values():
        yield writing(papers, book)
    yield "The report is written."


def shelf(papers: Sequence[Paper], book: Book) -> list[Paper]:
    return [paper for paper in papers if paper.book is book]


def cited(papers: Sequence[Paper], book: Book) -> list[Paper]:
    """The report covers the first leg, the last, and one between."""
    own = shelf(papers, book)
    return [own[0], own[len(own) // 2], own[-1]]


def reading(papers: Sequence[Paper], *, snippets: bool = False) -> Iterator[Any]:
    calls = [
        tool_call("read_snippets", id=paper.id, about=paper.book.about)
        if snippets
        else tool_call("read", id=paper.id)
        for paper in papers
    ]
    for start in range(0, len(calls), READS_A_TURN):
        yield calls[start : start + READS_A_TURN]


def writing(papers: Sequence[Paper], book: Book) -> Any:
    return tool_call("write_section", title=book.section, text=claims(cited(papers, book)))


def claims(papers: Sequence[Paper], prefix: str = "") -> str:
    return "\n".join(
        f"- {prefix}{finding} [{paper.id}]" for paper in papers for finding in paper.findings
    )

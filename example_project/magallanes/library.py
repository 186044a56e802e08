"""The documents that the agent can search and read."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from magallanes.messages import ToolError

SNIPPETS = 3


class Source(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def text(self) -> str: ...


@dataclass(frozen=True)
class Document:
    id: str
    text: str


def load_documents(path: Path) -> list[Document]:
    """Read a JSON Lines file whose rows have an `id` and a `text`."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [Document(**json.loads(line)) for line in lines if line.strip()]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))


def paragraphs(text: str) -> list[str]:
    """Each on one line."""
    return [" ".join(each.split()) for each in re.split(r"\n\s*\n", text) if each.strip()]


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.?!]) |\n", text, maxsplit=1)[0]


def parse_listing(listing: str) -> dict[str, str]:
    """The texts in the output of `search` or `read`, by document id."""
    return dict(re.findall(r"^\[(.+?)\] (.*(?:\n\n.+)*)", listing, flags=re.MULTILINE))


class Library:
    def __init__(self, documents: Iterable[Source]) -> None:
        self._texts = {each.id: "\n\n".join(paragraphs(each.text)) for each in documents}

    def search(self, query: str, limit: int) -> str:
        """Snippets of the `limit` nearest documents, however far, in the library's order."""
        snippets = {id: first_sentence(text) for id, text in self._texts.items()}
        nearest = sorted(snippets, key=lambda id: -len(words(query) & words(snippets[id])))[:limit]
        return "\n".join(f"[{id}] {snippets[id]}" for id in snippets if id in nearest)

    def read(self, id: str) -> str:
        return f"[{id}] {self._text(id)}"

    def read_snippets(self, id: str, about: str) -> str:
        """The paragraphs that share the most words with `about`, in the document's order."""
        whole = paragraphs(self._text(id))
        nearest = sorted(whole, key=lambda each: -len(words(about) & words(each)))[:SNIPPETS]
        return f"[{id}] " + "\n\n".join(each for each in whole if each in nearest)

    def _text(self, id: str) -> str:
        if id not in self._texts:
            raise ToolError(f"There is no document {id}.")
        return self._texts[id]

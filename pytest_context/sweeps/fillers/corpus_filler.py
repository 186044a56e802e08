"""The user's own documents as filler."""

from collections.abc import Iterator
from functools import cached_property

from pytest_context.errors import UsageError
from pytest_context.sweeps.document import Document, digest
from pytest_context.sweeps.fillers.base import Count, Filler
from pytest_context.wording import counted, excerpt


class Corpus(Filler):
    name = "corpus"

    def __init__(self, documents: list[Document]) -> None:
        self._documents: dict[str, Document] = {}
        for document in documents:
            if document.id in self._documents:
                raise UsageError(
                    f"the corpus has two documents with the id {excerpt(str(document.id))}: "
                    "give each its own"
                )
            self._documents[document.id] = document
        self._orders: dict[int, list[Document]] = {}

    def __repr__(self) -> str:
        return f"fillers.corpus(<{counted(len(self._documents), 'document')}>)"

    @cached_property
    def fingerprint(self) -> str:
        contents = sorted(
            digest(document.id, document.text.splitlines()) for document in self._documents.values()
        )
        return f"corpus of {len(contents)}, {digest(contents)[:12]}"

    def check(self, length: int, *, unit: str, seed: int, count: Count) -> None:
        if unit == "tokens":
            self.documents(length, unit=unit, seed=seed, count=count)
        elif length > len(self._documents):
            raise self._too_small(len(self._documents), length, "document")

    def _order(self, seed: int) -> Iterator[Document]:
        # Unlike a shuffle, this leaves the others in their order when a document comes or goes.
        if seed not in self._orders:
            ids = sorted(self._documents, key=lambda name: digest(seed, name))
            self._orders[seed] = [self._documents[name] for name in ids]
        return iter(self._orders[seed])

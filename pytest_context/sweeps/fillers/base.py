"""A seeded order of irrelevant documents, and how much of it makes a length."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import TypeAlias

from pytest_context.errors import UsageError
from pytest_context.sweeps.document import Document
from pytest_context.wording import counted

Count: TypeAlias = Callable[[str], int]
Weigh: TypeAlias = Callable[[Sequence[Document]], int]
# Gives a document at a size from 1 to the length of its text, which is the whole of it.
Cutter: TypeAlias = Callable[[int], Document]

_TOLERANCE = 0.05
# Whole documents keep a shorter filler an exact subset, so they win when they come this close.
_CLOSE_ENOUGH = 0.03
# Documents are counted in batches, since a counter may make a request for each text.
_LARGEST_BATCH = 256
_BATCH_CHARACTERS = 100_000
# Far past any context window: more is a slip, which would otherwise fill the memory.
_LONGEST = {"documents": 200_000, "tokens": 20_000_000}


class Filler(ABC):
    """The irrelevant context of a sweep. Every length takes the start of one seeded order."""

    #: Short, for reports.
    name: str

    def __repr__(self) -> str:
        return f"fillers.{self.name}()"

    @property
    def fingerprint(self) -> str:
        """Stable text that tells experiments apart."""
        return self.name

    def documents(
        self, length: int, *, unit: str, seed: int, count: Count, model: str = ""
    ) -> list[Document]:
        """`length` documents, or documents of `length` tokens, of which the last may be cut.

        `count` gives the tokens of a text, and `model` decides the framing of messages.
        """
        self._refuse_excess(length, unit)
        if unit == "tokens":
            weigh = partial(self._weigh, count=count, model=model)
            return self._fit(length, seed, weigh) if length else []
        documents = list(islice(self._order(seed), length))
        if len(documents) < length:
            raise self._too_small(len(documents), length, "document")
        return documents

    def check(self, length: int, *, unit: str, seed: int, count: Count) -> None:
        """Raise UsageError if there is not enough filler for `length`."""
        self._refuse_excess(length, unit)

    @abstractmethod
    def _order(self, seed: int) -> Iterator[Document]:
        """Every document, in this seed's order."""

    def _weigh(self, documents: Sequence[Document], count: Count, model: str) -> int:
        return count("\n\n".join(document.text for document in documents))

    def _cutters(self, document: Document) -> list[Cutter]:
        """Ways to shorten a document, the most faithful first."""
        return [lambda size: Document(document.id, document.text[:size])]

    def _fit(self, length: int, seed: int, weigh: Weigh) -> list[Document]:
        taken: list[Document] = []
        tokens = 0
        for batch in _batches(self._order(seed)):
            weight = weigh(batch)
            if tokens + weight >= length:
                return taken + self._part_of(batch, length - tokens, length * _CLOSE_ENOUGH, weigh)
            if weight <= 0 and len(batch) == _LARGEST_BATCH:
                raise UsageError(
                    f'the counter finds no tokens in {self!r}: sweep it with unit="documents"'
                )
            taken += batch
            tokens += weight
        if tokens < length * (1 - _TOLERANCE):
            raise self._too_small(tokens, length, "token")
        return taken

    def _part_of(
        self, batch: list[Document], wanted: int, slack: float, weigh: Weigh
    ) -> list[Document]:
        """The start of `batch` that comes nearest to `wanted` tokens."""

        @cache
        def excess(whole: int) -> int:
            return (weigh(batch[:whole]) if whole else 0) - wanted

        over = bisect_left(range(len(batch)), 0, key=excess)
        nearest = min(over - 1, over, key=lambda whole: abs(excess(whole)))
        if abs(excess(nearest)) <= slack:
            return batch[:nearest]
        *kept, last = batch[:over]

        @cache
        def excess_with(cut: Document) -> int:
            return weigh([*kept, cut]) - wanted

        best, miss = batch[:nearest], abs(excess(nearest))
        for cutter in self._cutters(last):
            cut = _nearest_cut(cutter, last.text, excess_with, slack)
            if abs(excess_with(cut)) < miss:
                best, miss = [*kept, cut], abs(excess_with(cut))
            if miss <= slack:
                break
        return best

    def _refuse_excess(self, length: int, unit: str) -> None:
        if length > _LONGEST[unit]:
            raise UsageError(
                f"a length of {length:,} {unit} is past the limit of {_LONGEST[unit]:,}"
                + (': did you mean unit="tokens"?' if unit == "documents" else "")
            )

    def _too_small(self, held: int, length: int, noun: str) -> UsageError:
        return UsageError(
            f"the {self.name} is too small: it has {counted(held, noun)}, and a length of "
            f"{length:,} was asked for. Add documents, or sweep shorter lengths"
        )


def _batches(documents: Iterator[Document]) -> Iterator[list[Document]]:
    """Batches that double in size. They end at the same places whatever the length."""
    batch: list[Document] = []
    size, characters = 4, 0
    for document in documents:
        batch.append(document)
        characters += len(document.text)
        if len(batch) == size or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, size, characters = [], min(2 * size, _LARGEST_BATCH), 0
    if batch:
        yield batch


def _nearest_cut(
    cutter: Cutter, text: str, excess: Callable[[Document], int], slack: float
) -> Document:
    """The cut whose excess is nearest to 0; at the end of a word, if that is within `slack`."""
    size = bisect_left(range(len(text)), 0, lo=1, key=lambda size: excess(cutter(size)))
    word_ends = (text.rfind(" ", 0, size + 1), text.find(" ", size))
    for sizes in (word_ends, (size - 1, size)):
        cuts = [cutter(size) for size in sizes if size > 0]
        best = min(cuts, key=lambda cut: abs(excess(cut)), default=None)
        if best is not None and abs(excess(best)) <= slack:
            return best
    return best or cutter(size)

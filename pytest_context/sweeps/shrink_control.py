"""The control of a shrink: filler of the same size that says nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count as count_up
from math import ceil

from pytest_context.sweeps import fillers
from pytest_context.sweeps.document import Document, Episode
from pytest_context.sweeps.fillers.base import Count, Filler

_SPARE_EPISODES = 50


def neutral_twins(
    documents: Sequence[Document], filler: Filler, seed: int, count: Count
) -> list[Document]:
    """As many documents, each as long as its twin in both characters and tokens."""
    # Another seed, so that the control differs from filler that is neutral itself.
    seed = ~seed
    if isinstance(documents[0], Episode):
        # An episode cannot be cut at will, and its prose is neutral already: pick the nearest.
        size = 2 * len(documents) + _SPARE_EPISODES
        spare = filler.documents(size, unit="documents", seed=seed, count=count)
        return [_take_nearest(spare, document, n) for n, document in enumerate(documents, 1)]
    paragraphs = _paragraphs(seed, count)
    return [
        Document(f"control-{place}", _as_long_as(document.text, paragraphs, count))
        for place, document in enumerate(documents, 1)
    ]


def _take_nearest(spare: list[Document], document: Document, place: int) -> Document:
    nearest = min(spare, key=lambda other: abs(len(other.text) - len(document.text)))
    spare.remove(nearest)
    return replace(nearest, id=f"control-{place}")


def _paragraphs(seed: int, count: Count) -> Iterator[str]:
    for batch in count_up():
        for document in fillers.neutral().documents(
            100, unit="documents", seed=seed - batch, count=count
        ):
            yield document.text


def _as_long_as(original: str, paragraphs: Iterator[str], count: Count) -> str:
    tokens, size, prose = count(original), len(original), ""
    while True:
        while len(prose) < size:
            prose += f"{next(paragraphs)} "
        if (reached := count(prose[:size])) >= tokens:
            return prose[:size]
        size = ceil(size * tokens / max(reached, 1))

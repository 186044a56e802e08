"""Kinds of irrelevant context, for a sweep's `filler=`.

Each is seeded, and a shorter filler is the start of a longer one.
"""

from os import PathLike
from pathlib import Path
from typing import get_args

from pytest_context.errors import UsageError
from pytest_context.protocols.filler_calls import Format
from pytest_context.sweeps.document import as_documents
from pytest_context.sweeps.fillers.base import Filler
from pytest_context.sweeps.fillers.corpus_files import read_corpus
from pytest_context.sweeps.fillers.corpus_filler import Corpus
from pytest_context.sweeps.fillers.episodes import ConversationFiller, Trajectory
from pytest_context.sweeps.fillers.generated import Blank, Neutral

__all__ = ["blank", "conversation", "corpus", "neutral", "trajectory"]


def neutral() -> Filler:
    """Paragraphs about nothing that a task would ask: length without distraction."""
    return Neutral()


def blank() -> Filler:
    """Whitespace: length without any content."""
    return Blank()


def corpus(documents: object) -> Filler:
    """Your own distractors: documents, or a folder of text, Markdown and JSON Lines files."""
    __tracebackhide__ = True
    if isinstance(documents, str | PathLike):
        return Corpus(read_corpus(Path(documents)))
    return Corpus(as_documents(documents, caller="fillers.corpus()"))


def conversation() -> Filler:
    """Earlier chat sessions of three exchanges each, in `trial.messages`."""
    return ConversationFiller()


def trajectory(format: Format = "anthropic") -> Filler:
    """Earlier errands, each with a tool call and its long result, in `trial.messages`.

    `format` is the API for which the calls and results are written.
    """
    __tracebackhide__ = True
    if format not in get_args(Format):
        known = ", ".join(map(repr, get_args(Format)))
        raise UsageError(f"fillers.trajectory() takes one of the formats {known}, not {format!r}")
    return Trajectory(format)

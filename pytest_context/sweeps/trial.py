"""What a system is handed for one run of a sweep."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from math import ceil
from numbers import Real
from typing import Any, Literal

from pytest_context.analysis.curves.evidence import Evidence
from pytest_context.content import Json
from pytest_context.errors import ContextWarning, UsageError
from pytest_context.sweeps.document import Document, Episode, as_documents, messages_of
from pytest_context.validation import TIE, is_integer, shown
from pytest_context.wording import excerpt

# How many of `filler` documents come before the one at `index`, among `given` others.
_PLACES: dict[str, Callable[[int, int, int], int]] = {
    "spread": lambda index, given, filler: (index + 1) * filler // (given + 1),
    "start": lambda index, given, filler: 0,
    "middle": lambda index, given, filler: filler // 2,
    "end": lambda index, given, filler: filler,
}
# How far a depth by documents may be from that by characters, as a share of the filler.
_DEPTH_SLACK = 0.04


class _Mix(list[Document]):
    """Notes that it was read, which tells a search that left the filler out from a lost list."""

    is_read = False

    def __iter__(self) -> Iterator[Document]:
        self.is_read = True
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        self.is_read = True
        return super().__getitem__(index)

    def __reversed__(self) -> Iterator[Document]:
        self.is_read = True
        return super().__reversed__()

    def __add__(self, other: list[Any]) -> list[Any]:
        return [*self, *other]

    def copy(self) -> list[Document]:
        return [*self]


class Trial:
    """One run of the system, at one length.

    `seed` is the sweep's seed plus `repeat`. `id` is unique to this attempt: use it as a
    `thread_id`, and keep it out of prompts, which must be the same to replay.
    """

    def __init__(
        self,
        *,
        length: int,
        repeat: int,
        seed: int,
        task: Any,
        supply: Callable[[], Sequence[Document]],
        declare: Callable[[int, int], None],
        environment: Callable[[], dict[str, str]] = dict,
        case: Any = None,
    ) -> None:
        self.length = length
        self.repeat = repeat
        self.seed = seed
        self.task = task
        self.case = case
        self.id = f"trial-{length}-{repeat}-{os.urandom(8).hex()}"
        self._supply = supply
        self._declare = declare
        self._environment = environment
        self._filler: list[Document] | None = None
        self._supplied: Sequence[Document] = ()
        self._mixed: list[Document] = []
        self._mixes: list[_Mix] = []

    def __repr__(self) -> str:
        return f"Trial(length={self.length}, repeat={self.repeat}, seed={self.seed})"

    @property
    def filler(self) -> list[Document]:
        """The irrelevant documents of this trial, built on first use."""
        if self._filler is None:
            self._supplied = self._supply()
            self._filler = list(self._supplied)
        return self._filler

    @property
    def env(self) -> dict[str, str]:
        """The variables that make another process's model calls count in this trial."""
        __tracebackhide__ = True
        return self._environment()

    @property
    def messages(self) -> list[Json]:
        """The filler as a new list of Anthropic messages, ready for a user's message to follow."""
        __tracebackhide__ = True
        episodes = [document for document in self.filler if isinstance(document, Episode)]
        if len(episodes) < len(self.filler):
            raise UsageError(
                "trial.messages needs filler=fillers.conversation() or fillers.trajectory(): "
                "this sweep's filler is documents, which are in trial.filler and trial.mix()"
            )
        return [message for episode in episodes for message in messages_of(episode)]

    def mix(
        self,
        documents: object,
        position: Literal["spread", "start", "middle", "end"] | float = "spread",
    ) -> list[Document]:
        """The filler with `documents` among it, in their order, at `position`.

        A number is a depth: the share of the filler that comes before them, from 0 to 1.
        """
        __tracebackhide__ = True
        _require_position(position)
        given = as_documents(documents, caller="trial.mix()")
        self._mixed += given
        mixed = list(self.filler)
        _warn_of_overlap(given, mixed)
        if not isinstance(position, str):
            place = _place_at(float(position), mixed)
            mixed[place:place] = given
        else:
            for index, document in enumerate(given):
                before = _PLACES[position](index, len(given), len(self.filler))
                mixed.insert(index + before, document)
        self._mixes.append(result := _Mix(mixed))
        return result

    def add_usage(self, input_tokens: int = 0, output_tokens: int = 0) -> None:
        """Declare the tokens of one model call that cannot be observed."""
        __tracebackhide__ = True
        for name, value in (("input_tokens", input_tokens), ("output_tokens", output_tokens)):
            if not is_integer(value) or int(value) < 0:
                raise UsageError(
                    f"trial.add_usage() takes a whole number, 0 or more, not {name}={value!r}"
                )
        self._declare(int(input_tokens), int(output_tokens))


def evidence_of(trial: Trial) -> Evidence:
    documents = list(dict.fromkeys((document.id, document.text) for document in trial._mixed))
    # Not `trial.filler`, which the system may have changed.
    filler = [each.text for each in trial._supplied]
    task = trial.task if isinstance(trial.task, str) else ""
    return Evidence(documents, filler, task, any(each.is_read for each in trial._mixes))


def _require_position(position: object) -> None:
    __tracebackhide__ = True
    if isinstance(position, Real) and not isinstance(position, bool):
        if not -TIE <= float(position) <= 1 + TIE:
            raise UsageError(
                f"position={position} is not a depth from 0 to 1: 0.25 is a quarter of the way in"
            )
    elif not isinstance(position, str) or position not in _PLACES:
        names = ", ".join(map(repr, _PLACES))
        raise UsageError(
            f"position={shown(position)} is not one of {names}, or a number from 0 to 1"
        )


def _place_at(depth: float, filler: Sequence[Document]) -> int:
    """How many documents come before a depth.

    They are counted, so that 0.5 is "middle". But where their sizes differ, the place moves until
    it is as near to that share of the characters as the documents allow, give or take the slack.

    Example: of four documents, 0.5 comes after the second. If the first is as long as the other
    three together, it comes after the first.
    """
    ends = list(accumulate((len(document.text) or 1 for document in filler), initial=0))
    misses = [abs(end / (ends[-1] or 1) - depth) for end in ends]
    allowed = min(misses) + _DEPTH_SLACK
    near = [place for place, miss in enumerate(misses) if miss <= allowed]
    return min(max(ceil(depth * len(filler) - 0.5 - TIE), near[0]), near[-1])


def _warn_of_overlap(given: list[Document], filler: list[Document]) -> None:
    ids = {document.id for document in given}
    texts = {document.text for document in given}
    for document in filler:
        if document.id in ids or document.text in texts:
            warnings.warn(
                f"the filler's {excerpt(document.id)} has the id or the text of a document given "
                "to trial.mix(), so it is not irrelevant: take it out of the corpus",
                ContextWarning,
                stacklevel=3,
            )
            return

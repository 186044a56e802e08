"""Shrinking: the fewest filler documents that still break a system, and why they do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Literal, NoReturn, TypeAlias

from pytest_context.analysis.curves.point import change_in
from pytest_context.analysis.curves.score_checks import beside
from pytest_context.errors import UsageError
from pytest_context.sweeps.document import Document, digest
from pytest_context.sweeps.runner import Runner, TrialSpec
from pytest_context.sweeps.shrink_control import neutral_twins
from pytest_context.validation import TIE, refuse_truth
from pytest_context.wording import counted, plain

if TYPE_CHECKING:
    from pytest_context.checks import CheckLog
    from pytest_context.results import ShrinkData

Cause: TypeAlias = Literal["content", "length", "task"]
Subset: TypeAlias = tuple[int, ...]

_CONFIRMATIONS = 3
_IDS_SHOWN = 5


@dataclass(frozen=True)
class _Found:
    documents: list[Document]
    score: float
    cause: Cause
    minimal: bool


@dataclass(frozen=True, eq=False)
class Shrunk:
    """The outcome of `sweep.shrink`. `trials` is how many were run."""

    summary: str
    trials: int
    # What was found; or, if a trial was projected, what has changed since the recording.
    _outcome: _Found | str = field(repr=False)
    _check_log: CheckLog = field(repr=False)

    def __bool__(self) -> NoReturn:
        __tracebackhide__ = True
        refuse_truth("the outcome of a shrink", "its .documents or .cause")

    @property
    def documents(self) -> list[Document]:
        """The fewest documents found that still break the system, in their original order."""
        __tracebackhide__ = True
        return self._found().documents

    @property
    def score(self) -> float:
        """The mean score with those documents."""
        __tracebackhide__ = True
        return self._found().score

    @property
    def cause(self) -> Cause:
        """`length` if neutral filler of that size breaks it too; `task` if none is needed."""
        __tracebackhide__ = True
        return self._found().cause

    @property
    def minimal(self) -> bool:
        """False if `max_trials` ran out before each document was shown to be needed."""
        __tracebackhide__ = True
        return self._found().minimal

    def _found(self) -> _Found:
        __tracebackhide__ = True
        if isinstance(self._outcome, str):
            raise self._check_log.stale("the outcome of the shrink", self._outcome)
        return self._outcome


class _OutOfTrials(Exception):
    pass


class _Projected(Exception):
    pass


def minimise(size: int, breaks: Callable[[Subset], bool]) -> tuple[Subset, bool]:
    """Drop ever smaller runs of `range(size)` while it breaks. True if no single item can go."""
    kept = tuple(range(size))
    run = size
    with suppress(_OutOfTrials):
        while True:
            run, before = (min(run, len(kept)) + 1) // 2, kept
            # From the end, so that what is left tends to be the filler of a shorter length.
            for start in reversed(range(0, len(kept), run)):
                smaller = kept[:start] + kept[start + run :]
                if smaller and breaks(smaller):
                    kept = smaller
            if len(kept) == 1 or (run == 1 and kept == before):
                return kept, True
    return kept, False


class Shrinker:
    def __init__(self, runner: Runner, length: int, below: float, max_trials: int) -> None:
        __tracebackhide__ = True
        experiment = runner.experiment
        self._runner, self._length, self._below = runner, length, below
        self._repeats = max(experiment.repeats, 1 if experiment.deterministic else _CONFIRMATIONS)
        self._max_trials = max_trials
        self._per_repeat = experiment.trials_per_repeat
        self._scores: dict[str, list[float]] = {}
        self._trials = 0
        # All the filler, none of it, one subset, and the neutral control.
        if max_trials < (fewest := 4 * self._repeats * self._per_repeat):
            raise UsageError(
                f"max_trials={max_trials} is too few to shrink with "
                f"{experiment.extent(self._repeats)}: it takes at least {fewest}"
            )

    def run(self) -> Shrunk:
        __tracebackhide__ = True
        check_log = self._runner.services.check_log
        outcome: _Found | str
        try:
            outcome, summary = self._shrink()
        except _Projected as projected:
            outcome, summary = str(projected), f"not judged, stale recording: {projected}"
        data: ShrinkData = {
            "name": self._runner.design.name,
            "length": self._length,
            "documents": [] if isinstance(outcome, str) else [d.id for d in outcome.documents],
            "trials": self._trials,
            "summary": summary,
        }
        check_log.add_section("shrinks", lambda: data)
        if isinstance(outcome, str):
            check_log.not_judged("shrink", outcome)
        return Shrunk(summary, self._trials, outcome, check_log)

    def _shrink(self) -> tuple[_Found, str]:
        __tracebackhide__ = True
        design = self._runner.design
        filler = list(self._runner.filler(TrialSpec(self._length, 0)))
        if not self._is_broken(score := self._score(filler, self._repeats)):
            raise UsageError(
                f"nothing to shrink: {design.name} scores {score:.2f} at "
                f"{design.at(self._length)}, which is not below {self._below:g}"
            )
        if self._is_broken(score := self._score([], self._repeats)):
            summary = f"{self._scoring(score)} with no filler at all: the filler is not the cause."
            return _Found([], score, "task", minimal=True), summary

        kept, minimal = minimise(len(filler), lambda s: self._breaks([filler[i] for i in s]))
        documents = [filler[index] for index in kept]
        score = self._score(documents, self._repeats)
        experiment, count = self._runner.experiment, self._runner.services.count
        twins = neutral_twins(documents, experiment.filler, experiment.seed, count)
        control = self._score(twins, self._repeats)
        cause: Cause = "length" if self._is_broken(control) else "content"
        found = _Found(documents, score, cause, minimal)
        return found, self._summary(found, len(filler), control)

    def _is_broken(self, score: float) -> bool:
        return score < self._below - TIE

    def _breaks(self, documents: Sequence[Document]) -> bool:
        """One good repeat shows that a subset is harmless. To show that it is not takes all."""
        __tracebackhide__ = True
        known = _label(documents) in self._scores
        # There must be enough left to confirm this subset, and then for the control.
        if not known and self._trials + 2 * self._repeats * self._per_repeat > self._max_trials:
            raise _OutOfTrials
        return self._is_broken(self._score(documents, 1)) and self._is_broken(
            self._score(documents, self._repeats)
        )

    def _score(self, documents: Sequence[Document], repeats: int) -> float:
        """The mean of the first `repeats` repeats. No trial is run twice."""
        __tracebackhide__ = True
        label = _label(documents)
        scores = self._scores.setdefault(label, [])
        if missing := range(len(scores) // self._per_repeat, repeats):
            specs = self._runner.specs(self._size(documents), missing)
            self._trials += len(specs)
            subsets = [replace(spec, documents=documents, label=label) for spec in specs]
            for result in self._runner.run(subsets):
                if change_in(result) is not None:
                    raise _Projected(change_in(result))
                scores.append(result.score)
        return fmean(scores[: repeats * self._per_repeat])

    def _size(self, documents: Sequence[Document]) -> int:
        if self._runner.experiment.unit == "documents" or not documents:
            return len(documents)
        return self._runner.services.count_documents(documents)

    def _scoring(self, score: float) -> str:
        name = self._runner.design.name
        return f"{name} scores {beside(score, self._below)}, below {self._below:g},"

    def _summary(self, found: _Found, total: int, control: float) -> str:
        ids = [plain(document.id) for document in found.documents]
        listed = ", ".join(ids[:_IDS_SHOWN]) + (", ..." if len(ids) > _IDS_SHOWN else "")
        cause = "length, not content" if found.cause == "length" else "content, not length"
        return (
            f"{self._scoring(found.score)} with {len(ids):,} of {counted(total, 'document')} "
            f"({listed}). With neutral filler of the same size it scores "
            f"{beside(control, self._below)}, so the cause is {cause}."
        ) + ("" if found.minimal else " max_trials ran out, so even fewer documents may be enough.")


def _label(documents: Sequence[Document]) -> str:
    return f"subset-{digest([document.id for document in documents])[:12]}"

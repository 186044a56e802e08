"""Runs one system's trials, each observed, recorded and scored on its own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.curves.design import Design
from pytest_context.analysis.curves.point import TrialResult
from pytest_context.analysis.workers.worker import find_orchestrator
from pytest_context.errors import UsageError
from pytest_context.redaction import holds, redact
from pytest_context.sweeps.scorers.equality import as_score
from pytest_context.sweeps.trial import Trial
from pytest_context.trace import exchange_of
from pytest_context.wording import excerpt

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.capture.scope import Scope
    from pytest_context.checks import CheckLog
    from pytest_context.sweeps.document import Document
    from pytest_context.sweeps.experiment import Experiment
    from pytest_context.sweeps.pool import Job, Pool, Resolve


@dataclass(frozen=True, slots=True)
class Case:
    """A trial to run. With `documents` it has those for filler, and `label` for a name."""

    length: int
    repeat: int
    documents: Sequence[Document] | None = None
    label: str = ""


@dataclass(frozen=True)
class SweepServices:
    """What all the sweeps of one test share."""

    observation: Observation
    check_log: CheckLog
    pool: Pool
    model: str | None
    progress: Callable[[str], None]
    # Gives the variables that lead another process's calls to a trial's scope.
    environment: Callable[[Scope], dict[str, str]]
    # See `filler_sizing`.
    uses_former_estimate: bool = False

    def count(self, text: str) -> int:
        meter = self.observation.meter
        return (meter.former if self.uses_former_estimate else meter).text(text, self.model or "")


@dataclass
class Runner:
    services: SweepServices
    system: Callable[[Trial], Any]
    score: Callable[[Any], Any] | None
    experiment: Experiment
    design: Design
    # Whether the system or the scorer has turned out to be asynchronous.
    awaits: bool = False
    _planned: int = 0
    _done: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def check_filler(self, length: int) -> None:
        __tracebackhide__ = True
        unit, seed = self.experiment.unit, self.experiment.seed
        self.experiment.filler.check(length, unit=unit, seed=seed, count=self.services.count)

    def filler(self, length: int, repeat: int) -> Sequence[Document]:
        __tracebackhide__ = True
        unit, seed = self.experiment.unit, self.experiment.seed + repeat
        return self.experiment.filler.documents(
            length, unit=unit, seed=seed, count=self.services.count, model=self.services.model or ""
        )

    def can_run(self, case: Case) -> bool:
        return self.services.observation.can_run(self._key(case))

    def run(self, cases: Sequence[Case]) -> list[TrialResult]:
        __tracebackhide__ = True
        results = self.services.pool.run(self._jobs(cases), self.experiment.concurrency)
        self._warn_if_task_unseen(results)
        return results

    async def arun(self, cases: Sequence[Case]) -> list[TrialResult]:
        __tracebackhide__ = True
        results = await self.services.pool.arun(self._jobs(cases), self.experiment.concurrency)
        self._warn_if_task_unseen(results)
        return results

    def _key(self, case: Case) -> str:
        return f"{self.design.key}/{case.label or case.length}-{case.repeat}"

    def _jobs(self, cases: Sequence[Case]) -> list[Job[TrialResult]]:
        self._planned += len(cases)
        return [partial(self._named_trial, case) for case in cases]

    def _named_trial(self, case: Case, resolve: Resolve) -> TrialResult:
        __tracebackhide__ = True
        try:
            return self._trial(case, resolve)
        except BaseException as error:
            error.add_note(
                f"in the trial of {self.design.name} at length {case.length}, "
                f"repeat {case.repeat} (seed {self.experiment.seed + case.repeat})"
            )
            raise

    def _trial(self, case: Case, resolve: Resolve) -> TrialResult:
        __tracebackhide__ = True
        experiment = self.experiment
        key = self._key(case)
        for attempt in self.services.observation.attempts(key, max_calls=experiment.max_calls):
            output, score, criteria = None, 0.0, dict[str, float]()
            trial = Trial(
                length=case.length,
                repeat=case.repeat,
                seed=experiment.seed + case.repeat,
                task=experiment.task,
                supply=partial(self._supply, case),
                declare=attempt.declare,
                environment=partial(self.services.environment, attempt.scope),
            )
            with attempt:
                output = self._call(self.system, trial, resolve)
                attempt.finish()
                if not attempt.overflowed and not attempt.stale:
                    score, criteria = self._scored(output, resolve)
        result = TrialResult(
            case.length,
            case.repeat,
            attempt.trace(),
            self.services.check_log,
            0.0 if attempt.overflowed else score,
            output,
            attempt.seconds,
            attempt.overflowed,
            criteria,
            attempt.stale,
        )
        self._require_task(result)
        self._report(result, score, attempt.live)
        return result

    def _supply(self, case: Case) -> Sequence[Document]:
        __tracebackhide__ = True
        return self.filler(case.length, case.repeat) if case.documents is None else case.documents

    def _call(self, function: Callable[[Any], Any], argument: Any, resolve: Resolve) -> Any:
        __tracebackhide__ = True
        value = function(argument)
        self.awaits = self.awaits or isawaitable(value)
        return resolve(value)

    def _scored(self, output: Any, resolve: Resolve) -> tuple[float, dict[str, float]]:
        __tracebackhide__ = True
        if self.score is None:
            given, source = output, "with no score=, the system scores itself, and it"
        else:
            given, source = self._call(self.score, output, resolve), "the scorer"
        score = as_score(given, source=source)
        named = given.items() if isinstance(given, Mapping) else ()
        return score, {str(name): float(value) for name, value in named}

    def _require_task(self, result: TrialResult) -> None:
        __tracebackhide__ = True
        task = self.experiment.task
        if task is None or not (texts := _opening_texts(result)):
            return
        if not any(holds(text, task) for text in texts):
            raise UsageError(
                f"the sweep is invalid: at {self.design.at(result.length)}, the first request "
                f"lacks the exact task {excerpt(task)}\n\n"
                f"That request ends with {excerpt(redact(texts[-1])[-200:], 200)}.\n"
                "Only the filler may change with length. Send trial.task unaltered."
            )

    def _warn_if_task_unseen(self, results: Sequence[TrialResult]) -> None:
        if self.experiment.task is not None and not any(map(_opening_texts, results)):
            self.services.check_log.warn(
                f"the task of {self.design.name} was not checked: no request was seen"
            )

    def _report(self, result: TrialResult, score: float, live: bool) -> None:
        with self._lock:
            self._done += 1
            if not live:
                return
            outcome = "overflow" if result.overflowed else f"score {score:.2f}"
            self.services.progress(
                f"{self.design.name} {self._done}/{self._planned}: "
                f"{self.design.at(result.length)}, {outcome}, "
                f"{result.trace.total_tokens:,} tokens, {result.seconds:.1f} s"
            )


def _opening_texts(result: TrialResult) -> list[str]:
    """The texts of the first request, after the orchestrator's if its workers called before it."""
    orchestrator = find_orchestrator(result.trace)
    firsts = [*(orchestrator.calls[:1] if orchestrator else ()), *result.trace.calls[:1]]
    seen = (exchange_of(call).prompt for call in firsts if call.source != "declared")
    return [text for prompt in seen for text in prompt.texts() or [""]]

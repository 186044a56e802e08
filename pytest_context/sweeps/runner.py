"""Runs one system's trials, each observed, recorded and scored on its own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable, signature
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.curves.design import Case, Design
from pytest_context.analysis.curves.point import TrialResult, change_in
from pytest_context.analysis.workers.worker import find_orchestrator
from pytest_context.errors import UsageError
from pytest_context.redaction import holds, redact
from pytest_context.sweeps.scorers.equality import as_score
from pytest_context.sweeps.trial import Trial, evidence_of
from pytest_context.trace import exchange_of
from pytest_context.wording import excerpt

if TYPE_CHECKING:
    from pathlib import Path

    from pytest_context.capture.observation import Observation
    from pytest_context.capture.scope import Scope
    from pytest_context.checks import CheckLog
    from pytest_context.sweeps.document import Document
    from pytest_context.sweeps.experiment import Experiment
    from pytest_context.sweeps.pool import Job, Pool, Resolve


@dataclass(frozen=True, slots=True)
class TrialSpec:
    """A trial to run. With `documents` it has those for filler, and `label` for a name."""

    length: int
    repeat: int
    case: Case | None = None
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
    is_planning: bool
    # See `filler_sizing`.
    uses_former_estimate: bool = False

    def count(self, text: str) -> int:
        meter = self.observation.meter
        return (meter.former if self.uses_former_estimate else meter).text(text, self.model or "")

    def count_documents(self, documents: Sequence[Document]) -> int:
        return self.count("\n\n".join(document.text for document in documents))

    def filler(self, experiment: Experiment, length: int, repeat: int) -> Sequence[Document]:
        __tracebackhide__ = True
        unit, seed = experiment.unit, experiment.seed + repeat
        return experiment.filler.documents(
            length, unit=unit, seed=seed, count=self.count, model=self.model or ""
        )


@dataclass
class Runner:
    services: SweepServices
    system: Callable[[Trial], Any]
    score: Callable[..., Any] | None
    experiment: Experiment
    design: Design
    # Whether the system or the scorer has turned out to be asynchronous.
    awaits: bool = False
    # The trials that were asked for together, and so may run side by side.
    batches: list[Sequence[TrialSpec]] = field(default_factory=list)
    _done: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        __tracebackhide__ = True
        self._scorer_takes_case = self.score is not None and _required_parameters(self.score) == 2
        if self._scorer_takes_case and not self.experiment.cases:
            raise UsageError("score takes an output and a case, and the sweep has no cases=")

    def check_filler(self, length: int) -> None:
        __tracebackhide__ = True
        unit, seed = self.experiment.unit, self.experiment.seed
        self.experiment.filler.check(length, unit=unit, seed=seed, count=self.services.count)

    def filler(self, spec: TrialSpec) -> Sequence[Document]:
        __tracebackhide__ = True
        if spec.documents is not None:
            return spec.documents
        return self.services.filler(self.experiment, spec.length, spec.repeat)

    def specs(self, length: int, repeats: range) -> list[TrialSpec]:
        """Each of the cases, if there are any, once for each repeat."""
        each: Sequence[Case | None] = self.experiment.cases or [None]
        return [TrialSpec(length, repeat, case) for repeat in repeats for case in each]

    def can_run(self, spec: TrialSpec) -> bool:
        return self.services.observation.can_run(self.key(spec))

    def run(self, specs: Sequence[TrialSpec]) -> list[TrialResult]:
        __tracebackhide__ = True
        results = self.services.pool.run(self._jobs(specs), self.experiment.concurrency)
        self._warn_if_task_unseen(results)
        return results

    async def arun(self, specs: Sequence[TrialSpec]) -> list[TrialResult]:
        __tracebackhide__ = True
        results = await self.services.pool.arun(self._jobs(specs), self.experiment.concurrency)
        self._warn_if_task_unseen(results)
        return results

    def key(self, spec: TrialSpec) -> str:
        case = f"{spec.case.key}-" if spec.case else ""
        return f"{self.design.key}/{case}{spec.label or spec.length}-{spec.repeat}"

    def _task(self, spec: TrialSpec) -> str | None:
        return spec.case.task if spec.case else self.experiment.task

    def _jobs(self, specs: Sequence[TrialSpec]) -> list[Job[TrialResult]]:
        self.batches.append(specs)
        return [partial(self._named_trial, spec) for spec in specs]

    def _named_trial(self, spec: TrialSpec, resolve: Resolve) -> TrialResult:
        __tracebackhide__ = True
        try:
            return self._trial(spec, resolve)
        except BaseException as error:
            error.add_note(
                f"in the trial of {self.design.name} at length {spec.length}{_of_case(spec)}, "
                f"repeat {spec.repeat} (seed {self.experiment.seed + spec.repeat})"
            )
            raise

    def _trial(self, spec: TrialSpec, resolve: Resolve) -> TrialResult:
        __tracebackhide__ = True
        experiment = self.experiment
        key = self.key(spec)
        for attempt in self.services.observation.attempts(key, max_calls=experiment.max_calls):
            output, score, metrics = None, 0.0, dict[str, float]()
            trial = Trial(
                length=spec.length,
                repeat=spec.repeat,
                seed=experiment.seed + spec.repeat,
                task=self._task(spec),
                case=spec.case.value if spec.case else None,
                supply=partial(self.filler, spec),
                declare=attempt.declare,
                environment=partial(self.services.environment, attempt.scope),
            )
            with attempt:
                output = self._call(self.system, [trial], resolve)
                attempt.finish()
                if not attempt.overflowed and not attempt.stale:
                    score, metrics = self._scored(output, trial.case, resolve)
        result = TrialResult(
            spec.length,
            spec.repeat,
            attempt.trace(),
            self.services.check_log,
            0.0 if attempt.overflowed else score,
            output,
            attempt.seconds,
            attempt.overflowed,
            metrics,
            attempt.stale,
            spec.case,
            evidence_of(trial),
            partial(self._recording, key),
            attempt.scope.blanker().blank_text,
        )
        self._require_task(spec, result)
        self._report(spec, result, score, attempt.live)
        return result

    def _recording(self, key: str) -> Path | None:
        """In live mode, a file that is there holds some other run."""
        observation = self.services.observation
        path = observation.folder.trial(key)
        return path if observation.mode != "live" and path.exists() else None

    def _call(
        self, function: Callable[..., Any], arguments: Sequence[Any], resolve: Resolve
    ) -> Any:
        __tracebackhide__ = True
        value = function(*arguments)
        self.awaits = self.awaits or isawaitable(value)
        return resolve(value)

    def _scored(self, output: Any, case: Any, resolve: Resolve) -> tuple[float, dict[str, float]]:
        __tracebackhide__ = True
        if self.score is None:
            given, source = output, "with no score=, the system's output is its score, and it"
        else:
            arguments = [output, case] if self._scorer_takes_case else [output]
            given, source = self._call(self.score, arguments, resolve), "the scorer"
        score = as_score(given, source=source)
        named = given.items() if isinstance(given, Mapping) else ()
        return score, {str(name): float(value) for name, value in named}

    def _require_task(self, spec: TrialSpec, result: TrialResult) -> None:
        __tracebackhide__ = True
        if self.services.is_planning and change_in(result) is not None:
            # The plan may have stopped the trial before the request that holds its task.
            return
        task = self._task(spec)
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
        has_task = self.experiment.task or any(case.task for case in self.experiment.cases)
        if has_task and not any(map(_opening_texts, results)):
            self.services.check_log.warn(
                f"the task of {self.design.name} was not checked: no request was seen"
            )

    def _report(self, spec: TrialSpec, result: TrialResult, score: float, live: bool) -> None:
        with self._lock:
            self._done += 1
            if not live:
                return
            outcome = "overflow" if result.overflowed else f"score {score:.2f}"
            self.services.progress(
                f"{self.design.name} {self._done}/{sum(map(len, self.batches))}: "
                f"{self.design.at(result.length)}{_of_case(spec)}, {outcome}, "
                f"{result.trace.total_tokens:,} tokens, {result.seconds:.1f} s"
            )


def _of_case(spec: TrialSpec) -> str:
    return f", case {spec.case.label}" if spec.case else ""


def _required_parameters(function: Callable[..., Any]) -> int:
    try:
        parameters = signature(function).parameters.values()
    except ValueError:  # some built-ins, such as bool, have no signature
        return 1
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _opening_texts(result: TrialResult) -> list[str]:
    """The texts of the first request, after the orchestrator's if its workers called before it."""
    orchestrator = find_orchestrator(result.trace)
    firsts = [*(orchestrator.calls[:1] if orchestrator else ()), *result.trace.calls[:1]]
    seen = (exchange_of(call).prompt for call in firsts if call.source != "declared")
    return [text for prompt in seen for text in prompt.texts() or [""]]

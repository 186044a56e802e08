"""A sweep that keeps track of the trials that its test asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from pytest_context.analysis.curves.point import TrialResult, change_in
from pytest_context.sweeps.runner import Runner, TrialSpec
from pytest_context.sweeps.sweep import Sweep

if TYPE_CHECKING:
    from pytest_context.sweeps.pool import Job


@dataclass
class PlannedRunner(Runner):
    # The trials that were asked for together, and so may run side by side.
    batches: list[Sequence[TrialSpec]] = field(default_factory=list)

    def filler_tokens(self, spec: TrialSpec) -> int:
        return self.services.count("\n\n".join(document.text for document in self._supply(spec)))

    def _jobs(self, specs: Sequence[TrialSpec]) -> list[Job[TrialResult]]:
        self.batches.append(specs)
        return super()._jobs(specs)

    def _require_task(self, spec: TrialSpec, result: TrialResult) -> None:
        """A trial that was stopped may not have come to the request that holds its task."""
        __tracebackhide__ = True
        if change_in(result) is None:
            super()._require_task(spec, result)


class PlannedSweep(Sweep):
    _runner_class = PlannedRunner

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._runners: list[PlannedRunner] = []

    def _runner(self, *args: Any, **kwargs: Any) -> Runner:
        __tracebackhide__ = True
        runner = cast("PlannedRunner", super()._runner(*args, **kwargs))
        self._runners.append(runner)
        return runner


def runners_of(sweep: Sweep | None) -> Sequence[PlannedRunner]:
    return sweep._runners if isinstance(sweep, PlannedSweep) else ()

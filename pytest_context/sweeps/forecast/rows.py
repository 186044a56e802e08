"""A row of the plan for each sweep, and for the calls of a test or a shared run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

from pytest_context.report.plan import Amount, PlanRow, added
from pytest_context.sweeps.forecast.arithmetic import at_length, time_of_batch, time_of_calls
from pytest_context.sweeps.forecast.spend import Spend
from pytest_context.sweeps.sweep import Sweep, runners_of
from pytest_context.wording import counted

if TYPE_CHECKING:
    from pytest_context.capture.planning import PlannedObservation, PlannedScope
    from pytest_context.sweeps.runner import Runner, TrialSpec


def rows_of_test(
    observation: PlannedObservation, sweep: Sweep | None, test: str, *, reuses: bool
) -> list[PlanRow]:
    """With `reuses`, a trial that fits its recording is not paid for."""
    spend = Spend(observation)
    runners = runners_of(sweep) if sweep else []
    sweeps = (_SweepForecast(each, observation, spend, reuses) for each in runners)
    own = _row_of_run(observation.scope, spend, test, test, "")
    return _with_calls([own, *(each.row(test) for each in sweeps)])


def rows_of_shared_run(observation: PlannedObservation, key: str, name: str) -> list[PlanRow]:
    return _with_calls([_row_of_run(observation.scope, Spend(observation), key, "", name)])


def _with_calls(rows: Sequence[PlanRow]) -> list[PlanRow]:
    return [row for row in rows if row["reused"] or row["forecast"]["calls"] or row["shortfalls"]]


def _row_of_run(scope: PlannedScope, spend: Spend, key: str, test: str, name: str) -> PlanRow:
    """The calls of a test or a shared run, which a live run always makes again."""
    amount, nothing = spend.of(scope), added([])
    if scope.replay and not scope.shortfall:
        recording = scope.replay.recording
        durations = [call.seconds for call in recording.calls]
        amount["seconds"] = time_of_calls(durations, recording.overlaps) + scope.own_seconds
    return {
        "key": key,
        "test": test,
        "name": name,
        "forecast": nothing if scope.shortfall else amount,
        "least": amount if scope.shortfall else nothing,
        "reused": 0,
        "shortfalls": _shortfalls([scope]),
        "unsent_filler": 0,
        "notes": list(_doubts([scope])),
    }


@dataclass(frozen=True, eq=False)
class _Trial:
    spec: TrialSpec
    scope: PlannedScope
    # What it would spend if it ran live.
    amount: Amount
    is_reused: bool

    @property
    def is_forecast(self) -> bool:
        return not (self.is_reused or self.scope.shortfall)


class _SweepForecast:
    def __init__(
        self, runner: Runner, observation: PlannedObservation, spend: Spend, reuses: bool
    ) -> None:
        self._runner, self._experiment, self._folder = runner, runner.experiment, observation.folder

        def trials(specs: Sequence[TrialSpec]) -> Iterator[_Trial]:
            for spec in specs:
                if scope := observation.planned.get(runner.key(spec)):
                    amount = spend.of(scope)
                    amount["trials"] = int(bool(amount["calls"] or scope.shortfall))
                    if amount["calls"] and scope.replay and not scope.shortfall:
                        amount["seconds"] = scope.replay.recording.seconds + scope.scoring_seconds
                    yield _Trial(spec, scope, amount, reuses and scope.fits)

        self._batches = [list(trials(specs)) for specs in runner.batches]
        self._trials = [trial for batch in self._batches for trial in batch]
        self._short = [trial for trial in self._trials if trial.scope.shortfall]
        self._overflowing = [trial for trial in self._short if spend.may_overflow(trial.scope)]

    def row(self, test: str) -> PlanRow:
        forecast = added(trial.amount for trial in self._trials if trial.is_forecast)
        forecast["seconds"] = sum(
            time_of_batch(
                (trial.amount["seconds"] for trial in batch if trial.is_forecast),
                self._experiment.concurrency,
            )
            for batch in self._batches
        )
        paid = [trial.scope for trial in self._trials if not trial.is_reused]
        picks = not self._experiment.lengths
        notes = [*_doubts(paid), *self._likely_size()]
        if self._overflowing:
            notes.append(
                f"{counted(len(self._overflowing), 'trial')} may overflow the model's window. A "
                "refused request costs nothing, so no tokens are counted for it"
            )
        if forecast["calls"] or self._short:
            notes += self._further_repeats()
        if picks and forecast["calls"]:
            notes.append("it picks its trials by their scores, so new scores may change them")
        return {
            "key": f"{test} {self._runner.design.key}",
            "test": test,
            "name": self._runner.design.name,
            "forecast": forecast,
            "least": added(trial.amount for trial in self._short),
            "reused": sum(trial.amount["trials"] for trial in self._trials if trial.is_reused),
            "shortfalls": _shortfalls(paid) + (["picks"] if picks and self._short else []),
            "unsent_filler": 0 if self._likely else self._unsent_filler(),
            "notes": notes,
        }

    @cached_property
    def _likely(self) -> dict[_Trial, float]:
        """The tokens of each trial that was cut short, going by whole ones of a like length."""
        by_length = defaultdict(list)
        for trial in self._trials:
            if trial.amount["calls"] and not trial.scope.shortfall:
                by_length[trial.spec.length].append(trial.amount["tokens"])
        means = {length: fmean(tokens) for length, tokens in by_length.items()}
        likely = {}
        for trial in self._short:
            if (tokens := at_length(means, trial.spec.length)) is None:
                return {}
            likely[trial] = max(tokens, trial.amount["tokens"])
        return likely

    def _likely_size(self) -> Iterator[str]:
        """A first request may be a small part of a trial, so say what is known of the rest."""
        if self._likely:
            yield (
                f"going by its recorded trials, the {counted(len(self._short), 'trial')} with a "
                f"lower bound would take about {round(sum(self._likely.values())):,} tokens"
            )

    def _unsent_filler(self) -> int:
        """Its tokens, if the first requests do not grow with it, as where a tool returns it."""
        if {trial.scope.shortfall for trial in self._short} != {"unrecorded"} or self._overflowing:
            return 0
        # Every case has the same filler.
        keys = [(trial.spec.length, trial.spec.repeat) for trial in self._short]
        specs = dict(zip(keys, (trial.spec for trial in self._short), strict=True))
        try:
            count = self._runner.services.count_documents
            sizes = {key: count(self._runner.filler(spec)) for key, spec in specs.items()}
        except Exception:  # a user's filler, which the trials may never have asked for
            return 0
        filler, sent = sum(sizes[key] for key in keys), [t.amount["tokens"] for t in self._short]
        growth = filler - min(sizes.values()) * len(keys)
        return filler if sum(sent) - min(sent) * len(sent) < growth / 2 else 0

    def _further_repeats(self) -> Iterator[str]:
        if not self._experiment.lengths:
            return
        most, asked = self._experiment.schedule[-1], {trial.spec for trial in self._trials}
        firsts = [trial for trial in self._trials if not trial.spec.repeat]
        further = [
            self._likely.get(first, first.amount["tokens"])
            for first in firsts
            for spec in (replace(first.spec, repeat=repeat) for repeat in range(1, most))
            if spec not in asked
            and not (first.is_reused and self._folder.trial(self._runner.key(spec)).exists())
        ]
        if further:
            is_least = self._short and not self._likely
            yield (
                f"max_repeats={most} may add {counted(len(further), 'trial')}, of "
                f"{'at least' if is_least else 'about'} {round(sum(further)):,} tokens. Writing a "
                "baseline of scores runs them all"
            )


def _shortfalls(scopes: Sequence[PlannedScope]) -> list[str]:
    kinds: set[str] = {scope.shortfall for scope in scopes if scope.shortfall}
    return sorted(kinds | {"unmeasured" for scope in scopes if scope.unsized_calls})


def _doubts(scopes: Sequence[PlannedScope]) -> Iterator[str]:
    gaps = (scope.gaps.failure(excuse_unmeasured=True) for scope in scopes)
    if gap := next(filter(None, gaps), None):
        yield f"its figures may be far off, since {gap.headline}"

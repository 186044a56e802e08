"""The `sweep` fixture's object."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, TypeAlias, Unpack

from pytest_context.analysis.curves import elbow
from pytest_context.analysis.curves.comparability import unequal_fillers
from pytest_context.analysis.curves.comparison import Comparison, describe_comparison
from pytest_context.analysis.curves.curve import Curve, MoreTrials
from pytest_context.analysis.curves.curve_data import describe_curve
from pytest_context.analysis.curves.design import Case, Design
from pytest_context.analysis.curves.point import (
    TrialResult,
    change_in,
    first_change,
)
from pytest_context.analysis.curves.reach import unreached_filler
from pytest_context.errors import UsageError
from pytest_context.sweeps.case_content import fingerprint
from pytest_context.sweeps.experiment import (
    Conditions,
    Experiment,
    Keywords,
    for_exploration,
    for_sweep,
)
from pytest_context.sweeps.filler_sizing import filler_tokens, sized
from pytest_context.sweeps.runner import Runner, SweepServices, TrialSpec
from pytest_context.sweeps.scorers.equality import identity
from pytest_context.sweeps.search import Search, is_narrow
from pytest_context.sweeps.shrink import Shrinker, Shrunk
from pytest_context.sweeps.trial import Trial
from pytest_context.validation import as_integer, as_share, shown
from pytest_context.wording import plain

System: TypeAlias = Callable[[Trial], Any]
Score: TypeAlias = Callable[[Any], Any] | Callable[[Any, Any], Any]


class Sweep:
    """Runs one task at several amounts of irrelevant context, and scores each run."""

    def __init__(self, services: SweepServices, marker: Mapping[str, Any]) -> None:
        self._services = services
        self._marker = marker
        self._keys: set[str] = set()
        self._unnamed = 0
        self._used = False
        self._runners: list[Runner] = []

    def __call__(
        self,
        system: System,
        *,
        score: Score | None = None,
        name: str | None = None,
        **keywords: Unpack[Keywords],
    ) -> Curve:
        """Call `system(trial)` for each case, length and repeat. Keywords override the marker's."""
        __tracebackhide__ = True
        runner = self._runner(system, score, name, for_sweep(self._marker, keywords))
        return self._curve(runner, runner.run(_first_trials(runner)), _further_trials(runner))

    async def arun(
        self,
        system: System,
        *,
        score: Score | None = None,
        name: str | None = None,
        **keywords: Unpack[Keywords],
    ) -> Curve:
        """The same, from an async test. An async system runs on the test's own event loop."""
        __tracebackhide__ = True
        runner = self._runner(system, score, name, for_sweep(self._marker, keywords))
        trials = await runner.arun(_first_trials(runner))
        if not runner.awaits:
            return self._curve(runner, trials, _further_trials(runner))
        # An assertion cannot await, so whatever it may need is run now.
        further = range(runner.design.plan.repeats, runner.design.plan.schedule[-1])
        is_fresh = all(change_in(trial) is None for trial in trials)
        if is_fresh and (specs := _runnable(runner, further, runner.experiment.cases)):
            trials += await runner.arun(specs)
        return self._curve(runner, trials)

    def compare(self, reference: Curve, candidate: Curve) -> Comparison:
        """Compare two curves of the same task, lengths, seeds and scorer."""
        __tracebackhide__ = True
        comparison = Comparison(reference, candidate, self._services.check_log)
        if warning := unequal_fillers(reference, candidate):
            self._services.check_log.warn(warning)
        self._services.check_log.add_section(
            "comparisons", partial(describe_comparison, comparison)
        )
        return comparison

    def search(
        self,
        system: System,
        *,
        low: int = 0,
        high: int,
        max_trials: int = 60,
        keep: float | None = None,
        floor: float | None = None,
        score: Score | None = None,
        name: str | None = None,
        **keywords: Unpack[Conditions],
    ) -> Curve:
        """Pick lengths from `low` to `high`, to narrow the elbow to a bracket 10% wide."""
        __tracebackhide__ = True
        experiment = for_exploration("search", self._marker, keywords)
        low = as_integer(low, "low")
        max_trials = as_integer(max_trials, "max_trials", low=4 * experiment.repeats)
        if max_trials < (fewest := 4 * experiment.repeats * experiment.trials_per_repeat):
            raise UsageError(
                f"max_trials={max_trials} is too few to search with "
                f"{experiment.extent(experiment.repeats)}: four lengths take {fewest:,}"
            )
        search = Search(
            low,
            as_integer(high, "high", low=low + 1),
            max_trials,
            elbow.Threshold().replaced(keep, floor),
            experiment.repeats,
            experiment.deterministic,
            experiment.trials_per_repeat,
        )
        runner = self._runner(system, score, name, experiment)
        runner.design = replace(runner.design, search_high=search.high, threshold=search.threshold)
        runner.check_filler(search.high)
        curve = self._curve(runner, _probe(runner, search))
        if first_change(curve.points) is None:
            good, bad = curve.elbow.last_good, curve.elbow.first_bad
            if good is not None and bad is not None and not is_narrow(good, bad):
                self._services.check_log.warn(
                    f"the search used up max_trials={max_trials} with the elbow still between "
                    f"{runner.design.at(good, bad)}"
                )
        return curve

    def shrink(
        self,
        system: System,
        *,
        length: int,
        below: float,
        max_trials: int = 100,
        score: Score | None = None,
        name: str | None = None,
        **keywords: Unpack[Conditions],
    ) -> Shrunk:
        """Find the fewest of `length`'s filler documents that still push the score below."""
        __tracebackhide__ = True
        experiment = for_exploration("shrink", self._marker, keywords)
        length, below = as_integer(length, "length", low=1), as_share(below, "below")
        if not below:
            raise UsageError("no score is below 0: for a pass or fail score, use below=0.5")
        max_trials = as_integer(max_trials, "max_trials", low=1)
        runner = self._runner(system, score, name, experiment, counts=True)
        return Shrinker(runner, length, below, max_trials).run()

    def _runner(
        self,
        system: System,
        score: Score | None,
        name: str | None,
        experiment: Experiment,
        *,
        counts: bool = False,
    ) -> Runner:
        """With `counts`, some filler is cut to a number of tokens whatever the unit."""
        __tracebackhide__ = True
        if not callable(system):
            raise UsageError(f"the system must be a function of a trial, not {shown(system)}")
        if score is not None and not callable(score):
            raise UsageError(f"score must be a function of the system's output, not {shown(score)}")
        self._used = True
        services, key = self._services, self._key(name)
        own_name = str(getattr(system, "__name__", ""))
        title = plain(name or (own_name if own_name.isidentifier() else key))
        if counts or experiment.unit == "tokens":
            services, key = sized(services, key)
        design = Design(
            name=title,
            key=key,
            plan=experiment,
            filler=experiment.filler.name,
            filler_fingerprint=experiment.filler.fingerprint,
            filler_tokens=partial(filler_tokens, services, experiment),
            scorer=identity(score),
        )
        self._runners.append(Runner(services, system, score, experiment, design))
        return self._runners[-1]

    def _key(self, name: str | None) -> str:
        __tracebackhide__ = True
        if name is None:
            while name is None or name in self._keys:
                self._unnamed += 1
                name = "sweep" if self._unnamed == 1 else f"sweep-{self._unnamed}"
        elif not isinstance(name, str) or not name.strip():
            raise UsageError(f"name must be some text, not {shown(name)}")
        elif name in self._keys:
            raise UsageError(
                f"this test already has a sweep named {shown(name)}: "
                "each needs its own name for its recordings and baseline"
            )
        self._keys.add(name)
        return name

    def _curve(
        self,
        runner: Runner,
        trials: Sequence[TrialResult],
        more: MoreTrials | None = None,
    ) -> Curve:
        __tracebackhide__ = True
        check_log, design = self._services.check_log, runner.design
        curve = Curve(trials, design, check_log, more)
        check_log.add_section("curves", partial(describe_curve, curve))
        check_log.curves.append(curve)
        if changed := [c for c in design.plan.cases if fingerprint(c.value) != c.fingerprint]:
            check_log.warn(
                f"case {changed[0].label} was changed while {design.name} ran, so its trials "
                "were not given the same thing: work on a copy of trial.case"
            )
        if warning := unreached_filler(curve.points, design):
            check_log.warn(warning)
        return curve


def was_called(sweep: Sweep) -> bool:
    return sweep._used


def runners_of(sweep: Sweep) -> list[Runner]:
    """One for each sweep, search and shrink that it has run."""
    return sweep._runners


def _repeat(runner: Runner, repeat: int, cases: Sequence[Case]) -> list[TrialSpec]:
    """Case by case, so that a provider's drift does not look like an effect of length."""
    each: Sequence[Case | None] = cases or [None]
    return [TrialSpec(n, repeat, case) for case in each for n in runner.experiment.lengths]


def _first_trials(runner: Runner) -> list[TrialSpec]:
    __tracebackhide__ = True
    experiment = runner.experiment
    runner.check_filler(experiment.lengths[-1])
    repeats = range(experiment.repeats)
    return [spec for repeat in repeats for spec in _repeat(runner, repeat, experiment.cases)]


def _runnable(runner: Runner, repeats: range, cases: Sequence[Case]) -> list[TrialSpec]:
    """Whole repeats, as far as a replay has them."""
    rounds = (_repeat(runner, repeat, cases) for repeat in repeats)
    whole = takewhile(lambda specs: all(map(runner.can_run, specs)), rounds)
    return [spec for specs in whole for spec in specs]


def _further_trials(runner: Runner) -> MoreTrials:
    """The curves of a sweep's cases and metrics may ask for the same trial, which is run once."""
    done: dict[TrialSpec, TrialResult] = {}

    def more(repeats: range, cases: Sequence[Case]) -> list[TrialResult]:
        __tracebackhide__ = True
        wanted = _runnable(runner, repeats, cases)
        if missing := [spec for spec in wanted if spec not in done]:
            done.update(zip(missing, runner.run(missing), strict=True))
        return [done[spec] for spec in wanted]

    return more


def _probe(runner: Runner, search: Search) -> list[TrialResult]:
    __tracebackhide__ = True
    trials: list[TrialResult] = []
    scores: dict[int, list[float]] = {}
    while probe := search.next_probe(dict(sorted(scores.items()))):
        length, count = probe
        known = scores.setdefault(length, [])
        done = len(known) // search.cases
        added = runner.run(runner.specs(length, range(done, done + count)))
        trials += added
        # Without scores there is no telling where to look next.
        if any(change_in(trial) is not None for trial in added):
            break
        known += [trial.score for trial in added]
    return trials

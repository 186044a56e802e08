"""A quality curve, and the assertions on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import Any, NoReturn, TypeAlias, TypeVar

from pytest_context.analysis.curves import elbow, regression
from pytest_context.analysis.curves.case_falls import aligned, cases_differ, scores_by_case
from pytest_context.analysis.curves.design import Case, Design
from pytest_context.analysis.curves.elbow import Elbow
from pytest_context.analysis.curves.point import (
    Point,
    TrialResult,
    case_key,
    case_of,
    first_change,
    metrics_of,
    repeats_of,
    scored_by,
    trials_of,
)
from pytest_context.analysis.curves.regression import Regression
from pytest_context.analysis.curves.score_checks import (
    Finding,
    check_elbow,
    check_score,
    scores_of,
)
from pytest_context.analysis.curves.token_checks import check_tokens
from pytest_context.checks import CheckLog
from pytest_context.errors import UsageError
from pytest_context.trace import Trace
from pytest_context.validation import as_integer, as_number, as_share, refuse_truth, shown

# The sweep runs these repeats of these cases at every length, or as many repeats as can be run.
MoreTrials: TypeAlias = Callable[[range, Sequence[Case]], Sequence[TrialResult]]

_Part = TypeVar("_Part")

_POOR_START = 0.5


class Curve:
    """Scores by length. `points` are in order of length, and `curve[25]` is one of them."""

    def __init__(
        self,
        trials: Iterable[TrialResult],
        design: Design,
        check_log: CheckLog,
        more: MoreTrials | None = None,
    ) -> None:
        self.points = _points(trials)
        self._design = design
        self._check_log = check_log
        self._more = more
        self._by_case: dict[Any, Curve] | None = None

    @classmethod
    def from_scores(cls, scores: Mapping[int, Iterable[float] | float]) -> Curve:
        """A curve from scores that were measured elsewhere: `{length: [scores]}`."""
        __tracebackhide__ = True
        if not isinstance(scores, Mapping) or len(scores) < 2:
            raise UsageError("from_scores takes {length: [scores]}, with two lengths or more")
        check_log, unobserved = CheckLog(), Trace([], [])
        trials = []
        for key, given in scores.items():
            length = as_integer(key, "a length")
            several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
            values = list(given) if isinstance(given, Iterable) and several else [given]
            if not values:
                raise UsageError(f"length {length:,} has no scores")
            for repeat, value in enumerate(values):
                score = as_share(value, f"a score at length {length:,}")
                trials.append(TrialResult(length, repeat, unobserved, check_log, score))
        return cls(trials, Design(), check_log)

    def __getitem__(self, length: int) -> Point:
        for point in self.points:
            if point.length == length:
                return point
        raise KeyError(f"no point at length {length!r}: the lengths are {lengths_of(self)}")

    def __iter__(self) -> Iterator[Point]:
        return iter(self.points)

    def __bool__(self) -> NoReturn:
        __tracebackhide__ = True
        refuse_truth("a curve", "curve.assert_elbow(...) or curve.assert_score(...)")

    def __repr__(self) -> str:
        scores = (
            f"{p.length}: {'stale' if first_change([p]) else f'{p.score:.2f}'}" for p in self.points
        )
        return f"<Curve {self._design.name} {{{', '.join(scores)}}}>"

    @property
    def elbow(self) -> Elbow:
        """Where the smoothed score first falls below 80% of its value at the shortest length."""
        __tracebackhide__ = True
        return self.locate_elbow()

    @property
    def by_case(self) -> dict[Any, Curve]:
        """A curve for each case, by its name."""
        if self._by_case is None:
            trials = defaultdict(list)
            for trial in trials_of(self.points):
                trials[case_of(trial)].append(trial)
            design, log = self._design, self._check_log
            self._by_case = {
                case.name: Curve(trials[case], design.of_case(case), log, self._more)
                for case in design.plan.cases
            }
        return dict(self._by_case)

    @property
    def by_metric(self) -> dict[str, Curve]:
        """A curve for each name in a dict score."""
        __tracebackhide__ = True
        return for_each_metric([self], lambda curves: curves[0])

    def locate_elbow(self, keep: float | None = None, floor: float | None = None) -> Elbow:
        """The elbow under a relative threshold (`keep`), an absolute one (`floor`), or both."""
        __tracebackhide__ = True
        return elbow.locate(scores_of(self.points), self._design.threshold.replaced(keep, floor))

    def regression_from(self, baseline_curve: Curve, deterministic: bool = False) -> Regression:
        """Whether this curve has fallen from another by more than noise explains."""
        __tracebackhide__ = True
        if not isinstance(baseline_curve, Curve):
            raise UsageError(f"regression_from takes a Curve, not {shown(baseline_curve)}")
        if difference := cases_differ(baseline_curve._design, self._design):
            raise UsageError(f"the curves are not comparable: {difference}")
        before, now = aligned(scores_by_case(baseline_curve.points), scores_by_case(self.points))
        return regression.judge(before, now, deterministic=deterministic)

    def assert_elbow(
        self, at_least: int, *, keep: float | None = None, floor: float | None = None
    ) -> None:
        """Fail unless quality holds through the length `at_least`."""
        __tracebackhide__ = True
        required = within_reach(self, at_least, "at_least", self._design.search_high)
        threshold = self._design.threshold.amended(keep, floor)
        self._enforce(
            "assert_elbow", lambda points: check_elbow(points, self._design, required, threshold)
        )
        first = self.points[0]
        if (
            threshold.floor is None
            and first_change(self.points) is None
            and first.score < _POOR_START
        ):
            self._check_log.warn(
                f"{self._design.name} scores only {first.score:.2f} at "
                f"{self._design.at(first.length)}. An agent that is bad at every length has no "
                "elbow, so it would pass. Give assert_elbow a floor=, or add assert_score"
            )

    def assert_score(self, at_least: float, *, through: int | None = None) -> None:
        """Fail if the mean score is under `at_least` at any length, up to `through`."""
        __tracebackhide__ = True
        required = as_share(at_least, "at_least")
        # A stale search stopped early, which is no fault of `through`.
        reach = self._design.search_high if first_change(self.points) else None
        last = inf if through is None else within_reach(self, through, "through", reach)
        count = sum(length <= last for length in lengths_of(self))
        if not count:
            raise UsageError(
                f"through={through} checks nothing: the lengths are {lengths_of(self)}"
            )
        self._enforce(
            "assert_score", lambda points: check_score(points, self._design, required), count
        )

    def assert_tokens(self, at_most: int) -> None:
        """Fail if any one trial spent more tokens than this, input plus output."""
        __tracebackhide__ = True
        self._check_log.enforce(
            check_tokens(self.points, self._design, as_number(at_most, "at_most"))
        )

    def assert_no_regression(self, *, quality: bool = True, growth: float | None = 0.1) -> None:
        """Fail if the scores have fallen, or the tokens per trial have grown, since the baseline.

        `growth` is the share by which tokens may grow. None leaves them out.
        """
        __tracebackhide__ = True
        # It brings in the whole analysis of a budget, which no other check needs.
        from pytest_context.analysis.curves.baseline import BaselineGate

        gate = BaselineGate(
            self._design, self._check_log, lambda: self.points, partial(add_trials_until, [self])
        )
        gate.enforce(quality, None if growth is None else as_number(growth, "growth"))

    def _enforce(
        self, name: str, find: Callable[[list[Point]], Finding], count: int | None = None
    ) -> None:
        """Enforce a check of the first `count` points."""
        __tracebackhide__ = True
        enforce_finding(name, [self], lambda: self.points[:count], find, self._check_log)


def for_each_metric(
    curves: Sequence[Curve], make: Callable[[list[Curve]], _Part]
) -> dict[str, _Part]:
    """What `make` gives for the curves of each metric, which all have the same cases."""
    __tracebackhide__ = True
    trials = [trial for curve in curves for trial in trials_of(curve.points)]

    def part(name: str) -> _Part:
        # A case is left out only if it is scored by other metrics, and never by this one.
        without = {case_key(trial) for trial in trials if metrics_of(trial)}
        without -= {case_key(trial) for trial in trials if name in metrics_of(trial)}
        return make([_of_metric(curve, name, without) for curve in curves])

    if (change := first_change(point for curve in curves for point in curve)) is not None:
        curves[0]._check_log.not_judged("by_metric", change)
        # A projected trial is not scored, so there is no telling which names it would have.
        return _OnDemand(part)
    names = dict.fromkeys(name for trial in trials for name in metrics_of(trial))
    return {name: part(name) for name in names}


def _of_metric(curve: Curve, name: str, without: set[str]) -> Curve:
    def more(repeats: range, cases: Sequence[Case]) -> list[TrialResult]:
        __tracebackhide__ = True
        return [scored_by(t, name) for t in curve._more(repeats, cases)] if curve._more else []

    # A lone case stays, as it may be set against another that has the metric.
    without = without if len(curve._design.plan.cases) > 1 else set()
    cases = tuple(case for case in curve._design.plan.cases if case.key not in without)
    trials = [trial for trial in trials_of(curve.points) if case_key(trial) not in without]
    design = curve._design.of_metric(name, cases)
    return Curve((scored_by(trial, name) for trial in trials), design, curve._check_log, more)


class _OnDemand(dict[str, _Part]):
    """Has an entry for any name that is asked for."""

    def __init__(self, make: Callable[[str], _Part]) -> None:
        self._make = make

    def __missing__(self, name: str) -> _Part:
        return self._make(name)


def enforce_finding(
    name: str,
    curves: Sequence[Curve],
    points: Callable[[], list[Point]],
    find: Callable[[list[Point]], Finding],
    check_log: CheckLog,
) -> None:
    """Enforce what `find` makes of the `points`, once it is clear of noise or trials run out."""
    __tracebackhide__ = True
    findings: list[Finding] = []

    def is_decided() -> bool:
        if first_change(points()) is not None:
            return True
        findings.append(find(points()))
        return not findings[-1].within_noise

    add_trials_until(curves, is_decided)
    if (change := first_change(points())) is not None:
        check_log.not_judged(name, change)
    else:
        check_log.enforce(findings[-1].check)


def add_trials_until(curves: Sequence[Curve], is_decided: Callable[[], bool]) -> bool:
    """Ask the sweeps for more repeats, a step of their schedule at a time. False if they run out.

    Only the curves that have the fewest get more, so that their seeds stay the same.
    """
    __tracebackhide__ = True
    while not is_decided():
        done, has_grown = min(repeats_of(curve.points) for curve in curves), False
        for curve in (curve for curve in curves if repeats_of(curve.points) == done):
            step = next((step for step in curve._design.plan.schedule if step > done), None)
            cases = curve._design.plan.cases
            if added := curve._more(range(done, step), cases) if curve._more and step else []:
                curve.points = _points([*trials_of(curve.points), *added])
                curve._by_case, has_grown = None, True
        if not has_grown:
            return False
    return True


def design_of(curve: Curve) -> Design:
    return curve._design


def lengths_of(curve: Curve) -> list[int]:
    return [point.length for point in curve.points]


def within_reach(curve: Curve, length: int, what: str, reach: int | None = None) -> float:
    __tracebackhide__ = True
    value, longest = as_number(length, what), reach or curve.points[-1].length
    if value > longest:
        raise UsageError(
            f"{what}={length} is past the longest length, "
            f"{curve._design.at(longest)}: nothing was measured there"
        )
    return value


def _points(trials: Iterable[TrialResult]) -> list[Point]:
    ordered = sorted(trials, key=attrgetter("length", "repeat"))
    return [Point(length, list(group)) for length, group in groupby(ordered, attrgetter("length"))]

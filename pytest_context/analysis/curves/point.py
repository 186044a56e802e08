"""What was measured in one trial, and at one length."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.curves.statistics import standard_error
from pytest_context.counting.billing import sum_if_known

if TYPE_CHECKING:
    from pytest_context.checks import CheckLog
    from pytest_context.results import PointData
    from pytest_context.trace import Call, Trace


@dataclass(frozen=True, slots=True, eq=False)
class TrialResult:
    """One run of the system. After a context overflow, `score` is 0."""

    length: int
    repeat: int
    trace: Trace = field(repr=False)
    _check_log: CheckLog = field(repr=False)
    _score: float = field(default=0.0, repr=False)
    output: Any = field(default=None, repr=False)
    seconds: float = 0.0
    overflowed: bool = False
    # The named scores, where the scorer returned a dict.
    _criteria: Mapping[str, float] = field(default_factory=dict, repr=False)
    # What has changed since the recording, where the trial was projected.
    _stale: str | None = field(default=None, repr=False)

    @property
    def score(self) -> float:
        __tracebackhide__ = True
        if self._stale is not None:
            raise self._check_log.stale(f"the score at length {self.length:,}", self._stale)
        return self._score


@dataclass(frozen=True, slots=True, eq=False)
class Point:
    """The trials at one length. `tokens` and `peak` are None where no model call was seen."""

    length: int
    trials: list[TrialResult] = field(repr=False)

    @property
    def scores(self) -> list[float]:
        __tracebackhide__ = True
        return [trial.score for trial in self.trials]

    @property
    def score(self) -> float:
        """The mean score."""
        __tracebackhide__ = True
        return fmean(self.scores)

    @property
    def tokens(self) -> int | None:
        """Input plus output, summed over the trials."""
        return sum(trial.trace.total_tokens for trial in self.trials) if is_measured(self) else None

    @property
    def cost(self) -> float | None:
        """Dollars, summed over the trials, each from a cold cache. None if a price is unknown."""
        return sum_if_known(t.trace.cost for t in self.trials) if is_measured(self) else None

    @property
    def peak(self) -> int | None:
        """The largest context of any call."""
        return max(trial.trace.peak for trial in self.trials) if is_measured(self) else None

    @property
    def seconds(self) -> float:
        """The mean duration of a trial."""
        return fmean(trial.seconds for trial in self.trials)

    @property
    def overflows(self) -> int:
        return sum(trial.overflowed for trial in self.trials)


def calls_of(point: Point) -> list[Call]:
    return [call for trial in point.trials for call in trial.trace.calls]


def is_measured(point: Point) -> bool:
    return any(trial.trace.calls for trial in point.trials)


def tokens_per_trial(point: Point) -> float | None:
    tokens = point.tokens
    return None if tokens is None else tokens / len(point.trials)


def repeats_of(points: Sequence[Point]) -> int:
    return len(points[0].trials)


def criteria_of(trial: TrialResult) -> Mapping[str, float]:
    return trial._criteria


def change_in(trial: TrialResult) -> str | None:
    """What has changed since the trial was recorded. It has no score then."""
    return trial._stale


def first_change(points: Iterable[Point]) -> str | None:
    changes = (change_in(trial) for point in points for trial in point.trials)
    return next((change for change in changes if change is not None), None)


def describe_point(point: Point) -> PointData:
    scores = point.scores if first_change([point]) is None else []
    windows = [window for trial in point.trials for window in trial.trace.windows]
    worker_tokens = sum(window.spent for window in windows if window.parent is not None)
    return {
        "length": point.length,
        "score": fmean(scores) if scores else None,
        "scores": scores,
        "standard_error": standard_error(scores),
        "trials": len(point.trials),
        "overflows": point.overflows,
        "tokens": point.tokens,
        "worker_tokens": worker_tokens if is_measured(point) else None,
        "peak": point.peak,
        "seconds": point.seconds,
        "dollars": point.cost,
    }

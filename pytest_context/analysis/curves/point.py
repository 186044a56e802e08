"""What was measured in one trial, and at one length."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.curves.evidence import Evidence
from pytest_context.analysis.curves.failure import Cause, find_cause
from pytest_context.counting.billing import sum_if_known
from pytest_context.validation import TIE

if TYPE_CHECKING:
    from pathlib import Path

    from pytest_context.analysis.curves.design import Case
    from pytest_context.checks import CheckLog
    from pytest_context.results import Failure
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
    _metrics: Mapping[str, float] = field(default_factory=dict, repr=False)
    # What has changed since the recording, where the trial was projected.
    _stale: str | None = field(default=None, repr=False)
    _case: Case | None = field(default=None, repr=False)
    _evidence: Evidence = field(default_factory=Evidence, repr=False)
    # Gives the file that holds this very run, if there is one.
    _recording: Callable[[], Path | None] = field(default=lambda: None, repr=False)
    # Takes the credentials of its calls out of a text, such as its output.
    _blank: Callable[[str], str] = field(default=str, repr=False)
    # Its cause, once found. That does not depend on the score, so `scored_by` shares it.
    _found: list[Cause] = field(default_factory=list, repr=False)

    @property
    def case(self) -> Any:
        """The case that was run, or None in a sweep without cases."""
        return self._case.value if self._case else None

    @property
    def score(self) -> float:
        __tracebackhide__ = True
        self._require_fresh("score")
        return self._score

    @property
    def metrics(self) -> dict[str, float]:
        """The named scores, where the scorer gave a dict."""
        __tracebackhide__ = True
        self._require_fresh("metrics")
        return dict(self._metrics)

    @property
    def failure(self) -> Failure | None:
        """What the trace shows of why it scored less than 1, or None at a full score."""
        __tracebackhide__ = True
        self._require_fresh("failure")
        cause = cause_of(self)
        return cause.failure if cause else None

    def _require_fresh(self, subject: str) -> None:
        __tracebackhide__ = True
        if self._stale is not None:
            raise self._check_log.stale(f"the {subject} at length {self.length:,}", self._stale)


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


def trials_of(points: Iterable[Point]) -> list[TrialResult]:
    return [trial for point in points for trial in point.trials]


def calls_of(point: Point) -> list[Call]:
    return [call for trial in point.trials for call in trial.trace.calls]


def is_measured(point: Point) -> bool:
    return any(trial.trace.calls for trial in point.trials)


def tokens_per_trial(point: Point) -> float | None:
    tokens = point.tokens
    return None if tokens is None else tokens / len(point.trials)


def repeats_of(points: Sequence[Point]) -> int:
    return points[0].trials[-1].repeat + 1


def case_of(trial: TrialResult) -> Case | None:
    return trial._case


def case_key(trial: TrialResult) -> str:
    """Empty in a sweep without cases."""
    return trial._case.key if trial._case else ""


def metrics_of(trial: TrialResult) -> Mapping[str, float]:
    """Empty, and no error, for a projected trial."""
    return trial._metrics


def scored_by(trial: TrialResult, metric: str) -> TrialResult:
    """The trial with that metric for its whole score. One with no metrics keeps its score."""
    if not trial._metrics:
        return trial
    score = trial._metrics.get(metric, 0.0)
    return replace(trial, _score=score, _metrics={metric: score})


def cause_of(trial: TrialResult) -> Cause | None:
    """None at a full score, and for a projected trial."""
    if trial._score >= 1 - TIE or trial._stale is not None:
        return None
    if not trial._found:
        cause = find_cause(trial.trace, trial.output, trial._evidence, overflowed=trial.overflowed)
        trial._found.append(cause)
    return trial._found[0]


def evidence_in(trial: TrialResult) -> Evidence:
    return trial._evidence


def output_text(trial: TrialResult) -> str:
    """What the system returned, to be shown. Only the trial knows its clients' keys."""
    if trial.output is None or isinstance(trial.output, str):
        return trial._blank(trial.output or "")
    try:
        return trial._blank(repr(trial.output))
    except Exception:
        # A report must not fail a test, whatever the user's `__repr__` does.
        return f"<{type(trial.output).__name__}>"


def recording_of(trial: TrialResult) -> Path | None:
    return trial._recording()


def check_log_of(trial: TrialResult) -> CheckLog:
    return trial._check_log


def change_in(trial: TrialResult) -> str | None:
    """What has changed since the trial was recorded. It has no score then."""
    return trial._stale


def first_change(points: Iterable[Point]) -> str | None:
    changes = map(change_in, trials_of(points))
    return next((change for change in changes if change is not None), None)

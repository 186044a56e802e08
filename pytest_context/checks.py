"""Checks, and the log that turns them into a test's verdict."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeAlias

from pytest_context.errors import ContextRegression, ContextWarning, StaleRecording, UsageError
from pytest_context.redaction import redact

if TYPE_CHECKING:
    from pytest_context.analysis.budget.counterparts import Counterparts
    from pytest_context.analysis.curves.curve import Curve
    from pytest_context.content import Block, Json
    from pytest_context.results import ChangeData, CheckData, Outcome
    from pytest_context.trace import Call

# A function is called only if the baseline is to be written, which may be worth further trials.
Figures: TypeAlias = "Json | Callable[[], Json]"
Section: TypeAlias = Literal["curves", "comparisons", "shrinks", "orchestrations"]
# In a baseline's experiment. An agent may gain or lose a model, so one in common is enough.
MODELS_CALLED = "models_called"


def record_again(command: str) -> str:
    return f"Record it again: {command}"


class ComparedSpend(NamedTuple):
    """What the calls that a check compared have spent, by the baseline and now."""

    # Checks on the test's own calls may cover the same ones. Each sweep's trials are its own.
    of_sweep: str
    old_tokens: int
    tokens: int
    old_dollars: float | None
    dollars: float | None


class Place(NamedTuple):
    """Where in a run a failure shows. The HTML page opens there."""

    call: Call
    # The parts of its context that the failure is about, unless it is about them all.
    parts: Sequence[str] = ()
    # A text of the system prompt or a block of a message, where the failure knows which.
    subject: str | Block | None = None


@dataclass(frozen=True)
class Check:
    """One assertion's result. `headline` stands alone: measure, value, limit, culprit."""

    name: str
    outcome: Outcome
    headline: str
    detail: str = ""
    # For a comparison with a baseline: old against new.
    changes: Sequence[ChangeData] = ()
    # What changed, in the same words for every test that one change fails.
    cause: str = ""
    # The remedy that the evidence points to. It is shown only if the check fails the test.
    advice: str = ""
    spend: ComparedSpend | None = None
    place: Place | None = field(default=None, repr=False, compare=False)
    # The windows that it compared, each with the stored figures that it was held to.
    counterparts: Sequence[Counterparts] = field(default=(), repr=False, compare=False)

    @property
    def message(self) -> str:
        return redact(f"{self.headline}\n\n{self.detail}" if self.detail else self.headline)

    def data(self) -> CheckData:
        data: CheckData = {
            "name": self.name,
            "outcome": self.outcome,
            "headline": self.headline,
            "detail": self.detail,
            "changes": list(self.changes),
        }
        if self.cause and self.outcome == "failed":
            data["cause"] = self.cause
        return data


class Stored(NamedTuple):
    """The figures of a baseline, the version of its file, and its prompts and tools."""

    figures: Json
    version: int
    texts: Json


@dataclass(frozen=True)
class Review:
    """A comparison with a baseline. The fields after `check` are for one that passed."""

    check: Check
    # True if the baseline is loose, or describes other windows: `--context-update=all` replaces it.
    is_outdated: bool = False
    # Phrases for the run's summary: the figure that has fallen furthest, and what is new.
    fall: str = ""
    addition: str = ""
    # The stored figures with those lowered that have fallen, for `--context-update=better`.
    lowered: Json | None = None
    # What to store when no figure is being accepted: for a new format version, or for new texts.
    renewed: Json | None = None
    # What to store if the change is accepted, where that is not just the new figures.
    accepted: Json | None = None
    # True if it is older than some figure, which `--context-update=new` then adds. On a check that
    # failed, it says that nothing else is wrong.
    is_incomplete: bool = False


@dataclass(frozen=True)
class Measurement:
    """What a check gives to be compared with its baseline, or to be stored as one."""

    # The stored experiment must equal this one.
    experiment: Json
    figures: Figures
    judge: Callable[[Stored], Review]
    # System prompts and tool definitions, by kind and then by key.
    texts: Json = field(default_factory=dict)


class Baselines(Protocol):
    def review(self, key: str, measurement: Measurement) -> Check:
        """Judge it against the stored figures, or accept it if an update was asked for."""


@dataclass
class CheckLog:
    """Keeps one test's checks, warnings and report sections. `CheckLog()` works outside a test."""

    strict: bool = False
    allow_stale: bool = False
    rerecord_command: str = "pytest --context-mode=record"
    # Where pytest was started, from which a command's paths lead.
    started_in: str = "."
    # The ini key `context_store_text`.
    store_text: bool = True
    baselines: Baselines | None = None
    # The file and line of the test, where its warnings are shown to come from.
    location: tuple[str, int] = ("pytest-context", 0)
    # Gives each string of the recording that this run can be compared with.
    recorded_texts: Callable[[], Iterable[str]] = tuple
    checks: list[Check] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    sections: list[tuple[Section, Callable[[], object]]] = field(default_factory=list)
    # In the order of their sections. The HTML page lists their trials.
    curves: list[Curve] = field(default_factory=list)
    _compared: dict[str, Json] = field(default_factory=dict)

    def enforce(self, check: Check) -> None:
        """Note the check, and fail the test if it did not hold."""
        __tracebackhide__ = True
        self.checks.append(check)
        if check.outcome == "failed" or (check.outcome == "inconclusive" and self.strict):
            raise ContextRegression(check.message)
        if check.outcome == "inconclusive":
            self.warn(check.headline)

    def enforce_baseline(self, key: str, measurement: Measurement) -> None:
        __tracebackhide__ = True
        if self.baselines is None:
            raise UsageError(
                "assert_no_regression needs a result that a fixture produced, "
                "since only a test has a baseline"
            )
        self.enforce(self.baselines.review(key, measurement))

    def baseline_key(self, kind: str, name: str | None, figures: Json) -> str:
        """The key of a named baseline, which one test cannot use for two sets of figures."""
        __tracebackhide__ = True
        key = kind if name is None else f"{kind}-{name}"
        if self._compared.setdefault(key, figures) != figures:
            raise UsageError(
                "this test has already compared other figures with that baseline: "
                "give each assert_no_regression its own name="
            )
        return key

    def stale(self, subject: str, change: str) -> StaleRecording:
        """The error for reading `subject` from replies to requests that have since changed."""
        return StaleRecording(
            f"{subject} cannot be judged from a stale recording: {change}\n\n"
            f"{record_again(self.rerecord_command)}\n"
            "If you have no API key, "
            "--context-allow-stale skips this check and still checks the tokens."
        )

    def not_judged(self, name: str, change: str) -> None:
        """Refuse the check `name` because its recording is stale."""
        __tracebackhide__ = True
        self.checks.append(Check(name, "not judged", f"not judged, stale recording: {change}"))
        if not self.allow_stale:
            raise self.stale(name, change)
        self.warn(f"{name} was not judged: the recording is stale")

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            warnings.warn_explicit(message, ContextWarning, *self.location)

    def add_section(self, section: Section, describe: Callable[[], object]) -> None:
        """Add to the report. `describe` runs when the test ends, and returns `results` data."""
        self.sections.append((section, describe))

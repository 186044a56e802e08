"""A check log in which no check passes on a run that was half seen, or on a broken replay."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from pytest_context.analysis.budget.limits import check_limits
from pytest_context.checks import Check, CheckLog, Measurement
from pytest_context.content import Json
from pytest_context.storage.baselines import BaselineFiles
from pytest_context.trace import Trace


@dataclass(kw_only=True)
class WholeRunLog(CheckLog):
    baselines: BaselineFiles
    # Gives what a baseline of these calls must also agree on, such as that they were scripted.
    conditions: Callable[[], Json] = dict
    # Gives the failure that any check would have now, if there is one.
    find_gap: Callable[[], Check | None] = lambda: None
    has_reported_gap: bool = False
    # If the checks are on a shared run: its name, as a phrase.
    shared_run: str = ""
    # How many calls had been made at the latest comparison of the budget with a baseline.
    calls_compared: int = 0
    # For each `window=`, the latest value of each limit that has been asserted and has held.
    limits_held: dict[str | None, dict[str, float]] = field(default_factory=dict)

    def enforce(self, check: Check) -> None:
        __tracebackhide__ = True
        if gap := self.find_gap():
            self.has_reported_gap = True
            check = replace(gap, name=check.name)
        if self.shared_run:
            check = replace(check, headline=f"{check.headline} ({self.shared_run})")
        super().enforce(check)

    def enforce_baseline(self, key: str, measurement: Measurement) -> None:
        __tracebackhide__ = True
        experiment = measurement.experiment | self.conditions()
        super().enforce_baseline(key, replace(measurement, experiment=experiment))

    def require_whole_run(self) -> None:
        """For the end of a test, whose bare assertions cannot know that a part is missing."""
        __tracebackhide__ = True
        if not self.has_reported_gap and (gap := self.find_gap()):
            self.enforce(gap)

    def warn_of_later_breaches(self, whole_run: Trace) -> None:
        for window, limits in self.limits_held.items():
            check = check_limits(whole_run, limits, window)
            if check.outcome == "failed":
                self.warn(
                    f"a call after assert_within broke its limit: {check.headline}. "
                    "Move assert_within after the last call"
                )


class PlanLog(WholeRunLog):
    """For --context-plan. Checks are still worked out, since some of them ask for more trials."""

    def enforce(self, check: Check) -> None:
        pass

    def not_judged(self, name: str, change: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

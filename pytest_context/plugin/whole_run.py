"""A check log in which no check passes on a run that was half seen, or on a broken replay."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from pytest_context.analysis.budget.limits import check_limits
from pytest_context.checks import Check, CheckLog
from pytest_context.trace import Trace


@dataclass
class WholeRunLog(CheckLog):
    # Gives the failure that any check would have now, if there is one.
    find_gap: Callable[[], Check | None] = lambda: None
    has_reported_gap: bool = False
    # For each `window=`, the latest value of each limit that has been asserted and has held.
    limits_held: dict[str | None, dict[str, float]] = field(default_factory=dict)

    def enforce(self, check: Check) -> None:
        __tracebackhide__ = True
        if gap := self.find_gap():
            self.has_reported_gap = True
            check = replace(gap, name=check.name)
        super().enforce(check)

    def require_whole_run(self) -> None:
        """For the end of a test, whose bare assertions cannot know that a part is missing."""
        __tracebackhide__ = True
        if not self.has_reported_gap and (gap := self.find_gap()):
            self.enforce(gap)

    def warn_of_later_breaches(self, whole_run: Trace) -> None:
        for window, limits in self.limits_held.items():
            check = check_limits(whole_run, limits, window)
            if check.outcome == "failed":
                self.warn(f"a call after assert_within broke its limit: {check.headline}")

"""A check log in which no check passes on a run that was half seen, or on a broken replay."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pytest_context.checks import Check, CheckLog


@dataclass
class WholeRunLog(CheckLog):
    # Gives the failure that any check would have now, if there is one.
    find_gap: Callable[[], Check | None] = lambda: None
    has_reported_gap: bool = False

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

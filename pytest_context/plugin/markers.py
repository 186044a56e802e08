"""The keywords of a test's markers. The nearest marker wins, keyword by keyword."""

from collections.abc import Iterator
from typing import Any

import pytest

from pytest_context.analysis.budget.limits import read_limits
from pytest_context.errors import UsageError


def sweep_keywords(item: pytest.Item) -> dict[str, Any]:
    markers = reversed(list(item.iter_markers("sweep")))
    return {name: value for marker in markers for name, value in marker.kwargs.items()}


def budget_limits(item: pytest.Item) -> dict[str | None, dict[str, Any]]:
    """The limits for each `window=` pattern."""
    by_window: dict[str | None, dict[str, Any]] = {}
    for marker in reversed(list(item.iter_markers("token_budget"))):
        limits = dict(marker.kwargs)
        window = limits.pop("window", None)
        if not isinstance(window, str | None):
            raise UsageError(f"window must be a name or a pattern, not {window!r}")
        by_window.setdefault(window, {}).update(limits)
    return {
        window: {name: value for name, value in limits.items() if value is not None}
        for window, limits in by_window.items()
    }


def expects_to_fail(item: pytest.Item) -> bool:
    """A condition in a string is taken to be false, since only pytest can evaluate it."""
    for marker in item.iter_markers("xfail"):
        conditions = marker.args or (marker.kwargs.get("condition", True),)
        if any(each and not isinstance(each, str) for each in conditions):
            return True
    return False


def marker_faults(item: pytest.Item) -> Iterator[str]:
    for name, check in (("token_budget", _check_budget), ("sweep", _check_sweep)):
        markers = list(item.iter_markers(name))
        try:
            if any(marker.args for marker in markers):
                raise UsageError("it takes keywords only")
            if markers:
                check(item)
        except UsageError as error:
            yield f"{item.nodeid}: @pytest.mark.{name}: {error}"


def _check_budget(item: pytest.Item) -> None:
    for limits in budget_limits(item).values():
        read_limits(limits)


def _check_sweep(item: pytest.Item) -> None:
    from pytest_context.sweeps.experiment import check_keywords

    if "sweep" not in getattr(item, "fixturenames", ()):
        raise UsageError("the test does not use the sweep fixture, so the marker has no effect")
    check_keywords(sweep_keywords(item))

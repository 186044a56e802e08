"""What a run knows of its fixtures: which is being set up, its parameters, its shared runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_context.plugin.shared_runs import SharedRun


class FixtureLog:
    def __init__(self) -> None:
        # The line on which each shared run is made, by its key.
        self.lines: dict[str, int] = {}
        self._setting_up: list[pytest.FixtureDef[Any]] = []
        self._runs: dict[pytest.FixtureDef[Any], list[SharedRun]] = {}
        # By a fixture's name: its parameter, and those of the fixtures that it is built on.
        self._parameters: dict[str, dict[str, str]] = {}

    def note_parameters(
        self, fixture: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> None:
        if not (self._parameters or hasattr(request, "param")):
            return
        inherited = (self._parameters.get(name, {}) for name in fixture.argnames)
        parameters = {name: value for each in inherited for name, value in each.items()}
        if hasattr(request, "param"):
            is_plain = isinstance(request.param, str | int | float | None)
            position = f"{fixture.argname}{getattr(request, 'param_index', '')}"
            parameters[fixture.argname] = str(request.param) if is_plain else position
        self._parameters[fixture.argname] = parameters

    @contextmanager
    def setting_up(self, fixture: pytest.FixtureDef[Any]) -> Iterator[None]:
        __tracebackhide__ = True
        self._runs.pop(fixture, None)
        self._setting_up.append(fixture)
        try:
            yield
        finally:
            self._setting_up.pop()
        # A fixture may yield inside its block. What its tests then call is their own.
        for shared in reversed(self._runs.get(fixture, ())):
            shared.end(None)

    @property
    def variant(self) -> str:
        """The parameters of the fixture that is being set up, as in a test's id: `[haiku-2]`."""
        name = self._setting_up[-1].argname if self._setting_up else ""
        values = self._parameters.get(name, {}).values()
        return f"[{'-'.join(values)}]" if values else ""

    def add(self, shared: SharedRun) -> bool:
        """Give it to the fixture that is being set up. Returns whether there is one."""
        if self._setting_up:
            self._runs.setdefault(self._setting_up[-1], []).append(shared)
        return bool(self._setting_up)

    def runs_of(self, item: pytest.Item) -> Iterator[SharedRun]:
        values = getattr(item, "funcargs", None) or {}
        for fixture, runs in self._runs.items():
            # By its value too, since another fixture may have the same name.
            result = fixture.cached_result
            if result and fixture.argname in values and values[fixture.argname] is result[0]:
                yield from (shared for shared in runs if shared.has_begun)

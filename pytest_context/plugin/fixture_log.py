"""What a run knows of its fixtures: which is being set up, its parameters, its shared runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_context.plugin.shared_runs import SharedRun


class FixtureLog:
    def __init__(self) -> None:
        # The line on which each shared run is made, by its key.
        self.lines: dict[str, int] = {}
        # What each shared run did when this process first made it, by its key.
        self.outlines: dict[str, object] = {}
        self._setting_up: list[pytest.FixtureDef[Any]] = []
        self._runs: dict[pytest.FixtureDef[Any], list[SharedRun]] = {}
        # By a fixture's name: its parameter, and those of the fixtures that it is built on.
        self._parameters: dict[str, dict[str, tuple[str, object]]] = {}

    def note_parameters(
        self, fixture: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> None:
        if not (self._parameters or hasattr(request, "param")):
            return
        inherited = (self._parameters.get(name, {}) for name in fixture.argnames)
        parameters = {name: value for each in inherited for name, value in each.items()}
        if hasattr(request, "param"):
            position = f"{fixture.argname}{getattr(request, 'param_index', '')}"
            parameters[fixture.argname] = position, request.param
        self._parameters[fixture.argname] = parameters

    @contextmanager
    def setting_up(
        self, fixture: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Iterator[None]:
        __tracebackhide__ = True
        self._runs.pop(fixture, None)
        self._setting_up.append(fixture)
        known = _resolved(request)
        try:
            yield
        finally:
            self._setting_up.pop()
        # A later test that gets its cached value asks neither for the fixture that it overrides,
        # nor for those that it fetched by name.
        for name, other in _resolved(request).items():
            if other in self._runs and (name == fixture.argname or name not in known):
                self._runs[fixture] = [*self._runs.get(fixture, ()), *self._runs[other]]

    def end_runs(self, fixture: pytest.FixtureDef[Any]) -> None:
        """A fixture may yield inside its block. What its tests then call is their own."""
        __tracebackhide__ = True
        for shared in reversed(self._runs.get(fixture, ())):
            shared.end_with_its_fixture()

    @property
    def variant(self) -> str:
        """The parameters of the fixture that is being set up, as in a test's id: `[haiku-2]`."""
        name = self._setting_up[-1].argname if self._setting_up else ""
        values = [_label(*each) for each in self._parameters.get(name, {}).values()]
        return f"[{'-'.join(values)}]" if values else ""

    def add(self, shared: SharedRun) -> bool:
        """Give it to the fixture that is being set up. Returns whether there is one."""
        if self._setting_up:
            self._runs.setdefault(self._setting_up[-1], []).append(shared)
        return bool(self._setting_up)

    def runs_of(self, item: pytest.Item) -> Iterator[SharedRun]:
        for fixture in _resolved(getattr(item, "_request", None)).values():
            yield from (shared for shared in self._runs.get(fixture, ()) if shared.has_begun)


def _resolved(request: object) -> dict[str, pytest.FixtureDef[Any]]:
    """The fixtures that a test has been given so far, `getfixturevalue`'s included."""
    return dict(getattr(request, "_fixture_defs", {}))


def _label(position: str, value: object) -> str:
    """Each test numbers its parameters from 0, so a position alone does not tell them apart."""
    from pytest_context.storage.recording import digest

    if isinstance(value, str | int | float | None):
        return str(value)
    return f"{position}-{digest(_content(value))[:6]}"


def _content(value: object) -> str:
    """The plain data in a value, which is the same on every machine, as its `repr` may not be.

    Users' folders are named by its hash. Unlike `case_content.as_data`, it does not look into an
    object such as a client, whose fields may hold a key or a port.
    """
    if isinstance(value, str | int | float | None):
        return repr(value)
    if is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, each.name) for each in fields(value)]
    if isinstance(value, dict | list | tuple):
        return f"[{','.join(map(_content, value.items() if isinstance(value, dict) else value))}]"
    return str(getattr(value, "__name__", type(value).__name__))

"""The `context_proxy` fixture. pytest imports this on every run, so the rest loads when used."""

from __future__ import annotations

import threading
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_context.plugin.run import RUN

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.capture.scope import Scope

_FIXTURE = "context_proxy"
_PLUGIN = "context-proxy"
_STARTING = threading.Lock()


@pytest.fixture(scope="session")
def context_proxy(pytestconfig: pytest.Config) -> ContextProxy:
    """Observes an agent in another process, by pointing the providers' base URLs at loopback."""
    return ContextProxy(_plugin(pytestconfig))


class ContextProxy:
    """A server on loopback that measures, records and replays other processes' model calls."""

    def __init__(self, plugin: _ProxyPlugin) -> None:
        self._plugin = plugin

    @property
    def env(self) -> dict[str, str]:
        """The variables that lead a process to the proxy. Add them to the rest of its environment.

        Read in a test or a function-scoped fixture, they work until that test ends. Read in a
        fixture of a wider scope, they work for whichever test is running.
        """
        __tracebackhide__ = True
        return self._plugin.env()


def trial_env(config: pytest.Config, scope: Scope) -> dict[str, str]:
    """A sweep needs no fixture to use the proxy."""
    __tracebackhide__ = True
    return _plugin(config).env(scope)


def _plugin(config: pytest.Config) -> _ProxyPlugin:
    with _STARTING:
        if not config.pluginmanager.has_plugin(_PLUGIN):
            config.pluginmanager.register(_ProxyPlugin(config), _PLUGIN)
    plugin: _ProxyPlugin = config.pluginmanager.getplugin(_PLUGIN)
    return plugin


class _ProxyPlugin:
    """Sets the variables just before the code that asked for them, and undoes that afterwards.

    So a fixture that configures a provider may come before or after `context_proxy` in a test's
    arguments.
    """

    def __init__(self, config: pytest.Config) -> None:
        from pytest_context.capture.patches.variables import Exported
        from pytest_context.capture.proxy.environment import Proxy

        run = self._run = config.stash[RUN]
        is_offline = config.option.context_mode == "replay"
        self._proxy = Proxy(lambda: run.observation, is_offline=is_offline)
        config.add_cleanup(self._proxy.stop)
        self._exported = Exported()
        # As they were configured when the variables were last set.
        self._providers: dict[str, str] = {}
        self._shared_fixtures = 0

    def env(self, scope: Scope | None = None) -> dict[str, str]:
        __tracebackhide__ = True
        from pytest_context.capture.proxy.routes import Owner

        owner = Owner.here(self._observation(), scope)
        providers = self._providers or self._proxy.providers()
        return self._proxy.variables(owner, providers) | self._proxy.keys(owner)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        is_shared = fixturedef.scope != "function"
        self._shared_fixtures += is_shared
        was_exported = bool(self._providers)
        try:
            if _FIXTURE in fixturedef.argnames:
                self._export()
            return (yield)
        finally:
            self._shared_fixtures -= is_shared
            if is_shared and _FIXTURE in fixturedef.argnames:
                self._undo()
                # A test may ask for a shared fixture from its body.
                if was_exported:
                    self._export()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        if _FIXTURE in getattr(item, "fixturenames", ()):
            self._export()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        __tracebackhide__ = True
        try:
            return (yield)
        finally:
            self._undo()
            self._proxy.forget_ended()

    def _observation(self) -> Observation | None:
        """The one that a URL given out now is tied to. A shared fixture's is tied to no test."""
        __tracebackhide__ = True
        return None if self._shared_fixtures else self._run.observe().observation

    def _export(self) -> None:
        __tracebackhide__ = True
        from pytest_context.capture.proxy.routes import Owner

        self._providers = self._proxy.providers()
        self._exported.set(self._proxy.variables(Owner(self._observation()), self._providers))

    def _undo(self) -> None:
        self._providers = {}
        self._exported.undo()

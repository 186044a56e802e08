"""The variables that lead a process to the proxy."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from pytest_context.capture.patches.variables import STAND_IN
from pytest_context.capture.proxy.providers import URL_VARIABLES, provider_urls
from pytest_context.capture.proxy.relay import Relay
from pytest_context.capture.proxy.routes import Owner, Route, Routes
from pytest_context.capture.proxy.server import HOST, ProxyServer
from pytest_context.protocols.registry import SDKS

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation

_GATEWAY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


class Proxy:
    """One for each pytest process. `running` gives the observation that owns a call made now."""

    def __init__(self, running: Callable[[], Observation | None], *, is_offline: bool) -> None:
        self._running = running
        self._routes = Routes()
        self._server = ProxyServer(self._routes, Relay(running, is_offline=is_offline))

    def providers(self) -> dict[str, str]:
        """The base URLs that are configured now."""
        __tracebackhide__ = True
        configured = {name: os.environ.get(name, "") for name in URL_VARIABLES}
        return provider_urls(configured | self._routes.providers_behind(configured))

    def variables(self, owner: Owner, providers: dict[str, str]) -> dict[str, str]:
        origin = self._server.origin
        urls = {
            name: self._routes.url(origin, Route(name, url, owner))
            for name, url in providers.items()
        }
        return urls | _past_any_gateway()

    def keys(self, owner: Owner) -> dict[str, str]:
        """Stand-ins, without which a client would not send the request that we are to answer.

        A shared service keeps a real key, since a later test may be live.
        """
        observation = self._running()
        if not (observation and observation.is_offline):
            return {}
        names = filter(None, (sdk.key_variable for sdk in SDKS))
        return {
            name: STAND_IN
            for name in names
            if owner.observation or os.environ.get(name, "") in ("", STAND_IN)
        }

    def stop(self) -> None:
        self._server.stop()

    def forget_ended(self) -> None:
        self._routes.forget_ended()


def _past_any_gateway() -> dict[str, str]:
    """A client would ask the network's own proxy for ours, which that cannot reach."""
    if not any(name.lower() in _GATEWAY_VARIABLES for name in os.environ):
        return {}
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    hosts = [host for host in given.split(",") if host]
    if "*" not in hosts and HOST not in hosts:
        hosts.append(HOST)
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(hosts))

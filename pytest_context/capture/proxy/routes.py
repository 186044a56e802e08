"""The URLs that the proxy has given out: whose calls each one takes, and where it sends them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from pytest_context.capture.excluded import Exclusion, exclusion
from pytest_context.capture.proxy.addresses import new_token, prefix_of, split_path
from pytest_context.capture.scope import Scope, current_scope
from pytest_context.windows.call_site import CallSite, current_site

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation


@dataclass(frozen=True)
class Owner:
    """Whose calls come to a URL. With no `observation`, those of whichever test is running."""

    observation: Observation | None = None
    # A trial's. Without it the observation finds the scope, as it does for a thread.
    scope: Scope | None = None
    # The named window and the `excluded()` block in which the URL was asked for.
    site: CallSite | None = None
    exclusion: Exclusion | None = None

    @classmethod
    def here(cls, observation: Observation | None, scope: Scope | None) -> Owner:
        """The owner of a call that the calling code would make itself, unless `scope` is given."""
        scope = scope or current_scope.get()
        return cls(observation, scope, current_site(), exclusion.get())

    @property
    def has_ended(self) -> bool:
        return self.observation is not None and (self.scope or self.observation.scope).closed


@dataclass(frozen=True)
class Route:
    # The variable that holds the URL, and the provider's base URL that it stands for.
    variable: str
    provider: str
    # None once its test is over, so that the test's calls are not kept in memory.
    owner: Owner | None

    def leads_to(self, path: str) -> bool:
        """Whether the path lies under the provider's base URL."""
        base = urlsplit(self.provider).path.rstrip("/")
        return f"{path}/".startswith(f"{base}/") and ".." not in unquote(path).split("/")


class Routes:
    def __init__(self) -> None:
        self._routes: dict[str, Route] = {}
        self._tokens: dict[Route, str] = {}

    def url(self, origin: str, route: Route) -> str:
        """The base URL at `origin` that takes this route. Asking again gives the same one."""
        token = self._tokens.setdefault(route, new_token())
        self._routes[token] = route
        provider = urlsplit(route.provider)
        query = f"?{provider.query}" if provider.query else ""
        return f"{origin}{prefix_of(token)}{provider.path.rstrip('/')}{query}"

    def find(self, token: str) -> Route | None:
        return self._routes.get(token)

    def providers_behind(self, environment: Mapping[str, str]) -> dict[str, str]:
        """For each variable that holds one of our URLs, the provider's."""
        tokens = {
            name: split_path("/" + url.split("/", 3)[-1])[0] for name, url in environment.items()
        }
        return {name: route.provider for name in tokens if (route := self.find(tokens[name]))}

    def forget_ended(self) -> None:
        for route, token in list(self._tokens.items()):
            if route.owner and route.owner.has_ended:
                self._routes[token] = replace(route, owner=None)
                del self._tokens[route]

"""The hooks and the counter that apply to the calling code, inside pytest or outside it."""

from __future__ import annotations

from collections.abc import Callable, MutableMapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import pluggy

from pytest_context import hooks

if TYPE_CHECKING:
    from pytest_context.counting.meter import Meter

DEFAULT_COUNTER = "estimate"


class Extensions:
    """`model` stands in where a request or a transcript names none."""

    # Not a dataclass: building one would cost every pytest run a millisecond.
    def __init__(
        self,
        hook: Any,
        counter: str = DEFAULT_COUNTER,
        counts: MutableMapping[str, int] | None = None,
        *,
        offline: bool = False,
        model: str = "",
        prices: Sequence[str] = (),
    ) -> None:
        self.hook = hook
        self.counter = counter
        self.counts = {} if counts is None else counts
        self.offline = offline
        self.model = model
        self._prices = prices
        self._meter: Meter | None = None

    def meter(self) -> Meter:
        __tracebackhide__ = True
        from pytest_context.counting.meter import Meter
        from pytest_context.counting.prices import PriceList
        from pytest_context.errors import UsageError

        if self._meter is None:
            counter = self.hook.pytest_context_counter(
                name=self.counter, cache=self.counts, offline=self.offline
            )
            if counter is None:
                raise UsageError(
                    f"context_counter is {self.counter!r}: it must be estimate, anthropic, ctok, "
                    "or a name that a pytest_context_counter hook knows"
                )
            self._meter = Meter(counter, self.counter, PriceList(self._prices))
        return self._meter


# The plugin adds one for the run, and one for each test that it observes.
providers: list[Callable[[], Extensions]] = []


def extensions() -> Extensions:
    return providers[-1]() if providers else Extensions(_standalone_manager().hook)


def register_builtins(manager: pluggy.PluginManager) -> None:
    from pytest_context.counting.counters import hook
    from pytest_context.transcripts.loading import READERS

    for plugin in (hook, *READERS):
        if not manager.is_registered(plugin):
            manager.register(plugin)


@cache
def _standalone_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("pytest")
    manager.add_hookspecs(hooks)
    register_builtins(manager)
    manager.load_setuptools_entrypoints("pytest_context")
    return manager

"""The hooks and the counter that apply to the calling code, inside pytest or outside it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import pluggy

from pytest_context import hooks

if TYPE_CHECKING:
    from pytest_context.counting.meter import Meter
    from pytest_context.transcripts.loading import Loaded

DEFAULT_COUNTER = "estimate"

_REGISTERING = threading.Lock()


class Extensions:
    """`model` stands in where a request or a transcript names none.

    The built-in counters and readers join the `manager` on first use. `hook` may leave out some of
    its plugins, such as the `conftest.py` of another folder.
    """

    # Not a dataclass: building one would cost every pytest run a millisecond.
    def __init__(
        self,
        manager: pluggy.PluginManager,
        hook: Any,
        counter: str = DEFAULT_COUNTER,
        counts: MutableMapping[str, int] | None = None,
        *,
        offline: bool = False,
        model: str = "",
        prices: Sequence[str] = (),
    ) -> None:
        self._manager = manager
        self._hook = hook
        self.counter = counter
        self.counts = {} if counts is None else counts
        self.offline = offline
        self.model = model
        self._prices = prices
        self._meter: Meter | None = None

    def meter(self) -> Meter:
        __tracebackhide__ = True
        from pytest_context.counting.counters import hook as counters
        from pytest_context.counting.meter import Meter
        from pytest_context.counting.prices import PriceList
        from pytest_context.errors import UsageError

        if self._meter is None:
            _register(self._manager, [counters])
            counter = self._hook.pytest_context_counter(
                name=self.counter, cache=self.counts, offline=self.offline
            )
            if counter is None:
                raise UsageError(
                    f"context_counter is {self.counter!r}: it must be estimate, anthropic, ctok, "
                    "or a name that a pytest_context_counter hook knows"
                )
            self._meter = Meter(counter, self.counter, PriceList(self._prices))
        return self._meter

    def read(
        self, sources: Iterable[object], model: str = "", *, may_be_empty: bool = False
    ) -> Loaded:
        """Saved transcripts, as `read_transcripts` reads them."""
        __tracebackhide__ = True
        from pytest_context.transcripts.loading import READERS, read_transcripts

        _register(self._manager, READERS)
        return read_transcripts(sources, self._hook, model or self.model, may_be_empty=may_be_empty)


# The plugin adds one for the run, and one for each test that it observes.
providers: list[Callable[[], Extensions]] = []


def extensions() -> Extensions:
    if providers:
        return providers[-1]()
    return Extensions(_standalone_manager(), _standalone_manager().hook)


def _register(manager: pluggy.PluginManager, plugins: Iterable[object]) -> None:
    with _REGISTERING:
        for plugin in plugins:
            if not manager.is_registered(plugin):
                # A test that patches `sys.modules` makes Python import a module a second time.
                manager.unregister(name=manager.get_canonical_name(plugin))
                manager.register(plugin)


@cache
def _standalone_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("pytest")
    manager.add_hookspecs(hooks)
    manager.load_setuptools_entrypoints("pytest_context")
    return manager

"""The counters that come with the plugin, offered through the same hook as anyone else's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from collections.abc import MutableMapping

    from pytest_context.hooks import Counter

_hookimpl = pluggy.HookimplMarker("pytest")


@_hookimpl(trylast=True)
def pytest_context_counter(
    name: str, cache: MutableMapping[str, int], offline: bool
) -> Counter | None:
    if name == "estimate":
        from pytest_context.counting.counters.estimate import Estimator

        return Estimator()
    if name == "anthropic":
        from pytest_context.counting.counters.anthropic_api import ApiCounter

        return ApiCounter(cache, offline=offline)
    if name == "ctok":
        from pytest_context.counting.counters.ctok import CtokCounter

        return CtokCounter()
    return None

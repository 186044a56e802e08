"""What the calls of one trace are billed, from a cold cache. It is worked out on first use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from pytest_context.counting.cache.prefixes import Histories, Prefixes
from pytest_context.counting.cache.rules import CacheRules, rules_of
from pytest_context.counting.cache.simulator import CacheUse, simulate
from pytest_context.counting.meter import Meter
from pytest_context.exchange import Charge, Terms
from pytest_context.trace import Call, Window, exchange_of


class Simulation(NamedTuple):
    """How the cache is simulated. See `simulate`."""

    overlaps: bool = True
    minimum: bool = True


AS_IT_RAN = Simulation()


class Billing:
    """`calls` and `windows` are the trace's own lists, which may be filled in later."""

    def __init__(self, calls: Sequence[Call], windows: Sequence[Window], meter: Meter) -> None:
        self._calls, self._windows, self.meter = calls, windows, meter
        self.prices = meter.prices
        self._uses: dict[Simulation, dict[Call, CacheUse]] = {}

    @cached_property
    def requests(self) -> dict[Call, Prefixes]:
        """The calls that can be simulated. A saved conversation does not hold its requests."""
        histories = cache(lambda model: Histories(self.meter.offline_counter(model)))
        sent = (call for call in self._calls if exchange_of(call).prompt.caching is not None)
        return {call: Prefixes(call, histories) for call in sent if not exchange_of(call).refused}

    @cached_property
    def previous(self) -> dict[Call, Call]:
        """The call before each in its window."""
        turns = ([call for call in w.calls if call in self.requests] for w in self._windows)
        return {later: earlier for calls in turns for earlier, later in pairwise(calls)}

    def charges(self, call: Call, simulation: Simulation = AS_IT_RAN) -> list[Charge]:
        """Each pass of the call. What is not simulated keeps the cache figures of its usage."""
        usage = exchange_of(call).usage
        first, *later = usage.charges if usage and usage.charges else [Charge(0, 0)]
        first = replace(
            first,
            input_tokens=max(0, call.input_tokens - sum(each.input_tokens for each in later)),
            output_tokens=call.output_tokens - sum(each.output_tokens for each in later),
        )
        if simulation not in self._uses:
            self._uses[simulation] = simulate(
                self.requests.values(), self.previous, **simulation._asdict()
            )
        if use := self._uses[simulation].get(call):
            read = min(use.read, first.input_tokens)
            written = min(use.written, first.input_tokens - read)
            long = min(use.written_long, written)
            first = replace(first, cache_read=read, cache_write=written, cache_write_long=long)
        return [first, *later]

    def effective_input(self, call: Call, simulation: Simulation = AS_IT_RAN) -> float:
        return sum(_weighted(each, _rules(call, each)) for each in self.charges(call, simulation))

    def cost(self, call: Call, simulation: Simulation = AS_IT_RAN) -> float | None:
        if exchange_of(call).refused:
            return 0.0
        return self.dollars(call, self.charges(call, simulation))

    def dollars(self, call: Call, charges: Iterable[Charge]) -> float | None:
        usage = exchange_of(call).usage
        terms = usage.terms if usage else Terms()
        return sum_if_known(
            self.prices.dollars(each, each.model or call.model, terms, _rules(call, each))
            for each in charges
        )


def sum_if_known(amounts: Iterable[float | None]) -> float | None:
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


def _rules(call: Call, charge: Charge) -> CacheRules:
    return rules_of(charge.model or call.model, exchange_of(call).prompt.api)


def _weighted(charge: Charge, rules: CacheRules) -> float:
    return (
        charge.input_tokens
        + charge.cache_read * (rules.read - 1)
        + charge.cache_write * (rules.write - 1)
        + charge.cache_write_long * (rules.long_write - rules.write)
    )

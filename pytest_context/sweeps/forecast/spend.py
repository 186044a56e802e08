"""The tokens and dollars of the calls that a plan has seen.

1. A request that is as it was recorded costs what the provider reported.
2. A changed one costs that, and its change. The change is estimated, and then scaled by how the
   provider's counts rose with our estimates over the test's recorded calls to that model.
3. One with no recording is a lower bound, so it counts as nine tenths of its estimate, without the
   hidden tool prompt, which not every server adds. If it may not fit the model's window, it counts
   as nothing, since a refusal is not billed.

Example: recorded requests that we estimate at 1,000 and 2,000 tokens were reported as 900 and
1,700. An addition that we estimate at 500 then counts as 400.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_context.counting.build_trace import build_trace
from pytest_context.counting.prices import listed_window
from pytest_context.exchange import Exchange
from pytest_context.sweeps.forecast.arithmetic import slope_of
from pytest_context.trace import Call, billing_of, exchange_of, hidden_tool_prompt, was_cut

if TYPE_CHECKING:
    from pytest_context.capture.planning import PlannedObservation, PlannedScope
    from pytest_context.report.plan import Amount

_SURE_SHARE = 0.9


class Spend:
    def __init__(self, observation: PlannedObservation) -> None:
        self._meter = observation.meter
        self._traces = {
            scope: build_trace(scope.all_conversations(), self._meter)
            for scope in (observation.scope, *observation.planned.values())
        }

    def of(self, scope: PlannedScope) -> Amount:
        """Of the calls that would reach a provider: not those of a script or a fake."""
        calls = [c for c in self._traces[scope].calls if exchange_of(c).origin == "replayed"]
        inputs = {call: self._input(call) for call in calls if not exchange_of(call).refused}
        costs = {call: _cost(call, tokens) for call, tokens in inputs.items()}
        return {
            "trials": 0,
            "calls": len(calls) + scope.unsized_calls,
            "tokens": sum(tokens + call.output_tokens for call, tokens in inputs.items()),
            "dollars": sum(filter(None, costs.values())),
            "unpriced": sorted({c.model or "an unnamed model" for c in costs if costs[c] is None}),
            "seconds": 0.0,
        }

    def may_overflow(self, scope: PlannedScope) -> bool:
        return any(map(_may_overflow, self._traces[scope].calls))

    def _input(self, call: Call) -> int:
        exchange = exchange_of(call)
        usage = exchange.usage
        if _may_overflow(call):
            return 0
        if usage is None and exchange.reply is None:
            return int(_SURE_SHARE * (call.input_tokens - hidden_tool_prompt(call.parts)))
        if usage is None or not usage.final:
            return call.input_tokens
        if was_cut(call) or not exchange.recorded:
            return usage.input_tokens
        scale = self._scales.get(call.model, 1.0)
        if scale == 1.0 or usage.context <= 0:
            return call.input_tokens
        old, new = self._estimates[exchange]
        return max(0, round(usage.input_tokens + scale * (new - old)))

    @cached_property
    def _estimates(self) -> dict[Exchange, tuple[int, int]]:
        """Of each request, as it was recorded and as it is. A window is weighed in one pass."""
        estimates = {}
        for trace in self._traces.values():
            turns = [window.calls for window in trace.windows]
            others = set(trace.calls).difference(*turns)
            for calls in (*turns, *([call] for call in others)):
                sent = list(map(exchange_of, calls))
                old = self._meter.weigh([Exchange(e.recorded or e.seen, e.origin) for e in sent])
                new = self._meter.weigh([Exchange(e.seen, e.origin) for e in sent])
                for exchange, before, after in zip(sent, old, new, strict=True):
                    estimates[exchange] = before.context, after.context
        return estimates

    @cached_property
    def _scales(self) -> dict[str, float]:
        if self._meter.name == "anthropic":
            # Offline it has counts for some texts only, while a projection estimates them all.
            return {}
        points = defaultdict(list)
        for call in (call for trace in self._traces.values() for call in trace.calls):
            exchange = exchange_of(call)
            is_plain = not (call.upper_bound or was_cut(call) or exchange.prompt.partial)
            if is_plain and exchange.origin == "replayed" and exchange.usage:
                points[call.model].append((self._estimates[exchange][0], exchange.usage.context))
        return {model: slope_of([p for p in each if p[1] > 0]) for model, each in points.items()}


def _may_overflow(call: Call) -> bool:
    """For a request with no recording."""
    exchange = exchange_of(call)
    window = listed_window(call.model) if exchange.usage is None and not exchange.reply else None
    return window is not None and call.context > _SURE_SHARE * window


def _cost(call: Call, input_tokens: int) -> float | None:
    """From a cold cache, as if the call had this much input."""
    billing, share = billing_of(call), input_tokens / (call.input_tokens or 1)
    charges = [
        replace(
            charge,
            input_tokens=round(share * charge.input_tokens),
            cache_read=int(share * charge.cache_read),
            cache_write=int(share * charge.cache_write),
            cache_write_long=int(share * charge.cache_write_long),
        )
        for charge in billing.charges(call)
    ]
    return billing.dollars(call, charges)

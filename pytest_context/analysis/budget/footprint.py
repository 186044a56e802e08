"""The few figures that stand for a run, or for a sweep's many runs, in the table of all tests."""

from collections.abc import Sequence

from pytest_context.analysis.budget.measures import worst_call
from pytest_context.counting.billing import sum_if_known
from pytest_context.counting.prices import listed_window
from pytest_context.results import CacheSource, FootprintData, FullestData
from pytest_context.trace import Call, Trace, Window, billing_of, exchange_of


def describe_footprint(traces: Sequence[Trace]) -> FootprintData | None:
    """None without a call."""
    windows = [window for trace in traces for window in trace.windows if window.calls]
    if not windows:
        return None
    largest = max(windows, key=lambda window: window.peak)
    peak = worst_call(largest, "peak")
    is_unseen = peak.source == "declared" or "messages" in exchange_of(peak).prompt.missing
    calls = [call for trace in traces for call in trace.calls]
    return {
        "window": largest.name,
        "windows": len(windows),
        "model": peak.model,
        "model_window": listed_window(peak.model),
        "peak": largest.peak,
        "upper_bound": peak.upper_bound,
        "fixed": None if is_unseen else largest.fixed,
        "fixed_is_inferred": any(call.parts.inferred for call in largest.calls),
        "growth_per_turn": largest.growth_per_turn if len(largest.calls) > 1 else None,
        "fullest": _fullest(windows),
        "sources": sorted({call.source for call in calls}),
        "input_tokens": sum(call.input_tokens for call in calls),
        "cache_read": sum(call.cache_read for call in calls),
        "cache_sources": cache_sources(calls),
        "dollars": sum_if_known(trace.cost for trace in traces),
    }


def _fullest(windows: Sequence[Window]) -> FullestData | None:
    """A worker on a small model may be nearly full, while a larger context has room to spare."""
    calls = [(window, call) for window in windows for call in window.calls]
    limits = {model: listed_window(model) for model in {call.model for _, call in calls}}
    shares: list[FullestData] = [
        {"window": window.name, "model": call.model, "share": call.context / limit}
        for window, call in calls
        if (limit := limits[call.model])
    ]
    return max(shares, key=lambda each: each["share"], default=None)


def cache_sources(calls: Sequence[Call]) -> list[CacheSource]:
    """Where `Call.cache_read` comes from. Empty if it is known for none of the calls."""
    return sorted({source for call in calls if (source := _cache_source(call))})


def _cache_source(call: Call) -> CacheSource | None:
    """A saved conversation does not hold its requests, so it keeps the provider's figure."""
    if call in billing_of(call).requests:
        return "simulated"
    return "reported" if exchange_of(call).usage and call.source == "reported" else None

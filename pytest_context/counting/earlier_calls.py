"""Holds the estimates of a transcript's earlier calls to the count of a later one.

A saved request repeats the calls before it, and only its own usage is known. Those calls read a
part of what it read. So where their estimate exceeds its count, they are sized from that count.

Example: the last call reports 52,000 tokens and is estimated at 69,000. A call that read half as
much is estimated at 34,500, and is given about 26,000.
"""

from dataclasses import replace
from itertools import pairwise

from pytest_context.counting.meter import Meter
from pytest_context.counting.projection import project
from pytest_context.trace import Call, exchange_of


def fit_to_later_count(calls: list[Call], meter: Meter) -> list[Call]:
    """`calls` are one window's, in order."""
    fitted = list(calls)
    for end, (before, later) in enumerate(pairwise(calls), 1):
        is_over = later.source == "reported" and before.context > later.context
        if not (is_over and _is_repeated_in(before, later)):
            continue
        estimate = meter.weigh([replace(exchange_of(later), usage=None)])[0].parts
        for index in reversed(range(end)):
            if not _is_repeated_in(calls[index], calls[index + 1]):
                break
            parts = project(later.parts, estimate, calls[index].parts)
            fitted[index] = replace(calls[index], parts=parts, input_tokens=parts.total)
    return fitted


def _is_repeated_in(call: Call, later: Call) -> bool:
    exchange, whole = exchange_of(call), exchange_of(later).seen
    if exchange.origin != "transcript" or call.source != "estimated":
        return False
    return (
        exchange.seen.role == whole.role and whole.history.since(exchange.seen.history) is not None
    )

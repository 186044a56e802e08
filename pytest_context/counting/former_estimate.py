"""A trace as the first release sized it, when OpenAI's models had Claude's prices.

A version 1 baseline holds such figures. Today's estimate is lower for the whole and higher for some
parts, so against that file it would hide one change and invent another.

Example: of a reported 5,000 tokens, the release gave 3,000 to tools and 2,000 to history. Today's
split is 2,600 and 2,400, and history would seem to have grown by 20%.
"""

from pytest_context.counting.build_trace import build_trace
from pytest_context.counting.meter import Meter
from pytest_context.counting.models import uses_o200k
from pytest_context.trace import Trace, billing_of, conversation_of


def by_former_estimate(trace: Trace) -> Trace:
    """The same windows, in the same order. It is `trace` itself if no figure can move."""
    if not any(uses_o200k(call.model) for call in trace.calls):
        return trace
    return build_trace([*map(conversation_of, trace.windows)], meter_of(trace).former)


def meter_of(trace: Trace) -> Meter:
    """The meter that weighed it. It must have a call."""
    return billing_of(trace.calls[0]).meter

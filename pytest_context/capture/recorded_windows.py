"""The windows of a recording by today's rules, which need not be those that it was made with.

A call without a label is sorted afresh. One with a label stays in its stored window, since the
graph that placed it is not stored. A whole stored window may still turn out to continue another.

Example: an earlier release stored a loop that resends its tool calls as text as the windows 0, 1
and 2. They are one window now, so a changed second request still finds the second call.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_context.exchange import Exchange
from pytest_context.storage.recording import RecordedCall
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.grouping import OpenWindow, WindowGrouper


@dataclass(frozen=True)
class RecordedWindows:
    """Each window is the positions of its calls."""

    all: list[list[int]]
    # The window of each call.
    of: dict[int, list[int]]
    # The calls in which the model summarised a conversation, and the server did not.
    summaries: set[int]


def regroup(calls: Sequence[RecordedCall], exchanges: dict[int, Exchange]) -> RecordedWindows:
    """`exchanges` has the calls that are turns, by position."""
    grouper = WindowGrouper()
    latest: dict[OpenWindow, list[int]] = {}
    stored: defaultdict[int, list[int]] = defaultdict(list)
    windows = []
    for index, exchange in exchanges.items():
        call = calls[index]
        found = grouper.start_call(exchange.prompt, WindowLabel(path=(call.label, call.started_by)))
        grouper.end_call(found, None if exchange.rejected else exchange)
        window = (stored[call.window] if call.label else None) or latest.get(found, [])
        if not window:
            windows.append(window)
        window.append(index)
        stored[call.window] = latest[found] = window
    summaries = {e for found in grouper.all for e in found.summarised if e.reply and e.reply.text}
    return RecordedWindows(
        windows,
        of={index: window for window in windows for index in window},
        summaries={index for index, exchange in exchanges.items() if exchange in summaries},
    )

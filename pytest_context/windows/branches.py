"""Where two lines of calls go on from one call: which of them is that call's window.

A fork has its parent's role and some of its history, so its first request can pass for the parent's
next turn. `grouping` gives the window to the line that comes first, and starts another for the
later line. The later line takes the window back if any of these holds:

1. The first line left out the reply from which both go on.
2. The later line reads the answer of the first.
3. The first line is one call that follows a finished turn, and the later line is longer.

Example: a lead sends [task, spawn, "started"], and calls `wait`. Its fork sends [task, brief],
which passes for the lead's history cut down. Then the lead answers `wait`: rule 1.
"""

from collections.abc import Mapping

from pytest_context.exchange import Exchange
from pytest_context.windows.continuation import holds_reply
from pytest_context.windows.grouping import OpenWindow
from pytest_context.windows.text_matching import spaced


def settle_branches(
    windows: Mapping[OpenWindow, list[Exchange]],
) -> dict[OpenWindow, list[Exchange]]:
    """The same windows, with the two lines exchanged wherever the later one is the window's own."""
    settled = dict(windows)
    window_of = {exchange: window for window, line in windows.items() for exchange in line}
    for window in sorted(windows, key=lambda window: window.number):
        shared, later = window.branches_from, settled[window]
        if shared is None or shared not in window_of or not later:
            continue
        original = window_of[shared]
        end = settled[original].index(shared) + 1
        start, first = settled[original][:end], settled[original][end:]
        if _is_fork(shared, first, later):
            settled[original], settled[window] = start + later, first
            window_of |= dict.fromkeys(later, original) | dict.fromkeys(first, window)
    if settled == windows:
        return settled
    # A fork has taken the place of a window that began after it.
    return dict(sorted(settled.items(), key=lambda each: each[1][0].started if each[1] else 0))


def _is_fork(shared: Exchange, first: list[Exchange], later: list[Exchange]) -> bool:
    """Whether the first line is the fork. It is empty while its first call is running."""
    if not first or not holds_reply(first[0].prompt.history.messages(), shared):
        return True
    if _reads_answer(later[-1], first[-1]):
        return True
    return len(first) == 1 < len(later) and not (shared.open_calls or first[0].open_calls)


def _reads_answer(reader: Exchange, last: Exchange) -> bool:
    answer = spaced(last.reply.text) if last.reply else ""
    if not answer.strip() or reader.started < last.finished:
        return False
    known = set(last.prompt.history.blocks())
    return any(
        answer in spaced(block.text)
        for message in reader.prompt.history.messages()
        for block in message.blocks
        if block not in known and (message.role != "assistant" or block.kind == "other")
    )

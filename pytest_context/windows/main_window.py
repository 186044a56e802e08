"""Which window stands for the agent as a whole."""

from collections.abc import Mapping
from typing import TypeVar

from pytest_context.trace import Call, Trace, Window, conversation_of, exchange_of

Key = TypeVar("Key")


def choose_main(parents: Mapping[Key, Key | None], turns: Mapping[Key, int]) -> Key | None:
    """Of the windows without a parent: the last that has workers, or else the longest.

    `turns` is in order of time. A planner, three workers and a writer give the writer.
    """
    roots = [window for window in reversed(list(turns)) if turns[window] and not parents[window]]
    leads = set(parents.values())
    longest = max(roots, key=turns.__getitem__, default=None)
    return next((root for root in roots if root in leads), longest)


def main_window(trace: Trace) -> Window | None:
    """Never a side call, nor a planner or a guardrail that has no workers."""
    parents = {window: window.parent for window in trace.windows}
    leads = set(parents.values())
    active = (
        window
        for window in trace.windows
        if window.calls and (window in leads or not conversation_of(window).auxiliary)
    )
    by_end = sorted(active, key=lambda window: conversation_of(window).finished)
    return choose_main(parents, {window: len(window.calls) for window in by_end})


def main_calls(trace: Trace) -> list[Call]:
    """The main window's calls, and those of later ones in its role that began afresh."""
    main = main_window(trace)
    if main is None:
        return []
    role, end = exchange_of(main.calls[-1]).prompt.role, conversation_of(main).finished
    roots = (window for window in trace.windows if window.calls and window.parent is None)
    sequels = [
        window
        for window in roots
        if exchange_of(window.calls[-1]).prompt.role == role
        and conversation_of(window).started > end
    ]
    return [call for window in (main, *sequels) for call in window.calls]

"""The tool results that never reached a window, because Claude Code saved them to a file."""

from pytest_context.content import History
from pytest_context.protocols.claude_code.spills import Spill, spills_in
from pytest_context.trace import Window, exchange_of


def spills_of(window: Window) -> list[Spill]:
    """A saved conversation is judged as it was logged, so only requests are looked at."""
    visited: set[History] = set()
    prompts = (exchange_of(call).prompt for call in window.calls)
    messages = (m for p in prompts if p.caching for m in p.history.unvisited(visited))
    notes = {b.call_id: b for m in messages for b in m.blocks if b.kind == "tool_result"}
    return spills_in(notes.values())

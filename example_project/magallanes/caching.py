"""Prompt caching: each call pays in full only for what the last one did not send."""

from typing import Any

from magallanes.messages import Message, blocks

BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def with_breakpoints(system: str, messages: list[Message]) -> dict[str, Any]:
    """Mark the end of the fixed part and the end of the conversation.

    The marks go on copies. Left in the thread, they would soon pass the API's limit of four.
    """
    *earlier, last = messages
    *content, end = blocks(last)
    return {
        "system": [{"type": "text", "text": system, **BREAKPOINT}],
        "messages": [*earlier, {**last, "content": [*content, {**end, **BREAKPOINT}]}],
    }

"""The windows of saved requests, found as those of live calls are."""

from collections.abc import Sequence

from pytest_context.exchange import Conversation, Exchange
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.grouping import WindowGrouper
from pytest_context.windows.parents import link_windows


def find_windows(calls: Sequence[Exchange], root_name: str) -> list[Conversation]:
    """`calls` are in order. A log does not say where each was made, so content alone decides."""
    grouper = WindowGrouper()
    for exchange in calls:
        grouper.add_call(exchange, WindowLabel())
    conversations = link_windows({window: window.exchanges for window in grouper.all})
    parents = {conversation.parent for conversation in conversations}
    for conversation in conversations:
        if conversation.parent is None:
            is_aside = conversation.auxiliary and conversation not in parents
            conversation.name = "side" if is_aside else root_name
    return conversations

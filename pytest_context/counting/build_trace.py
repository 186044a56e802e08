"""From conversations to a trace."""

from collections import Counter
from collections.abc import Sequence

from pytest_context.counting.meter import Meter
from pytest_context.exchange import Conversation
from pytest_context.trace import Trace, Window


def build_trace(conversations: Sequence[Conversation], meter: Meter) -> Trace:
    """Weigh the conversations. Windows that share a name are numbered: `worker`, `worker#2`."""
    windows: dict[Conversation, Window] = {}
    namesakes: Counter[str] = Counter()
    for conversation in conversations:
        if not conversation.turns and not conversation.summaries:
            continue
        namesakes[conversation.name] += 1
        number = namesakes[conversation.name]
        windows[conversation] = Window(
            conversation.name if number == 1 else f"{conversation.name}#{number}",
            meter.weigh(conversation.turns),
            [call for summary in conversation.summaries for call in meter.weigh([summary])],
            conversation,
        )
    for conversation, window in windows.items():
        window.parent = windows.get(conversation.parent) if conversation.parent else None
    calls = [call for window in windows.values() for call in (*window.calls, *window._summaries)]
    return Trace(sorted(calls, key=lambda call: call._exchange.started), list(windows.values()))

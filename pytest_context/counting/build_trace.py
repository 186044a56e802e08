"""From conversations to a trace."""

from collections import Counter
from collections.abc import Sequence

from pytest_context.counting.earlier_calls import fit_to_later_count
from pytest_context.counting.meter import Meter
from pytest_context.exchange import Conversation
from pytest_context.trace import Call, Trace, Window, exchange_of


def build_trace(conversations: Sequence[Conversation], meter: Meter) -> Trace:
    """Weigh the conversations. Windows that share a name are numbered: `worker`, `worker#2`."""
    windows: dict[Conversation, Window] = {}
    namesakes: Counter[str] = Counter()
    calls: list[Call] = []
    for conversation in conversations:
        if not conversation.turns and not conversation.summaries:
            continue
        namesakes[conversation.name] += 1
        number = namesakes[conversation.name]
        name = conversation.name if number == 1 else f"{conversation.name}#{number}"
        turns = fit_to_later_count(meter.weigh(conversation.turns), meter)
        summaries = [call for summary in conversation.summaries for call in meter.weigh([summary])]
        windows[conversation] = Window(name, turns, summaries, conversation)
        calls += turns + summaries
    for conversation, window in windows.items():
        window.parent = windows.get(conversation.parent) if conversation.parent else None
    return Trace(sorted(calls, key=lambda call: exchange_of(call).started), list(windows.values()))

"""From conversations to a trace."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_context.counting.billing import Billing
from pytest_context.counting.earlier_calls import fit_to_later_count
from pytest_context.counting.meter import Meter
from pytest_context.exchange import Conversation
from pytest_context.trace import Call, Trace, Window, exchange_of


def build_trace(conversations: Sequence[Conversation], meter: Meter) -> Trace:
    """Weigh the conversations. Windows that share a name are numbered: `worker`, `worker#2`."""
    windows: dict[Conversation, Window] = {}
    namesakes: Counter[str] = Counter()
    trace = Trace([], [])
    billing = Billing(trace.calls, trace.windows, meter)

    def billed(calls: Iterable[Call]) -> list[Call]:
        return [replace(call, _billing=billing) for call in calls]

    for conversation in conversations:
        if not conversation.turns and not conversation.summaries:
            continue
        namesakes[conversation.name] += 1
        number = namesakes[conversation.name]
        name = conversation.name if number == 1 else f"{conversation.name}#{number}"
        turns = billed(fit_to_later_count(meter.weigh(conversation.turns), meter))
        summaries = billed(call for each in conversation.summaries for call in meter.weigh([each]))
        windows[conversation] = Window(name, turns, summaries, conversation)
        trace.calls.extend(turns + summaries)
    for conversation, window in windows.items():
        window.parent = windows.get(conversation.parent) if conversation.parent else None
    trace.calls.sort(key=lambda call: exchange_of(call).started)
    trace.windows.extend(windows.values())
    return trace

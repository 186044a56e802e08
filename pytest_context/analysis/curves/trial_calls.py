"""A trial's calls: which of them answered, and what each one read and wrote.

The call that answered is the first of these that there is. Side calls do not count.

1. The latest whose reply is all of the system's output.
2. The latest that ends a window, and whose reply is part of the output. This does not apply if the
   main window ends on a tool call, which may be how it hands in its answer.
3. The last of the main window. That one is a guess.

Example: an agent answers "Valdivia" in call 4, and call 5 is asked to check that. The
system returns "Valdivia", so call 4 answered.
"""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real

from pytest_context.analysis.curves.evidence import has_words_of
from pytest_context.content import Block
from pytest_context.trace import Call, Trace, conversation_of, exchange_of
from pytest_context.windows.main_window import main_calls
from pytest_context.windows.message_flow import said_in


def returned_call(trace: Trace, output: object) -> Call | None:
    """By rules 1 and 2."""
    if output is None or isinstance(output, Real):
        return None
    answer = str(output).strip()
    turns = sorted(_turns(trace), key=end_of, reverse=True)
    replies = {call: reply.text.strip() for call in turns if (reply := exchange_of(call).reply)}
    ends = {window.calls[-1] for window in trace.windows if window.calls}
    whole = (call for call in replies if answer and replies[call] == answer)
    part = (call for call in replies if call in ends and has_words_of(answer, replies[call]))
    main = last_of_main_window(trace)
    return next(whole, None) or (
        None if main and exchange_of(main).open_calls else next(part, None)
    )


def last_of_main_window(trace: Trace) -> Call | None:
    turns = _turns(trace)
    calls = [call for call in main_calls(trace) if call in turns] or trace.calls
    return calls[-1] if calls and calls[-1].source != "declared" else None


def _turns(trace: Trace) -> set[Call]:
    return {c for w in trace.windows if not conversation_of(w).auxiliary for c in w.calls}


def number_of(call: Call, trace: Trace) -> int:
    """The number that `pytest-context show` gives it, which is its place in the recording.

    Calls are recorded in order of their ends. But a window's first call comes before every call of
    a window that started later.
    """
    windows = [window for window in trace.windows if window.calls]
    places = {each: place for place, window in enumerate(windows) for each in window.calls}
    order: list[Call] = []
    opened = 0
    for each in sorted(trace.calls, key=end_of):
        reached = max(opened, places.get(each, -1) + 1)
        order += [*(window.calls[0] for window in windows[opened:reached]), each]
        opened = reached
    return list(dict.fromkeys(order)).index(call) + 1


def end_of(call: Call) -> float:
    """When it ended. For a replayed call, that goes by the order of the recording."""
    return exchange_of(call).span[1]


def blocks_read(call: Call) -> list[Block]:
    """Its request, and the results of any tools that the server ran in the course of it."""
    exchange = exchange_of(call)
    fetched = (b for b in exchange.reply_blocks if b.on_server and b.kind != "tool_call")
    return [*exchange.seen.history.blocks(), *fetched]


def texts_read(call: Call) -> list[str]:
    prompt = exchange_of(call).seen
    said = (text for block in blocks_read(call) for text in said_in(block))
    return [*prompt.system, prompt.extra, *(tool.text for tool in prompt.tools), *said]


def texts_written(call: Call) -> Iterator[str]:
    for block in exchange_of(call).reply_blocks:
        if block.kind in ("text", "tool_call", "compaction"):
            yield from said_in(block)


def hidden_in(call: Call, *, media: bool) -> str:
    """What the model read that the trace does not show, if anything."""
    exchange = exchange_of(call)
    if exchange.seen.partial:
        return "what the server holds for it"
    for block in blocks_read(call):
        if media and block.media:
            return "an image or a file there"
        if block.encrypted_chars and block.kind in ("tool_result", "compaction", "other"):
            return "its encrypted content"
    has_server_calls = any(block.on_server for block in exchange.tool_calls)
    return "what the provider's own tools gave it" if has_server_calls else ""

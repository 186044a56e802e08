"""The orchestrator and the workers of a trace."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from pytest_context.analysis.workers.crossing import Boundary, LeakedBlock
from pytest_context.analysis.workers.inherited_history import inherited
from pytest_context.checks import Place
from pytest_context.content import Block
from pytest_context.counting.meter import Meter
from pytest_context.trace import Trace, Window, conversation_of, exchange_of
from pytest_context.windows.main_window import main_window
from pytest_context.windows.message_flow import received_blocks, structured_output


@dataclass(frozen=True, eq=False)
class Worker:
    """One worker's window, and what left it.

    `inside` is its window's peak. `crossing` is the tokens of its material that its parent read,
    and `leaked` those of its tool traffic and intermediate turns among them. `tools` are the names
    of the tools that it was offered, and `tool_calls` is how many calls it made.
    """

    name: str
    brief: str = field(repr=False)
    distillate: str = field(repr=False)
    inside: int
    spent: int
    crossing: int
    leaked: int
    tools: list[str]
    tool_calls: int
    _window: Window = field(repr=False)
    _leaks: list[LeakedBlock] = field(repr=False)
    _inherited: list[LeakedBlock] = field(repr=False)


def window_of(worker: Worker) -> Window:
    return worker._window


def leaks_of(worker: Worker) -> list[LeakedBlock]:
    return worker._leaks


def inherited_by(worker: Worker) -> list[LeakedBlock]:
    """The blocks of its parent's history that it started with."""
    return worker._inherited


def find_orchestrator(trace: Trace) -> Window | None:
    """The main window, if it has workers."""
    main = main_window(trace)
    return main if any(window.parent is main for window in trace.windows) else None


def find_workers(trace: Trace, meter: Meter) -> list[Worker]:
    parents = {window.parent for window in trace.windows}
    windows = [
        window
        for window in trace.windows
        if window.calls
        and (window.parent or not (window in parents or conversation_of(window).auxiliary))
    ]
    boundaries: dict[Window | None, Boundary] = {}
    made_by_models = {block for call in trace.calls for block in exchange_of(call).tool_calls}
    workers = []
    for window in windows:
        parent = window.parent
        weigh = partial(
            _weigh, meter, (parent if parent and parent.calls else window).calls[0].model
        )
        if parent not in boundaries:
            children = [conversation_of(each) for each in windows if each.parent is parent]
            boundaries[parent] = Boundary(
                conversation_of(parent) if parent else None, children, weigh
            )
        crossing = boundaries[parent].crossing(conversation_of(window))
        history = inherited(conversation_of(parent), conversation_of(window)) if parent else []
        workers.append(
            Worker(
                name=window.name,
                brief=_brief(window),
                distillate="\n".join(crossing.passages),
                inside=window.peak,
                spent=window.spent,
                crossing=crossing.tokens,
                leaked=min(crossing.tokens, sum(leak.tokens for leak in crossing.leaks)),
                tools=tools_offered(window),
                tool_calls=_tool_calls(window, made_by_models),
                _window=window,
                _leaks=crossing.leaks,
                _inherited=[LeakedBlock(block, weigh(block)) for block in history],
            )
        )
    return workers


def where_it_crosses(worker: Worker) -> Place | None:
    """The first call of its parent after it has ended, and the result that holds its answer."""
    window = window_of(worker)
    conversation = conversation_of(window)
    for call in window.parent.calls if window.parent else ():
        if exchange_of(call).started > conversation.finished:
            blocks = reversed(exchange_of(call).seen.history.blocks())
            results = (block for block in blocks if block.kind == "tool_result")
            own = (block for block in results if block.call_id == conversation.started_by)
            return Place(call, ["history", "tool_results"], next(own, None))
    return None


def tools_offered(window: Window) -> list[str]:
    prompts = (exchange_of(call).prompt for call in window.calls)
    return list(dict.fromkeys(t.name for p in prompts for t in (*p.declared_tools, *p.tools)))


def _weigh(meter: Meter, model: str, block: Block) -> int:
    return meter.block(block, model) if block.text or block.media else 0


def _brief(window: Window) -> str:
    """What its first request says to it."""
    messages = exchange_of(window.calls[0]).prompt.history.messages()
    return "\n".join(m.text for m in messages if m.role != "assistant" and m.text)


def _tool_calls(window: Window, made_by_models: set[Block]) -> int:
    """Those that its model made, and those that code made in its name."""
    conversation = conversation_of(window)
    made = [call for turn in conversation.turns for call in turn.tool_calls]
    read = (each.block for each in received_blocks(conversation))
    scripted = sum(block.kind == "tool_call" and block not in made_by_models for block in read)
    return len(made) - len(structured_output(conversation)) + scripted

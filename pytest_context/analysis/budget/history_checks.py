"""What trimming and compaction must not break: needed texts, and tool calls' partners."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pytest_context.analysis.budget.limits import nothing_measured
from pytest_context.checks import Check
from pytest_context.content import UNKNOWN_TOOL, Block, Message, Prompt
from pytest_context.errors import UsageError
from pytest_context.trace import Call, Trace, conversation_of, exchange_of
from pytest_context.windows.main_window import main_window
from pytest_context.windows.message_flow import values_of
from pytest_context.wording import counted, excerpt, plain


def check_retained(trace: Trace, texts: Sequence[str]) -> Check:
    __tracebackhide__ = True
    name = "assert_retained"
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise UsageError("assert_retained takes one or more texts, none of them empty")
    calls = _main_calls(trace)
    if not calls:
        return nothing_measured(name)
    lost = [_loss(text, calls) for text in texts if not _holds(calls[-1], text)]
    if not lost:
        return Check(name, "passed", f"the last request holds {counted(len(texts), 'text')}")
    lever = "Lever: keep it outside the messages, or exempt it from trimming and compaction."
    return Check(name, "failed", lost[0], "\n".join([*lost[1:], lever]))


def _main_calls(trace: Trace) -> list[Call]:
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


def _holds(call: Call, text: str) -> bool:
    prompt = exchange_of(call).seen
    arguments = (value for block in prompt.history.blocks() for value in values_of(block))
    return any(text in held for held in (*prompt.texts(), *arguments))


def _loss(text: str, calls: list[Call]) -> str:
    last = next((n for n in range(len(calls) - 1, 0, -1) if _holds(calls[n - 1], text)), 0)
    if not last:
        return f"{excerpt(text, 50)} is not in the last request, nor in any of the {len(calls)}"
    before, after = calls[last - 1].context, calls[last].context
    return (
        f"{excerpt(text, 50)} is not in the last request: it was lost at call {last + 1} of "
        f"{len(calls)}, where the context went from {before:,} to {after:,} tokens"
    )


def check_requests(trace: Trace, rejected: Iterable[Prompt]) -> Check:
    faults = [f"in a request that was refused, {f}" for p in rejected for f in _prompt_faults(p)]
    if not trace.calls and not faults:
        return nothing_measured("assert_well_formed")
    for window in trace.windows:
        reported: set[str] = set()
        for number, call in enumerate(window.calls, start=1):
            for fault in _prompt_faults(exchange_of(call).prompt):
                if fault not in reported:
                    reported.add(fault)
                    faults.append(f"in call {number} of `{plain(window.name)}`, {fault}")
    return _verdict(faults)


def check_messages(messages: Sequence[Message]) -> Check:
    return _verdict(list(_unpaired(messages)))


def _verdict(faults: list[str]) -> Check:
    if not faults:
        return Check("assert_well_formed", "passed", "every tool call and result has its partner")
    lever = "Lever: cut the history only between a tool result and the next assistant message."
    return Check("assert_well_formed", "failed", faults[0], "\n".join([*faults[1:20], lever]))


def _prompt_faults(prompt: Prompt) -> Iterator[str]:
    messages = prompt.history.messages()
    # The call that opens a continuation of an unseen thread is on the server.
    is_continuation = prompt.settings.get("thread") or prompt.settings.get("previous_response_id")
    if is_continuation or prompt.settings.get("conversation"):
        messages = messages[next((i for i, m in enumerate(messages) if m.role == "assistant"), 0) :]
        messages = messages if any(m.role == "assistant" for m in messages) else []
    return _unpaired(messages)


def _unpaired(messages: Sequence[Message]) -> Iterator[str]:
    """A call is answered before the next assistant turn, and a result follows its call."""
    awaited: dict[str, Block] = {}
    answered: set[str] = set()
    for is_assistant, turn in groupby(messages, key=lambda message: message.role == "assistant"):
        blocks = [block for message in turn for block in message.blocks if not block.on_server]
        if is_assistant:
            awaited = {block.call_id: block for block in blocks if block.kind == "tool_call"}
            continue
        for result in (block for block in blocks if block.kind == "tool_result"):
            # A tool that is still running may report again in a later turn.
            if awaited.pop(result.call_id, None) or result.call_id in answered:
                answered.add(result.call_id)
            else:
                yield f"tool result {_named(result)} has no call before it"
        yield from (f"tool call {_named(call)} has no result after it" for call in awaited.values())
        awaited = {}
    yield from (f"tool call {_named(call)} has no result after it" for call in awaited.values())


def _named(block: Block) -> str:
    tool = "" if block.tool in ("", UNKNOWN_TOOL) else f" ({plain(block.tool)})"
    return f"`{plain(block.call_id)}`{tool}"

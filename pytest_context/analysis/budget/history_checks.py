"""What trimming and compaction must not break: needed texts, and the provider's rules."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from pytest_context.analysis.budget.history_rules import (
    Fault,
    HistoryChecker,
    Strictness,
    strictness_of,
)
from pytest_context.analysis.budget.limits import nothing_measured
from pytest_context.analysis.budget.thinking_binding import ThinkingChecker
from pytest_context.analysis.budget.unseen import check_shown
from pytest_context.checks import Check, Place
from pytest_context.content import History, Prompt
from pytest_context.errors import UsageError
from pytest_context.redaction import holds
from pytest_context.trace import Call, Trace, exchange_of, was_cut
from pytest_context.windows.main_window import main_calls
from pytest_context.windows.message_flow import values_of
from pytest_context.wording import counted, excerpt, plain

_FAULTS_SHOWN = 20


def check_retained(trace: Trace, texts: Sequence[str]) -> Check:
    __tracebackhide__ = True
    name = "assert_retained"
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise UsageError("assert_retained takes one or more texts, none of them empty")
    calls = main_calls(trace)
    if not calls:
        return nothing_measured(name)
    lost = [text for text in texts if not _holds(calls[-1], text, set())]
    if lost and (unseen := check_shown(name, calls[-1:], "messages")):
        return unseen
    if not lost and was_cut(calls[-1]):
        headline = (
            f"{excerpt(texts[0], 50)} may not have been read: the server reported far less than "
            f"the {calls[-1].context:,} tokens of the last request, so it has probably cut it"
        )
        return Check(
            name, "failed", headline, "To fix: send less, or raise the server's context size."
        )
    if not lost:
        return Check(name, "passed", f"the last request holds {counted(len(texts), 'text')}")
    lever = "To fix: keep it outside the messages, or exempt it from trimming and compaction."
    first, *others = (_loss(text, calls) for text in lost)
    place = Place(calls[_last_to_hold(lost[0], calls) or -1])
    return Check(name, "failed", first, "\n".join([*others, lever]), place=place)


def _holds(call: Call, text: str, searched: set[History]) -> bool:
    """The starts that have been `searched` in vain are left out."""
    prompt = exchange_of(call).seen
    blocks = [block for message in prompt.history.unvisited(searched) for block in message.blocks]
    texts = (block.text for block in blocks if block.kind != "extra")
    arguments = (value for block in blocks for value in values_of(block))
    return any(holds(held, text) for held in chain(prompt.system, texts, arguments))


def _last_to_hold(text: str, calls: list[Call]) -> int:
    """The number of that call, from 1, or 0 if none did."""
    searched: set[History] = set()
    return next(
        (n for n in range(len(calls) - 1, 0, -1) if _holds(calls[n - 1], text, searched)), 0
    )


def _loss(text: str, calls: list[Call]) -> str:
    last = _last_to_hold(text, calls)
    if not last:
        return f"{excerpt(text, 50)} is not in the last request, nor in any of the {len(calls)}"
    before, after = calls[last - 1].context, calls[last].context
    return (
        f"{excerpt(text, 50)} is not in the last request: it was lost at call {last + 1} of "
        f"{len(calls)}, where the context went from {before:,} to {after:,} tokens"
    )


def check_requests(trace: Trace) -> Check:
    if not trace.calls:
        return nothing_measured("assert_well_formed")
    if unseen := check_shown("assert_well_formed", trace.calls, "messages"):
        return unseen
    places: dict[Fault, str] = {}
    thinking = ThinkingChecker()
    # Windows are in order of start, so a worker comes after the parent whose history it holds.
    for window in trace.windows:
        checker = None
        for number, exchange in enumerate(map(exchange_of, window.calls), start=1):
            prompt, place = exchange.prompt, f"call {number} of `{plain(window.name)}`"
            place = "a request that was refused" if exchange.rejected else place
            checker = _checker_for(prompt, checker)
            for fault in (*checker.read(prompt.history), *thinking.read(prompt, exchange.reply)):
                places.setdefault(fault, f"in {place}, ")
    return _verdict(places)


def check_messages(history: History, strictness: Strictness) -> Check:
    if not history.length:
        # No API takes an empty list.
        strictness = Strictness.CLAUDE
    checker = HistoryChecker(history.root, strictness, began_unseen=False)
    return _verdict(dict.fromkeys(checker.read(history), ""))


def _checker_for(prompt: Prompt, last: HistoryChecker | None) -> HistoryChecker:
    """The window's last one, unless this request is held to other rules."""
    strictness = strictness_of(prompt)
    began_unseen = any(map(prompt.settings.get, ("thread", "previous_response_id", "conversation")))
    if (
        last
        and last.strictness is strictness
        and (last.began_unseen == began_unseen or prompt.history.since(last.history) is not None)
    ):
        return last
    return HistoryChecker(prompt.history.root, strictness, began_unseen=began_unseen)


def _verdict(places: dict[Fault, str]) -> Check:
    """`places` has the words that say where each fault was found."""
    if not places:
        return Check("assert_well_formed", "passed", "every history follows its API's rules")
    shown = list(places)[:_FAULTS_SHOWN]
    first, *others = (places[fault] + fault.text for fault in shown)
    levers = dict.fromkeys(f"To fix: {fault.lever}." for fault in shown)
    return Check("assert_well_formed", "failed", first, "\n".join([*others, *levers]))

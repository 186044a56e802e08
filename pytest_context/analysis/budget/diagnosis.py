"""A trace's budget as report data: where the tokens go, and what to do about it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from heapq import nlargest
from typing import Literal

from pytest_context.analysis.budget.advice import advise
from pytest_context.analysis.budget.block_sizes import context_blocks
from pytest_context.analysis.budget.compactions import Cuts, compacted_from, cuts_of
from pytest_context.analysis.budget.footprint import cache_sources
from pytest_context.analysis.budget.measures import highest_by_name, worst_call
from pytest_context.content import Block, History, Message, Prompt, answered_calls
from pytest_context.counting.billing import sum_if_known
from pytest_context.counting.meter import Meter
from pytest_context.results import (
    BudgetData,
    CompactionData,
    ContentData,
    DiagnosisData,
    DominantData,
    ToolCostData,
    TurnData,
    WindowData,
)
from pytest_context.trace import Call, Trace, Window, billing_of, exchange_of, hidden_tool_prompt
from pytest_context.windows.continuation import holds_reply
from pytest_context.wording import call_name, excerpt

_LISTED = 5
# Size in bytes picks this many candidates, and only those are weighed.
_WEIGHED = 25
# Only so many of a window's calls are split block by block. Other results keep the counter's size.
_SHARED_CALLS = 3
_BYTES_FOR_MEDIA = 6_000
# A shorter text, such as "ok" or a stock error, is expected to recur.
_SHORTEST_DUPLICATE = 200

# A block, how often it occurs, and where.
_Finding = tuple[Block, int, Window]
_Weigh = Callable[[Block, Window], int]


def describe_budget(trace: Trace, meter: Meter, *, store_text: bool = True) -> BudgetData:
    """Without `store_text`, it quotes no text of a request or a reply."""
    return {
        "calls": len(trace.calls),
        "peak": trace.peak,
        "input_tokens": trace.input_tokens,
        "output_tokens": trace.output_tokens,
        "source": trace.source,
        "counter": meter.name,
        "windows": [_describe_window(window) for window in trace.windows],
        "diagnosis": _diagnose(trace, meter, store_text),
    }


def _dominant_part(window: Window) -> DominantData | None:
    """The largest part of the window's peak context."""
    if not window.peak:
        return None
    call = worst_call(window, "peak")
    part, failure_mode, lever = advise(call)
    share = getattr(call.parts, part) / call.context
    return {"part": part, "share": share, "failure_mode": failure_mode, "lever": lever}


def _describe_window(window: Window) -> WindowData:
    dearest = max(window.calls, key=lambda call: call.parts.fixed, default=None)
    return {
        "name": window.name,
        "parent": window.parent.name if window.parent else None,
        "peak": window.peak,
        "fixed": window.fixed,
        "inferred": dearest.parts.inferred if dearest else 0,
        "growth_per_turn": window.growth_per_turn,
        "spent": window.spent,
        "turns": [_describe_turn(call) for call in window.calls],
    }


def _describe_turn(call: Call) -> TurnData:
    parts = call.parts
    return {
        "context": parts.total,
        "system": parts.system,
        "tools": parts.tools,
        "history": parts.history,
        "tool_results": parts.tool_results,
        "output_tokens": call.output_tokens,
        "source": call.source,
        "upper_bound": call.upper_bound,
    }


def _diagnose(trace: Trace, meter: Meter, store_text: bool) -> DiagnosisData:
    windows = [window for window in trace.windows if window.calls]
    cuts, origins = cuts_of(windows), compacted_from(windows)
    compactions = {w: list(_find_compactions(w, cuts[w], origins.get(w))) for w in windows}
    traffic = {window: _tool_traffic(window) for window in windows}
    tool_calls = {w: [block for block in traffic[w] if block.kind == "tool_call"] for w in windows}
    results = ((b, 1, w) for w in windows for b in traffic[w] if b.kind == "tool_result")
    duplicates = (f for window in windows for f in _find_duplicates(window, compactions[window]))
    repeats = (f for window in windows for f in _find_repeats(window, tool_calls[window]))
    uses = Counter(block.tool for block in {b for calls in tool_calls.values() for b in calls})
    offered = [call.parts for call in trace.calls if call.parts.tools]
    weigh = _weigher(meter, compactions)
    heaviest = partial(_heaviest, weigh=weigh, store_text=store_text)
    return {
        "tools": _tool_costs(trace, uses),
        "hidden_tool_prompt": max(map(hidden_tool_prompt, offered), default=0),
        "largest_results": heaviest(results),
        "duplicates": heaviest(duplicates),
        "repeated_calls": heaviest(repeats),
        "compactions": [found for window in windows for found in compactions[window]],
        "cache_read_share": _cache_read_share(trace),
        "cache_share": trace.cache_share,
        "cache_sources": cache_sources(trace.calls),
        "dominant": _dominant_part(max(windows, key=lambda w: w.peak)) if windows else None,
        "dollars": _billed(trace, meter),
        "cost": trace.cost,
    }


def _tool_costs(trace: Trace, uses: Counter[str]) -> list[ToolCostData]:
    costs = highest_by_name(call.parts.tools_by_name for call in trace.calls)
    dearest_first = sorted(costs, key=lambda name: (-costs[name], name))
    return [{"name": name, "tokens": costs[name], "calls": uses[name]} for name in dearest_first]


def _tool_traffic(window: Window) -> list[Block]:
    """Each tool call and result that it read or wrote, once. Code may have made the call."""
    blocks = (block for message in _messages(window) for block in message.blocks)
    return list(dict.fromkeys(b for b in blocks if b.kind in ("tool_call", "tool_result")))


def _messages(window: Window) -> Iterator[Message]:
    """All that it read or wrote, in order. A reply comes again when it is sent back."""
    visited: set[History] = set()
    for exchange in map(exchange_of, window.calls):
        yield from exchange.seen.history.unvisited(visited)
        if exchange.reply:
            yield exchange.reply


def _fullest_calls(window: Window, compactions: list[CompactionData]) -> list[Call]:
    before_compactions = [window.calls[c["turn"] - 2] for c in compactions if c["turn"] > 1]
    return list(dict.fromkeys([*before_compactions, worst_call(window, "peak"), window.calls[-1]]))


def _find_duplicates(window: Window, compactions: list[CompactionData]) -> Iterator[_Finding]:
    """Texts that one request holds twice, sought where the window was at its fullest."""
    found: dict[str, _Finding] = {}
    # For the request in hand: the blocks that have each long text, and the place of the first.
    copies: dict[str, list[Block]] = {}
    places: dict[str, int] = {}
    last = Prompt("", History())
    for call in _fullest_calls(window, compactions):
        prompt = exchange_of(call).seen
        if prompt.system == last.system:
            dropped, added = prompt.history.changes_from(last.history)
        else:
            system = Message("system", tuple(Block("text", text) for text in prompt.system))
            copies, dropped, added = {}, [], [system, *prompt.history.messages()]
        last = prompt
        for block in _long_blocks(dropped):
            copies[block.text].pop()
            if not copies[block.text]:
                del copies[block.text]
        for block in _long_blocks(added):
            if block.text not in copies:
                places[block.text] = len(copies)
            copies.setdefault(block.text, []).append(block)
        for text in sorted({block.text for block in _long_blocks(added)}, key=places.__getitem__):
            if len(copies[text]) > (found[text][1] if text in found else 1):
                found[text] = copies[text][0], len(copies[text]), window
    return iter(found.values())


def _long_blocks(messages: list[Message]) -> Iterator[Block]:
    blocks = (block for message in messages for block in message.blocks)
    return (b for b in blocks if len(b.text) >= _SHORTEST_DUPLICATE and b.kind != "tool_call")


def _find_repeats(window: Window, tool_calls: list[Block]) -> Iterator[_Finding]:
    times = Counter((block.tool, block.text) for block in tool_calls)
    for (tool, arguments), count in times.items():
        if count > 1:
            yield Block("tool_call", arguments, tool), count, window


def _weigher(meter: Meter, compactions: dict[Window, list[CompactionData]]) -> _Weigh:
    """A result gets its share of a reported total, so that it agrees with the table of turns."""

    @cache
    def shares(window: Window) -> dict[object, int]:
        calls = _fullest_calls(window, compactions[window])[-_SHARED_CALLS:]
        reported = (call for call in calls if call.source == "reported")
        return {b.subject: b.tokens for call in reported for b in context_blocks(call, meter)}

    def weigh(block: Block, window: Window) -> int:
        share = shares(window).get(block) if block.kind == "tool_result" else None
        return share or meter.block(block, window.calls[-1].model)

    return weigh


def _heaviest(findings: Iterable[_Finding], weigh: _Weigh, store_text: bool) -> list[ContentData]:
    weighed = [
        (weigh(block, window), block, times, window)
        for block, times, window in nlargest(_WEIGHED, findings, key=_bytes_in)
    ]
    described = []
    for tokens, block, times, window in nlargest(_LISTED, weighed, key=lambda w: w[0] * w[2]):
        data: ContentData = {
            "window": window.name,
            "tool": block.tool,
            "excerpt": excerpt(block.text) if store_text else "",
            "tokens": tokens,
            "times": times,
        }
        if store_text and (call := _call_behind(block, window)):
            data["call"] = call_name(call.tool, call.text)
        described.append(data)
    return described


def _call_behind(block: Block, window: Window) -> Block | None:
    """The call that a result answers, or the block itself if it is a call."""
    if block.kind != "tool_result":
        return block if block.kind == "tool_call" else None
    return next(
        (call for call, result in answered_calls(_messages(window)) if result == block), None
    )


def _bytes_in(finding: _Finding) -> int:
    block, times, _ = finding
    text = block.text
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return times * (size + block.encrypted_chars + _BYTES_FOR_MEDIA * len(block.media))


def _find_compactions(
    window: Window, cuts: Cuts, origin: Window | None
) -> Iterator[CompactionData]:
    """The turns at which its history was cut down, or rewritten so that the context fell.

    `origin` is the window whose compaction began this one.
    """
    asked: set[History] = set()
    before = origin.calls[-1].context if origin else 0
    dropping, certain = set(cuts.dropping), {*cuts.summarised, *([1] if origin else [])}
    # A rewind drops turns too, but the last reply is among them.
    certain.update(turn for turn in dropping if _holds_last_reply(window, turn))
    for turn, call in enumerate(window.calls, 1):
        exchange = exchange_of(call)
        if exchange.edited is not None and exchange.usage is not None:
            # The server's summarising pass read the context as it was.
            before = max([before, *(charge.input_tokens for charge in exchange.usage.charges)])
        is_cut = call.context < before or turn in dropping
        if turn in certain or (is_cut and (exchange.edited or _is_rewritten(call, asked))):
            yield {"window": window.name, "turn": turn, "before": before, "after": call.context}
        asked.add(exchange.prompt.history)
        before = call.context


def _holds_last_reply(window: Window, turn: int) -> bool:
    earlier, later = map(exchange_of, window.calls[turn - 2 : turn])
    return holds_reply((each.message for each in later.prompt.history.backwards()), earlier)


def _is_rewritten(call: Call, asked: set[History]) -> bool:
    """False if the request goes on from an earlier one: the last, or an older one by a rewind."""
    for history in exchange_of(call).prompt.history.backwards():
        if history in asked and history.length == exchange_of(call).prompt.history.length:
            return False
        if any(block.kind == "compaction" for block in history.message.blocks):
            return True
        if history.message.role == "assistant":
            return history.previous not in asked
    # No reply is left. A transcript would have marked a compaction, so there it is a fresh start.
    return exchange_of(call).origin != "transcript"


def _billed(trace: Trace, meter: Meter) -> float | Literal["unknown"] | None:
    """The dollars of the reported usage, with the cache as warm as it happened to be."""

    def dollars(call: Call) -> float | None:
        usage = exchange_of(call).usage
        if usage is None or not usage.final or call.source != "reported":
            return None
        return billing_of(call).dollars(call, usage.charges)

    if not meter.prices.is_available:
        return None
    answered = (call for call in trace.calls if not exchange_of(call).refused)
    return sum_if_known(map(dollars, answered)) or "unknown"


def _cache_read_share(trace: Trace) -> float | None:
    usages = (exchange_of(call).usage for call in trace.calls if call.source == "reported")
    charges = [charge for usage in usages if usage for charge in usage.charges]
    total = sum(charge.input_tokens for charge in charges)
    return sum(charge.cache_read for charge in charges) / total if total else None

"""The true output tokens of Claude Code's `stream-json` output, which only its result rows give.

An assistant row there has the usage from the start of its stream, when a few tokens were out.

1. A result row's `usage` has the output of the main thread's calls since the last such row, or of
   all of them if its input says so. What they lack is shared among them by the length of the reply.
2. A model in the last `modelUsage` that wrote no row is one more charge of the last call.
3. What `modelUsage` has beyond that is shared among the sub-agents' calls, or else among all.

Example: two calls say 1 token each and a sub-agent's says 2. The result has 900, and 1,500 in
`modelUsage`. The two calls then have 900 between them, and the sub-agent has 600.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from pytest_context.content import Json
from pytest_context.exchange import Charge, Exchange
from pytest_context.protocols import anthropic


@dataclass(frozen=True)
class LoggedCall:
    row: int
    exchange: Exchange
    is_main: bool


def complete_usage(results: Sequence[tuple[int, Json]], calls: Sequence[LoggedCall]) -> None:
    """Raise the usage of one session's calls to that of its result rows, each with its position."""
    start = -1
    for end, result in results:
        so_far = [call for call in calls if call.is_main and call.row < end]
        if usage := anthropic.read_usage(result.get("usage")):
            latest = [call for call in so_far if call.row > start]
            counted = so_far if usage.input_tokens == _input_of(so_far) else latest
            _share(usage.output_tokens - _output_of(counted), latest)
        start = end
    covered = [call for call in calls if call.row < start]
    totals = [_charge(*each) for each in (results[-1][1].get("modelUsage") or {}).items()]
    if covered:
        _add_unlogged_models(totals, covered)
        lacking = sum(charge.output_tokens for charge in totals) - _output_of(covered)
        _share(lacking, [call for call in covered if not call.is_main] or covered)


def _charge(model: str, used: Json) -> Charge:
    fields = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
    fresh, read, written, output = (int(used.get(field) or 0) for field in fields)
    return Charge(fresh + read + written, output, read, written, model=model)


def _add_unlogged_models(totals: list[Charge], calls: list[LoggedCall]) -> None:
    """A logged model may have another name in the totals, so the input must be lacking too."""
    logged = {call.exchange.prompt.model for call in calls}
    for charge in totals:
        lacking = sum(each.input_tokens for each in totals) - _input_of(calls)
        is_logged = any(model in charge.model for model in logged)
        last = calls[-1].exchange
        if last.usage and not is_logged and 0 < charge.input_tokens <= lacking:
            last.usage = replace(last.usage, charges=(*last.usage.charges, charge))


def _input_of(calls: list[LoggedCall]) -> int:
    return sum(call.exchange.usage.input_tokens for call in calls if call.exchange.usage)


def _output_of(calls: list[LoggedCall]) -> int:
    return sum(call.exchange.usage.output_tokens for call in calls if call.exchange.usage)


def _share(tokens: int, calls: list[LoggedCall]) -> None:
    exchanges = [call.exchange for call in calls if call.exchange.usage and tokens > 0]
    ends = [0, *accumulate(map(_length, exchanges))]
    for exchange, (start, end) in zip(exchanges, pairwise(ends), strict=True):
        if usage := exchange.usage:
            own, *others = usage.charges
            more = tokens * end // ends[-1] - tokens * start // ends[-1]
            own = replace(own, output_tokens=own.output_tokens + more)
            exchange.usage = replace(usage, charges=(own, *others))


def _length(exchange: Exchange) -> int:
    """Hidden thinking shows only in the length of its signature."""
    blocks = exchange.reply.blocks if exchange.reply else ()
    return 1 + sum(max(len(block.text), block.encrypted_chars) for block in blocks)

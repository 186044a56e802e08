"""One window's exchanges turned into calls, each from the best source that it has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pytest_context.content import UNKNOWN_TOOL, Message, Prompt
from pytest_context.counting.pieces import Piece
from pytest_context.counting.projection import project
from pytest_context.counting.request_counter import RequestCounter, keeps_thinking
from pytest_context.counting.running_totals import KnownSizes, RunningTotals
from pytest_context.counting.truncation import TruncationDetector
from pytest_context.counting.usage_split import UsageSplitter
from pytest_context.exchange import Exchange, Usage
from pytest_context.trace import Call, Parts, Source


@dataclass(frozen=True, slots=True)
class RequestCounters:
    """One model's request counters, by purpose. They are usually all the same one."""

    counting: RequestCounter
    splitting: RequestCounter
    skimming: RequestCounter
    projecting: RequestCounter


class _ModelState:
    """What a window remembers about its calls to one model."""

    def __init__(
        self, counters: RequestCounters, known_sizes: KnownSizes, *, keeps: bool, counts: bool
    ) -> None:
        totals = partial(RunningTotals, known_sizes=known_sizes, keeps_thinking=keeps)
        self.request_counter = counters.counting
        self.counting = totals(counters.counting)
        self.projecting = totals(counters.projecting)
        self.splitter = UsageSplitter(
            totals(counters.splitting), totals(counters.skimming), known_sizes, counts=counts
        )


class WindowMeter:
    """Weighs the exchanges of one window, which must come in order."""

    def __init__(self, counters: Callable[[str], RequestCounters], *, counts: bool) -> None:
        self._counters = counters
        self._counts = counts
        self._known_sizes = KnownSizes()
        self._truncation = TruncationDetector()
        self._states: dict[tuple[str, bool], _ModelState] = {}

    def count(self, prompt: Prompt) -> tuple[Parts, Source]:
        """The counter's own figures."""
        parts, estimated = _counted(self._state_for(prompt).counting, prompt)
        return parts, "counted" if self._counts and not estimated else "estimated"

    def split(self, prompt: Prompt, context: int) -> Parts:
        return self._state_for(prompt).splitter.split(prompt, context)

    def weigh(self, exchange: Exchange) -> Call:
        prompt, usage = exchange.seen, _usable(exchange)
        state = self._state_for(prompt)
        is_cut = self._was_cut(exchange, usage)
        if usage and usage.context > 0 and not is_cut:
            parts, source = self._reported(exchange, usage, state)
            billed = max(0, usage.input_tokens + parts.total - usage.context)
        else:
            parts, source = self.count(prompt)
            billed = 0 if exchange.refused else parts.total
            if usage and not is_cut:
                billed = usage.input_tokens
        if exchange.recorded:
            source = "projected"
        output = usage.output_tokens if usage else 0
        if reply := exchange.reply:
            if usage is None or not usage.final:
                output = max(output, _output(state.request_counter, reply))
            elif usage.thinking_tokens:
                self._known_sizes.saw_reply(reply, usage.thinking_tokens)
        upper_bound = usage is not None and exchange.upper_bound
        return Call(prompt.model, parts, billed, output, source, exchange, upper_bound, is_cut)

    def _was_cut(self, exchange: Exchange, usage: Usage | None) -> bool:
        answered = exchange.recorded or exchange.seen
        if usage is None or usage.context <= 0 or answered.partial:
            return False
        return self._truncation.was_cut(answered, usage.context)

    def _reported(
        self, exchange: Exchange, usage: Usage, state: _ModelState
    ) -> tuple[Parts, Source]:
        prompt = exchange.recorded or exchange.seen
        recorded_state = self._state_for(prompt) if exchange.recorded else state
        server_results = (
            _server_results(state.request_counter, exchange.reply, usage) if exchange.reply else ()
        )
        parts = recorded_state.splitter.split(prompt, usage.context, server_results)
        if exchange.recorded:
            before = _counted(recorded_state.projecting, prompt)[0]
            parts = project(parts, before, _counted(state.projecting, exchange.seen)[0])
        return parts, "declared" if exchange.origin == "declared" else "reported"

    def _state_for(self, prompt: Prompt) -> _ModelState:
        model, keeps = key = prompt.model, keeps_thinking(prompt)
        state = self._states.get(key)
        if state is None:
            state = self._states[key] = _ModelState(
                self._counters(model), self._known_sizes, keeps=keeps, counts=self._counts
            )
        return state


def _counted(totals: RunningTotals, prompt: Prompt) -> tuple[Parts, bool]:
    fixed, sums = totals.fixed(prompt)[1], totals.sums(prompt.history)
    return fixed.parts(sums), fixed.estimated or sums.estimated


def _usable(exchange: Exchange) -> Usage | None:
    """The usage, unless it is a stand-in for figures that nobody took."""
    usage = exchange.usage
    if usage is None or usage.context > 0 or usage.input_tokens:
        return usage
    # A call that only resumes the provider's own code is free. Prose cannot be had for nothing.
    spoke = exchange.reply is not None and bool(exchange.reply.text)
    return None if (spoke or not usage.final) and not usage.output_tokens else usage


def _output(request_counter: RequestCounter, reply: Message) -> int:
    return sum(
        request_counter.block(block).size for block in reply.blocks if block.kind != "tool_result"
    )


def _server_results(request_counter: RequestCounter, reply: Message, usage: Usage) -> list[Piece]:
    """What server tools returned during the call, which the model then read."""
    blocks = [block for block in reply.blocks if block.on_server]
    if not blocks:
        return []
    names = {block.call_id: block.tool for block in blocks if block.kind == "tool_call"}
    pieces = []
    for block in blocks:
        if block.kind == "tool_result":
            piece = request_counter.block(block)
            piece.name = block.tool or names.get(block.call_id) or UNKNOWN_TOOL
            pieces.append(piece)
    if not usage.itemised:
        # The reported figure adds up passes that each read the request: one a call, and one more.
        calls = max(1, len(names))
        name = pieces[-1].name if pieces else next(iter(names.values()), UNKNOWN_TOOL)
        pieces.append(Piece("result", name, guessed=1 + usage.context * calls // (calls + 1)))
    return pieces

"""One window's exchanges turned into calls, each from the best source that it has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pytest_context.content import UNKNOWN_TOOL, Message, Prompt
from pytest_context.counting.pieces import Piece
from pytest_context.counting.projection import project
from pytest_context.counting.request_counter import Scale, keeps_thinking
from pytest_context.counting.running_totals import Hindsight, Tally
from pytest_context.counting.usage_split import Ledger
from pytest_context.exchange import Exchange, Usage
from pytest_context.trace import Call, Parts, Source


@dataclass(frozen=True, slots=True)
class Scales:
    """One model's scales, by purpose. For most counters they are all the same one."""

    counting: Scale
    splitting: Scale
    skimming: Scale
    projecting: Scale


class _Books:
    """What a window remembers about its calls to one model."""

    def __init__(self, scales: Scales, hindsight: Hindsight, *, keeps: bool, counts: bool) -> None:
        tally = partial(Tally, hindsight=hindsight, keeps_thinking=keeps)
        self.scale = scales.counting
        self.counting = tally(scales.counting)
        self.projecting = tally(scales.projecting)
        self.ledger = Ledger(
            tally(scales.splitting), tally(scales.skimming), hindsight, counts=counts
        )


class WindowMeter:
    """Weighs the exchanges of one window, which must come in order."""

    def __init__(self, scales: Callable[[str], Scales], *, counts: bool) -> None:
        self._scales = scales
        self._counts = counts
        self._hindsight = Hindsight()
        self._books: dict[tuple[str, bool], _Books] = {}

    def count(self, prompt: Prompt) -> tuple[Parts, Source]:
        """The counter's own figures."""
        parts, estimated = _counted(self._books_for(prompt).counting, prompt)
        return parts, "counted" if self._counts and not estimated else "estimated"

    def split(self, prompt: Prompt, context: int) -> Parts:
        return self._books_for(prompt).ledger.split(prompt, context)

    def weigh(self, exchange: Exchange) -> Call:
        prompt, usage = exchange.seen, _usable(exchange)
        books = self._books_for(prompt)
        if usage and usage.context > 0:
            parts, source = self._reported(exchange, usage, books)
            billed = max(0, usage.input_tokens + parts.total - usage.context)
        else:
            parts, source = self.count(prompt)
            billed = usage.input_tokens if usage else 0 if exchange.overflowed else parts.total
        if exchange.recorded:
            source = "projected"
        output = usage.output_tokens if usage else 0
        if reply := exchange.reply:
            if usage is None or not usage.final:
                output = max(output, _output(books.scale, reply))
            elif usage.thinking_tokens:
                self._hindsight.saw_reply(reply, usage.thinking_tokens)
        upper_bound = usage is not None and usage.upper_bound
        return Call(prompt.model, parts, billed, output, source, exchange, upper_bound)

    def _reported(self, exchange: Exchange, usage: Usage, books: _Books) -> tuple[Parts, Source]:
        prompt = exchange.recorded or exchange.seen
        recorded_books = self._books_for(prompt) if exchange.recorded else books
        passing = _server_results(books.scale, exchange.reply, usage) if exchange.reply else ()
        parts = recorded_books.ledger.split(prompt, usage.context, passing)
        if exchange.recorded:
            before = _counted(recorded_books.projecting, prompt)[0]
            parts = project(parts, before, _counted(books.projecting, exchange.seen)[0])
        return parts, "declared" if exchange.origin == "declared" else "reported"

    def _books_for(self, prompt: Prompt) -> _Books:
        model, keeps = key = prompt.model, keeps_thinking(prompt)
        books = self._books.get(key)
        if books is None:
            books = self._books[key] = _Books(
                self._scales(model), self._hindsight, keeps=keeps, counts=self._counts
            )
        return books


def _counted(tally: Tally, prompt: Prompt) -> tuple[Parts, bool]:
    fixed, sums = tally.fixed(prompt)[1], tally.sums(prompt.history)
    return fixed.parts(sums), fixed.estimated or sums.estimated


def _usable(exchange: Exchange) -> Usage | None:
    """The usage, unless it is a stand-in for figures that nobody took."""
    usage = exchange.usage
    if usage is None or usage.context > 0 or usage.input_tokens:
        return usage
    # A call that only resumes the provider's own code is free. Prose cannot be had for nothing.
    spoke = exchange.reply is not None and bool(exchange.reply.text)
    return None if (spoke or not usage.final) and not usage.output_tokens else usage


def _output(scale: Scale, reply: Message) -> int:
    return sum(scale.block(block).size for block in reply.blocks if block.kind != "tool_result")


def _server_results(scale: Scale, reply: Message, usage: Usage) -> list[Piece]:
    """What server tools returned during the call, which the model then read."""
    blocks = [block for block in reply.blocks if block.on_server]
    if not blocks:
        return []
    names = {block.call_id: block.tool for block in blocks if block.kind == "tool_call"}
    pieces = []
    for block in blocks:
        if block.kind == "tool_result":
            piece = scale.block(block)
            piece.name = block.tool or names.get(block.call_id) or UNKNOWN_TOOL
            pieces.append(piece)
    if usage.upper_bound:
        # The reported figure adds up passes that each read the request: one a call, and one more.
        calls = max(1, len(names))
        name = pieces[-1].name if pieces else next(iter(names.values()), UNKNOWN_TOOL)
        pieces.append(Piece("result", name, unseen=1 + usage.context * calls // (calls + 1)))
    return pieces

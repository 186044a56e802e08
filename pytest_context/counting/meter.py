"""The meter: a counter's figures for text, turned into weighed calls."""

from collections import Counter as Sums
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_context.content import Block, Prompt
from pytest_context.counting.estimate import Estimator
from pytest_context.exchange import Exchange
from pytest_context.hooks import Counter
from pytest_context.trace import Call, Parts, Source


class Meter:
    def __init__(self, counter: Counter, name: str) -> None:
        self.name = name
        self._counter = counter

    @property
    def notes(self) -> list[str]:
        """What the user must be told about these figures, such as a fallback to the estimate."""
        return []

    def text(self, text: str, model: str) -> int:
        """The tokens of a plain text."""
        return round(self._counter.count(text, model))

    def block(self, block: Block, model: str) -> int:
        """The tokens of one block of a message."""
        return self.text(block.text, model) + (50 if block.kind == "tool_call" else 0)

    def count(self, prompt: Prompt, body: Mapping[str, Any]) -> Parts:
        """The parts of a request that is not sent. `prompt` was read from the Messages `body`."""
        return self._parts(prompt, 1)

    def weigh(self, exchanges: Sequence[Exchange]) -> list[Call]:
        """One call for each of a window's exchanges, which are given in order."""
        return [self._call(exchange) for exchange in exchanges]

    def _call(self, exchange: Exchange) -> Call:
        prompt, usage = exchange.seen, exchange.usage
        parts = self._parts(prompt, 1)
        source: Source = "counted" if self._counter.source == "counted" else "estimated"
        if usage is None or not usage.context:
            blocks = exchange.reply.blocks if exchange.reply else ()
            output = sum(self.block(block, prompt.model) for block in blocks)
            billed = 0 if exchange.overflowed else parts.total
            return Call(prompt.model, parts, billed, output, source, exchange)
        context = usage.context
        source = "declared" if exchange.origin == "declared" else "reported"
        if exchange.recorded:
            context = max(1, context + parts.total - self._parts(exchange.recorded, 1).total)
            source = "projected"
        if prompt.partial and context >= parts.total:
            rest = context - parts.total
            parts = replace(parts, system=parts.system + rest, inferred=rest)
        else:
            parts = self._parts(prompt, context / parts.total)
            parts = replace(parts, history=parts.history + context - parts.total)
        billed = usage.input_tokens + context - usage.context
        return Call(
            prompt.model, parts, billed, usage.output_tokens, source, exchange, usage.upper_bound
        )

    def _parts(self, prompt: Prompt, scale: float) -> Parts:
        model = prompt.model
        tools = {t.name: int(scale * (7 + self.text(t.text, model))) for t in prompt.tools}
        results: Sums[str] = Sums()
        history, largest = 5 + 2 * prompt.history.length, (0, "")
        for block in prompt.history.blocks():
            if block.kind == "tool_result":
                size = int(scale * self.block(block, model))
                results[block.tool] += size
                largest = max(largest, (size, block.tool))
            else:
                history += self.block(block, model)
        return Parts(
            system=int(scale * sum(self.text(text, model) for text in prompt.system)),
            tools=sum(tools.values()) + (int(scale * 496) if tools else 0),
            history=int(scale * history),
            tool_results=results.total(),
            tools_by_name=tools,
            tool_results_by_name=dict(results),
            largest_tool_result=largest[0],
            _largest_result_tool=largest[1],
        )


def default_meter() -> Meter:
    """A meter on the offline estimate."""
    return Meter(Estimator(), "estimate")

"""Every figure that a limit can hold."""

from typing import NamedTuple


class Measure(NamedTuple):
    title: str
    description: str
    # The parts of the context among which a failure looks for the one to cut.
    parts: tuple[str, ...] = ("system", "tools", "history", "tool_results")


WINDOW_MEASURES = {
    "peak": Measure("peak context", "the context of any call"),
    "fixed": Measure(
        "fixed cost", "the system prompt plus the tool definitions", ("system", "tools")
    ),
    "system": Measure("system prompt", "the system prompt", ("system",)),
    "tools": Measure("tool definitions", "the tool definitions", ("tools",)),
    "history": Measure("history", "the messages, without tool results", ("history",)),
    "tool_results": Measure("tool results", "all the tool results in one call", ("tool_results",)),
    "largest_tool_result": Measure("largest tool result", "any one tool result", ("tool_results",)),
    "growth_per_turn": Measure(
        "growth per turn", "the mean rise in context from call to call", ("history", "tool_results")
    ),
}
MEASURES = {
    **WINDOW_MEASURES,
    "total": Measure("total spend", "input plus output, over all the calls"),
    "effective_input": Measure(
        "effective input", "the input, each token weighted by what the cache charges for it"
    ),
    "cost": Measure("cost", "dollars at list prices, from a cold cache"),
    "calls": Measure("model calls", "the number of calls"),
}

"""How large a measure may be, where a saved trace does not show all of a call.

The tokens that the provider reported, and that the trace's text does not explain, are `inferred`.
A limit holds only if it would hold with them in the part that it limits.

1. A call has neither counts nor its whole request: any measure of tokens may be of any size.
2. Its figures are the sum of an agent's calls: their number and their growth are unknown.
3. Its messages are left out or cut: the inferred tokens may be in any part.
4. Only its system prompt or its tools are left out: they may be in those. What is inferred beyond
   the least so far in the window may be in the messages too, since a text may be cut unmarked.

Example: a call reports 9,000 tokens, and shows a system prompt of 1,000 and no messages. Its tool
results are 0 to 8,000 tokens. A limit of 8,000 on them passes, and one of 5,000 fails.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_context.analysis.budget.measure_table import MEASURES, WINDOW_MEASURES
from pytest_context.checks import Check
from pytest_context.content import Missing
from pytest_context.trace import Call, Trace, Window, exchange_of
from pytest_context.wording import counted

REMEDY = (
    "Export the trace with each call's token counts, messages and tool definitions, uncut.\n"
    "With token counts alone, you can limit only peak, growth_per_turn, total, cost and calls."
)

_FIXED_PARTS = ("system", "tools", "fixed")
_MESSAGE_PARTS = ("history", "tool_results", "largest_tool_result")
# Those that rest on the split of a context into its parts.
SPLIT_MEASURES = (*_FIXED_PARTS, *_MESSAGE_PARTS)


class Range(NamedTuple):
    least: float
    most: float
    cause: str

    def doubt(self, measure: str, limit: str) -> str:
        size = f"may be up to {self.most:,} tokens" if self.most < math.inf else "not measured"
        return f"{MEASURES[measure].title} {size}, limit {limit}: {self.cause}"


def range_of(measure: str, trace: Trace, windows: list[Window]) -> Range | None:
    """None where the trace shows all that the measure depends on."""
    calls = [c for w in windows for c in w.calls] if measure in WINDOW_MEASURES else trace.calls
    gaps = [exchange_of(call).prompt.missing for call in calls]
    if measure != "calls" and (unsized := sum("size" in each for each in gaps)):
        cause = f"the file lacks full counts and the whole request for {counted(unsized, 'call')}"
        return Range(0, math.inf, cause)
    if measure in ("calls", "growth_per_turn") and any("calls" in each for each in gaps):
        return Range(0, math.inf, "the trace gives only the sum of an agent's calls")
    if measure not in SPLIT_MEASURES or not any(gaps):
        return None
    bounds = [each for window in windows for each in _bounds(measure, window)]
    least, most = (max(column) for column in zip(*bounds, strict=True))
    if least == most:
        return None
    unsure = counted(sum(low < high for low, high in bounds), "call")
    return Range(least, most, f"the trace does not show all that was read in {unsure}")


def _bounds(measure: str, window: Window) -> Iterator[tuple[int, int]]:
    """The least and the most that the measure can be, in each call."""
    steady = window.calls[0].parts.inferred
    for call in window.calls:
        missing, inferred = exchange_of(call).prompt.missing, call.parts.inferred
        shown = getattr(call.parts, measure)
        steady = min(steady, inferred)
        if not missing:
            yield shown, shown
        elif measure in _MESSAGE_PARTS:
            yield shown, shown + inferred - (0 if "messages" in missing else steady)
        elif measure == "tools":
            yield shown, shown + (inferred if "tools" in missing else 0)
        else:
            yield shown - (inferred if "messages" in missing else 0), shown


def check_shown(name: str, calls: Iterable[Call], needed: Missing) -> Check | None:
    """The failure of a check that rests on something that a saved trace does not show."""
    lacking = sum(needed in exchange_of(call).prompt.missing for call in calls)
    if not lacking:
        return None
    headline = f"not measured: the trace does not show the {needed} of {counted(lacking, 'call')}"
    return Check(name, "failed", headline, REMEDY)

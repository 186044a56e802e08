"""Where the HTML page opens a trace.

1. The turn is that of the failed check's `Place`. Without one, it is the turn whose changed blocks
   have gained the most, or else the largest.
2. The block is the one that the `Place` names. Otherwise it is in the parts that the `Place` names,
   and is the one that has gained the most, or else the largest that has text.

Example: `assert_within(system=100)` fails beside 80,000 tokens of results. The page opens at the
largest text of the system prompt.
"""

from collections.abc import Sequence

from pytest_context.analysis.budget.block_sizes import context_blocks
from pytest_context.checks import Place
from pytest_context.counting.meter import Meter
from pytest_context.explorer_data import BlockData, TurnBlocksData, WindowBlocksData
from pytest_context.trace import PART_NAMES, Window

_PARTS = {
    "system": "the system prompt",
    "tools": "the tools",
    "history": "the history",
    "tool_results": "the tool results",
}


def opening_turn(
    windows: Sequence[Window],
    described: Sequence[WindowBlocksData],
    blocks: Sequence[BlockData],
    place: Place | None,
) -> tuple[int, int]:
    ranks = {}
    for position, (window, data) in enumerate(zip(windows, described, strict=True)):
        for index, turn in enumerate(data["turns"]):
            call = window.calls[turn["number"] - 1]
            gain = sum(_gain(blocks[each]) for each in turn["blocks"])
            ranks[position, index] = bool(place and call == place.call), gain, call.context
    return max(ranks, key=ranks.__getitem__)


def opening_block(
    turn: TurnBlocksData, blocks: Sequence[BlockData], place: Place | None, meter: Meter
) -> int:
    """`place` is in this turn, or None."""
    named = set[int]()
    if place and place.subject:
        sized = enumerate(context_blocks(place.call, meter))
        named = {index for index, each in sized if each.subject == place.subject}

    def rank(index: int) -> tuple[bool, bool, int, bool, int]:
        block = blocks[turn["blocks"][index]]
        is_in_part = bool(place and block["part"] in place.parts)
        has_text = block["characters"] > 0
        return index in named, is_in_part, _gain(block), has_text, turn["tokens"][index]

    return max(range(len(turn["blocks"])), key=rank, default=0)


def subject_of(place: Place) -> str:
    """`the tools`, or `the context`."""
    is_whole = len(place.parts) in (0, len(PART_NAMES))
    return "the context" if is_whole else " and ".join(_PARTS[part] for part in place.parts)


def _gain(block: BlockData) -> int:
    """A block that has changed without growing counts a little."""
    return max(block["change"]["gain"], 1) if "change" in block else 0

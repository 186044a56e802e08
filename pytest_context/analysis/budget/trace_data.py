"""Traces block by block, as the plain data that the HTML page reads."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence

from pytest_context.analysis.budget.block_list import calls_by_result
from pytest_context.analysis.budget.block_sizes import SizedBlock, context_blocks, title_of
from pytest_context.analysis.budget.counterparts import Counterparts
from pytest_context.analysis.budget.grown_blocks import BlockChange
from pytest_context.analysis.budget.measures import worst_call
from pytest_context.analysis.budget.new_blocks import NewBlocks
from pytest_context.analysis.budget.opening import opening_block, opening_turn, subject_of
from pytest_context.analysis.budget.text_diff import short_diff
from pytest_context.checks import Place
from pytest_context.content import Block
from pytest_context.counting.meter import Meter
from pytest_context.explorer_data import (
    BlockChangeData,
    BlockData,
    TextKey,
    TraceData,
    TurnBlocksData,
    WindowBlocksData,
)
from pytest_context.trace import PART_NAMES, Call, Window, exchange_of
from pytest_context.wording import call_name, plain, printable_lines

# A window sends its history again at every turn, so its blocks grow with the square of its turns.
_MOST_BLOCKS_A_WINDOW = 50_000
# Several times what a page can hold. They bound one test's time and memory.
_MOST_BLOCKS, _MOST_CHARACTERS = 500_000, 50_000_000
_LONGEST_TEXT = 10_000_000
_MOST_ADDITIONS = 20
_PART_OF_SLOT = {
    "system": "system",
    "tool": "tools",
    "tool_prompt": "tools",
    "result": "tool_results",
}


class TraceDescriber:
    """Describes the traces of one test, and keeps each of their texts once."""

    def __init__(self, meter: Meter, *, store_text: bool) -> None:
        self.meter, self.store_text = meter, store_text
        self.texts: dict[TextKey, str] = {}
        self._keys: dict[str, TextKey] = {"": ""}
        self._blocks = self._characters = 0

    def text(self, text: str) -> TextKey:
        if not self.store_text:
            return ""
        if text not in self._keys:
            shown = printable_lines(text)[:_LONGEST_TEXT]
            key = self._keys[text] = hashlib.sha256(shown.encode()).hexdigest()[:16]
            self.texts[key] = shown
            self._characters += len(shown)
        return self._keys[text]

    def describe(
        self,
        windows: Iterable[Window],
        counterparts: Iterable[Counterparts] = (),
        place: Place | None = None,
    ) -> TraceData | None:
        """None if there is no call, or this describer is full. It opens at `place`."""
        windows = [window for window in windows if window.calls]
        if not windows or self._blocks > _MOST_BLOCKS or self._characters > _MOST_CHARACTERS:
            return None
        # A check has built a trace of its own, whose windows are other objects with equal calls.
        held_to = {window.calls[0]: each for each in counterparts for window in each.windows}
        table = _BlockTable(self)
        place = place if place and any(place.call in each.calls for each in windows) else None
        wanted = place.call if place else None
        described = [
            _describe_window(each, NewBlocks(each, held_to.get(each.calls[0])), table, wanted)
            for each in windows
        ]
        self._blocks += sum(len(turn["blocks"]) for each in described for turn in each["turns"])
        window, turn = opening_turn(windows, described, table.blocks, place)
        block = opening_block(described[window]["turns"][turn], table.blocks, place, self.meter)
        return {
            "blocks": table.blocks,
            "windows": described,
            "opening": [window, turn, block],
            "failure_about": subject_of(place) if place else "",
        }


class _BlockTable:
    """The distinct blocks of one trace."""

    def __init__(self, describer: TraceDescriber) -> None:
        self.meter = describer.meter
        self.blocks: list[BlockData] = []
        self._describer = describer
        self._positions: dict[object, int] = {}

    def add_context(
        self, call: Call, blocks: Sequence[SizedBlock], changes: Iterable[BlockChange | None]
    ) -> Iterator[int]:
        asked_by = calls_by_result(exchange_of(call).seen)
        for block, change in zip(blocks, changes, strict=True):
            part = _PART_OF_SLOT.get(block.piece.slot, "history")
            if not isinstance(subject := block.subject, Block):
                yield self._add(part, block.title, block.text, "", None, change)
                continue
            tool_call = asked_by.get(id(subject))
            yield self._add(part, subject, subject.text, block.place, tool_call, change)

    def add_reply(self, block: Block) -> int:
        return self._add("reply", block, block.text, "", None)

    def _add(
        self,
        part: str,
        subject: Block | str,
        text: str,
        place: str,
        call: Block | None,
        change: BlockChange | None = None,
    ) -> int:
        key = part, subject, text, place, call, change and (change.kind, change.note, change.gain)
        if key not in self._positions:
            self._positions[key] = len(self.blocks)
            data: BlockData = {
                "part": part,
                "group": plain(subject.tool)
                if isinstance(subject, Block) and part == "tool_results"
                else "",
                "title": plain(self._title(subject, place, call)),
                "place": plain(place),
                "text": self._describer.text(text),
                "characters": len(text),
            }
            if change:
                data["change"] = self._describe_change(change)
            self.blocks.append(data)
        return self._positions[key]

    def _title(self, subject: Block | str, place: str, call: Block | None) -> str:
        if isinstance(subject, str):
            return subject.replace("`", "")
        title = title_of(subject)
        if subject.kind == "text" and place:
            return f"{place.partition(', ')[2]} {title}"
        call = subject if subject.kind == "tool_call" else call
        is_named = call and self._describer.store_text
        name = call_name(subject.tool, call.text) if call and is_named else subject.tool
        return title.replace(f"`{subject.tool}`", name, 1)

    def _describe_change(self, change: BlockChange) -> BlockChangeData:
        text = self._describer.text
        added = filter(None, (passage.added.strip() for passage in change.passages))
        return {
            "kind": change.kind,
            "note": change.note,
            "gain": change.gain,
            "diff": text(short_diff("", change.passages).partition("\n")[2]),
            "added": list(filter(None, map(text, added)))[:_MOST_ADDITIONS],
        }


def _describe_window(
    window: Window, new_blocks: NewBlocks, table: _BlockTable, opening: Call | None
) -> WindowBlocksData:
    return {
        "name": plain(window.name),
        "parent": plain(window.parent.name) if window.parent else None,
        "model": plain(window.calls[-1].model),
        "turn_count": len(window.calls),
        "turns": [
            _describe_turn(index + 1, window.calls[index], new_blocks, table)
            for index in _kept_turns(window, opening)
        ],
        "compared_with": new_blocks.compared_with,
        "notes": new_blocks.notes,
    }


def _kept_turns(window: Window, opening: Call | None) -> list[int]:
    """All, if their blocks allow. Otherwise every n-th, the peak, the last and `opening`."""
    calls = window.calls
    prompts = [exchange_of(call).seen for call in calls]
    longest = max(prompts, key=lambda prompt: prompt.history.length)
    per_message = len(longest.history.blocks()) / max(longest.history.length, 1)
    blocks = sum(len(p.declared_tools) + p.history.length * per_message for p in prompts)
    step = max(1, math.ceil(blocks / _MOST_BLOCKS_A_WINDOW))
    wanted = {worst_call(window, "peak"), calls[-1], opening}
    return [index for index, call in enumerate(calls) if index % step == 0 or call in wanted]


def _describe_turn(
    number: int, call: Call, new_blocks: NewBlocks, table: _BlockTable
) -> TurnBlocksData:
    blocks = context_blocks(call, table.meter)
    return {
        "number": number,
        "parts": [getattr(call.parts, name) for name in PART_NAMES],
        "source": call.source,
        "upper_bound": call.upper_bound,
        "cache_read": call.cache_read,
        "output_tokens": call.output_tokens,
        "blocks": list(table.add_context(call, blocks, new_blocks.of(call, blocks))),
        "tokens": [block.tokens for block in blocks],
        "reply": [table.add_reply(block) for block in exchange_of(call).reply_blocks],
    }

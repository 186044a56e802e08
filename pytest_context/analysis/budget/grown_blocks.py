"""Which messages account for a window's growth, where only a baseline's figures say what it held.

Each source of `contents` is judged in the call that has the most of its part. A source counts only
if it has more media, or has grown by a tenth and 200 characters. The first rule that fits marks
a block.

1. `new`: the baseline had no block of that source.
2. `repeated`: it is mostly a copy, and there are more copies than there were.
3. `probably larger`: the mean size has risen by a tenth, and it is among the largest blocks, as few
   as account for that rise.
4. `extra`: it comes after as many blocks, or as many media, as the baseline had.

Example: `read` had four results of 1,000 characters. It has five, and the second is 9,000. That one
is `probably larger`, and the fifth is `extra`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pytest_context.analysis.budget.contents import RESULT, with_copies
from pytest_context.analysis.budget.measures import worst_call
from pytest_context.analysis.budget.text_diff import Passage
from pytest_context.content import Block, Json
from pytest_context.explorer_data import ChangeKind
from pytest_context.trace import Window, exchange_of
from pytest_context.wording import counted

# A block, and which of the equal ones in a request it is, from 1.
Occurrence: TypeAlias = tuple[Block, int]

# A baseline's sizes have two digits, so a smaller rise may be only rounding.
_RISE, _SLACK = 1.1, 200
_MOST_OF_THE_RISE = 0.9


@dataclass(frozen=True, eq=False)
class BlockChange:
    kind: ChangeKind
    note: str
    # In characters.
    gain: int = 0
    passages: Sequence[Passage] = ()

    @classmethod
    def of_passages(cls, note: str, passages: Sequence[Passage]) -> BlockChange:
        return cls("changed", note, sum(passage.gain for passage in passages), passages)


class _Held(NamedTuple):
    occurrence: Occurrence
    size: int
    media: int
    is_copy: bool


def grown_blocks(window: Window, old_sources: Json) -> dict[Occurrence, BlockChange]:
    changes: dict[Occurrence, BlockChange] = {}
    for source, blocks in _fullest(window).items():
        was: Counter[str] = Counter(old_sources.get(source, {}))
        has_grown = sum(each.size for each in blocks) > _RISE * was["characters"] + _SLACK
        if has_grown or sum(each.media for each in blocks) > was["media"]:
            for each, change in _changes(blocks, was):
                changes.setdefault(each.occurrence, change)
    return changes


def _fullest(window: Window) -> dict[str, list[_Held]]:
    held = defaultdict(list)
    for part in ("history", "tool_results"):
        seen: Counter[Block] = Counter()
        for source, block, copied in with_copies(exchange_of(worst_call(window, part)).seen):
            if source != "system" and source.startswith(RESULT) == (part == "tool_results"):
                seen[block] += 1
                size, is_copy = len(block.text), 2 * len(copied) > len(block.text)
                size += block.encrypted_chars
                held[source].append(_Held((block, seen[block]), size, len(block.media), is_copy))
    return held


def _changes(blocks: Sequence[_Held], was: Counter[str]) -> Iterator[tuple[_Held, BlockChange]]:
    if not was["held"]:
        for each in blocks:
            yield each, BlockChange("new", "The baseline had no block of this kind.", each.size)
        return
    copies = [each for each in blocks if each.is_copy]
    if len(copies) > was["copies"]:
        note = "Most of this text is already in the request. The baseline had fewer such copies."
        for each in copies:
            yield each, BlockChange("repeated", note, each.size)
        blocks = [each for each in blocks if not each.is_copy]
    yield from _larger(blocks, was["characters"] / was["held"])
    note = f"The baseline had at most {counted(was['held'], 'block')} of this kind."
    for each in blocks[was["held"] :]:
        yield each, BlockChange("extra", note, each.size)
    media = 0
    for each in blocks:
        media += each.media
        if each.media and media > was["media"]:
            yield each, BlockChange("extra", "The baseline had fewer images and documents here.")


def _larger(blocks: Sequence[_Held], old_mean: float) -> Iterator[tuple[_Held, BlockChange]]:
    total = sum(each.size for each in blocks)
    if total <= _RISE * old_mean * len(blocks):
        return
    note = (
        f"Blocks of this kind average {total // len(blocks):,} characters, against about "
        f"{old_mean:,.0f} in the baseline, which does not keep their text."
    )
    unexplained = _MOST_OF_THE_RISE * (total - old_mean * len(blocks))
    for each in sorted(blocks, key=lambda each: -each.size):
        if unexplained <= 0:
            return
        unexplained -= each.size - old_mean
        yield each, BlockChange("probably larger", note, round(each.size - old_mean))

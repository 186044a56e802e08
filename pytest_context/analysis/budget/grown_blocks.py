"""Which messages account for a window's growth, by the sizes that its baseline keeps.

Only the sources that have grown count: by a tenth and 200 characters, or by any image or document.
Otherwise a live model's new wording would mark every block. The first rule that fits marks a block.

1. `repeated`: it is mostly a copy, and there are more copies than there were.
2. `new`: the baseline's `block_list` does not have it.
3. `larger`: it has grown by a tenth and 20 characters.
4. `kept`: the last request holds that much more of it, since it is not dropped or cleared.

Example: `read` returned 9,000 characters for `id="a"` and 1,000 for `id="b"`. It returns 9,000 and
5,000, and then 1,000 for `id="c"`. The second result is `larger`, and the third is `new`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_context.analysis.budget.block_list import (
    MOST_BLOCKS,
    Occurrence,
    Sizes,
    list_blocks,
    size_of,
)
from pytest_context.analysis.budget.contents import with_copies
from pytest_context.analysis.budget.counterparts import Counterparts
from pytest_context.analysis.budget.measures import worst_call
from pytest_context.analysis.budget.text_diff import Passage
from pytest_context.content import Block
from pytest_context.explorer_data import ChangeKind
from pytest_context.trace import Window, exchange_of

# A baseline's sizes have two digits, so a smaller rise may be only rounding.
_RISE = 1.1
_SLACK_OF_A_SOURCE, _SLACK_OF_A_BLOCK = 200, 20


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


def grown_blocks(window: Window, each: Counterparts) -> dict[Occurrence, BlockChange]:
    stored = each.old_blocks
    if not stored:
        return {}
    grown = _risen(each, "media") | _risen(each, "characters", _RISE, _SLACK_OF_A_SOURCE)
    # A list that is full has left out the smaller blocks.
    is_full = len(stored) >= MOST_BLOCKS
    unlisted = _RISE * min(sizes.largest for sizes in stored.values()) if is_full else 0
    changes: dict[Occurrence, BlockChange] = {}
    for key, listed in list_blocks(window).items():
        for occurrence, size in listed.forms.items() if listed.source in grown else ():
            if key in stored:
                change = _growth(occurrence[0], size, listed.sizes, stored[key])
            elif size > unlisted:
                note = "Neither the baseline's largest request nor its last had this block."
                change = BlockChange("new", note, size)
            else:
                change = None
            changes |= {occurrence: change} if change else {}
    return changes | dict(_copies(window, grown & _risen(each, "copies")))


def _risen(each: Counterparts, figure: str, factor: float = 1, slack: int = 0) -> set[str]:
    old, new = (side["contents"]["sources"] for side in (each.before, each.after))
    return {
        source
        for source, now in new.items()
        if now.get(figure, 0) > factor * old.get(source, {}).get(figure, 0) + slack
    }


def _growth(block: Block, size: int, now: Sizes, was: Sizes) -> BlockChange | None:
    if size > _RISE * was.largest + _SLACK_OF_A_BLOCK:
        had = "less text, or fewer images" if block.media else f"about {was.largest:,} characters"
        return BlockChange("larger", f"In the baseline it had {had}.", size - was.largest)
    if size == now.last > _RISE * was.last + _SLACK_OF_A_BLOCK:
        fate = f"been cut to about {was.last:,} characters" if was.last else "been dropped"
        note = f"In the baseline it had {fate} by the last turn. Here it stays."
        return BlockChange("kept", note, size - was.last)
    return None


def _copies(window: Window, sources: set[str]) -> Iterator[tuple[Occurrence, BlockChange]]:
    note = "Most of this text is already in the request. The baseline had fewer such copies."
    for part in ("history", "tool_results") if sources else ():
        seen: Counter[Block] = Counter()
        for source, block, copied in with_copies(exchange_of(worst_call(window, part)).seen):
            if source != "system":
                seen[block] += 1
                if source in sources and 2 * len(copied) > len(block.text):
                    yield (block, seen[block]), BlockChange("repeated", note, size_of(block))

"""A window's messages as a baseline lists them: a hash and a size for each block, and no text.

The list covers three requests: the last, and those with the most history and the most results.
Of each it takes the 300 largest blocks.

A tool's call and its result are known by the call's arguments, and any other block by its opening.
So a result keeps its hash when its text changes. Sizes are in characters, to two digits.

Example: `5d41a2:4000` is a block of 4,000 characters. `5d41a2:4000:0` is one that had gone by the
last request.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from heapq import nlargest
from typing import NamedTuple, TypeAlias
from zlib import crc32

from pytest_context.analysis.budget.contents import blocks_by_source, two_digits
from pytest_context.analysis.budget.likeness import steady
from pytest_context.analysis.budget.measures import worst_call
from pytest_context.content import Block, Prompt, answered_calls
from pytest_context.trace import Window, exchange_of

# A block, and which of the equal ones in a request it is, from 1.
Occurrence: TypeAlias = tuple[Block, int]

MOST_BLOCKS = 300
_ARGUMENTS, _OPENING = 200, 40
# What an image or a document counts as, so that one which is added makes its block larger.
_CHARACTERS_FOR_MEDIA = 4_000


class Sizes(NamedTuple):
    largest: int
    # In the window's last request.
    last: int


_UNSEEN = Sizes(0, 0)


@dataclass
class Listed:
    source: str
    sizes: Sizes = _UNSEEN
    # Each form that it has had, such as a result before and after it was cleared.
    forms: dict[Occurrence, int] = field(default_factory=dict)


def list_blocks(window: Window) -> dict[str, Listed]:
    fullest = [worst_call(window, part) for part in ("history", "tool_results")]
    steady_once = cache(steady)
    listed: dict[str, Listed] = {}
    for call in dict.fromkeys([*fullest, window.calls[-1]]):
        namesakes: Counter[tuple[str, str]] = Counter()
        for source, occurrence, name, length in _largest(exchange_of(call).seen):
            # Twice as much is blanked as is kept, so that no id is cut in two.
            known_by = source, steady_once(name[: 2 * length])[:length]
            namesakes[known_by] += 1
            key = crc32(ascii((*known_by, namesakes[known_by])).encode()) % 0x1000000
            entry, size = listed.setdefault(f"{key:06x}", Listed(source)), size_of(occurrence[0])
            entry.forms[occurrence] = size
            entry.sizes = Sizes(
                max(entry.sizes.largest, size), size if call == window.calls[-1] else 0
            )
    return listed


def size_of(block: Block) -> int:
    return len(block.text) + block.encrypted_chars + _CHARACTERS_FOR_MEDIA * len(block.media)


def calls_by_result(prompt: Prompt) -> dict[int, Block]:
    """By the `id` of each result, since two equal results may answer different calls."""
    return {id(result): call for call, result in answered_calls(prompt.history.messages())}


def _largest(prompt: Prompt) -> Iterator[tuple[str, Occurrence, str, int]]:
    """Each block's source, the block, the text that it is known by, and how much of that counts."""
    asked_by = calls_by_result(prompt)
    seen: Counter[Block] = Counter()
    blocks = []
    for source, block in blocks_by_source(prompt):
        if source != "system":
            seen[block] += 1
            blocks.append((source, block, seen[block]))
    for place in sorted(nlargest(MOST_BLOCKS, range(len(blocks)), lambda i: size_of(blocks[i][1]))):
        source, block, copy = blocks[place]
        named_by = asked_by.get(id(block), block)
        length = _ARGUMENTS if named_by.kind == "tool_call" else _OPENING
        yield source, (block, copy), named_by.text, length


def as_stored(listed: dict[str, Listed]) -> str:
    """On one line, in an order that does not depend on that of parallel calls."""
    rounded = ((key, dict.fromkeys(map(two_digits, each.sizes))) for key, each in listed.items())
    return " ".join(sorted(":".join([key, *map(str, sizes)]) for key, sizes in rounded))


def from_stored(lines: Iterable[str]) -> dict[str, Sizes]:
    """The lines of several windows give each block at its largest."""
    sizes: dict[str, Sizes] = {}
    for key, *numbers in (entry.split(":") for line in lines for entry in line.split()):
        known = sizes.get(key, _UNSEEN)
        sizes[key] = Sizes(max(known.largest, int(numbers[0])), max(known.last, int(numbers[-1])))
    return sizes

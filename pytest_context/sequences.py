"""What two texts or lists have in common at their ends."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq


def common_start(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items the two share at their start."""
    return sum(takewhile(bool, map(eq, old, new)))


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items the two share at their start, and then at their end."""
    start = common_start(old, new)
    return start, common_start(old[start:][::-1], new[start:][::-1])

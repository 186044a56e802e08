"""What texts or lists have in common at their ends."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from operator import eq, is_


def common_start(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items the two share at their start."""
    return sum(takewhile(bool, map(eq, old, new)))


def start_of_all(texts: Collection[str]) -> int:
    """How many characters all of the texts share at their start."""
    return common_start(min(texts), max(texts))


def identical_start(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items at their start are the very same objects."""
    return sum(takewhile(bool, map(is_, old, new)))


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items the two share at their start, and then at their end."""
    start = common_start(old, new)
    return start, common_start(old[start:][::-1], new[start:][::-1])

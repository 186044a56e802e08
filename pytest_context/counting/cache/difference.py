"""The first place at which a cache finds a request to differ from an earlier one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_context.content import Block, History
from pytest_context.counting.cache.prefixes import MESSAGES, SYSTEM, TOOLS, Position, Prefixes
from pytest_context.sequences import common_start


@dataclass(frozen=True)
class Difference:
    kind: Literal["model", "key", "setting", "tools", "system", "message"]
    # The tokens before it.
    shared: int
    # The name of the setting, or the number of the message.
    place: str = ""
    old: str = ""
    new: str = ""
    # For a message: the block that now stands there, if any does.
    block: Block | None = None

    @property
    def offset(self) -> int:
        """The first character at which the two texts differ."""
        return common_start(self.old, self.new)


def first_difference(earlier: Prefixes, later: Prefixes) -> Difference | None:
    """None if one request is the start of the other."""
    if earlier.call.model != later.call.model:
        return Difference("model", 0, old=earlier.call.model, new=later.call.model)
    if earlier.caching.key != later.caching.key:
        return Difference("key", 0)
    old_tools, new_tools = ([t.text for t in each.caching.tools] for each in (earlier, later))
    return (
        _in_settings(earlier, later, Position(TOOLS, 0))
        or _in_texts("tools", old_tools, new_tools, later)
        or _in_settings(earlier, later, Position(SYSTEM, 0))
        or _in_texts("system", earlier.prompt.system, later.prompt.system, later)
        or _in_settings(earlier, later, Position(SYSTEM, len(later.prompt.system)), MESSAGES)
        or _in_messages(earlier.history, later)
    )


def _in_settings(
    earlier: Prefixes, later: Prefixes, before: Position, section: int | None = None
) -> Difference | None:
    section = before.section if section is None else section
    for name, now in later.settings[section].items():
        if (was := earlier.settings[section].get(name, now)) != now:
            return Difference("setting", later.size(before), name, was, now)
    return None


def _in_texts(
    kind: Literal["tools", "system"], old: Sequence[str], new: Sequence[str], later: Prefixes
) -> Difference | None:
    if old == new:
        return None
    same, section = common_start(old, new), TOOLS if kind == "tools" else SYSTEM
    was, now = "".join(old[same : same + 1]), "".join(new[same : same + 1])
    shared = _size_within(later, Position(section, same), Position(section, same + 1), was, now)
    return Difference(kind, shared, old=was, new=now)


def _in_messages(earlier: History, later: Prefixes) -> Difference | None:
    steps = _parting(earlier, later.history)
    if steps is None:
        return None
    old, new = (step.message.blocks for step in steps)
    step, same = steps[1], common_start(old, new)
    if same == len(old) < len(new) and steps[0] is earlier:
        # Blocks have only been added to the last message.
        return None
    was, now = (blocks[same].text if same < len(blocks) else "" for blocks in (old, new))
    start, end = (Position(MESSAGES, step.length, count, step) for count in (same, same + 1))
    shared = _size_within(later, start, end, was, now)
    return Difference("message", shared, f"{step.length:,}", was, now, next(iter(new[same:]), None))


def _parting(one: History, other: History) -> tuple[History, History] | None:
    """The first step of each that the other does not have."""
    while one.length > other.length and one.previous:
        one = one.previous
    while other.length > one.length and other.previous:
        other = other.previous
    while one.previous is not other.previous and one.previous and other.previous:
        one, other = one.previous, other.previous
    return None if one is other or not one.length else (one, other)


def _size_within(later: Prefixes, start: Position, end: Position, old: str, new: str) -> int:
    low, high = later.size(start), later.size(end)
    return low + (high - low) * common_start(old, new) // max(len(new), 1)

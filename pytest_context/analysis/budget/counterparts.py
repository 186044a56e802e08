"""The two sides of a comparison of windows, and what explains a difference between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pytest_context.checks import Place
from pytest_context.content import Json
from pytest_context.trace import Window

if TYPE_CHECKING:
    from pytest_context.analysis.budget.block_list import Sizes


@dataclass(frozen=True)
class Counterparts:
    """Windows of this run, and the stored entries that they are held to. Each side's worst case."""

    title: str
    before: Json
    after: Json
    # The keys of the stored entries. There are none for windows that the baseline does not know.
    keys: Sequence[str] = ()
    windows: Sequence[Window] = ()
    # True for a window of a new role, which is held to the largest old one.
    is_new: bool = False
    # The first words of what it was told, where others have its title.
    told: str = ""
    # Each side's system prompts and tool definitions, as a baseline stores them.
    old_texts: Json = field(default_factory=dict)
    new_texts: Json = field(default_factory=dict)
    # The old windows themselves, where two traces are compared.
    old_windows: Sequence[Window] = ()
    # True if the run has fewer windows than it had.
    has_lost_windows: bool = False
    # The blocks of the stored entries, by their hashes.
    old_blocks: Mapping[str, Sizes] = field(default_factory=dict)


@dataclass(frozen=True)
class Cause:
    """Why a figure has moved. `phrase` ends a headline, and `text` shows what changed."""

    phrase: str = ""
    text: str = ""
    # Given only where the evidence points to one remedy.
    advice: str = ""
    # The phrase without what differs from test to test, if that is not the phrase itself.
    gist: str = ""
    # True if it concerns the window as a whole, and so its peak.
    is_of_window: bool = False
    place: Place | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        """Equal in all the tests that one change fails."""
        return self.gist or self.phrase


def worst_case(entries: Sequence[Mapping[str, Any]]) -> Json:
    """Each figure at its highest, at any depth."""
    values = defaultdict(list)
    for entry in entries:
        for key, value in entry.items():
            values[key].append(value)
    return {
        key: worst_case(found) if isinstance(found[0], dict) else max(found)
        for key, found in values.items()
    }

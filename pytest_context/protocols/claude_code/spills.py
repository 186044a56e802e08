"""Tool results that Claude Code found too large, and replaced with a short note about a file."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from pytest_context.content import Block, Prompt
from pytest_context.wording import plain

_NOTE = re.compile(
    r"""
    Error:\ result\ \( (?P<characters>\d[\d,]{0,14}) \ characters [^)\n]{0,60} \)
        \ exceeds\ maximum\ allowed\ tokens
  | <persisted-output>\s* Output\ too\ large\ \( (?P<size>\d{1,9}(\.\d+)?) \ ? (?P<unit>[KMG])B \)
    """,
    re.VERBOSE,
)
# The text is gone, so no counter can do better.
_CHARACTERS_PER_TOKEN = 4


class Spill(NamedTuple):
    characters: int
    tool: str

    @property
    def tokens(self) -> int:
        return self.characters // _CHARACTERS_PER_TOKEN

    @property
    def phrase(self) -> str:
        return (
            f"`{plain(self.tool)}` returned {self.characters:,} characters, an estimated "
            f"{self.tokens:,} tokens, which Claude Code saved to a file and did not send"
        )


class SpillNotes:
    """A warning for each tool whose result was saved to a file, with the largest such result."""

    def __init__(self) -> None:
        self._largest: dict[str, Spill] = {}

    def review(self, prompt: Prompt) -> None:
        """Only the latest turn, since an earlier request held the others."""
        messages = (step.message for step in prompt.history.backwards()) if prompt.caching else ()
        latest = takewhile(lambda message: message.role != "assistant", messages)
        for spill in spills_in(block for message in latest for block in message.blocks):
            self._largest[spill.tool] = max(spill, self._largest.get(spill.tool, spill))

    @property
    def notes(self) -> list[str]:
        held = "It counts in tool_results and largest_tool_result, and in no other figure"
        return [f"{spill.phrase}. {held}" for spill in list(self._largest.values())]


def spills_in(blocks: Iterable[Block]) -> list[Spill]:
    notes = ((_NOTE.match(b.text), b.tool) for b in blocks if b.kind == "tool_result")
    return [Spill(_characters(note), tool) for note, tool in notes if note]


def _characters(note: re.Match[str]) -> int:
    if note["characters"]:
        return int(note["characters"].replace(",", ""))
    return round(float(note["size"]) * (1 << 10 * " KMG".index(note["unit"])))

"""The two controls: filler that has length and says nothing."""

from collections.abc import Iterator
from itertools import count

from pytest_context.sweeps.document import Document
from pytest_context.sweeps.fillers.base import Filler
from pytest_context.sweeps.fillers.prose import SCENES, Dice, paragraph

# Tokenizers fold a run of one character into very few tokens, so the characters alternate.
_GAPS = (" \t", " \n", "\t\n", "  \t", "  \n")
_GAPS_PER_DOCUMENT = 100


class Neutral(Filler):
    name = "neutral"

    def _order(self, seed: int) -> Iterator[Document]:
        dice = Dice(self.name, seed)
        for number in count(1):
            yield Document(f"note-{number}", paragraph(dice.pick(SCENES), dice))


class Blank(Filler):
    name = "blank"

    def _order(self, seed: int) -> Iterator[Document]:
        dice = Dice(self.name, seed)
        for number in count(1):
            gaps = (dice.pick(_GAPS) for _ in range(_GAPS_PER_DOCUMENT))
            yield Document(f"blank-{number}", "".join(gaps))

"""The pieces of a context, and how a known total is shared among them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pytest_context.content import Block
from pytest_context.trace import Parts

# "thinking" is history that the model forgets when the user next speaks.
Slot: TypeAlias = Literal[
    "system", "tool_prompt", "tool", "request", "history", "thinking", "result"
]

_TEXT, _FRAME, _GUESSED, _REPORTED = range(4)


@dataclass(slots=True)
class Piece:
    """Tokens, by how well they are known. `name` is the tool's, for a tool or a result."""

    slot: Slot
    name: str = ""
    text: int = 0
    frame: int = 0
    # A guess at what we cannot read.
    guessed: int = 0
    # What the provider has already told us.
    reported: int = 0
    # The counter could only estimate the text.
    estimated: bool = False
    block: Block | None = None

    @property
    def size(self) -> int:
        return self.text + self.frame + self.guessed + self.reported


def share(total: int, pieces: Sequence[Piece], text_error: float) -> list[int]:
    """Whole figures for the pieces that add up to `total`, the least certain adjusted first.

    `text_error` is how far off the text may be before the framing is suspected too.
    """
    if not pieces:
        return []
    text = frame = guessed = reported = 0
    for piece in pieces:
        text += piece.text
        frame += piece.frame
        guessed += piece.guessed
        reported += piece.reported
    if not text + frame + guessed + reported:
        return [0] * (len(pieces) - 1) + [total]
    per_text, per_frame, per_guessed, per_reported = _factors(
        total, (text, frame, guessed, reported), text_error
    )
    figures, reached, given = [], 0.0, 0
    for piece in pieces:
        reached += piece.text * per_text + piece.frame * per_frame
        reached += piece.guessed * per_guessed + piece.reported * per_reported
        figures.append(round(reached) - given)
        given += figures[-1]
    return figures


def _factors(total: int, sizes: tuple[int, ...], text_error: float) -> list[float]:
    """What to multiply each of the four by. `leeway` is which is adjusted, in turn, and how far."""
    text, frame, guessed, reported = sizes
    leeway: tuple[tuple[int, float], ...]
    rest: float = total - sum(sizes)
    near = text * text_error
    if rest >= 0:
        leeway = ((_GUESSED, rest), (_TEXT, near), (_FRAME, frame))
        leeway += ((_TEXT, rest), (_FRAME, rest), (_REPORTED, rest))
    else:
        leeway = ((_GUESSED, guessed), (_TEXT, near), (_FRAME, frame))
        leeway += ((_TEXT, text - near), (_REPORTED, reported))
    factors = [1.0] * 4
    for index, most in leeway:
        if sizes[index]:
            change = min(rest, most) if rest >= 0 else max(rest, -most)
            factors[index] += change / sizes[index]
            rest -= change
            if not rest:
                break
    return factors


def moved(figure: int, before: int, after: int) -> int:
    """A reported `figure` for something counted at `before`, now that it counts as `after`."""
    if after >= before:
        return figure + after - before
    # A counter that runs high must not take away more than was there.
    return max(figure + after - before, round(figure * after / before)) if after else 0


@dataclass(slots=True)
class Sums:
    """The figures of a list of messages. Never changed once made, so they can be shared."""

    history: int = 0
    thinking: int = 0
    results: Mapping[str, int] = field(default_factory=dict)
    largest: int = 0
    largest_tool: str = ""
    estimated: bool = False

    @property
    def total(self) -> int:
        return self.history + self.thinking + sum(self.results.values())

    def plus(self, weighed: Iterable[tuple[Piece, int]]) -> "Sums":
        history, thinking = self.history, self.thinking
        largest, largest_tool, estimated = self.largest, self.largest_tool, self.estimated
        results = dict(self.results)
        for piece, figure in weighed:
            estimated = estimated or piece.estimated
            if piece.slot == "result":
                results[piece.name] = results.get(piece.name, 0) + figure
                if piece.block and (figure > largest or not largest_tool):
                    largest, largest_tool = figure, piece.name
            elif piece.slot == "thinking":
                thinking += figure
            else:
                history += figure
        return Sums(history, thinking, results, largest, largest_tool, estimated)


class Fixed:
    """The figures of everything in a request but its messages."""

    __slots__ = ("by_name", "estimated", "request", "system", "tools", "total")

    def __init__(self, weighed: Iterable[tuple[Piece, int]]) -> None:
        self.system = self.tools = self.request = 0
        self.by_name: dict[str, int] = {}
        self.estimated = False
        for piece, figure in weighed:
            self.estimated = self.estimated or piece.estimated
            if piece.slot == "system":
                self.system += figure
            elif piece.slot == "request":
                self.request += figure
            else:
                self.tools += figure
            if piece.slot == "tool":
                self.by_name[piece.name] = self.by_name.get(piece.name, 0) + figure
        self.total = self.system + self.tools + self.request

    def parts(self, sums: Sums, inferred: int = 0) -> Parts:
        return Parts(
            self.system + inferred,
            self.tools,
            self.request + sums.history + sums.thinking,
            sum(sums.results.values()),
            self.by_name,
            sums.results,
            sums.largest,
            inferred,
            sums.largest_tool,
        )


def as_counted(pieces: Iterable[Piece]) -> list[tuple[Piece, int]]:
    return [(piece, piece.size) for piece in pieces]

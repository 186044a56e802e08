"""Running sums of a window's messages, as a counter sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_context.content import Block, History, Media, Message, Prompt
from pytest_context.counting.pieces import Fixed, Piece, Sums, as_counted, moved
from pytest_context.counting.request_counter import COUNTED_SETTINGS, RequestCounter

_NOTHING = Sums()


class KnownSizes:
    """What a window's own calls have shown about blocks that we cannot read."""

    def __init__(self) -> None:
        self._thinking: dict[tuple[Block, str], int] = {}
        # For the media of a block: our guess at their size, and the figure that they were given.
        self._media: dict[tuple[Media, ...], tuple[int, int]] = {}

    def saw_reply(self, reply: Message, thinking_tokens: int) -> None:
        # A reply states one figure for all of its thinking blocks.
        for block in reply.blocks:
            if block.kind == "thinking":
                self._thinking[_thought(block, reply)] = thinking_tokens
                thinking_tokens = 0

    def saw_figures(self, pieces: Sequence[Piece], figures: Sequence[int]) -> None:
        for piece, figure in zip(pieces, figures, strict=False):
            if piece.guessed and piece.block and piece.block.media:
                given = max(1, figure - piece.text - piece.frame)
                self._media.setdefault(_at_any_detail(piece.block), (piece.guessed, given))

    def correct(self, piece: Piece, message: Message, *, settle: bool) -> None:
        """With `settle` the answer stands for good, so that two counts of one block agree."""
        block = piece.block
        if block and block.kind == "thinking":
            known = self._thinking.get(_thought(block, message))
            if known is not None:
                piece.text = piece.frame = piece.guessed = 0
                piece.reported, piece.estimated = known, False
        elif block and block.media:
            media = _at_any_detail(block)
            if settle or media in self._media:
                guessed, given = self._media.setdefault(media, (piece.guessed, piece.guessed))
                piece.guessed = moved(given, guessed, piece.guessed)


class RunningTotals:
    """A counter's figures for the prompts of one window. Each message is added up once."""

    def __init__(
        self, request_counter: RequestCounter, known_sizes: KnownSizes, *, keeps_thinking: bool
    ) -> None:
        self._counter = request_counter
        self._known_sizes = known_sizes
        self._keeps_thinking = keeps_thinking
        self._sums: dict[History, Sums] = {}
        self._recent: list[tuple[object, list[Piece], Fixed]] = []

    def fixed(self, prompt: Prompt) -> tuple[list[Piece], Fixed]:
        """The very same objects as last time, if nothing but the messages has changed."""
        history = prompt.history
        settings = tuple(map(prompt.settings.get, COUNTED_SETTINGS))
        key = (
            prompt.system,
            prompt.extra,
            prompt.declared_tools,
            history.tool_changes,
            not history.length,
            settings,
        )
        for known, pieces, fixed in self._recent:
            if known == key:
                return pieces, fixed
        pieces = self._counter.fixed(prompt)
        fixed = Fixed(as_counted(pieces))
        # A projection goes back and forth between the recorded prompt and the new one.
        self._recent = [(key, pieces, fixed), *self._recent[:1]]
        return pieces, fixed

    def forgets(self, steps: Sequence[History]) -> bool:
        """Whether the thinking before these steps has left the context."""
        return not self._keeps_thinking and any(starts_turn(step.message) for step in steps)

    def pieces(self, steps: Sequence[History], *, settle: bool = False) -> list[list[Piece]]:
        """For each step, the pieces of its last message that are still there at the end."""
        groups: list[list[Piece]] = []
        forgotten = False
        for step in reversed(steps):
            previous_role = step.previous.message.role if step.previous else ""
            pieces = self._counter.message(step.message, previous_role)
            for piece in pieces:
                if piece.slot == "thinking" or piece.guessed:
                    self._known_sizes.correct(piece, step.message, settle=settle)
            groups.append([p for p in pieces if p.slot != "thinking"] if forgotten else pieces)
            forgotten = forgotten or self.forgets([step])
        return groups[::-1]

    def sums(self, history: History) -> Sums:
        sums, steps = resume(history, self._sums)
        for step in steps:
            if sums.thinking and self.forgets([step]):
                sums = replace(sums, thinking=0)
            (pieces,) = self.pieces([step], settle=True)
            sums = self._sums[step] = sums.plus(as_counted(pieces))
        return sums


def resume(history: History, known: Mapping[History, Sums]) -> tuple[Sums, list[History]]:
    """The sums of the longest known start of `history`, and the steps from there."""
    start, steps = history.resume(known)
    return known.get(start, _NOTHING), steps


def starts_turn(message: Message) -> bool:
    return message.role == "user" and all(b.kind != "tool_result" for b in message.blocks)


def _at_any_detail(block: Block) -> tuple[Media, ...]:
    return tuple(replace(media, detail="") for media in block.media)


def _thought(block: Block, message: Message) -> tuple[Block, str]:
    """Hidden thoughts look alike; what the model went on to do tells them apart."""
    last = next(each for each in reversed(message.blocks) if each.kind != "extra")
    return block, last.call_id or last.text

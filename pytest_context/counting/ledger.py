"""The split of a window's reported totals. A figure, once given, stays while its content does."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_context.content import History, Prompt
from pytest_context.counting.pieces import Fixed, Piece, Sums, as_counted, moved, share
from pytest_context.counting.scale import Hindsight, Tally, resume
from pytest_context.trace import Parts

# New blocks that would get less than this share of their text's count show that something older
# has left the context without our seeing it.
_LEAST_SHARE = 0.2
# In a transcript, how far a rise may be from the new blocks' count and still be theirs alone.
_TRANSCRIPT_ERROR, _TRANSCRIPT_SLACK = 0.3, 40
# What a transcript leaves out hardly shrinks while the conversation only grows.
_STEADY_INFERRED = 0.9


class Ledger:
    """Splits the calls that one window made to one model. They must come in order."""

    def __init__(self, tally: Tally, hindsight: Hindsight) -> None:
        self._tally = tally
        self._hindsight = hindsight
        self._pinned: dict[tuple[str, str, int], int] = {}
        self._latest: dict[tuple[str, str], tuple[int, int]] = {}
        self._fixed: tuple[list[Piece], Fixed] | None = None
        self._settled: dict[History, Sums] = {}
        self._previous: History | None = None
        self._inferred: int | None = None
        self._least_inferred = 0

    def split(
        self,
        prompt: Prompt,
        context: int,
        passing: Sequence[Piece] = (),
        tally: Tally | None = None,
    ) -> Parts:
        """`passing` is in this context but not in the request. `tally` weighs the messages."""
        tally = tally or self._tally
        fixed_pieces = self._tally.fixed(prompt)[0]
        pinned, fresh = self._unpinned(fixed_pieces)
        if pinned > context:
            self._pinned, self._latest, self._fixed = {}, {}, None
            pinned, fresh = 0, fixed_pieces
        base, steps = self._resume(prompt.history)
        new, forget = tally.pieces(steps)
        if forget and base.thinking:
            base = base.plus((), forget=True)
        pieces = [*fresh, *new, *passing]
        room = context - pinned - base.total
        if prompt.partial:
            room = self._infer(room, pieces, context - pinned, len(steps) == prompt.history.length)
        inferred = self._inferred or 0 if prompt.partial else 0
        if (base.total and not _plausible(room, pieces)) or (room and not pieces):
            whole = tally.sums(prompt.history)
            new = _as_pieces(whole)
            pieces = [*fresh, *new, *passing]
            figures = share(context - pinned - inferred, pieces)
            sums = Sums().plus(zip(new, figures[len(fresh) :], strict=False))
            sums = _with_largest(sums, whole)
        else:
            figures = share(room, pieces) if pieces else []
            weighed = list(zip(new, figures[len(fresh) :], strict=False))
            sums = base.plus(weighed)
            for piece, figure in weighed:
                if piece.unseen:
                    self._hindsight.saw_figure(piece, figure)
        self._settled[prompt.history], self._previous = sums, prompt.history
        if passing:
            sums = _with_passing(sums, passing, figures[-len(passing) :])
        return self._pin(fixed_pieces, fresh, figures).parts(sums, inferred)

    def _unpinned(self, pieces: list[Piece]) -> tuple[int, list[Piece]]:
        """The sum of the fixed pieces that have a figure, and those that need one."""
        if self._fixed and self._fixed[0] is pieces:
            return self._fixed[1].total, []
        pinned, fresh = 0, []
        for piece in pieces:
            if (figure := self._pinned.get(_key(piece))) is not None:
                pinned += figure
            elif latest := self._latest.get((piece.slot, piece.name)):
                # An edited prompt starts from its old figure: only what it gained is in doubt.
                size, figure = latest
                kept = moved(figure, size, min(size, piece.size))
                fresh.append(Piece(piece.slot, piece.name, max(0, piece.size - size), firm=kept))
            else:
                fresh.append(piece)
        return pinned, fresh

    def _pin(self, pieces: list[Piece], fresh: list[Piece], figures: list[int]) -> Fixed:
        if self._fixed is None or self._fixed[0] is not pieces:
            given = iter(figures[: len(fresh)])
            known = [self._pinned.get(_key(piece)) for piece in pieces]
            weighed = [
                (piece, next(given) if figure is None else figure)
                for piece, figure in zip(pieces, known, strict=True)
            ]
            for piece, figure in weighed:
                self._pinned[_key(piece)] = figure
                self._latest[piece.slot, piece.name] = piece.size, figure
            self._fixed = pieces, Fixed(weighed)
        return self._fixed[1]

    def _resume(self, history: History) -> tuple[Sums, list[History]]:
        base, steps = resume(history, self._settled)
        previous = self._previous
        if previous and 0 < previous.length <= len(steps) == history.length:
            # Requests that were read apart share no nodes, however alike they begin.
            pairs = zip(previous.backwards(), steps[previous.length - 1].backwards(), strict=True)
            if all(old.message == new.message for old, new in pairs):
                return self._settled[previous], steps[previous.length :]
        return base, steps

    def _infer(self, room: int, pieces: list[Piece], unpinned: int, afresh: bool) -> int:
        """Take what a transcript leaves out from `room`, and return the rest."""
        expected = sum([piece.size for piece in pieces])
        held = self._inferred
        margin = _TRANSCRIPT_ERROR * expected + 3 * sum([piece.unseen for piece in pieces])
        remainder = room - expected
        if held is None or not pieces or abs(remainder - held) > margin + _TRANSCRIPT_SLACK:
            if afresh or remainder >= self._least_inferred:
                held = max(0, remainder)
            elif held is None or held >= unpinned:
                held = self._least_inferred = max(0, remainder)
        held = self._inferred = min(held, max(0, room) if afresh else unpinned)
        if afresh:
            self._least_inferred = int(held * _STEADY_INFERRED)
        return room - held


def _key(piece: Piece) -> tuple[str, str, int]:
    return piece.slot, piece.name, piece.size


def _plausible(room: int, pieces: Sequence[Piece]) -> bool:
    return room >= sum([piece.firm + _LEAST_SHARE * piece.text for piece in pieces])


def _as_pieces(sums: Sums) -> list[Piece]:
    results = (Piece("result", name, size) for name, size in sums.results.items())
    return [Piece("thinking", "", sums.thinking), *results, Piece("history", "", sums.history)]


def _with_largest(sums: Sums, counted: Sums) -> Sums:
    tool = counted.largest_tool
    if not tool:
        return sums
    largest = counted.largest * sums.results[tool] // max(1, counted.results[tool])
    return replace(sums, largest=largest, largest_tool=tool)


def _with_passing(sums: Sums, passing: Sequence[Piece], figures: Sequence[int]) -> Sums:
    """A server tool's figure may hold whole passes of the model, which are no single result."""
    own = [
        min(size, figure) for (_, size), figure in zip(as_counted(passing), figures, strict=True)
    ]
    rest = [
        (Piece(piece.slot, piece.name), figure - size)
        for piece, figure, size in zip(passing, figures, own, strict=True)
    ]
    return sums.plus([*zip(passing, own, strict=True), *rest])

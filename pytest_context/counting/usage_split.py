"""Splits each total that the provider reported among the parts of the context.

1. What an earlier call held keeps the figure that it was given then. An edited system prompt or
   tool starts from its old figure.
2. Where a transcript leaves out the system prompt or the tools, what the new messages cannot
   explain is inferred to be those.
3. The unknown fields of the new messages get nothing if the total fits better without them.
4. The rest of the total goes to what is new. To reach it, the least certain sizes are adjusted
   first: guesses at what cannot be read, text by up to 15%, framing, and then text again.
5. If that would leave the new text under a fifth of its count, something older has left the context
   unseen. All the messages are then sized afresh.

Example: the first call reports 1,000 tokens, split as system 800 and history 200. The second
reports 1,550, and adds a tool call counted at 50 and its result counted at 450. The first 1,000
stay as they were, and the new blocks share the other 550: 55 and 495.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from pytest_context.content import History, Prompt
from pytest_context.counting.pieces import Fixed, Piece, Sums, moved, share
from pytest_context.counting.running_totals import KnownSizes, RunningTotals, resume
from pytest_context.trace import Parts

_ESTIMATE_ERROR, _SKIM_ERROR = 0.15, 1.0
# New blocks that would get less than this share of their text's count show that something older
# has left the context without our seeing it.
_LEAST_SHARE = 0.2
# In a transcript, how far a rise may be from the new blocks' count and still be theirs alone.
_TRANSCRIPT_ERROR, _TRANSCRIPT_SLACK = 0.3, 40
# What a transcript leaves out hardly shrinks while the conversation only grows.
_STEADY_INFERRED = 0.9
# Further on in a transcript, text is read only where its length does not explain the rise.
_MESSAGES_READ_CLOSELY = 400


class UsageSplitter:
    """Splits the calls that one window made to one model. They must come in order."""

    def __init__(
        self,
        totals: RunningTotals,
        skimming: RunningTotals,
        known_sizes: KnownSizes,
        *,
        counts: bool,
    ) -> None:
        self._counts = counts
        self._totals = totals
        self._skimming = skimming
        self._known_sizes = known_sizes
        self._pinned: dict[tuple[str, str, int], int] = {}
        self._latest: dict[tuple[str, str], tuple[int, int]] = {}
        self._fixed: tuple[list[Piece], Fixed] | None = None
        self._settled: dict[History, Sums] = {}
        self._previous: History | None = None
        self._inferred = self._least_inferred = 0

    def split(self, prompt: Prompt, context: int, server_results: Sequence[Piece] = ()) -> Parts:
        """`server_results` is in this call's context, but not in its request."""
        history = prompt.history
        fixed = self._totals.fixed(prompt)[0]
        pinned, fresh = self._unpinned(fixed)
        if pinned > context:
            self._pinned, self._latest, self._fixed = {}, {}, None
            pinned, fresh = 0, fixed
        base, steps = self._resume(history)
        if base.thinking and self._totals.forgets(steps):
            base = replace(base, thinking=0)
        room = context - pinned - base.total
        skimmed = (
            self._skim(steps, room) if prompt.partial and not (fresh or server_results) else None
        )
        groups = skimmed or self._totals.pieces(steps)
        new = list(chain(*groups))
        pieces = [*new, *server_results, *fresh]
        _drop_unread_fields(pieces, room - self._inferred)
        if not prompt.partial:
            self._inferred = 0
        elif not skimmed:
            self._infer(pieces, room, context - pinned, afresh=len(steps) == history.length)
        room -= self._inferred

        exact = self._counts and not any(piece.estimated for piece in pieces)
        error = 0 if exact else _SKIM_ERROR if skimmed else _ESTIMATE_ERROR
        if _can_hold(pieces, room):
            figures = share(room, pieces, error)
            sums, given = base, iter(figures)
            # The next request may branch off at any message, as when an old result is cleared.
            for step, group in zip(steps, groups, strict=True):
                sums = self._settled[step] = sums.plus(zip(group, given, strict=False))
            self._known_sizes.saw_figures(new, figures)
        else:
            counted = self._totals.sums(history)
            new = _as_pieces(counted)
            figures = share(room + base.total, [*new, *server_results, *fresh], error)
            sums = _with_largest(Sums().plus(zip(new, figures, strict=False)), counted)
        self._settled[history], self._previous = sums, history
        if server_results:
            sums = _with_server_results(
                sums, server_results, figures[len(new) : len(new) + len(server_results)]
            )
        return self._pin(fixed, figures[len(new) + len(server_results) :]).parts(
            sums, self._inferred
        )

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
                fresh.append(
                    Piece(piece.slot, piece.name, max(0, piece.size - size), reported=kept)
                )
            else:
                fresh.append(piece)
        return pinned, fresh

    def _pin(self, pieces: list[Piece], fresh_figures: list[int]) -> Fixed:
        if self._fixed is None or self._fixed[0] is not pieces:
            given = iter(fresh_figures)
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

    def _skim(self, steps: list[History], room: int) -> list[list[Piece]] | None:
        """Rough pieces for a long transcript's new messages, if they explain the reported rise."""
        if len(self._settled) <= _MESSAGES_READ_CLOSELY or not steps or steps[0].length == 1:
            return None
        groups = self._skimming.pieces(steps)
        return groups if _explain(list(chain(*groups)), room - self._inferred) else None

    def _infer(self, pieces: list[Piece], room: int, most: int, *, afresh: bool) -> None:
        """Settle how much a transcript leaves out."""
        if self._previous is None or not _explain(pieces, room - self._inferred):
            remainder = room - sum(piece.size for piece in pieces)
            if afresh or remainder >= self._least_inferred:
                self._inferred = max(0, remainder)
            elif self._inferred >= most:
                self._inferred = self._least_inferred = max(0, remainder)
        if afresh:
            self._least_inferred = int(self._inferred * _STEADY_INFERRED)


def _key(piece: Piece) -> tuple[str, str, int]:
    return piece.slot, piece.name, piece.size


def _drop_unread_fields(pieces: Sequence[Piece], room: int) -> None:
    """Only the total tells whether a server reads a field such as `reasoning_content`."""
    unknown = [piece for piece in pieces if piece.block and piece.block.kind == "extra"]
    if unknown and sum(p.size for p in pieces) - sum(p.size for p in unknown) / 2 > room:
        for piece in unknown:
            piece.text = piece.guessed = 0


def _explain(pieces: Sequence[Piece], rise: int) -> bool:
    """Whether these pieces alone can account for a transcript's reported rise."""
    expected = guessed = 0
    for piece in pieces:
        expected += piece.size
        guessed += piece.guessed
    margin = _TRANSCRIPT_ERROR * expected + 3 * guessed + _TRANSCRIPT_SLACK
    return bool(pieces) and rise >= 0 and abs(rise - expected) <= margin


def _can_hold(pieces: Sequence[Piece], room: int) -> bool:
    return (
        room >= sum([p.reported + _LEAST_SHARE * p.text for p in pieces]) if pieces else room == 0
    )


def _as_pieces(sums: Sums) -> list[Piece]:
    results = (Piece("result", name, size) for name, size in sums.results.items())
    return [Piece("thinking", "", sums.thinking), *results, Piece("history", "", sums.history)]


def _with_largest(sums: Sums, counted: Sums) -> Sums:
    tool = counted.largest_tool
    if not tool:
        return sums
    largest = counted.largest * sums.results[tool] // max(1, counted.results[tool])
    return replace(sums, largest=largest, largest_tool=tool)


def _with_server_results(
    sums: Sums, server_results: Sequence[Piece], figures: Sequence[int]
) -> Sums:
    """A server tool's figure may hold whole passes of the model, which are no single result."""
    weighed = []
    for piece, figure in zip(server_results, figures, strict=True):
        own = min(piece.size, figure)
        weighed += [(piece, own), (Piece(piece.slot, piece.name), figure - own)]
    return sums.plus(weighed)

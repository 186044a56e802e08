"""An orchestrated run against its baseline: what crossed and what was spent, and each window."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_context.analysis.budget import version_1
from pytest_context.analysis.budget.baseline import HELD_TO_THE_LARGEST, Comparison, leading_part
from pytest_context.analysis.budget.measures import family_name
from pytest_context.analysis.budget.moves import Counterparts, Move, Tolerance
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.analysis.workers.checks import leak_summary
from pytest_context.analysis.workers.worker import Worker, leaks_of, window_of
from pytest_context.checks import Review, Stored
from pytest_context.content import Json
from pytest_context.trace import Trace

_TITLES = {"crossing": "crossing", "leaked": "leaked", "spent": "spend"}


def snapshot_of(workers: Sequence[Worker], whole: Trace | None, store: TextStore) -> Snapshot:
    """The windows of the `whole` run, or else only those of the workers."""
    windows = [window_of(worker) for worker in workers]
    trace = whole or Trace([call for window in windows for call in window.calls], windows)
    return Snapshot(trace, store, {window_of(worker): _figures(worker) for worker in workers})


def _figures(worker: Worker) -> Json:
    return {name: getattr(worker, name) for name in _TITLES}


def review_workers(
    stored: Stored, now: Snapshot, workers: Sequence[Worker], tolerance: Tolerance, note: str
) -> Review:
    if stored.version == 1:
        return _review_version_1(stored, now, workers, tolerance, note)
    comparison = Comparison(stored, now)
    growth, of_windows = comparison.explain_growth(), comparison.moves()
    moves = list(_worker_moves(comparison.counterparts, workers, growth))
    total = Move("total spend", "", stored.figures["total"], now.figures["total"], growth)
    grown = [move for move in of_windows if tolerance.exceeded(move.old, move.new)]
    lead = _leading_crossing(moves, tolerance) or leading_part(grown, tolerance)
    return comparison.review([*moves, *of_windows, total], lead, tolerance, note)


def _review_version_1(
    stored: Stored, now: Snapshot, workers: Sequence[Worker], tolerance: Tolerance, note: str
) -> Review:
    """Such a file holds each name's worst crossing and spend, and its windows explain a rise."""
    old, windows = stored.figures, [window_of(worker) for worker in workers]
    comparison = Comparison(Stored(old["budget"], stored.version), now)
    new = version_1.by_name(zip(map(family_name, windows), map(_figures, workers), strict=True))
    counterparts = [
        replace(each, windows=[window for window in windows if family_name(window) == each.title])
        for each in version_1.counterparts(old["workers"], new)
    ]
    growth = comparison.explain_growth()
    moves = list(_worker_moves(counterparts, workers, growth))
    total = Move("total spend", "", old["budget"]["total"], now.figures["total"], growth)
    review = comparison.review(
        [*moves, total], _leading_crossing(moves, tolerance), tolerance, note
    )
    lowered = {"workers": tolerance.lowered(old["workers"], new), "budget": review.lowered}
    return replace(review, lowered=lowered)


def _worker_moves(
    counterparts: Sequence[Counterparts], workers: Sequence[Worker], growth: str
) -> Iterator[Move]:
    by_window = {window_of(worker): worker for worker in workers}
    for figure, title in _TITLES.items():
        for each in counterparts:
            old, new = each.before.get(figure), each.after.get(figure)
            if old is None or new is None or not (each.keys or new > old):
                continue
            if figure == "spent":
                cause = HELD_TO_THE_LARGEST if each.is_new else growth
            else:
                own = [by_window[window] for window in each.windows if window in by_window]
                leaks = leaks_of(max(own, key=lambda worker: getattr(worker, figure)))
                cause = f"it leaks {leak_summary(leaks)}" if leaks else "its distillate is longer"
                cause += f"; {HELD_TO_THE_LARGEST}" if each.is_new else ""
            yield Move(title, each.title, old, new, cause, each.told)


def _leading_crossing(moves: Sequence[Move], tolerance: Tolerance) -> Move | None:
    grown = (m for m in moves if m.figure != "spend" and tolerance.exceeded(m.old, m.new))
    return max(grown, key=lambda move: (move.figure == "crossing", move.rise), default=None)

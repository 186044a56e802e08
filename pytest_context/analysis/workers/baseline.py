"""An orchestrated run against its baseline: what crossed and what was spent, and each window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from pytest_context.analysis.budget import version_1
from pytest_context.analysis.budget.baseline import Comparison
from pytest_context.analysis.budget.counterparts import Cause, Counterparts
from pytest_context.analysis.budget.measures import family_name
from pytest_context.analysis.budget.moves import BUDGET_FIGURES, Move, Tolerance
from pytest_context.analysis.budget.run_diff import HELD_TO_THE_LARGEST, leading_part
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.analysis.budget.text_diff import marked
from pytest_context.analysis.workers.checks import leak_summary
from pytest_context.analysis.workers.worker import Worker, leaks_of, where_it_crosses, window_of
from pytest_context.checks import Review, Stored
from pytest_context.content import Json
from pytest_context.trace import Trace
from pytest_context.wording import plain

_OF_A_WORKER = ("crossing", "leaked", "spent")
WORKER_FIGURES = (*_OF_A_WORKER, *BUDGET_FIGURES)


def snapshot_of(
    workers: Sequence[Worker], whole: Trace | None, recorded: Callable[[], Iterable[str]]
) -> Snapshot:
    """The windows of the `whole` run, or else only those of the workers."""
    windows = [window_of(worker) for worker in workers]
    trace = whole or Trace([call for window in windows for call in window.calls], windows)
    extra = {window_of(worker): _figures(worker) for worker in workers}
    return Snapshot(trace, TextStore(), extra, recorded)


def _figures(worker: Worker) -> Json:
    return {name: getattr(worker, name) for name in _OF_A_WORKER}


def review_workers(
    stored: Stored, now: Snapshot, workers: Sequence[Worker], tolerance: Tolerance, note: str
) -> Review:
    if stored.version == 1:
        return _review_version_1(stored, now, workers, tolerance, note)
    comparison = Comparison(stored, now)
    diff = comparison.diff
    moves, of_windows = (
        list(_worker_moves(diff.counterparts, workers, diff.explain_growth)),
        diff.moves(),
    )
    grown = [move for move in of_windows if tolerance.fails(move)]
    lead = _leading_crossing(moves, tolerance) or leading_part(grown, tolerance)
    return comparison.review([*moves, *of_windows, *diff.totals()], lead, tolerance, note)


def _review_version_1(
    stored: Stored, now: Snapshot, workers: Sequence[Worker], tolerance: Tolerance, note: str
) -> Review:
    """Such a file holds each name's worst crossing and spend, and its windows explain a rise."""
    old, windows = stored.figures, [window_of(worker) for worker in workers]
    comparison = Comparison(stored._replace(figures=old["budget"]), now)
    new = version_1.by_name(zip(map(family_name, windows), map(_figures, workers), strict=True))
    counterparts = [
        replace(each, windows=[window for window in windows if family_name(window) == each.title])
        for each in version_1.counterparts(old["workers"], new)
    ]
    moves = list(_worker_moves(counterparts, workers, comparison.diff.explain_growth))
    review = comparison.review(
        [*moves, *comparison.diff.totals()], _leading_crossing(moves, tolerance), tolerance, note
    )
    lowered = {"workers": tolerance.lowered(old["workers"], new), "budget": review.lowered}
    return replace(review, lowered=lowered)


def _worker_moves(
    counterparts: Sequence[Counterparts], workers: Sequence[Worker], growth: Callable[[], Cause]
) -> Iterator[Move]:
    by_window = {window_of(worker): worker for worker in workers}
    for figure in _OF_A_WORKER:
        for each in counterparts:
            old, new = each.before.get(figure), each.after.get(figure)
            if old is None or new is None or not (each.keys or new > old):
                continue
            if figure == "spent":
                explain = partial(Cause, HELD_TO_THE_LARGEST) if each.is_new else growth
                explain = explain if new > old else Cause
            else:
                own = [by_window[window] for window in each.windows if window in by_window]
                worst = max(own, key=lambda worker: getattr(worker, figure))
                explain = partial(_crossing_cause, worst, each.is_new) if new > old else Cause
            yield Move(figure, each.title, old, new, explain, each.told)


def _crossing_cause(worker: Worker, is_new: bool) -> Cause:
    leaks = leaks_of(worker)
    phrase = f"it leaks {leak_summary(leaks)}" if leaks else "its distillate is longer"
    phrase += f"; {HELD_TO_THE_LARGEST}" if is_new else ""
    text = (
        "\n".join(["It now hands back:", *marked(" ", worker.distillate)])
        if worker.distillate
        else ""
    )
    gist = f"`{plain(family_name(window_of(worker)))}` {'leaks' if leaks else 'answers at length'}"
    return Cause(phrase, text, gist=gist, place=where_it_crosses(worker))


def _leading_crossing(moves: Sequence[Move], tolerance: Tolerance) -> Move | None:
    grown = (m for m in moves if m.figure != "spent" and tolerance.fails(m))
    return max(grown, key=lambda move: (move.figure == "crossing", move.rise), default=None)

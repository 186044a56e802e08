"""Workers' crossing and spend as a baseline stores them, and their comparison."""

from collections.abc import Sequence

from pytest_context.analysis.budget.baseline import (
    Move,
    Tolerance,
    budget_figures,
    counterparts,
    explain_growth,
    worst_by_name,
)
from pytest_context.analysis.budget.measures import family_name
from pytest_context.analysis.workers.checks import leak_summary
from pytest_context.analysis.workers.worker import Worker, leaks_of, window_of
from pytest_context.checks import Check
from pytest_context.content import Json
from pytest_context.trace import Trace


def worker_figures(workers: Sequence[Worker], whole: Trace | None) -> Json:
    """The worst case among namesakes, and the budget of the `whole` run or else of the workers."""
    families = worst_by_name(
        (family_name(window_of(worker)), {"crossing": worker.crossing, "spent": worker.spent})
        for worker in workers
    )
    windows = [window_of(worker) for worker in workers]
    trace = whole or Trace([call for window in windows for call in window.calls], windows)
    return {"workers": families, "budget": budget_figures(trace)}


def compare_workers(
    old: Json, new: Json, workers: Sequence[Worker], tolerance: Tolerance, note: str
) -> Check:
    growth = explain_growth(old["budget"], new["budget"])
    crossings, spends = [], []
    for name, before, after in counterparts(old["workers"], new["workers"]):
        namesakes = [worker for worker in workers if family_name(window_of(worker)) == name]
        leaks = leaks_of(max(namesakes, key=lambda worker: worker.crossing))
        cause = f"it leaks {leak_summary(leaks)}" if leaks else "its distillate is longer"
        crossings.append(Move("crossing", name, before["crossing"], after["crossing"], cause))
        spends.append(Move("spend", name, before["spent"], after["spent"], growth))
    total = Move("total spend", "", old["budget"]["total"], new["budget"]["total"], growth)
    grown = [move for move in crossings if tolerance.exceeded(move.old, move.new)]
    lead = max(grown, key=lambda move: move.rise, default=None)
    return tolerance.judge([*crossings, *spends, total], lead, note)

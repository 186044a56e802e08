"""What a baseline stores about the tokens of one case, or of a sweep that has none."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.analysis.curves.point import TrialResult
from pytest_context.counting.billing import sum_if_known

if TYPE_CHECKING:
    from pytest_context.content import Json
    from pytest_context.trace import Trace

# By length: the tokens of each repeat, or None for one that overflowed.
Tokens: TypeAlias = Mapping[int, Sequence[int | None]]

_OVERFLOW = "overflow"


class CaseTokens:
    """`ends` has the windows of one trial at the shortest length, and of one at the longest."""

    def __init__(
        self,
        trials: Mapping[int, Sequence[TrialResult]],
        store: TextStore,
        weighed: Callable[[Trace], Trace],
    ) -> None:
        traces = {trial: weighed(trial.trace) for group in trials.values() for trial in group}
        self.tokens: Tokens = {
            length: [None if trial.overflowed else traces[trial].total_tokens for trial in group]
            for length, group in trials.items()
        }
        spent = ([t for t in group if t.trace.total_tokens] for group in trials.values())
        firsts = [group[0] for group in spent if group]
        self.is_measured = bool(firsts)
        self.ends = {
            str(trial.length): Snapshot(traces[trial], store)
            for trial in firsts[:1] + firsts[1:][-1:]
            if trial.trace.source != "declared"
        }
        self.dollars = sum_if_known(trace.cost for trace in traces.values())
        budgets = {length: snapshot.figures for length, snapshot in self.ends.items()}
        self.figures = as_figures(self.tokens, budgets, self.dollars)


def as_figures(tokens: Tokens, budgets: Json, dollars: float | None) -> Json:
    lines = {
        str(length): " ".join(_OVERFLOW if spent is None else str(spent) for spent in repeats)
        for length, repeats in tokens.items()
    }
    cost = {} if dollars is None else {"cost": round(dollars, 6)}
    return {"tokens_per_trial": lines, "budgets": budgets, **cost}


def stored_tokens(figures: Json, length: int) -> list[int | None]:
    line = figures["tokens_per_trial"][str(length)]
    return [None if word == _OVERFLOW else int(word) for word in line.strip().split(" ")]

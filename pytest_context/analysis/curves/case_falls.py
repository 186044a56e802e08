"""Two sets of scores, case by case: how they pair, and which cases have fallen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_context.analysis.curves.design import Case, Design
from pytest_context.analysis.curves.point import Point, TrialResult, case_key
from pytest_context.analysis.curves.statistics import MATERIAL, CaseScores
from pytest_context.validation import TIE
from pytest_context.wording import counted, listing, table

_LONGEST_LIST = 90
_MOST_ROWS = 20


@dataclass(frozen=True)
class CaseFalls:
    """Old against new, case by case, at the `lengths` that a check has failed on."""

    design: Design
    old: CaseScores
    new: CaseScores
    lengths: Sequence[int]

    @property
    def fallen(self) -> list[Case]:
        """The cases that are down by 0.1, furthest first. Where scores vary, that is on average."""
        judged = max if self.design.plan.deterministic else fmean
        cases = [case for case in self.design.plan.cases if case.key in self.new]
        down = [case for case in cases if judged(self._falls(case.key)) >= MATERIAL - TIE]
        return sorted(down, key=lambda case: -round(sum(self._falls(case.key)), 9))

    def phrase(self, verb: str) -> str:
        return of_cases(self.fallen, len(self.new), verb)

    def table(self) -> str:
        """Empty unless there are several cases, and some have fallen."""
        fallen = self.fallen
        if len(self.new) < 2 or not fallen:
            return ""
        rows = [
            [case.label, *(self._cell(case.key, length) for length in self.lengths)]
            for case in fallen[:_MOST_ROWS]
        ]
        text = table(rows, ["case", *map(self.design.at, self.lengths)])
        more = len(fallen) - _MOST_ROWS
        return f"{text}\nand {counted(more, 'more case')}" if more > 0 else text

    def worst_trials(self, points: Sequence[Point]) -> list[TrialResult]:
        """Those of the case and length that fell furthest. One that always failed says nothing."""

        def fall(trial: TrialResult) -> float:
            return self._fall(case_key(trial), trial.length)

        failing = (point for point in points if point.length in self.lengths)
        trials = [t for point in failing for t in point.trials if case_key(t) in self.new]
        furthest = max(map(fall, trials))
        return [trial for trial in trials if fall(trial) >= furthest - TIE]

    def _fall(self, key: str, length: int) -> float:
        return fmean(self.old[key][length]) - fmean(self.new[key][length])

    def _falls(self, key: str) -> list[float]:
        return [self._fall(key, length) for length in self.lengths]

    def _cell(self, key: str, length: int) -> str:
        return f"{fmean(self.old[key][length]):.2f} -> {fmean(self.new[key][length]):.2f}"


def of_cases(cases: Sequence[Case], total: int, verb: str) -> str:
    """To end a headline: `; 2 of 20 cases broke: "a", "b"`. A lone case needs no naming."""
    if total < 2 or not cases:
        return ""
    return f"; {len(cases):,} of {total:,} cases {verb}: {listed([case.label for case in cases])}"


def listed(labels: Sequence[str]) -> str:
    """As many as fit in a headline."""
    count = 1
    while count < len(labels) and len(", ".join(labels[: count + 1])) <= _LONGEST_LIST:
        count += 1
    return listing(labels, count)


def scores_by_case(points: Sequence[Point]) -> CaseScores:
    __tracebackhide__ = True
    scores: dict[str, dict[int, list[float]]] = {}
    for point in points:
        for trial in point.trials:
            scores.setdefault(case_key(trial), {}).setdefault(point.length, []).append(trial.score)
    return scores


def cases_differ(first: Design, second: Design) -> str:
    """In words, if two curves' cases cannot be paired.

    A lone case may be set against another, as one depth against another is.
    """
    fewer, more = sorted(len(design.plan.cases) for design in (first, second))
    if fewer == 0 or more == 1:
        return ""
    ours, theirs = ({(c.key, c.fingerprint): c for c in d.plan.cases} for d in (first, second))
    unpaired = [
        case.label for key, case in (ours | theirs).items() if (key in ours) != (key in theirs)
    ]
    names = listed(list(dict.fromkeys(unpaired)))
    return f"their cases differ (not the same in both: {names})" if unpaired else ""


def aligned(old: CaseScores, new: CaseScores) -> tuple[CaseScores, CaseScores]:
    """Two curves' scores under the same keys. Without the same cases they are one pool each."""
    if old.keys() == new.keys():
        return old, new
    key = min(new) if len(new) == 1 else ""
    return {key: _pooled(old)}, {key: _pooled(new)}


def _pooled(scores: CaseScores) -> Mapping[int, list[float]]:
    lengths = next(iter(scores.values()))
    return {n: [score for case in scores.values() for score in case[n]] for n in lengths}

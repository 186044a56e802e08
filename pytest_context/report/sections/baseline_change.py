"""One figure that says how a test differs from its baseline.

1. A figure that is over its tolerance comes first, even if the change was accepted. Of several, a
   score leads, then a part of the context, and a sum comes last.
2. If the comparison failed with no such figure, the test has `changed`.
3. Otherwise it is whichever moved most: the total tokens, as a share, or a score.
4. A baseline that this run wrote is `new`. A test that was compared with none has no change.

Example: the system prompt grows by 40%, and the total by 2%. The cell reads `system +40%`.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pytest_context.report.numbers import ABSENT, percent
from pytest_context.report.sections.spend import spends_of
from pytest_context.results import ChangeData, TestData
from pytest_context.trace import PART_NAMES

_CHECK = "assert_no_regression"
_SCORE = "score"
# By the first word of a figure's title, the most telling first.
_NAMES = {
    _SCORE: _SCORE,
    "crossing": "crossing",
    "leaked": "leaked",
    "system": "system",
    "tools": "tools",
    "history": "history",
    "tool_results": "results",
    "largest_tool_result": "result",
    "fixed": "fixed",
    "peak": "peak",
    "growth_per_turn": "growth",
    "tokens": "tokens",
    "spend": "tokens",
    "total": "tokens",
    "effective_input": "eff.input",
}


class Change(NamedTuple):
    kind: Literal["over", "changed", "within", "new"]
    # Empty for the total tokens, if no figure is over its tolerance.
    figure: str = ""
    old: float | None = None
    new: float | None = None

    @property
    def amount(self) -> float | None:
        """A share of the old figure, or for a score the difference. None if there is neither."""
        if self.old is None or self.new is None:
            return None
        if self.figure == _SCORE or self.new == self.old:
            return self.new - self.old
        return (self.new - self.old) / self.old if self.old else None


def change_of(test: TestData) -> Change | None:
    checks = [check for check in test["checks"] if check["name"] == _CHECK]
    changes = [change for check in checks for change in check["changes"]]
    if over := [change for change in changes if change.get("over")]:
        worst = min(over, key=lambda change: (_rank(change), -_distance(change)))
        return Change("over", _NAMES.get(_word(worst), _word(worst)), worst["old"], worst["new"])
    totals = [(s["old_tokens"], s["tokens"]) for s in spends_of([test])]
    compared = [(old, new) for old, new in totals if old is not None]
    if any(check["outcome"] == "failed" for check in checks):
        return Change("changed") if compared or changes else None
    within = [Change("within", _SCORE, c["old"], c["new"]) for c in changes if _word(c) == _SCORE]
    if compared:
        within.insert(0, Change("within", "", *(sum(side) for side in zip(*compared, strict=True))))
    if within:
        return max(within, key=lambda change: abs(change.amount or 0))
    return Change("new") if any(check["outcome"] == "passed" for check in checks) else None


def change_cell(change: Change | None) -> str:
    if change is None:
        return ABSENT
    if change.old is None or change.new is None:
        return change.kind
    amount = change.amount
    if amount is None:
        text = f"{change.new - change.old:+,.0f}"
    elif change.figure == _SCORE:
        text = f"{amount:+.2f}" if amount else "same"
    elif abs(amount) < 0.01:
        text = f"{amount:+.1%}" if abs(amount) >= 0.0005 else "<0.1%" if amount else "0%"
    else:
        text = f"+{amount:,.0%}" if amount > 0 else f"-{percent(-amount).lstrip('>')}"
    return f"{change.figure} {text}".lstrip()


def change_note(changes: Sequence[Change | None]) -> str:
    if not any(changes):
        return "no test was compared with a baseline."
    named = {change.figure for change in changes if change and change.figure}
    text = f"total tokens{', or the figure named,' if named else ''} against the baseline"
    text += "." if all(changes) else " (- if none was compared)."
    if _NAMES["effective_input"] in named:
        text += " eff.input is the input, weighted by what the cache charges."
    return text


def _word(change: ChangeData) -> str:
    return change["figure"].partition(" ")[0]


def _rank(change: ChangeData) -> int:
    """The parts rank alike, so the one that grew most leads, as in the failure's headline."""
    word = PART_NAMES[0] if _word(change) in PART_NAMES else _word(change)
    return list(_NAMES).index(word) if word in _NAMES else len(_NAMES)


def _distance(change: ChangeData) -> float:
    return abs((change["new"] or 0) - (change["old"] or 0))

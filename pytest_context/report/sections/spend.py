"""What a run spent against its baselines: one sentence, and one table across its tests.

Old and new are always summed over the same tests: tokens over those with a baseline, and dollars
over those that also have a price on both sides.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pytest_context.report.numbers import ABSENT, dollars, percent, share_of, whole
from pytest_context.report.outline import Note, Table
from pytest_context.report.sections import outcomes
from pytest_context.results import RunData, SpendData, TestData
from pytest_context.wording import counted

_MOST_ROWS = 10
# However many tests fail, a large move in one that passed must still get a row.
_MOST_FAILED_ROWS = 6


class _Sum(NamedTuple):
    old: float | None
    new: float
    tests: int


def summary(run: RunData) -> Note:
    """`2 of 9 tests failed: tokens rose 100 -> 150 (+50%) and the cost rose ...`."""
    tests = run["tests"]
    tokens, cost = _sums(tests)
    if tokens is None:
        return Note("", tag=f"{_verdict(tests)}.")
    some = counted(tokens.tests, "test") if tokens.tests < len(tests) else ""
    if tokens.old is None:
        text = f"{whole(tokens.new)} tokens" + (f" in {some}" if some else "")
    else:
        text = f"in the {some} with a baseline, " if some else ""
        text += f"tokens {_movement(tokens, whole)}"
    if cost:
        text += f" and the cost {_movement(cost, dollars)}"
        if cost.tests < tokens.tests:
            text += f" for the {cost.tests:,} with a known price"
    ending = ", with no baseline to compare with." if tokens.old is None else "."
    opening = "the run used " if tokens.old is None else ""
    return Note(opening + text + ending, tag=f"{_verdict(tests)}:")


def provenance(run: RunData) -> Note:
    tests = run["tests"]
    sentences = [f"{outcomes.setting(run)}, {counted(run['live_tokens'], 'live token')} spent."]
    sources = {test["budget"]["source"] for test in tests if test["budget"]}
    sources |= {part["source"] for test in tests for part in test["curves"]}
    sources |= {part["source"] for test in tests for part in test["orchestrations"]}
    if known := sorted(filter(None, sources)):
        sentences.append(f"Tokens are {' or '.join(known)}.")
    if any(spend["dollars"] is not None for spend in spends_of(tests)):
        sentences.append("Dollars are at list prices, simulated from a cold cache.")
    return Note(" ".join(sentences))


def ranked(tests: Sequence[TestData]) -> list[TestData]:
    """Failures first, then by how much of the run's tokens or dollars each one moved."""
    tokens, cost = _sums(tests)

    def move(own: _Sum | None, total: _Sum | None) -> float:
        if own is None or own.old is None or total is None:
            return 0
        return share_of(abs(own.new - own.old), total.old or total.new)

    def order(test: TestData) -> tuple[bool, float, bool, float]:
        own_tokens, own_cost = _sums([test])
        return (
            not outcomes.has_failed(test),
            -max(move(own_tokens, tokens), move(own_cost, cost)),
            not outcomes.has_reservations(test),
            -own_tokens.new if own_tokens else 0,
        )

    return sorted(tests, key=order)


def overview(tests: Sequence[TestData]) -> tuple[Table, int]:
    """The table, and how many of its rows name a test. Those below them sum up the rest."""
    order = ranked(tests)
    failed = sum(map(outcomes.has_failed, order))
    room = max(_MOST_FAILED_ROWS, _MOST_ROWS - (len(order) - failed))
    shown = (order[: min(failed, room)] + order[failed:])[:_MOST_ROWS]
    rows = [[test["nodeid"], outcomes.result(test), *_cells([test])] for test in shown]
    named = {id(test) for test in shown}
    rows += _summed_rows(test for test in order if id(test) not in named)
    headers = ["test", "result", "tokens", "dollars"]
    while len(headers) > 2 and all(row[len(headers) - 1] == ABSENT for row in rows):
        headers.pop()
    return Table(headers, [row[: len(headers)] for row in rows], labels=2), len(shown)


def _verdict(tests: Sequence[TestData]) -> str:
    if not tests:
        return "No test was measured"
    failed = sum(map(outcomes.has_failed, tests))
    passed = sum(test["outcome"] == "passed" for test in tests)
    total = counted(len(tests), "test")
    if failed:
        return f"{failed:,} of {total} failed"
    verdict = f"{total} passed" if passed == len(tests) else f"{passed:,} of {total} passed"
    warned = sum(t["outcome"] == "passed" and outcomes.has_reservations(t) for t in tests)
    verdict += f", {warned:,} with warnings" if warned else ""
    return verdict if passed == len(tests) else f"{verdict}, and none failed"


def spends_of(tests: Iterable[TestData]) -> list[SpendData]:
    """A shared run counts once, and with its baseline if any of its tests compared it."""
    own, shared = [], dict[str, SpendData]()
    for test in tests:
        own += [test["spend"]] if "spend" in test else []
        for key, spend in test.get("shared_spend", {}).items():
            if key not in shared or spend["old_tokens"] is not None:
                shared[key] = spend
    return [*own, *shared.values()]


def _sums(tests: Iterable[TestData]) -> tuple[_Sum | None, _Sum | None]:
    """Tokens and dollars, of the tests with a baseline if there are any."""
    spends = spends_of(tests)
    compared = [spend for spend in spends if spend["old_tokens"] is not None] or spends
    return (
        _sum((spend["old_tokens"], spend["tokens"]) for spend in compared),
        _sum((spend["old_dollars"], spend["dollars"]) for spend in compared),
    )


def _sum(pairs: Iterable[tuple[float | None, float | None]]) -> _Sum | None:
    known = [(old, new) for old, new in pairs if new is not None]
    if both := [(old, new) for old, new in known if old is not None]:
        return _Sum(sum(old for old, _ in both), sum(new for _, new in both), len(both))
    return _Sum(None, sum(new for _, new in known), len(known)) if known else None


def _movement(total: _Sum, write: Callable[[float], str]) -> str:
    if total.old is None:
        return f"was {write(total.new)}"
    if write(total.old) == write(total.new):
        return f"stayed at {write(total.new)}"
    return f"{'rose' if total.new > total.old else 'fell'} {_contrast(total, write)}"


def _contrast(total: _Sum, write: Callable[[float], str]) -> str:
    if total.old is None:
        return write(total.new)
    if write(total.old) == write(total.new):
        return f"{write(total.new)} (same)"
    text = f"{write(total.old)} -> {write(total.new)}"
    if total.old <= 0:
        return text
    growth = (total.new - total.old) / total.old
    if abs(growth) < 0.01:
        return f"{text} (under 1%)"
    return f"{text} (+{growth:,.0%})" if growth > 0 else f"{text} (-{percent(-growth)})"


def _cells(tests: Sequence[TestData]) -> list[str]:
    def cell(total: _Sum | None, write: Callable[[float], str]) -> str:
        if total is None:
            return ABSENT
        some = f" in {counted(total.tests, 'test')}" if total.tests < len(tests) else ""
        return _contrast(total, write) + some

    tokens, cost = _sums(tests)
    remark = " (no baseline)" if tokens and tokens.old is None else ""
    return [cell(tokens, whole) + remark, cell(cost, dollars)]


def _summed_rows(rest: Iterable[TestData]) -> list[list[str]]:
    """Tests with a baseline and tests without get separate rows, so that each sum compares."""
    kinds: dict[tuple[bool, bool], list[TestData]] = {}
    for test in rest:
        is_new = all(spend["old_tokens"] is None for spend in spends_of([test]))
        kinds.setdefault((not outcomes.has_failed(test), is_new), []).append(test)
    return [
        [counted(len(tests), "more test"), outcomes.tally(tests), *_cells(tests)]
        for _, tests in sorted(kinds.items())
    ]

"""The sentence and the table that open a comment."""

import pytest

from pytest_context.report.sections.spend import overview, provenance, summary
from tests.unit.report.samples import budget, case, run, spend


def sentence(*tests):
    note = summary(run(*tests))
    return f"{note.tag} {note.text}".strip()


def rows_of(*tests):
    return [" | ".join(row) for row in overview(tests)[0].rows]


@pytest.mark.parametrize(
    ("spends", "words"),
    [
        (
            [spend(3_000, 1_000), spend(1_000, 1_000)],
            "tokens rose 2,000 -> 4,000 (+100%) and the cost rose $0.0200 -> $0.0400 (+100%).",
        ),
        (
            [spend(500, 1_000), spend(90_000), None],
            "in the 1 test with a baseline, tokens fell 1,000 -> 500 (-50%) "
            "and the cost fell $0.0100 -> $0.0050 (-50%).",
        ),
        (
            [spend(1_000, 1_000), spend(7, 7, old_dollars=None), spend(3, 3, dollars=None)],
            "tokens stayed at 1,010 and the cost stayed at $0.0100 for the 1 with a known price.",
        ),
        ([spend(1_001, 1_000, price=None)], "tokens rose 1,000 -> 1,001 (under 1%)."),
        ([spend(5, 0, price=None)], "tokens rose 0 -> 5."),
        (
            [spend(1_000), spend(500, price=None), None],
            "the run used 1,500 tokens in 2 tests and the cost was $0.0100 for the 1 with a known "
            "price, with no baseline to compare with.",
        ),
    ],
)
def test_old_and_new_are_summed_over_the_same_tests(spends, words):
    tests = [case(spend=each) if each else case() for each in spends]
    assert sentence(*tests).partition(" passed: ")[2] == words


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        ([], "No test was measured."),
        ([case(), case(outcome="error"), case(outcome="failed")], "2 of 3 tests failed."),
        ([case(), case(warnings=["stale"])], "2 tests passed, 1 with warnings."),
        ([case(), case(outcome="skipped")], "1 of 2 tests passed, and none failed."),
    ],
)
def test_without_figures_the_verdict_stands_alone(tests, words):
    assert sentence(*tests) == words


def test_the_figures_say_where_they_came_from():
    priced = case(spend=spend(9), budget=budget(source="projected"))
    assert provenance(run(priced)).text.endswith(
        "Tokens are projected. Dollars are at list prices, simulated from a cold cache."
    )
    assert "Dollars" not in provenance(run(case(spend=spend(9, price=None)))).text


def test_among_500_tests_failures_and_large_moves_have_rows_and_the_rest_is_summed():
    rows = rows_of(
        *(case(f"same{n}", spend=spend(1_000, 1_000)) for n in range(438)),
        *(case(f"new{n}", spend=spend(100)) for n in range(10)),
        *(case(f"bad{n}", outcome="failed", spend=spend(2_000 + n, 1_000)) for n in range(50)),
        case("shrunk", spend=spend(1_000, 9_000)),
        case("uncached", spend=spend(1_000, 1_000, dollars=0.5)),
    )
    assert rows[0] == "bad49 | FAILED | 1,000 -> 2,049 (+105%) | $0.0100 -> $0.0205 (+105%)"
    assert [row.split()[0] for row in rows[5:9]] == ["bad44", "uncached", "shrunk", "same0"]
    assert rows[10:] == [
        "44 more tests | 44 failed | 44,000 -> 88,946 (+102%) | $0.4400 -> $0.8895 (+102%)",
        "436 more tests | 436 passed | 436,000 (same) | $4.36 (same)",
        "10 more tests | 10 passed | 1,000 (no baseline) | $0.0100",
    ]


def test_failures_take_the_rows_that_no_other_test_needs():
    rows = rows_of(case("good"), *(case(f"bad{n}", outcome="failed") for n in range(9)))
    assert rows == [*(f"bad{n} | FAILED" for n in range(9)), "good | passed"]


def test_a_summed_row_says_when_only_some_of_its_tests_have_a_price():
    tests = [case(f"t{n}", spend=spend(100, 100, price=None)) for n in range(12)]
    rows = rows_of(*tests, case("priced", spend=spend(100, 100)))
    assert rows[-1] == "3 more tests | 3 passed | 300 (same) | $0.0010 (same) in 1 test"


def test_a_column_that_no_test_fills_is_left_out():
    assert overview([case(spend=spend(9, price=None))])[0].headers == ["test", "result", "tokens"]

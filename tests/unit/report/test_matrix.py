import re

import pytest

from pytest_context.report.matrix import render_matrix
from tests.unit.report.samples import budget, case, comparison, curve, footprint, point, run, spend


def rows_of(*runs):
    return [re.split(r"\s{2,}", line.strip()) for line in render_matrix(runs).splitlines()]


def test_shards_of_one_model_share_a_column():
    rows = rows_of(
        run(case("a", budget=budget()), model="small", live_tokens=700),
        run(case("a", budget=budget(peak=9_000), outcome="failed"), model="large"),
        run(case("b"), model="small", live_tokens=500),
    )
    assert rows[0] == ["test", "large", "small"]
    assert ["a", "FAILED", "passed"] in rows
    assert ["> peak context", "9,000", "6,400"] in rows
    assert ["b", "not run", "passed"] in rows
    assert rows[-2:] == [["tests failed", "1", "0"], ["live tokens", "0", "1,200"]]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("other", "shown"), [("failed", "FAILED"), ("skipped", "passed")])
def test_a_test_that_ran_twice_shows_its_weightier_outcome(order, other, shown):
    assert ["a", shown] in rows_of(*[run(case("a")), run(case("a", outcome=other))][::order])


@pytest.mark.parametrize(
    ("last_good", "first_bad", "shown"),
    [
        (10, 25, "10 to 25"),
        (0, 10, "0 to 10"),
        (50, None, "none through 50"),
        (None, 0, "never good"),
    ],
)
def test_elbows(last_good, first_bad, shown):
    elbow = {"last_good": last_good, "first_bad": first_bad, "summary": ""}
    assert ["> monolith: elbow", shown] in rows_of(run(case(curves=[curve(elbow=elbow)])))


def test_curves_of_one_name_keep_their_own_rows():
    rows = rows_of(run(case(curves=[curve(), curve(scores=[1.0] * 4)])))
    assert ["> monolith (1): score at 50", "0.20 +/-0.08"] in rows
    assert ["> monolith (2): score at 50", "1.00 +/-0.08"] in rows


def test_a_short_curve_gives_every_score_and_a_long_one_six():
    def lengths(data):
        rows = rows_of(run(case(curves=[data])))
        return [row[0].split()[-1] for row in rows if "score at" in row[0]]

    assert lengths(curve()) == ["0", "10", "25", "50"]
    long = curve(points=[point(length, 1.0) for length in range(11)])
    assert lengths(long) == ["0", "2", "4", "6", "8", "10"]


def test_paying_from_the_start_differs_from_never_paying():
    runs = [run(case(comparisons=[comparison(pays_from=n)]), model=str(n)) for n in (0, None)]
    assert ["> orchestrated against monolith: pays", "perhaps from 0", "no"] in rows_of(*runs)


def test_a_clear_gain_pays_without_a_reservation():
    clear = run(case(comparisons=[comparison(pays_from=25)]))
    assert ["> orchestrated against monolith: pays", "from 25"] in rows_of(clear)


def test_a_scripted_test_is_not_put_down_to_the_columns_model():
    spent = spend(900, footprint=footprint(model="large"))
    tests = [case(origin, origins=[origin], spend=spent) for origin in ("replayed", "scripted")]
    rows = rows_of(run(*tests, model="small"))
    assert [row for row in rows if "large" in row] == [["> scripted as", "large"]]

"""Dollars and the simulated cache, in the sections that every report shares."""

import pytest

from pytest_context.report.terminal import render_terminal
from tests.unit.report.samples import budget, case, comparison, curve, diagnosis, point, run

REPORTED, COLD = "of the input, as the provider reported.", "simulated from a cold start."


def words_of(**fields):
    lines = render_terminal(run(case(**fields)), verbose=True)
    return " ".join(" ".join(line.text for line in lines).split())


def test_a_curve_gives_dollars_for_each_length_and_in_all():
    points = [point(0, 1.0, dollars=0.25), point(10, 0.6, dollars=1.5)]
    words = words_of(curves=[curve(points=points)])
    assert "10 0.60 +/-0.08 4 18,000 3,000 $1.50 ###" in words
    assert "26,000 in all. They cost $1.75 at list prices, from a cold cache." in words


def test_a_curve_that_is_priced_in_part_says_so():
    points = [point(0, 1.0, dollars=0.25), point(10, 0.6, dollars=None)]
    words = words_of(curves=[curve(points=points)])
    assert "18,000 3,000 - #" in words
    assert "The 1 length with a known price cost $0.2500" in words


def test_a_comparison_gives_dollars_per_trial_in_80_columns():
    priced = comparison("m" * 90, "o" * 90)
    priced["reference"]["points"][-1]["dollars"] = 2_000.0
    priced["candidate"]["points"][-1]["dollars"] = 5_000.0
    priced["gains"][-1]["dollar_ratio"] = 2.5
    words = words_of(comparisons=[priced])
    assert "length curve dollars x dollars" in words
    assert "m $500.00 50 o" in words
    assert "o $1,250.00 2.50x" in words


def test_without_a_price_there_are_no_dollars_and_no_ratio_is_called_a_cost():
    words = words_of(curves=[curve()], comparisons=[comparison()])
    assert "main workers x tokens seconds x time" in words
    assert "dollars" not in words.partition("Curve monolith")[2].lower()


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"cache_share": 0.8}, f"42% {REPORTED} It is 80% when {COLD}"),
        ({"cache_read_share": 0.0, "cache_share": 0.8}, f"0% {REPORTED} It is 80% when {COLD}"),
        ({"cache_share": 0.0}, f"42% {REPORTED} It is 0% when {COLD}"),
        ({"cache_read_share": None, "cache_share": 0.8}, f"80% of the input, {COLD}"),
        ({}, f"42% {REPORTED} Cost"),
        ({"cache_share": 0.42, "cache_sources": ["reported"]}, f"42% {REPORTED} Cost"),
        (
            {"cache_share": 0.5, "cache_sources": ["reported", "simulated"]},
            f"42% {REPORTED} It is 50% when partly {COLD}",
        ),
    ],
)
def test_each_cache_share_says_where_it_came_from(fields, shown):
    assert f"Read from cache: {shown}" in words_of(budget=budget(diagnosis=diagnosis(**fields)))


@pytest.mark.parametrize("reported", [0.0, None])
@pytest.mark.parametrize("simulated", [{}, {"cache_share": 0.0}])
def test_a_cache_that_is_never_read_is_left_out(reported, simulated):
    unread = diagnosis(cache_read_share=reported, **simulated)
    assert "Read from cache" not in words_of(budget=budget(diagnosis=unread))


@pytest.mark.parametrize(
    ("billed", "cost", "shown"),
    [
        (0.02, 0.05, "$0.0500 at list prices, from a cold cache, or $0.0200 with the real cache"),
        (0.05, 0.050001, "$0.0500 at list prices"),
        ("unknown", 0.05, "$0.0500 at list prices, from a cold cache"),
        (None, 0.0, "$0.0000 at list prices, from a cold cache"),
        (0.02, None, "$0.0200 at list prices"),
        ("unknown", None, "unknown, as a price or a call's usage is missing"),
    ],
)
def test_a_cost_is_given_twice_only_where_the_two_differ(billed, cost, shown):
    words = words_of(budget=budget(diagnosis=diagnosis(dollars=billed, cost=cost)))
    assert f"Cost: {shown} Fixed cost by tool" in words

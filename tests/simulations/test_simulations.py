"""Short runs of the simulations. They are seeded, so each figure is the same every time."""

import pytest

from tests.simulations import cases, gate, search


@pytest.mark.parametrize("draw", [gate.graded, gate.pass_fail])
def test_false_alarms_are_at_most_five_percent(draw):
    assert gate.rates(draw, "none", runs=250)["regressed"] <= 0.05


def test_adding_trials_does_not_add_false_alarms():
    assert gate.rates(gate.pass_fail, "none", runs=150, max_repeats=20)["regressed"] <= 0.05


@pytest.mark.parametrize("change", ["elbow moves", "cliff moves"])
def test_five_graded_repeats_catch_an_elbow_that_moves_one_step(change):
    assert gate.rates(gate.graded, change, runs=100)["regressed"] >= 0.95


def test_twenty_cases_raise_at_most_five_percent_of_false_alarms():
    found = cases.rates(0, runs=300)
    assert max(found["regressed"], found["differs"]) <= 0.05


def test_a_varying_number_of_turns_seldom_fails_on_tokens_and_hides_no_large_rise():
    assert cases.token_alarms(0, runs=1000) <= 0.05
    assert cases.token_alarms(0.3, runs=200) >= 0.95


def test_twenty_cases_catch_seven_that_break():
    assert cases.rates(7, runs=200)["regressed"] >= 0.9


@pytest.mark.parametrize("shape", search.SHAPES)
def test_the_search_needs_at_most_two_fifths_of_a_grids_tokens(shape):
    (tokens, _), (grid_tokens, _) = search.contest(gate.graded, shape, runs=100)
    assert tokens <= 0.4 * grid_tokens < float("inf")

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.sweeps.forecast.arithmetic import (
    at_length,
    slope_of,
    time_of_batch,
    time_of_calls,
)


def test_a_trial_goes_to_the_first_worker_that_is_free():
    assert time_of_batch([5, 1, 1, 4], concurrency=2) == 6
    assert time_of_batch([], concurrency=2) == 0


@given(st.lists(st.integers(0, 100), min_size=1), st.integers(1, 8))
def test_a_batch_takes_no_less_than_its_share_and_no_more_than_its_sum(durations, workers):
    least = max(*durations, sum(durations) / workers)
    assert least <= time_of_batch(durations, workers) <= sum(durations)


def test_calls_that_overlapped_take_the_time_of_the_longest():
    assert time_of_calls([1, 2, 3, 1], {}) == 7
    assert time_of_calls([1, 2, 3, 1], {2: 1}) == 5


@pytest.mark.parametrize(
    ("counts", "slope"),
    [
        ([(1000, 900), (2000, 1700)], 0.8),
        ([(1000, 900), (1010, 915)], 1),
        ([(1000, 900), (2000, 9000)], 1),
        ([], 1),
    ],
)
def test_a_slope_needs_a_spread_and_has_to_be_that_of_a_tokenizer(counts, slope):
    assert slope_of(counts) == pytest.approx(slope)


@pytest.mark.parametrize(("length", "tokens"), [(10, 100), (15, 150), (40, 800), (5, 50)])
def test_a_missing_length_lies_on_the_line_through_the_nearest(length, tokens):
    assert at_length({10: 100, 20: 200, 30: 500}, length) == pytest.approx(tokens)


def test_one_length_says_nothing_of_another():
    assert at_length({10: 100}, 20) is None

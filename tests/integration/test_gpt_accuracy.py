"""The targets of the estimate for OpenAI's models. None of this data was in its fit."""

from statistics import median

import pytest

from tests.support import gpt_accuracy


@pytest.mark.parametrize(
    ("measure", "calls"),
    [(gpt_accuracy.errors_on_long_calls, 33), (gpt_accuracy.errors_on_short_calls, 12)],
)
def test_the_median_error_on_real_calls_is_at_most_5_percent(measure, calls, shared_data):
    errors = [*map(abs, measure(shared_data))]
    assert len(errors) == calls
    assert median(errors) <= 0.05
    assert max(errors) <= 0.15


def test_each_language_is_within_15_percent(shared_data):
    errors = gpt_accuracy.errors_by_language(shared_data)
    assert len(errors) == 10
    assert {name: error for name, error in errors.items() if abs(error) > 0.15} == {}

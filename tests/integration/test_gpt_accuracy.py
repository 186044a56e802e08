"""The targets of the estimate for OpenAI's models. None of this data was in its fit."""

from statistics import median

from tests.support import gpt_accuracy


def test_the_median_error_on_long_calls_is_at_most_5_percent(shared_data):
    errors = [*map(abs, gpt_accuracy.errors_on_long_calls(shared_data))]
    assert len(errors) == 33
    assert median(errors) <= 0.05
    assert max(errors) <= 0.15


def test_each_language_is_within_15_percent(shared_data):
    errors = gpt_accuracy.errors_by_language(shared_data)
    assert len(errors) == 10
    assert {name: error for name, error in errors.items() if abs(error) > 0.15} == {}

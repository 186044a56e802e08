from decimal import Decimal

import numpy as np
import pytest

import pytest_context
from pytest_context import ContextRegression, UsageError
from pytest_context.analysis.budget.baseline import Tolerance
from pytest_context.validation import as_limit, as_list, did_you_mean

CHAT = [{"role": "user", "content": "Where to?"}, {"role": "assistant", "content": "West."}]


@pytest.mark.parametrize(
    ("given", "shown"),
    [(np.int64(4000), "4,000"), (np.float32(0.5), "0.5"), (Decimal("2.5"), "2.5"), (0, "0")],
)
def test_a_limit_is_any_kind_of_number_and_reads_as_given(given, shown):
    assert f"{as_limit(given, 'peak'):,}" == shown


@pytest.mark.parametrize("given", ["5", True, None, -1, float("inf"), float("nan"), np.ones(2)])
def test_anything_else_is_no_limit(given):
    with pytest.raises(UsageError, match="peak must be a number, 0 or more, not"):
        as_limit(given, "peak")


def test_the_fixtures_take_numpys_numbers(token_budget, orchestrated_system):
    token_budget.load(CHAT)
    with pytest.raises(ContextRegression, match="limit 1:"):
        token_budget.assert_within(peak=np.int64(1))
    run = orchestrated_system(pytest_context.load, CHAT)
    run.assert_crossing(np.int32(50))
    run.assert_effort(workers=(np.int64(1), np.float32(2)), depth=np.int64(1))
    assert Tolerance(np.float32(0.5), np.int64(0)).exceeded(10, 16)


@pytest.mark.parametrize("given", ["doc-1", b"doc-1", 7])
def test_one_value_is_no_list(given):
    with pytest.raises(UsageError, match="known_ids takes a list of ids, not one"):
        as_list(given, "known_ids", "ids")


def test_only_a_near_name_is_suggested():
    assert did_you_mean("peek", ["peak", "total"]) == "did you mean peak?"
    assert did_you_mean("colour", ["peak", "total"]) == ""

"""A figure that was not measured is never taken for 0."""

import pytest

from pytest_context import ContextRegression, UsageError, count


@pytest.mark.parametrize("field", ["sytem", "system_prompt", "message", "tool"])
def test_count_refuses_a_misspelt_field(field):
    with pytest.raises(UsageError, match=f"no field '{field}': did you mean"):
        count(**{field: "Be brief."}, stream=True, tool_choice={"type": "auto"})


def test_a_limit_on_what_a_transcript_leaves_out_does_not_pass(token_budget):
    token_budget.load([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Ho"}])
    token_budget.assert_within(tools=10, peak=100)
    with pytest.raises(ContextRegression, match="tool definitions not measured"):
        token_budget.assert_within(tools=10)

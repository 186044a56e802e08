"""A result that Claude Code saved to a file does not pass for a small one."""

import pytest

from tests.support.model import obliging

NOTE = "Error: result (400,000 characters) exceeds maximum allowed tokens. Output has been saved."
SAVED = "*`read` returned 400,000 characters, an estimated 100,000 tokens, * to a file*"


def record_and_grow(project, check):
    project.model.script = obliging
    project.write(f"def test_it(token_budget):\n    research()\n    token_budget.{check}")
    project.record("--context-update=all")
    project.change("document(topic, SENTENCES)", repr(NOTE))
    return project.run()


@pytest.mark.parametrize(
    "check",
    [
        "assert_no_regression()",
        "assert_within(tool_results=2000)",
        "assert_within(largest_tool_result=2000)",
    ],
)
def test_it_counts_at_its_own_size(project, check):
    record_and_grow(project, check).stdout.fnmatch_lines([f"E *ContextRegression: {SAVED}"])


def test_a_limit_on_what_was_sent_passes_with_a_warning(project):
    result = record_and_grow(project, "assert_within(peak=2000)")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines([f"*ContextWarning: {SAVED}"])

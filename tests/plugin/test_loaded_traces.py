"""No check passes on what a loaded trace does not show."""

import pytest

SPANS = """
import pytest_context
from tests.unit.transcripts.span_support import agent, counts, span

NONE = counts(0)
SPANS = [
    span("lead", agent("lead"), at=(0, 9)),
    span("a", counts(100), parent="lead"),
    span("reader", agent("reader"), parent="lead", at=(2, 5)),
    span("b", counts(9_000), parent="reader", at=(3, 4)),
    span("c", counts(9_100), parent="lead", at=(6, 7)),
]
"""


@pytest.mark.parametrize(
    ("check", "unseen"),
    [
        ("orchestrated_system(pytest_context.load, SPANS).assert_isolated()", "messages"),
        ("orchestrated_system(pytest_context.load, SPANS).assert_tools(workers=[])", "tools"),
        (
            "token_budget.load(SPANS); token_budget.assert_no_regression(only=['history'])",
            "messages",
        ),
        (
            "token_budget.load([*SPANS, span('d', NONE)]); token_budget.assert_no_regression()",
            "size",
        ),
    ],
)
def test_the_check_fails_as_not_measured(project, check, unseen):
    project.write(f"{SPANS}\ndef test_it(token_budget, orchestrated_system):\n    {check}\n")
    result = project.run("--context-update=all")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"*not measured: the trace does not show the {unseen} of*"])

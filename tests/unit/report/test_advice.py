from functools import partial

import pytest

from pytest_context.report.html import render_html
from pytest_context.report.markdown import render_markdown
from pytest_context.report.sections.budget import render_budget
from pytest_context.report.terminal import render_terminal
from tests.unit.report.samples import budget, case, check, run, turn, window


@pytest.mark.parametrize(
    "render", [partial(render_terminal, verbose=True), render_markdown, render_html]
)
@pytest.mark.parametrize(
    ("test_outcome", "check_outcome", "advised"),
    [
        ("failed", "failed", True),
        ("passed", "passed", False),
        ("passed", "inconclusive", False),
        ("passed", "failed", False),
        ("failed", "passed", False),
    ],
)
def test_only_a_test_that_a_check_failed_gets_advice(render, test_outcome, check_outcome, advised):
    test = case(outcome=test_outcome, checks=[check(check_outcome)], budget=budget())
    report = str(render(run(test)))
    assert "Largest part" in report
    assert ("Risk:" in report, "To fix:" in report) == (advised, advised)


def test_a_regression_is_not_told_to_cut_a_part_that_did_not_cause_it():
    failed = check("failed", name="assert_no_regression")
    assert "To fix:" not in render_markdown(
        run(case(outcome="failed", checks=[failed], budget=budget()))
    )


@pytest.mark.parametrize(
    ("data", "advice", "figure"),
    [
        (budget(), "To fix:", "Largest part"),
        (budget([window(turns=[turn(0, system=0)])]), "Drop first", "Tool catalogue"),
    ],
)
def test_a_budget_alone_has_advice_unless_it_is_declined(data, advice, figure):
    assert advice in "\n".join(render_budget(data))
    declined = "\n".join(render_budget(data, advice=False))
    assert advice not in declined
    assert figure in declined

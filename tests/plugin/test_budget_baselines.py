"""What a budget's baseline can be compared with."""

import json

import pytest

TWO_AGENTS = """
def test_two(token_budget):
    ask(client, "Hi", system="You write reports. " * 400)
    ask(client, "Ho", system="You pick a title. " * 10)
    token_budget.assert_no_regression()
"""
MODELS = """
def test_models(token_budget):
    for name in ["one", "one"]:
        ask(client, "Hi", extra_body={"model": name})
    token_budget.assert_no_regression()
"""


def test_a_large_unnamed_agent_does_not_hide_a_small_one(project):
    project.write(TWO_AGENTS)
    project.record("--context-update=new")
    project.change("You pick a", "You choose a")
    project.run().assert_outcomes(passed=1)
    project.change('" * 10', '" * 30')
    project.run().stdout.fnmatch_lines(["E *: system grew * in `agent (You choose a title *)`*"])


def test_a_baseline_needs_one_model_in_common(project):
    project.write(MODELS)
    project.run("--context-update=new").assert_outcomes(passed=1)
    project.change('"one"]', '"two"]')
    project.run().assert_outcomes(passed=1)
    project.change('["one"', '["two"')
    project.run().stdout.fnmatch_lines(["E *not comparable: models_called was*one*and is*two*"])


def test_a_figure_that_the_baseline_lacks_is_named_and_the_others_are_compared(project):
    project.write(TWO_AGENTS)
    project.record("--context-update=new")
    path = project.only("baseline-budget.json")
    stored = json.loads(path.read_text())
    for figures in stored["figures"]["windows"].values():
        del figures["growth_per_turn"]
    path.write_text(json.dumps(stored))
    result = project.run("--context-report", "-v")
    result.assert_outcomes(passed=1)
    assert "lacks it: growth_per_turn" in " ".join(result.stdout.str().split())
    project.change('" * 10', '" * 30')
    project.run().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("output_config", '{"format": {"schema": {"description": "A title. " * 10}}}'),
        ("house_rules", '"A title. " * 10'),
    ],
)
def test_a_field_that_counts_as_system_is_named_beside_the_prompt(name, value, project):
    project.write(
        "def test_field(token_budget):\n"
        f'    ask(client, "Hi", extra_body={{"{name}": {value}, "service_tier": "auto"}})\n'
        "    token_budget.assert_no_regression()\n"
    )
    project.record("--context-update=new")
    project.change('" * 10', '" * 300')
    cause = f"the request's `{name}` is longer;*"
    project.run().stdout.fnmatch_lines([f"E *: system grew *: {cause}"])

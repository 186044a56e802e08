"""What a budget's baseline can be compared with."""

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
    project.run().stdout.fnmatch_lines(["E *: system in `agent (You choose a title *)` grew *"])


def test_a_baseline_needs_one_model_in_common(project):
    project.write(MODELS)
    project.run("--context-update=new").assert_outcomes(passed=1)
    project.change('"one"]', '"two"]')
    project.run().assert_outcomes(passed=1)
    project.change('["one"', '["two"')
    project.run().stdout.fnmatch_lines(["E *not comparable: models_called was*one*and is*two*"])

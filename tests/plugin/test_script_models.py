"""Which model's baseline a scripted test is held to."""

import pytest

SCRIPTED = """
from pytest_context import tool_call

def test_research(token_budget):
    token_budget.script(tool_call("read", topic="route"), "By the strait.")
    research()
    token_budget.assert_no_regression()
"""
FROM_THE_ENVIRONMENT = """
import os

def test_asking(token_budget):
    token_budget.script()
    messages = [{"role": "user", "content": "Who?"}]
    model = os.environ["PYTEST_CONTEXT_MODEL"]
    client.messages.create(model=model, max_tokens=9, messages=messages)
    token_budget.assert_no_regression()
"""


def folders(project):
    return [path.parent.name for path in project.files()]


def test_one_that_ignores_the_chosen_model_has_one_baseline_for_all(project):
    project.write(SCRIPTED)
    project.run("--context-model=a-1", "--context-update=new").assert_outcomes(passed=1, warnings=0)
    assert folders(project) == ["default"]
    for model in ("", "b-2", "claude-haiku-4-5"):
        project.run(f"--context-model={model}").assert_outcomes(passed=1, warnings=0)

    project.change("SENTENCES = 40", "SENTENCES = 400")
    result = project.run("--context-model=b-2")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["*intended: pytest test_agent.py::test_research --context-update*"]
    )
    project.run("--context-model=b-2", "--context-update=all").assert_outcomes(passed=1)
    project.run("--context-model=a-1").assert_outcomes(passed=1)
    assert folders(project) == ["default"]


def test_one_that_asks_for_the_model_has_a_baseline_for_each_and_is_warned(project):
    project.write(SCRIPTED.replace("(token_budget)", "(token_budget, context_model)"))
    project.run("--context-update=new").assert_outcomes(passed=1)
    project.run("--context-model=a-1").assert_outcomes(failed=1)
    result = project.run("--context-model=a-1", "--context-update=new")
    result.stdout.fnmatch_lines(["*the model is a-1, but calls used claude-*"])
    assert folders(project) == ["a-1", "default"]


def test_a_baseline_in_the_chosen_models_folder_comes_first(project):
    project.write(SCRIPTED.replace("(token_budget)", "(token_budget, context_model)"))
    project.run("--context-model=a-1", "--context-update=new").assert_outcomes(passed=1)
    project.change(", context_model", "")
    project.change("SENTENCES = 40", "SENTENCES = 400")
    project.run("--context-update=new").assert_outcomes(passed=1)
    project.run("--context-model=a-1").assert_outcomes(failed=1)


@pytest.mark.parametrize("has_default", [False, True])
def test_one_that_reads_the_model_itself_has_a_baseline_for_each(project, monkeypatch, has_default):
    project.write(FROM_THE_ENVIRONMENT)
    monkeypatch.setenv("PYTEST_CONTEXT_MODEL", "b-2")
    if has_default:
        project.run("--context-model=default", "--context-update=new").assert_outcomes(passed=1)
    monkeypatch.setenv("PYTEST_CONTEXT_MODEL", "a-1")
    project.run("--context-update=new").assert_outcomes(passed=1, warnings=0)
    assert folders(project) == ["a-1", *["default"] * has_default]

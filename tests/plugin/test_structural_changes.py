"""The verdict on an agent whose shape has changed since it was recorded."""

import pytest

BUDGET = """
def test_budget(token_budget):
    research()
    token_budget.assert_no_regression()
"""
TASKS = """
def test_tasks(token_budget):
    history = []
    for topic in TOPICS:
        done = loop(client, f"Research the {topic}.", TOOLS, messages=history)
    token_budget.assert_no_regression()
"""
RENAME = '{"read":', '{"fetch":'


def test_a_rename_passes_as_stale_and_hides_no_growth(project):
    project.write(BUDGET)
    project.record("--context-update=new")
    project.change(*RENAME)
    result = project.run()
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines(["*stale: in call 1 of `agent`, the tool `read` is now `fetch`*"])
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run().stdout.fnmatch_lines(["E *ContextRegression: *(projected)*`fetch`*"])


def test_a_tool_that_may_be_the_replacement_stops_the_replay(project):
    project.write(BUDGET)
    project.record("--context-update=new")
    project.change('{"read":', '{"weather":')
    project.run().stdout.fnmatch_lines(
        ["E *calls `read`, which is not offered*`weather` may have replaced it*"]
    )


def test_history_that_is_now_carried_fails_offline(project):
    project.write(TASKS)
    project.record("--context-update=new")
    project.change("done = ", "history = ")
    project.run().stdout.fnmatch_lines(["E *ContextRegression: * grew *(projected)*"])


@pytest.mark.parametrize("change", [RENAME, ('{"read":', '{} and {"read":')])
def test_a_trial_that_diverges_is_recorded_live(change, project, monkeypatch):
    project.write("""
def test_curve(sweep):
    sweep(lambda trial: research(), score=bool, lengths=[0, 1, 2, 3], repeats=1, seed=1)
""")
    project.record()
    project.change(*change)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted-anthropic-key")
    project.run("--context-mode=record").assert_outcomes(passed=1)
    assert len(project.model.requests) == 4
    project.run("--context-strict").assert_outcomes(passed=1)

"""Each framework's agent, whose client is built at import, through a user's whole cycle."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.model import tool_use

AGENTS = Path(__file__).parent / "agents"
KEYS = {
    "ANTHROPIC_API_KEY": "scripted-anthropic-key",
    "OPENAI_API_KEY": "scripted-openai-key",
    "GEMINI_API_KEY": "scripted-gemini-key",
    "AWS_ACCESS_KEY_ID": "scripted-aws-id",
    "AWS_SECRET_ACCESS_KEY": "scripted-aws-secret",
}
RECORDED = """
from agent import research

def test_research(token_budget):
    assert research("Research the route.") == "By the strait."
    assert len(token_budget.trace.calls) == 2
    token_budget.assert_no_regression()
"""
SCRIPTED = """
import json

import agent
import pytest
from archive import Report
from pytest_context import tool_call

READ = tool_call("read", topic="route")
structured = pytest.mark.skipif(not hasattr(agent, "report"), reason="no structured output")

def test_research(token_budget):
    token_budget.script(READ, "By the strait.")
    assert agent.research("Research the route.") == "By the strait."
    token_budget.assert_no_regression()

def test_fixed_cost(token_budget):
    token_budget.script()
    assert agent.research("Research the route.") == "Done."
    assert len(token_budget.trace.calls) == 1

@structured
def test_structured_output(token_budget):
    token_budget.script(READ, json.dumps({"place": "Guam", "confidence": 4}))
    assert agent.report("Research the route.") == Report(place="Guam", confidence=4)

@structured
def test_least_structured_output(token_budget):
    token_budget.script()
    assert agent.report("Research the route.") == Report(place="", confidence=1)

def test_sub_agent(token_budget, orchestrated_system):
    brief = tool_call("research", input="Research the route of the fleet.")
    token_budget.script(brief, READ, "The fleet went by the strait.", "Written.")
    run = orchestrated_system(agent.lead, "Write the report.")
    assert (run.output, len(run.workers)) == ("Written.", 1)
    run.assert_isolated()
"""


def reads_once(body):
    if "Entry 1 on" not in json.dumps(body):
        return [tool_use("read", topic="route")]
    if "final_answer" in json.dumps(body.get("tools")):
        return [tool_use("final_answer", answer="By the strait.")]
    return "By the strait."


@pytest.fixture(params=sorted(path.stem.removeprefix("on_") for path in AGENTS.glob("on_*.py")))
def project(project, request, monkeypatch):
    """With no key, and a home folder that holds none."""
    shutil.copy(AGENTS / "archive.py", project.pytester.path)
    shutil.copy(AGENTS / f"on_{request.param}.py", project.pytester.path / "agent.py")
    monkeypatch.setenv("MODEL_URL", project.model.url)
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    project.model.script = reads_once
    return project


def assert_bloat_is_red(project, *options):
    archive = project.pytester.path / "archive.py"
    archive.write_text(archive.read_text().replace("SENTENCES = 40", "SENTENCES = 120"))
    result = project.run("-k", "test_research", *options, subprocess=True)
    result.assert_outcomes(failed=1)
    # smolagents sends results as the user's text, so no tool can be named.
    is_text = "smolagents" in (project.pytester.path / "agent.py").read_text()
    cause = "history grew *" if is_text else "tool results grew *`read`*"
    result.stdout.fnmatch_lines([f"E *ContextRegression: {cause}", "E *Entry * on the route*"])


def test_record_replay_and_a_bloated_result(project, monkeypatch):
    project.file.write_text(RECORDED)
    with monkeypatch.context() as keyed:
        for name, value in KEYS.items():
            keyed.setenv(name, value)
        result = project.run("--context-mode=record", "--context-update=new", subprocess=True)
    result.assert_outcomes(passed=1)
    assert len(project.model.requests) == 2
    assert not any(b"scripted-" in content for content in project.files().values())
    project.model.__exit__()
    project.run("--context-strict", subprocess=True).assert_outcomes(passed=1)
    assert_bloat_is_red(project, "--context-mode=replay")


def test_a_script_and_a_bloated_result(project):
    project.file.write_text(SCRIPTED)
    result = project.run("--context-update=new", subprocess=True)
    assert result.ret == 0
    assert_bloat_is_red(project)
    assert project.model.requests == []

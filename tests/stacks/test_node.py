"""An agent in JavaScript, behind `context_proxy`, on each provider's API."""

import shutil
from pathlib import Path

import pytest

from tests.support.model import tool_use

pytestmark = [
    pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed"),
    pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini"]),
]

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
TEST = """
import subprocess

from pytest_context import tool_call

SENTENCES = 40


def test_agent(context_proxy, token_budget):
    {script}
    command = ["node", {agent!r}, {provider!r}, str(SENTENCES)]
    assert subprocess.check_output(command, text=True) == "Valdivia.\\n"
    token_budget.assert_no_regression()
"""


def write(project, provider, script=""):
    agent = str(Path(__file__).with_name("agent.mjs"))
    project.pytester.makepyfile(test_agent=TEST.format(**locals()))


def assert_gated_with_no_provider(project, monkeypatch):
    project.model.__exit__()
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    project.run("--context-strict").assert_outcomes(passed=1)
    project.change("SENTENCES = 40", "SENTENCES = 400")
    project.run().stdout.fnmatch_lines(["E *ContextRegression: *`read` returns larger results*"])


def test_it_is_recorded_replayed_and_gated(project, provider, monkeypatch):
    answers = iter([[tool_use("read", topic="route")], "Valdivia."])
    project.model.script = lambda body: next(answers)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", project.model.url)
    monkeypatch.setenv("GEMINI_API_KEY", "scripted-gemini-key")
    write(project, provider)
    project.run("--context-mode=record", "--context-update=all").assert_outcomes(passed=1)
    assert b"scripted-" not in b"".join(project.files().values())
    assert_gated_with_no_provider(project, monkeypatch)


def test_a_script_drives_it(project, provider, monkeypatch):
    write(project, provider, 'token_budget.script(tool_call("read", topic="route"), "Valdivia.")')
    project.run("--context-update=all").assert_outcomes(passed=1)
    assert project.model.requests == []
    assert_gated_with_no_provider(project, monkeypatch)

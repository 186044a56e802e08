"""An agent in another process is measured, recorded and replayed, in the test that started it."""

import json
import os

import pytest

from tests.support.model import obliging

IMPORTS = "import os\nimport pytest_context\nfrom tests.support import children\n"
GATE = """
def test_child(context_proxy, token_budget):
    assert children.run("Research the route.", sentences=SENTENCES).startswith("Fact 0")
    assert len(token_budget.trace.calls) == 2
    token_budget.assert_no_regression()
"""


@pytest.fixture
def project(project):
    project.model.script = obliging
    write = project.write
    project.write = lambda tests: write(IMPORTS + tests)
    return project


def test_a_child_is_recorded_replayed_with_no_key_and_gated(project):
    project.write(GATE)
    project.record("--context-update=all")
    project.run("--context-strict").assert_outcomes(passed=1)
    project.change("SENTENCES = 40", "SENTENCES = 400")
    result = project.run()
    result.stdout.fnmatch_lines(["E *ContextRegression: *`read`*"])
    assert project.model.requests == []


def test_no_header_and_no_token_is_stored(project):
    project.write(GATE)
    project.record("--context-update=all", "--context-json=result.json")
    stored = (
        b"".join(project.files().values()) + (project.pytester.path / "result.json").read_bytes()
    )
    assert b"Research the route" in stored
    for text in (b"scripted-anthropic-key", b"harbour-office", b"/pytest-context-", b"127.0.0.1"):
        assert text not in stored


def test_a_test_that_asks_only_for_the_proxy_is_observed(project):
    project.write("def test_child(context_proxy):\n    children.run('Research the route.')")
    project.record()
    assert len(json.loads(project.only("recording.json").read_text())["calls"]) == 2


def test_a_missing_recording_fails_the_test_though_the_child_swallows_it(project):
    project.write("def test_child(context_proxy):\n    print(children.run('Research the route.'))")
    result = project.run("--context-mode=replay")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["E *MissingRecording: this test has no recording", "HTTP 400: pytest-context: this test*"]
    )
    assert project.model.requests == []


def test_the_variables_are_set_for_the_test_alone(project):
    project.write("""
BEFORE = dict(os.environ, PYTEST_CURRENT_TEST="")

def test_with(monkeypatch, context_proxy):
    env = context_proxy.env
    assert set(env) >= {"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"}
    assert env.items() <= os.environ.items()
    assert env["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    assert context_proxy.env == env

def test_without():
    assert dict(os.environ, PYTEST_CURRENT_TEST="") == BEFORE
""")
    before = dict(os.environ)
    project.run().assert_outcomes(passed=2)
    assert os.environ["ANTHROPIC_BASE_URL"] == before["ANTHROPIC_BASE_URL"]

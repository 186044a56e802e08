"""A tool that worked when it was recorded, and fails in the replay."""

import pytest

TOOL = """
import os

def read(topic):
    return document(topic, SENTENCES) if os.environ.get("ARCHIVE") else "Error: 401 Unauthorized"

TOOLS["read"] = read
"""
BROKEN = (
    "E *ContextRegression: the replay is broken: `read` worked when it was recorded, and now "
    'returns "Error: 401 Unauthorized"'
)
TESTS = {
    "baseline": "def test_it(token_budget):\n research()\n token_budget.assert_no_regression()",
    "marker": "@pytest.mark.token_budget(peak=9_000)\ndef test_it(): research()",
    "bare": "def test_it(token_budget):\n research()\n assert token_budget.trace.peak < 9_000",
    "sweep": """
def test_it(sweep):
    system = lambda trial: research("route" + " and on" * 40 * trial.length)
    sweep(system, score=bool, lengths=[0, 1, 2, 3], seed=1).assert_tokens(90_000)
""",
}


@pytest.fixture
def recorded(project, monkeypatch):
    def record(test):
        project.write(TOOL + test)
        monkeypatch.setenv("ARCHIVE", "open")
        project.record("--context-update=new")
        monkeypatch.delenv("ARCHIVE")

    return record


@pytest.mark.parametrize("kind", TESTS)
def test_it_fails_and_writes_no_baseline(kind, project, recorded):
    recorded(TESTS[kind])
    before = project.files()
    result = project.run("--context-update=all", "--context-allow-stale")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([BROKEN])
    assert project.files() == before


def test_catching_the_failure_writes_no_baseline_either(project, recorded):
    recorded("""
def test_it(token_budget):
    research()
    try: token_budget.assert_no_regression()
    except AssertionError: pass
""")
    before = project.files()
    project.run("--context-update=all").assert_outcomes(passed=1)
    assert project.files() == before


def test_a_shorter_result_stays_green(project, recorded, monkeypatch):
    recorded(TESTS["baseline"])
    monkeypatch.setenv("ARCHIVE", "open")
    project.change("SENTENCES = 40", "SENTENCES = 1")
    project.run().assert_outcomes(passed=1)

"""A test in which a model call went unmeasured, and what a run says of its spend."""

import pytest

from tests.support.agents import team
from tests.support.model import Raw

OLLAMA = """
import os, httpx

def ollama():
    url = os.environ["ANTHROPIC_BASE_URL"] + "/api/generate"
    httpx.post(url, json={"model": "m", "prompt": ""})
"""
SWEEP = "def test_it(sweep):\n curve = sweep({}, score=lambda _: 1, lengths=[0, 1, 2, 3], seed=1)"
INCOMPLETE = "E *ContextRegression: the trace is incomplete: * POST /api/generate"


@pytest.fixture
def project(project):
    project.model.script = lambda body: team(body) if "messages" in body else Raw({})
    return project


@pytest.mark.parametrize(
    "test",
    [
        "def test_it(token_budget):\n research(); ollama(); token_budget.assert_no_regression()",
        "def test_it(token_budget):\n ollama(); token_budget.assert_well_formed()",
        "def test_it(token_budget):\n research(); ollama(); assert token_budget.trace.peak < 9e3",
        "@pytest.mark.token_budget(peak=9_000)\ndef test_it(): research(); ollama()",
        "def test_it(orchestrated_system):\n orchestrated_system(ollama).assert_isolated()",
        SWEEP.format("lambda trial: research() if trial.length < 3 else ollama()"),
    ],
    ids=["baseline", "only call", "bare", "marker", "workers", "sweep"],
)
def test_it_fails_as_incomplete_and_its_spend_is_told(test, project):
    project.write(OLLAMA + test)
    result = project.run("--context-update=new")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([INCOMPLETE, "not in that figure: 1 live call of *::test_it*"])
    assert project.files() == {}


@pytest.mark.parametrize(
    "system", ["lambda trial: ollama()", "lambda trial: (ollama(), trial.add_usage(50, 5))"]
)
def test_a_sweep_that_is_wholly_on_another_api_is_still_scored(system, project):
    project.write(OLLAMA + SWEEP.format(system) + "\n curve.assert_elbow(at_least=3)")
    project.run().assert_outcomes(passed=1)


def test_a_test_that_is_only_capped_is_not_judged(project):
    project.write(OLLAMA + "def test_it(): ollama()")
    project.run("--context-max-tokens=100").assert_outcomes(passed=1)


BASELINE = "def test_it(token_budget):\n research(); token_budget.assert_no_regression()"


def test_spending_for_a_baseline_without_a_recording_is_warned_of(project):
    project.write(BASELINE)
    project.run("--context-update=new").assert_outcomes(passed=1, warnings=0)
    project.run("--context-mode=live").assert_outcomes(passed=1, warnings=0)
    project.run().stdout.fnmatch_lines(
        ["*spent * live tokens, because it has a baseline and no recording*=record"]
    )
    project.record()
    project.run().assert_outcomes(passed=1, warnings=0)


@pytest.mark.parametrize("options", [["-qq"], ["--no-summary"], ["-p", "no:terminal"]], ids=str)
def test_spend_is_told_once_however_quiet_the_run(options, project):
    project.write("def test_it(token_budget): research()")
    result = project.run(*options)
    assert f"{result.stdout}{result.stderr}".count("live tokens spent: ") == 1


@pytest.mark.parametrize(
    ("ending", "warnings"),
    [
        ("ask(client, document('crew'))", 1),
        ("ask(client, 'Hello')", 0),
        ("ask(client, document('crew')); token_budget.assert_within(peak=900)", 0),
    ],
    ids=["broken", "kept", "raised"],
)
def test_a_later_call_that_breaks_an_asserted_limit_is_warned_of(ending, warnings, project):
    project.write(f"""
def test_it(token_budget):
    ask(client, "Hi")
    token_budget.assert_within(peak=99)
    {ending}
""")
    result = project.run()
    result.assert_outcomes(passed=1, warnings=warnings)
    told = "a call after assert_within broke its limit: peak context" in result.stdout.str()
    assert told == bool(warnings)

"""A suite that has never heard of the plugin."""

import json

import pytest

SUITE = """
def test_research():
    assert "routeville" in research()

def test_arithmetic():
    assert 1 + 1 == 2
"""
SHARED = """
@pytest.fixture(scope="module")
def said():
    return research()

@pytest.fixture(scope="session")
def database():
    return {}

def test_first(said):
    assert "routeville" in said

def test_second(said, database):
    assert "records" in said

def test_third(database):
    pass
"""
SET_UP_CLASS = """
import unittest

class TestResearch(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.said = research()

    def test_first(self):
        self.assertIn("routeville", self.said)

    def test_second(self):
        self.assertIn("records", self.said)

def test_third():
    pass
"""


def gate(project, suite):
    project.write(suite)
    project.record("--context-all", "--context-update=new")


def test_a_test_that_calls_a_model_is_replayed_and_gated(project):
    gate(project, SUITE)
    project.run("--context-all", "--context-strict").assert_outcomes(passed=2, warnings=0)
    project.change("SENTENCES = 40", "SENTENCES = 80")
    result = project.run("--context-all")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["E *`read`*", "*::test_research --context-all --context-update=all"]
    )
    assert project.model.requests == []


def test_a_test_that_calls_none_is_untouched(project):
    gate(project, SUITE)
    assert {path.parts[-3] for path in project.files()} == {"test_research"}
    project.run("--context-all", "--context-json=out.json")
    tests = json.loads((project.pytester.path / "out.json").read_text())["tests"]
    assert [test["nodeid"] for test in tests] == ["test_agent.py::test_research"]
    project.run("--context-all", "-k", "arithmetic").stdout.no_fnmatch_line("*live tokens*")


def test_a_new_test_cannot_slip_past(project):
    gate(project, SUITE)
    project.change("assert 1 + 1 == 2", "research('crew')")
    result = project.run("--context-all", "--context-mode=replay")
    result.stdout.fnmatch_lines(["E *MissingRecording: this test has no recording"])
    assert project.model.requests == []


def test_a_missing_baseline_fails(project):
    project.write(SUITE)
    project.run("--context-all").stdout.fnmatch_lines(["E *no baseline to compare with*"])


def test_a_tests_own_tolerance_stands(project):
    test = "def test_it(token_budget):\n    research()\n    token_budget.assert_no_regression(5)"
    gate(project, test)
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run("--context-all").assert_outcomes(passed=1)


@pytest.mark.parametrize("suite", [SHARED, SET_UP_CLASS])
def test_a_shared_fixture_is_gated_in_each_test_that_uses_it(project, suite):
    gate(project, suite)
    assert len(project.files()) == 2
    for selection in ("first", "second"):
        project.run("--context-all", "-k", selection).assert_outcomes(passed=1, warnings=0)
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run("--context-all").assert_outcomes(passed=1, failed=2)
    assert project.model.requests == []


def test_a_shared_fixture_without_a_recording_fails_each_of_its_tests(project):
    project.write(SHARED)
    result = project.run("--context-all", "--context-mode=replay")
    result.assert_outcomes(passed=1, errors=2)
    result.stdout.fnmatch_lines(["E *the shared run `fixture.said` has no recording"] * 2)


def test_a_fixture_that_names_its_run_is_gated_by_that_name(project):
    named = "def said(observe_context):\n    with observe_context('said'):\n        return"
    gate(project, SHARED.replace("def said():\n    return", named))
    assert {path.parts[-3] for path in project.files()} == {"shared.said"}
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run("--context-all").assert_outcomes(passed=1, failed=2)


def test_the_ini_keys_set_a_projects_defaults(project):
    project.write(SUITE)
    project.pytester.makeini("[pytest]\ncontext_all = true\ncontext_mode = replay\n")
    project.run().stdout.fnmatch_lines(["E *this test has no recording"])
    project.run("--context-mode=auto").stdout.fnmatch_lines(["E *no baseline to compare with*"])
    project.record("--context-update=new")
    project.pytester.makeconftest("import os\nassert os.environ['OPENAI_API_KEY']")
    project.run().assert_outcomes(passed=2)
    assert project.model.requests == []


def test_an_unknown_mode_is_refused(project):
    result = project.run("-o", "context_mode=replya")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*context_mode is 'replya': it must be one of auto, replay, *"])


INDIRECT = """
@pytest.fixture(scope="module")
def said():
    return research()

@pytest.fixture(scope="module")
def fetched(request):
    return request.getfixturevalue("said")

def test_fetches_through_a_fixture(fetched): pass
def test_gets_that_fixture_from_the_cache(fetched): pass
def test_fetches(request): request.getfixturevalue("said")

class TestOverride:
    @pytest.fixture(scope="class")
    @classmethod
    def said(cls, said):
        return said.upper()

    def test_first(self, said): pass
    def test_second(self, said): pass
"""


def test_a_fixture_is_gated_however_a_test_comes_by_it(project):
    gate(project, INDIRECT)
    project.change("SENTENCES = 40", "SENTENCES = 80")
    result = project.run("--context-all")
    result.assert_outcomes(failed=5)
    result.stdout.fnmatch_lines(["E *tool results grew * (the shared run `fixture.said`)"])


def test_a_fixtures_own_tolerance_stands_for_all_its_tests(project):
    checked = (
        "def said(observe_context):\n    with observe_context('said') as budget:\n"
        "        said = research()\n    budget.assert_no_regression(5)\n    return said"
    )
    gate(project, SHARED.replace("def said():\n    return research()", checked))
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run("--context-all").assert_outcomes(passed=3)


def test_calls_after_a_tests_own_check_are_gated_too(project):
    early = "ask(client, 'Hi.')\n    token_budget.assert_no_regression()"
    gate(project, f"def test_it(token_budget):\n    {early}\n    research()")
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run("--context-all").stdout.fnmatch_lines(["E *tool results grew*"])


def test_a_test_that_stops_calling_a_model_is_red(project):
    gate(project, SUITE)
    project.change('"routeville" in research()', "True")
    result = project.run("--context-all")
    result.stdout.fnmatch_lines(["E *there is a baseline, but no model call was seen"])


def test_skips_expected_failures_and_missing_keys_keep_their_outcomes(project):
    project.write(
        """
import openai

def test_skips_late():
    research()
    pytest.skip("Not today.")

@pytest.mark.xfail(strict=True)
def test_has_been_fixed():
    research()

def test_needs_a_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    pytest.raises(openai.OpenAIError, openai.OpenAI)
"""
    )
    for options in (["--context-mode=record", "--context-update=new"], ["--context-mode=replay"]):
        result = project.run("--context-all", *options)
        result.assert_outcomes(passed=1, skipped=1, failed=1)
        result.stdout.fnmatch_lines(["*XPASS(strict)*"])


def test_recording_warns_of_a_call_that_cannot_be_replayed(project):
    project.write(
        "@pytest.fixture\ndef tidy():\n    yield\n    research()\ndef test_it(tidy): pass"
    )
    result = project.run("--context-all", "--context-mode=record")
    result.stdout.fnmatch_lines(["*a model call in a fixture's teardown was not recorded*"])

"""The report options, on results that the plugin itself produced."""

import json
import textwrap
from xml.etree import ElementTree

import pytest

from pytest_context.storage.results_file import read_result

SUITE = """
import os

import httpx2
import pytest

import pytest_context

client = httpx2.Client(base_url=os.environ["ANTHROPIC_BASE_URL"])


def ask(text):
    messages = [{"role": "user", "content": text}]
    client.post("/v1/messages", json={"model": "scripted", "max_tokens": 50, "messages": messages})


def test_within(token_budget):
    ask("Who finished the voyage?")
    token_budget.assert_within(peak=1_000)


def test_over(token_budget):
    ask("word " * 2_000)
    token_budget.assert_within(peak=1_000)


def test_expected(token_budget):
    ask("word " * 2_000)
    with pytest.raises(pytest_context.ContextRegression):
        token_budget.assert_within(peak=1_000)


@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1)
def test_a_comparison(sweep):
    def brittle(trial):
        ask("Why? " * (1 + trial.length))
        return trial.length < 2

    def steady(trial):
        ask("Why? " * (50 + trial.length))
        return True

    sweep.compare(sweep(brittle, name="brittle"), sweep(steady, name="steady"))


def test_unmeasured():
    pass
"""
FILES = ["--context-json=out/r.json", "--context-markdown=out/r.md", "--context-html=out/r.html"]


@pytest.fixture
def suite(pytester, model):
    pytester.makepyfile(test_agent=SUITE)
    return pytester


def report_of(result):
    start = next(i for i, line in enumerate(result.outlines) if line.startswith("Mode auto"))
    end = next(i for i, line in enumerate(result.outlines) if i > start and line.startswith("=="))
    return result.outlines[start:end]


def test_the_report_changes_no_outcome(suite):
    without, shown = suite.runpytest(), suite.runpytest("--context-report", "-v")
    without.assert_outcomes(passed=4, failed=1)
    assert (shown.ret, shown.parseoutcomes()) == (without.ret, without.parseoutcomes())
    without.stdout.no_fnmatch_line("Mode auto*")
    report = report_of(shown)
    assert max(map(len, report)) <= 80
    pytest.LineMatcher(report).fnmatch_lines(
        [
            "test_agent.py::test_expected",
            "  failed as expected assert_within: peak context *",
            "test_agent.py::test_over",
            "failed (live, * live tokens)",
            "  FAILED assert_within: peak context *",
            "Comparison: steady against brittle",
            "Verdict",
        ]
    )
    assert "test_agent.py::test_unmeasured" not in report


def test_the_report_is_the_same_under_xdist(suite):
    # Replayed, because live latencies differ from run to run.
    suite.runpytest("--context-mode=record")
    alone = suite.runpytest("--context-report")
    spread = suite.runpytest("--context-report", "-p", "xdist", "-n2")
    spread.assert_outcomes(passed=4, failed=1)
    assert "  replies: replayed in 4 tests." in report_of(alone)
    assert report_of(spread) == report_of(alone)


def test_the_three_files_give_the_same_result(suite):
    result = suite.runpytest_subprocess(*FILES)
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.no_fnmatch_line("Mode auto*")
    tests = {test["nodeid"]: test for test in read_result(suite.path / "out/r.json")["tests"]}
    peak = tests["test_agent.py::test_over"]["budget"]["peak"]
    assert peak > 2_500
    for name, verdict in [
        ("out/r.md", "1 of 4 tests failed"),
        ("out/r.html", "1 failed, 3 passed"),
    ]:
        text = (suite.path / name).read_text(encoding="utf-8")
        assert verdict in text
        assert f"peak context {peak:,} tokens, limit 1,000" in text
    assert "<svg" in text


def test_the_comment_tells_a_failure_and_a_stale_recording_once(pytester, model):
    suite = SUITE.partition("def test_within")[0] + textwrap.dedent(
        """
        @pytest.mark.parametrize("question", ["Who", "And why not", "It's when"])
        def test_ask(token_budget, question):
            ask(question + "{ending}")
            token_budget.assert_no_regression()
        """
    )
    pytester.makepyfile(test_agent=suite.replace("{ending}", "?"))
    pytester.runpytest("--context-mode=record", "--context-markdown=new.md").assert_outcomes(
        failed=3
    )
    pytester.runpytest("--context-mode=record", "--context-update=new").assert_outcomes(passed=3)
    pytester.makepyfile(test_agent=suite.replace("{ending}", ", please?"))
    pytester.runpytest("--context-markdown=stale.md").assert_outcomes(passed=3)
    for name, words in [("new.md", "Write one:"), ("stale.md", "the recording is stale")]:
        text = (pytester.path / name).read_text(encoding="utf-8")
        assert (text.count(words), text.count("and 2 more tests")) == (1, 1)


def test_junit_carries_the_headline_figures(suite):
    suite.runpytest("--junitxml=junit.xml", "--context-json=r.json")
    properties = {
        test.get("name"): {p.get("name"): p.get("value") for p in test.iter("property")}
        for test in ElementTree.parse(suite.path / "junit.xml").iter("testcase")
    }
    within = json.loads((suite.path / "r.json").read_text(encoding="utf-8"))["tests"][-1]
    assert properties["test_within"]["context_peak"] == str(within["budget"]["peak"])
    assert properties["test_a_comparison"]["context_elbow_last_good"] == "1"
    assert properties["test_unmeasured"] == {}


def test_a_terminal_that_cannot_show_a_name_still_gets_the_report(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    pytester.makepyfile(
        """
        def test_curve(sweep):
            sweep(lambda trial: True, lengths=[0, 1, 2, 3], seed=1, name="\\u8a9e")
        """
    )
    result = pytester.runpytest_subprocess("--context-report")
    result.assert_outcomes(passed=1)
    assert "Curve \\u8a9e, in test_curve" in " ".join(report_of(result))

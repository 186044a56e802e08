"""The first release sized OpenAI's models by Claude's tokenizer. Its files are judged as it did."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_context.storage.baselines import VERSION
from tests.support import preloaded  # noqa: F401

FOLDER = Path(__file__).parent / "openai_v1"
# The release failed nine gates at this growth, and today's estimate is lower by more than that.
GROWN = "GROWTH = 1\n", "GROWTH = 1.25\n"
GATES = "-k", "budget or workers or curve"


@pytest.fixture
def replay(pytester):
    shutil.copytree(FOLDER, pytester.path, dirs_exist_ok=True)

    def run(*options, edit=("", "")):
        pytester.makepyfile(suite=(FOLDER / "suite.py").read_text("utf-8").replace(*edit))
        common = "--context-model=gpt-5", "--context-mode=replay", "--context-json=now.json"
        return pytester.runpytest("suite.py", *common, *options)

    return run


def moved_figures(pytester):
    tests = json.loads((pytester.path / "now.json").read_text("utf-8"))["tests"]
    changes = (each for test in tests for check in test["checks"] for each in check["changes"])
    return [change for change in changes if change["old"] != change["new"]]


def versions(pytester):
    return {json.loads(path.read_bytes())["version"] for path in pytester.path.rglob("baseline-*")}


def test_no_figure_moves_before_or_after_an_upgrade(replay, pytester):
    for _ in range(2):
        result = replay("--context-update=new")
        # The three projected tests warn that they are stale. Every other recording still fits.
        result.assert_outcomes(passed=12, warnings=3)
        assert moved_figures(pytester) == []
        assert versions(pytester) == {VERSION}


def test_a_regression_fails_each_gate_before_and_after_an_upgrade(replay):
    result = replay(*GATES, edit=GROWN)
    result.assert_outcomes(failed=9)
    result.stdout.fnmatch_lines(["E * as this version 1 baseline does, by Claude's tokenizer*"] * 9)
    replay(*GATES, "--context-update=new").assert_outcomes(passed=9)
    result = replay(*GATES, edit=GROWN)
    result.assert_outcomes(failed=9)
    result.stdout.no_fnmatch_line("*Claude's tokenizer*")


def test_accepting_a_change_stores_todays_figures(replay, pytester):
    replay(*GATES, "--context-update=all", edit=GROWN).assert_outcomes(passed=9)
    replay(*GATES, edit=GROWN).assert_outcomes(passed=9)
    assert moved_figures(pytester) == []


def test_better_lowers_a_version_1_file_in_its_own_terms(replay, pytester):
    gates, shrunk = ("-k", "estimated"), (GROWN[0], "GROWTH = 0.25\n")
    replay(*gates, "--context-update=better", edit=shrunk).assert_outcomes(passed=3)
    assert versions(pytester) == {1}
    replay(*gates, edit=shrunk).assert_outcomes(passed=3)
    replay(*gates).assert_outcomes(failed=3)


def test_a_new_sweep_is_cut_by_openais_tokenizer_and_keeps_to_it(replay, pytester, model):
    def last_request(*options):
        only = "-k", "lengths_in_tokens and neutral"
        replay(*only, "--context-update=new", *options).assert_outcomes(passed=1)
        return model.requests[-1]["messages"][0]["content"]

    old = last_request("--context-mode=rerecord")
    shutil.rmtree(pytester.path / "__context__")
    new = last_request("--context-mode=record")
    assert len(new) > len(old)
    assert last_request("--context-mode=rerecord") == new
    assert [path.name for path in pytester.path.rglob("trials/*")] == ["sweep.o200k"]

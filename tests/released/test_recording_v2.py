"""Version 2 of the recording, with the baselines and the result that were written beside it."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_context import load
from pytest_context.cli import main
from tests.support import preloaded  # noqa: F401
from tests.support.cloud_agents import hide_credentials

FOLDER = Path(__file__).parent / "recording_v2"
TESTS = FOLDER / "__context__" / "suite"
GROWN = 'RULES = "You research one topic."', 'RULES = "You research one topic." * 40'


@pytest.fixture
def replay(pytester, model, monkeypatch, tmp_path):
    hide_credentials(monkeypatch, tmp_path)
    shutil.copytree(FOLDER, pytester.path, dirs_exist_ok=True)
    yield lambda *options: pytester.runpytest("suite.py", "--context-mode=replay", *options)
    assert model.requests == []


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def test_it_replays_exactly_in_the_same_pieces_and_no_figure_moves(replay, pytester):
    replay("--context-strict", "--context-json=now.json").assert_outcomes(passed=5, warnings=0)
    tests = json.loads((pytester.path / "now.json").read_bytes())["tests"]
    changes = [each for test in tests for check in test["checks"] for each in check["changes"]]
    assert changes
    assert [change for change in changes if change["old"] != change["new"]] == []


def test_a_regression_fails_each_baseline(replay, pytester):
    edit(pytester.path / "suite.py", *GROWN)
    edit(
        pytester.path / "suite.py", '    assert events[-1].response.instructions == request["i', "#"
    )
    result = replay("--context-allow-stale")
    result.assert_outcomes(failed=5)
    result.stdout.fnmatch_lines(["E *ContextRegression: *system* grew *"] * 5)


def test_worse_scores_fail_the_baseline_of_the_cases(replay, pytester):
    edit(pytester.path / "suite.py", "output == case", "output == 'Ahoy'")
    result = replay("-k", "cases")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *ContextRegression: *halt*"])


def test_a_spoilt_trial_stops_its_sweep_though_the_agent_swallows_errors(replay, pytester):
    [path] = pytester.path.rglob("hail-2-0.json")
    edit(path, '"status": 200', '"status": "200"')
    guarded = "try: return ask([{'role': 'user', 'content': text}]).content[0].text"
    guarded += "\n        except Exception: return trial.case  #"
    edit(pytester.path / "suite.py", 'return ask([{"role": "user", "content": text', guarded)
    result = replay("-k", "cases")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *hail-2-0.json: * calls[[]0].status should be a whole number*"])
    result.stdout.no_fnmatch_line("*pytest_context/*.py*")


@pytest.mark.parametrize("test", ["test_streams", "test_aws_frames"])
def test_streams_are_loaded_shown_and_compared(test, tmp_path, capsys):
    path, edited = TESTS / test / "default" / "recording.json", tmp_path / "recording.json"
    assert {str(call.reply).split("\n")[-1] for call in load(path).calls} == {
        "Ahoy there, «señor»."
    }
    shutil.copy(path, edited)
    edit(edited, "You research one topic.", "You research one topic, at length. " * 20)
    for command in (["show", path, "--call", 1], ["audit", path], ["diff", path, edited]):
        assert main(list(map(str, command))) == 0
    assert "at length" in capsys.readouterr().out


def test_the_result_is_reported(capsys):
    assert main(["report", str(FOLDER / "result.json")]) == 0
    table = capsys.readouterr().out
    assert all(row in table for row in ("test_scripted", "test_streams", "test_cases"))

"""Files that a release wrote still open, whole. Each format version keeps a folder here."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_context.cli import main

VERSIONS = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("v*")), ids=Path.name.fget
)


@VERSIONS
def test_recordings_replay_exactly_and_meet_their_baselines(folder, pytester):
    shutil.copytree(folder, pytester.path, dirs_exist_ok=True)
    options = "--context-mode=replay", "--context-strict", "--context-json=now.json"
    pytester.runpytest("suite.py", *options).assert_outcomes(passed=3, warnings=0)

    def totals(name):
        tests = json.loads((pytester.path / name).read_text())["tests"]
        points = [point for test in tests for curve in test["curves"] for point in curve["points"]]
        budgets = [test["budget"] for test in tests if test["budget"]]
        return [(p["scores"], p["tokens"]) for p in points], [b["input_tokens"] for b in budgets]

    assert totals("now.json") == totals("result.json")


@VERSIONS
def test_results_are_reported(folder, capsys):
    assert main(["report", str(folder / "result.json")]) == 0
    table = capsys.readouterr().out
    assert all(row in table for row in ("peak context", "largest crossing", "echo: elbow"))

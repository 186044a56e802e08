"""Files that a release wrote still open, whole. Each format version keeps a folder here."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_context.cli import main
from pytest_context.storage.baselines import VERSION
from tests.support import preloaded  # noqa: F401

VERSIONS = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("v*")), ids=Path.name.fget
)
GROWN = """request | {"system": request.get("system", "") + " Be thorough." * 100}"""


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
def test_a_regression_fails_each_baseline_before_and_after_an_upgrade(folder, pytester):
    shutil.copytree(folder, pytester.path, dirs_exist_ok=True)
    suite = (pytester.path / "suite.py").read_text()
    grown = suite.replace("messages=messages, **request", f"messages=messages, **{GROWN}")
    assert grown != suite

    def run(source, *options):
        (pytester.path / "suite.py").write_text(source)
        return pytester.runpytest("suite.py", "--context-mode=replay", *options)

    for _ in range(2):
        result = run(grown, "--context-allow-stale", "--context-update=new")
        result.assert_outcomes(failed=3)
        result.stdout.fnmatch_lines(["E *ContextRegression: *system* grew *"] * 3)
        run(suite, "--context-update=new").assert_outcomes(passed=3)
        stored = [json.loads(path.read_text()) for path in pytester.path.rglob("baseline-*")]
        assert [each["version"] for each in stored] == [VERSION] * 4


def test_better_lowers_a_version_1_file_and_leaves_it_at_that_version(pytester):
    shutil.copytree(Path(__file__).parent / "v1", pytester.path, dirs_exist_ok=True)
    [path] = pytester.path.rglob("baseline-workers.json")
    released = json.loads(path.read_text())
    path.write_text(path.read_text().replace('"crossing": 5', '"crossing": 500'))
    result = pytester.runpytest("suite.py", "--context-mode=replay", "--context-update=better")
    result.stdout.fnmatch_lines(["wrote *: lowered: crossing fell 500 -> 5 in `worker`;*"])
    assert json.loads(path.read_text()) == released


def test_the_stored_hashes_still_tell_a_small_window_from_a_large_one(pytester):
    shutil.copytree(Path(__file__).parent / "v2", pytester.path, dirs_exist_ok=True)
    suite = pytester.path / "suite.py"
    suite.write_bytes(suite.read_bytes().replace(b'", 1)', b'", 90)'))
    result = pytester.runpytest("suite.py", "--context-mode=replay")
    result.assert_outcomes(failed=2, passed=1)
    result.stdout.fnmatch_lines(["E *: tool results grew * in *, the one told *"] * 2)


@VERSIONS
def test_results_are_reported(folder, capsys):
    assert main(["report", str(folder / "result.json")]) == 0
    table = capsys.readouterr().out
    assert all(row in table for row in ("peak context", "largest crossing", "echo: elbow"))

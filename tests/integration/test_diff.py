"""`pytest-context diff`: which files it pairs, and how it sums them up."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_context.cli import main
from pytest_context.storage.recording import Recording
from tests.support import replies

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released"
TEST = "__context__/suite/test_a/default"
RULE = "Never guess a date."


def record(path, *, rules=0, calls=1, seconds=0.0):
    """A recording of 100 tokens a call, and 100 more for each rule in its system prompt."""
    recording = Recording()
    for number in range(calls):
        system = "\n".join(["You research.", *[RULE] * rules])
        body = {"model": "m", "system": system, "messages": [{"role": "user", "content": "Go."}]}
        reply = replies.message("id", body, [{"type": "text", "text": "No."}], 99 + 100 * rules, 1)
        recording.add(
            window=number,
            body=body,
            content=json.dumps(reply).encode(),
            list_fields=["messages"],
            shared_fields=["system"],
            api="messages",
            label="",
            started_by="",
            status=200,
            content_type="application/json",
            seconds=seconds,
        )
    recording.save(Path(path))


def baseline(path, *, grown=False, source="test_budget/default/baseline-budget.json", version="v2"):
    document = json.loads((RELEASED / version / "__context__/suite" / source).read_text("utf-8"))
    if grown:
        figures = document["figures"].get("budget", document["figures"])
        figures["total"] = 77_000
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document, indent=1))


@pytest.fixture
def diff(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    return lambda *arguments: (main(["diff", *arguments]), *capsys.readouterr())


@pytest.fixture
def git(diff, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-config"))

    def run(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], text=True)

    run("init", "-q")
    return run


def commit(git):
    git("add", "-A")
    git("commit", "-qm", "Record")


def listed(out, title):
    found = re.search(rf"^ *{title}:\n((?: +\S.*\n)+)", out, re.M)
    return [line.strip() for line in found[1].splitlines()] if found else []


def test_two_recordings(diff):
    record("a.json")
    record("b.json", rules=1)
    status, out, err = diff("a.json", "b.json")
    assert (status, err, out.splitlines()[1]) == (0, "", "  in b.json")
    assert RULE in out
    assert diff("a.json", "a.json") == (0, "Nothing changed.\n", "")


def test_two_transcripts(diff):
    for name, system in (("a", "Be brief."), ("b", f"Be brief.\n{RULE}")):
        body = {"system": system, "messages": [{"role": "user", "content": "Go."}]}
        Path(name).write_text(json.dumps(body))
    assert RULE in diff("a", "b")[1]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("kind", ["budget", "workers"])
def test_two_baselines_under_any_name(diff, kind, version):
    source = f"test_{kind}/default/baseline-{kind}.json"
    baseline("a", source=source, version=version)
    baseline("b", source=source, version=version, grown=True)
    status, out, _ = diff("a", "b")
    assert (status, "77,000" in out) == (0, True)


@pytest.mark.parametrize("part", [".", "__context__", "__context__/suite", TEST])
def test_any_folder_in_or_above_the_context_folder(diff, part):
    record(f"old/{TEST}/recording.json")
    record(f"new/{TEST}/recording.json", rules=1)
    Path("new/recording.json").write_text("another program's")
    status, out, _ = diff(f"old/{part}", f"new/{part}")
    assert (status, out.splitlines()[1], listed(out, "New")) == (0, f"  in new/{TEST}", [])


def test_a_copy_of_the_folder_under_another_name(diff):
    record(f"{TEST}/recording.json")
    shutil.copytree("__context__", "before")
    record(f"{TEST}/recording.json", rules=1)
    assert diff("before", "__context__")[1].splitlines()[1] == f"  in {TEST}"


def test_folders_at_different_levels_get_a_warning(diff):
    for side in ("old", "new"):
        record(f"{side}/{TEST}/recording.json")
    status, _, err = diff("old/__context__", "new")
    assert (status, "no file has the same path" in err) == (0, True)


def test_what_is_new_or_gone_is_listed_at_its_widest(diff):
    for name in (
        "old/a/trials/s/0-0",
        "new/a/trials/s/0-0",
        "new/a/trials/s/1-0",
        "old/a/recording",
    ):
        record(f"{name}.json")
    for name in ("old/b/recording", "new/c/recording", "new/c/trials/s/0-0"):
        record(f"{name}.json")
    out = diff("old", "new")[1]
    assert listed(out, "New") == ["new/a/trials/s: 1 trial", "new/c"]
    assert listed(out, "Gone") == ["new/a/recording.json", "new/b"]


def test_identical_files_are_not_parsed(diff):
    for side, text in (("old", b"not\nJSON"), ("new", b"not\r\nJSON")):
        Path(side).mkdir()
        Path(side, "recording.json").write_bytes(text)
    assert diff("old", "new") == (0, "Nothing changed.\n", "")


def test_a_new_recording_of_the_same_context_is_no_change(diff):
    record("old/recording.json")
    record("new/recording.json", seconds=2.0)
    assert (
        diff("old", "new")[1]
        == "Rewritten, with no change in figures or prompts:\n  new/recording.json\n"
    )


@pytest.mark.parametrize(
    ("change", "place"),
    [({"rules": 1}, "new"), ({"seconds": 2.0}, "new/baseline-budget.json")]
    + [(change, "new/baseline-budget.json") for change in ({}, None)],
)
def test_a_baseline_explains_only_what_no_recording_does(diff, change, place):
    baseline("old/baseline-budget.json")
    baseline("new/baseline-budget.json", grown=True)
    if change is not None:
        record("old/recording.json")
        record("new/recording.json", **change)
    out = diff("old", "new")[1]
    assert re.findall("^  in (.*)", out, re.M) == [place]
    assert "same change" not in out


@pytest.mark.parametrize("kind", ["scores", "tokens"])
def test_a_sweeps_baseline_is_only_named(diff, kind):
    name = f"baseline-{kind}-sweep.json"
    baseline(f"old/{name}", source=f"test_curve/default/{name}")
    baseline(f"new/{name}", source=f"test_curve/default/{name}", grown=True)
    assert diff("old", "new")[1] == f"Baselines of sweeps that changed:\n  new/{name}\n"


def test_a_sweep_is_summed_up_by_its_most_changed_trial(diff):
    for repeat, rules in enumerate([0, 1, 4, 1]):
        record(f"old/trials/s/0-{repeat}.json")
        record(f"new/trials/s/0-{repeat}.json", rules=rules)
    out = diff("old", "new")[1]
    assert re.findall("^  in (.*)", out, re.M) == [
        "new/trials/s: 3 of 4 trials changed, 300 -> 900 tokens (+200%); most of all 0-2.json"
    ]
    assert diff("old/trials/s", "new/trials/s")[1] == out


def test_one_change_in_many_tests_is_told_once(diff):
    for number in range(50):
        record(f"old/test_{number:02}/recording.json", calls=1 + number % 3)
        record(f"new/test_{number:02}/recording.json", calls=1 + number % 3, rules=1)
    out = diff("old", "new")[1]
    assert re.findall("^  in (.*)", out, re.M) == ["new/test_00"]
    others = listed(out, "The same change shows in 49 more")
    assert others == [f"new/test_{number:02}" for number in range(1, 50)]


def test_a_recording_without_a_call(diff):
    record("a.json", calls=0)
    record("b.json")
    assert diff("a.json", "b.json")[1].startswith("total 0 -> 100: the agent now calls a model\n")


def test_an_unreadable_file_hides_no_other_change(diff):
    for test in "ab":
        record(f"old/{test}/recording.json")
        record(f"new/{test}/recording.json", rules=1)
    Path("new/a/recording.json").write_text("{oops")
    status, out, err = diff("old", "new")
    assert (status, "  in new/b\n" in out, err.count("\n")) == (2, True, 1)
    assert err.startswith("pytest-context: new/a/recording.json:1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.json", "takes OLD and NEW"),
        ("--git HEAD a.json a.json", "at most one PATH"),
        ("a.json absent", "absent: No such file"),
        (". absent", "absent: no such folder"),
        (". a.json", "a.json: it is a file, and . is a folder"),
        ("a.json base.json", "base.json is a baseline, and a.json is not"),
        ("base.json hollow.json", "the baseline is corrupt"),
        ("junk junk", "not valid JSON"),
        ("--git HEAD", "not a git repository"),
    ],
)
def test_bad_input_gets_one_line(diff, arguments, cause):
    record("a.json")
    baseline("base.json")
    Path("hollow.json").write_text('{"format": "pytest-context-baseline", "version": 2}')
    Path("junk").write_text("{oops")
    status, out, err = diff(*arguments.split())
    assert (status, out, err.count("\n"), cause in err) == (2, "", 1, True)


def test_git_compares_a_commit_with_the_working_tree(diff, git):
    for test in ("changed", "same", "gone"):
        record(f"__context__/suite/{test}/m/recording.json")
    Path(".gitignore").write_text("copies\n")
    commit(git)
    assert diff("--git", "HEAD") == (0, "Nothing changed.\n", "")
    record("__context__/suite/changed/m/recording.json", rules=1)
    record("__context__/suite/untracked/m/recording.json")
    record(f"copies/{TEST}/recording.json")
    record("elsewhere/recording.json")
    shutil.rmtree("__context__/suite/gone")
    status, out, _ = diff("--git", "HEAD")
    assert (status, RULE in out) == (0, True)
    assert re.findall("^  in (.*)", out, re.M) == ["__context__/suite/changed/m"]
    assert listed(out, "New") == ["__context__/suite/untracked/m"]
    assert listed(out, "Gone") == ["__context__/suite/gone/m"]
    assert (
        diff("--git", "HEAD", "__context__/suite/gone")[1] == "Gone:\n  __context__/suite/gone/m\n"
    )


@pytest.mark.parametrize(
    ("folder", "path", "place"),
    [
        ("航海 [é]", ".", TEST),
        ("航海 [é]/__context__/suite", ".", "test_a/default"),
        ("other", "../航海 [é]", f"../航海 [é]/{TEST}"),
        ("航海 [é]", f"{TEST}/recording.json", f"{TEST}/recording.json"),
    ],
)
def test_git_from_a_subfolder_with_any_name(diff, git, monkeypatch, folder, path, place):
    for rules in (0, 1):
        record(f"航海 [é]/{TEST}/recording.json", rules=rules)
        record(f"other/{TEST}/recording.json", rules=rules)
        commit(git)
    monkeypatch.chdir(folder)
    out = diff("--git", "HEAD~1", path)[1]
    assert (out.splitlines()[1], "same change" in out) == (f"  in {place}", False)


def test_git_takes_a_files_name_literally(diff, git):
    record(":run.json")
    commit(git)
    record(":run.json", rules=1)
    assert RULE in diff("--git", "HEAD", ":run.json")[1]


def test_git_reads_a_file_as_a_checkout_would(diff, git):
    for direction in ("clean", "smudge"):
        git("config", f"filter.swap.{direction}", "tr '{}' '}{'")
    record(f"sub/{TEST}/recording.json")
    Path(".gitattributes").write_text("/sub/**/recording.json filter=swap\n")
    commit(git)
    record(f"sub/{TEST}/recording.json", rules=1)
    status, out, _ = diff("--git", "HEAD", "sub")
    assert (status, RULE in out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--git=--output=written"], "a ref cannot begin with -"),
        (["--git=absent"], 'git knows no commit "absent"'),
        (["--git=^HEAD"], "a ref cannot begin with ^"),
        (["--git="], "git knows no commit"),
        (["--git=HEAD", "absent"], "absent: there is no such file or folder, now or at HEAD"),
        (["--git=HEAD"], f"pytest-context: HEAD:{TEST}/recording.json:1"),
    ],
)
def test_git_errors_get_one_line(diff, git, arguments, cause):
    record(f"{TEST}/recording.json")
    Path(TEST, "recording.json").write_text("{oops")
    commit(git)
    record(f"{TEST}/recording.json")
    status, out, err = diff(*arguments)
    assert (status, out, err.count("\n"), cause in err) == (2, "", 1, True)


def test_the_documented_attributes_hide_recordings_and_not_baselines(git):
    attributes = (ROOT / "example_project/.gitattributes").read_text()
    assert attributes in (ROOT / "docs/reference/cli.md").read_text("utf-8")
    Path(".gitattributes").write_text(attributes)
    commit(git)
    for folder in (TEST, f"tests/{TEST}"):
        record(f"{folder}/recording.json")
        record(f"{folder}/trials/s/0-0.json")
        baseline(f"{folder}/baseline-budget.json")
    git("add", "-A")
    shown = re.findall(r"^\+\+\+ b/.*/(.*)", git("diff", "--cached"), re.M)
    assert shown == ["baseline-budget.json"] * 2

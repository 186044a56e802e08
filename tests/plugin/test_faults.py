"""A fault gives a clear error, and loses no earlier file and no completed trial."""

import errno
import json
import os

import pytest

from tests.support import replies
from tests.support.model import Raw, error

GATED = """
def test_budget(token_budget):
    research()
    token_budget.assert_no_regression()
"""
SWEEP = """
def system(trial):
    return ask(client, f"Length {trial.length}" + " noise" * trial.length)

def test_curve(sweep):
    sweep(system, score=bool, lengths=[0, 1, 2, 3], seed=1)
"""


@pytest.fixture
def saved(project):
    project.write(GATED)
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    return project


@pytest.mark.parametrize("option", ["--context-mode=record", "--context-update=all"])
def test_a_full_disk(option, saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.files()
    saved.change("SENTENCES = 40", "SENTENCES = 10")
    monkeypatch.setattr(os, "fsync", full)
    result = saved.run(option)
    assert result.ret == 1
    result.stdout.fnmatch_lines(
        ["E *could not write *.json: No space left on device. Any earlier*"]
    )
    assert saved.files() == before


@pytest.mark.parametrize("option", ["--context-mode=record", "--context-update=all"])
def test_a_kill_in_the_middle_of_a_write(option, saved):
    before = saved.files()
    saved.change("SENTENCES = 40", "import os; os.fsync = lambda _: os._exit(9); SENTENCES = 10")
    assert saved.run(option, subprocess=True).ret == 9
    assert {path: saved.files()[path] for path in before} == before


def test_a_crashed_xdist_worker_keeps_its_completed_trials(project):
    project.write(SWEEP)
    project.change(
        "    return ask", "    if trial.length == 2: __import__('os')._exit(9)\n    return ask"
    )
    result = project.run(
        "-p", "xdist", "-n1", "--context-mode=record", "--context-json=out.json", subprocess=True
    )
    result.stdout.fnmatch_lines(["*crashed while running 'test_agent.py::test_curve'*"])
    assert (result.ret, len(project.files())) == (1, 2)
    [test] = json.loads((project.pytester.path / "out.json").read_text())["tests"]
    assert (test["nodeid"], test["outcome"]) == ("test_agent.py::test_curve", "failed")
    project.write(SWEEP)
    project.run("--context-mode=record").assert_outcomes(passed=1)
    assert len(project.model.requests) == 4


@pytest.mark.parametrize("swallowed", [False, True])
@pytest.mark.parametrize(("status", "raised"), [(429, "RateLimitError"), (529, "OverloadedError")])
def test_a_storm_is_never_a_score(status, raised, swallowed, project):
    project.model.script = lambda body: (
        error(status, "Busy") if "Length 2" in str(body) else "Fine."
    )
    project.write(SWEEP)
    if swallowed:
        project.change(
            "    return ask", "    with __import__('contextlib').suppress(Exception): return ask"
        )
    result = project.run("--context-mode=record")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"E *{'ProviderOutage' if swallowed else raised}: *{status}*"])
    assert [path.name for path in project.files()] == ["0-0.json", "1-0.json"]


@pytest.mark.parametrize("ending", ["", replies.sse([error(529, "Overloaded").body])])
def test_a_stream_cut_short_is_an_outage_and_is_not_recorded(ending, saved):
    events = replies.message("id", {"stream": True}, [{"type": "text", "text": "Far"}], 9, 3)
    cut = events[: events.index("event: content_block_stop")] + ending
    saved.model.script = lambda body: Raw(cut, content_type="text/event-stream")
    before = saved.files()
    saved.change(
        "    research()",
        "    with __import__('contextlib').suppress(anthropic.APIError):\n"
        "        list(client.messages.create(model='m', max_tokens=9, messages=[], stream=True))",
    )
    saved.run("--context-mode=record").stdout.fnmatch_lines(["E *ProviderOutage: *"])
    assert saved.files() == before


DAMAGE = {
    "is corrupt": lambda text: text[: len(text) // 2],
    "holds merge-conflict markers. ": lambda text: (
        f"{{\n<<<<<<< HEAD\n{text}=======\n>>>>>>> main\n"
    ),
    "is corrupt: * should be an object": lambda text: json.dumps(
        json.loads(text) | {"figures": [], "calls": [1]}
    ),
    "has format version 99": lambda text: json.dumps(json.loads(text) | {"version": 99}),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["baseline-budget.json", "recording.json"])
def test_a_damaged_file_is_named_and_left_alone(name, damage, saved):
    path = saved.only(name)
    path.write_text(DAMAGE[damage](path.read_text()))
    before = saved.files()
    result = saved.run("--context-update=new", "--context-json=result.json")
    assert result.ret == 1
    [test] = json.loads((saved.pytester.path / "result.json").read_text())["tests"]
    assert test["outcome"] == "failed"
    result.stdout.fnmatch_lines([f"E *UsageError: *{name}*: the * {damage}*"])
    result.stdout.no_fnmatch_line("*pytest_context/*.py*")
    assert saved.files() == before
    mended = saved.run("--context-update=all", "--context-mode=record")
    is_newer = "version" in damage
    assert (mended.ret, path.read_bytes() == before[path]) == (is_newer, is_newer)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_files_survive_another_checkout(encoding, newline, saved):
    for path in saved.files():
        path.write_text(path.read_text(), encoding=encoding, newline=newline)
    saved.run("--context-mode=replay", "--context-strict").assert_outcomes(passed=1)


def test_awkward_test_ids_get_files_of_their_own(project):
    project.write("""
IDS = ["x" * 400 + "1", "x" * 400 + "2", "../../up", "a/b", "a-b", "a::b"]
IDS += ["Case", "case", "nul", "ü:*?"]

@pytest.mark.parametrize("name", IDS, ids=IDS)
def test_ids(name, token_budget):
    ask(client, name)
""")
    project.run("--context-mode=record").assert_outcomes(passed=10)
    folders = {str(path.relative_to(project.pytester.path)).lower() for path in project.files()}
    assert len(folders) == 10
    assert all(len(folder) < 130 and folder.count(os.sep) == 4 for folder in folders)
    project.run("--context-mode=replay", "--context-strict").assert_outcomes(passed=10)

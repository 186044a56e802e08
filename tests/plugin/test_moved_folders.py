"""A recording replays in another checkout, and with another temporary folder."""

import json
import shutil

import pytest

from tests.support.model import text_of, tool_use

STRICT = "--context-mode=replay", "--context-strict"
READ = """
from pathlib import Path

def read_notes(folder):
    notes = folder / "notes.txt"
    notes.write_text(document("route", SENTENCES))
    read = lambda topic: Path(topic).read_text() + f" {topic}" * 30
    loop(client, f"Read {notes}", {"read": read})
    notes.unlink()
    return True
"""
TEST = """
def test_notes(token_budget, request, tmp_path_factory):
    read_notes(FOLDER)
    token_budget.assert_no_regression()
"""
FOLDERS = {
    "checkout": "Path(__file__).parent",
    "tmp_path": "request.getfixturevalue('tmp_path')",
    "factory": "[tmp_path_factory.mktemp('data') for _ in range(1)][-1]",
}


@pytest.fixture(autouse=True)
def reads_the_last_word(project):
    def script(body):
        is_first = len(body["messages"]) == 1
        return (
            [tool_use("read", topic=text_of(body["messages"]).split()[-1])] if is_first else "Ok."
        )

    project.model.script = script


@pytest.fixture
def elsewhere(project, tmp_path_factory, monkeypatch):
    def run(*options, subprocess=False):
        checkout = tmp_path_factory.mktemp("another") / "checkout"
        shutil.copytree(project.pytester.path, checkout)
        monkeypatch.chdir(checkout)
        base = f"--basetemp={checkout}/a/longer/base"
        (checkout / "a/longer").mkdir(parents=True)
        return project.run("test_agent.py", base, *options, subprocess=subprocess)

    return run


@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
def test_an_unchanged_agent_replays_exactly_and_growth_is_seen(project, elsewhere, folder):
    project.write(READ + TEST.replace("FOLDER", folder))
    project.record("--context-update=new")
    project.file.write_text(project.file.read_text().replace("range(1)", "range(12)"))
    elsewhere(*STRICT).assert_outcomes(passed=1)
    project.change("SENTENCES = 40", "SENTENCES = 120")
    elsewhere().stdout.fnmatch_lines(["*ContextRegression*`read`*"])


def test_a_recording_that_notes_no_folders_replays_on_an_xdist_worker(project, elsewhere):
    project.write(READ + TEST.replace("FOLDER", FOLDERS["tmp_path"]))
    project.record("--context-update=new")
    path = project.only("recording.json")
    recording = json.loads(path.read_text())
    assert list(recording.pop("folders")) == ["temporary"]
    path.write_text(json.dumps(recording))
    elsewhere(*STRICT, "-p", "xdist", "-n1", subprocess=True).assert_outcomes(passed=1)


def test_each_trial_gets_its_own_folder(project, elsewhere):
    project.write(f"""{READ}
def test_trials(sweep, tmp_path_factory):
    folders = {{n: tmp_path_factory.mktemp("trial") for n in [0, 1, 2, 3]}}
    system = lambda trial: read_notes(folders[trial.length])
    sweep(system, lengths=[0, 1, 2, 3], seed=1, repeats=1, concurrency=4)
""")
    project.record()
    project.change("for n in [0, 1, 2, 3]", "for n in [9, 3, 2, 1, 0]")
    elsewhere(*STRICT).assert_outcomes(passed=1)


def test_a_test_that_names_no_folder_stores_none_and_makes_none(project, tmp_path):
    project.model.script = lambda _: "Ok."
    project.write("def test_plain(token_budget): ask(client, 'Hello.')")
    project.record(f"--basetemp={tmp_path}/base")
    project.run(*STRICT, f"--basetemp={tmp_path}/base").assert_outcomes(passed=1)
    assert "folders" not in json.loads(project.only("recording.json").read_text())
    assert not (tmp_path / "base").exists()

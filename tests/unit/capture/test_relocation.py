"""Which paths of a recording move, and where to."""

import json

import pytest

from pytest_context.capture.folders import Folders
from pytest_context.capture.relocation import Relocation
from pytest_context.storage.recording import Recording

FACTS = {"api": "messages", "label": "", "started_by": "", "status": 200, "seconds": 0.1}
FACTS |= {"list_fields": ["messages"], "shared_fields": [], "content": b"", "content_type": ""}
OLD, NEW = "/tmp/pytest-of-ana/pytest-3", "/var/t/pytest-of-ci/pytest-12/popen-gw1"


def relocation(noted, today, recorded=(), sent=("Go.",)):
    recording = Recording()
    recording.folders = noted
    for text in recorded:
        recording.add(window=0, body={"messages": [text]}, **FACTS)
    relocation = Relocation(recording)
    for text in sent:
        relocation.learn({"messages": [text]}, today)
    return relocation


@pytest.mark.parametrize(
    "text", ["{}", "In {}.", "`{}/a.py`", "file://{}/a", "sqlite:///{}/a.db", "A={0}:{0}", "a\\n{}"]
)
def test_a_path_in_the_checkout_moves(text):
    moved = relocation({"checkout": "/app"}, Folders("/ci/ship")).move(text.format("/app"))
    assert moved == text.format("/ci/ship")


@pytest.mark.parametrize(
    "text",
    [
        "/apple",
        "/app-2",
        "/app.py",
        "/usr/app",
        "./app",
        "~/app",
        "</app>",
        "${HOME}/app",
        "https://app/x",
        "http://h:80/app",
    ],
)
def test_what_only_resembles_the_checkout_stays(text):
    assert relocation({"checkout": "/app"}, Folders("/ci/ship")).move(text) == text


def test_a_checkout_at_the_root_moves_nothing():
    assert relocation({"checkout": "/"}, Folders("/ci/ship")).move("/ /etc") == "/ /etc"


def test_a_path_that_is_still_sent_stays():
    moves = relocation({"checkout": "/app"}, Folders("/ci"), sent=["Open /app/login."])
    assert moves.move("/app/login /app/a.py") == "/app/login /ci/a.py"


def test_todays_checkout_may_lie_in_the_old_one():
    moves = relocation({"checkout": "/app"}, Folders("/app/v2"), sent=["Open /app/v2/a.py"])
    assert moves.move("/app/a.py") == "/app/v2/a.py"


WINDOWS, POSIX = ["C:", "Users", "Ana Paz", "ship"], ["", "home", "inés", "ship"]


@pytest.mark.parametrize("escape", [str, lambda path: json.dumps({"path": f"{path}\n"})])
@pytest.mark.parametrize("old", [WINDOWS, POSIX, ["", "", "server", "ship"]])
@pytest.mark.parametrize("new", [["D:", "a", "ship"], ["", "ci", "josé"]])
def test_a_path_is_spelt_for_todays_system_and_escaped_as_it_was(old, new, escape):
    def path(parts):
        return ("/" if parts[0] == "" != parts[1] else "\\").join(parts)

    moves, below = relocation({"checkout": path(old)}, Folders(path(new))), ["my notes", "new.txt"]
    assert moves.move(escape(path(old + below))) == escape(path(new + below))


def test_numbered_folders_are_paired_by_their_requests_in_any_order():
    recorded = [f"Crew: {OLD}/data0", f"Route: {OLD}/data1"]
    sent = [f"Route: {NEW}/data1", f"Crew: {NEW}/data2"]
    moves = relocation({"temporary": OLD}, Folders("/ci", NEW), recorded, sent)
    assert list(map(moves.move, recorded)) == sent[::-1]


def test_the_folders_of_a_changed_request_are_paired_by_name():
    recorded, sent = [f"{OLD}/in0 {OLD}/out0"], [f"Now {NEW}/out4 {NEW}/in7"]
    moves = relocation({"temporary": OLD}, Folders("/ci", NEW), recorded, sent)
    assert moves.move(recorded[0]) == f"{NEW}/in7 {NEW}/out4"


def test_a_folder_that_only_a_reply_names_is_the_tests_own_or_the_newest(tmp_path):
    for name in ("data2", "data10", "database11", "test_a1", "test_a2"):
        (tmp_path / name).mkdir()
    moves = relocation({"temporary": OLD}, Folders("/ci", str(tmp_path), "test_a1"))
    moved = [moves.move(f"{OLD}/{name}") for name in ("data0", "test_a0", "fixed")]
    assert moved == [f"{tmp_path}/{name}" for name in ("data10", "test_a1", "fixed")]


@pytest.mark.parametrize(
    "old",
    [
        f"{OLD}/test_a0/a.txt",
        "/private/var/folders/x_/T/pytest-of-ana/pytest-0/popen-gw3/test_a0/a.txt",
        "C:\\Users\\Ana Paz\\Temp\\pytest-of-Ana Paz\\pytest-7\\test_a0\\a.txt",
        "/mnt/basetemp/test_a0/a.txt",
    ],
)
@pytest.mark.parametrize("escape", ["Open {}.".format, lambda path: json.dumps({"path": path})])
def test_a_temporary_folder_that_was_not_noted_is_told_by_its_shape(old, escape):
    moves = relocation({}, Folders("/ci", NEW, "test_a1"), [escape(old)])
    assert moves.move(escape(old)) == escape(f"{NEW}/test_a1/a.txt")

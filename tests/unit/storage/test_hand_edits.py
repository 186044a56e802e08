"""Every field of every kind of file, spoilt in every way: it is named, or it is still valid."""

import json
from functools import reduce
from io import StringIO
from operator import getitem
from pathlib import Path

import pytest

from pytest_context.errors import UsageError
from pytest_context.storage import versioned_json
from pytest_context.storage.baselines import read_baseline
from pytest_context.storage.recording import Recording
from pytest_context.storage.results_file import read_result
from tests.support.hand_edits import MISSING, edits, places

RELEASED = Path(__file__).parents[2] / "released"
FILES = {
    "recording": "recording_v2/*/*/test_workers/*/recording.json",
    "streams": "recording_v2/*/*/test_streams/*/recording.json",
    "frames": "recording_v2/*/*/test_aws_frames/*/recording.json",
    "budget": "recording_v2/*/*/test_scripted/*/baseline-budget.json",
    "workers": "recording_v2/*/*/test_workers/*/baseline-workers.json",
    "scores of cases": "recording_v2/*/*/test_cases/*/baseline-scores-sweep.json",
    "tokens of cases": "recording_v2/*/*/test_cases/*/baseline-tokens-sweep.json",
    "scores": "v2/*/*/test_curve/*/baseline-scores-sweep.json",
    "tokens": "v2/*/*/test_curve/*/baseline-tokens-sweep.json",
    "recording 1": "v1/*/*/test_budget/*/recording.json",
    "budget 1": "v1/*/*/test_budget/*/baseline-budget.json",
    "workers 1": "v1/*/*/test_workers/*/baseline-workers.json",
    "tokens 1": "v1/*/*/test_curve/*/baseline-tokens-sweep.json",
    "result": "v1/result.json",
}


@pytest.fixture
def fault_in(tmp_path, monkeypatch):
    """What is said of a file that holds this document, or "" if it opens."""

    def read(name, document):
        # Thousands of edits are tried, so none is written to the disk.
        monkeypatch.setattr(versioned_json, "open_text", lambda _: StringIO(json.dumps(document)))
        reader = {"recording.json": Recording.load, "result.json": read_result}
        try:
            reader.get(name, read_baseline)(tmp_path / name)
        except UsageError as error:
            fault = str(error)
        else:
            return ""
        assert fault.startswith(f"{tmp_path / name}: ")
        assert "\n" not in fault
        return fault

    return read


def stored(kind):
    [path] = RELEASED.glob(FILES[kind])
    return path.name, json.loads(path.read_bytes())


def is_users_own(path):
    """What the agent sent may be any JSON."""
    return path[0] == "pieces" or "fields" in path[:-1] or path[:2] == ("texts", "tool_definitions")


@pytest.mark.parametrize("kind", FILES)
def test_a_field_of_another_type_is_named(kind, fault_in):
    name, document = stored(kind)
    assert fault_in(name, document) == ""
    for path in places(document):
        field = next(key for key in reversed(path) if isinstance(key, str))
        for edit, edited in edits(document, path):
            fault = fault_in(name, edited)
            if edit in (MISSING, "empty") or is_users_own(path) or field == "format":
                continue
            if edit == "true" and "sources" in path[:-2]:
                assert fault == ""
                continue
            # Some of a result's fields may be null, or a number where none was known.
            may_pass = name == "result.json" and (
                edit == "null" or reduce(getitem, path, document) in (None, "unknown")
            )
            assert field in fault or (may_pass and not fault), (path, edit, fault)


WINDOW = "figures", "windows", "agent"
CASE = "figures", "cases", "hail"
STREAM = "calls", 0, "response"


@pytest.mark.parametrize(
    ("kind", "path", "value", "fault"),
    [
        (
            "budget",
            ("figures", "windows"),
            {},
            "figures.windows should be an object with at least one",
        ),
        (
            "budget 1",
            ("figures", "windows"),
            {},
            "figures.windows should be an object with at least one",
        ),
        ("budget", ("figures", "windows"), MISSING, "figures.windows is missing"),
        ("budget", ("figures", "total"), float("nan"), "figures.total should be a number"),
        ("budget", ("figures", "total"), -1, "figures.total should be 0 or more"),
        ("budget", ("figures", "effective_input"), MISSING, "figures.effective_input is missing"),
        ("budget", ("experiment", "models_called"), MISSING, "experiment.models_called is missing"),
        ("workers", (*WINDOW, "blocks"), "5d41a2", "['agent'].blocks should be hash:size entries"),
        ("workers", (*WINDOW, "known_by", "role"), "xyz", "known_by['role'] should be hexadecimal"),
        ("workers", (*WINDOW, "crossing"), MISSING, "windows['agent'].crossing is missing"),
        ("workers", WINDOW, MISSING, "figures.windows should have a worker"),
        ("workers 1", ("figures", "workers"), {}, "figures.workers should be an object with"),
        ("scores of cases", (*CASE, "scores", "2"), "1 nan", "scores['2'] should be scores from 0"),
        ("scores of cases", (*CASE, "scores", "2"), MISSING, "['hail'].scores['2'] is missing"),
        ("scores of cases", CASE[:2], {}, "figures.cases should be an object with at least one"),
        ("tokens of cases", (*CASE, "tokens_per_trial", "2"), "", "['2'] should be each trial's"),
        ("tokens of cases", (*CASE, "budgets", "0", "windows"), {}, "budgets['0'].windows should"),
        ("recording", ("calls", 0, "response"), "", "calls[0].response should hold the provider's"),
        ("recording", ("calls", 0, "binary"), True, "calls[0].response should be base64"),
        ("recording", ("calls", 0, "status"), 0, "calls[0].status should be an HTTP status"),
        ("recording", ("calls", 1, "window"), 5, "lists['messages'][0] reaches past the list"),
        ("recording", ("calls", 0, "request", "fields", "model"), 7, "fields.model should be text"),
        ("recording", ("pieces",), {}, "calls[0].request.pieces['system'] names no entry"),
        (
            "recording",
            ("pieces", "4b79b015aab86c84"),
            7,
            "['4b79b015aab86c84'] should be an object",
        ),
        ("recording", ("pieces", "4b79b015aab86c84", "content"), 7, "content should be text or"),
        ("recording", ("overlaps",), {"first": 1}, "overlaps should be keyed by calls' positions"),
        ("streams", (*STREAM, "order"), "0 1", "response.order should list each of the events"),
        ("streams", (*STREAM, "order"), "0x999999999", "order should have at most 5,000,000"),
        ("streams", (*STREAM, "series"), [], "events[2] has a hole that no series or piece fills"),
        ("streams", (*STREAM, "series", 0, "sizes"), "4", "series[0] has fewer values than"),
        ("streams", (*STREAM, "series", 0, "sizes"), "1x9", "series[0] has more values than"),
        ("frames", (*STREAM, "events", 0), "", "events should each start with a frame's headers"),
    ],
)
def test_so_is_one_that_could_not_have_been_written(kind, path, value, fault, fault_in):
    name, document = stored(kind)
    holder = reduce(getitem, path[:-1], document)
    holder[path[-1]] = value
    if value is MISSING:
        del holder[path[-1]]
    assert fault in fault_in(name, document)


def test_an_odd_message_or_reply_that_was_really_sent_still_opens(tmp_path):
    recording, body = Recording(), {"messages": [7, {"role": None}]}
    facts = {"api": "chat", "label": "", "started_by": "", "status": 200, "seconds": 0}
    fields = {"list_fields": ["messages"], "shared_fields": [], "content_type": "text/html"}
    recording.add(window=0, body=body, content=b"<p>", **fields, **facts)
    recording.save(tmp_path / "recording.json")
    assert list(Recording.load(tmp_path / "recording.json").bodies()) == [(0, body)]

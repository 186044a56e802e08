"""Whole runs of real agents: their windows, and the totals of their transcripts."""

import json
import lzma

import pytest

import pytest_context
from tests.support import long_runs


@pytest.fixture(scope="module")
def runs(shared_data):
    return long_runs.read_runs(shared_data)


@pytest.mark.parametrize("read", [long_runs.as_live_calls, long_runs.as_saved_log])
def test_every_call_is_in_the_window_of_its_thread(runs, read):
    right = {source: long_runs.right_calls(rows, read(rows)) for source, rows in runs.items()}
    assert right == {source: len(rows) for source, rows in runs.items()}
    assert sum(right.values()) == 105


@pytest.mark.parametrize("read", [long_runs.as_live_calls, long_runs.as_saved_log])
def test_a_grandchild_has_the_child_for_its_parent(runs, read):
    (rows,) = (rows for source, rows in runs.items() if "codex-delta" in source)
    main, child, grandchild = read(rows).windows
    assert (child.parent, grandchild.parent) == (main, child)


@pytest.fixture
def transcript(shared_data, tmp_path):
    def load(name):
        folder, path = shared_data / "more_transcripts", tmp_path / "transcript"
        path.write_bytes(lzma.decompress((folder / name).read_bytes()))
        return pytest_context.load(path), json.loads((folder / "expected.json").read_text())[name]

    return load


def test_the_totals_of_stream_json(transcript):
    trace, expected = transcript("stream_json_opus5.jsonl.xz")
    found = len(trace.calls), trace.peak, trace.input_tokens, trace.output_tokens
    assert found == tuple(expected[k] for k in ("calls", "peak", "input_tokens", "output_tokens"))


def test_the_usage_of_a_stored_completion(transcript):
    trace, expected = transcript("stored_completion.json.xz")
    last = trace.calls[-1]
    assert trace.peak == expected["peak"]
    assert [call.context for call in trace.calls] == sorted(call.context for call in trace.calls)
    assert (last.context, last.output_tokens, last.source) == (
        expected["last_call_context"],
        expected["last_call_output"],
        "reported",
    )

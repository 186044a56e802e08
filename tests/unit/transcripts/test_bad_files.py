"""Accounting faults that have been reported against other tools that read transcripts."""

import pytest

from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.counting.build_trace import build_trace
from tests.support.metering import default_meter
from tests.unit.transcripts.support import assistant, read, reply_row, save, user, user_row


def trace_of(*sources):
    return build_trace(read(*sources).conversations, default_meter())


def series(trace):
    return [[call.context for call in window.calls] for window in trace.windows]


def session(*sizes):
    rows, parent = [], None
    for number, size in enumerate(sizes):
        rows += [user_row(f"u{number}", parent, "on"), reply_row(f"a{number}", f"u{number}", size)]
        parent = f"a{number}"
    return rows


@pytest.mark.parametrize("request_id", [{}, {"requestId": "req_1"}])
def test_usage_repeated_per_block_is_one_call(request_id):
    rows = [user_row("a0", None, "go")]
    for number, output in enumerate([1, 1, 40], 1):
        block = f"block {number}"
        row = reply_row(f"a{number}", f"a{number - 1}", 100, block, message_id="m", output=output)
        row["message"]["usage"]["cache_read_input_tokens"] = 900
        rows.append(row | request_id)
    (call,) = trace_of(rows).calls
    assert (call.context, call.output_tokens) == (1_000, 40)


@pytest.mark.parametrize("order", [1, -1])
def test_one_message_in_several_session_files_counts_once(tmp_path, order):
    files = [
        save(tmp_path / "a.jsonl", session(100, 200)),
        save(tmp_path / "b.jsonl", session(100, 200, 300)),
    ]
    assert series(trace_of(*files[::order])) == [[100, 200, 300]]


def test_an_error_row_does_not_zero_the_context():
    error = reply_row("error", "a0", 0, "API Error: overloaded", output=0)
    error["message"]["model"] = "<synthetic>"
    trace = trace_of([*session(80_000), error])
    assert series(trace) == [[80_000]]
    assert describe_budget(trace, default_meter())["diagnosis"]["compactions"] == []


def test_loop_usage_is_not_summed_into_the_peak():
    trace = trace_of(session(4_000, 8_000, 12_000))
    assert (trace.peak, trace.input_tokens) == (12_000, 24_000)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 39_000, "prompt_tokens_details": {"cached_tokens": 38_000}},
        {"prompt_tokens": 39_000, "cache_read_input_tokens": 38_000},
        {"input_tokens": 39_000, "input_tokens_details": {"cached_tokens": 38_000}},
    ],
    ids=["chat", "gateway", "responses"],
)
def test_cached_tokens_are_not_added_twice(usage):
    response = {"choices": [{"message": assistant("ok")}], "usage": usage}
    assert trace_of({"messages": [user("go")], "response": response}).peak == 39_000
    assert trace_of([user("go"), assistant("ok", usage=usage)]).peak == 39_000


@pytest.mark.parametrize("links", [(None, "a0"), ("a0", "side")], ids=["tree", "chain"])
def test_sub_agent_usage_is_not_taken_as_the_parents(links):
    side = reply_row("side", links[0], 9_000, isSidechain=True)
    trace = trace_of([*session(80_000), side, reply_row("a1", links[1], 81_000)])
    assert series(trace) == [[80_000, 81_000], [9_000]]
    assert trace.windows[1].parent is trace.windows[0]
    assert [call.context for call in trace.calls] == [80_000, 9_000, 81_000]

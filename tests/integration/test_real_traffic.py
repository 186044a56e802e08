"""Real requests and replies, sent through the real SDK."""

import json
from contextlib import suppress

import anthropic
import pytest

from pytest_context.trace import exchange_of
from tests.support.model import Raw

FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def send(client, model, row):
    streamed = "sse" in row
    kind = "text/event-stream" if streamed else "application/json"
    model.respond = lambda *_: Raw(row["sse" if streamed else "response"], row["status"], kind)
    with suppress(anthropic.APIStatusError):
        events = anthropic.Stream[object]
        reply = client.post(
            row["endpoint"], body=row["request"], cast_to=object, stream=streamed, stream_cls=events
        )
        return list(reply) if streamed else reply


def iterations_of(row):
    lines = row.get("sse", "").splitlines()
    bodies = [json.loads(line[5:]) for line in lines if '"iterations"' in line]
    return (bodies[-1] if bodies else row.get("response", {})).get("usage", {}).get("iterations")


def size(usage):
    return sum(usage.get(field) or 0 for field in FIELDS)


@pytest.mark.parametrize("name", ["anthropic_usage.jsonl", "anthropic_wire.jsonl"])
def test_every_row_gives_its_context_live_and_replayed(name, shared_data, model, client, observe):
    rows = [row for row in rows_of(shared_data / name) if row["status"] != 401]
    outputs = {}
    for mode in ("rerecord", "replay"):
        with observe(mode) as seen:
            outputs[mode] = [send(client, model, row) for row in rows]
        turns = [row for row in rows if row["status"] == 200 and row["endpoint"] == "/v1/messages"]
        answered = [call for call in seen.trace.calls if not exchange_of(call).refused]
        for row, call in zip(turns, answered, strict=True):
            passes = iterations_of(row)
            own = [each for each in passes or () if each["type"] == "message"]
            expected = size(own[-1]) if own else row["context_tokens"]
            where = row["source"], row["index"]
            assert call.input_tokens == (sum(map(size, passes)) if passes else expected), where
            assert call.context == expected or (expected, call.source) == (0, "estimated"), where
            parts = call.parts
            assert min(parts.system, parts.tools, parts.history, parts.tool_results) >= 0, where
    assert outputs["replay"] == outputs["rerecord"]


def only_call(shared_data, model, client, observe, chosen):
    row = next(row for row in rows_of(shared_data / "anthropic_wire.jsonl") if chosen(row))
    with observe() as seen:
        send(client, model, row)
    return seen.trace.calls[0]


def test_fault_8_an_advisor_does_not_inflate_the_context(shared_data, model, client, observe):
    call = only_call(shared_data, model, client, observe, lambda r: r["context_tokens"] == 2_390)
    assert (call.context, call.input_tokens, call.upper_bound) == (1_262, 4_908, False)


def test_a_compaction_pass_is_spend_and_not_window(shared_data, model, client, observe):
    call = only_call(shared_data, model, client, observe, lambda r: r["context_tokens"] == 181)
    assert (call.context, call.input_tokens, call.output_tokens) == (181, 55_377, 91)


def test_server_tools_without_iterations_give_an_upper_bound(shared_data, model, client, observe):
    call = only_call(shared_data, model, client, observe, lambda r: r["context_tokens"] == 4_612)
    assert call.upper_bound


def test_a_deferred_tool_is_not_in_the_fixed_cost(shared_data, model, client, observe):
    call = only_call(shared_data, model, client, observe, lambda r: r["context_tokens"] == 563)
    deferred = {tool.name for tool in exchange_of(call).prompt.declared_tools if tool.deferred}
    assert deferred
    assert deferred.isdisjoint(call.parts.tools_by_name)


def test_a_refused_key_is_no_call(shared_data, model, client, observe):
    rows = [row for row in rows_of(shared_data / "anthropic_wire.jsonl") if row["status"] == 401]
    with observe() as seen:
        for row in rows:
            send(client, model, row)
    assert seen.trace.calls == []
    assert "401" in str(seen.scope.failures.outage())

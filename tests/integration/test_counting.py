"""The counters on real traffic.

The framing constants were fitted on anthropic_usage.jsonl, so the bounds on it guard against
regressions. scripts/accuracy.py measures the accuracy, on repositories left out of the fit.
"""

import json
import statistics
from dataclasses import replace

import pytest

from pytest_context.counting.counters.hook import pytest_context_counter
from pytest_context.counting.meter import Meter
from pytest_context.protocols.anthropic import read_message, read_request, read_usage
from scripts.recorded_calls import consecutive, read_calls
from tests.support.metering import (
    MODEL,
    Requests,
    assert_consistent,
    default_meter,
    exchange,
    turn,
    user,
)


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def calls(shared_data):
    return read_calls(shared_data / "anthropic_usage.jsonl")


@pytest.fixture(scope="module")
def wire(shared_data):
    """The exchanges of anthropic_wire.jsonl that have a plain response, by row."""
    exchanges = {}
    for number, row in enumerate(rows(shared_data / "anthropic_wire.jsonl")):
        if row["status"] == 200 and "usage" in (row.get("response") or {}):
            reply = read_message(row["response"])
            reported = read_usage(row["response"]["usage"])
            exchanges[number] = exchange(read_request(row["request"]), reply=reply, usage=reported)
    return exchanges


@pytest.fixture(scope="module")
def catalogue(shared_data):
    listed = json.loads((shared_data / "transcripts/mcp/github-mcp-server.json").read_bytes())
    return [{**tool, "input_schema": tool["inputSchema"]} for tool in listed["tools"]]


def errors(meter, calls):
    return [abs(meter.count(call.prompt, call.request).total / call.context - 1) for call in calls]


def test_the_estimate_is_close_to_reported_usage(calls):
    found = errors(default_meter(), calls)
    assert statistics.median(found) <= 0.01
    assert statistics.quantiles(found, n=10)[-1] <= 0.07


def test_ctok_is_closer(calls):
    pytest.importorskip("ctok", reason="ctok needs Python 3.12")
    meter = Meter(pytest_context_counter("ctok", {}, True), "ctok")
    assert statistics.quantiles(errors(meter, calls[::4]), n=10)[-1] <= 0.02
    claude, other = (exchange(Requests(model=name)(user("hi \ud800"))) for name in (MODEL, "gpt-5"))
    assert [call.source for call in meter.weigh([claude, other])] == ["counted", "estimated"]


def test_each_language_is_within_15_percent_on_both_tokenizers(shared_data):
    for row in rows(shared_data / "text_counts.jsonl"):
        for model, reported in row["input_tokens"].items():
            parts = default_meter().count(Requests(model=model)(user(row["text"])), {})
            assert parts.total == pytest.approx(reported, rel=0.15), (row["id"], model)


def test_every_real_call_is_split_exactly(calls, wire):
    meter = default_meter()
    for made in [*(call.exchange for call in calls), *wire.values()]:
        (weighed,) = meter.weigh([made])
        assert_consistent(weighed.parts)
        assert weighed.context == made.usage.context or made is wire[34]
        assert bool(weighed.parts.tools) == bool(made.prompt.tools)


def test_a_call_that_only_resumed_the_providers_code_is_free(wire):
    (weighed,) = default_meter().weigh([wire[34]])
    assert (weighed.source, weighed.input_tokens, weighed.output_tokens) == ("estimated", 0, 0)
    assert weighed.context > 500


def test_a_pdf_by_url_does_not_inflate_the_text(wire):
    (weighed,) = default_meter().weigh([wire[28]])
    assert weighed.context == 73_842
    assert weighed.parts.system == default_meter().count(wire[28].prompt, {}).system


def test_the_fixed_cost_is_steady_from_one_real_call_to_the_next(calls):
    compared = 0
    for first, second in consecutive(calls):
        before, after = default_meter().weigh([first.exchange, second.exchange])
        if all(first.request.get(f) == second.request.get(f) for f in ("system", "tools")):
            assert before.parts.system == after.parts.system
            assert before.parts.tools_by_name == after.parts.tools_by_name
            compared += 1
    assert compared > 100


def test_the_next_real_call_is_projected_within_one_percent(calls):
    found = []
    for first, second in consecutive(calls):
        changed = replace(first.exchange, prompt=second.prompt, recorded=first.prompt)
        projected = default_meter().weigh([first.exchange, changed])[1]
        found.append(abs(projected.context / second.context - 1))
    assert len(found) > 100
    assert statistics.median(found) <= 0.01


def test_fault_12_a_catalogue_is_tools_and_not_messages(catalogue):
    parts = default_meter().count(Requests(tools=catalogue)(user("hi")), {})
    assert len(parts.tools_by_name) == 117
    assert parts.tools == pytest.approx(33_000, rel=0.1)
    assert parts.history < 10


def test_fault_16_a_context_past_the_limit_is_not_estimated_under_it(shared_data):
    (german,) = (row for row in rows(shared_data / "text_counts.jsonl") if row["id"] == "deu_1996")
    copies = 55
    assert copies * (german["input_tokens"]["claude-opus-4-5"] - 7) > 207_000
    assert copies * len(german["text"]) / 4 < 170_000
    messages = [user("read it"), *turn("a", 0)]
    messages[-1]["content"][0]["content"] = "\n".join([german["text"]] * copies)
    parts = default_meter().count(Requests(model="claude-opus-4-5")(*messages), {})
    assert 200_000 < parts.total < 220_000

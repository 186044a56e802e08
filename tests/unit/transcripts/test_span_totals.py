"""No tokens that a trace reports are lost in counting each call once."""

import pytest

from tests.unit.transcripts.span_support import agent, counts, judge, sizes_of, span, trace_of
from tests.unit.transcripts.test_langfuse import observation


@pytest.mark.parametrize("inner", [[500], [500, 600]])
def test_a_call_that_is_far_larger_than_those_inside_it_is_not_their_sum(inner):
    small = [span(f"b{n}", counts(n), parent="a", at=(n, n + 1)) for n in inner]
    assert sizes_of([span("a", counts(90_000, 300), at=(0, 999)), *small]) == [90_000, *inner]


@pytest.mark.parametrize(
    ("inputs", "outputs", "sizes"), [(9_000, 90, [9_000, 500]), (500, 20, [500])]
)
def test_a_leads_sum_counts_unless_its_workers_calls_make_it_up(inputs, outputs, sizes):
    spans = [
        span("lead", counts(inputs, outputs) | agent("lead"), at=(0, 9)),
        span("worker", agent("worker"), parent="lead", at=(2, 5)),
        span("call", counts(500), parent="worker", at=(3, 4)),
    ]
    assert sizes_of(spans) == sizes


def test_what_only_claudes_total_holds_is_cached_input():
    trace = trace_of([span("a", counts(12, 80, "claude-sonnet-4-5", total_tokens=90_092))])
    assert (trace.peak, trace.output_tokens) == (90_012, 80)


@pytest.mark.parametrize(
    ("more", "peak"),
    [
        ({"input_cache_creation_5m": 3_000, "input_cache_creation_1h": 3_000}, 6_010),
        ({"thoughts_token_count": 6_000}, 10),
    ],
)
def test_langfuses_kinds_of_token_add_up_to_its_total(more, peak):
    details = {"input": 10, "output": 50, "total": 6_060, **more}
    trace = trace_of([observation("a", usageDetails=details)])
    assert (trace.peak, trace.total_tokens) == (peak, 6_060)


def test_a_chat_model_may_be_called_embedded():
    assert sizes_of([span("a", counts(900, model="embedded-assistant"))]) == [900]


def test_alike_calls_of_other_traces_are_not_twins():
    to_two_models = [
        span("a", counts(900, 1), name="chat gpt-4o", at=(0, 9)),
        span("b", counts(900, 1, "gpt-4o-mini"), name="chat gpt-4o-mini", at=(1, 3), trace="t2"),
    ]
    fixed_id = counts(900) | {"gen_ai.response.id": "chatcmpl-1"}
    in_turn = [span("a", fixed_id, at=(5 * n, 5 * n + 1), trace=f"t{n}") for n in range(2)]
    assert sizes_of(to_two_models) == sizes_of(in_turn) == [900, 900]


def test_no_part_is_blamed_for_a_total_whose_content_is_not_shown():
    headline = judge([span("a", counts(900))], total=500).headline
    assert headline.endswith("the trace does not show most of the input")

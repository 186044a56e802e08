"""A call whose content a trace leaves out or cuts never passes a limit as small."""

import json

import pytest

from pytest_context.analysis.budget.context_diff import diff_traces
from pytest_context.analysis.budget.history_checks import check_requests, check_retained
from tests.unit.transcripts.span_support import (
    PAGE,
    QUESTION,
    agent,
    counts,
    genai,
    judge,
    run,
    span,
    trace_of,
    windows_of,
)
from tests.unit.transcripts.support import read

SIZES = (100, 9_000)


def without(name, content=genai):
    return lambda turn: {k: v for k, v in content(turn).items() if k != name}


def with_page(page):
    return lambda turn: genai(turn, page)


def cut_json(turn):
    return {name: value[:500] for name, value in genai(turn).items()}


def only_new_messages(turn):
    fields = genai(turn, "Land.")
    return fields | {"gen_ai.input.messages": json.loads(fields["gen_ai.input.messages"])[-1:]}


def dropped_messages(turn):
    return {
        f"gen_ai.prompt.{2 * turn}.{k}": v for k, v in {"role": "user", "content": "On."}.items()
    }


CUTS = {
    "nothing": lambda _: {},
    "JSON that stops short": cut_json,
    "a placeholder": with_page("__REDACTED__"),
    "a marked cut": with_page("Calm sea... [truncated]"),
    "an unmarked cut": with_page(PAGE[:900]),
    "an unmarked cut, and no tools": without("gen_ai.tool.definitions", with_page(PAGE[:900])),
    "only the new messages": only_new_messages,
    "dropped attributes": dropped_messages,
    "only the question": lambda _: {"input.value": QUESTION},
    "data of the program's own": lambda _: {"input.value": json.dumps({"query": QUESTION})},
}


@pytest.mark.parametrize("content", CUTS.values(), ids=CUTS)
def test_totals_stand_and_parts_are_in_doubt(content):
    spans = run(content, SIZES)
    assert windows_of(spans) == [("clerk", None, list(SIZES))]
    assert "left out or cut" in read(spans).warnings[0]
    assert judge(spans, peak=9_000, calls=2).outcome == "passed"
    assert judge(spans, peak=8_999).outcome == "failed"
    for part in ("tool_results", "largest_tool_result", "history"):
        check = judge(spans, peak=9_000, **{part: 5_000})
        assert check.outcome == "failed"
        assert "may be up to" in check.headline
    assert "tool_results at most" in judge(spans, tool_results=9_000).headline


def test_the_doubt_says_how_large_and_why():
    assert judge(run(lambda _: {}, SIZES), tool_results=5_000).headline == (
        "tool results may be up to 9,000 tokens, limit 5,000: "
        "the trace does not show all that was read in 2 calls"
    )


def test_a_breach_that_is_certain_comes_before_a_doubt():
    check = judge(run(lambda _: {}, SIZES), peak=8_000, system=5_000)
    assert check.headline.startswith("peak context 9,000 tokens")
    assert "also system prompt may be up to 9,000 tokens" in check.detail


def test_tools_that_are_not_shown_cast_no_doubt_on_whole_messages():
    spans = run(without("gen_ai.tool.definitions"), (5_100, 6_100))
    assert read(spans).warnings == []
    assert judge(spans, tool_results=1_200, history=200).outcome == "passed"
    assert judge(spans, peak=9_000, tools=1_000).headline.startswith("tool definitions may be")


def test_a_cut_too_small_to_name_still_counts_against_the_limit():
    spans = run(without("gen_ai.tool.definitions"), (100, 1_900))
    assert read(spans).warnings == []
    assert judge(spans, tool_results=1_500).outcome == "failed"


def test_a_whole_request_stands_although_its_span_lost_other_attributes():
    spans = [span("a", dropped_messages(0) | genai(1), dropped_attributes_count=3)]
    assert read(spans).warnings == []
    assert judge(spans, tool_results=500).headline.startswith("tool results 1,")


def test_no_part_is_blamed_for_what_is_not_shown():
    assert "To fix: export the trace" in judge(run(lambda _: {}, SIZES), peak=8_000).detail


def test_a_whole_request_without_counts_is_estimated():
    check = judge(run(sizes=(0, 0)), peak=2_000)
    assert (check.outcome, check.headline[-11:]) == ("passed", "(estimated)")


@pytest.mark.parametrize(
    "last",
    [
        span("c", counts(0, 0)),
        span("c", counts(0, 0) | only_new_messages(1)),
        span("c", counts(5) | without("gen_ai.system_instructions")(1)),
        span("c", counts(0, 0) | genai(1, "[REDACTED]")),
        span("c", counts(0, 0) | without("gen_ai.tool.definitions")(1)),
        span("c", dropped_messages(0), dropped_attributes_count=3),
        span("c", {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": PAGE[:1_000]}),
    ],
)
def test_a_call_of_unknown_size_fails_every_limit_on_tokens(last):
    spans = [*run(), last]
    assert "the size of 1 call is unknown" in read(spans).warnings[0]
    for measure in ("peak", "total", "cost", "tool_results"):
        assert " not measured, limit " in judge(spans, **{measure: 10**6}).headline
    assert judge(spans, calls=3).outcome == "passed"


def test_an_agent_that_gives_only_its_sum_is_spend_of_unknown_calls():
    spans = [*run(), span("far", counts(50_000, 0) | agent("remote"), parent="root", at=(5, 6))]
    assert "only an agent's sum is given for 1 run" in read(spans).warnings[0]
    assert judge(spans, total=50_000).outcome == "failed"
    assert judge(spans, total=52_000).outcome == "passed"
    assert judge(spans, calls=10).headline.startswith("model calls not measured")


def test_checks_on_messages_do_not_judge_those_that_are_not_shown():
    assert check_requests(trace_of(run())).outcome == "passed"
    trace = trace_of(run(lambda _: {}))
    for check in (check_requests(trace), check_retained(trace, [QUESTION])):
        assert check.outcome == "failed"
        assert "the trace does not show the messages" in check.headline


@pytest.mark.parametrize(
    ("old", "new"),
    [("nothing", "nothing"), ("whole", "nothing"), ("nothing", "whole"), ("whole", "a marked cut")],
)
def test_a_diff_blames_no_part_that_a_trace_does_not_show(old, new):
    before = run(CUTS.get(old, genai))
    after = run(CUTS.get(new, with_page(PAGE * 9)), SIZES)
    found = diff_traces(trace_of(before), trace_of(after))
    assert found.headline.startswith("peak grew 1,100 -> 9,000: the trace does not show which part")
    assert not any(word in found.detail for word in ("system", "tools", "tool_results"))


def test_a_diff_does_not_take_hidden_tools_for_a_longer_system_prompt():
    hidden = without("gen_ai.tool.definitions")
    found = diff_traces(trace_of(run(hidden)), trace_of(run(hidden, (2_100, 3_100))))
    assert "the change is in what the trace leaves out" in found.headline

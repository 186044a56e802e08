"""The providers' caching rules, one at a time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_context.counting.build_trace import build_trace
from pytest_context.counting.cache.rules import rules_of
from pytest_context.exchange import Conversation
from tests.support.agents import document
from tests.support.cached_agents import (
    CLAUDE,
    MARK,
    RULES,
    TOOLS,
    chat_loop,
    marked,
    text,
    tool_loop,
    trace_of,
    turn,
)
from tests.support.metering import Requests, default_meter, exchange

SYSTEM = [text(RULES, **MARK)]
BULKY_TOOLS = [TOOLS[0], {**TOOLS[1], "description": document("notes", 100), **MARK}]


def second_read(first, second):
    """What the second of two requests reads: "all" of the first, its "system" or its "tools"."""
    before, after = trace_of([first, second]).calls[-2:]
    sizes = {0: "nothing", after.parts.tools: "tools", after.parts.fixed: "system"}
    return {**sizes, before.context - 3: "all"}[after.cache_read]


def test_a_moving_breakpoint_reads_the_last_request_and_writes_the_rest():
    first, second = trace_of(tool_loop(2)).calls
    assert (first.cache_read, first.cache_written) == (0, first.context - 3)
    assert second.cache_read == first.cache_written
    assert second.cache_written == second.context - first.context


def test_nothing_is_cached_without_a_breakpoint():
    trace = trace_of(tool_loop(3, lambda _, messages: {"messages": messages}))
    assert (trace.cache_share, trace.effective_input) == (0, trace.input_tokens)


def test_automatic_caching_marks_the_last_block():
    automatic = tool_loop(3, lambda _, messages: {"messages": messages, **MARK})
    assert trace_of(automatic).effective_input == trace_of(tool_loop(3)).effective_input


IMAGE = {"type": "image", "source": {"type": "url", "url": "http://127.0.0.1/map.png"}}
SCHEMA = dict(reversed(TOOLS[0]["input_schema"]["properties"].items()))
SWAPPED = {**TOOLS[0], "input_schema": {**TOOLS[0]["input_schema"], "properties": SCHEMA}}


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, "all"),
        ({"max_tokens": 500}, "all"),
        ({"tool_choice": {"type": "auto"}}, "all"),
        ({"output_config": {"effort": "high"}}, "all"),
        ({"tools": [*BULKY_TOOLS, {**TOOLS[0], "name": "late", "defer_loading": True}]}, "all"),
        ({"system": [text("x-anthropic-billing-header: 7"), *SYSTEM]}, "all"),
        ({"tool_choice": {"type": "none"}}, "system"),
        ({"system": [text(RULES + " More.", **MARK)]}, "tools"),
        ({"speed": "fast"}, "tools"),
        ({"model": "claude-sonnet-4-5"}, "nothing"),
        ({"tools": BULKY_TOOLS[::-1]}, "nothing"),
        ({"tools": [SWAPPED, BULKY_TOOLS[1]]}, "nothing"),
        ({"output_config": {"effort": "low"}}, "nothing"),
    ],
    ids=lambda value: next(iter(value), "same") if isinstance(value, dict) else value,
)
def test_what_a_change_keeps(change, kept):
    first, second = tool_loop(2, system=SYSTEM, tools=BULKY_TOOLS)
    assert second_read(first, second | change) == kept


def test_a_first_image_loses_the_messages():
    first, second = tool_loop(2, system=SYSTEM, result=lambda _: [IMAGE])
    assert second_read(first, second) == "system"


def test_a_tool_call_whose_keys_change_order_loses_the_messages_from_there():
    def request(*turns):
        messages = marked([{"role": "user", "content": "Go."}, *turns])
        return tool_loop(1, system=SYSTEM, messages=messages)[0]

    first = request(*turn(0, topic="sea", page=1))
    assert second_read(first, request(*turn(0, topic="sea", page=1), *turn(1))) == "all"
    assert second_read(first, request(*turn(0, page=1, topic="sea"), *turn(1))) == "system"


@pytest.mark.parametrize(("blocks", "kept"), [(19, "all"), (20, "nothing")])
def test_an_entry_is_sought_twenty_positions_back(blocks, kept):
    [first] = tool_loop(1)
    more = {"role": "user", "content": [text(f"Line {n}.") for n in range(blocks)]}
    assert (
        second_read(
            first,
            first | {"messages": marked([{"role": "user", "content": "Read the log."}, more])},
        )
        == kept
    )


def test_parallel_calls_and_their_results_are_two_positions():
    first, second = tool_loop(2)
    turns = [turn(number, "ok") for number in range(30)]
    merged = [
        {"role": role, "content": [each[side]["content"][0] for each in turns]}
        for side, role in enumerate(("assistant", "user"))
    ]
    assert (
        second_read(first, second | {"messages": marked(second["messages"][:1] + merged)}) == "all"
    )


@pytest.mark.parametrize(("model", "kept"), [(CLAUDE, "all"), ("claude-sonnet-4-5", "system")])
def test_an_older_model_loses_its_messages_with_their_thinking(model, kept):
    use, result = turn(0)
    thought = {"type": "thinking", "thinking": "First the log.", "signature": "x" * 400}
    messages = [
        {"role": "user", "content": "Go."},
        {**use, "content": [thought, *use["content"]]},
        result,
    ]
    later = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": [text("Why?")]}]
    first, second = (
        tool_loop(1, model=model, system=SYSTEM, messages=marked(each))[0]
        for each in (messages, messages + later)
    )
    assert second_read(first, second) == kept


def test_the_first_thinking_in_a_loop_loses_nothing_before_it():
    thought = {"type": "thinking", "thinking": "And the next.", "signature": "x" * 400}
    use, result = turn(2)
    before = [{"role": "user", "content": "Go."}, *turn(0), *turn(1)]
    after = [*before, {**use, "content": [thought, *use["content"]]}, result]
    request = Requests(model="claude-sonnet-4-5", system=RULES)
    turns = [exchange(request(*marked(messages))) for messages in (before, after)]
    first, second = build_trace([Conversation("agent", turns)], default_meter()).calls
    assert second.cache_read == first.cache_written > 0


def test_a_prefix_under_the_minimum_is_not_cached():
    assert trace_of(tool_loop(2)).cache_share > 0
    assert trace_of(tool_loop(2, model="claude-haiku-4-5")).calls[1].cache_written == 0


def test_an_hour_costs_double_and_five_minutes_a_quarter_more():
    hour = [text(RULES, cache_control={"type": "ephemeral", "ttl": "1h"})]
    trace = trace_of(tool_loop(1, system=hour))
    [call] = trace.calls
    rest = call.cache_written - call.parts.fixed
    assert trace.effective_input == round(2 * call.parts.fixed + 1.25 * rest + 3)


def test_an_earlier_gpt_reads_the_longest_shared_prefix_in_steps_and_writes_nothing():
    first, second = trace_of(chat_loop(2)).calls
    assert (second.cache_read, second.cache_written) == (first.context // 128 * 128, 0)
    late = trace_of(chat_loop(2, system=lambda n: f"{RULES} Call {n}.")).calls[1]
    assert late.parts.system - 140 < late.cache_read <= late.parts.system
    assert trace_of(chat_loop(2, system=lambda n: f"Call {n}. {RULES}")).cache_share == 0


def test_a_later_gpt_reads_only_at_a_breakpoint():
    first, second = trace_of(chat_loop(2, "gpt-5.6-sol")).calls
    assert (first.cache_written, second.cache_read) == (first.context, first.context)
    assert not trace_of(chat_loop(2, "gpt-5.6-sol", lambda n: f"{RULES} Call {n}.")).cache_share


def test_another_cache_key_is_another_cache():
    first, second = chat_loop(2, "gpt-5.6-sol")
    assert trace_of([first, second | {"prompt_cache_key": "other"}]).cache_share == 0


def test_explicit_mode_caches_only_what_is_marked():
    def trace(**marker):
        options = {"prompt_cache_options": {"mode": "explicit"}}
        return trace_of(chat_loop(2, "gpt-5.6-sol", lambda _: [text(RULES, **marker)], **options))

    assert trace().cache_share == 0
    second = trace(prompt_cache_breakpoint={"mode": "explicit"}).calls[1]
    assert second.cache_read == second.parts.system


@pytest.mark.parametrize(
    ("model", "minimum", "read"),
    [
        ("claude-sonnet-4-6", 1024, 0.1),
        ("claude-sonnet-5", 1024, 0.1),
        ("claude-opus-5", 512, 0.1),
        ("claude-opus-5-20260301", 512, 0.1),
        ("claude-opus-5-5", 512, 0.05),
        ("claude-fable-5", 512, 0.1),
        ("claude-mythos-5-2", 512, 0.025),
        ("claude-opus-4-7", 2048, 0.1),
        ("claude-3-5-haiku-latest", 2048, 0.1),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 4096, 0.1),
        ("anthropic/claude-opus-4.6", 4096, 0.1),
        ("gpt-4o-mini", 1024, 0.5),
        ("gpt-4.1", 1024, 0.25),
        ("gpt-6.1-sol", 1024, 0.05),
    ],
)
def test_each_model_has_its_rules(model, minimum, read):
    assert (rules_of(model, "").minimum, rules_of(model, "").read) == (minimum, read)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=5))
def test_no_call_reads_more_than_was_cached_before_it(choices):
    def change(number, messages):
        at, is_other = choices[number]
        return {"messages": marked(messages, at % len(messages)), "system": "!" * is_other + RULES}

    longest = 0
    for call in trace_of(tool_loop(len(choices), change)).calls:
        cached = call.cache_read + call.cache_written
        assert call.cache_read <= longest
        assert call.cache_read <= cached <= call.input_tokens
        longest = max(longest, cached)


def test_geminis_own_rules_hold_on_its_own_api():
    models = ("gemini-2.5-flash", "gemini-3.1-pro-preview")
    assert [rules_of(model, "gemini").minimum for model in models] == [2048, 4096]
    assert rules_of("gemini-2.0-flash", "gemini").caches == "never"
    assert rules_of("gemini-2.0-flash", "chat") == rules_of("any other", "chat")

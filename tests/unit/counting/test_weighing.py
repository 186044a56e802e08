from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_context.counting.meter import Meter
from pytest_context.counting.request_counter import RequestCounter
from pytest_context.exchange import Charge, Usage
from pytest_context.protocols.anthropic import read_message
from pytest_context.trace import exchange_of, largest_result_tool, was_cut
from tests.support.metering import (
    Requests,
    WordCounter,
    assert_consistent,
    assistant,
    call,
    default_meter,
    exchange,
    result,
    tool,
    turn,
    usage,
    user,
    word_meter,
    words,
)

AGENT = {"system": words(300), "tools": [tool("read"), tool("search", 80)]}
TASK = user(words(30))
PICTURE = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "x" * 400}


def size(prompt):
    return word_meter().count(prompt, {}).total


def weigh(*exchanges, source="counted"):
    calls = word_meter(source).weigh(exchanges)
    for weighed in calls:
        assert_consistent(weighed.parts)
    return calls


def partial(prompt):
    return replace(prompt, partial=True)


def test_a_reported_call_has_the_providers_figures():
    prompt = Requests(**AGENT)(TASK)
    billed = Usage(1000, (Charge(900, 5), Charge(1000, 7)))
    first = exchange(prompt, usage=billed)
    (weighed,) = weigh(first)
    assert (weighed.context, weighed.input_tokens, weighed.output_tokens) == (1000, 1900, 12)
    assert (weighed.source, exchange_of(weighed)) == ("reported", first)
    assert weigh(exchange(prompt, 1000, origin="declared"))[0].source == "declared"


def test_without_usage_the_counter_gives_the_figures_and_the_source():
    prompt, reply = Requests(**AGENT)(TASK), read_message(assistant(words(40)))
    (weighed,) = weigh(exchange(prompt, reply=reply))
    assert (weighed.source, weighed.output_tokens) == ("counted", 40)
    assert weighed.context == weighed.input_tokens == size(prompt)
    assert default_meter().weigh([exchange(prompt)])[0].source == "estimated"


def test_a_guess_at_a_picture_is_not_called_counted():
    assert weigh(exchange(Requests()(user(PICTURE))))[0].source == "estimated"


def test_zero_usage_beside_a_written_answer_is_no_measurement():
    prompt, reply = Requests()(TASK), read_message(assistant(words(40)))
    (weighed,) = weigh(exchange(prompt, usage=usage(0, 0), reply=reply))
    assert (weighed.input_tokens, weighed.output_tokens) == (size(prompt), 40)


@pytest.mark.parametrize(("reported", "expected"), [(1, 40), (55, 55)])
def test_an_abandoned_streams_output_is_at_least_what_arrived(reported, expected):
    cut = exchange(
        Requests()(TASK),
        usage=usage(50, reported, final=False),
        reply=read_message(assistant(words(40))),
    )
    assert weigh(cut)[0].output_tokens == expected


def test_a_refused_overflow_has_a_size_and_no_bill():
    prompt = Requests()(user(words(5000)))
    (refused,) = weigh(exchange(prompt, overflowed=True))
    assert (refused.context, refused.input_tokens, refused.output_tokens) == (size(prompt), 0, 0)
    assert weigh(exchange(prompt, 5100, overflowed=True))[0].input_tokens == 5100


@pytest.mark.parametrize("read_apart", [False, True])
def test_a_rise_belongs_to_the_new_blocks_alone(read_apart):
    requests = Requests(**AGENT)
    later = Requests(**AGENT) if read_apart else requests
    first, second, third = weigh(
        exchange(requests(TASK), 1000),
        exchange(requests(TASK, *turn("a", 500)), 1600),
        exchange(later(TASK, *turn("a", 500), *turn("b", 2000, "search")), 3500),
        source="estimated",
    )
    assert first.parts.system == second.parts.system == third.parts.system
    assert first.parts.tools_by_name == third.parts.tools_by_name
    assert first.parts.tools == third.parts.tools
    assert second.parts.tool_results_by_name == {"read": 554}
    assert third.parts.tool_results_by_name == {"read": 554, "search": 1854}
    assert (third.parts.largest_tool_result, largest_result_tool(third.parts)) == (1854, "search")


def test_a_tokenizers_count_of_the_text_is_trusted_over_the_framing():
    prompt = Requests(**AGENT)(TASK, *turn("a", 500))
    (weighed,) = weigh(exchange(prompt, size(prompt) - 200))
    assert (weighed.parts.system, weighed.parts.tool_results) == (300, 500)


def test_the_fixed_cost_survives_a_trim_and_a_fall_that_we_cannot_see():
    requests = Requests(**AGENT)
    long = [TASK, *turn("a", 3000)]
    calls = weigh(
        exchange(requests(TASK), 1000),
        exchange(requests(*long), 4100),
        exchange(requests(*long, *turn("b", 100)), 2800),
        exchange(requests(user("summary"), *turn("b", 100)), 1130),
    )
    assert [weighed.context for weighed in calls] == [1000, 4100, 2800, 1130]
    assert len({(weighed.parts.system, weighed.parts.tools) for weighed in calls}) == 1


def test_a_new_tool_and_a_longer_prompt_leave_the_other_figures_alone():
    requests = Requests(**AGENT)
    changed = {"system": words(400), "tools": [*AGENT["tools"], tool("write", 200)]}
    before, after = requests(TASK), requests(TASK, *turn("a", 10), **changed)
    first, second = weigh(
        exchange(before, 1000), exchange(after, 1000 + size(after) - size(before))
    )
    assert second.parts.system == first.parts.system + 100
    assert second.parts.tools_by_name == {**first.parts.tools_by_name, "write": 212}


def test_the_edited_prompt_is_what_is_split():
    requests = Requests()
    sent, read = requests(TASK, *turn("a", 5000)), requests(TASK, *turn("a", 3))
    assert weigh(exchange(sent, size(read), edited=read))[0].parts.tool_results == 3


def test_what_text_cannot_explain_goes_to_the_picture():
    prompt = Requests(**AGENT)(TASK, assistant(call("a")), user(result("a", [PICTURE])))
    (weighed,) = weigh(exchange(prompt, size(prompt) + 7000))
    assert weighed.parts.system == 300
    assert weighed.parts.tool_results == 8000


def test_what_text_cannot_explain_goes_to_the_builtin_tool():
    prompt = Requests(system=words(300), mcp_servers=[{"name": "wiki"}])(TASK)
    (weighed,) = weigh(exchange(prompt, 9000))
    assert weighed.parts.system == 300
    assert weighed.parts.tools_by_name["wiki"] > 8000


def test_a_server_tools_passes_are_its_results_and_do_not_linger():
    requests = Requests(**AGENT)
    searched = assistant(
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": words(900)},
    )
    prompt, following = requests(TASK), requests(TASK, searched, user("go on"))
    first, second = weigh(
        exchange(prompt, usage=usage(5000), reply=read_message(searched)),
        exchange(following, size(following)),
    )
    assert first.upper_bound
    assert first.parts.system == second.parts.system == 300
    assert first.parts.tool_results_by_name == {"web_search": 5000 - size(prompt)}
    assert first.parts.largest_tool_result == second.parts.tool_results == 900


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"model": "claude-opus-4-5"}, True),
        ({"model": "claude-haiku-4-5"}, False),
        ({"context_management": {"edits": [{"type": "clear_thinking_2025", "keep": "all"}]}}, True),
    ],
)
def test_thinking_weighs_its_hidden_length_for_as_long_as_it_is_kept(fields, kept):
    requests = Requests(**fields)
    reply = assistant(THOUGHT, call("a"))
    loop = [TASK, reply, user(result("a", "done"))]
    _, within, after = weigh(
        exchange(requests(TASK), usage=usage(37, thinking_tokens=4000), reply=read_message(reply)),
        exchange(requests(*loop)),
        exchange(requests(*loop, assistant("ok"), user("more"))),
    )
    assert 4000 < within.parts.history < 4150
    assert (after.parts.history > 4000) == kept


def test_dropped_thinking_takes_nothing_from_the_results():
    requests = Requests(model="claude-haiku-4-5")
    loop = [TASK, assistant(THOUGHT, call("a")), user(result("a", words(500)))]
    later = requests(*loop, assistant("ok"), user("more"))
    _, within, after = weigh(
        exchange(requests(TASK), 37), exchange(requests(*loop), 3000), exchange(later, size(later))
    )
    assert within.parts.tool_results == after.parts.tool_results == 500


def test_a_transcripts_remainder_is_inferred_and_not_spread():
    requests = Requests()
    messages = [TASK, *turn("a", 500), *turn("b", 100)]
    first, second, third = weigh(
        *(
            exchange(partial(requests(*messages[:length])), context)
            for length, context in [(1, 20_037), (3, 20_590), (5, 26_000)]
        )
    )
    assert first.parts.system == first.parts.inferred == second.parts.inferred == 20_000
    assert second.parts.tool_results == 500
    assert third.parts.tool_results == 600
    assert third.parts.system == third.parts.inferred > 25_000


def test_a_transcript_longer_than_its_report_is_shrunk_to_it():
    requests = Requests()
    long = partial(requests(TASK, *turn("a", 50_000)))
    _, cleared = weigh(exchange(partial(requests(TASK)), 20_037), exchange(long, 30_000))
    assert (cleared.context, cleared.parts.inferred) == (30_000, 20_000)
    (alone,) = weigh(exchange(long, 30_000))
    assert (alone.context, alone.parts.system) == (30_000, 0)


@pytest.mark.parametrize("text", ["the ship sailed on ", "Schiffsbesatzungen ", "9 8 7 ", "航海"])
def test_a_long_log_is_split_as_well_as_a_short_one(text):
    requests, meter, messages, exchanges = Requests(), default_meter(), [TASK], []
    for n in range(300):
        messages += [assistant(call(f"c{n}")), user(result(f"c{n}", text * (100 + n)))]
        exchanges.append(exchange(partial(requests(*messages))))
    counted = meter.weigh(exchanges)
    logged = meter.weigh([replace(exchange_of(c), usage=usage(c.context + 9000)) for c in counted])
    assert logged[-1].parts.inferred == 9000
    assert logged[-1].parts.tool_results == pytest.approx(counted[-1].parts.tool_results, rel=0.01)


@pytest.mark.parametrize("ending", [[], [user("a reminder that is not kept")]])
def test_the_work_is_linear_in_the_turns(ending, monkeypatch):
    cut_up = []
    message = RequestCounter.message
    monkeypatch.setattr(RequestCounter, "message", lambda *args: cut_up.append(1) or message(*args))
    counter, requests, messages, exchanges = WordCounter(), Requests(**AGENT), [TASK], []
    meter = Meter(counter, "words")
    for n in range(100):
        messages += turn(f"c{n}", 10)
        exchanges.append(exchange(requests(*messages, *ending), 1000 + 60 * n))
        assert len(meter.weigh(exchanges)) == n + 1
    assert len(cut_up) <= 301
    assert len(counter.texts) == len(set(counter.texts))


def test_an_exchange_that_was_still_running_is_weighed_again():
    meter, running = word_meter(), exchange(Requests()(TASK))
    assert meter.weigh([running])[0].source == "counted"
    running.usage = usage(99)
    assert meter.weigh([running])[0].context == 99


def test_threads_that_share_a_meter_agree():
    requests, messages, exchanges = Requests(**AGENT), [TASK], []
    for n in range(60):
        messages += turn(f"c{n}", n)
        exchanges.append(exchange(requests(*messages), 1000 + 90 * n))
    expected, meter = [weighed.parts for weighed in weigh(*exchanges)], word_meter()
    with ThreadPoolExecutor(8) as pool:
        for calls in pool.map(lambda n: meter.weigh(exchanges[:n]), range(61)):
            assert [weighed.parts for weighed in calls] == expected[: len(calls)]


SEARCH = {"type": "web_search_20250305", "name": "web_search"}
SEARCHED = assistant({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}})
MESSAGES = [TASK, user(PICTURE), assistant(THOUGHT, "so"), *turn("a", 400), *turn("b", 0, "search")]
REQUESTS = st.fixed_dictionaries(
    {
        "messages": st.lists(st.sampled_from(MESSAGES), max_size=4),
        "system": st.sampled_from(["", "be brief", words(300)]),
        "tools": st.lists(st.sampled_from([tool("read"), tool("read", 90), SEARCH]), max_size=3),
        "model": st.sampled_from(["claude-haiku-4-5", "claude-haiku-4-5", "gpt-5"]),
    }
)
CALLS = st.tuples(
    REQUESTS,
    st.booleans(),
    st.none() | st.integers(1, 30) | st.integers(1, 30_000),
    st.none() | REQUESTS,
    st.booleans(),
)


@settings(max_examples=200)
@given(st.lists(CALLS, max_size=6), st.booleans())
def test_any_window_adds_up(steps, is_partial):
    requests, messages, exchanges = Requests(), [], []

    def read(fields, start):
        fields = dict(fields)
        return replace(requests(*start, *fields.pop("messages"), **fields), partial=is_partial)

    for fields, extends, context, changed, searched in steps:
        start = messages if extends else []
        made = exchange(read(fields, start), context)
        if context and searched:
            made.reply, made.usage = read_message(SEARCHED), usage(context)
        if changed:
            made.recorded, made.prompt = made.prompt, read(changed, start)
        messages = start + fields["messages"]
        exchanges.append(made)
    for made, weighed in zip(exchanges, weigh(*exchanges), strict=True):
        if made.usage and not made.recorded and not was_cut(weighed):
            assert weighed.context == made.usage.context

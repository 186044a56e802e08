"""A trace as the page gets it."""

from pytest_context.analysis.budget import trace_data
from pytest_context.analysis.budget.trace_data import TraceDescriber
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation
from tests.support.exchanges import Calls, calls, results, said, user
from tests.support.metering import word_meter
from tests.support.runs import agent, text

KEY = "sk-ant-api03-abcdefghijkl"


def describe(converse, *, store_text=True):
    trace = build_trace([converse(Calls())], word_meter())
    describer = TraceDescriber(word_meter(), store_text=store_text)
    return trace, describer.describe(trace.windows), describer


def reading_twice_under_one_id(made):
    messages = [
        user("Go."),
        calls(x="port"),
        results(x="Guam"),
        calls(x="crew"),
        results(x="Elcano"),
    ]
    return Conversation("agent", [made.exchange(messages, said("Done."))])


def test_each_turns_blocks_add_up_to_its_parts():
    trace, data, _ = describe(agent("Go.", "Be brief.", reads=[text("a", 90)] * 3, tools=["act"]))
    for call, turn in zip(trace.calls, data["windows"][0]["turns"], strict=True):
        sums = dict.fromkeys(["system", "tools", "history", "tool_results"], 0)
        for place, tokens in zip(turn["blocks"], turn["tokens"], strict=True):
            sums[data["blocks"][place]["part"]] += tokens
        assert list(sums.values()) == turn["parts"]
        assert sum(turn["parts"]) == call.context


def test_a_result_is_named_by_its_own_call():
    _, data, describer = describe(reading_twice_under_one_id)
    named = {describer.texts[b["text"]]: b["title"] for b in data["blocks"] if b["group"]}
    assert named == {"Guam": 'result of act(q="port")', "Elcano": 'result of act(q="crew")'}


def test_without_text_there_are_sizes_and_tools_but_no_arguments():
    _, data, describer = describe(reading_twice_under_one_id, store_text=False)
    assert describer.texts == {}
    assert [(b["title"], b["characters"]) for b in data["blocks"] if b["group"]] == [
        ("result of act", 4),
        ("result of act", 6),
    ]


def test_a_text_loses_credentials_and_control_characters_and_keeps_its_lines():
    _, _, describer = describe(agent(f"One\n\ttwo {KEY} \x1b\ud800"))
    [shown] = [each for each in describer.texts.values() if each.startswith("One")]
    assert shown.startswith("One\n\ttwo ")
    assert shown.endswith(r" \x1b\ud800")
    assert KEY not in shown


def test_a_long_window_keeps_turns_evenly_apart_and_its_last(monkeypatch):
    monkeypatch.setattr(trace_data, "_MOST_BLOCKS_A_WINDOW", 100)
    _, data, _ = describe(agent("Go.", reads=[f"page {n}" for n in range(18)]))
    [window] = data["windows"]
    assert [turn["number"] for turn in window["turns"]] == [1, 5, 9, 13, 17, 19]
    assert (window["turn_count"], data["opening"][:2]) == (19, [0, 5])


def test_a_describer_that_is_full_takes_no_further_trace(monkeypatch):
    monkeypatch.setattr(trace_data, "_MOST_CHARACTERS", 100)
    trace, first, describer = describe(agent(text("brief", 100)))
    assert first is not None
    assert describer.describe(trace.windows) is None

from dataclasses import replace

import pytest

from pytest_context.exchange import Charge, Usage
from pytest_context.trace import largest_result_tool
from tests.support.metering import (
    Requests,
    assert_consistent,
    exchange,
    tool,
    turn,
    user,
    word_meter,
    words,
)

AGENT = {"system": words(300), "tools": [tool("read"), tool("search", 80)]}
TASK = user(words(30))
MESSAGES = [TASK, *turn("a", 500), *turn("b", 200, "search")]


def recorded_and_projected(messages=MESSAGES, *, context=1800, was=MESSAGES, **changes):
    old = exchange(Requests(**AGENT)(*was), context)
    new = replace(old, prompt=Requests(**AGENT)(*messages, **changes), recorded=old.prompt)
    (before,), (after,) = word_meter().weigh([old]), word_meter().weigh([new])
    assert_consistent(after.parts)
    assert (after.source, after.input_tokens) == ("projected", after.context)
    return before.parts, after.parts


def test_a_request_that_counts_the_same_keeps_every_figure():
    before, after = recorded_and_projected(system=words(300, "other"))
    assert after == before


@pytest.mark.parametrize("change", [1000, -100])
def test_only_the_system_prompt_moves(change):
    before, after = recorded_and_projected(system=words(300 + change))
    assert after == replace(before, system=before.system + change)


def test_tools_come_and_go_one_by_one():
    before, after = recorded_and_projected(tools=[tool("read"), tool("write", 600)])
    assert after.tools_by_name == {"read": before.tools_by_name["read"], "write": 612}
    assert after.tools == before.tools - before.tools_by_name["search"] + 612
    assert (after.system, after.history) == (before.system, before.history)


def test_the_hidden_prompt_leaves_with_the_last_tool():
    assert recorded_and_projected(tools=[])[1].tools == 0


def test_a_larger_result_moves_its_own_tool():
    before, after = recorded_and_projected([TASK, *turn("a", 500), *turn("b", 5200, "search")])
    old = before.tool_results_by_name
    assert after.tool_results_by_name == {"read": old["read"], "search": old["search"] + 5000}
    assert (after.largest_tool_result, largest_result_tool(after)) == (5200, "search")
    assert (after.fixed, after.history) == (before.fixed, before.history)


def test_a_counter_that_runs_high_takes_away_in_proportion():
    before, after = recorded_and_projected(context=300, system=words(150))
    assert after.system == pytest.approx(before.system / 2, abs=1)


def test_a_document_leaves_with_all_that_it_turned_out_to_weigh():
    pdf = {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}}
    before, after = recorded_and_projected([TASK], was=[user(words(30), pdf)], context=74_000)
    assert before.history > 70_000
    assert after.history == 37


def test_the_bill_moves_with_the_context():
    requests = Requests(**AGENT)
    passes = Usage(1000, (Charge(950, 5), Charge(1000, 7)))
    changed = exchange(requests(TASK, system=words(350)), usage=passes, recorded=requests(TASK))
    (weighed,) = word_meter().weigh([changed])
    assert (weighed.context, weighed.input_tokens, weighed.output_tokens) == (1050, 2000, 12)


def test_a_window_may_mix_exact_and_projected_calls():
    requests = Requests(**AGENT)
    second = requests(TASK, *turn("a", 500))
    calls = word_meter().weigh(
        [
            exchange(requests(TASK), 1000),
            exchange(requests(TASK, *turn("a", 1500)), 1560, recorded=second),
            exchange(requests(user("summary")), 970),
        ]
    )
    assert [weighed.source for weighed in calls] == ["reported", "projected", "reported"]
    assert [weighed.context for weighed in calls] == [1000, 2560, 970]
    assert len({weighed.parts.fixed for weighed in calls}) == 1

"""The checks' work grows with the turns, and not with their square. It is counted in steps."""

import pytest

from pytest_context.analysis.budget.cached_share import check_cached
from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.analysis.budget.history_checks import check_requests, check_retained
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.content import History
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation
from pytest_context.protocols.anthropic import read_message
from tests.support.cached_agents import marked, text, turn
from tests.support.metering import Requests, default_meter, exchange, user

THOUGHT = {"type": "thinking", "thinking": "Read on.", "signature": "x" * 40}
CLEARED = "[cleared]"


def cleared(messages):
    if len(messages) > 6:
        messages[-5] = user({**messages[-5]["content"][0], "content": CLEARED})
    return marked(messages)


def reminded(messages):
    return [*marked(messages)[:-1], user(*messages[-1]["content"], text("Be brief."))]


def thinking(messages):
    if len(messages) > 1:
        messages[-2]["content"].insert(0, THOUGHT)
    return marked(messages)


AGENTS = {
    "a moving breakpoint": (marked, "claude-sonnet-4-6"),
    "a breakpoint that stays": (lambda messages: marked(messages, 0), "claude-sonnet-4-6"),
    "cleared results": (cleared, "claude-sonnet-4-6"),
    "a reminder at the end": (reminded, "claude-sonnet-4-6"),
    "thinking that the model drops": (thinking, "claude-haiku-4-5"),
    "a cache of any prefix": (list, "gpt-4.1"),
}


def run(send, model, turns):
    request, messages, exchanges = Requests(model=model), [user("Read the log.")], []
    for number in range(turns):
        prompt = request(*send(messages))
        messages += turn(number, f"Page {number} is calm. " * 20)
        ticks = {"started": 2 * number, "finished": 2 * number + 1}
        exchanges.append(exchange(prompt, reply=read_message(messages[-2]), **ticks))
    return Conversation("agent", exchanges)


def steps_to_judge(conversation, monkeypatch):
    slot, steps = History.previous, []
    counting = property(lambda history: steps.append(1) or slot.__get__(history), slot.__set__)
    with monkeypatch.context() as patch:
        patch.setattr(History, "previous", counting)
        meter = default_meter()
        trace = build_trace([conversation], meter)
        Snapshot(trace, TextStore())
        describe_budget(trace, meter)
        assert check_requests(trace).outcome == "passed"
        assert check_retained(trace, ["Never said."]).outcome == "failed"
        assert check_cached(trace, 1).outcome == "failed"
    return len(steps)


@pytest.mark.parametrize("agent", AGENTS)
def test_twice_the_turns_take_twice_the_steps(agent, monkeypatch):
    few, many = (steps_to_judge(run(*AGENTS[agent], turns), monkeypatch) for turns in (60, 120))
    assert many < 2.4 * few

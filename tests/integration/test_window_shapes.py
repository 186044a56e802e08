"""Conversations that do not simply append, and names given to generators."""

import asyncio

import pytest

from pytest_context import ContextRegression, window
from tests.support.agents import MODEL, TOPICS, ask, document


def shape(budget):
    return [(each.name, len(each.calls)) for each in budget.trace.windows]


def chat(client, systems):
    messages = []
    for number, system in enumerate(systems):
        messages.append({"role": "user", "content": f"Question {number}?"})
        reply = client.messages.create(model=MODEL, max_tokens=9, system=system, messages=messages)
        messages.append({"role": "assistant", "content": reply.content[0].text})


def test_a_chat_that_retrieves_into_its_system_prompt_is_one_window(client, token_budget):
    chat(client, [f"Answer from these passages only: {topic} {topic}ish" for topic in TOPICS])
    assert shape(token_budget) == [("agent", 3)]


def test_another_role_that_is_handed_the_chat_has_its_own_window(client, token_budget):
    chat(client, ["You are a writer of reports.", "You are a critic, and a harsh one."])
    assert [calls for _, calls in shape(token_budget)] == [1, 1]


def test_a_scratchpad_that_grows_is_one_window(model, client, token_budget):
    model.script = lambda body: f"I should read on. Action: read {len(model.requests)}"
    pad = "Question: who paid?\nThought:"
    for topic in TOPICS:
        pad += f" {ask(client, pad)}\nObservation: {document(topic)}\nThought:"
    assert shape(token_budget) == [("agent", 3)]
    with pytest.raises(ContextRegression, match="growth per turn"):
        token_budget.assert_within(growth_per_turn=100)


def test_a_generator_names_its_own_calls_and_not_its_consumers(client, token_budget):
    @window("streamer")
    def stream():
        yield ask(client, "One")
        yield ask(client, "Two")

    for number, _ in enumerate(stream()):
        ask(client, f"Between {number}")
    assert [calls for name, calls in shape(token_budget) if name == "streamer"] == [2]


def test_an_async_generator_is_named_too(client, token_budget):
    @window("streamer")
    async def stream():
        yield ask(client, "One")

    async def consume():
        return [item async for item in stream()]

    assert asyncio.run(consume()) == ["One"]
    assert shape(token_budget) == [("streamer", 1)]

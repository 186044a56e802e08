"""A trajectory reaches each provider as a valid history, with its calls and results."""

import asyncio
import json

import openai
import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_openai import ChatOpenAI

from pytest_context import UsageError, fillers
from tests.support.trials import trial_of

TASK = {"role": "user", "content": "What now?"}


def history(*format):
    documents = fillers.trajectory(*format).documents(2, unit="documents", seed=0, count=len)
    return [*trial_of(documents).messages, TASK]


def chat(model, **options):
    return ChatOpenAI(model="gpt-5.5", base_url=f"{model.url}/v1", api_key="local", **options)


def assert_arrived(token_budget):
    token_budget.assert_well_formed()
    blocks = [m["content"][0] for m in history() if isinstance(m["content"], list)]
    expected = [
        ("tool_call", b["name"], b["input"]) if "input" in b else ("tool_result", b["content"])
        for b in blocks
    ]
    assert token_budget.trace.calls
    for call in token_budget.trace.calls:
        assert expected == [
            (b.kind, b.tool, b.arguments) if b.kind == "tool_call" else (b.kind, b.text)
            for message in call.request.messages
            for b in message.blocks
            if b.kind != "text"
        ]


def assert_openais(model):
    for request in model.requests:
        assert '"tool_use"' not in json.dumps(request)
        assert '"tool_result"' not in json.dumps(request)


def test_openais_sdk_takes_its_two_formats(model, token_budget):
    with openai.OpenAI(base_url=f"{model.url}/v1", api_key="local") as client:
        client.chat.completions.create(model="gpt-5.5", messages=history("openai-chat"))
        client.responses.create(model="gpt-5.5", input=history("openai-responses"))
    assert [message["role"] for message in model.requests[0]["messages"][:4]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    items = model.requests[1]["input"][1:3]
    assert [item["type"] for item in items] == ["function_call", "function_call_output"]
    assert_arrived(token_budget)
    assert_openais(model)


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}], ids=["chat", "responses"])
@pytest.mark.parametrize("format", ["anthropic", "openai-chat"])
def test_chat_openai_is_given_the_calls_and_results(format, options, model, token_budget):
    llm = chat(model, **options)
    llm.invoke(history(format))
    list(llm.stream(history(format)))
    asyncio.run(llm.ainvoke(history(format)))
    state = create_agent(llm).invoke({"messages": history(format)})
    assert_arrived(token_budget)
    assert_openais(model)
    given = convert_to_messages(history(format))
    assert [m.content for m in state["messages"][:-1]] == [m.content for m in given]


def test_text_that_the_agent_merged_with_a_result_is_kept(model, token_budget):
    messages = history()[:3]
    messages[-1]["content"].append({"type": "text", "text": "Be brief."})
    chat(model).invoke(messages)
    result, told = model.requests[0]["messages"][2:]
    assert (result["role"], told["content"]) == ("tool", [{"type": "text", "text": "Be brief."}])


@pytest.mark.parametrize(
    ("name", "call_id"), [("read", f"toolu_{'a' * 24}"), ("open_note", f"toolu_01{'A' * 22}")]
)
def test_the_agents_own_blocks_are_left_as_they_are(name, call_id, model, token_budget):
    call = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": "Mine."}
    chat(model).invoke([*history(), ("assistant", [call]), HumanMessage([result])])
    assert model.requests[0]["messages"][-1] == {"role": "user", "content": [result]}


def test_chat_anthropic_is_given_the_blocks_as_they_are(model, token_budget):
    ChatAnthropic(model="claude-haiku-4-5").invoke(history())
    assert model.requests[0]["messages"] == history()


def test_chat_anthropic_takes_the_chat_format_too(model, token_budget):
    ChatAnthropic(model="claude-haiku-4-5").invoke(history("openai-chat"))
    assert_arrived(token_budget)


def test_a_fake_is_given_the_blocks_as_they_are(token_budget):
    class Echo(FakeListChatModel):
        def _call(self, messages, *_, **__):
            return json.dumps([message.content for message in messages])

    said = Echo(responses=[]).invoke(history()).content
    assert json.loads(said) == [message["content"] for message in history()]


def test_the_format_does_not_change_the_experiment():
    chat_format, plain = fillers.trajectory("openai-chat"), fillers.trajectory()
    assert chat_format.fingerprint == plain.fingerprint
    assert (repr(chat_format), repr(plain)) == (
        "fillers.trajectory('openai-chat')",
        "fillers.trajectory()",
    )
    for length in (30, 200, 700):
        ours, theirs = (
            [d.text for d in each.documents(length, unit="tokens", seed=1, count=len)]
            for each in (chat_format, plain)
        )
        assert ours == theirs


def test_an_unknown_format_is_refused():
    with pytest.raises(UsageError, match=r"'openai-chat', 'openai-responses', not 'openai'"):
        fillers.trajectory("openai")

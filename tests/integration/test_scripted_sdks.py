"""The SDKs and LangChain accept a script's replies, in each way that they can ask for one."""

import asyncio
import json
import threading

import anthropic
import openai
import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from pydantic import BaseModel, Field

from pytest_context import tool_call
from tests.support.agents import MODEL, answer, document, loop, tool

READ = tool_call("read", topic="route")
MESSAGES = [{"role": "user", "content": "Research the route."}]
FUNCTION = {"name": "read", "parameters": tool("read", "topic")["input_schema"]}


class Report(BaseModel):
    place: str
    confidence: int = Field(ge=1, le=5)


GUAM, LEAST = Report(place="Guam", confidence=4), Report(place="", confidence=1)


def read(topic: str) -> str:
    """Read the archive."""
    return document(topic)


@pytest.fixture
def scripted(observe, model, monkeypatch):
    """Run a function under a script that it must use up, and give its output and the trace."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")

    def run(function, *turns):
        with observe() as observation:
            observation.play(turns)
            output = function()
        assert (observation.scope.script.unused(), model.requests) == (None, [])
        assert observation.trace.source == "estimated"
        return output, observation.trace

    return run


def streamed_message():
    request = {"model": MODEL, "max_tokens": 9, "messages": MESSAGES, "tools": [tool("read")]}
    with anthropic.Anthropic().messages.stream(**request) as stream:
        return [block.input for block in stream.get_final_message().content]


def streamed_completion():
    tools = [{"type": "function", "function": {**FUNCTION, "strict": True}}]
    chat = openai.OpenAI().chat.completions
    with chat.stream(model="gpt-5", messages=MESSAGES, tools=tools) as stream:
        calls = stream.get_final_completion().choices[0].message.tool_calls
    return [json.loads(call.function.arguments) for call in calls]


def streamed_response():
    async def ask():
        request = {"model": "gpt-5", "input": MESSAGES, "tools": [{"type": "function", **FUNCTION}]}
        async with openai.AsyncOpenAI().responses.stream(**request) as stream:
            return (await stream.get_final_response()).output

    return [json.loads(item.arguments) for item in asyncio.run(ask())]


@pytest.mark.parametrize("ask", [streamed_message, streamed_completion, streamed_response])
def test_parallel_calls_are_streamed(scripted, ask):
    output, _ = scripted(ask, [READ, tool_call("read", topic="tripulación")])
    assert output == [{"topic": "route"}, {"topic": "tripulación"}]


def parsed_message():
    request = {"model": MODEL, "max_tokens": 9, "messages": MESSAGES, "output_format": Report}
    return anthropic.Anthropic().messages.parse(**request).parsed_output


def parsed_completion():
    request = {"model": "gpt-5", "messages": MESSAGES, "response_format": Report}
    return openai.OpenAI().chat.completions.parse(**request).choices[0].message.parsed


def parsed_response():
    request = {"model": "gpt-5", "input": MESSAGES, "text_format": Report}
    return openai.OpenAI().responses.parse(**request).output_parsed


def langchain(model, strategy):
    def ask():
        agent = create_agent(model, tools=[read], response_format=strategy(Report))
        return agent.invoke({"messages": MESSAGES})["structured_response"]

    return ask


@pytest.mark.parametrize(
    "ask",
    [
        parsed_message,
        parsed_completion,
        parsed_response,
        *(
            langchain(model, strategy)
            for model in (f"anthropic:{MODEL}", "openai:gpt-5")
            for strategy in (ToolStrategy, ProviderStrategy)
        ),
    ],
)
def test_structured_output_is_the_turn_or_else_the_least(scripted, ask):
    assert scripted(ask, GUAM.model_dump_json())[0] == GUAM
    assert scripted(ask)[0] == LEAST


def test_a_thread_that_the_server_would_hold_is_measured_whole(scripted):
    def ask():
        responses, tools = openai.OpenAI().responses, [{"type": "function", **FUNCTION}]
        first = responses.create(model="gpt-5", input=document("crew"), tools=tools)
        result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "A"}
        responses.create(model="gpt-5", input=[result], tools=tools, previous_response_id=first.id)

    [window] = scripted(ask, READ)[1].windows
    assert window.calls[1].context > window.calls[0].context > 400


def test_a_deep_agents_sub_agent(scripted):
    def ask():
        agent = create_deep_agent(f"anthropic:{MODEL}", tools=[read])
        return agent.invoke({"messages": MESSAGES})["messages"][-1].text

    task = tool_call("task", description="Find the route.", subagent_type="general-purpose")
    output, trace = scripted(ask, task, READ, "West.", "Written.")
    lead, worker = trace.windows
    assert (output, worker.parent, len(worker.calls)) == ("Written.", lead, 2)


def test_workers_that_overlap_each_get_a_whole_group_of_turns(scripted):
    both_reading, answers = threading.Barrier(2, timeout=10), {}

    def slow_read(topic):
        both_reading.wait()
        return document(topic)

    def work(brief):
        messages = loop(anthropic.Anthropic(), brief, {"read": slow_read})
        answers[messages[1]["content"][0]["input"]["topic"]] = answer(messages)

    def ask():
        workers = [threading.Thread(target=work, args=(brief,)) for brief in ("One.", "Two.")]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, workers))

    scripted(ask, READ, "West.", tool_call("read", topic="crew"), "Eighteen.")
    assert answers == {"route": "West.", "crew": "Eighteen."}


def test_each_choice_that_is_asked_for_is_given(scripted):
    def ask():
        return openai.OpenAI().chat.completions.create(model="gpt-5", messages=MESSAGES, n=3)

    assert [each.message.content for each in scripted(ask, "West.")[0].choices] == ["West."] * 3

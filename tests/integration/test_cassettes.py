"""Cassettes that vcrpy records from the SDKs, against what the scripted model reported."""

import gzip
import json

import anthropic
import openai
import pytest
import vcr

import pytest_context
from pytest_context.cli import main
from tests.support import replies
from tests.support.cloud_agents import bedrock_agent, gemini_agent, hide_credentials
from tests.support.model import Raw, error, tokens, tool_use

PAGE = "Calm sea, and no land in sight today. " * 100
SCHEMA = {"type": "object", "properties": {"page": {"type": "string"}}}
QUESTION = {"role": "user", "content": "When was land sighted?"}
KEY = "harbour-office-key"


def reads_once(body):
    return "In March." if "Calm sea" in json.dumps(body) else [tool_use("read", page="9")]


def on_messages(url, stream):
    client = anthropic.Anthropic(base_url=url, api_key=KEY, default_query={"key": KEY})
    tools = [{"name": "read", "input_schema": SCHEMA}]
    request = {"model": "claude-x", "max_tokens": 99, "tools": tools}

    def ask(messages):
        if not stream:
            return client.messages.create(**request, messages=messages)
        with client.messages.stream(**request, messages=messages) as events:
            return events.get_final_message()

    (call,) = ask([QUESTION]).content
    result = {"type": "tool_result", "tool_use_id": call.id, "content": PAGE}
    ask([QUESTION, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}])


def on_chat(url, stream):
    completions = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY).chat.completions
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}

    def ask(messages):
        reply = completions.create(model="gpt-4o", tools=tools, messages=messages, **options)
        if not stream:
            return reply.choices[0].message
        first, *_ = reply
        return first.choices[0].delta

    said = ask([QUESTION])
    result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": PAGE}
    ask([QUESTION, said.to_dict(), result])


def on_responses(url, stream):
    responses = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY).responses
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]

    def ask(**request):
        reply = responses.create(model="gpt-4o", tools=tools, stream=stream, **request)
        return [*reply][-1].response if stream else reply

    first = ask(input=[QUESTION])
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": PAGE}
    ask(input=[result], previous_response_id=first.id)


@pytest.fixture
def record(model, tmp_path):
    model.script = reads_once

    def record(agent, stream=False, serializer="yaml"):
        path = tmp_path / f"cassette.{serializer}"
        with vcr.use_cassette(path, serializer=serializer):
            agent(model.url, stream)
        return path

    return record


def assert_is_the_run(path, requests):
    (window,) = pytest_context.load(path).windows
    assert [call.context for call in window.calls] == list(map(tokens, requests))
    assert [call.source for call in window.calls] == ["reported", "reported"]
    assert list(window.calls[1].parts.tool_results_by_name) == ["read"]
    assert window.calls[1].reply.text == "In March."


@pytest.mark.parametrize(("stream", "serializer"), [(False, "json"), (True, "yaml")])
@pytest.mark.parametrize("agent", [on_messages, on_chat, on_responses])
def test_each_protocol(record, model, agent, stream, serializer):
    assert_is_the_run(record(agent, stream, serializer), model.requests)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("agent", [gemini_agent, bedrock_agent])
def test_gemini_and_converse(record, model, monkeypatch, tmp_path, agent, stream):
    hide_credentials(monkeypatch, tmp_path)
    for name in ("GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, KEY)
    counted = []
    model.script = lambda body: counted.append(tokens(body)) or reads_once(body)
    path = record(lambda url, _: agent(url, lambda page: PAGE, stream=stream))
    (window,) = pytest_context.load(path).windows
    assert [call.context for call in window.calls] == counted
    assert window.calls[1].parts.tool_results_by_name["read"] > 800
    assert (window.calls[1].source, window.calls[1].reply.text) == ("reported", "In March.")


def test_gzipped_replies(record, model):
    def gzipped(body):
        said = reads_once(body)
        blocks = (
            [{"type": "text", "text": said}] if isinstance(said, str) else [{"id": "c1", **said[0]}]
        )
        reply = json.dumps(replies.message("msg", body, blocks, tokens(body), 9)).encode()
        return Raw([gzip.compress(reply)], headers={"content-encoding": "gzip"})

    model.script = gzipped
    path = record(on_messages)
    assert "!!binary" in path.read_text()
    assert_is_the_run(path, model.requests)


def test_attempts_that_the_sdk_retried_are_no_calls(record, model):
    outages = [error(429, "Slow down"), error(529, "Overloaded")]
    model.script = lambda body: outages.pop() if outages else reads_once(body)
    assert_is_the_run(record(on_messages), model.requests[2:])


def test_an_audit_goes_red_and_shows_no_credential(record, capsys):
    path = str(record(on_messages))
    assert main(["audit", path, "--max-peak", "2000"]) == 0
    assert main(["audit", path, "--max-tool-results", "500", "--json"]) == 1
    assert main(["show", path, "--call", "2"]) == 0
    printed = "".join(capsys.readouterr())
    assert "`read` returned" in printed
    assert KEY not in printed


def test_real_calls_keep_their_counts(shared_data):
    lines = (shared_data / "anthropic_usage.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines[::5]]
    interactions = [
        {
            "request": {"method": "POST", "uri": "/v1/messages", "parsed_body": row["request"]},
            "response": {"status_code": 200, "content": row.get("sse") or row["response"]},
        }
        for row in rows
    ]
    calls = pytest_context.load({"interactions": interactions}).calls
    assert [call.context for call in calls] == [row["context_tokens"] for row in rows]

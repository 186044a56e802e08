"""The tests that wrote the files beside this one, against a scripted model. Never edit either."""

import os

import anthropic
import openai
import pytest

from pytest_context import tool_call

READ = {"name": "read", "description": "Read a page.", "input_schema": {"type": "object"}}
RULES = "You research one topic."
PIECES = ["Ahoy", " there", ",", " «", "señor", "»", "."]
HELLO = [{"role": "user", "content": "Hello"}]


def ask(messages, system=RULES, **request):
    with anthropic.Anthropic() as client:
        request |= {"system": system, "cache_control": {"type": "ephemeral"}}
        return client.messages.create(
            model="claude-sonnet-4-6", max_tokens=9, messages=messages, **request
        )


def research(topic):
    messages = [{"role": "user", "content": f"Research the {topic}."}]
    [use] = ask(messages, tools=[READ]).content
    record = f"The {topic} is known.\n" * 9
    result = {"type": "tool_result", "tool_use_id": use.id, "content": record}
    call = {"type": "tool_use", "id": use.id, "name": use.name, "input": use.input}
    messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return ask(messages, tools=[READ]).content[0].text


def test_workers(orchestrated_system):
    def team():
        return ask([{"role": "user", "content": f"Write up:\n{research('crew')}"}], "You write.")

    orchestrated_system(team).assert_no_regression()


def test_scripted(token_budget):
    token_budget.script(tool_call("read"), "It is known.")
    assert research("route") == "It is known."
    token_budget.assert_no_regression()


def test_streams(token_budget):
    request = {"model": "m", "max_tokens": 9, "system": RULES, "messages": HELLO}
    with anthropic.Anthropic() as client, client.messages.stream(**request) as stream:
        assert list(stream.text_stream) == PIECES
    with openai.OpenAI() as client:
        request = {"model": "m", "instructions": RULES * 4, "input": HELLO, "stream": True}
        events = list(client.responses.create(**request))
    assert [event.delta for event in events if event.type.endswith("delta")] == PIECES
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert events[-1].response.output_text == "".join(PIECES)
    assert events[-1].response.instructions == request["instructions"]
    token_budget.assert_no_regression()


def test_aws_frames(token_budget):
    session = pytest.importorskip("botocore.session").get_session()
    url = os.environ.get("ANTHROPIC_BASE_URL")
    client = session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url)
    messages = [{"role": "user", "content": [{"text": "Hello"}]}]
    reply = client.converse_stream(modelId="m", system=[{"text": RULES}], messages=messages)
    deltas = filter(None, (event.get("contentBlockDelta") for event in reply["stream"]))
    assert [each["delta"]["text"] for each in deltas] == PIECES
    token_budget.assert_no_regression()


@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True)
def test_cases(sweep):
    def echo(trial):
        text = "\n".join([trial.case, *(str(each)[:60] for each in trial.filler)])
        return ask([{"role": "user", "content": text}]).content[0].text

    cases = {"hail": "Ahoy", "halt": "Avast"}
    sweep(echo, cases=cases, score=lambda output, case: output == case).assert_no_regression()

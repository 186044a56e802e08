"""A replay carries on when the agent starts or stops streaming."""

import anthropic
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from pytest_context.capture.failures import ForcedStop
from tests.support import replies
from tests.support.agents import MODEL, document
from tests.support.loops import LOOPS, in_turn, tool
from tests.support.model import Raw, overflow, tool_use

ASK = [{"role": "user", "content": "Read the manual."}]
REQUEST = {"model": MODEL, "max_tokens": 99, "messages": ASK}
SAID = [{"type": "text", "text": "Let me look."}, {"id": "t1", **tool_use("read", topic="route")}]
THOUGHT = {"type": "thinking", "thinking": "The log may say.", "signature": "c2lnbmVk"}
REASONING = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "The log may say."}],
    "encrypted_content": "c2lnbmVk",
}
either_way = pytest.mark.parametrize("was_streamed", [False, True])


def figures(observation):
    return [(call.context, call.output_tokens) for call in observation.trace.calls]


@pytest.mark.parametrize("loop", LOOPS)
@either_way
def test_a_loop_keeps_its_replies_and_its_figures(loop, was_streamed, model, observe):
    def run(stream):
        return loop([tool("read")], lambda _, arguments: document(arguments["topic"]), stream)

    model.script = in_turn(SAID, "Done.")
    with observe("record") as recorded:
        run(was_streamed)
    with observe("replay") as seen:
        assert run(not was_streamed) == "Done."
    assert figures(seen) == figures(recorded)
    assert [call.source for call in seen.trace.calls] == ["projected"] * 2
    assert seen.scope.changes[0].endswith(f"{'no longer' if was_streamed else 'now'} streamed")


def test_thinking_and_citations_reach_the_sdk(model, client, observe):
    cited = {**SAID[0], "citations": [{"type": "char_location", "cited_text": "West."}]}
    model.script = in_turn([THOUGHT, {"type": "redacted_thinking", "data": "eA=="}, cited, SAID[1]])
    with observe("record"):
        whole = client.messages.create(**REQUEST)
    with observe("replay"), client.messages.stream(**REQUEST) as events:
        assert "".join(events.text_stream) == "Let me look."
        streamed = events.get_final_message()
    assert streamed.to_dict(exclude_none=True) == whole.to_dict(exclude_none=True)


def with_reasoning():
    body = replies.response("resp_1", {"model": "gpt-5"}, SAID, 41, 7)
    body["output"][1]["id"] = "fc_1"
    body["usage"]["total_tokens"] = 48
    return Raw({**body, "created_at": 0, "output": [REASONING, *body["output"]]})


@pytest.mark.parametrize(
    ("chat_model", "answer", "kept"),
    [
        (lambda: ChatAnthropic(model=MODEL), [THOUGHT, *SAID], ["log may say", "c2lnbmVk"]),
        (lambda: ChatOpenAI(model="gpt-4o", stream_usage=True), SAID, []),
        (
            lambda: ChatOpenAI(model="gpt-5", use_responses_api=True),
            with_reasoning(),
            ["log may say", "c2lnbmVk"],
        ),
    ],
    ids=["messages", "chat", "responses"],
)
def test_langchain_reads_an_unfolded_reply(chat_model, answer, kept, model, observe):
    model.script = in_turn(answer)
    with observe("record"):
        whole = chat_model().bind_tools([tool("read")]).invoke("Go.")
    with observe("replay"):
        first, *rest = chat_model().bind_tools([tool("read")]).stream("Go.")
    streamed = sum(rest, first)
    assert (streamed.text, streamed.tool_calls) == (whole.text, whole.tool_calls)
    assert streamed.usage_metadata["total_tokens"] == whole.usage_metadata["total_tokens"]
    assert [str(streamed.content).count(text) for text in kept] == [1] * len(kept)


@pytest.mark.parametrize("was", [{}, {"stream": True, "stream_options": {"include_usage": True}}])
@pytest.mark.parametrize("secret", ["", " The key is scripted-openai-key"])
def test_usage_that_is_not_asked_for_is_measured_and_not_sent(was, secret, model, observe):
    model.script = in_turn("West.")
    request = {"model": "gpt-5", "messages": [{"role": "user", "content": f"Where?{secret}"}]}
    with openai.OpenAI() as client:
        with observe("record") as recorded:
            list(client.chat.completions.create(**request, **was))
        with observe("replay") as seen:
            chunks = list(client.chat.completions.create(**request, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "West."
    assert figures(seen) == figures(recorded)


def test_a_stream_without_usage_folds_into_a_whole_completion(model, observe):
    model.script = in_turn(SAID)
    with openai.OpenAI() as client:
        with observe("record") as recorded:
            list(client.chat.completions.create(model="gpt-5", messages=ASK, stream=True))
        with observe("replay") as seen:
            reply = client.chat.completions.create(model="gpt-5", messages=ASK)
    assert (reply.model, reply.choices[0].finish_reason) == ("gpt-5", "tool_calls")
    assert reply.usage.total_tokens == 0
    assert figures(seen) == figures(recorded)


@either_way
def test_bedrock(was_streamed, model, observe):
    lines = replies.message("id", {"stream": True}, SAID, 41, 7).splitlines()
    frames = [replies.aws_frame(line[6:]) for line in lines if line.startswith("data: ")]
    framed = Raw(frames, content_type="application/vnd.amazon.eventstream")
    model.script = in_turn(framed if was_streamed else Raw(replies.message("id", {}, SAID, 41, 7)))
    client = anthropic.AnthropicBedrock(api_key="token", aws_region="us-east-1", base_url=model.url)

    def create(stream):
        request = {**REQUEST, "model": f"us.anthropic.{MODEL}-v1:0"}
        if not stream:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()

    with observe("record"):
        create(was_streamed)
    with observe("replay") as seen:
        assert [b.to_dict(exclude_none=True) for b in create(not was_streamed).content] == SAID
    assert figures(seen) == [(41, 7)]


@pytest.mark.parametrize(
    ("was_streamed", "answer"),
    [
        (False, overflow()),
        (True, overflow()),
        (True, Raw(replies.sse([overflow().body]), content_type="text/event-stream")),
    ],
)
def test_an_error_stays_an_error(was_streamed, answer, model, client, observe):
    model.script = in_turn(answer)
    for mode, stream in (("record", was_streamed), ("replay", not was_streamed)):
        with observe(mode) as seen, pytest.raises(anthropic.APIStatusError, match="too long"):
            list(client.messages.create(**REQUEST, stream=stream))
        assert seen.scope.failures.overflowed


def test_a_stream_that_was_abandoned_is_not_passed_off_as_whole(model, client, observe):
    events = replies.message("id", {"stream": True}, SAID, 41, 7).split("\n\n")
    chunks = [f"{event}\n\n".encode() for event in events]
    model.script = in_turn(Raw(chunks, content_type="text/event-stream"))
    with observe("record"), client.messages.create(**REQUEST, stream=True) as stream:
        next(stream)
    with observe("replay"), pytest.raises(ForcedStop, match="was not read to the end"):
        client.messages.create(**REQUEST)

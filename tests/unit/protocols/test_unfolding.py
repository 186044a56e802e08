"""A body that is unfolded into a stream, and folded again, says what it said."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.openai_chat import CHAT
from pytest_context.protocols.openai_responses import RESPONSES
from pytest_context.protocols.responses import read_reply, response_to, whole_body

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
texts, words, counts = st.text(), st.text(min_size=1), st.integers(1, 10**6)
arguments = st.dictionaries(texts, texts | counts | st.none() | st.lists(texts), max_size=3)


def shape(optional=None, **fields):
    def strategy(value):
        return value if isinstance(value, st.SearchStrategy) else st.just(value)

    return st.fixed_dictionaries({k: strategy(v) for k, v in fields.items()}, optional=optional)


def some(*shapes, least=0):
    return st.lists(st.one_of(shapes), min_size=least, max_size=4)


function = {"name": words, "arguments": arguments.map(json.dumps)}
messages = shape(
    id=words,
    role="assistant",
    stop_reason=st.sampled_from(["end_turn", "tool_use", "max_tokens"]),
    usage=shape({"cache_read_input_tokens": counts}, input_tokens=counts, output_tokens=counts),
    content=some(
        shape({"citations": some(shape(cited_text=words), least=1)}, type="text", text=texts),
        shape(type="thinking", thinking=texts, signature=texts),
        shape(type="redacted_thinking", data=words),
        shape(type=st.sampled_from(["tool_use", "server_tool_use"]), name=words, input=arguments),
        shape(type="web_search_tool_result", tool_use_id=words, content=some(shape(title=texts))),
        shape(type="compaction", content=words),
    ),
)
chat_calls = some(shape(id=words, type="function", function=shape(**function)), least=1)
chat_message = shape(
    {"tool_calls": chat_calls, "refusal": words, "reasoning_content": words},
    role="assistant",
    content=st.none() | texts,
)
completions = shape(
    id=words,
    object="chat.completion",
    model=words,
    usage=shape(prompt_tokens=counts, completion_tokens=counts),
    choices=shape(index=0, finish_reason=words, message=chat_message).map(lambda one: [one]),
)
responses = shape(
    id=words,
    status=st.sampled_from(["completed", "incomplete"]),
    usage=shape(input_tokens=counts, output_tokens=counts),
    output=some(
        shape(
            type="message", role="assistant", content=some(shape(type="output_text", text=texts))
        ),
        shape(type="reasoning", summary=some(shape(type="summary_text", text=texts))),
        shape(type="function_call", call_id=words, **function),
        shape(type="web_search_call", id=words),
    ),
)


@pytest.mark.parametrize(
    ("protocol", "bodies", "asked"),
    [
        (MESSAGES, messages, STREAMED),
        (MESSAGES, messages, {**STREAMED, "anthropic_version": "bedrock-2023-05-31"}),
        (CHAT, completions, STREAMED),
        (RESPONSES, responses, STREAMED),
    ],
    ids=["messages", "bedrock", "chat", "responses"],
)
@given(data=st.data())
def test_folding_undoes_unfolding(protocol, bodies, asked, data):
    body = data.draw(bodies)
    stream = response_to(asked, protocol, body)
    reply = read_reply(protocol, stream)
    assert stream.streamed
    assert reply.complete
    assert (reply.message, reply.usage) == protocol.read_response(body)
    assert whole_body(protocol, stream) == body


@pytest.mark.parametrize(
    ("asked", "is_aws"),
    [
        ({"anthropic_version": "2023-06-01", "model": "us.anthropic.claude-sonnet-4-6"}, True),
        ({"anthropic_version": "2023-06-01", "model": "arn:aws:bedrock:r:1:profile/x"}, True),
        ({"anthropic_version": "2023-06-01", "model": "claude-sonnet-4-6"}, False),
        ({"model": "anthropic.claude-sonnet-4-6"}, False),
    ],
)
def test_only_bedrocks_own_api_gets_its_frames(asked, is_aws):
    stream = response_to({**asked, "stream": True}, MESSAGES, {"content": []})
    assert ("amazon" in stream.content_type) == is_aws

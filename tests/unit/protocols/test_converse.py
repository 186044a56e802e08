import base64
import json

import pytest
from botocore.eventstream import EventStreamBuffer

from pytest_context.content import Breakpoint
from pytest_context.protocols.anthropic import PromptReader
from pytest_context.protocols.converse import CONVERSE
from pytest_context.protocols.credentials import credentials_in
from pytest_context.protocols.event_streams import ends_with_whole_event
from pytest_context.protocols.responses import Response, read_reply, response_to, whole_body
from pytest_context.protocols.rewriting import rewrite_response
from pytest_context.protocols.wire import AWS_EVENTS, Draft, ToolCall
from tests.support import replies
from tests.support.sample_requests import SAMPLES, SCHEMA

USAGE = {"inputTokens": 5, "outputTokens": 7, "totalTokens": 12}
BLOCKS = [
    {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}},
    {"reasoningContent": {"redactedContent": "c2ln"}},
    {"text": "Aye."},
    {"citationsContent": {"content": [{"text": "West."}], "citations": [{"title": "Log"}]}},
    {"toolUse": {"toolUseId": "s", "name": "search", "type": "server_tool_use", "input": {}}},
    {"toolResult": {"toolUseId": "s", "type": "search_result", "content": [{"text": "Far."}]}},
    {"image": {"format": "png", "source": {"bytes": "AAAA"}}},
    {"toolUse": {"toolUseId": "a", "name": "read", "input": {"page": "é"}}},
]


def read(body):
    return PromptReader().read(CONVERSE.to_messages_request(body))


def answer(content, **fields):
    message = {"role": "assistant", "content": content}
    return {"output": {"message": message}, "stopReason": "tool_use", "usage": USAGE, **fields}


def test_a_body_is_unfolded_into_frames_that_botocore_reads_and_folds_back():
    response, buffer = response_to({"stream": True}, CONVERSE, answer(BLOCKS)), EventStreamBuffer()
    buffer.add_data(response.content)
    kinds = [frame.headers[":event-type"] for frame in buffer]
    assert (kinds[0], *kinds[-2:]) == ("messageStart", "messageStop", "metadata")
    assert whole_body(CONVERSE, response) == answer(BLOCKS)
    calls = read_reply(CONVERSE, response).message.tool_calls
    assert [(call.tool, call.on_server) for call in calls] == [("search", True), ("read", False)]


def test_a_stream_that_is_cut_anywhere_ends_with_a_whole_event_only_between_frames():
    frames = replies.converse("1", {"stream": True}, [{"type": "text", "text": "Aye."}], 5, 7)
    raw = b"".join(frames)
    whole = [n for n in range(1, len(raw) + 1) if ends_with_whole_event(AWS_EVENTS, raw[:n])]
    assert whole == [len(b"".join(frames[:n])) for n in range(1, len(frames) + 1)]


def test_a_text_is_rewritten_across_frames():
    blocks = [{"type": "text", "text": "a secret"}, {"type": "text", "text": "Aye."}]
    raw = b"".join(replies.converse("1", {"stream": True}, blocks, 5, 7))
    change = lambda text, _: text.replace("secret", "longer word")  # noqa: E731
    reply = read_reply(CONVERSE, rewrite_response(Response(200, AWS_EVENTS, raw), change))
    assert [block.text for block in reply.message.blocks] == ["a longer word", "Aye."]


def test_a_cache_point_marks_what_stands_before_it():
    point, body = {"cachePoint": {"type": "default", "ttl": "1h"}}, SAMPLES["converse"][1]
    sent = json.dumps(body)
    prompt = read(
        {**body, "messages": [*body["messages"][:1], {"role": "user", "content": [point]}]}
    )
    assert prompt.caching.breakpoints == (
        Breakpoint("tools", 1),
        Breakpoint("system", 1),
        Breakpoint("messages", 1, 3, "1h"),
    )
    assert json.dumps(body) == sent


def test_claudes_own_settings_a_forced_tool_and_a_schema_are_translated():
    native = {"thinking": {"type": "adaptive"}, "tools": [{"type": "bash_2025", "name": "bash"}]}
    prompt = read(
        {
            "toolConfig": {"toolChoice": {"tool": {"name": "bash"}}},
            "outputConfig": SAMPLES["converse"][1]["outputConfig"],
            "additionalModelRequestFields": native,
            "guardrailConfig": {"guardrailIdentifier": "g1"},
        }
    )
    assert prompt.settings["tool_choice"] == {"type": "tool", "name": "bash"}
    assert prompt.settings["output_config"]["format"]["schema"] == SCHEMA
    assert (prompt.settings["thinking"], prompt.tools[0].name) == (native["thinking"], "bash")
    assert prompt.extra == ""


def test_a_text_document_is_read():
    document = {"format": "csv", "source": {"bytes": base64.b64encode(b"a,b").decode()}}
    assert read({"messages": [{"content": [{"document": document}]}]}).texts() == ["a,b"]


def test_the_context_includes_what_was_cached():
    cached = {"cacheReadInputTokens": 100, "cacheWriteInputTokens": 30}
    details = [{"ttl": "1h", "inputTokens": 20}, {"ttl": "5m", "inputTokens": 10}]
    _, usage = CONVERSE.read_response(
        answer([], usage={**USAGE, **cached, "cacheDetails": details})
    )
    [charge] = usage.charges
    assert (usage.context, charge.cache_read, charge.cache_write_long) == (135, 100, 20)


def test_a_full_window_is_an_overflow():
    body = answer([], stopReason="model_context_window_exceeded")
    assert read_reply(CONVERSE, response_to({}, CONVERSE, body)).overflowed


def test_the_credential_of_a_signed_request_is_its_key():
    header = "AWS4-HMAC-SHA256 Credential=the-id-of-an-access-key/20260101/r/bedrock, Signature=1"
    assert credentials_in({"authorization": header}) == ("the-id-of-an-access-key",)


@pytest.mark.parametrize("stream", [False, True])
def test_a_draft_is_read_back(stream):
    body = CONVERSE.write_reply(Draft("1", "Aye.", {"a": ToolCall("read", {})}, 7, 3), {})
    reply = read_reply(CONVERSE, response_to({"stream": stream}, CONVERSE, body))
    assert [(b.text, b.call_id) for b in reply.message.blocks] == [("Aye.", ""), ("{}", "a")]
    assert (reply.complete, reply.usage.context, reply.usage.output_tokens) == (True, 7, 3)

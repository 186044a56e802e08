import json

import pytest

from pytest_context.protocols.responses import Response, mentions_overflow, read_reply
from pytest_context.protocols.unmeasured import is_model_request, is_model_socket

CHAT = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1beta/models/gemini-2.5-flash:generateContent", {}),
        ("/v1/projects/p/locations/l/publishers/google/models/m:streamGenerateContent", {}),
        ("/v1/projects/p/locations/l/publishers/mistralai/models/m:rawPredict", {}),
        ("/v1beta/interactions", {"model": "m", "input": "Hello"}),
        ("/model/amazon.nova-pro-v1%3A0/converse", {}),
        ("/model/arn:aws:bedrock:r:1:inference-profile/us.m/converse-stream", {}),
        ("/model/meta.llama3/invoke", {"prompt": "Hello"}),
        ("/agents/A/agentAliases/B/sessions/C/text", {}),
        ("/endpoints/mine/invocations", {"messages": CHAT}),
        ("/v1/messages/batches", {}),
        ("/v1/batches", {"input_file_id": "f", "completion_window": "24h", "endpoint": "/v1/x"}),
        ("/v1/threads/thread_1/runs", {}),
        ("/v1/sessions/sesn_1/events", {}),
        ("/v1/completions", {"model": "m", "prompt": "Hello"}),
        ("/api/chat", {"model": "m", "messages": CHAT}),
        ("/api/generate", {"model": "m", "prompt": "Hello"}),
        ("/completion", {"prompt": "Hello"}),
        ("/generate", {"inputs": "Hello", "parameters": {}}),
        ("/generate", {"text": "Hello", "sampling_params": {}}),
        ("/v1/chat", {"model": "m", "message": "Hello"}),
        ("/our/gateway", {"model": "m", "messages": CHAT}),
        ("/v1/projects/embedded-help/locations/l/publishers/google/models/m:generateContent", {}),
        ("/endpoints/moderation-bot/invocations", {"messages": CHAT}),
        ("/endpoints/mine/invocations", {"inputs": "Hello", "parameters": {"max_new_tokens": 9}}),
        ("/generate", {"prompt": "Hello", "max_tokens": 9}),
        ("/v1/models/o/m/predictions", {"input": {"prompt": "Hello", "max_tokens": 9}}),
        ("/client/v4/accounts/a/ai/run/@cf/o/m", {"messages": CHAT}),
        ("/ml/v1/text/generation", {}),
        ("/api/v1/services/aigc/text-generation/generation", {}),
    ],
)
def test_a_model_request_is_recognised(path, body):
    assert is_model_request(path, json.dumps(body).encode())


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/chat", {"messages": CHAT}),
        ("/queue", {"model": "van", "messages": [{"to": "depot"}]}),
        ("/api/embeddings", {"model": "m", "prompt": "Hello"}),
        ("/model/amazon.titan-embed-text-v2%3A0/invoke", {"inputText": "Hello"}),
        ("/v1/batches", {"input_file_id": "f", "completion_window": "1h", "endpoint": "/embed"}),
        ("/tokenize", {"model": "m", "messages": CHAT}),
        ("/v1/images/generations", {"model": "m", "prompt": "A ship"}),
        ("/reports/generate", {"month": 3}),
        ("/api/audit-log", {"model": "m", "messages": CHAT}),
        ("/conversations", {"model": "m", "messages": CHAT, "usage": {"input_tokens": 9}}),
        ("/search", {"query": "ships", "max_tokens": 9}),
        ("/v1/sessions/17/events", {}),
        ("/generate", ["inputs", "parameters"]),
    ],
)
def test_another_request_is_left_alone(path, body):
    assert not is_model_request(path, json.dumps(body).encode())


@pytest.mark.parametrize("content", [b'\xff"messages"', b'"messages"' + b"[" * 100_000])
def test_a_body_that_is_not_json_is_left_alone(content):
    assert not is_model_request("/generate", content)


def test_a_socket_is_known_by_its_path():
    gemini = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
    assert all(map(is_model_socket, ["/v1/responses", "/openai/v1/realtime", gemini]))
    assert not any(map(is_model_socket, ["/devtools/page/1", "/realtime/v1/websocket"]))


@pytest.mark.parametrize(
    "message",
    [
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "The input token count is 9000 but model only supports up to 8192.",
        "Input is too long for requested model.",
        "Too many input tokens. Max input tokens: 8192, request input token count: 9000",
        "prompt tokens (9000) exceed model maximum (8192)",
        "`inputs` tokens + `max_new_tokens` must be <= 8192.",
        "`inputs` must have less than 8192 tokens. Given: 9000",
        "Current length is 9000 while limit is 8192",
        "the input length exceeds the context length",
        "413 Request Entity Too Large",
    ],
)
def test_an_overflow_is_known_in_each_servers_words(message):
    escaped = json.dumps({"error": message}).replace("'", "\\u0027").encode()
    assert read_reply(None, Response(422, "application/json", escaped)).overflowed
    assert mentions_overflow(repr([message, '"']))


@pytest.mark.parametrize(
    "message",
    ["Too many tokens, please wait before trying again.", "max_tokens: 9000 > 8192", "Bad role"],
)
def test_another_refusal_is_no_overflow(message):
    assert not mentions_overflow(message)

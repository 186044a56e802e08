"""Model calls that pass by the httpx transport, or speak a protocol that is not read."""

import asyncio
import gzip
import json
import socket
import threading
import urllib.request
from contextlib import suppress

import aiohttp
import anthropic
import boto3
import httpx
import openai
import pytest
import requests
import websocket
from google import genai
from langchain_ollama import ChatOllama
from websockets.sync.server import serve

from pytest_context import MissingRecording, excluded
from pytest_context.capture.failures import ForcedStop
from tests.support.agents import ask
from tests.support.model import Raw, error

CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
AWS = {"region_name": "us-east-1", "aws_access_key_id": "a", "aws_secret_access_key": "b"}
OLLAMA_REPLY = {
    "model": "m",
    "message": {"role": "assistant", "content": "Hi"},
    "done": True,
    "prompt_eval_count": 31,
    "eval_count": 2,
}


def with_urllib(url):
    urllib.request.urlopen(f"{url}/v1/messages", json.dumps(CHAT).encode()).close()


def with_botocore(url):
    bedrock = boto3.client("bedrock-runtime", endpoint_url=url, **AWS)
    bedrock.invoke_model(modelId="m", body=json.dumps({"messages": CHAT["messages"]}))


def with_aiohttp(url):
    async def post():
        async with aiohttp.ClientSession(url) as session:
            (await session.post("/v1/responses", json={"model": "m", "input": "Hi"})).close()

    asyncio.run(post())


def with_an_aiohttp_payload(url):
    async def post():
        async with aiohttp.ClientSession(url) as session:
            (await session.post("/api/chat", data=aiohttp.JsonPayload(CHAT))).close()

    asyncio.run(post())


def with_ollama(url):
    httpx.post(f"{url}/api/generate", json={"model": "m", "prompt": "Hello"})


def with_gemini_on_its_own_session(url):
    async def post():
        async with aiohttp.ClientSession() as session:
            options = {"base_url": url, "api_version": "v1", "aiohttp_client": session}
            async with genai.Client(api_key="key", http_options=options).aio as client:
                await client.models.generate_content(model="m", contents="Hello")

    asyncio.run(post())


def with_a_batch(url):
    request = {"custom_id": "a", "params": {**CHAT, "max_tokens": 9}}
    anthropic.Anthropic(base_url=url).messages.batches.create(requests=[request])


def with_a_compressed_body(url):
    body = gzip.compress(json.dumps(CHAT).encode())
    httpx.post(f"{url}/v1/messages", content=body, headers={"content-encoding": "gzip"})


CALLERS = {
    with_urllib: "POST /v1/messages through http.client",
    lambda url: requests.post(f"{url}/v1/chat/completions", json=CHAT): (
        "POST /v1/chat/completions through urllib3"
    ),
    with_botocore: "POST /model/m/invoke",
    with_aiohttp: "POST /v1/responses through aiohttp",
    with_an_aiohttp_payload: "POST /api/chat through aiohttp",
    lambda url: requests.post(f"{url}/v1/responses/", json={"model": "m", "input": "Hi"}): (
        "POST /v1/responses/ through urllib3"
    ),
    with_ollama: "POST /api/generate",
    with_gemini_on_its_own_session: "POST /v1/models/m:generateContent through aiohttp",
    with_a_batch: "POST /v1/messages/batches",
    with_a_compressed_body: "POST /v1/messages",
}


def openai_socket(url):
    with openai.OpenAI(websocket_base_url=f"{url}/v1").responses.connect():
        pass


def async_openai_socket(url):
    async def connect():
        async with openai.AsyncOpenAI(websocket_base_url=f"{url}/v1").responses.connect():
            pass

    asyncio.run(connect())


def aiohttp_socket(url):
    async def connect():
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{url}/v1/responses"):
            pass

    asyncio.run(connect())


SOCKETS = [
    openai_socket,
    async_openai_socket,
    aiohttp_socket,
    lambda url: websocket.create_connection(f"{url}/v1/responses").close(),
]


@pytest.fixture
def provider(model, monkeypatch):
    """The scripted model, which here answers any path with an empty object."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    model.script = lambda body: Raw({})
    return model


@pytest.fixture
def dead_port():
    """A port of ours on which nothing listens, as if there were no network."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def assert_incomplete(seen, request):
    expected = f"the trace is incomplete: 1 model call could not be measured: {request}"
    assert seen.gap(loaded_calls=0).headline == expected
    assert seen.spend.unmeasured_calls == 1


def assert_refused(observe, call):
    with observe("replay") as seen, pytest.raises(ForcedStop):
        call()
    assert isinstance(seen.scope.failures.halted, MissingRecording)
    assert "cannot be replayed: it calls a model with" in str(seen.scope.failures.halted)


@pytest.mark.parametrize("call", CALLERS, ids=CALLERS.values())
def test_a_call_is_noticed_live_and_refused_in_a_replay(call, provider, observe, dead_port):
    with observe("record") as seen:
        call(provider.url)
    assert len(provider.requests) == 1
    assert_incomplete(seen, CALLERS[call])
    assert_refused(observe, lambda: call(f"http://127.0.0.1:{dead_port}"))


@pytest.mark.parametrize("connect", SOCKETS)
def test_a_websocket_is_noticed_live_and_refused_in_a_replay(connect, model, observe, dead_port):
    with serve(list, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with observe() as seen:
            connect(f"ws://127.0.0.1:{server.socket.getsockname()[1]}")
    assert_incomplete(seen, "a websocket to /v1/responses")
    assert_refused(observe, lambda: connect(f"ws://127.0.0.1:{dead_port}"))


def test_a_tools_own_requests_go_through_a_replay(provider, observe):
    with observe("replay") as seen:
        requests.post(f"{provider.url}/v1/messages", json={"to": "harbour", "text": "Hello"})
        requests.post(f"{provider.url}/sms/v1/messages", json={"messages": [{"to": "harbour"}]})
        requests.post(f"{provider.url}/survey/responses", json={"prompt": "Well?", "stars": 4})
        urllib.request.urlopen(f"{provider.url}/search", b'{"query": "messages"}').close()
        httpx.post(f"{provider.url}/api/chat", json={"messages": CHAT["messages"]})
    assert (len(provider.requests), seen.gap(loaded_calls=0)) == (5, None)


def test_an_application_in_this_process_is_not_taken_for_a_model(client, observe):
    def application(environ, start_response):
        start_response("200 OK", [])
        return [ask(client, "Hello").encode()]

    with observe() as seen:
        httpx.Client(transport=httpx.WSGITransport(application)).post("http://app/chat", json=CHAT)
    assert (len(seen.trace.calls), seen.gap(loaded_calls=0)) == (1, None)


def test_httpx_on_top_of_another_client_is_measured_once(model, observe):
    class OnRequests(httpx.BaseTransport):
        def handle_request(self, request):
            answer = requests.post(str(request.url), data=request.content)
            return httpx.Response(200, content=answer.content)

    with observe() as seen:
        httpx.Client(transport=OnRequests()).post(f"{model.url}/v1/messages", json=CHAT)
    assert (len(seen.trace.calls), seen.gap(loaded_calls=0)) == (1, None)


def test_a_loaded_transcript_stands_for_as_many_calls_as_it_has(provider, observe):
    with observe() as seen:
        with_urllib(provider.url)
        with_urllib(provider.url)
    assert (bool(seen.gap(loaded_calls=1)), bool(seen.gap(loaded_calls=2))) == (True, False)


def test_langchain_measures_another_protocol_as_live_and_a_replay_refuses_it(model, observe):
    model.script = lambda body: Raw(OLLAMA_REPLY)
    ollama = ChatOllama(model="m", base_url=model.url)
    with observe("record") as seen:
        ollama.invoke("Hello")
    assert (seen.trace.peak, seen.spend.tokens, seen.scope.origins) == (31, 33, {"live"})
    assert (seen.gap(loaded_calls=0), seen.spend.unmeasured_calls) == (None, 0)
    assert_refused(observe, lambda: ollama.invoke("Hello"))
    assert len(model.requests) == 1


def test_langchain_counts_a_refused_request_on_another_protocol(model, observe):
    model.script = lambda body: error(400, "No")
    with observe() as seen, suppress(Exception):
        ChatOllama(model="m", base_url=model.url).invoke("word " * 3_000)
    assert (seen.trace.peak > 2_900, seen.spend.tokens) == (True, 0)


def test_an_excluded_call_on_another_protocol_is_recorded_and_is_no_gap(provider, observe):
    for mode in ("record", "replay"):
        with observe(mode) as seen, excluded():
            with_ollama(provider.url)
        assert (seen.gap(loaded_calls=0), seen.spend.unmeasured_calls) == (None, mode == "record")
    assert len(provider.requests) == 1

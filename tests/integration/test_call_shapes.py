"""Every way of making a call is counted once, and replays to the same result."""

import asyncio
import gzip
import json
import threading

import anthropic
import httpx
import httpx2
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI

from pytest_context.trace import exchange_of
from tests.support import replies
from tests.support.agents import MODEL, ask, document, reads
from tests.support.model import Raw, error, tokens, tool_use
from tests.support.replies import aws_frame

MESSAGES = [{"role": "user", "content": "Name the ship."}]
REQUEST = {"model": MODEL, "max_tokens": 50, "messages": MESSAGES}
CHAT = {"model": "gpt-5", "messages": MESSAGES}
HELLO = [{"type": "text", "text": "Hello there"}]


def anthropic_stream():
    with anthropic.Anthropic().messages.stream(**REQUEST) as stream:
        return "".join(stream.text_stream)


async def anthropic_async():
    async with anthropic.AsyncAnthropic() as client:
        return (await client.messages.create(**REQUEST)).content[0].text


async def anthropic_async_stream():
    async with anthropic.AsyncAnthropic() as client, client.messages.stream(**REQUEST) as stream:
        return await stream.get_final_text()


async def openai_async():
    async with openai.AsyncOpenAI() as client:
        return (await client.chat.completions.create(**CHAT)).choices[0].message.content


def openai_stream(**options):
    chunks = openai.OpenAI().chat.completions.create(**CHAT, stream=True, **options)
    return [chunk.to_dict() for chunk in chunks]


STYLES = {
    "create": lambda: anthropic.Anthropic().messages.create(**REQUEST).to_dict(),
    "beta": lambda: anthropic.Anthropic().beta.messages.create(**REQUEST).to_dict(),
    "events": lambda: [
        e.type for e in anthropic.Anthropic().messages.create(**REQUEST, stream=True)
    ],
    "stream": anthropic_stream,
    "async": lambda: asyncio.run(anthropic_async()),
    "async stream": lambda: asyncio.run(anthropic_async_stream()),
    "chat": lambda: openai.OpenAI().chat.completions.create(**CHAT).to_dict(),
    "chat async": lambda: asyncio.run(openai_async()),
    "chat stream": lambda: openai_stream(stream_options={"include_usage": True}),
    "responses": lambda: openai.OpenAI().responses.create(model="gpt-5", input="Hi").output_text,
    "responses stream": lambda: [
        event.type
        for event in openai.OpenAI().responses.create(model="gpt-5", input="Hi", stream=True)
    ],
    "ChatAnthropic": lambda: ChatAnthropic(model=MODEL).invoke("Hi").text,
    "ChatAnthropic async": lambda: asyncio.run(ChatAnthropic(model=MODEL).ainvoke("Hi")).text,
    "ChatAnthropic stream": lambda: [c.text for c in ChatAnthropic(model=MODEL).stream("Hi")],
    "ChatOpenAI": lambda: ChatOpenAI(model="gpt-5").invoke("Hi").text,
}


@pytest.mark.parametrize("style", STYLES)
def test_a_call_is_counted_once_and_replays(style, model, round_trip):
    model.script = lambda body: HELLO
    [call] = round_trip(STYLES[style]).calls
    assert (call.context, call.source) == (tokens(model.requests[0]), "reported")
    assert call.output_tokens == len(json.dumps(HELLO)) // 4
    assert exchange_of(call).reply.text == "Hello there"


@pytest.mark.parametrize("style", STYLES)
def test_observation_changes_nothing_that_is_sent_or_received(style, model, observe):
    reply = replies.message, replies.chat_completion, replies.response
    model.script = lambda body: Raw(
        reply[("max_tokens" not in body) + ("input" in body)]("id", body, HELLO, 5, 5),
        content_type="text/event-stream" if body.get("stream") else "application/json",
    )
    unobserved = STYLES[style]()
    with observe("record"):
        assert STYLES[style]() == unobserved
    assert model.requests[0] == model.requests[1]


def test_the_seam_exists_in_both_http_libraries():
    for library in (httpx, httpx2):
        assert callable(library.Client._transport_for_url)
        assert callable(library.AsyncClient._transport_for_url)


def test_plain_httpx_is_observed_and_other_traffic_is_not(model, round_trip):
    url = f"{model.url}/v1/messages"
    assert len(round_trip(lambda: httpx.post(url, json=REQUEST).json()).calls) == 1


def test_another_service_on_the_same_path_is_left_alone(model, observe):
    model.script = lambda body: Raw({"sent": True})
    with observe("replay") as seen:
        assert httpx.post(f"{model.url}/v1/messages", json={"to": "ops"}).json() == {"sent": True}
    assert seen.trace.calls == []


def test_a_stream_without_usage_is_estimated(model, round_trip):
    [call] = round_trip(openai_stream).calls
    assert call.source == "estimated"
    assert min(call.context, call.output_tokens) > 0


def test_a_stream_is_not_held_back(model, client, observe):
    first, rest = replies.message("id", {"stream": True}, HELLO, 9, 3).split("\n\n", 1)
    received = threading.Event()
    waited = []

    def chunks():
        yield f"{first}\n\n".encode()
        waited.append(received.wait(5))
        yield rest.encode()

    model.script = lambda body: Raw(chunks(), content_type="text/event-stream")
    with observe("record"):
        for _ in client.messages.create(**REQUEST, stream=True):
            received.set()
    assert waited == [True]


@pytest.mark.parametrize("closed", [True, False])
def test_an_abandoned_stream_keeps_its_input(closed, model, round_trip):
    events = replies.message("id", {"stream": True}, HELLO, 900, 30).encode().split(b"\n\n")
    model.script = lambda body: Raw((e + b"\n\n" for e in events), content_type="text/event-stream")
    kept = []

    def peek():
        kept.append(anthropic.Anthropic().messages.create(**REQUEST, stream=True))
        kind = next(iter(kept[-1])).type
        if closed:
            kept[-1].close()
        return kind

    [call] = round_trip(peek).calls
    assert call.context == 900


def test_retries_are_one_call(model, round_trip):
    answers = iter([error(529, "Overloaded"), error(429, "Slow down"), "Victoria"])
    model.script = lambda body: next(answers)
    trace = round_trip(lambda: ask(anthropic.Anthropic(), "Name the ship."))
    assert (len(model.requests), len(trace.calls), len(trace.windows)) == (3, 1, 1)


def test_a_compressed_response_is_read(model, round_trip):
    body = gzip.compress(json.dumps(replies.message("id", {}, HELLO, 77, 3)).encode())
    model.script = lambda _: Raw([body[:20], body[20:]], headers={"content-encoding": "gzip"})
    assert round_trip(STYLES["create"]).peak == 77


def test_the_agents_own_token_count_replays_and_is_no_turn(model, round_trip):
    def count():
        return anthropic.Anthropic().messages.count_tokens(model=MODEL, messages=MESSAGES).to_dict()

    assert round_trip(count).calls == []


def run_tools(**options):
    @anthropic.beta_tool
    def read(topic: str) -> str:
        """Read about a topic."""
        return document(topic)

    messages = anthropic.Anthropic().beta.messages
    runner = messages.tool_runner(**REQUEST, system="Be brief.", tools=[read], **options)
    return runner.until_done().content[0].text


@pytest.mark.parametrize("stream", [False, True])
def test_a_server_held_thread_is_measured_whole(stream, model, round_trip):
    model.script = reads(3)
    [window] = round_trip(lambda: run_tools(stream=stream)).windows
    assert "tools" not in model.requests[-1]
    assert len(window.calls) == 4
    assert len({call.parts.fixed for call in window.calls}) == 1
    last = window.calls[-1].parts
    assert last.tool_results_by_name["read"] > 0.8 * last.total


def test_previous_response_id_is_measured_whole(model, round_trip):
    answers = iter([[tool_use("read", topic="route")], "Done."])
    model.script = lambda body: next(answers)
    common = {"model": "gpt-5", "tools": [{"type": "function", "name": "read", "parameters": {}}]}

    def converse():
        responses = openai.OpenAI().responses
        first = responses.create(**common, instructions="Be brief.", input="Read the route.")
        result = {
            "type": "function_call_output",
            "call_id": first.output[0].call_id,
            "output": "Far",
        }
        return responses.create(**common, previous_response_id=first.id, input=[result]).output_text

    [window] = round_trip(converse).windows
    prompt = exchange_of(window.calls[1]).prompt
    assert [block.kind for block in prompt.history.blocks()] == ["text", "tool_call", "tool_result"]
    assert prompt.system == ()
    assert list(window.calls[1].parts.tool_results_by_name) == ["read"]


def test_vertex_has_its_model_in_the_url(model, round_trip):
    def create():
        client = anthropic.AnthropicVertex(
            region="global", project_id="project", access_token="token", base_url=model.url
        )
        return ask(client, "Name the ship.")

    assert [call.model for call in round_trip(create).calls] == [MODEL]


@pytest.mark.parametrize("stream", [False, True])
def test_bedrock_has_its_model_in_the_url_and_its_own_framing(stream, model, round_trip):
    name = f"us.anthropic.{MODEL}-v1:0"
    lines = replies.message("id", {"stream": True}, HELLO, 41, 7).splitlines()
    frames = [aws_frame(line[6:]) for line in lines if line.startswith("data: ")]
    framed = Raw(frames, content_type="application/vnd.amazon.eventstream")
    model.script = lambda _: framed if stream else Raw(replies.message("id", {}, HELLO, 41, 7))

    def create():
        client = anthropic.AnthropicBedrock(
            api_key="token", aws_region="us-east-1", base_url=model.url
        )
        reply = client.messages.create(**REQUEST | {"model": name}, stream=stream)
        return [event.type for event in reply] if stream else reply.content[0].text

    [call] = round_trip(create).calls
    assert (call.model, call.context, call.output_tokens) == (name, 41, 7)


def test_cleared_results_are_not_counted(model, client, observe):
    messages = [*MESSAGES]
    for number, name in enumerate(("memory", "read", "read")):
        use = {"type": "tool_use", "id": f"t{number}", "name": name, "input": {}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": document(name)}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    edit = {"type": "clear_tool_uses_20250919"}
    applied = {"applied_edits": [{**edit, "cleared_tool_uses": 2, "cleared_input_tokens": 1300}]}
    reply = replies.message("id", {}, HELLO, 850, 3) | {"context_management": applied}
    model.script = lambda body: Raw(reply)
    with observe() as seen:
        edits = {"edits": [{**edit, "exclude_tools": ["memory"]}]}
        client.beta.messages.create(**REQUEST | {"messages": messages}, context_management=edits)
    results = seen.trace.calls[0].parts.tool_results_by_name
    assert results["memory"] > 600
    assert results["read"] < 20


def test_an_unknown_block_type_is_weighed_by_its_text(model, client, observe):
    block = {"type": "hologram", "frames": [{"caption": document("route")}]}
    with observe() as seen:
        client.messages.create(**REQUEST | {"messages": [{"role": "user", "content": [block]}]})
    assert seen.trace.calls[0].parts.history == tokens(model.requests[0])


@pytest.mark.parametrize("mode", ["record", "replay"])
def test_a_mock_transport_is_measured_but_never_recorded_or_blocked(mode, observe, tmp_path):
    reply = replies.message("id", {}, HELLO, 33, 3)
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json=reply)))
    with observe(mode) as seen:
        ask(anthropic.Anthropic(api_key="mock", http_client=http), "Hi")
    assert (seen.trace.peak, seen.spend.tokens, list(tmp_path.iterdir())) == (33, 0, [])


def test_a_model_without_http_is_measured_through_callbacks(observe):
    usage = {"input_tokens": 120, "output_tokens": 8, "total_tokens": 128}
    fake = GenericFakeChatModel(messages=iter([AIMessage("One", usage_metadata=usage), "Two"]))
    with observe("replay") as seen:
        first = fake.invoke([("system", "Be brief."), ("user", "Hi")])
        fake.invoke([("system", "Be brief."), ("user", "Hi"), first, ("user", "More")])
    [window] = seen.trace.windows
    assert [call.source for call in window.calls] == ["reported", "estimated"]
    assert window.calls[0].context == 120


def test_several_prompts_in_one_generate_are_each_counted_once(model, observe):
    prompts = [[HumanMessage(f"Question {number}")] for number in range(3)]
    with observe() as seen:
        ChatAnthropic(model=MODEL).generate(prompts)
        asyncio.run(ChatAnthropic(model=MODEL).agenerate(prompts))
        ChatAnthropic(model=MODEL).batch(prompts)
    assert len(seen.trace.calls) == len(model.requests) == 9


def stream_with(start, delta):
    events = [
        {
            "type": "message_start",
            "message": replies.message("id", {}, [], 0, 0) | {"usage": start},
        },
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": delta},
        {"type": "message_stop"},
    ]
    return lambda body: Raw(replies.sse(events), content_type="text/event-stream")


def test_fault_1_streamed_cache_tokens_are_not_doubled(model, round_trip):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 5_000, "output_tokens": 1}
    model.script = stream_with(usage, usage)
    assert round_trip(STYLES["events"]).peak == 5_010


def test_fault_2_a_field_missing_from_the_delta_keeps_its_value(model, round_trip):
    model.script = stream_with(
        {"input_tokens": 10, "output_tokens": 1}, {"input_tokens": None, "output_tokens": 29}
    )
    trace = round_trip(STYLES["events"])
    assert (trace.input_tokens, trace.output_tokens) == (10, 29)

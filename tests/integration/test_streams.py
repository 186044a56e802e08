"""A stream is read as the reply that the SDK's own helper accumulates from it."""

import json

import openai
import pytest

from tests.support.model import Raw
from tests.support.replies import sse

ASK = [{"role": "user", "content": "Read the manual."}]


@pytest.fixture
def both_ways(model, observe):
    """What is read from a stream, and from the SDK's result sent back as a plain response."""

    def read(stream, accumulate, request):
        model.respond = lambda *_: Raw(stream, content_type="text/event-stream")
        with observe() as seen:
            accumulated = accumulate()
            model.respond = lambda *_: Raw(accumulated.to_dict(mode="json", warnings=False))
            request()
        exchanges = [turn for each in seen.scope.conversations() for turn in each.turns]
        return [(exchange.reply, exchange.usage) for exchange in exchanges]

    return read


def read_messages(both_ways, client, stream):
    request = {"model": "m", "max_tokens": 9, "messages": ASK}

    def accumulate():
        with client.beta.messages.stream(**request) as events:
            return events.get_final_message()

    return both_ways(stream, accumulate, lambda: client.beta.messages.create(**request))


def block_events(index, start, *deltas, **stop):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index, **stop},
    ]


def text_events(index, *texts, **stop):
    deltas = ({"type": "text_delta", "text": text} for text in texts)
    return block_events(index, {"type": "text", "text": ""}, *deltas, **stop)


def call_events(index, *pieces, **stop):
    start = {"type": "tool_use", "id": f"toolu_{index}", "name": "read", "input": {}}
    deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
    return block_events(index, start, *deltas, **stop)


MESSAGE_STREAMS = {
    "text and a call": [*text_events(0, "Let me ", "look."), *call_events(1, '{"pa', 'ge": 1}')],
    "a call without arguments": call_events(0, ""),
    "a call cut off by max_tokens": call_events(0, '{"page": 1, "note": "a very lo'),
    "an incomplete block": [*text_events(0, "Let me look."), *call_events(1, "{", incomplete=True)],
    "a block in the place of an incomplete one": [
        *text_events(0, "I can", incomplete=True),
        *text_events(0, "Here it is."),
    ],
    "a signature given twice": block_events(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hm."},
        *[{"type": "signature_delta", "signature": "c2lnbmF0dXJl"}] * 2,
    ),
    "a summary given twice": [
        *block_events(
            0,
            {"type": "compaction", "content": None},
            *({"type": "compaction_delta", "content": text} for text in ("So", "So far, so good.")),
        ),
        *text_events(1, "West."),
    ],
}


@pytest.mark.parametrize("name", MESSAGE_STREAMS)
def test_a_messages_stream(name, both_ways, client):
    usage = {"input_tokens": 20, "cache_read_input_tokens": 5, "output_tokens": 1}
    opening = {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}
    closing = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}
    events = [
        {"type": "message_start", "message": opening},
        *MESSAGE_STREAMS[name],
        {"type": "message_delta", **closing},
        {"type": "message_stop"},
    ]
    folded, accumulated = read_messages(both_ways, client, sse(events))
    assert folded == accumulated
    assert folded[0].blocks


@pytest.mark.parametrize("name", ["anthropic_usage.jsonl", "anthropic_wire.jsonl"])
def test_every_real_stream(name, shared_data, both_ways, client):
    rows = map(json.loads, (shared_data / name).read_text(encoding="utf-8").splitlines())
    streamed = [row for row in rows if "message_stop" in row.get("sse", "")]
    assert streamed
    for row in streamed:
        folded, accumulated = read_messages(both_ways, client, row["sse"])
        assert folded == accumulated, (row["source"], row["index"])


def call_delta(index=0, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}


CHAT_STREAMS = {
    "text": [{"content": "Wes"}, {"content": None}, {"content": "t."}],
    "a refusal": [{"refusal": "I can"}, {"refusal": "not."}],
    "later ids are null": [call_delta(0, "call_1", "read", ""), call_delta(arguments='{"p": 1}')],
    "later ids are empty": [call_delta(0, "call_1", "read", ""), call_delta(0, "", "", '{"p": 1}')],
    "an id in pieces": [call_delta(0, "call_", "re", "{"), call_delta(0, "1", "ad", "}")],
    "interleaved calls": [
        call_delta(0, "call_1", "read", '{"p":'),
        call_delta(1, "call_2", "read", '{"p":'),
        call_delta(0, "", None, "1}"),
        call_delta(1, "", None, "2}"),
    ],
    "a legacy function call": [
        {"function_call": {"name": "read", "arguments": '{"p"'}},
        {"function_call": {"arguments": ": 1}"}},
    ],
}


def chat_stream(deltas):
    head = {"id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choices = [{"delta": delta} for delta in ({"role": "assistant"}, *deltas)]
    choices.append({"delta": {}, "finish_reason": "stop"})
    chunks = [{**head, "choices": [{"index": 0, **choice}]} for choice in choices]
    chunks.append({**head, "choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 7}})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def stream_chat(messages):
    with openai.OpenAI().chat.completions.stream(model="m", messages=messages) as events:
        return events.get_final_completion()


@pytest.mark.parametrize("name", CHAT_STREAMS)
def test_a_chat_stream(name, both_ways):
    folded, accumulated = both_ways(
        chat_stream(CHAT_STREAMS[name]),
        lambda: stream_chat(ASK),
        lambda: openai.OpenAI().chat.completions.create(model="m", messages=ASK),
    )
    assert folded == accumulated
    assert folded[0].blocks


@pytest.mark.parametrize("later_id", [None, "", "call_{}"], ids=["null", "empty", "repeated"])
def test_a_tool_loop_is_one_window_whatever_later_chunks_give_as_the_id(later_id, model, observe):
    def respond(_, body):
        turn = len(body["messages"])
        first = call_delta(0, f"call_{turn}", "read", "")
        later = call_delta(0, later_id and later_id.format(turn), None, f'{{"page": {turn}}}')
        return Raw(chat_stream([first, later]), content_type="text/event-stream")

    model.respond, messages = respond, list(ASK)
    with observe() as seen:
        for _ in range(3):
            (call,) = stream_chat(messages).choices[0].message.tool_calls
            messages.append({"role": "assistant", "tool_calls": [call.to_dict()]})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "A page."})
    assert [len(window.calls) for window in seen.trace.windows] == [3]


@pytest.mark.parametrize(
    ("id_in_later_chunks", "index"), [("call_1", 0), (None, None)], ids=["repeated id", "no index"]
)
def test_calls_stay_apart_in_streams_that_the_helper_garbles(
    id_in_later_chunks, index, model, observe
):
    deltas = [
        call_delta(index, "call_1", "read", '{"p":'),
        call_delta(index, id_in_later_chunks, None, "1}"),
        call_delta(None if index is None else 1, "call_2", "read", '{"p": 2}'),
    ]
    model.respond = lambda *_: Raw(chat_stream(deltas), content_type="text/event-stream")
    with observe() as seen:
        list(openai.OpenAI().chat.completions.create(model="m", messages=ASK, stream=True))
    calls = seen.scope.conversations()[0].turns[0].reply.tool_calls
    assert {call.call_id: call.arguments for call in calls} == {
        "call_1": {"p": 1},
        "call_2": {"p": 2},
    }


def test_content_that_is_no_text_does_not_lose_the_reply(model, observe):
    stream = chat_stream([{"content": "West."}, {"content": {"type": "reference"}}])
    model.respond = lambda *_: Raw(stream, content_type="text/event-stream")
    with observe() as seen:
        list(openai.OpenAI().chat.completions.create(model="m", messages=ASK, stream=True))
    assert (seen.trace.source, seen.trace.peak) == ("reported", 20)


@pytest.mark.parametrize("output_is_repeated", [True, False])
def test_a_responses_stream(output_is_repeated, both_ways):
    output = [
        {"type": "function_call", "call_id": f"call_{n}", "name": "read", "arguments": "{}"}
        for n in range(2)
    ]
    head = {"id": "resp_1", "object": "response", "model": "m"}
    ended = {**head, "usage": {"input_tokens": 20, "output_tokens": 7}}
    ended["output"] = output if output_is_repeated else None
    events = [
        {"type": "response.created", "response": {**head, "output": []}},
        *(
            {"type": f"response.output_item.{stage}", "output_index": n, "item": output[n]}
            for stage, n in (("added", 0), ("added", 1), ("done", 1), ("done", 0))
        ),
        {"type": "response.completed", "response": ended},
    ]

    def accumulate():
        with openai.OpenAI().responses.stream(model="m", input="Read.") as stream:
            return stream.get_final_response()

    folded, accumulated = both_ways(
        sse(events), accumulate, lambda: openai.OpenAI().responses.create(model="m", input="Read.")
    )
    assert folded == accumulated
    assert len(folded[0].tool_calls) == 2

import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.protocols.event_streams import read_events
from pytest_context.protocols.packing import pack_stream
from pytest_context.protocols.responses import Response
from pytest_context.storage.recording import Recording
from tests.support import token_streams
from tests.support.agents import document
from tests.support.model import AWS_EVENTS
from tests.support.replies import converse_frame
from tests.support.token_streams import SSE, STREAMS, bytes_of, tokens_of

FACTS = {"api": "messages", "label": "", "started_by": "", "status": 200, "seconds": 0.1}
REQUEST = {"window": 0, "body": {}, "list_fields": [], "shared_fields": []}
EACH_API = pytest.mark.parametrize("stream", STREAMS, ids=lambda stream: stream.__name__)
AWKWARD = st.text('ab "\\\n«»0*=é😀\u2028', max_size=3)
KEYS = st.sampled_from(["delta", "text", "index", "id", "n", "response", "tools", "«0»"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | AWKWARD | st.just("long " * 20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def through_a_file(content, content_type=SSE, calls=1):
    """The file's text, and the bytes that a replay gives."""
    recording = Recording()
    for _ in range(calls):
        stream = pack_stream(Response(200, content_type, content), recording.store)
        recording.add(content=content, stream=stream, content_type=content_type, **REQUEST, **FACTS)
    text = json.dumps(recording.document(), indent=1, sort_keys=True, ensure_ascii=False)
    saved = json.loads(text.encode(errors="backslashreplace"))
    return text, Recording.parse(saved, "file").calls[-1].content


def sse(events, **style):
    return "".join(f"data: {json.dumps(event, **style)}\n\n" for event in events).encode()


def unpadded(content, content_type):
    if content_type == "application/json":
        return json.loads(content)
    events = list(read_events(content_type, content))
    for event in events:
        event |= {"obfuscation": ""} if "obfuscation" in event else {}
        for payload in filter(lambda value: isinstance(value, dict), event.values()):
            payload.pop("p", None)
    return events


@EACH_API
@given(pieces=st.lists(AWKWARD, min_size=1, max_size=12))
def test_a_stream_comes_back_in_the_same_events(stream, pieces):
    raw = stream(pieces, Random(0))
    text, content = through_a_file(bytes_of(raw), raw.content_type)
    assert '"order"' in text
    assert unpadded(content, raw.content_type) == unpadded(bytes_of(raw), raw.content_type)


@given(st.lists(st.dictionaries(KEYS, VALUES, min_size=1), min_size=1, max_size=14))
def test_so_do_events_of_any_shape(events):
    content = through_a_file(sse(events))[1]
    assert content.isascii()
    assert [json.dumps(each, sort_keys=True) for each in read_events(SSE, content)] == [
        json.dumps(each, sort_keys=True) for each in events
    ]


@EACH_API
def test_the_file_has_the_text_once_and_is_under_three_times_its_size(stream):
    reply = document("route", 100)
    raw = stream(tokens_of(reply), Random(0))
    text, _ = through_a_file(bytes_of(raw), raw.content_type)
    assert text.count(reply) == 1
    assert len(text) < 3 * len(reply)


def test_real_streams_come_back_in_the_same_events(shared_data):
    rows = map(json.loads, (shared_data / "anthropic_wire.jsonl").read_bytes().splitlines())
    streams = [row["sse"].encode() for row in rows if "sse" in row]
    assert len(streams) > 10
    for stream in streams:
        text, content = through_a_file(stream)
        assert '"order"' in text
        assert list(read_events(SSE, content)) == list(read_events(SSE, stream))


@pytest.mark.parametrize("style", [{}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_without_padding_the_bytes_are_the_same(style):
    events = [{"n": n, "delta": {"text": piece}} for n, piece in enumerate("año 😀 ok")]
    stream = b": waiting\r\n\r\nid: 7\n" + sse(events, **style) + b'data: [DONE]\n\ndata: {"cut'
    text, content = through_a_file(stream)
    assert "año 😀 ok" in text
    assert content == stream


def test_texts_that_take_turns_are_each_whole():
    texts = ["The first of two.", "And so the other."]
    deltas = (enumerate(letters) for letters in zip(*texts, strict=True))
    events = [
        {"choices": [{"index": index, "delta": {"channel": "final", "content": letter}}]}
        for pair in deltas
        for index, letter in pair
    ]
    text, content = through_a_file(sse(events))
    assert [text.count(each) for each in [*texts, "final"]] == [1, 1, 2]
    assert content == sse(events)


def test_a_field_with_many_values_does_not_multiply_the_events():
    events = [{"at": f"t{n}", "logprob": -n / 7, "delta": {"text": "ab"}} for n in range(50)]
    text, content = through_a_file(sse(events))
    assert (text.count("logprob"), text.count("ab" * 50), content) == (1, 1, sse(events))


def test_what_every_response_echoes_is_stored_once():
    tools = [{"type": "function", "name": "read", "description": "Reads a page. " * 9}]
    raw = token_streams.responses(["A", "b"], Random(0), instructions="Be brief. " * 9, tools=tools)
    text, content = through_a_file(bytes_of(raw), calls=3)
    assert (text.count("Be brief."), text.count("Reads a page.")) == (9, 9)
    assert unpadded(content, SSE) == unpadded(bytes_of(raw), SSE)


FRAME = converse_frame("messageStart", {"role": "assistant"})


@pytest.mark.parametrize(
    ("content", "content_type"),
    [
        (FRAME + FRAME[:-5], AWS_EVENTS),
        (FRAME[:-1] + b"?", AWS_EVENTS),
        (sse([{"delta": "\ud83d"}, {"delta": "\ude00"}]), SSE),
        (": «0»\n\n".encode() + sse([{"delta": "a"}]), SSE),
        (b'data: {"delta": "\xff"}\n\n', SSE),
        (b'[{"text": "a"}, {"te', "application/json"),
        (b'{"text": "a"}', "application/json"),
        (b"", SSE),
    ],
)
def test_what_cannot_be_packed_is_kept_as_it_is(content, content_type):
    text, replayed = through_a_file(content, content_type)
    assert ('"order"' in text, replayed) == (False, content)


def test_a_packed_text_can_be_edited_by_hand():
    text, _ = through_a_file(sse({"delta": piece} for piece in ["Ahoy", " the", "re"]))
    [call] = Recording.parse(json.loads(text.replace("there", "there, crew")), "file").calls
    assert [event["delta"] for event in read_events(SSE, call.content)] == [
        "Ahoy",
        " the",
        "re, crew",
    ]

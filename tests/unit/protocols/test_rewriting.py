"""A text is changed whole, wherever its stream has cut it."""

import base64
import json
from itertools import pairwise

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.protocols.responses import Response
from pytest_context.protocols.rewriting import rewrite_response
from tests.support.replies import aws_frame


def block(kind, key):
    return lambda piece, n: {"index": n, "delta": {"type": kind, key: piece}}


def chunk(delta):
    return {"id": "chat", "choices": [{"index": 0, "delta": delta}]}


# Each gives the event for a piece of text number `n`.
EVENTS = {
    "text": block("text_delta", "text"),
    "thinking": block("thinking_delta", "thinking"),
    "input": block("input_json_delta", "partial_json"),
    "chat text": lambda piece, n: chunk({("content", "reasoning_content")[n]: piece}),
    "chat arguments": lambda piece, n: chunk(
        {"tool_calls": [{"index": n, "function": {"arguments": piece}}]}
    ),
    "gemini": lambda piece, n: {
        "candidates": [{"index": n, "content": {"parts": [{"text": piece}]}}]
    },
    "responses": lambda piece, n: {"type": "response.x.delta", "output_index": n, "delta": piece},
}
TEXT = "the old ship, and the golden one"


def renew(text, _field):
    return " ".join("newer" if word == "old" else word for word in text.split(" "))


def stream(events, end="\n"):
    text = "".join(f"event: e{end}data: {json.dumps(event)}{end}{end}" for event in events)
    return Response(200, "text/event-stream", f"{text}data: [DONE]{end}{end}".encode())


def events_of(response):
    lines = response.content.decode().splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def last_string(value):
    if isinstance(value, str):
        return value
    return last_string([*(value.values() if isinstance(value, dict) else value)][-1])


@pytest.mark.parametrize("event", EVENTS.values(), ids=EVENTS)
@given(st.lists(st.integers(0, len(TEXT))), st.sampled_from(["\n", "\r\n"]))
def test_two_interleaved_texts_are_each_changed_whole(event, cuts, end):
    edges = [0, *sorted(cuts), len(TEXT)]
    pieces = [TEXT[start:stop] for start, stop in pairwise(edges)]
    response = stream([event(piece, n) for piece in pieces for n in (0, 1)], end)
    after = [last_string(each) for each in events_of(rewrite_response(response, renew))]
    assert "".join(after[::2]) == "".join(after[1::2]) == "the newer ship, and the golden one"
    assert rewrite_response(response, lambda text, _: text) == response


def test_tool_calls_without_an_index_are_told_apart_by_their_ids():
    calls = [("a", "ol"), (None, "d"), ("b", "ol"), (None, "d")]
    events = [chunk({"tool_calls": [{"id": i, "function": {"arguments": a}}]}) for i, a in calls]
    after = events_of(rewrite_response(stream(events), renew))
    assert [last_string(event) for event in after] == ["ne", "wer", "ne", "wer"]


def test_aws_frames_get_new_sizes_and_checksums():
    frames = [aws_frame(json.dumps(EVENTS["text"](piece, 0))) for piece in ("an o", "ld one")]
    response = Response(200, "application/vnd.amazon.eventstream", b"".join(frames))
    reader = EventStreamBuffer()
    reader.add_data(rewrite_response(response, renew).content)
    events = [json.loads(base64.b64decode(json.loads(each.payload)["bytes"])) for each in reader]
    assert "".join(map(last_string, events)) == "an newer one"


@pytest.mark.parametrize(
    "content", [b'{"a": ["an old one"]}', b"an old one \xff", b'data: {"a old ']
)
def test_a_body_that_is_whole_or_no_json_is_changed_too(content):
    after = rewrite_response(Response(200, "", content), renew)
    assert after.content == content.replace(b"old", b"newer")


@pytest.mark.parametrize("payload", [{"message": "an old one"}, {"bytes": "an old one"}])
def test_an_aws_frame_that_holds_no_event_is_changed_too(payload):
    data = json.dumps(payload).encode()
    frame = (len(data) + 16).to_bytes(4) + bytes(8) + data + bytes(4)
    after = rewrite_response(Response(200, "application/vnd.amazon.eventstream", frame), renew)
    assert after.content[12:-4] == data.replace(b"old", b"newer")

import json

import pytest

from pytest_context.protocols.endings import stop_of
from pytest_context.protocols.registry import protocol_named
from pytest_context.protocols.responses import Response, read_reply


@pytest.mark.parametrize(
    ("body", "stop"),
    [
        ({"stop_reason": "max_tokens"}, "limit"),
        ({"stop_reason": "refusal"}, "filter"),
        ({"stop_reason": "end_turn"}, None),
        ({"choices": [{"finish_reason": "length"}]}, "limit"),
        ({"choices": [{"finish_reason": "stop", "stop_reason": 128009}]}, None),
        ({"incomplete_details": {"reason": "max_output_tokens"}}, "limit"),
        ({"incomplete_details": None, "choices": []}, None),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, "limit"),
        ({"candidates": [{"finishReason": "SAFETY"}]}, "filter"),
        ({"stopReason": "guardrail_intervened"}, "filter"),
        ({"done_reason": "length"}, "limit"),
    ],
)
def test_each_protocols_reason(body, stop):
    assert stop_of(body) == stop


def test_a_folded_chat_stream_keeps_its_reason():
    steps = [{"delta": {"content": "It was"}}, {"delta": {}, "finish_reason": "length"}]
    stream = "".join(f"data: {json.dumps({'choices': [step]})}\n\n" for step in steps)
    response = Response(200, "text/event-stream", stream.encode())
    assert stop_of(read_reply(protocol_named("chat"), response).body) == "limit"

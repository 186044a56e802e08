"""A reply as each API streams it, a token at a time, with its padding and its counters.

Each function takes the pieces of a text and a `random.Random`, and returns a `Raw` response.
"""

import base64
import json
import re
import string

from tests.support.model import AWS_EVENTS, Raw
from tests.support.replies import converse_frame

SSE = "text/event-stream"


def tokens_of(text):
    """Pieces of up to six characters, which end with their words. English has four on average."""
    return re.findall(r"(?s)\s?\w{1,5}|.", text)


def _compact(event):
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False)


def _noise(random, size):
    return "".join(random.choices(string.ascii_letters + string.digits, k=size))


def _message_events(pieces):
    usage = {"input_tokens": 12, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    message = {"model": "m", "id": "msg_01", "type": "message", "role": "assistant", "content": []}
    deltas = [
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}
        for piece in pieces
    ]
    return [
        {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *deltas[:1],
        {"type": "ping"},
        *deltas[1:],
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn", "stop_sequence": None},
            "usage": {**usage, "output_tokens": len(pieces)},
        },
        {"type": "message_stop"},
    ]


def messages(pieces, random):
    frames = (
        f"event: {event['type']}\ndata: {_compact(event)[:-1]}{' ' * random.randrange(16)}}}\n\n"
        for event in _message_events(pieces)
    )
    return Raw("".join(frames), content_type=SSE)


def chat(pieces, random):
    def chunk(number, choices, usage=None):
        head = {"id": "chatcmpl-" + "A" * 29, "object": "chat.completion.chunk"}
        head |= {"created": 1_700_000_000 + number // 60, "model": "m", "service_tier": "default"}
        tail = {"usage": usage, "obfuscation": _noise(random, random.randrange(16))}
        return {**head, "system_fingerprint": "fp_0123456789", "choices": choices, **tail}

    deltas = [{"role": "assistant", "content": "", "refusal": None}]
    deltas += [*({"content": piece} for piece in pieces), {}]
    choices = [
        {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None if delta else "stop"}
        for delta in deltas
    ]
    usage = {"prompt_tokens": 12, "completion_tokens": len(pieces)}
    chunks = [chunk(number, [choice]) for number, choice in enumerate(choices)]
    chunks.append(chunk(len(choices), [], {**usage, "total_tokens": sum(usage.values())}))
    frames = "".join(f"data: {_compact(each)}\n\n" for each in chunks)
    return Raw(frames + "data: [DONE]\n\n", content_type=SSE)


def responses(pieces, random, **echoed):
    text = "".join(pieces)
    part = {"type": "output_text", "annotations": [], "logprobs": [], "text": text}
    item = {"id": "msg_" + "0" * 50, "type": "message", "role": "assistant"}
    done = {**item, "status": "completed", "content": [part]}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    whole = {"id": "resp_" + "0" * 50, "object": "response", "created_at": 1_700_000_000}
    whole |= {"model": "m", "instructions": None, "tools": [], "tool_choice": "auto", **echoed}
    opening = {**whole, "status": "in_progress", "output": [], "usage": None}
    usage = {"input_tokens": 12, "output_tokens": len(pieces), "total_tokens": 12 + len(pieces)}
    deltas = (
        {**place, "delta": piece, "logprobs": [], "obfuscation": _noise(random, 16 - len(piece))}
        for piece in pieces
    )
    events = [
        ("created", {"response": opening}),
        ("in_progress", {"response": opening}),
        ("output_item.added", {"output_index": 0, "item": {**item, "content": []}}),
        ("content_part.added", {**place, "part": {**part, "text": ""}}),
        *(("output_text.delta", delta) for delta in deltas),
        ("output_text.done", {**place, "text": text, "logprobs": []}),
        ("content_part.done", {**place, "part": part}),
        ("output_item.done", {"output_index": 0, "item": done}),
        (
            "completed",
            {"response": {**whole, "status": "completed", "output": [done], "usage": usage}},
        ),
    ]
    numbered = (
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(events)
    )
    frames = (f"event: {event['type']}\ndata: {_compact(event)}\n\n" for event in numbered)
    return Raw("".join(frames), content_type=SSE)


def _gemini_chunks(pieces):
    for number, piece in enumerate(pieces, 1):
        ending = {"finishReason": "STOP"} if number == len(pieces) else {}
        content = {"parts": [{"text": piece}], "role": "model"}
        usage = {"promptTokenCount": 12, "candidatesTokenCount": number}
        usage["totalTokenCount"] = 12 + number
        usage["promptTokensDetails"] = [{"modality": "TEXT", "tokenCount": 12}]
        candidates = [{"content": content, **ending, "index": 0}]
        head = {"modelVersion": "m", "responseId": "A" * 23}
        yield {"candidates": candidates, "usageMetadata": usage, **head}


def gemini(pieces, _):
    frames = (
        f"data: {json.dumps(each, ensure_ascii=False)}\r\n\r\n" for each in _gemini_chunks(pieces)
    )
    return Raw("".join(frames), content_type=SSE)


def gemini_array(pieces, _):
    chunks = (json.dumps(each, indent=2, ensure_ascii=False) for each in _gemini_chunks(pieces))
    return Raw("[" + "\n,\r\n".join(chunks) + "\n]")


def _aws_stream(events, random):
    def padded(payload):
        return {**payload, "p": string.ascii_letters[: random.randrange(53)]}

    return Raw([converse_frame(n, padded(each)) for n, each in events], content_type=AWS_EVENTS)


def converse(pieces, random):
    usage = {"inputTokens": 12, "outputTokens": len(pieces), "totalTokens": 12 + len(pieces)}
    events = [
        ("messageStart", {"role": "assistant"}),
        *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": p}}) for p in pieces),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", {"stopReason": "end_turn"}),
        ("metadata", {"metrics": {"latencyMs": 900}, "usage": usage}),
    ]
    return _aws_stream(events, random)


def bedrock_messages(pieces, random):
    encoded = (base64.b64encode(_compact(each).encode()) for each in _message_events(pieces))
    return _aws_stream((("chunk", {"bytes": each.decode()}) for each in encoded), random)


# Each with the path of its request.
STREAMS = {
    messages: "/v1/messages",
    chat: "/v1/chat/completions",
    responses: "/v1/responses",
    gemini: "/v1beta/models/m:streamGenerateContent?alt=sse",
    gemini_array: "/v1beta/models/m:streamGenerateContent",
    converse: "/model/m/converse-stream",
    bedrock_messages: "/model/anthropic.m/invoke-with-response-stream",
}
_HELLO = [{"role": "user", "content": "Hello"}]
_REQUESTS = {
    "/v1/responses": {"model": "m", "stream": True, "input": _HELLO},
    "/v1beta/": {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]},
    "/model/m/": {"messages": [{"role": "user", "content": [{"text": "Hello"}]}]},
    "/": {"model": "m", "stream": True, "max_tokens": 9, "messages": _HELLO},
}


def request_to(path):
    return next(body for start, body in _REQUESTS.items() if path.startswith(start))


def bytes_of(raw):
    return raw.body.encode() if isinstance(raw.body, str) else b"".join(raw.body)

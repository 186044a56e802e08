"""Content blocks as each API would return them: a JSON body, or the text of an event stream."""

import base64
import json
import struct
import zlib


def for_path(path):
    if path.endswith("/chat/completions"):
        return chat_completion
    if path.endswith(("/converse", "/converse-stream")):
        return converse
    if path.lower().endswith("generatecontent"):
        return gemini
    return response if path.endswith("/responses") else message


def sse(events):
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)


def message(message_id, body, blocks, input_tokens, output_tokens):
    stop = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    whole = {
        "id": message_id,
        "type": "message",
        "role": "assistant",
        "model": body.get("model", "scripted"),
        "content": blocks,
        "stop_reason": stop,
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }
    if not body.get("stream"):
        return whole
    usage = {"input_tokens": input_tokens, "output_tokens": 1}
    opening = {**whole, "content": [], "stop_reason": None, "usage": usage}
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    closing = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": output_tokens}}
    return sse([*events, {"type": "message_delta", **closing}, {"type": "message_stop"}])


def _function(block):
    return {"name": block["name"], "arguments": json.dumps(block["input"])}


def chat_completion(message_id, body, blocks, input_tokens, output_tokens):
    said = {"role": "assistant", "content": "".join(b.get("text", "") for b in blocks)}
    uses = [block for block in blocks if block["type"] == "tool_use"]
    if uses:
        said["tool_calls"] = [
            {"index": index, "id": use["id"], "type": "function", "function": _function(use)}
            for index, use in enumerate(uses)
        ]
    head = {"id": message_id, "created": 0, "model": body["model"]}
    choice = {"index": 0, "finish_reason": "tool_calls" if uses else "stop"}
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    if not body.get("stream"):
        choices = [{**choice, "message": said}]
        return {**head, "object": "chat.completion", "choices": choices, "usage": usage}
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [{**choice, "delta": said}]}]
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": usage})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def response(message_id, body, blocks, input_tokens, output_tokens):
    output = [
        {"type": "function_call", "call_id": block["id"], **_function(block)}
        if block["type"] == "tool_use"
        else {
            "type": "message",
            "id": f"{message_id}_text",
            "role": "assistant",
            "content": [{"type": "output_text", "text": block["text"], "annotations": []}],
        }
        for block in blocks
    ]
    whole = {
        "id": message_id,
        "object": "response",
        "model": body["model"],
        "status": "completed",
        "output": output,
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }
    if not body.get("stream"):
        return whole
    opening = {**whole, "status": "in_progress", "output": [], "usage": None}
    return sse(
        [
            {"type": "response.created", "response": opening},
            {"type": "response.completed", "response": whole},
        ]
    )


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def gemini(message_id, body, blocks, input_tokens, output_tokens):
    """Calls have no ids, as on Gemini 2.5. A stream cuts each text in two."""

    def chunk(parts, usage, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        head = {"responseId": message_id, "modelVersion": body.get("model")}
        return {"candidates": [candidate], "usageMetadata": usage, **head}

    parts = []
    for block in blocks:
        if block["type"] == "tool_use":
            parts.append({"functionCall": {"name": block["name"], "args": block["input"]}})
        else:
            pieces = _halves(block["text"]) if body.get("stream") else [block["text"]]
            parts += [{"text": piece} for piece in pieces]
    opening = {"promptTokenCount": input_tokens, "totalTokenCount": input_tokens}
    total = input_tokens + output_tokens
    usage = {**opening, "candidatesTokenCount": output_tokens, "totalTokenCount": total}
    if not body.get("stream"):
        return chunk(parts, usage, finishReason="STOP")
    chunks = [chunk([part], opening) for part in parts[:-1]]
    chunks.append(chunk(parts[-1:], usage, finishReason="STOP"))
    if body.get("alt") != "sse":
        return "[" + ",\r\n".join(json.dumps(each, indent=2) for each in chunks) + "]"
    return "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks)


def converse(message_id, body, blocks, input_tokens, output_tokens):
    """A stream is a list of AWS frames, and cuts each text and each call's input in two."""
    content, events = [], [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(blocks):
        place = {"contentBlockIndex": index}
        if block["type"] == "tool_use":
            call = {"toolUseId": block["id"], "name": block["name"]}
            content.append({"toolUse": {**call, "input": block["input"]}})
            events.append(("contentBlockStart", {**place, "start": {"toolUse": call}}))
            deltas = [{"toolUse": {"input": half}} for half in _halves(json.dumps(block["input"]))]
        else:
            content.append({"text": block["text"]})
            deltas = [{"text": half} for half in _halves(block["text"])]
        events += [("contentBlockDelta", {**place, "delta": delta}) for delta in deltas]
        events.append(("contentBlockStop", place))
    ending = {"stopReason": "tool_use" if any("toolUse" in b for b in content) else "end_turn"}
    usage = {"inputTokens": input_tokens, "outputTokens": output_tokens}
    usage["totalTokens"] = input_tokens + output_tokens
    figures = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not body.get("stream"):
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            **ending,
            **figures,
        }
    events += [("messageStop", ending), ("metadata", figures)]
    return [converse_frame(name, {**payload, "p": "abcd"}) for name, payload in events]


def aws_frame(event):
    """An event of Anthropic's, as JSON text, in the frame in which Bedrock sends it."""
    return converse_frame("chunk", {"bytes": base64.b64encode(event.encode()).decode()})


def converse_frame(name, payload, kind="event"):
    """`kind` may also be "exception"."""
    headers = b"".join(
        bytes([len(key)]) + key.encode() + b"\x07" + struct.pack(">H", len(value)) + value.encode()
        for key, value in ((f":{kind}-type", name), (":message-type", kind))
    )
    payload = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))

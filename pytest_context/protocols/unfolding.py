"""Unfolds the body of a reply into the events of a stream, for each protocol.

A text arrives in one piece, but always as a delta, since an agent may read nothing else.

Example: a Messages body with the text "Aye" becomes `message_start`, the start of an empty block,
a `text_delta` of "Aye", the block's stop, `message_delta` and `message_stop`.
"""

import json
from collections.abc import Iterator

from pytest_context.content import Json
from pytest_context.protocols.wire import AWS_EVENTS, SERVER_SENT_EVENTS, Stream

_KNOWN_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details")
# For an item or a part of a response: the field that is streamed, and the stem of its events.
_STREAMED_FIELDS = {
    "output_text": ("text", "response.output_text"),
    "refusal": ("refusal", "response.refusal"),
    "summary_text": ("text", "response.reasoning_summary_text"),
    "reasoning_text": ("text", "response.reasoning_text"),
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_PART_EVENTS = {"summary": "response.reasoning_summary_part", "content": "response.content_part"}


def unfold_message(body: Json, request: Json) -> Stream:
    usage = body.get("usage") or {}
    ending = {name: body[name] for name in _KNOWN_AT_THE_END if name in body}
    opening = {**body, **dict.fromkeys(ending), "content": []}
    opening["usage"] = {**usage, "output_tokens": 0}
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(body["content"]):
        start, deltas = _split_block(block)
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    delta = {**ending, **_picked(body, "container")}
    closing = {"delta": delta, "usage": usage, **_picked(body, "context_management")}
    events += [{"type": "message_delta", **closing}, {"type": "message_stop"}]
    return Stream(events, AWS_EVENTS if _is_for_bedrock(request) else SERVER_SENT_EVENTS)


def _is_for_bedrock(request: Json) -> bool:
    """Only Bedrock's own API and Vertex's have the version in the body. Their models differ."""
    version, model = request.get("anthropic_version"), str(request.get("model"))
    is_aws_model = "anthropic." in model or model.startswith("arn:")
    return bool(version) and (is_aws_model or "bedrock" in str(version))


def _split_block(block: Json) -> tuple[Json, list[Json]]:
    """The block as it starts, and the deltas that complete it."""
    kind = block["type"]
    if kind == "text":
        cited = [{"type": "citations_delta", "citation": c} for c in block.get("citations") or ()]
        start = {**block, "text": "", **({"citations": []} if cited else {})}
        return start, [*cited, {"type": "text_delta", "text": block["text"]}]
    if kind == "thinking":
        names = [name for name in ("thinking", "signature") if block.get(name)]
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
        return {**block, **dict.fromkeys(names, "")}, deltas
    if kind.endswith("tool_use"):
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return {**block, "input": {}}, [delta]
    if kind == "compaction":
        summary = _picked(block, "content", "encrypted_content")
        return {**block, **dict.fromkeys(summary)}, [{"type": "compaction_delta", **summary}]
    return block, []


def unfold_completion(body: Json, request: Json) -> Stream:
    head = {name: value for name, value in body.items() if name not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{"index": index, "finish_reason": None, **step}]}
        for index, choice in enumerate(body["choices"])
        for step in _steps_of(choice)
    ]
    # This chunk has no choices, which breaks an agent that has not asked for it.
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": body.get("usage")})
    return Stream(chunks, closing_marker=b"[DONE]")


def _steps_of(choice: Json) -> Iterator[Json]:
    said = {name: value for name, value in choice["message"].items() if value is not None}
    calls = said.pop("tool_calls", ())
    yield {"delta": {"role": said.pop("role", "assistant")}}
    if said:
        yield {"delta": said, **_picked(choice, "logprobs")}
    for index, call in enumerate(calls):
        yield {"delta": {"tool_calls": [{**call, "index": index}]}}
    yield {"delta": {}, "finish_reason": choice.get("finish_reason") or "stop"}


def unfold_response(body: Json, _request: Json) -> Stream:
    status = body.get("status") or "completed"
    if status not in ("completed", "incomplete"):
        raise ValueError(f"a response that is {status} has no last event")
    opening: Json = {**body, "status": "in_progress", "output": [], "usage": None}
    kinds = ("response.created", "response.in_progress")
    events: list[Json] = [{"type": kind, "response": opening} for kind in kinds]
    for index, item in enumerate(body["output"]):
        events += [{**event, "output_index": index} for event in _item_events(item)]
    events.append({"type": f"response.{status}", "response": body})
    return Stream([{**event, "sequence_number": n} for n, event in enumerate(events)])


def _item_events(item: Json) -> Iterator[Json]:
    place = {"item_id": item.get("id")}
    has_parts = item.get("type") in ("message", "reasoning")
    lists = [name for name in _PART_EVENTS if has_parts and item.get(name)]
    start: Json = _emptied(item) | {name: [] for name in lists}
    yield {"type": "response.output_item.added", "item": start}
    for name in lists:
        for index, part in enumerate(item[name]):
            yield from _part_events(part, _PART_EVENTS[name], {**place, f"{name}_index": index})
    yield from _text_events(item, {**place, **_picked(item, "name")})
    yield {"type": "response.output_item.done", "item": item}


def _part_events(part: Json, stem: str, place: Json) -> Iterator[Json]:
    annotations = part.get("annotations") or ()
    start: Json = _emptied(part) | ({"annotations": []} if annotations else {})
    yield {"type": f"{stem}.added", **place, "part": start}
    yield from _text_events(part, {**place, "logprobs": part.get("logprobs") or []})
    for index, annotation in enumerate(annotations):
        added = {"annotation_index": index, "annotation": annotation}
        yield {"type": "response.output_text.annotation.added", **place, **added}
    yield {"type": f"{stem}.done", **place, "part": part}


def _text_events(holder: Json, place: Json) -> Iterator[Json]:
    if streamed := _STREAMED_FIELDS.get(holder.get("type", "")):
        name, stem = streamed
        yield {"type": f"{stem}.delta", **place, "delta": holder[name]}
        yield {"type": f"{stem}.done", **place, name: holder[name]}


def _emptied(holder: Json) -> Json:
    streamed = _STREAMED_FIELDS.get(holder.get("type", ""))
    return {**holder, streamed[0]: ""} if streamed else holder


def _picked(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if fields.get(name) is not None}

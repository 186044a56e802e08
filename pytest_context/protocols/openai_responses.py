"""OpenAI's Responses API: its paths, replies and streams."""

import json
from bisect import insort
from collections.abc import Iterator
from operator import itemgetter

from pytest_context.content import Json
from pytest_context.protocols import openai
from pytest_context.protocols.wire import (
    Draft,
    EditCall,
    Folded,
    Stream,
    Thread,
    WireProtocol,
    picked,
)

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


def _match(path: str) -> Json | None:
    if path.endswith("/responses/compact"):
        return {"path": f"POST {path}"}
    return {} if path.endswith("/responses") else None


def _reply_items(body: Json) -> list[Json]:
    items = list(body.get("output") or [])
    if body.get("object") == "response.compaction":
        # Its other items are not a reply: they are what it kept of the request.
        return [item for item in items if item.get("type") == "compaction"]
    return items


def _thread_of(body: Json) -> Thread:
    conversation = body.get("conversation") or ""
    name = conversation.get("id", "") if isinstance(conversation, dict) else conversation
    return Thread("previous_response_id", str(body.get("previous_response_id") or ""), str(name))


def _fold_event(folded: Folded, event: Json) -> None:
    kind = event.get("type")
    if "response" in event:
        output = event["response"].get("output") or folded.body.get("output") or []
        folded.body = {**event["response"], "output": output}
        folded.complete = kind in ("response.completed", "response.incomplete")
    elif kind == "response.output_item.done":
        insort(folded.items, (event.get("output_index") or 0, event["item"]), key=itemgetter(0))
        folded.body["output"] = [item for _, item in folded.items]


def _unfold(body: Json, _request: Json) -> Stream:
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
    yield from _text_events(item, {**place, **picked(item, "name")})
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


def _edit_calls(body: Json, edit: EditCall) -> Json:
    def is_agents_call(item: Json) -> bool:
        is_call = str(item.get("type")).endswith("_call") and "call_id" in item
        return is_call and item.get("execution") != "server"

    items = (openai.edit_function(i, edit) if is_agents_call(i) else i for i in body["output"])
    return {**body, "output": [item for item in items if item is not None]}


def _write_reply(draft: Draft, request: Json) -> Json:
    part = {"type": "output_text", "text": draft.text, "annotations": []}
    message = {"type": "message", "id": f"msg_{draft.id}", "role": "assistant", "content": [part]}
    calls: list[Json] = [
        {
            "type": "function_call",
            "id": f"fc_{call_id}",
            "call_id": call_id,
            "name": call.name,
            "arguments": json.dumps(call.arguments, ensure_ascii=False),
            **({"namespace": call.namespace} if call.namespace else {}),
        }
        for call_id, call in draft.calls.items()
    ]
    items: list[Json] = [message, *calls] if draft.text else calls
    return {
        "id": f"resp_{draft.id}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": request.get("model"),
        "output": [{**item, "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": draft.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": draft.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": draft.input_tokens + draft.output_tokens,
        },
    }


RESPONSES = WireProtocol(
    name="responses",
    sdk=openai.SDK,
    match=_match,
    counting_paths=("/input_tokens",),
    is_request=lambda body: "model" in body or isinstance(body.get("prompt"), dict),
    is_response=lambda body: isinstance(body.get("output"), list),
    conversation_field="input",
    shared_fields=("instructions", "tools"),
    to_messages_request=openai.translate_request,
    read_response=lambda body: openai.read_reply_items(_reply_items(body), body),
    reply_items=_reply_items,
    fold_event=_fold_event,
    last_events=(b"response.completed", b"response.incomplete"),
    unfold=_unfold,
    edit_calls=_edit_calls,
    write_reply=_write_reply,
    thread_of=_thread_of,
)

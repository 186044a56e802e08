"""OpenAI's Chat Completions API: its paths, replies and streams."""

import json
from collections.abc import Iterator

from pytest_context.content import Json
from pytest_context.protocols import openai
from pytest_context.protocols.wire import (
    Draft,
    EditCall,
    Folded,
    Stream,
    WireProtocol,
    has_chat_messages,
    picked,
    without_nulls,
)

# An unstreamed reply always has a usage. One of zeros is read as figures that nobody took.
_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def _reply_items(body: Json) -> list[Json]:
    first = (body.get("choices") or [])[:1]
    return [{"role": "assistant", **(choice.get("message") or {})} for choice in first]


def _fold_chunk(folded: Folded, chunk: Json) -> None:
    body = folded.body
    message = body.setdefault("choices", [{"message": {"tool_calls": []}}])[0]["message"]
    body["id"] = body.get("id") or chunk.get("id")
    body["usage"] = chunk.get("usage") or body.get("usage")
    body.update(without_nulls({"service_tier": chunk.get("service_tier")}))
    for choice in chunk.get("choices") or ():
        if choice.get("index"):
            continue
        delta = choice.get("delta") or {}
        _extend(message, {key: value for key, value in delta.items() if key != "role"})
        if reason := choice.get("finish_reason"):
            folded.complete, body["choices"][0]["finish_reason"] = True, reason


def _entry_to_extend(entries: list[Json], delta: Json) -> Json:
    """The tool call, or the piece of reasoning, that a delta adds to."""
    index = delta.get("index")
    if index is None:
        # Some gateways give no index. A new id then starts the next entry.
        goes_on = entries and delta.get("id") in (None, "", entries[-1].get("id"))
        index = len(entries) - 1 if goes_on else len(entries)
    entries.extend({} for _ in range(index + 1 - len(entries)))
    entry: Json = entries[index]
    return entry


def _extend(whole: Json, delta: Json) -> None:
    """Each text is a further piece, except for an id that a gateway repeats in every chunk."""
    for key, value in delta.items():
        if not isinstance(whole.get(key, value), type(value)):
            continue
        if isinstance(value, dict) and key != "content":
            _extend(whole.setdefault(key, {}), value)
        elif isinstance(value, list) and key != "content":
            for entry in (entry for entry in value if isinstance(entry, dict)):
                _extend(_entry_to_extend(whole.setdefault(key, []), entry), entry)
        elif isinstance(value, str) and not (key in ("id", "type") and whole.get(key) == value):
            whole[key] = whole.get(key, "") + value


def _complete_body(folded: Json, chunks: list[Json]) -> Json:
    head: Json = {}
    choice: Json = {"index": 0}
    for chunk in chunks:
        # Azure's first chunk has an empty id and model.
        head |= {name: value for name, value in chunk.items() if value or name not in head}
        for step in chunk.get("choices") or ():
            if step.get("index"):
                raise ValueError("only the first choice of a stream is folded")
            choice |= without_nulls({"finish_reason": step.get("finish_reason")})
            for name, tokens in without_nulls(step.get("logprobs")).items():
                choice.setdefault("logprobs", {}).setdefault(name, []).extend(tokens)
    message = {"role": "assistant", "content": None, **folded["choices"][0]["message"]}
    if calls := message.pop("tool_calls"):
        message["tool_calls"] = [{"type": "function", **call} for call in calls]
    return {
        **head,
        "object": "chat.completion",
        "choices": [{**choice, "message": message}],
        "usage": folded.get("usage") or _NO_USAGE,
    }


def _unfold(body: Json, request: Json) -> Stream:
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
        yield {"delta": said, **picked(choice, "logprobs")}
    for index, call in enumerate(calls):
        yield {"delta": {"tool_calls": [{**call, "index": index}]}}
    yield {"delta": {}, "finish_reason": choice.get("finish_reason") or "stop"}


def _edit_calls(body: Json, edit: EditCall) -> Json:
    choices = [{**c, "message": _edit_message(c["message"], edit)} for c in body["choices"]]
    return {**body, "choices": choices}


def _edit_message(message: Json, edit: EditCall) -> Json:
    if legacy := message.get("function_call"):
        return {**message, "function_call": openai.edit_function(legacy, edit)}
    calls = []
    for call in message.get("tool_calls") or ():
        kind = "custom" if call.get("custom") else "function"
        if function := openai.edit_function(call[kind], edit):
            calls.append({**call, kind: function})
    return {**message, "tool_calls": calls} if message.get("tool_calls") else message


def _write_reply(draft: Draft, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": draft.text or None}
    functions = {
        call_id: {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        for call_id, call in draft.calls.items()
    }
    ending = "stop"
    if functions and request.get("functions"):
        message["function_call"], ending = next(iter(functions.values())), "function_call"
    elif functions:
        calls = [{"id": id_, "type": "function", "function": f} for id_, f in functions.items()]
        message["tool_calls"], ending = calls, "tool_calls"
    return {
        "id": f"chatcmpl-{draft.id}",
        "object": "chat.completion",
        "created": 1,
        "model": request.get("model"),
        "choices": [
            {"index": index, "message": message, "finish_reason": ending}
            for index in range(request.get("n") or 1)
        ],
        "usage": {
            "prompt_tokens": draft.input_tokens,
            "completion_tokens": draft.output_tokens,
            "total_tokens": draft.input_tokens + draft.output_tokens,
        },
    }


CHAT = WireProtocol(
    name="chat",
    sdk=openai.SDK,
    match=lambda path: {} if path.endswith("/chat/completions") else None,
    counting_paths=(),
    is_request=has_chat_messages,
    is_response=lambda body: any(each.get("message") for each in body.get("choices") or ()),
    conversation_field="messages",
    shared_fields=("tools",),
    to_messages_request=openai.translate_request,
    read_response=lambda body: openai.read_reply_items(_reply_items(body), body),
    reply_items=_reply_items,
    fold_event=_fold_chunk,
    last_events=(b"[DONE]",),
    unfold=_unfold,
    edit_calls=_edit_calls,
    write_reply=_write_reply,
    complete_body=_complete_body,
)

"""Writes a draft as the body of a reply, for Anthropic's and OpenAI's protocols."""

import json

from pytest_context.content import Json
from pytest_context.protocols.wire import Draft


def write_message(draft: Draft, request: Json) -> Json:
    texts = [{"type": "text", "text": draft.text}] if draft.text else []
    calls = [
        {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
        for call_id, call in draft.calls.items()
    ]
    return {
        "id": f"msg_{draft.id}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": texts + calls,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": draft.input_tokens, "output_tokens": draft.output_tokens},
    }


def write_completion(draft: Draft, request: Json) -> Json:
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


def write_response(draft: Draft, request: Json) -> Json:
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

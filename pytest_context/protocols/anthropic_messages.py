"""Anthropic's Messages API, also on Bedrock and Vertex: its paths, replies and streams."""

import json
import re
from contextlib import suppress
from urllib.parse import unquote

from jiter import from_json

from pytest_context.content import Json, Message
from pytest_context.exchange import Usage
from pytest_context.protocols import anthropic
from pytest_context.protocols.claude_code.standing_text import with_standing_text_as_system
from pytest_context.protocols.wire import (
    AWS_EVENTS,
    SERVER_SENT_EVENTS,
    Draft,
    EditCall,
    Folded,
    Sdk,
    Stream,
    Thread,
    ToolCall,
    WireProtocol,
    has_chat_messages,
    picked,
    without_nulls,
)

_EMPTY_TEXT = {"type": "text", "text": ""}
_VERTEX = re.compile(r"/publishers/anthropic/models/([^/:]+):(?:rawPredict|streamRawPredict)$")
_BEDROCK = re.compile(r"/model/(.+)/invoke(-with-response-stream)?$")
_KNOWN_AT_THE_END = ("stop_reason", "stop_sequence", "stop_details")


def _match(path: str) -> Json | None:
    if path.endswith("/v1/messages"):
        return {}
    if vertex := _VERTEX.search(path):
        return {"model": unquote(vertex[1])}
    if bedrock := _BEDROCK.search(path):
        return {"model": unquote(bedrock[1]), "stream": bool(bedrock[2])}
    return None


def _with_api(body: Json) -> Json:
    """LangChain's messages come this way too. They lack max_tokens, which the API requires."""
    body = with_standing_text_as_system(body)
    return {**body, anthropic.API_FIELD: "messages"} if "max_tokens" in body else body


def _is_response(body: Json) -> bool:
    return body.get("role") == "assistant" and "stop_reason" in body and "tool_calls" not in body


def _reply_items(body: Json) -> list[Json]:
    """Without empty text, which a reply may hold and a request may not."""
    content = [block for block in body.get("content") or () if block != _EMPTY_TEXT]
    return [{"role": "assistant", "content": content}] if content else []


def _read_response(body: Json) -> tuple[Message, Usage | None]:
    return anthropic.read_message({**body, "role": "assistant"}), anthropic.read_usage(
        body.get("usage")
    )


def _thread_of(body: Json) -> Thread | None:
    if not body.get("thread"):
        return None
    previous_id = str(body["thread"].get("previous_message_id") or "")
    return Thread("thread", previous_id, inherited_fields=("system", "tools"))


def _fold_event(folded: Folded, event: Json) -> None:
    kind, message = event.get("type"), folded.body
    if kind == "message_start":
        folded.body = {**event["message"], "content": event["message"].get("content") or []}
    elif kind == "content_block_start":
        message.setdefault("content", []).append(event["content_block"])
    elif kind in ("content_block_delta", "content_block_stop") and message.get("content"):
        blocks = message["content"]
        index = min(event.get("index", 0), len(blocks) - 1)
        if kind == "content_block_delta":
            _extend_block(blocks[index], event["delta"])
        elif event.get("incomplete"):
            del blocks[index]
        else:
            _parse_input(blocks[index])
    elif kind == "message_delta":
        message.update(without_nulls(event.get("delta")))
        # The counts are cumulative: each one given replaces the last, and the others stand.
        message["usage"] = without_nulls(message.get("usage")) | without_nulls(event.get("usage"))
        message.update(without_nulls({"context_management": event.get("context_management")}))
    folded.complete = kind == "message_stop" or bool(folded.body.get("stop_reason"))


def _extend_block(block: Json, delta: Json) -> None:
    is_whole = delta.get("type") in ("signature_delta", "compaction_delta")
    for key, value in delta.items():
        if key != "type" and isinstance(value, str):
            block[key] = value if is_whole else (block.get(key) or "") + value


def _parse_input(block: Json) -> None:
    """A call that max_tokens cut off keeps its finished arguments, as it does in the SDK."""
    with suppress(ValueError):
        block["input"] = from_json(block.pop("partial_json", "").encode(), partial_mode=True)


def _complete_body(folded: Json, events: list[Json]) -> Json:
    content = [dict(block) for block in folded["content"]]
    for event in events:
        citation = (event.get("delta") or {}).get("citation")
        if citation and event["index"] < len(content):
            block = content[event["index"]]
            block["citations"] = [*(block.get("citations") or ()), citation]
    return {**folded, "content": content}


def _unfold(body: Json, request: Json) -> Stream:
    """The text "Aye" becomes an empty block's start, a `text_delta` of "Aye", and its stop."""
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
    delta = {**ending, **picked(body, "container")}
    closing = {"delta": delta, "usage": usage, **picked(body, "context_management")}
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
        summary = picked(block, "content", "encrypted_content")
        return {**block, **dict.fromkeys(summary)}, [{"type": "compaction_delta", **summary}]
    return block, []


def _edit_calls(body: Json, edit: EditCall) -> Json:
    content = []
    for block in body["content"]:
        if block.get("type") != "tool_use":
            content.append(block)
        elif call := edit(ToolCall(block["name"], block["input"])):
            content.append({**block, "name": call.name, "input": call.arguments})
    return {**body, "content": content}


def _write_reply(draft: Draft, request: Json) -> Json:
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


MESSAGES = WireProtocol(
    name="messages",
    sdk=Sdk(
        module="anthropic",
        error_class="AnthropicError",
        user_agent=r"(Async)?Anthropic\w*/",
        key_variable="ANTHROPIC_API_KEY",
        credential_headers=("authorization", "x-api-key", "x-amz-security-token"),
    ),
    match=_match,
    counting_paths=("/count_tokens", "/count-tokens", "/count-tokens:rawPredict"),
    is_request=has_chat_messages,
    is_response=_is_response,
    conversation_field="messages",
    shared_fields=("system", "tools"),
    to_messages_request=_with_api,
    read_response=_read_response,
    reply_items=_reply_items,
    fold_event=_fold_event,
    last_events=(b"message_stop",),
    unfold=_unfold,
    edit_calls=_edit_calls,
    write_reply=_write_reply,
    complete_body=_complete_body,
    thread_of=_thread_of,
)

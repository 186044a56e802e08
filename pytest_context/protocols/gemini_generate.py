"""Gemini's `generateContent`, on its own API and on Vertex: its paths, replies and streams."""

import re
from collections.abc import Iterator

from pytest_context.content import Json
from pytest_context.protocols import gemini
from pytest_context.protocols.wire import (
    Draft,
    EditCall,
    Folded,
    Sdk,
    Stream,
    ToolCall,
    WireProtocol,
    without_nulls,
)

_PATH = re.compile(r"/((?:tunedModels/|endpoints/)?[^/]+):(streamG|g)enerateContent$")


def _match(path: str) -> Json | None:
    found = _PATH.search(path)
    return {"model": found[1], "stream": found[2] != "g"} if found else None


def _reply_items(body: Json) -> list[Json]:
    first = (body.get("candidates") or [])[:1]
    return [{**(candidate.get("content") or {}), "role": "model"} for candidate in first]


def _fold_chunk(folded: Folded, chunk: Json) -> None:
    body = folded.body
    for name, value in chunk.items():
        if name == "usageMetadata":
            body[name] = body.get(name, {}) | value
        elif name != "candidates":
            body[name] = value
    for piece in chunk.get("candidates") or ():
        candidates, index = body.setdefault("candidates", []), piece.get("index") or 0
        whole = next((each for each in candidates if (each.get("index") or 0) == index), None)
        if whole is None:
            candidates.append(whole := {})
        parts = whole.get("content", {}).get("parts", [])
        for part in (piece.get("content") or {}).get("parts") or ():
            _add_part(parts, part)
        whole.update(piece, content={"role": "model", "parts": parts})
        folded.complete |= bool(piece.get("finishReason"))
    folded.complete |= bool((chunk.get("promptFeedback") or {}).get("blockReason"))


def _add_part(parts: list[Json], part: Json) -> None:
    """A text goes on until it is signed, or turns from thinking to speaking."""
    last = parts[-1] if parts else {}
    is_alike = "text" in last and "text" in part and last.get("thought") == part.get("thought")
    if is_alike and "thoughtSignature" not in last:
        parts[-1] = {**last, **part, "text": last["text"] + part["text"]}
    elif part != {"text": ""}:
        parts.append(part)


def _edit_calls(body: Json, edit: EditCall) -> Json:
    def edited(parts: list[Json]) -> Iterator[Json]:
        for part in parts:
            if not (old := part.get("functionCall")):
                yield part
            elif new := edit(ToolCall(old["name"], old.get("args"))):
                call = without_nulls({**old, "name": new.name, "args": new.arguments})
                yield {**part, "functionCall": call}

    def with_edits(candidate: Json) -> Json:
        if not (parts := (candidate.get("content") or {}).get("parts")):
            return candidate
        return {**candidate, "content": {**candidate["content"], "parts": list(edited(parts))}}

    if not body.get("candidates"):
        return body
    return {**body, "candidates": list(map(with_edits, body["candidates"]))}


def _write_reply(draft: Draft, request: Json) -> Json:
    parts: list[Json] = [{"text": draft.text}] if draft.text else []
    parts += [{"functionCall": {"name": c.name, "args": c.arguments}} for c in draft.calls.values()]
    content = {"role": "model", "parts": parts}
    return {
        "responseId": draft.id,
        "modelVersion": request.get("model"),
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": draft.input_tokens,
            "candidatesTokenCount": draft.output_tokens,
            "totalTokenCount": draft.input_tokens + draft.output_tokens,
        },
    }


GENERATE_CONTENT = WireProtocol(
    name="gemini",
    sdk=Sdk(
        module="google.genai",
        user_agent=r"google-genai-sdk/",
        # Not GOOGLE_API_KEY, which an agent's tools may need for Google's other services.
        key_variable="GEMINI_API_KEY",
        credential_headers=("authorization", "x-goog-api-key"),
    ),
    match=_match,
    counting_paths=(":countTokens",),
    is_request=lambda body: "contents" in body,
    is_response=lambda body: isinstance(body.get("candidates"), list),
    conversation_field="contents",
    shared_fields=("systemInstruction", "system_instruction", "tools", "generationConfig"),
    to_messages_request=gemini.translate_request,
    read_response=lambda body: gemini.read_reply_items(_reply_items(body), body),
    reply_items=_reply_items,
    fold_event=_fold_chunk,
    # No event is known to be the last: the usage may follow the reason for finishing.
    last_events=(),
    unfold=lambda body, _request: Stream([body]),
    edit_calls=_edit_calls,
    write_reply=_write_reply,
    thread_of=gemini.thread_of,
    steadied=gemini.with_steady_ids,
)

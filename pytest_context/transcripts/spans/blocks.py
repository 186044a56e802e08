"""The parts of a message in a span, as blocks in Anthropic's format.

A span holds them as its library had them: in the shape of the GenAI convention, Gemini, Converse,
the Vercel AI SDK, OpenAI or Anthropic. Content that was left out becomes the text `LEFT_OUT`.
"""

import re
from typing import Any

from pytest_context.content import Json
from pytest_context.protocols.fields import as_text
from pytest_context.transcripts.spans.span import decoded, first_of

LEFT_OUT = "(left out of the trace)"

# What instrumentations write in the place of a text, or after the start of one.
_PLACEHOLDER = re.compile(
    r"(__|[\[<])(redacted|scrubbed|truncated|fully masked|masked|hidden|omitted|filtered)"
    r"[^\n]{0,80}(__|[\]>])",
    re.IGNORECASE,
)
_CUT_ENDING = re.compile(r"[\[<(]\W{0,3}truncated[^\n]{0,60}[\]>)]\W{0,3}$", re.IGNORECASE)
_ENDING_LENGTH = 80
# Gemini and Converse give a block no type: its one field says what it is.
_TYPES_BY_FIELD = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_call_response"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData", "image"), "blob"),
    "reasoningContent": "reasoning",
    "cachePoint": "cache_point",
}
_BLOCK_TYPES = ("text", "tool_use", "tool_result", "thinking", "image", "image_url", "input_text")
_ID_FIELDS = ("id", "toolUseId", "toolCallId", "call_id")


def read_blocks(content: Any) -> list[Json]:
    """Some instrumentations write a list of blocks as one JSON text."""
    if isinstance(content, str) and content.startswith("[{"):
        parsed = decoded(content)
        content = parsed if isinstance(parsed, list) and all(map(_is_block, parsed)) else content
    if content in (None, ""):
        return []
    parts = content if isinstance(content, list | tuple) else [content]
    return [block for part in parts if (block := _read_block(part))]


def tool_call(call: Json) -> Json:
    """Its name and arguments stand beside its id, or under `function`."""
    function = call.get("function") or call
    arguments = decoded(first_of(function, "arguments", "args", "input")) or {}
    return {
        "type": "tool_use",
        "id": first_of(call, *_ID_FIELDS),
        "name": first_of(function, "name", "toolName"),
        "input": arguments if isinstance(arguments, dict) else {"input": arguments},
    }


def tool_result(call_id: object, content: Any) -> Json:
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        content = content["value"]
    is_blocks = isinstance(content, list) and all(map(_is_block, content))
    blocks = read_blocks(content if is_blocks else as_text(content))
    return {"type": "tool_result", "tool_use_id": call_id, "content": blocks}


def is_cut(block: Json) -> bool:
    if block.get("type") == "tool_result":
        return any(map(is_cut, block["content"]))
    text = block.get("text")
    if not isinstance(text, str):
        return False
    is_placeholder = text == LEFT_OUT or _PLACEHOLDER.fullmatch(text)
    return bool(is_placeholder or _CUT_ENDING.search(text[-_ENDING_LENGTH:]))


def _is_block(part: object) -> bool:
    if not isinstance(part, dict):
        return False
    is_untyped = len(part) == 1 and next(iter(part)) in (*_TYPES_BY_FIELD, "text", "json")
    return is_untyped or part.get("type") in _BLOCK_TYPES


def _read_block(part: Any) -> Json | None:
    if not isinstance(part, dict):
        return _text(part)
    kind = part.get("type")
    if kind is None:
        name = next((name for name in _TYPES_BY_FIELD if isinstance(part.get(name), dict)), None)
        if name:
            return _read_block({**part[name], "type": _TYPES_BY_FIELD[name]})
        if part.get("thought"):
            return {"type": "thinking", "thinking": part.get("text")}
        return _text(part.get("text", part.get("json", part)))
    return _read_typed(str(kind), part)


def _read_typed(kind: str, part: Json) -> Json | None:
    match kind:
        case "text" | "input_text" | "output_text":
            return _text(part.get("content", part.get("text", LEFT_OUT)))
        case "tool_call" | "tool-call" | "tool_use":
            return tool_call(part)
        case "tool_call_response" | "tool-result":
            names = (name for name in ("response", "result", "output", "content") if name in part)
            content = next((part[name] for name in names), LEFT_OUT)
            return tool_result(first_of(part, *_ID_FIELDS), content)
        case "tool_result":
            return tool_result(part.get("tool_use_id"), part.get("content") or "")
        case "reasoning" | "thinking":
            thought = part.get("reasoningText") or part
            return {
                "type": "thinking",
                "thinking": first_of(thought, "content", "thinking", "text", "reasoning"),
                "signature": first_of(thought, "signature", "encrypted_content"),
            }
        case "blob" | "uri" | "binary" | "image-url":
            # Its bytes would count as text. The provider's total gives its size.
            return {"type": "image", "source": {"type": "url", "url": ""}}
        case "cache_point":
            return None
    return part | {"type": kind}


def _text(value: object) -> Json | None:
    return None if value in (None, "") else {"type": "text", "text": as_text(value)}

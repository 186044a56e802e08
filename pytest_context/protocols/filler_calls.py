"""The tool calls of `fillers.trajectory()`: how they are recognised, and each API's form of them.

A call is the filler's if it has one of these tools and an id from `call_id`. Anthropic's own ids
have capitals. A result is the filler's if it has such an id, and no other tool was called under it.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias

from pytest_context.content import Json

Format: TypeAlias = Literal["anthropic", "openai-chat", "openai-responses"]

# Each tool, and its one argument.
TOOLS = (("search_notes", "query"), ("open_note", "title"), ("browse_notebook", "topic"))

_CALL_ID = re.compile(r"toolu_[0-9a-f]{24}")
_ID_FIELDS = {"tool_use": "id", "tool_result": "tool_use_id"}


def call_id(digest: str) -> str:
    return f"toolu_{digest[:24]}"


def id_in(block: object) -> str:
    """The id of one of Anthropic's blocks for a call or a result. Empty for any other."""
    if not isinstance(block, Mapping) or (field := _ID_FIELDS.get(str(block.get("type")))) is None:
        return ""
    return str(block.get(field) or "")


def filler_ids(blocks: Iterable[Any]) -> set[str]:
    """The ids of the filler's calls and results among `blocks`."""
    alike = [block for block in blocks if _CALL_ID.fullmatch(id_in(block))]
    calls = (block for block in alike if block["type"] == "tool_use")
    foreign = {call["id"] for call in calls if call.get("name") not in dict(TOOLS)}
    return set(map(id_in, alike)) - foreign


def _for_chat(block: Json) -> Json:
    if block["type"] == "tool_result":
        return {"role": "tool", "tool_call_id": id_in(block), "content": block["content"]}
    call = {"id": id_in(block), "type": "function", "function": _function(block)}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _for_responses(block: Json) -> Json:
    if block["type"] == "tool_result":
        return {"type": "function_call_output", "call_id": id_in(block), "output": block["content"]}
    return {"type": "function_call", "call_id": id_in(block), **_function(block)}


def _function(call: Json) -> Json:
    return {"name": call["name"], "arguments": json.dumps(call["input"])}


_WRITERS: dict[Format, Callable[[Json], Json]] = {
    "openai-chat": _for_chat,
    "openai-responses": _for_responses,
}


def in_format(message: Json, format: Format) -> Json:
    """A message of the filler, which holds a text or one block. All formats write a text alike."""
    if format == "anthropic" or isinstance(message["content"], str):
        return message
    return _WRITERS[format](message["content"][0])

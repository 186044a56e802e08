"""The requests and replies that spans hold as data, in Anthropic's format.

Only messages, the system prompt and tools are taken from a request. Its other fields may hold
headers and keys.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Any

from pytest_context.content import Json
from pytest_context.protocols import langchain, openai
from pytest_context.transcripts.messages import is_item
from pytest_context.transcripts.spans.blocks import (
    LEFT_OUT,
    is_cut,
    read_blocks,
    tool_call,
    tool_result,
)
from pytest_context.transcripts.spans.span import decoded, first_of

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response"), "tool"),
}
# smolagents writes a call out as text, in a message whose role is `tool-call`.
_WRITTEN_CALL = re.compile(r"'name\\?': \\?'([\w.-]+)")
_SYSTEM_FIELDS = ("system", "instructions", "system_instruction", "systemInstruction")
_SCHEMA_FIELDS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")


@dataclass
class Request:
    """`system` and `tools` are None where the span does not give them."""

    messages: list[Json] = field(default_factory=list)
    system: list[Json] | None = None
    tools: list[Json] | None = None
    # True for one text, which may be all that was sent or only the user's question.
    is_bare: bool = False

    @property
    def blocks(self) -> list[Json]:
        return [block for message in self.messages for block in message["content"]]

    @property
    def is_cut(self) -> bool:
        """Whether it has no messages, a placeholder, or a tool's result without the call."""
        blocks = self.blocks
        kinds = {block.get("type") for block in blocks}
        has_lost_calls = "tool_result" in kinds and all(m["role"] == "user" for m in self.messages)
        return not blocks or has_lost_calls or any(map(is_cut, [*(self.system or ()), *blocks]))


def read_request(saved: Any) -> Request | None:
    """From a list of messages, a request body or a bare prompt. None if it is none of these."""
    data = decoded(saved)
    if isinstance(data, str):
        # JSON that does not parse has been cut off.
        is_prompt = data and not data.lstrip().startswith(("[", "{"))
        return (
            Request([{"role": "user", "content": read_blocks(data)}], is_bare=True)
            if is_prompt
            else None
        )
    if not isinstance(data, dict):
        return _read_list(data) if isinstance(data, list) else None
    # Gemini's SDK keeps the system prompt and the tools under `config`.
    config = data.get("config")
    fields = {**config, **data} if isinstance(config, dict) else data
    sent = first_of(fields, "messages", "input", "contents", "prompt")
    request = _read_list([data]) if "role" in data else read_request(sent)
    if request:
        if system := read_system(first_of(fields, *_SYSTEM_FIELDS)):
            request.system = system + (request.system or [])
        request.tools = read_tools(first_of(fields, "tools", "functions")) or request.tools
    return request


def _read_list(items: list[Any]) -> Request | None:
    if len(items) == 1 and isinstance(items[0], list):
        # LangChain passes a batch of one.
        items = items[0]
    tools = [item["content"] for item in items if _is_definition(item)]
    items = [item for item in items if not _is_definition(item)]
    if not all(isinstance(item, dict) for item in items) or not any(map(_is_message, items)):
        return None
    messages = _joined([_read_item(item) for item in items])
    opening = list(takewhile(lambda message: message["role"] == "system", messages))
    system = [block for message in opening for block in message["content"]]
    return Request(_with_paired_ids(messages[len(opening) :]), system or None, read_tools(tools))


def _is_message(item: Json) -> bool:
    return "role" in item or "parts" in item or langchain.is_message(item) or is_item(item)


def _is_definition(item: Any) -> bool:
    """Langfuse's LangChain handler lists the tools as messages."""
    match item:
        case {"role": "tool", "content": dict(content)} if "tool_call_id" not in item:
            return not {"function", "input_schema", "parameters"}.isdisjoint(content)
    return False


def _read_item(item: Json) -> Json:
    if not item:
        return {"role": "user", "content": read_blocks(LEFT_OUT)}
    if langchain.is_message(item):
        item = langchain.translate_message(item)
    elif "role" not in item and "parts" not in item:
        item = openai.translate_messages([item])[0]
    stated = str(item.get("role")).lower().removeprefix("messagerole.")
    role = _ROLES.get(stated, "user")
    content = first_of(item, "parts", "content", "contents")
    blocks = read_blocks(content)
    if role == "tool" and not any(block.get("type") == "tool_result" for block in blocks):
        said = blocks if isinstance(content, list) else content or ""
        has_content = "content" in item or "parts" in item
        blocks = [
            tool_result(first_of(item, "tool_call_id", "id"), said if has_content else LEFT_OUT)
        ]
    if stated == "tool-call" and (named := _WRITTEN_CALL.search(str(blocks))):
        blocks = [tool_call({"name": named[1], "input": blocks[0].get("text")})]
    extra = item.get("additional_kwargs") or {}
    listed = decoded(first_of(item, "tool_calls", "toolCalls") or extra.get("tool_calls")) or ()
    # OpenInference and LangChain give a call both in the content and beside it.
    calls = [tool_call(call) for call in listed]
    ids = {call["id"] for call in calls}
    blocks = [b for b in blocks if b.get("type") != "tool_use" or b["id"] not in ids] + calls
    if not blocks and role != "assistant" and "content" not in item:
        blocks = read_blocks(LEFT_OUT)
    return {"role": "user" if role == "tool" else role, "content": blocks}


def _joined(messages: list[Json]) -> list[Json]:
    """One message for each turn of the model, and one for the results of its calls."""
    joined: list[Json] = []
    for message in messages:
        both = [*joined[-1:], message]
        if len(both) == 2 and (
            all(each["role"] == "assistant" for each in both) or all(map(_results_in, both))
        ):
            joined[-1]["content"] += message["content"]
        else:
            joined.append(message)
    return joined


def _results_in(message: Json) -> list[Json]:
    return [block for block in message["content"] if block.get("type") == "tool_result"]


def _with_paired_ids(messages: list[Json]) -> list[Json]:
    """A call and its result that have no id, or two different ones, are paired by their order."""
    for number, (said, answer) in enumerate(pairwise(messages)):
        calls = [block for block in said["content"] if block.get("type") == "tool_use"]
        results = _results_in(answer)
        paired = {call["id"] for call in calls} & {r["tool_use_id"] for r in results} - {None}
        lone_calls = (call for call in calls if call["id"] not in paired)
        lone_results = (result for result in results if result["tool_use_id"] not in paired)
        for index, (call, result) in enumerate(zip(lone_calls, lone_results, strict=False)):
            shared = result["tool_use_id"] or call["id"] or f"call_{number}_{index}"
            call["id"] = result["tool_use_id"] = shared
    return messages


def read_system(saved: Any) -> list[Json] | None:
    data = decoded(saved)
    if isinstance(data, dict):
        data = data.get("parts", saved)
    return read_blocks(data) or None


def read_tools(saved: Any) -> list[Json] | None:
    """None unless each is a definition: a list of names says nothing of their size."""
    data = decoded(saved)
    tools = [decoded(tool) for tool in data] if isinstance(data, list) else []
    if not tools or not all(isinstance(tool, dict) and tool for tool in tools):
        return None
    return [
        _read_tool(each)
        for tool in tools
        for each in first_of(tool, "function_declarations", "functionDeclarations") or [tool]
    ]


def _read_tool(tool: Json) -> Json:
    inner = first_of(tool, "function", "toolSpec") or tool
    if tool.get("type") not in (None, "function", "custom") and "description" not in inner:
        # The provider runs it. Its other fields may hold the credentials of an MCP server.
        return {"type": tool["type"], "name": inner.get("name") or tool["type"]}
    return {
        "name": inner.get("name"),
        "description": inner.get("description"),
        "input_schema": decoded(first_of(inner, *_SCHEMA_FIELDS)) or {},
    }


def read_reply(saved: Any) -> Json | None:
    """From a message, a list of messages or blocks, a response body or bare text."""
    data = decoded(saved)
    match data:
        case {"choices": [first, *_]} | {"candidates": [first, *_]} | {"generations": [first, *_]}:
            return read_reply(first)
        case {"message": dict(inner)} | {"output": dict(inner) | list(inner)}:
            return read_reply(inner)
        case {"content": {"parts": _} as inner} | [{"message": _} as inner, *_]:
            return read_reply(inner)
        case [{"role": _} as first, {"finish_reason": _}, *_]:
            # The others are further choices, which the agent does not go on from.
            return read_reply(first)
    listed = data if isinstance(data, list) else [data]
    blocks = [block for item in listed for block in _reply_blocks(item)]
    return {"role": "assistant", "content": blocks} if blocks else None


def _reply_blocks(item: Any) -> list[Json]:
    match item:
        case {"toolName": _}:
            return [tool_call(item)]
        case {"role": _} | {"parts": _} | {"tool_calls": _} | {"call_id": _} | {"kwargs": _}:
            pass
        case {"content": _} if "type" not in item or langchain.is_message(item):
            pass
        case _:
            return read_blocks(item)
    is_bare = "role" not in item and "type" not in item
    return list(_read_item({**item, "role": "assistant"} if is_bare else item)["content"])

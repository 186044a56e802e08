"""The functions that work with or without a fixture."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pytest_context.analysis.budget.history_checks import check_messages
from pytest_context.analysis.budget.history_rules import Strictness
from pytest_context.checks import CheckLog
from pytest_context.content import MALFORMED, History, Json, Prompt
from pytest_context.counting.build_trace import build_trace
from pytest_context.errors import ContextWarning, UsageError
from pytest_context.extensions import extensions as extensions
from pytest_context.protocols import langchain, openai
from pytest_context.protocols.anthropic import read_request
from pytest_context.trace import Parts, Trace
from pytest_context.transcripts.loading import read_messages
from pytest_context.transcripts.source import as_data, explain
from pytest_context.validation import did_you_mean

_WEIGHED = ("system", "messages", "tools")


def count(*, model: str | None = None, **request: Any) -> Parts:
    """The parts of a request that is not sent. It takes any field of a Messages request."""
    __tracebackhide__ = True
    _refuse_misspelt(request)
    current = extensions()
    meter = current.meter()
    body = json.loads(json.dumps({"model": model or current.model, **request}, default=_as_json))
    body = {name: value for name, value in body.items() if value is not None}
    for name in ("messages", "tools"):
        items = body.get(name, [])
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise UsageError(f"{name} must be a list of dictionaries, as the Messages API takes it")
    try:
        prompt = _read(body, request.get("messages") or ())
    except MALFORMED as error:
        raise UsageError(f"count cannot read this request: {explain(error)}") from None
    parts = meter.count(prompt, body)
    _warn(meter.notes)
    return parts


def load(*sources: object) -> Trace:
    """The trace of saved transcripts: files, or messages in memory. The format is detected."""
    __tracebackhide__ = True
    if not sources:
        raise UsageError("load takes a path or a list of messages")
    current = extensions()
    loaded = current.read(sources)
    trace = build_trace(loaded.conversations, current.meter())
    _warn([*loaded.warnings, *current.meter().notes])
    return trace


def assert_well_formed(messages: Iterable[object]) -> None:
    """Fail if the provider would refuse these Anthropic, OpenAI or LangChain messages."""
    __tracebackhide__ = True
    messages = list(messages)
    history = read_messages(messages)
    CheckLog().enforce(check_messages(history, _strictness(messages, history)))


def _strictness(messages: list[Any], history: History) -> Strictness:
    """The rules for a list of messages, going by its format.

    A list that may be OpenAI's or Anthropic's is Anthropic's only if it has content in blocks, and
    does not open with a system message. Plain text with an empty string for a reply is OpenAI's.
    """
    if any(map(langchain.is_message, messages)):
        return Strictness.ORDER
    items = [as_data(message) for message in messages]
    if any("role" not in item for item in items):
        return Strictness.PAIRS
    if any(item["role"] == "tool" for item in items):
        return Strictness.CHAT
    has_blocks = any(isinstance(item.get("content"), list | tuple) for item in items)
    if not has_blocks or items[0]["role"] == "system" or any(map(_is_openai, items)):
        return Strictness.ORDER
    is_plain = all(block.kind == "text" for block in history.blocks())
    has_empty_reply = {"role": "assistant", "content": ""} in items
    return Strictness.ORDER if is_plain and has_empty_reply else Strictness.CLAUDE


def _read(body: Json, given: Iterable[Any]) -> Prompt:
    """A request whose messages and tools may each be in any of the three formats."""
    __tracebackhide__ = True
    messages = body.get("messages", [])
    if "input" in body and not messages:
        return read_request(openai.translate_request(body))
    tools = [
        openai.translate_tool(tool) if _is_openai_tool(tool) else tool
        for tool in body.get("tools", ())
    ]
    if any(map(langchain.is_message, messages)):
        return replace(read_request({**body, "tools": tools}), history=read_messages(list(given)))
    if any(map(_is_openai, messages)):
        # Only for its errors, which name the message: it leaves out unknown fields.
        read_messages(messages)
        messages = openai.translate_messages(messages, sent=True)
    return read_request({**body, "tools": tools, "messages": messages})


def _refuse_misspelt(fields: Iterable[str]) -> None:
    """The API keeps gaining fields, so only a near miss of one that is weighed is refused."""
    __tracebackhide__ = True
    for name in (name for name in fields if name not in _WEIGHED):
        if hint := did_you_mean(name.removesuffix("_prompt"), _WEIGHED, cutoff=0.75):
            raise UsageError(f"a Messages request has no field {name!r}: {hint}")


def _is_openai(message: Json) -> bool:
    """Whether it has anything that Anthropic's format does not."""
    content = message.get("content")
    parts = map(as_data, content) if isinstance(content, list | tuple) else ()
    return (
        message.get("role") in (None, "tool", "function", "developer")
        or not message.keys().isdisjoint(("tool_calls", "function_call", "refusal", "name"))
        or any(isinstance(part, dict) and part.get("type") in openai.PART_TYPES for part in parts)
    )


def _is_openai_tool(tool: Json) -> bool:
    kinds = ("function", "custom", "namespace")
    return tool.get("type") in kinds and "input_schema" not in tool


def _as_json(value: Any) -> object:
    """What the SDK accepts in place of plain data: its own blocks and tools, and iterables."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "tool_call_schema"):
        from langchain_core.utils.function_calling import convert_to_openai_tool

        return openai.translate_tool(convert_to_openai_tool(value))
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    if type(value).__name__ in ("Omit", "NotGiven"):
        return None
    raise UsageError(f"count cannot read a {type(value).__name__} as part of a request")


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(ContextWarning(message), stacklevel=3)

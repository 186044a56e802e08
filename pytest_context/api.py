"""The functions that work with or without a fixture."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pytest_context.analysis.budget.history_checks import check_messages
from pytest_context.checks import CheckLog
from pytest_context.counting.build_trace import build_trace
from pytest_context.errors import ContextWarning, UsageError
from pytest_context.extensions import extensions as extensions
from pytest_context.protocols.anthropic import read_request
from pytest_context.protocols.openai import translate_tool
from pytest_context.trace import Parts, Trace
from pytest_context.transcripts.loading import read_messages, read_transcripts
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
    prompt = read_request(body)
    if any(map(_is_foreign, body.get("messages", ()))):
        prompt = replace(prompt, history=read_messages(list(request["messages"])))
    parts = meter.count(prompt, body)
    _warn(meter.notes)
    return parts


def load(*sources: object) -> Trace:
    """The trace of saved transcripts: files, or messages in memory. The format is detected."""
    __tracebackhide__ = True
    if not sources:
        raise UsageError("load takes a path or a list of messages")
    current = extensions()
    loaded = read_transcripts(sources, current.hook, current.model)
    trace = build_trace(loaded.conversations, current.meter())
    _warn([*loaded.warnings, *current.meter().notes])
    return trace


def assert_well_formed(messages: Iterable[object]) -> None:
    """Fail if a tool call or result among Anthropic, OpenAI or LangChain messages is unpaired."""
    __tracebackhide__ = True
    CheckLog().enforce(check_messages(read_messages(list(messages)).messages()))


def _refuse_misspelt(fields: Iterable[str]) -> None:
    """The API keeps gaining fields, so only a near miss of one that is weighed is refused."""
    __tracebackhide__ = True
    for name in (name for name in fields if name not in _WEIGHED):
        if hint := did_you_mean(name.removesuffix("_prompt"), _WEIGHED, cutoff=0.75):
            raise UsageError(f"a Messages request has no field {name!r}: {hint}")


def _is_foreign(message: dict[str, Any]) -> bool:
    return message.get("role") in (None, "tool") or "tool_calls" in message


def _as_json(value: Any) -> object:
    """What the SDK accepts in place of plain data: its own blocks and tools, and iterables."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "tool_call_schema"):
        from langchain_core.utils.function_calling import convert_to_openai_tool

        return translate_tool(convert_to_openai_tool(value))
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

"""Formats that we know and do not read. Some would pass for a message list, and be misread."""

from typing import Any

from pytest_context.transcripts.source import items

_SPAN_FIELDS = ("resourceSpans", "resource_spans", "span_id", "spanId", "spanID", "spans")


def name_foreign_format(records: list[Any]) -> str | None:
    found = [item for item in items(records) if isinstance(item, dict)]
    if not found:
        return None
    first = found[0]
    if str(first.get("schema_version")).startswith("ATIF"):
        return "an ATIF trajectory"
    traces = first.get("data")
    trace = traces[0] if isinstance(traces, list) and traces else first
    is_span = isinstance(trace, dict) and any(key in trace for key in _SPAN_FIELDS)
    if is_span and "messages" not in first and "role" not in first:
        return "an OpenTelemetry trace"
    inner = first.get("messages")
    messages = inner if isinstance(inner, list) else found
    if (
        {"trajectory", "history"} <= first.keys()
        or "swe-agent" in str(first.get("trajectory_format"))
        or _is_swe_agent(messages)
    ):
        return "a SWE-agent trajectory"
    return None


def _is_swe_agent(messages: list[Any]) -> bool:
    """Its command output comes back in user messages, where it would count as history."""
    for message in messages:
        if not isinstance(message, dict) or "role" not in message:
            continue
        if {"agent", "action", "thought"} <= message.keys():
            return True
        content = message.get("content")
        if isinstance(content, list) and content and isinstance(content[0], dict):
            content = content[0].get("text")
        is_output = isinstance(content, str) and content.startswith("<returncode>")
        if is_output and message["role"] == "user":
            return True
    return False

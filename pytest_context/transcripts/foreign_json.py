"""Formats in JSON that we know and do not read. Some would pass for one that we do read."""

from typing import Any

from pytest_context.content import Json
from pytest_context.transcripts.foreign_files import AS_SPANS, Foreign
from pytest_context.transcripts.source import items

_OWN_READER = "Write a reader for it, with `pytest_context_read_transcript`"
_RECORD = "Record the calls with vcrpy, or in a test"
_AS_MESSAGES = "Convert it to Anthropic's or OpenAI's messages"
_OBSERVATIONS = Foreign(
    "a Langfuse export of traces without their observations", "Export the observations"
)

# By the fields of the first object. A dot leads into an object, or into the first item of a list.
_LOOKALIKES = {
    "span_attributes root_span_id": Foreign("a Braintrust log", AS_SPANS),
    "messages inferenceConfig": Foreign("a Bedrock Converse request body", _RECORD),
    "messages toolConfig": Foreign("a Bedrock Converse request body", _RECORD),
}
_OTHERS = {
    "log.entries": Foreign("a HAR capture", _RECORD),
    "run_type inputs": Foreign("a LangSmith run", AS_SPANS),
    "runs.run_type": Foreign("a LangSmith export", AS_SPANS),
    "eval.task eval.model": Foreign("an Inspect log", AS_SPANS),
    "results.stats results.results": Foreign("a promptfoo result", AS_SPANS),
    "info.trace_id data.spans": Foreign("an MLflow trace", AS_SPANS),
    "info.request_id data.spans": Foreign("an MLflow trace", AS_SPANS),
    "op_name trace_id inputs": Foreign("a Weave call", AS_SPANS),
    "span_id meta metrics": Foreign("a Datadog span", AS_SPANS),
    "object workflow_name": Foreign("an OpenAI Agents trace", AS_SPANS),
    "object span_data": Foreign("an OpenAI Agents trace", AS_SPANS),
    "timestamp type payload": Foreign("a Codex session log", _OWN_READER),
    "type thread_id": Foreign("the output of `codex exec --json`", _OWN_READER),
    "sessionId projectHash": Foreign("a Gemini CLI session", _OWN_READER),
    "mapping current_node": Foreign("a ChatGPT export", _AS_MESSAGES),
    "uuid chat_messages": Foreign("a Claude.ai export", _AS_MESSAGES),
    "conversations.from conversations.value": Foreign("a ShareGPT dataset", _AS_MESSAGES),
    "kind parts.part_kind": Foreign("a pydantic-ai message history", AS_SPANS),
    "contents.parts": Foreign("a Gemini request body", _RECORD),
    "schemaType modelId input": Foreign("a Bedrock invocation log", AS_SPANS),
    "role parts": Foreign("a list of Gemini, GenAI or AI SDK messages", _AS_MESSAGES),
    "nbformat cells": Foreign("a Jupyter notebook", "Save its messages as JSON"),
    "htmlPath observations": _OBSERVATIONS,
    "data.htmlPath": _OBSERVATIONS,
    "id timestamp bookmarked": _OBSERVATIONS,
    "trace.id observations": _OBSERVATIONS,
    "resourceMetrics": Foreign("OpenTelemetry's metrics", "Export the spans"),
}


def name_foreign_format(records: list[Any]) -> Foreign | None:
    first = next((item for item in items(records) if isinstance(item, dict)), {})
    return name_lookalike(records) or _name_by_fields(first, _OTHERS)


def name_lookalike(records: list[Any]) -> Foreign | None:
    """Only the formats that would be misread as messages or requests."""
    found = [item for item in items(records) if isinstance(item, dict)]
    if not found:
        return None
    first = found[0]
    if str(first.get("schema_version")).startswith("ATIF"):
        return Foreign("an ATIF trajectory", _OWN_READER)
    inner = first.get("messages")
    messages = inner if isinstance(inner, list) else found
    if (
        {"trajectory", "history"} <= first.keys()
        or "swe-agent" in str(first.get("trajectory_format"))
        or _is_swe_agent(messages)
    ):
        return Foreign("a SWE-agent trajectory", _OWN_READER)
    return _name_by_fields(first, _LOOKALIKES)


def _name_by_fields(item: Json, formats: dict[str, Foreign]) -> Foreign | None:
    fitting = (paths for paths in formats if all(_has(item, p.split(".")) for p in paths.split()))
    return formats.get(next(fitting, ""))


def _has(value: object, path: list[str]) -> bool:
    if not path:
        return True
    if isinstance(value, list):
        return bool(value) and _has(value[0], path)
    return isinstance(value, dict) and path[0] in value and _has(value[path[0]], path[1:])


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

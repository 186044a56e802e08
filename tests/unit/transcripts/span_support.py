"""Spans of one small run, in each convention and as each exporter writes them."""

import json
from datetime import UTC, datetime

from pytest_context.analysis.budget.limits import check_limits
from pytest_context.counting.build_trace import build_trace
from tests.support.metering import default_meter
from tests.unit.transcripts.support import read

EPOCH = 1_780_000_000
SYSTEM = "Answer from the ship's log."
QUESTION = "When was land sighted?"
PAGE = "Calm sea, and no land in sight today. " * 100
SCHEMA = {"type": "object", "properties": {"page": {"type": "string"}}}
TOOL = {"name": "read", "description": "Read a page.", "parameters": SCHEMA}
ARGUMENTS = {"page": "9"}


def span(span_id, attributes, *, parent=None, at=(0, 1), name="chat", trace="t1", **fields):
    return {
        "trace_id": trace,
        "span_id": span_id,
        "parent_span_id": parent,
        "name": name,
        "start_time": int((EPOCH + at[0]) * 1e9),
        "end_time": int((EPOCH + at[1]) * 1e9),
        "attributes": attributes,
        **fields,
    }


def counts(inputs, outputs=20, model="gpt-4o", **more):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": inputs,
        "gen_ai.usage.output_tokens": outputs,
        **{f"gen_ai.usage.{name}": value for name, value in more.items()},
    }


def agent(name, **more):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **more}


def tool(name):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


def text(content):
    return {"type": "text", "content": content}


def genai(turn, page=PAGE):
    """The content of the first or the second call, in the current GenAI convention."""
    call = {"type": "tool_call", "id": "c1", "name": "read", "arguments": ARGUMENTS}
    messages = [
        {"role": "user", "parts": [text(QUESTION)]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": page}]},
        {"role": "assistant", "parts": [text("In March.")]},
    ]
    return {
        "gen_ai.system_instructions": json.dumps([text(SYSTEM)]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **TOOL}]),
        "gen_ai.input.messages": json.dumps(messages[: 2 * turn + 1]),
        "gen_ai.output.messages": json.dumps([messages[2 * turn + 1]]),
    }


def run(content=genai, sizes=(100, 1_100)):
    return [
        span("root", agent("clerk"), at=(0, 9), name="invoke_agent clerk"),
        span("a", counts(sizes[0]) | content(0), parent="root", at=(1, 2)),
        span("b", counts(sizes[1]) | content(1), parent="root", at=(3, 4)),
    ]


def trace_of(*sources):
    return build_trace(read(*sources).conversations, default_meter())


def sizes_of(*sources):
    return [call.context for call in trace_of(*sources).calls]


def windows_of(*sources):
    return [
        (window.name, window.parent and window.parent.name, [c.context for c in window.calls])
        for window in trace_of(*sources).windows
    ]


def judge(source, **limits):
    return check_limits(trace_of(source), limits)


def iso(nanoseconds):
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat().replace("+00:00", "Z")


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def otlp(spans):
    rows = [
        {
            "traceId": each["trace_id"],
            "spanId": each["span_id"],
            "parentSpanId": each["parent_span_id"] or "",
            "name": each["name"],
            "startTimeUnixNano": str(each["start_time"]),
            "endTimeUnixNano": str(each["end_time"]),
            "attributes": pairs(each["attributes"]),
            "status": {},
        }
        for each in spans
    ]
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": rows}]}]}


def jaeger(spans):
    rows = [
        {
            "traceID": each["trace_id"],
            "spanID": each["span_id"],
            "operationName": each["name"],
            "references": [
                {"refType": "CHILD_OF", "spanID": parent}
                for parent in filter(None, [each["parent_span_id"]])
            ],
            "startTime": each["start_time"] // 1_000,
            "duration": (each["end_time"] - each["start_time"]) // 1_000,
            "tags": [{"key": key, "value": value} for key, value in each["attributes"].items()],
            "logs": [],
        }
        for each in spans
    ]
    return {"data": [{"traceID": "t1", "spans": rows, "processes": {}}]}


def zipkin(spans):
    return [
        {
            "traceId": each["trace_id"],
            "id": each["span_id"],
            "parentId": each["parent_span_id"],
            "name": each["name"],
            "timestamp": each["start_time"] // 1_000,
            "duration": (each["end_time"] - each["start_time"]) // 1_000,
            "tags": {key: str(value) for key, value in each["attributes"].items()},
        }
        for each in spans
    ]


def console(spans):
    return [
        {
            "name": each["name"],
            "context": {"trace_id": f"0x{each['trace_id']}", "span_id": f"0x{each['span_id']}"},
            "parent_id": each["parent_span_id"] and f"0x{each['parent_span_id']}",
            "start_time": iso(each["start_time"]),
            "end_time": iso(each["end_time"]),
            "status": {"status_code": "UNSET"},
            "attributes": each["attributes"],
            "events": [],
        }
        for each in spans
    ]


def phoenix_rows(spans):
    """A data frame has every column in every row, and its whole numbers as fractions."""
    names = {name for each in spans for name in each["attributes"]}
    return [
        {
            "name": each["name"],
            "context.trace_id": each["trace_id"],
            "context.span_id": each["span_id"],
            "parent_id": each["parent_span_id"],
            "start_time": each["start_time"] // 1_000_000,
            "end_time": each["end_time"] // 1_000_000,
            "status_code": "OK",
            **{f"attributes.{name}": None for name in names},
            **{
                f"attributes.{name}": float(value) if isinstance(value, int) else value
                for name, value in each["attributes"].items()
            },
        }
        for each in spans
    ]


def phoenix_columns(spans):
    rows = phoenix_rows(spans)
    return {name: {row["context.span_id"]: row[name] for row in rows} for name in rows[0]}


def phoenix_api(spans):
    return {"data": [{"id": f"key{n}", **each} for n, each in enumerate(console(spans))]}

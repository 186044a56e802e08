"""The reader of OpenTelemetry spans, as OTLP, Jaeger, Zipkin, Phoenix and the SDKs write them."""

import json
from collections.abc import Iterator
from typing import Any

import pluggy

from pytest_context.content import Json
from pytest_context.transcripts.foreign_json import name_foreign_format
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, as_data, items
from pytest_context.transcripts.spans.collection import SpanCollection
from pytest_context.transcripts.spans.span import (
    Event,
    Span,
    decoded,
    first_of,
    flattened,
    read_time,
)
from pytest_context.transcripts.transcript import Transcript, builder_of

# The fields under which exports list their spans or log records, or further lists of them.
_OTLP_LISTS = (
    *("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "batches"),
    *("resourceMetrics", "resource_metrics"),
)
_LISTS = (
    *_OTLP_LISTS,
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans"),
    *("scopeLogs", "scope_logs", "logRecords", "log_records", "data", "traces", "trace", "result"),
)
_CONTEXTS = ("context", "spanContext", "_spanContext")
_SPAN_IDS = ("span_id", "spanId", "spanID", "context.span_id")
_TRACE_IDS = ("trace_id", "traceId", "traceID", "context.trace_id")
_PARENT_IDS = ("parent_span_id", "parentSpanId", "parentSpanID", "parent_id", "parentId")
_STARTS = ("start_time", "startTime", "startTimeUnixNano", "start_time_unix_nano", "timestamp")
_ENDS = ("end_time", "endTime", "endTimeUnixNano", "end_time_unix_nano")
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count", "otel.dropped_attributes_count")
_SDK_ATTRIBUTE_LIMIT = 128
_ERROR_CODES = ("ERROR", "STATUS_CODE_ERROR", "2")
_LOG_FIELDS = ("body", "eventName", "event_name", "severity_number", "observedTimeUnixNano")


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    found = items(records)
    if not _is_export(_as_json(found[0])) or name_foreign_format(records):
        return None
    builder = builder_of(transcript)
    source, spans = builder.source, builder.state.spans
    spans.add_file(source.label, builder.conversation.name, "an OpenTelemetry trace")
    for index, item in enumerate(map(_as_json, found)):
        try:
            for row in _rows(item):
                _add_row(row, source.label, spans)
        except SHAPE_ERRORS as error:
            raise source.error(error, index if len(found) > 1 else None) from None
        if isinstance(item, dict) and "next_cursor" in item:
            builder.state.pages.add_with_cursor(source.label, "Phoenix", item["next_cursor"])
    return True


def _as_json(item: Any) -> Any:
    """A span of the Python SDK, as its console exporter writes it."""
    is_span = hasattr(item, "get_span_context")
    return json.loads(item.to_json()) if is_span else as_data(item)


def _is_export(item: object) -> bool:
    if isinstance(item, list):
        return bool(item) and _is_export(item[0])
    if not isinstance(item, dict) or "role" in item or "messages" in item:
        return False
    if _span_id(item):
        return any(name.startswith(("attributes", "tags", "operationName")) for name in item)
    return any(name in item for name in _OTLP_LISTS) or any(map(_is_export, map(item.get, _LISTS)))


def _rows(item: Any) -> Iterator[Json]:
    """The spans and log records, however deep in lists the export has them."""
    if isinstance(item, list):
        for each in item:
            yield from _rows(each)
    elif not isinstance(item, dict):
        raise Malformed("it is not a span, unlike the others")
    elif isinstance(ids := item.get("context.span_id"), dict):
        # A data frame that was saved by columns.
        yield from ({name: column.get(row) for name, column in item.items()} for row in ids)
    elif _span_id(item):
        yield item
    elif "attributes" in item and first_of(item, *_ENDS):
        raise Malformed("a span has no id")
    else:
        for name in _LISTS:
            yield from _rows(item.get(name) or [])


def _span_id(row: Json) -> str:
    # Zipkin and the JavaScript SDK call it `id`. So does Phoenix its own key, beside the context.
    own = row.get("id") if "traceId" in row else None
    return _id(_with_context(row), *_SPAN_IDS) or str(own or "")


def _with_context(row: Json) -> Json:
    context = first_of(row, *_CONTEXTS)
    return row | context if isinstance(context, dict) else row


def _id(fields: Json, *names: str) -> str:
    return str(first_of(fields, *names) or "").removeprefix("0x")


def _add_row(row: Json, label: str, spans: SpanCollection) -> None:
    trace_id, span_id = _id(_with_context(row), *_TRACE_IDS), _span_id(row)
    if any(name in row for name in _LOG_FIELDS) and not first_of(row, *_ENDS):
        spans.add_event(trace_id, span_id, _read_event(row))
        return
    attributes = flattened(_read_attributes(row))
    if row.get("span_kind") in ("LLM", "AGENT", "TOOL", "CHAIN", "EMBEDDING"):
        attributes.setdefault("openinference.span.kind", row["span_kind"])
    saved_events = decoded(first_of(row, "events", "span_events", "logs")) or ()
    events = [_read_event(event) for event in saved_events]
    failed, failure = _read_status(row, attributes)
    causes = (e.fields.get("exception.message") for e in events if e.name == "exception")
    spans.add_span(
        Span(
            label,
            trace_id,
            span_id,
            _parent_id(row),
            str(first_of(row, "name", "operationName") or ""),
            *_read_times(row),
            attributes,
            events,
            failed,
            " ".join(map(str, [failure, *causes])),
            # The console exporter does not say what it dropped.
            len(attributes) == _SDK_ATTRIBUTE_LIMIT
            or any((row | attributes).get(n) for n in _DROPPED),
        )
    )


def _parent_id(row: Json) -> str:
    references = (each for each in row.get("references") or () if each["refType"] == "CHILD_OF")
    parent: Json = row.get("parentSpanContext") or next(references, {})
    return _id(row, *_PARENT_IDS) or _id(parent, *_SPAN_IDS)


def _read_times(row: Json) -> tuple[float, float]:
    start = read_time(first_of(row, *_STARTS))
    microseconds = row.get("duration")
    end = start + microseconds / 1e6 if isinstance(microseconds, int | float) else start
    return start, max(start, read_time(first_of(row, *_ENDS)) or end)


def _read_status(row: Json, attributes: Json) -> tuple[bool, str]:
    fields = flattened({"status": row.get("status")}) | row | attributes
    code = first_of(fields, "status.code", "status.status_code", "status_code", "otel.status_code")
    message = first_of(
        fields, "status.message", "status.description", "status_message", "otel.status_description"
    )
    failed = str(code).upper() in _ERROR_CODES or first_of(attributes, "error.type", "error")
    return bool(failed), str(message or attributes.get("error") or "")


def _read_event(row: Json) -> Event:
    fields = _read_attributes(row)
    body = decoded(_read_value(row.get("body")))
    fields |= body if isinstance(body, dict) else {}
    name = first_of(row | fields, "event_name", "eventName", "event.name", "event", "name")
    content = decoded(fields.get("gen_ai.event.content"))
    return Event(str(name), content if isinstance(content, dict) else fields)


def _read_attributes(row: Json) -> Json:
    saved = decoded(first_of(row, "attributes", "tags", "fields")) or {}
    if isinstance(saved, list):
        saved = _read_pairs(saved)
    # A data frame has a column for each.
    columns = (name for name in row if name.startswith("attributes."))
    return {name.removeprefix("attributes."): row[name] for name in columns} | saved


def _read_pairs(pairs: list[Json]) -> Json:
    return {pair["key"]: _read_value(pair.get("value")) for pair in pairs}


def _read_value(value: Any) -> Any:
    """OTLP wraps each value in its type: `{"intValue": "12"}`."""
    typed = {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else {}
    if len(typed) != 1:
        return None if value == {} else value
    ((kind, inner),) = typed.items()
    match kind.replace("_v", "V"):
        case "arrayValue":
            return [_read_value(each) for each in inner.get("values") or ()]
        case "kvlistValue":
            return _read_pairs(inner.get("values") or [])
        case "intValue":
            return int(inner)
        case "stringValue" | "boolValue" | "doubleValue" | "bytesValue":
            return inner
    return value

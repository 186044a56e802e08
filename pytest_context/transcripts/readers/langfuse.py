"""The reader of Langfuse's exports: a trace, a list of observations, or one to a line.

An observation becomes the span that Langfuse's own SDK would have sent for it.
"""

import re
from collections.abc import Iterator
from typing import Any

import pluggy

from pytest_context.content import Json
from pytest_context.transcripts.pages import Pages
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, as_data, items
from pytest_context.transcripts.spans.span import Span, decoded, first_of, flattened, read_time
from pytest_context.transcripts.transcript import Transcript, builder_of

_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"),
    *("EMBEDDING", "GUARDRAIL"),
)
_LISTS = ("observations", "trace", "traces", "data")
# The API and the web page write `startTime`, and the export to storage `start_time`.
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


@pluggy.HookimplMarker("pytest")(trylast=True)
def pytest_context_read_transcript(records: list[Any], transcript: Transcript) -> bool | None:
    found = items(records)
    if not any(next(_observations(item), None) for item in found[:100]):
        return None
    builder = builder_of(transcript)
    source, spans = builder.source, builder.state.spans
    spans.add_file(source.label, builder.conversation.name, "a Langfuse export")
    for index, item in enumerate(map(as_data, found)):
        try:
            if not isinstance(item, dict) or ("type" in item and not _is_observation(item)):
                raise Malformed("it is not an observation, unlike the others")
            for observation in _observations(item):
                spans.add_span(_read_observation(observation, source.label))
        except SHAPE_ERRORS as error:
            raise source.error(error, index if len(found) > 1 else None) from None
        _note_page(item.get("meta"), source.label, builder.state.pages)
    return True


def _is_observation(item: Json) -> bool:
    has_start = "startTime" in item or "start_time" in item
    return has_start and "id" in item and str(item.get("type")).upper() in _TYPES


def _observations(saved: Any) -> Iterator[Json]:
    if isinstance(saved, list):
        for each in saved:
            yield from _observations(each)
    elif isinstance(item := as_data(saved), dict):
        if _is_observation(item):
            yield item
        for name in (*_LISTS, "children"):
            yield from _observations(item.get(name))


def _note_page(meta: object, label: str, pages: Pages) -> None:
    if not isinstance(meta, dict):
        return
    number, total = meta.get("page"), meta.get("totalPages")
    if isinstance(number, int) and isinstance(total, int):
        pages.add_numbered(label, str(meta.get("totalItems")), number, total)
    else:
        pages.add_with_cursor(label, "Langfuse", meta.get("cursor"))


def _read_observation(saved: Json, label: str) -> Span:
    row = {_WORD_START.sub("_", name).lower(): value for name, value in saved.items()}
    metadata = decoded(row.get("metadata"))
    metadata = metadata if isinstance(metadata, dict) else {}
    # What came in through OpenTelemetry keeps its attributes here, with the counts as reported.
    kept = flattened({"attributes": decoded(metadata.get("attributes"))}) | metadata
    attributes = {k.partition(".")[2]: v for k, v in kept.items() if k.startswith("attributes.")}
    own = {
        "langfuse.observation.type": row["type"],
        "langfuse.observation.input": row.get("input"),
        "langfuse.observation.output": row.get("output"),
        "langfuse.observation.model.name": first_of(row, "model", "provided_model_name"),
        "langfuse.observation.model.parameters": row.get("model_parameters"),
        "langfuse.observation.usage_details": _usage_details(row),
        "gen_ai.request.tools": metadata.get("tools"),
    }
    start = read_time(row["start_time"])
    return Span(
        label,
        str(row.get("trace_id") or ""),
        str(row["id"]),
        str(row.get("parent_observation_id") or ""),
        str(row.get("name") or ""),
        start,
        max(start, read_time(row.get("end_time"))),
        attributes | {name: value for name, value in own.items() if value},
        failed=row.get("level") == "ERROR",
        failure=str(row.get("status_message") or ""),
    )


def _usage_details(row: Json) -> Any:
    if "provided_usage_details" in row:
        # Without these, the other counts are Langfuse's own estimate from the text.
        return decoded(row["provided_usage_details"])
    if details := decoded(row.get("usage_details")):
        return details
    older = decoded(row.get("usage")) or {}
    if older.get("unit") not in (None, "TOKENS"):
        return None
    counts = {
        "input": first_of(older | row, "input_usage", "prompt_tokens") or older.get("input"),
        "output": first_of(older | row, "output_usage", "completion_tokens") or older.get("output"),
    }
    return counts if counts["input"] else None

import json
import re

import pytest

from pytest_context.errors import UsageError
from tests.unit.transcripts.span_support import (
    ARGUMENTS,
    PAGE,
    QUESTION,
    TOOL,
    counts,
    sizes_of,
    span,
    trace_of,
    windows_of,
)
from tests.unit.transcripts.support import read, save

CALL = {"id": "c1", "name": "read", "args": ARGUMENTS, "type": "tool_call"}
MESSAGES = [
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": PAGE, "tool_call_id": "c1"},
    {"role": "assistant", "content": "In March."},
]
LISTED_TOOL = {"role": "tool", "content": {"type": "function", "function": TOOL}}


def observation(name, kind="GENERATION", *, second=0, parent=None, **fields):
    return {
        "id": name,
        "traceId": "t1",
        "parentObservationId": parent,
        "type": kind,
        "name": name,
        "startTime": f"2026-06-01T10:00:{second:02}.000Z",
        "endTime": f"2026-06-01T10:00:{second + 1:02}.000Z",
        **fields,
    }


def generation(turn, size):
    return observation(
        f"g{turn}",
        second=2 * turn + 1,
        parent="clerk",
        model="gpt-4o",
        input=json.dumps([*MESSAGES[: 2 * turn + 1], LISTED_TOOL]),
        output=MESSAGES[2 * turn + 1],
        usageDetails={"input": size, "output": 20, "total": size + 20},
    )


RUN = [generation(1, 1_100), generation(0, 100), observation("clerk", "AGENT")]
WITHOUT_CONTENT = [each | {"input": None, "output": None} for each in RUN]


def as_stored(each):
    row = {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in each.items()}
    times = {name: row[name].replace("T", " ")[:-1] for name in ("start_time", "end_time")}
    return {"provided_model_name": row.pop("model", ""), **row, **times}


@pytest.mark.parametrize(
    "lines",
    [
        [{"trace": {"id": "t1", "observations": WITHOUT_CONTENT}, "observations": RUN}],
        [{"id": "t1", "htmlPath": "/trace/t1", "input": MESSAGES[:1], "observations": RUN}],
        [{"data": RUN[:1], "meta": {"cursor": "abc"}}, {"data": RUN[1:], "meta": {}}],
        [RUN],
        RUN,
        list(map(as_stored, RUN)),
    ],
    ids=["download", "trace", "pages", "list", "lines", "storage"],
)
def test_each_export_gives_the_same_run(tmp_path, lines):
    path = save(tmp_path / "export.json", lines)
    assert windows_of(path) == [("clerk", None, [100, 1_100])]
    last = trace_of(path).calls[-1]
    assert (last.model, last.reply.text) == ("gpt-4o", "In March.")
    assert list(last.parts.tools_by_name) == list(last.parts.tool_results_by_name) == ["read"]
    assert read(path).warnings == []


@pytest.mark.parametrize(
    "details",
    [
        {"input": 200, "input_cached_tokens": 800, "output": 5, "output_reasoning_tokens": 15},
        {"input": 100, "input_cache_read": 800, "input_audio": 100, "output": 20, "total": 1_020},
        {
            "input": 150,
            "cache_read_input_tokens": 800,
            "cache_creation_input_tokens": 50,
            "output": 20,
        },
        {"input": 1_000, "prompt_details.cache_read": 800, "output": 20, "total": 1_020},
        {"input": 200, "input_cache_read": 800, "input_priority": 1_000, "output": "20"},
        {
            "prompt_tokens": 1_000,
            "prompt_tokens_details": {"cached_tokens": 800},
            "completion_tokens": 20,
        },
    ],
)
def test_kinds_of_token_are_added_up_once(details):
    (call,) = trace_of([observation("g", usageDetails=details)]).calls
    assert (call.context, call.cache_read, call.output_tokens) == (1_000, 800, 20)


@pytest.mark.parametrize(
    "fields",
    [
        {"usage": {"input": 900, "output": 9, "unit": "TOKENS"}},
        {
            "usageDetails": {"input": 5, "input_cache_read": 895},
            "metadata": {"attributes": counts(5)},
        },
        {"promptTokens": 900, "completionTokens": 9},
        {"usageDetails": {"input": 14}, "metadata": json.dumps({"attributes": counts("900")})},
        {"usageDetails": {"input": 14}, "providedUsageDetails": {"input": 900}},
    ],
)
def test_the_counts_are_those_that_were_reported(fields):
    assert sizes_of([observation("g", **fields)]) == [900]


def test_langfuses_own_estimate_is_not_taken_for_the_providers():
    guessed = generation(0, 14) | {"providedUsageDetails": {}}
    assert trace_of([guessed]).source == "estimated"


def test_a_failed_generation_is_left_out():
    failed = observation("x", level="ERROR", input=MESSAGES[:1], statusMessage="Overloaded")
    assert sizes_of([*RUN, failed]) == [100, 1_100]


def test_the_spans_of_langfuses_sdk():
    fields = {
        "type": "generation",
        "input": json.dumps(MESSAGES[:3]),
        "usage_details": '{"input": 999}',
    }
    source = [span("a", {f"langfuse.observation.{k}": v for k, v in fields.items()})]
    (call,) = trace_of(source).calls
    assert (call.context, list(call.parts.tool_results_by_name)) == (999, ["read"])


@pytest.mark.parametrize("meta", [{"page": 1, "totalPages": 2}, {"cursor": "abc"}])
def test_a_further_page_is_pointed_out(meta):
    assert "further page" in read({"data": RUN, "meta": meta}).warnings[0]


def numbered(total, *numbers, items=9):
    return [{"page": n, "totalPages": total, "totalItems": items} for n in numbers]


@pytest.mark.parametrize(
    ("metas", "missing"),
    [
        (numbered(2, 1, 2), None),
        (numbered(2, 2, 1), None),
        ([{"cursor": "abc"}, {}], None),
        ([{"cursor": None}, {"cursor": "abc"}], None),
        ([{"cursor": "abc"}, {"cursor": "def"}], "not given, so"),
        (numbered(3, 1, 3), "(2 of 3)"),
        (numbered(2, 2), "(1 of 2)"),
        (numbered(10**12, 1), "(2, 3, 4, 5, 6, ... of"),
        (numbered(2, 1, 2) + numbered(2, 1, items=7), "(2 of 2)"),
    ],
)
def test_only_a_page_that_was_not_given_is_pointed_out(tmp_path, metas, missing):
    pages = [{"data": RUN, "meta": meta} for meta in metas]
    files = [save(tmp_path / f"{n}.json", [page]) for n, page in enumerate(pages)]
    for sources in (files, [save(tmp_path / "all.jsonl", pages)]):
        warnings = [each for each in read(*sources).warnings if "further page" in each]
        assert [missing in each for each in warnings] == ([True] if missing else [])


def test_a_paged_export_of_spans_follows_the_same_rule():
    first, last = ({"data": [span(n, counts(9))], "next_cursor": c} for n, c in ["a2", ("b", None)])
    assert "further page" in read(first).warnings[0]
    assert not any("further page" in each for each in read(first, last).warnings)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([RUN[2]], "a Langfuse export with no model call"),
        ({"data": [{"htmlPath": "/t", "observations": ["g0"]}]}, "without their observations"),
        ([RUN[0], {"id": "g", "type": "GENERATION"}], "item 2: it is not an observation"),
    ],
)
def test_an_export_that_cannot_be_judged_is_refused(source, message):
    with pytest.raises(UsageError, match=message):
        read(source)

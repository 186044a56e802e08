import json

import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st

from pytest_context.errors import UsageError
from tests.unit.transcripts.span_support import (
    agent,
    counts,
    genai,
    sizes_of,
    span,
)
from tests.unit.transcripts.support import read


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"resourceSpans": []}, "an OpenTelemetry trace with no span"),
        ([span("a", {"http.method": "GET"})], "with no model call among its 1 span"),
        ([span("a", counts(900) | agent("lead"))], "an agent's span gives only a sum"),
        ([span("a", {"gen_ai.operation.name": "chat"})], "neither token counts nor messages"),
        ([span("a", counts(0), status={"code": 2})], "every model call failed"),
        ([span("a", counts("many"))], 'span "a": a token count is not a number'),
        ([span("a", counts(-5))], "its usage holds an impossible token count"),
        ([span("a", counts(5), start_time="noon")], "neither a number nor in ISO 8601"),
        (
            [span("a", counts(5), parent="b"), span("b", {}, parent="a")],
            "its parents form a circle",
        ),
        ([span(f"s{n}", counts(5), parent=f"s{n + 1}") for n in range(1_002)], "than 1,000 deep"),
        ([span("a", counts(5)), span("", counts(5))], "item 2: a span has no id"),
        ([span("a", counts(5)), 7], "item 2: it is not a span"),
    ],
)
def test_a_trace_that_cannot_be_judged_is_refused(source, message):
    with pytest.raises(UsageError, match=message):
        read(source)


KEYS = st.sampled_from(
    [
        "role",
        "content",
        "parts",
        "type",
        "text",
        "messages",
        "tools",
        "tool_calls",
        "function",
        "id",
        "name",
        "message",
        "toolUse",
    ]
)
WORDS = st.sampled_from(
    ["user", "tool", "assistant", "system", "text", "tool_call", "tool_result", "tool_use"]
)
DATA = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@seed(13)
@example("gen_ai.input.messages", {"type": []}, "user")
@settings(max_examples=150, deadline=None, database=None)
@given(st.sampled_from([*genai(0), "input.value", "llm.input_messages", "llm.tools"]), DATA, WORDS)
def test_no_content_changes_a_reported_total(name, data, role):
    for value in (data, [{"role": role, "content": data}], [{"role": role, "parts": [data]}]):
        assert sizes_of([span("a", counts(500) | {name: json.dumps(value)})]) == [500]

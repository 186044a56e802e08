import json

import pytest

from tests.unit.transcripts import span_support as exporters
from tests.unit.transcripts.span_support import (
    ARGUMENTS,
    PAGE,
    QUESTION,
    SCHEMA,
    SYSTEM,
    TOOL,
    agent,
    counts,
    genai,
    otlp,
    pairs,
    run,
    sizes_of,
    span,
    tool,
    trace_of,
    typed,
    windows_of,
)
from tests.unit.transcripts.support import read, save, user

CLERK = [("clerk", None, [100, 1_100])]
CALL = {"id": "c1", "function": {"name": "read", "arguments": json.dumps(ARGUMENTS)}}
CHAT = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": PAGE},
    {"role": "assistant", "content": "In March."},
]


def sent_and_said(messages, turn):
    return messages[: 2 * turn + 2], messages[2 * turn + 2]


def dotted(value, name):
    if not isinstance(value, dict | list):
        return {name: value}
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, each in inner for k, v in dotted(each, f"{name}.{key}").items()}


def indexed(turn):
    sent, said = sent_and_said(CHAT, turn)
    function = {**TOOL, "parameters": json.dumps(SCHEMA)}
    fields = {"prompt": sent, "completion": [said]}
    return dotted(fields, "gen_ai") | dotted([function], "llm.request.functions")


def openinference_lists(turn):
    def message(each):
        calls = [dotted(call, "tool_call") for call in each.get("tool_calls", ())]
        return {f"message.{name}": value for name, value in (each | {"tool_calls": calls}).items()}

    sent, said = sent_and_said(CHAT, turn)
    return {
        "llm.input_messages": list(map(message, sent)),
        "llm.output_messages": [message(said)],
        "llm.tools": [{"tool.json_schema": json.dumps({"type": "function", "function": TOOL})}],
    }


def openinference(turn):
    lists = openinference_lists(turn).items()
    return {k: v for name, value in lists for k, v in dotted(value, name).items()}


def request_body(turn):
    sent, said = sent_and_said(CHAT, turn)
    body = {"messages": sent, "tools": [{"type": "function", "function": TOOL}]}
    return {
        "input.value": json.dumps(body | {"extra_headers": {"x-team": "harbour-office"}}),
        "output.value": json.dumps({"choices": [{"message": said}]}),
    }


def adk(turn):
    result = {"name": "read", "response": {"result": PAGE}}
    contents = [
        {"role": "user", "parts": [{"text": QUESTION}]},
        {"role": "model", "parts": [{"function_call": {"name": "read", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"function_response": result}]},
        {"role": "model", "parts": [{"text": "In March."}]},
    ]
    config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": [TOOL]}]}
    request = {"config": config, "contents": contents[: 2 * turn + 1]}
    return {
        "gcp.vertex.agent.llm_request": json.dumps(request),
        "gcp.vertex.agent.llm_response": json.dumps({"content": contents[2 * turn + 1]}),
    }


def ai_sdk(turn):
    call = {"toolCallId": "c1", "toolName": "read", "input": ARGUMENTS}
    result = {"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": PAGE}}
    messages = [
        *CHAT[:2],
        {"role": "assistant", "content": [{"type": "tool-call", **call}]},
        {"role": "tool", "content": [result]},
    ]
    said = (
        {"ai.response.text": "In March."} if turn else {"ai.response.toolCalls": json.dumps([call])}
    )
    sent = json.dumps(messages[: 2 * turn + 2])
    return {"ai.prompt.messages": sent, "ai.prompt.tools": [json.dumps(TOOL)], **said}


def structured(turn):
    return {name: json.loads(value) for name, value in genai(turn).items()}


def assert_is_the_run(source):
    assert windows_of(source) == CLERK
    first, second = trace_of(source).calls
    assert [block.tool for block in first.reply.blocks] == ["read"]
    assert second.reply.text == "In March."
    assert SYSTEM in str(second.request)
    assert list(second.parts.tools_by_name) == ["read"]
    assert second.parts.tool_results_by_name["read"] > 900
    assert second.parts.inferred == 0
    assert "harbour-office" not in str(second.request)
    assert read(source).warnings == []


@pytest.mark.parametrize(
    "content",
    [genai, structured, indexed, openinference, openinference_lists, request_body, adk, ai_sdk],
)
def test_each_convention_gives_the_same_run(content):
    assert_is_the_run(otlp(run(content)))


@pytest.mark.parametrize(
    "exporter",
    ["otlp", "jaeger", "zipkin", "console", "phoenix_rows", "phoenix_columns", "phoenix_api"],
)
def test_each_exporter_gives_the_same_run(exporter):
    export = getattr(exporters, exporter)(run()[::-1])
    assert_is_the_run(export)
    assert [call.seconds for call in trace_of(export).calls] == [1, 1]


def test_a_trace_may_lie_in_lines_and_in_several_files(tmp_path):
    root, first, second = run()
    early = save(tmp_path / "early.jsonl", [otlp([first]), {"resourceMetrics": []}, otlp([second])])
    late = tmp_path / "late.txt"
    late.write_text("".join(json.dumps(s, indent=4) for s in exporters.console([second, root])))
    assert windows_of(early, late) == CLERK


def message_events(turn):
    sent, said = sent_and_said(CHAT, turn)
    events = [(f"gen_ai.{each['role']}.message", each) for each in sent]
    return [*events, ("gen_ai.choice", {"index": 0, "message": said})]


def converse_events(turn):
    call = {"toolUse": {"toolUseId": "c1", "name": "read", "input": ARGUMENTS}}
    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": PAGE}]}}
    blocks = {
        "system": {"text": SYSTEM},
        "user": {"text": QUESTION},
        "assistant": call,
        "tool": result,
    }
    events = [(f"gen_ai.{r}.message", {"content": json.dumps([b])}) for r, b in blocks.items()]
    said = [{"text": "In March."} if turn else call]
    return [*events[: 2 * turn + 2], ("gen_ai.choice", {"message": json.dumps(said)})]


def details_event(turn):
    return [("gen_ai.client.inference.operation.details", structured(turn))]


def only_tools(_turn):
    return {"gen_ai.tool.definitions": json.dumps([TOOL])}


@pytest.mark.parametrize("events", [message_events, converse_events, details_event])
def test_content_in_events(events):
    spans = run(only_tools)
    for turn, each in enumerate(spans[1:]):
        each["events"] = [{"name": name, "attributes": pairs(f)} for name, f in events(turn)]
    assert_is_the_run(spans)


def test_content_in_log_records():
    records = [
        {"traceId": "t1", "spanId": span_id, "eventName": name, "body": typed(fields)}
        for turn, span_id in enumerate("ab")
        for name, fields in message_events(turn)
    ]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    assert_is_the_run([logs, otlp(run(only_tools))])


def test_the_fuller_copy_of_a_request_is_read():
    def first_messages_only(turn):
        return openinference(0) | request_body(turn)

    assert trace_of(run(first_messages_only)).calls[1].parts.tool_results > 900


def test_a_result_is_paired_with_a_call_that_is_sent_back_under_another_id():
    spans = run()
    fields = spans[2]["attributes"]
    fields["gen_ai.input.messages"] = fields["gen_ai.input.messages"].replace('"c1"', '"fc_1"', 1)
    assert_is_the_run(spans)


@pytest.mark.parametrize(
    ("usage", "context", "cached"),
    [
        (counts(1_000, **{"cache_read.input_tokens": 800}), 1_000, 800),
        (counts(12, cache_read_input_tokens=9_000, cache_creation_input_tokens=88), 9_100, 9_000),
        (counts(1_000, cache_read_input_tokens=800, total_tokens=1_820), 1_800, 800),
        (counts(1_000, cache_read_input_tokens=800, total_tokens=1_020), 1_000, 800),
        (counts(600, model="claude-x", cache_read_input_tokens=500) | genai(1), 1_100, 500),
        (counts(1_100, model="claude-x", cache_read_input_tokens=500) | genai(1), 1_100, 500),
        ({"llm.token_count": {"prompt": "70", "prompt_details": {"cache_read": 30}}}, 70, 30),
    ],
)
def test_cached_tokens_are_in_the_context_once(usage, context, cached):
    (call,) = trace_of([span("a", usage)]).calls
    assert (call.context, call.cache_read, call.source) == (context, cached, "reported")


def test_counts_that_a_long_span_has_lost_are_taken_from_its_reply():
    reply = {"choices": [{"message": CHAT[-1]}], "usage": {"prompt_tokens": 777}}
    fields = {"openinference.span.kind": "LLM", "output.value": json.dumps(reply)}
    assert sizes_of([span("a", fields)]) == [777]


def test_nested_reports_of_a_call_count_once_with_the_best_of_each():
    spans = run(sizes=(70, 1_070))
    spans += [
        span("http", {}, parent="a", at=(1, 2)),
        span("a2", counts(100), parent="http", at=(1.1, 1.9)),
        span("b2", counts(1_100), parent="b", at=(3.1, 3.9)),
    ]
    assert_is_the_run(spans)


def test_a_call_span_that_sums_several_is_no_call():
    spans = run()
    spans[0]["attributes"] = counts(1_200, 40)
    assert sizes_of(spans) == [100, 1_100]


def test_an_agent_that_sums_its_calls_is_no_call():
    spans = run()
    spans[0]["attributes"] = counts(1_200, 40) | agent("clerk")
    assert windows_of(spans) == CLERK


@pytest.mark.parametrize(
    "inner",
    [
        span("b", counts(50), parent="a", at=(2, 3)),
        span("b", counts(50, 3, model="guard"), parent="a", at=(0.2, 0.4)),
    ],
)
def test_another_call_below_a_call_is_its_own(inner):
    assert sizes_of([span("a", counts(100)), inner]) == [100, 50]


def test_a_call_that_a_client_reports_in_a_trace_of_its_own_counts_once():
    own = counts(1_130, **{"cache_read.input_tokens": 30})
    spans = [*run(), span("x", own, trace="t2", name="messages.create", at=(3.1, 3.9))]
    assert windows_of(spans) == [("clerk", None, [100, 1_130])]


def test_spans_with_one_response_id_count_once():
    fields = counts(100) | {"gen_ai.response.id": "msg_1"}
    assert sizes_of([span("a", fields), span("b", fields, at=(0.5, 1.5))]) == [100]


def test_parallel_calls_of_one_size_all_count():
    spans = [span("a", counts(100), at=(0, 3)), span("b", counts(100), at=(1, 2))]
    assert windows_of(spans) == [("main", None, [100]), ("main#2", None, [100])]


def test_embeddings_are_no_calls():
    embedding = counts(9_000, model="voyage-3") | {"gen_ai.operation.name": "embeddings"}
    assert sizes_of([*run(), span("e", embedding, parent="root")]) == [100, 1_100]


def test_each_trace_has_its_own_windows():
    later = [each | {"trace_id": "t2"} for each in run(sizes=(101, 1_101))]
    assert windows_of([*run(), *later]) == [*CLERK, ("clerk#2", None, [101, 1_101])]


@pytest.mark.parametrize("holder", ["root", "a"], ids=["in the agent", "in the open call"])
def test_sub_agents_come_from_the_parents_of_spans(holder):
    spans = [
        span("root", agent("lead"), at=(0, 20)),
        span("a", counts(100), parent="root", at=(1, 2 if holder == "root" else 10)),
        span("ask", tool("ask"), parent=holder, at=(2, 9)),
        span("w", agent("reader"), parent="ask", at=(2, 9)),
        span("w1", counts(500), parent="w", at=(3, 4)),
        span("w2", counts(900), parent="w", at=(5, 6)),
        span("b", counts(200), parent="root", at=(11, 12)),
    ]
    assert windows_of(spans) == [("lead", None, [100, 200]), ("reader", "lead", [500, 900])]
    lead, reader = read(spans).conversations
    assert lead.turns[0].finished < reader.started


def test_the_nesting_of_spans_overrules_whose_answer_reaches_whom():
    def says(asked, said):
        return counts(100) | {"input.value": json.dumps([user(asked)]), "output.value": said}

    finding = "Land was first sighted on the sixth of March, from the mast of the flagship."
    spans = [
        span("root", agent("lead"), at=(0, 20)),
        span("a", says("Plan the work.", "Read, then write."), parent="root"),
        span("r", agent("reader"), parent="root", at=(2, 3)),
        span("b", says("Find the date.", finding), parent="r", at=(2, 3)),
        span("w", agent("writer"), parent="root", at=(4, 5)),
        span("c", says(f"Write this up: {finding}", PAGE), parent="w", at=(4, 5)),
    ]
    assert [parent for _, parent, _ in windows_of(spans)] == [None, "lead", "lead"]


@pytest.mark.parametrize(("name", "windows"), [("reader", [[100], [900]]), ("agent", [[100, 900]])])
def test_only_a_graphs_model_node_goes_on_across_spans(name, windows):
    spans = [
        span("first", agent(name)),
        span("a", counts(100), parent="first"),
        span("second", agent(name), at=(2, 3)),
        span("b", counts(900), parent="second", at=(2, 3)),
    ]
    assert [sizes for _, _, sizes in windows_of(spans)] == windows


def test_a_failed_attempt_is_left_out_but_an_overflow_stays():
    def failed(span_id, at, message):
        status = {"code": "ERROR", "message": message}
        sent = counts(0, 0) | genai(1) | {"gen_ai.output.messages": None}
        return span(span_id, sent, parent="root", at=at, status=status)

    assert sizes_of([*run(), failed("x", (2, 3), "Overloaded")]) == [100, 1_100]
    calls = trace_of([*run(), failed("x", (5, 6), "prompt is too long")]).calls
    assert [call.source for call in calls] == ["reported", "reported", "estimated"]

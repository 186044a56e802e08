import copy
import json

import pluggy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.counting.build_trace import build_trace
from pytest_context.errors import UsageError
from pytest_context.transcripts.loading import FORMATS, read_messages
from tests.support.metering import default_meter
from tests.unit.transcripts.support import (
    assistant,
    contexts,
    read,
    reply_row,
    row,
    save,
    texts,
    tool_result,
    tool_use,
    user,
    user_row,
)

LOOP = [
    user("go"),
    assistant([tool_use("t1", path="a")]),
    user([tool_result("t1", "alpha")]),
    assistant([tool_use("t2", path="b")]),
    user([tool_result("t2", "beta")]),
]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
MCP_TOOL = {"name": "Read", "description": "Reads.", "inputSchema": SCHEMA, "title": "Unseen"}
TOOL = {"name": "Read", "description": "Reads.", "input_schema": SCHEMA}
FUNCTION = {"name": "Read", "description": "Reads.", "parameters": SCHEMA}
ITEMS = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "input_text", "text": "go"}]},
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "function_call", "call_id": "c1", "name": "Read", "arguments": "{}"},
    {"type": "function_call", "call_id": "c2", "name": "Grep", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": "alpha"},
    {"type": "function_call_output", "call_id": "c2", "output": "beta"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]},
]


def test_a_list_has_a_call_for_each_reply_and_warns_of_what_none_read():
    loaded = read(LOOP)
    assert len(loaded.conversations[0].turns) == 2
    assert "1 message at the end (4 characters)" in loaded.warnings[0]


def test_a_request_body_is_itself_the_last_call():
    loaded = read({"model": "claude-x", "system": "Be brief.", "tools": [TOOL], "messages": LOOP})
    last = loaded.conversations[0].turns[2].prompt
    assert (last.model, last.system, last.partial) == ("claude-x", ("Be brief.",), False)
    assert ([tool.name for tool in last.tools], last.texts()[-1]) == (["Read"], "beta")
    assert loaded.warnings == []


def test_a_list_without_a_reply_is_one_request():
    (turn,) = read([user("go")]).conversations[0].turns
    assert texts(turn) == ["go"]


def test_equal_replies_in_one_request_are_separate_calls():
    body = {"model": "m", "messages": LOOP[:3] + LOOP[1:3] + LOOP[1:3]}
    assert len(read(body).conversations[0].turns) == 4


@pytest.mark.parametrize("source", [ITEMS, {"model": "gpt-5", "input": ITEMS}])
def test_the_items_of_one_response_are_one_call(source):
    _, second = read(source).conversations[0].turns
    results = [b.tool for b in second.prompt.history.blocks() if b.kind == "tool_result"]
    assert (second.prompt.system, results) == (("Be brief.",), ["Read", "Grep"])


def test_a_prefill_is_part_of_the_request_that_its_response_answers():
    response = assistant("}", usage={"input_tokens": 12, "output_tokens": 1})
    body = {"model": "m", "messages": [user("go"), assistant("{")]}
    assert contexts(read({"request": body, "response": response}).conversations[0]) == [12]


@pytest.mark.parametrize("dropped", [0, 2, 4])
def test_a_log_of_requests_counts_each_call_once(tmp_path, dropped):
    last = [*LOOP, assistant([tool_use("t3")]), user([tool_result("t3", "gamma")])]
    del last[1 : 1 + dropped]
    lists = (LOOP[:1], LOOP[:3], LOOP, last)
    log = save(tmp_path / "log.jsonl", [{"model": "m", "messages": m} for m in lists])
    (main,) = read(log).conversations
    assert [texts(turn)[-1] for turn in main.turns] == ["go", "alpha", "beta", "gamma"]


def test_finished_conversations_on_separate_lines_are_separate_windows(tmp_path):
    line = {"tools": [TOOL], "messages": LOOP[:4]}
    loaded = read(save(tmp_path / "set.jsonl", [line, line]))
    assert [len(conversation.turns) for conversation in loaded.conversations] == [2, 2]


def test_a_later_state_of_one_graph_adds_only_its_new_calls():
    def reply(number):
        usage = {"input_tokens": 100 * number, "output_tokens": 1}
        return {"type": "ai", "content": "ok", "id": f"run-{number}", "usage_metadata": usage}

    first = [("user", "go"), reply(1)]
    loaded = read({"messages": first}, {"values": {"messages": [*first, ("user", "on"), reply(2)]}})
    assert [contexts(conversation) for conversation in loaded.conversations] == [[100, 200]]


def test_a_file_named_twice_is_read_once(tmp_path):
    path = save(tmp_path / "a.jsonl", LOOP)
    assert len(read(path, str(path)).conversations) == 1


@pytest.mark.parametrize(
    "source",
    [
        {"tools": [MCP_TOOL]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP_TOOL]}},
        [{"id": 1, "method": "tools/list"}, *[{"id": 1, "result": {"tools": [MCP_TOOL]}}] * 2],
        [MCP_TOOL],
        MCP_TOOL,
        [TOOL],
        [{"type": "function", "function": FUNCTION}],
        [{"type": "function", **FUNCTION}],
    ],
)
def test_every_form_of_a_catalogue_gives_the_same_tools(source):
    (turn,) = read(source).conversations[0].turns
    (tool,) = turn.prompt.tools
    assert json.loads(tool.text) == FUNCTION
    assert turn.prompt.history.length == 0


def test_a_request_without_messages_keeps_its_system_prompt():
    body = {"system": [{"type": "text", "text": "Be brief."}], "tools": [TOOL], "messages": []}
    assert texts(read(body).conversations[0].turns[0]) == ["Be brief."]


def test_a_tool_whose_type_is_not_text_is_refused():
    with pytest.raises(UsageError, match="tool 2: the type"):
        read([TOOL, {"type": [None], "name": "odd"}])


@pytest.mark.parametrize("text", [json.dumps(LOOP), "a\0b"])
def test_text_is_not_mistaken_for_a_path(text):
    with pytest.raises(UsageError, match="a string is taken for a path"):
        read(text)


def test_a_catalogue_with_a_further_page_warns():
    assert "further page" in read({"tools": [MCP_TOOL], "nextCursor": "2"}).warnings[0]


@pytest.mark.parametrize(
    "source",
    [
        {"name": "a package", "version": "1.0"},
        [1, 2, 3],
        [{"role": "user", "parts": [{"text": "Gemini"}]}],
        {"contents": [{"role": "user", "parts": []}], "tools": [FUNCTION]},
        [{"type": "response_item", "payload": user("Codex")}],
        [{"type": "user", "uuid": "u", "message": {"role": "user", "parts": []}}],
        [{"role": "admin", "name": "Ada"}],
        [user("fix it"), assistant("ls"), user("<returncode>0</returncode>")],
        {"trajectory_format": "mini-swe-agent-1", "messages": LOOP},
        {"schema_version": "ATIF-v1.6", "steps": []},
    ],
)
def test_a_foreign_format_is_refused_with_the_list_of_formats(source):
    with pytest.raises(UsageError, match=FORMATS):
        read(source)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"content": "hi"}, "it has no role"),
        ({"role": "robot", "content": "hi"}, 'its role is "robot"'),
        (user(5), "neither text nor a list"),
        (user([{"toolResult": {"content": []}}]), "neither Anthropic's nor OpenAI's"),
        (assistant([{"type": "tool-call", "toolName": "x"}]), "neither Anthropic's nor OpenAI's"),
        (None, "expected a message"),
    ],
)
def test_a_bad_message_is_named_by_its_position(tmp_path, bad, cause):
    messages = [*LOOP[:2], bad]
    with pytest.raises(UsageError, match=f"message 3: .*{cause}"):
        read({"messages": messages})
    with pytest.raises(UsageError, match=f"message 3: .*{cause}"):
        read_messages(messages)
    with pytest.raises(UsageError, match=rf"a\.jsonl:3: .*{cause}"):
        read(save(tmp_path / "a.jsonl", messages))


def test_read_messages_takes_a_mixture_of_formats():
    call = {"id": "c1", "type": "function", "function": {"name": "Read", "arguments": "{}"}}
    result = {"type": "tool", "tool_call_id": "c1", "content": "alpha"}
    history = read_messages([("user", "go"), assistant(None, tool_calls=[call]), result])
    assert [(block.kind, block.tool) for block in history.blocks()] == [
        ("text", ""),
        ("tool_call", "Read"),
        ("tool_result", "Read"),
    ]


def test_data_that_contains_itself_is_refused():
    block = {"type": "loop"}
    block["inner"] = block
    with pytest.raises(UsageError, match="levels deep"):
        read([user([block])])


def test_a_third_party_reader_comes_first_and_can_build_everything():
    class Reader:
        @pluggy.HookimplMarker("pytest")
        def pytest_context_read_transcript(self, records, transcript):
            transcript.configure(model="m", system="Be brief.", tools=[TOOL])
            transcript.add_message(records[0][0])
            transcript.add_call(LOOP[1], usage={"input_tokens": 10, "cache_read_input_tokens": 90})
            worker = transcript.add_window("reader", started_by="t1")
            worker.add_message(user("read"))
            worker.add_call(assistant("alpha"), id="once")
            worker.add_call(assistant("alpha"), id="once")
            transcript.compact([user("in short")])
            transcript.add_call()
            return True

    main, worker = read(LOOP, plugins=[Reader()]).conversations
    assert contexts(main) == [100, None]
    assert texts(main.turns[1]) == ["Be brief.", "in short"]
    assert (worker.parent, worker.started_by, len(worker.turns)) == (main, "t1", 1)
    assert main.turns[0].finished < worker.turns[0].started < main.turns[1].started
    assert (main.turns[0].prompt.partial, worker.turns[0].prompt.partial) == (False, True)


SAMPLES = [
    {
        "model": "m",
        "system": "s",
        "tools": [TOOL],
        "tool_choice": {"type": "any"},
        "messages": LOOP,
    },
    {
        "model": "m",
        "input": ITEMS,
        "response": {"output": ITEMS[-1:], "usage": {"input_tokens": 9}},
    },
    {"model": "m", "thinking": {"type": "enabled"}, "output_config": {}, "messages": LOOP[:1]},
    {"result": {"tools": [MCP_TOOL, {"type": "function", "function": FUNCTION}]}},
    [
        {"type": "human", "data": {"content": [{"type": "image", "base64": "AAAA"}]}},
        {
            "type": "ai",
            "content": "",
            "tool_calls": [{"id": "c", "name": "Read", "args": {"b": 1, "a": 2}}],
            "usage_metadata": {"input_tokens": 9, "input_token_details": {"cache_read": 1}},
        },
    ],
    [
        user_row("u1", None, "go", timestamp="2026-01-01T00:00:00Z"),
        reply_row("a1", "u1", 100, [tool_use("t1", "Task", prompt="Look.")]),
        user_row("s1", None, "Look.", isSidechain=True),
        reply_row("s2", "s1", 50, isSidechain=True),
        user_row("r1", "a1", [tool_result("t1", "ok")], toolUseResult={"agentId": "x"}),
        row("system", "b", None, subtype="compact_boundary", compactMetadata={}),
        reply_row("a2", "b", 60),
    ],
]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "role", "content", "name"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.data())
def test_a_damaged_transcript_is_read_or_refused_in_one_line(sample, data):
    damaged = copy.deepcopy(sample)
    spots = list(places(damaged))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    if data.draw(st.booleans()):
        container[key] = data.draw(json_values)
    else:
        del container[key]
    refusal = None
    try:
        loaded = read(damaged)
    except UsageError as error:
        refusal = str(error)
    if refusal:
        assert refusal.startswith("the data given: ")
        assert "\n" not in refusal
    else:
        meter = default_meter()
        budget = describe_budget(build_trace(loaded.conversations, meter), meter)
        assert budget["calls"] > 0
        json.dumps(budget, allow_nan=False)


@pytest.mark.parametrize("size", [3, 100])
def test_a_batch_of_questions_from_one_template_has_no_parent(size):
    rows = [
        {
            "request": {"model": "m", "messages": [user(f"Is {n} even? Answer Yes or No.")]},
            "response": assistant("No" if n % 2 else "Yes"),
        }
        for n in range(size)
    ]
    assert [(c.name, c.parent) for c in read(rows).conversations] == [("main", None)] * size


def saved_with(response):
    return read({"request": {"model": "m", "messages": [user("Go.")]}, "response": response})


@pytest.mark.parametrize("fields", [{}, {"stop_reason": "tool_use"}, {"type": "ai"}])
def test_a_lone_message_in_the_place_of_a_response_keeps_its_calls_and_usage(fields):
    call = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    response = assistant("", tool_calls=[call], usage={"prompt_tokens": 500}, **fields)
    (turn,) = saved_with(response).conversations[0].turns
    assert (turn.usage.context, [each.tool for each in turn.reply.tool_calls]) == (500, ["read"])


def test_a_chunk_of_a_stream_is_no_response():
    with pytest.raises(UsageError, match="its response has no message"):
        saved_with({"choices": [{"delta": {"content": "We"}}]})

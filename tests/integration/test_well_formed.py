"""The rules for a history, on the requests of a run."""

import json
import lzma
from contextlib import nullcontext

import httpx
import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage

from pytest_context import ContextRegression, assert_well_formed
from pytest_context.analysis.budget.history_rules import HistoryChecker
from tests.support.metering import assistant, result, tool, user
from tests.support.model import Raw, tool_use

BOUND = "claude-sonnet-5-5"
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
# Its result's id is not its call's, so this cannot be the request that was answered.
MISMATCHED = "anthropic_completion_tools_call_with_tool_result_stream.yaml"


def fails_with(words):
    return pytest.raises(ContextRegression, match=words) if words else nullcontext()


def without_thinking(messages):
    return [
        {**each, "content": [block for block in each["content"] if block["type"] != "thinking"]}
        for each in messages
    ]


@pytest.fixture
def loop(model, client):
    """Run an agent that thinks, and whose last request is changed by `edit`."""
    model.script = lambda body: [
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        tool_use("read"),
    ]

    def run(edit, turns=4, **fields):
        messages = [user("Task")]
        for turn in range(1, turns + 1):
            request = {"model": BOUND, "tools": [tool("read"), tool("ask")], "messages": messages}
            request |= fields | (edit(messages) if turn == turns else {})
            said = [b.to_dict() for b in client.messages.create(max_tokens=99, **request).content]
            messages = [*messages, assistant(*said), user(result(said[-1]["id"], "Far."))]

    return run


def trim(messages):
    return {"messages": [messages[0], *messages[-2:]]}


EDITS = {
    "none": (lambda m: {}, None),
    "trim": (trim, "call 4 .* message 2 was written after other messages"),
    "task": (lambda m: {"messages": [user("Do"), *m[1:]]}, "after other messages"),
    "system": (lambda m: {"system": "It is noon."}, "under another system prompt"),
    "tools": (lambda m: {"tools": [tool("read")]}, "with other tools"),
    "a gap": (
        lambda m: {"messages": [*m[:3], *without_thinking(m[3:5]), *m[5:]]},
        "message 6 was written after other thinking",
    ),
    "oldest thinking dropped": (lambda m: {"messages": [*without_thinking(m[:3]), *m[3:]]}, None),
    "trim without thinking": (lambda m: trim(without_thinking(m)), None),
    "the server may drop it": (lambda m: {**trim(m), "thinking": DROP}, None),
    "a deferred tool": (
        lambda m: {"tools": [tool("ask"), tool("read"), {**tool("new"), "defer_loading": True}]},
        None,
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_thinking_is_bound_to_what_came_before_it(name, loop, token_budget):
    edit, fault = EDITS[name]
    loop(edit)
    with fails_with(fault and f"{fault}(?s:.*)To fix: .*drop every thinking block"):
        token_budget.assert_well_formed()


@pytest.mark.parametrize("name", ["claude-sonnet-5", "claude-mythos-5-1", "claude-test", "qwen"])
def test_other_models_take_thinking_after_a_trim(name, loop, token_budget):
    loop(trim, model=name)
    token_budget.assert_well_formed()


def test_each_message_is_checked_once(loop, token_budget, monkeypatch):
    loop(lambda messages: {}, turns=20)
    read, check_reply = [], HistoryChecker._reply
    monkeypatch.setattr(HistoryChecker, "_reply", lambda *a: read.append(a) or check_reply(*a))
    token_budget.assert_well_formed()
    assert len(read) == 19


@pytest.mark.parametrize(
    ("path", "name", "fault"),
    [
        ("/v1/messages", BOUND, "in call 1 of `agent`, message 2 is empty"),
        ("/v1/messages", "qwen", None),
        ("/v1/chat/completions", BOUND, None),
    ],
)
def test_claudes_rules_hold_only_on_its_own_api(path, name, fault, model, token_budget):
    messages = [user("Task"), assistant(), user("Go on.")]
    httpx.post(model.url + path, json={"model": name, "max_tokens": 9, "messages": messages})
    with fails_with(fault):
        token_budget.assert_well_formed()


def test_a_langchain_fake_is_not_held_to_claudes_rules(token_budget):
    fake = GenericFakeChatModel(messages=iter(["West."]))
    fake.invoke([HumanMessage("Task"), AIMessage(""), HumanMessage("Go on.")])
    token_budget.assert_well_formed()


def test_an_empty_reply_that_the_server_holds_is_not_the_agents_fault(model, client, token_budget):
    model.script = lambda body: ""
    thread = {"type": "create"}
    for text in ("Task", "Go on."):
        fields = {"model": BOUND, "max_tokens": 9, "extra_body": {"thread": thread}}
        reply = client.messages.create(messages=[user(text)], **fields)
        thread = {"type": "continue", "previous_message_id": reply.id}
    token_budget.assert_well_formed()


@pytest.mark.parametrize(
    "name",
    [
        *("anthropic_usage.jsonl", "anthropic_wire.jsonl"),
        *("anthropic_long.jsonl.xz", "openai_long.jsonl.xz"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*which Claude Code saved to a file")
def test_every_real_request_that_was_accepted_passes(name, shared_data, model, token_budget):
    with (lzma.open if name.endswith(".xz") else open)(shared_data / name, "rb") as lines:
        rows = [row for row in map(json.loads, lines) if row["status"] == 200]
    rows = [row for row in rows if not row["source"].endswith(MISMATCHED)]
    with httpx.Client(base_url=model.url) as client:
        for row in rows:
            kind = "text/event-stream" if "sse" in row else "application/json"
            answer = Raw(row.get("sse") or row["response"], content_type=kind)
            model.respond = lambda *_, answer=answer: answer
            client.post(row["endpoint"], json=row["request"])
            if "messages" in row["request"]:
                assert_well_formed(row["request"]["messages"])
    assert len(token_budget.trace.calls) > 20
    token_budget.assert_well_formed()


def test_a_list_may_hold_openais_items_that_have_no_id():
    tools = [{"type": "function", "name": "read", "parameters": {}}]
    items = [
        {"type": "additional_tools", "role": "developer", "tools": tools},
        {"type": "compaction", "encrypted_content": "x" * 400},
        {"role": "user", "content": "Go on."},
    ]
    assert_well_formed(items)
    with pytest.raises(ContextRegression, match="has no call before it"):
        assert_well_formed(
            [*items, {"type": "function_call_output", "call_id": "a", "output": "x"}]
        )

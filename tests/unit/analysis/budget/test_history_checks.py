import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages

from pytest_context import ContextRegression, assert_well_formed, strategies

USER = {"role": "user", "content": "Summary so far."}


def calls(*ids):
    blocks = [{"type": "tool_use", "id": id, "name": "read", "input": {}} for id in ids]
    return {"role": "assistant", "content": blocks}


def results(*ids):
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": "Far."} for id in ids]
    return {"role": "user", "content": blocks}


def faults(messages):
    with pytest.raises(ContextRegression) as caught:
        assert_well_formed(messages)
    return [line for line in str(caught.value).splitlines() if line and "To fix" not in line]


ORPHANED = {
    "anthropic": [USER, calls("b"), results("a", "b")],
    "langchain": [
        HumanMessage("Summary so far."),
        AIMessage("", tool_calls=[{"id": "b", "name": "read", "args": {}}]),
        *(ToolMessage("Far.", tool_call_id=id) for id in "ab"),
    ],
    "openai": [
        USER,
        {"role": "assistant", "tool_calls": [{"id": "b", "function": {"name": "read"}}]},
        *({"role": "tool", "tool_call_id": id, "content": "Far."} for id in "ab"),
    ],
}


@pytest.mark.parametrize("shape", ORPHANED)
def test_fault_15_a_summary_that_orphans_a_result(shape):
    assert faults(ORPHANED[shape]) == ["tool result `a` has no call before it"]


def test_a_call_must_be_answered_before_the_next_turn():
    messages = [USER, calls("a", "b"), results("b"), calls("c"), results("c")]
    assert faults(messages) == ["tool call `a` (read) has no result after it"]


@given(strategies.conversations(), st.data())
def test_a_valid_history_passes_until_it_loses_a_tool_block(messages, data):
    assert_well_formed(messages)
    places = [
        (message["content"], block)
        for message in messages
        if isinstance(message["content"], list)
        for block in message["content"]
        if block["type"] == "tool_result"
    ]
    assume(places)
    content, block = data.draw(st.sampled_from(places))
    content[content.index(block)] = {"type": "text", "text": "Cleared."}
    [fault] = faults(messages)
    assert block["tool_use_id"] in fault


def message(role, *content):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"role": role, "content": blocks}


def result(id, **fields):
    return {**results(id)["content"][0], **fields}


def chat_calls(*ids):
    made = [{"id": id, "function": {"name": "read"}} for id in ids]
    return {"role": "assistant", "content": "", "tool_calls": made}


def chat_result(id):
    return {"role": "tool", "tool_call_id": id, "content": ""}


SAID = message("assistant", "West.")
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
ITEM = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": ""}
LANGCHAIN_CALL = AIMessage("", tool_calls=[{"id": "a", "name": "read", "args": {}}])
LANGCHAIN_RESULT = ToolMessage("", tool_call_id="a")
RUNNING = message("user", result("a", status="running"))

REFUSED = [
    ([USER, calls("a"), message("user", "So far.", result("a"))], "must come first", "after the"),
    ([USER, calls("a"), USER, results("a")], "must come first", "after the"),
    ([USER, chat_calls("a"), USER, chat_result("a")], "must come first", "after the"),
    ([USER, chat_calls("a"), message("system", "Hurry."), chat_result("a")], "first", "after the"),
    ([USER, chat_calls("a"), SAID, chat_result("a")], "has no result after it", "cut the"),
    ([USER, *map(chat_calls, "ab"), *map(chat_result, "ab")], "has no result after it", "cut the"),
    ([USER, ITEM, USER, SAID, USER], "has no result after it", "cut the"),
    ([USER, LANGCHAIN_CALL, USER, LANGCHAIN_RESULT], "must come first", "after the"),
    ([USER, calls("a"), results("a", "a")], "has a second result", "replace a result"),
    ([USER, chat_calls("a"), *map(chat_result, "aa")], "has a second result", "replace a result"),
    ([USER, calls("a"), RUNNING, *[SAID, results("a")] * 2], "has a second result", "replace"),
    ([USER, *[calls("a"), results("a")] * 2], "has an earlier call's id", "a new id"),
    ([USER, message("assistant"), USER], "message 2 is empty", "placeholder"),
    ([USER, SAID, {"role": "user", "content": " "}], "message 3 is empty", "placeholder"),
    ([message("user", "", "Go.")], "message 1 has an empty text block", "placeholder"),
    (
        [USER, calls("a"), message("user", result("a", content="", is_error=True))],
        "is an error with no content",
        "what went wrong",
    ),
    ([USER, message("assistant", FOUND, "West."), USER], "`s` has no call", "cut the history"),
    ([], "there are no messages", "keep the latest"),
]


@pytest.mark.parametrize(("messages", "fault", "lever"), REFUSED)
def test_each_rule_has_its_own_words_and_lever(messages, fault, lever):
    with pytest.raises(ContextRegression, match=f"^[^\n]*{fault}[^\n]*\n+To fix: [^\n]*{lever}"):
        assert_well_formed(messages)


VALID = {
    "an empty last reply": [USER, SAID, USER, message("assistant")],
    "two user messages": [USER, calls("a", "b"), results("b"), results("a"), USER],
    "a running tool": [USER, calls("a"), RUNNING, SAID, RUNNING, SAID, USER, results("a")],
    "a server tool that paused": [USER, message("assistant", SEARCH), message("assistant", FOUND)],
    "a line break before a call": [
        USER,
        message("assistant", "\n", *calls("a")["content"]),
        results("a"),
    ],
    "a result without content": [USER, calls("a"), message("user", result("a", content=[]))],
    "chat: ids that repeat": [USER, *[chat_calls("", ""), chat_result(""), chat_result("")] * 2],
    "chat: an empty reply": [USER, {"role": "assistant", "content": ""}, USER],
    "chat: parts": [message("system", "Be brief."), USER, message("assistant", ""), USER],
    "responses: text before an output, and two outputs": [USER, ITEM, USER, OUTPUT, OUTPUT],
    "chat: parts and an empty reply": [
        message("user", "Go."),
        {"role": "assistant", "content": ""},
        USER,
    ],
    "responses: a reply before an output": [USER, ITEM, USER, SAID, OUTPUT],
    "responses: a call by reference": [USER, {"type": "item_reference", "id": "fc_1"}, OUTPUT],
    "langchain: what ChatAnthropic mends": [
        HumanMessage([{"type": "text", "text": ""}, "Go."]),
        AIMessage(""),
        HumanMessage("Go on."),
        *[LANGCHAIN_CALL, LANGCHAIN_RESULT] * 2,
    ],
}


@pytest.mark.parametrize("name", VALID)
def test_a_valid_history_passes(name):
    assert assert_well_formed(VALID[name]) is None


@given(strategies.conversations())
def test_a_valid_history_passes_as_langchains_messages(messages):
    assert assert_well_formed(convert_to_messages(messages)) is None

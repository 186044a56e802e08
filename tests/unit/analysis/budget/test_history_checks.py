import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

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
    return str(caught.value).replace("\n\n", "\n").splitlines()[:-1]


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

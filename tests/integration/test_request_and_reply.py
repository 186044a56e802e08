"""`Call.request` and `Call.reply` are the same on every API."""

from dataclasses import FrozenInstanceError

import pytest

import pytest_context

SCHEMA = {"type": "object", "properties": {"ids": {"type": "array"}}}
USE = {"type": "tool_use", "id": "c1", "name": "read", "input": {"ids": [7]}}
CALL = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": '{"ids":[7]}'}}
ANTHROPIC = {
    "model": "m",
    "system": "Be brief.",
    "tools": [{"name": "read", "input_schema": SCHEMA}],
    "messages": [
        {"role": "user", "content": "Who sailed?"},
        {"role": "assistant", "content": [USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Elcano."}],
        },
    ],
}
OPENAI = {
    "model": "m",
    "tools": [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}],
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Who sailed?"},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "Elcano."},
    ],
}


@pytest.mark.parametrize("body", [ANTHROPIC, OPENAI], ids=["anthropic", "openai"])
def test_a_request_and_a_reply_read_as_plain_text(body):
    first, second = pytest_context.load(body).calls
    assert str(second.request).partition("\n\n")[2] == (
        "[system]\nBe brief.\n\n[user]\nWho sailed?\n\n"
        '[assistant]\n[call of read]\n{"ids": [7]}\n\n[user]\n[result of read]\nElcano.'
    )
    assert [tool.name for tool in second.request.tools] == ["read"]
    assert [(call.tool, call.arguments) for call in first.reply.tool_calls] == [
        ("read", {"ids": [7]})
    ]
    assert (second.reply.blocks, str(second.reply)) == ((), "")


def test_they_cannot_change_the_trace():
    call = pytest_context.load(ANTHROPIC).calls[0]
    with pytest.raises(FrozenInstanceError):
        call.request.system = ""
    call.reply.tool_calls[0].arguments["ids"].append(8)
    assert call.reply.tool_calls[0].arguments == {"ids": [7]}

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    message_to_dict,
)

from pytest_context.protocols.anthropic import read_message
from pytest_context.protocols.langchain import read_usage, translate_message
from tests.unit.transcripts.support import contexts, read, tool_result, tool_use

CALL = {"id": "c1", "name": "Read", "args": {"path": "a"}}
USAGE = {"input_tokens": 1_000, "output_tokens": 20, "total_tokens": 1_020}

every_form = pytest.mark.parametrize(
    "form",
    [lambda m: m, lambda m: m.model_dump(), dumpd, message_to_dict],
    ids=["object", "model_dump", "dumpd", "message_to_dict"],
)


@every_form
def test_a_conversation_reads_the_same_in_every_form(form):
    messages = [
        SystemMessage("Be brief."),
        HumanMessage("go"),
        AIMessage("", tool_calls=[CALL], usage_metadata=USAGE, response_metadata={"model": "m"}),
        ToolMessage("alpha", tool_call_id="c1", artifact="never sent"),
        ChatMessage("thanks", role="user"),
        AIMessageChunk("ok"),
    ]
    (main,) = read({"messages": [form(message) for message in messages]}).conversations
    last = main.turns[1].prompt
    assert (contexts(main), last.model) == ([1_000, None], "m")
    assert last.texts() == ["Be brief.", "go", '{"path": "a"}', "alpha", "thanks"]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "tool_use", "id": "c1", "name": "Read", "input": {"path": "a"}},
        {"type": "tool_use", "id": "c1", "name": "Read", "input": {}, "partial_json": "{}"},
        {"type": "tool_call", **CALL},
        {"type": "function_call", "id": "fc", "call_id": "c1", "name": "Read", "arguments": "{}"},
    ],
)
def test_a_call_in_both_content_and_tool_calls_appears_once(block):
    message = translate_message(AIMessage([block], tool_calls=[CALL]))
    assert message == {"role": "assistant", "content": [tool_use("c1", path="a")]}


def test_tuples_and_tool_messages():
    assert translate_message(("human", "hi"))["role"] == "user"
    assert translate_message(("system", "hi"))["role"] == "system"
    assert translate_message(ToolMessage("alpha", tool_call_id="c1")) == {
        "role": "user",
        "content": [tool_result("c1", [{"type": "text", "text": "alpha"}])],
    }


def test_standard_blocks_keep_their_kinds_and_media_is_not_text():
    content = [
        {"type": "reasoning", "reasoning": "hmm", "extras": {"signature": "xyz"}},
        {"type": "server_tool_call", "id": "s1", "name": "web_search", "args": {}},
        {"type": "server_tool_result", "tool_call_id": "s1", "output": "hits"},
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,BBBB"}},
        {"type": "non_standard", "value": {"type": "text", "text": "plain"}},
    ]
    blocks = read_message(translate_message(AIMessage(content))).blocks
    assert [(b.kind, b.text, b.on_server, [m.data for m in b.media]) for b in blocks] == [
        ("thinking", "hmm", False, []),
        ("tool_call", "{}", True, []),
        ("tool_result", "hits", True, []),
        ("other", "", False, ["AAAA"]),
        ("other", "", False, ["BBBB"]),
        ("text", "plain", False, []),
    ]


def test_cached_tokens_are_not_added_to_an_input_that_includes_them():
    details = {"cache_read": 700, "cache_creation": 0, "ephemeral_1h_input_tokens": 200}
    usage = read_usage(AIMessage("", usage_metadata={**USAGE, "input_token_details": details}))
    (charge,) = usage.charges
    assert (usage.context, charge.cache_read, charge.cache_write) == (1_000, 700, 200)


@pytest.mark.parametrize(
    "metadata",
    [
        {"usage": {"input_tokens": 10, "cache_read_input_tokens": 90}},
        {"token_usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 90}}},
        {"tokenUsage": {"promptTokens": 100}},
    ],
)
def test_older_dumps_have_only_the_providers_usage(metadata):
    assert read_usage(AIMessage("", response_metadata=metadata)).context == 100


def test_itemised_passes_win_over_langchains_sum():
    passes = [{"type": "message", "input_tokens": n} for n in (400, 600)]
    metadata = {"usage": {"input_tokens": 1_000, "iterations": passes}}
    usage = read_usage(AIMessage("", usage_metadata=USAGE, response_metadata=metadata))
    assert (usage.context, usage.input_tokens) == (600, 1_000)


def test_a_message_without_usage_has_none():
    assert read_usage(AIMessage("")) is None

import pytest

from pytest_context.protocols.anthropic import PromptReader, read_message, read_request
from pytest_context.protocols.openai import read_usage, translate_messages, translate_request
from pytest_context.protocols.openai_chat import CHAT
from pytest_context.protocols.wire import Folded
from tests.support.metering import default_meter, exchange, word_meter, words

TASK = {"role": "user", "content": "Find the berth."}


def read(**body):
    return read_request(translate_request({"model": "gpt-5.5", **body}))


def function(name, **fields):
    return {"type": "function", "name": name, "description": f"About {name}.", **fields}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": f"All of {name}.", "tools": tools}


def additional(*tools):
    return {"type": "additional_tools", "role": "developer", "tools": tools}


def names(tools):
    return [tool.name for tool in tools]


def test_a_namespace_is_its_heading_and_each_of_its_tools():
    tools = [namespace("crm", function("find"), function("merge", defer_loading=True))]
    heading, find = read(input=[TASK], tools=tools).tools
    assert (heading.name, find.name) == ("crm", "find")
    assert "All of crm." in heading.text
    assert "About find." in find.text


def test_additional_tools_at_the_start_are_the_requests_own():
    rules = {"role": "developer", "content": "Be brief."}
    tools = [function("wait"), namespace("crm", function("find"))]
    as_item = read(input=[additional(*tools), rules, TASK])
    assert as_item.role == read(input=[rules, TASK], tools=tools).role
    assert as_item.history.length == 1


def test_additional_tools_later_on_join_the_others_whatever_their_names():
    later = additional(namespace("billing", function("find")))
    prompt = read(input=[TASK, later], tools=[namespace("crm", function("find"))])
    assert names(prompt.declared_tools) == ["crm", "find"]
    assert names(prompt.tools) == ["crm", "find", "billing", "find"]


def test_a_tool_search_loads_what_it_found():
    found = namespace("crm", function("find", defer_loading=True))
    search = {"type": "tool_search_call", "call_id": "c", "arguments": {"query": "find"}}
    output = {"type": "tool_search_output", "call_id": "c", "tools": [found]}
    assert names(read(input=[TASK], tools=[found]).tools) == ["crm"]
    assert names(read(input=[TASK, search, output], tools=[found]).tools) == ["crm", "find"]


def size(**body):
    return default_meter().count(read(**body), {}).total


def test_what_an_sdk_adds_to_a_reply_weighs_nothing():
    call = {"id": "a", "function": {"name": "find", "arguments": "{}"}}
    bare = {"role": "assistant", "content": "West.", "tool_calls": [call]}
    function = {**call["function"], "parsed_arguments": {"q": "berth"}}
    dumped = {
        **bare,
        "name": "mate",
        "refusal": None,
        "audio": None,
        "annotations": [{"url": "a"}],
        "tool_calls": [{**call, "type": "function", "index": 0, "function": function}],
    }
    assert read(messages=[TASK, dumped]).history.message == read(messages=[bare]).history.message


def test_reasoning_under_two_names_counts_once_and_its_signature_is_no_text():
    thought = words(500)
    said = {"role": "assistant", "content": "West.", "reasoning": thought}
    details = [{"text": thought}, {"type": "reasoning.encrypted", "data": "QUJD" * 200}]
    twice = {**said, "reasoning_content": thought, "reasoning_details": details}
    once = size(messages=[TASK, said, TASK])
    assert once > 500
    assert size(messages=[TASK, twice, TASK]) == pytest.approx(once, abs=15)


def test_a_log_keeps_a_messages_reasoning_and_not_its_own_notes():
    saved = {"role": "assistant", "reasoning_content": "The log.", "timestamp": "at noon"}
    [block] = read_message(translate_messages([saved])[0]).blocks
    assert block.text == "reasoning_content: The log."


@pytest.mark.parametrize(
    ("details", "total", "output"),
    [
        ({}, 1_000, 980),
        ({"completion_tokens_details": {"reasoning_tokens": 900}}, 1_000, 980),
        ({"completion_tokens_details": {"reasoning_tokens": 50}}, 100, 80),
        ({"prompt_tokens_details": {"cached_tokens": 900}}, 1_000, 80),
        ({}, None, 80),
    ],
)
def test_reasoning_that_is_only_in_the_total_is_output(details, total, output):
    raw = {"prompt_tokens": 20, "completion_tokens": 80, "total_tokens": total, **details}
    assert read_usage(raw).output_tokens == output


def test_a_stream_folds_its_reasoning():
    folded = Folded()
    for piece in ("The ", "log."):
        delta = {"reasoning_content": piece, "reasoning_details": [{"index": 0, "text": piece}]}
        CHAT.fold_event(folded, {"choices": [{"delta": {"role": "assistant", **delta}}]})
    [block] = CHAT.read_response(folded.body)[0].blocks
    assert block.text == "reasoning_details.text: The log."


@pytest.mark.parametrize(
    "result",
    [
        {"type": "apply_patch_call_output", "call_id": "a", "status": "failed"},
        {"role": "tool", "tool_call_id": "a", "content": "No key.", "is_error": True},
        {"role": "user", "content": [{"type": "tool_result", "status": "failed"}]},
    ],
)
def test_each_way_to_mark_a_failed_result(result):
    assert read(input=[result]).history.message.blocks[0].is_error


@pytest.mark.parametrize(("rise", "history"), [(1_220, 1_020), (220, 20)])
def test_the_total_tells_whether_a_server_reads_resent_reasoning(rise, history):
    reader = PromptReader()
    call = {"id": "a", "function": {"name": "find", "arguments": "{}"}}
    said = {"role": "assistant", "reasoning_content": words(1_000), "tool_calls": [call]}
    found = {"role": "tool", "tool_call_id": "a", "content": words(200)}
    first, second = word_meter().weigh(
        [
            exchange(reader.read(translate_request({"model": "m", "messages": messages})), context)
            for messages, context in [([TASK], 10), ([TASK, said, found], 10 + rise)]
        ]
    )
    assert (second.parts.history - first.parts.history, second.parts.tool_results) == (history, 200)


def test_a_screenshot_is_an_image_and_not_text():
    shot = {"type": "computer_screenshot", "image_url": "data:image/png;base64,AAAA"}
    output = {"type": "computer_call_output", "call_id": "a", "output": shot}
    [block] = read(input=[output]).history.message.blocks
    assert (block.text, block.media[0].data) == ("", "AAAA")

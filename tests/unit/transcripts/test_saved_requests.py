"""Requests and responses in the forms in which gateways and providers save them."""

import json

import pytest

from tests.unit.transcripts.support import assistant, contexts, read, texts, user

CALL = {"type": "function_call", "call_id": "call_0001", "name": "read", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "call_0001", "output": "A page."}
TOOL = {"type": "function", "name": "read", "parameters": {"type": "object"}}
CHOICES = [{"message": assistant("Guam.")}]


def line(number, items, output=(), **fields):
    usage = {"input_tokens": 100 * number, "output_tokens": 5}
    return {
        "request": {"model": "m", "input": items, **fields},
        "response": {"id": f"r{number}", "output": list(output), "usage": usage},
    }


@pytest.mark.parametrize(
    "stored",
    [
        {"messages": [user("Where?")], "choices": CHOICES},
        {"input": "Where?", "object": "response", "output": [assistant("Guam.")]},
    ],
    ids=["chat", "responses"],
)
def test_a_stored_completion_is_its_own_response(stored):
    usage = {"prompt_tokens": 21, "completion_tokens": 900}
    (turn,) = read({"model": "m", "usage": usage, **stored}).conversations[0].turns
    assert (turn.usage.context, turn.usage.output_tokens, turn.reply.text) == (21, 900, "Guam.")
    assert {"choices", "output", "usage"}.isdisjoint(turn.prompt.settings)


@pytest.mark.parametrize("field", ["response", "sse"])
def test_a_response_may_be_the_text_of_its_stream(field):
    chunk = {"choices": [{"delta": {"content": "Guam."}, "finish_reason": "stop"}]}
    stream = f"data: {json.dumps({**chunk, 'usage': {'prompt_tokens': 21}})}\n\ndata: [DONE]\n\n"
    request = {"model": "m", "messages": [user("Where?")]}
    (turn,) = read({"request": request, field: stream}).conversations[0].turns
    assert (turn.usage.context, turn.reply.text) == (21, "Guam.")


def test_a_history_that_the_provider_held_is_filled_in_from_the_log():
    loaded = read([line(1, [user("Where?")], [CALL]), line(2, [OUTPUT], previous_response_id="r1")])
    (main,) = loaded.conversations
    assert (texts(main.turns[1]), loaded.warnings) == (["Where?", "{}", "A page."], [])


def test_a_history_that_the_log_lacks_is_mentioned():
    assert "only the provider" in read([line(2, [OUTPUT], previous_response_id="r1")]).warnings[0]


def test_a_warm_up_without_items_is_a_call():
    log = [line(1, [], instructions="Lead."), line(2, [user("Where?")], instructions="Lead.")]
    assert [contexts(each) for each in read(log).conversations] == [[100, 200]]


@pytest.mark.parametrize("grouped", [TOOL, {"type": "namespace", "name": "n", "tools": [TOOL]}])
@pytest.mark.parametrize("as_item", [True, False])
def test_tools_may_be_grouped_or_travel_in_an_item(grouped, as_item):
    item = {"type": "additional_tools", "role": "developer", "tools": [grouped]}
    saved = line(1, [item, user("Go.")]) if as_item else line(1, [user("Go.")], tools=[grouped])
    tool = read(saved).conversations[0].turns[0].prompt.declared_tools[-1]
    assert (tool.name, "parameters" in tool.text) == ("read", True)


def test_an_item_that_the_client_wrote_is_no_call_and_no_part_of_a_reply():
    start = [user("Where?"), {"type": "note_from_a_peer", "text": "Try the log."}]
    log = [line(1, start, [CALL]), line(2, [*start, CALL, OUTPUT, start[1], user("Go on.")])]
    (main,) = read(log).conversations
    assert (contexts(main), len(main.turns[0].reply.blocks)) == ([100, 200], 1)


def test_a_plan_that_code_wraps_in_another_windows_turn_is_one_call():
    plan = "Read each of the pages in turn, and note on which of them land is first reported seen."
    later = [user("Where?"), assistant(f"My plan: {plan}"), user("Go on.")]
    log = [line(1, [user("Plan.")], [assistant(plan)], instructions="Plan."), line(2, later)]
    assert [contexts(each) for each in read(log).conversations] == [[100], [200]]

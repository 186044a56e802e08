"""Text that is added anywhere in a request is a change, and counts unless no model reads it."""

import json
from functools import reduce
from operator import getitem

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

import pytest_context
from pytest_context.protocols.fields import OPTIONS, UNREAD
from pytest_context.protocols.registry import PROTOCOLS
from tests.support.metering import words
from tests.support.sample_requests import SAMPLES, SCHEMA, URL

# These stand for something else, so their own text is not what the model reads.
REFERENCES = {"tool_use_id", "tool_call_id", "call_id", "url", "image_url", "file_id", "signature"}
REFERENCES |= {"toolUseId", "fileUri", "uri", "thoughtSignature"}
# Gemini's and Converse's names for what `UNREAD` and `OPTIONS` list.
SETTINGS = {"cachePoint", "toolChoice", "functionCallingConfig", "stopSequences", "mimeType"}
SETTINGS |= {"s3Location"}
# Adding to these makes another request, and not a longer one.
KINDS = {"type", "role", "model"}

every_protocol = pytest.mark.parametrize("name", [protocol.name for protocol in PROTOCOLS])
texts = st.lists(st.sampled_from(["berth", "42", "港", "naïve"]), min_size=40).map(" ".join)
new_names = st.from_regex(r"x_[a-z]{1,8}", fullmatch=True)
holders = st.recursive(
    texts,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=1) | st.dictionaries(new_names, inner, min_size=1)
    ),
    max_leaves=2,
)


def places(value, kind, path=()):
    """The path of each part of this type, at any depth."""
    if isinstance(value, kind):
        yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], kind, (*path, key))


def with_value(body, path, value):
    changed = json.loads(json.dumps(body))
    reduce(getitem, path[:-1], changed)[path[-1]] = value
    return changed


def is_listed(path):
    is_reference = path[-1] in REFERENCES or path[-2:] == ("tool", "name")
    is_reference |= path[-2:] in [("functionResponse", "name"), ("image", "format")]
    is_reference |= path[-2:] == ("document", "format")
    option = path[1] if path[0] == "additionalModelRequestFields" and path[1:] else path[0]
    return is_reference or option in OPTIONS or not (UNREAD | SETTINGS).isdisjoint(path)


@pytest.fixture
def replay(model, observe):
    """Record one request. Gives a function from another to its changes and the tokens it adds."""
    model.script = lambda body: "West."
    with httpx.Client(base_url=model.url) as client:

        def record(path, recorded):
            with observe("rerecord") as first:
                client.post(path, json=recorded)

            def replayed(body):
                with observe("replay") as seen:
                    client.post(path, json=body)
                return seen.scope.changes, seen.trace.peak - first.trace.peak

            return replayed

        yield record


@every_protocol
def test_text_added_to_any_field_is_stale_and_projected(name, replay):
    path, body = SAMPLES[name]
    replayed = replay(path, body)

    @settings(max_examples=3)
    @given(texts)
    def check(text):
        for place in (place for place in places(body, str) if place[-1] not in KINDS):
            longer = with_value(body, place, f"{reduce(getitem, place, body)} {text}")
            changes, added = replayed(longer)
            assert changes, place
            assert added > 20 or is_listed(place), place

    check()


@every_protocol
def test_a_new_field_at_any_depth_is_stale_and_projected(name, replay):
    path, body = SAMPLES[name]
    replayed = replay(path, body)

    @settings(max_examples=4)
    @given(new_names, holders)
    def check(field, value):
        for place in places(body, dict):
            changes, added = replayed(with_value(body, (*place, field), value))
            assert changes, place
            assert added > 20 or is_listed((*place, field)), place

    check()


@every_protocol
def test_a_field_that_no_model_reads_is_stale_by_name_and_adds_nothing(name, replay):
    path, body = SAMPLES[name]
    replayed = replay(path, body)
    conversation = next(each.conversation_field for each in PROTOCOLS if each.name == name)
    for place, value in [
        (("temperature",), 0.5),
        (("stop",), [words(50)]),
        ((conversation, 1, "cache_control"), {"type": "ephemeral"}),
        ((conversation, 1, "status"), "completed"),
        ((conversation, 1, "x_unset"), None),
    ]:
        [change], added = replayed(with_value(body, place, value))
        assert (f"{place[-1]}` was absent and is" in change, added) == (True, 0)
    assert replayed({**body, "metadata": {"user_id": "a"}, "user": "a"}) == ([], 0)


def results(order, marked):
    calls = [{"type": "tool_use", "id": id, "name": "read", "input": {}} for id in "ab"]
    found = [{"type": "tool_result", "tool_use_id": id, "content": f"Page {id}."} for id in order]
    contents = [[{"type": "text", "text": "Read both."}], calls, found]
    contents[marked][-1]["cache_control"] = {"type": "ephemeral"}
    roles = zip(["user", "assistant", "user"], contents, strict=True)
    return {"model": "m", "messages": [{"role": r, "content": content} for r, content in roles]}


def test_results_in_another_order_are_no_change_unless_something_else_has_changed(replay):
    replayed = replay("/v1/messages", results("ab", marked=2))
    assert replayed(results("ba", marked=2)) == ([], 0)
    [moved], _ = replayed(results("ab", marked=0))
    assert "`messages[0].content[0].cache_control` was absent" in moved
    assert replayed(results("ba", marked=0))[0]
    assert replayed(with_value(results("ba", marked=2), ("messages", 0, "id"), "m1"))[0]


@pytest.mark.parametrize("url", [URL, "data:image/gif;base64,R0lGODlhAQABAAAA" + "A" * 40_000])
def test_an_image_at_a_higher_detail_costs_more(url, replay):
    def request(detail):
        image = {"type": "image_url", "image_url": {"url": url, "detail": detail}}
        return {"model": "gpt-5.5", "messages": [{"role": "user", "content": [image]}]}

    [change], added = replay("/v1/chat/completions", request("low"))(request("high"))
    assert 'detail` was "low" and is "high"' in change
    assert added >= 170


@pytest.mark.parametrize("name", ["messages", "chat", "responses"])
def test_count_weighs_a_new_field_at_any_depth(name):
    body = SAMPLES[name][1]
    before = pytest_context.count(**body).total
    for place in places(body, dict):
        longer = with_value(body, (*place, "x_notes"), words(50))
        added = pytest_context.count(**longer).total - before
        assert added >= 50 or is_listed((*place, "x_notes")), place


def test_count_weighs_a_new_field_in_langchains_messages():
    fields = [
        {"content": [{"type": "text", "text": "Go."}, {"type": "image", "url": URL}]},
        {
            "content": [
                {"type": "reasoning", "reasoning": "The log.", "extras": {}},
                {"type": "non_standard", "value": {"type": "text", "text": "West."}},
                {"type": "text-plain", "text": "East."},
            ],
            "additional_kwargs": {},
            "tool_calls": [{"id": "a", "name": "read", "args": {}}],
        },
        {"content": [{"type": "text", "text": "Far."}], "tool_call_id": "a"},
    ]

    def total(fields):
        kinds = zip((HumanMessage, AIMessage, ToolMessage), fields, strict=True)
        return pytest_context.count(messages=[kind(**each) for kind, each in kinds]).total

    # LangChain sends neither a message's own attributes nor a call's.
    for place in (p for p in places(fields, dict) if len(p) > 1 and p[1:] != ("tool_calls", 0)):
        assert total(with_value(fields, (*place, "x_notes"), words(50))) >= total(fields) + 50, (
            place
        )


def test_count_reads_openais_tools_by_name():
    function = {"name": "read", "description": words(900), "parameters": SCHEMA}
    parts = pytest_context.count(tools=[{"type": "function", "function": function}])
    assert parts.tools_by_name["read"] > 900


@pytest.mark.parametrize("fields", [{"input": 5}, {"tools": [{"type": "function", "function": 5}]}])
def test_count_says_when_it_cannot_read_a_request(fields):
    with pytest.raises(pytest_context.UsageError, match="count cannot read this request"):
        pytest_context.count(**fields)

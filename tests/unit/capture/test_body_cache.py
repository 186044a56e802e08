import json

from hypothesis import given
from hypothesis import strategies as st

from pytest_context.capture.body_cache import BodyReader
from pytest_context.redaction.blanker import Blanker

TEXTS = st.sampled_from(["a", "é", '"messages":[', "], [", "sk-ant-api03-abcdefgh", "my-secret"])
MESSAGES = st.lists(st.builds(dict, role=st.just("user"), content=TEXTS), max_size=6)
FIELDS = st.fixed_dictionaries(
    {}, optional={"system": TEXTS, "tools": st.just([{"input": [1]}]), "input": st.just("Hi")}
)
STYLES = st.sampled_from([{}, {"separators": (",", ":"), "ensure_ascii": False}, {"indent": 1}])


@given(st.lists(st.tuples(st.integers(0, 5), MESSAGES)), FIELDS, st.booleans(), STYLES)
def test_a_growing_and_trimmed_conversation_reads_as_json_does(steps, fields, is_first, style):
    reader, messages = BodyReader(), []
    for dropped, added in steps:
        messages = messages[: len(messages) - dropped] + added
        body = {"messages": messages} | fields if is_first else fields | {"messages": messages}
        text = json.dumps(body, **style)
        expected = json.loads(Blanker(frozenset(["my-secret"])).blank_text(text))
        assert reader.read(text, ["my-secret"]) == expected


def test_a_resent_message_is_not_parsed_again():
    reader = BodyReader()
    first, second = (
        reader.read(json.dumps({"messages": [{"n": n} for n in range(length)]}), [])
        for length in (6, 8)
    )
    assert second["messages"][0] is first["messages"][0]


def test_what_comes_before_an_edited_message_is_not_parsed_again():
    reader, messages = BodyReader(), [{"n": n} for n in range(12)]
    first = reader.read(json.dumps({"messages": messages}), [])["messages"]
    messages[5] = {"n": "cleared"}
    second = reader.read(json.dumps({"messages": messages}), [])["messages"]
    assert second == messages
    assert second[4] is first[4]


def test_a_number_is_not_taken_for_one_that_it_begins_with():
    reader = BodyReader()
    for tokens in ([1, 12, 3, 4, 5], [1, 123, 3, 4, 5]):
        assert reader.read(json.dumps({"input": tokens}), []) == {"input": tokens}


def test_a_message_is_blanked_again_once_its_secret_is_known_and_stays_so(monkeypatch):
    reader, text = BodyReader(), json.dumps({"messages": [{"content": "h7Kq2mXw9"}] * 6})
    assert "h7Kq2mXw9" in str(reader.read(text, []))
    monkeypatch.setenv("SHIP_TOKEN", "h7Kq2mXw9")
    assert "h7Kq2mXw9" not in str(reader.read(text, []))
    monkeypatch.delenv("SHIP_TOKEN")
    assert "h7Kq2mXw9" not in str(reader.read(text.replace("{", "{ ", 1), []))

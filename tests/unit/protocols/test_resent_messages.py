"""A series of requests reads as each does alone, although what is resent is not read again."""

from hypothesis import given
from hypothesis import strategies as st

from pytest_context.analysis.budget.history_rules import HistoryChecker, Strictness
from pytest_context.protocols import caching
from pytest_context.protocols.anthropic import PromptReader, read_request
from tests.support.cached_agents import MARK, marked, text, turn
from tests.support.metering import assistant, call, result, user

MESSAGES = st.sampled_from(
    [
        *(user(text(words, **fields)) for words in ("Go.", "") for fields in ({}, MARK)),
        *(assistant(*map(call, ids)) for ids in ("", "a", "b", "ab", "aa")),
        *(user(*(result(each, "Far.") for each in ids)) for ids in ("a", "b", "ba")),
        user("Wait.", {**result("a", "Far."), **MARK}),
        assistant("Done."),
    ]
)
EDITS = st.lists(st.tuples(st.integers(0, 4), st.lists(MESSAGES, max_size=5)), max_size=8)


def requests(edits):
    messages = []
    for dropped, added in edits:
        messages = messages[: max(0, len(messages) - dropped)] + added
        yield {"messages": messages}


@given(EDITS)
def test_messages_and_breakpoints_are_those_of_the_request_alone(edits):
    reader = PromptReader()
    for body in requests(edits):
        in_series, alone = reader.read(body), read_request(body)
        assert in_series.history.messages() == alone.history.messages()
        assert in_series.caching == alone.caching


@given(EDITS, st.sampled_from(Strictness), st.booleans())
def test_each_fault_is_found_in_the_first_request_that_has_it(edits, strictness, unseen):
    reader, in_series, alone = PromptReader(), [], []
    root = reader.read({}).history
    checker = HistoryChecker(root, strictness, began_unseen=unseen)
    for body in requests(edits):
        history = reader.read(body).history
        in_series += checker.read(history)
        alone += HistoryChecker(root, strictness, began_unseen=unseen).read(history)
        assert list(dict.fromkeys(in_series)) == list(dict.fromkeys(alone))


def test_only_new_messages_are_searched_for_markers(monkeypatch):
    reader, messages = PromptReader(), [each for number in range(20) for each in turn(number)]
    reader.read({"messages": marked(messages)})
    searched, search = [], caching._marker_in
    monkeypatch.setattr(caching, "_marker_in", lambda b: searched.append(b) or search(b))
    reader.read({"messages": marked(messages + turn(20))})
    assert len(searched) == 3

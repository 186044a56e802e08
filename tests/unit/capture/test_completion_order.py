"""A request that only arrived in another order is the recorded one, and that is quick to tell."""

import pytest

from pytest_context.capture import completion_order
from pytest_context.capture.completion_order import CompletionOrder
from pytest_context.windows.text_matching import words
from tests.support.exchanges import Calls, calls, prose, results, user

REPLIES = ["Route found.", "Crew listed."]


def differs(old, new, replies=()):
    prompt = Calls().prompt
    return CompletionOrder().differs(prompt(*old), prompt(*new), replies)


def test_results_in_another_order_have_not_changed():
    start = user("Go."), calls(a="x", b="y")
    assert differs([*start, results(a="A", b="B")], [*start, results(b="B", a="A")])


def test_results_that_answer_other_calls_have_changed():
    start = user("Go."), calls(a="x", b="y")
    assert not differs([*start, results(a="A", b="B")], [*start, results(a="B", b="A")])


def test_short_replies_on_other_lines_have_not_changed():
    assert differs([user("a: yes\nb: yes")], [user("b: yes\na: yes")], ["yes", "yes"])


def test_replies_in_another_order_within_a_line_have_not_changed():
    assert differs([user(" ".join(REPLIES))], [user(" ".join(REPLIES[::-1]))], REPLIES)


@pytest.mark.parametrize(
    "now",
    [
        "two one\nRoute found. Crew listed.",
        "eno two\nCrew listed. Route found.",
        "one two\nCrew listed- Route found/",
    ],
    ids=["other text moved", "another word", "other characters with the same sum"],
)
def test_anything_else_has_changed(now):
    assert not differs([user("one two\nRoute found. Crew listed.")], [user(now)], REPLIES)


def test_each_field_must_hold_the_same_characters():
    same = CompletionOrder().holds_the_same
    assert same({"messages": ["a b", "c"]}, {"messages": ["c", "b a"]})
    assert not same({"messages": ["a b", "c"]}, {"messages": ["c", "b b"]})
    assert not same({"messages": ["a"], "system": "b"}, {"messages": ["b"], "system": "a"})


def test_a_cache_mark_must_stay_in_its_place():
    marked, plain = {"text": "a", "cache_control": {"type": "ephemeral"}}, {"text": "b"}
    same = CompletionOrder().holds_the_same
    assert not same({"messages": [marked, plain]}, {"messages": [plain, marked]})


@pytest.mark.parametrize(
    ("system", "edit", "times"),
    [
        ("At 12:01, be very brief.", str, 0),
        ("At 12:10, be brief.", str, 0),
        ("At 12:01, be brief.", str.upper, 0),
        ("At 12:01, be brief.", lambda text: " ".join(text.split()[::-1]), 2),
    ],
    ids=["longer prompt", "rearranged prompt", "edited results", "rearranged results"],
)
def test_a_loop_is_not_split_into_words_at_every_turn(monkeypatch, system, edit, times):
    read = []
    monkeypatch.setattr(completion_order, "words", lambda text: read.append(text) or words(text))
    order, prompt = CompletionOrder(), Calls().prompt
    old, new = [user("Go.")], [user("Go.")]
    for turn in range(30):
        call, text = f"c{turn}", prose(f"page{turn}")
        old += [calls(**{call: "x"}), results(**{call: text})]
        new += [calls(**{call: "x"}), results(**{call: edit(text)})]
        recorded = prompt(*old, system="At 12:01, be brief.")
        assert not order.differs(recorded, prompt(*new, system=system), REPLIES)
    assert sum("page0a" in text.lower() for text in read) == times

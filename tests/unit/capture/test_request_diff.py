"""A stale recording's warning quotes the old and the new text where they differ."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_context.capture.request_diff import first_difference
from pytest_context.content import History, Prompt


def quotes(old, new):
    before, after = (Prompt("model", History(), (text,), ()) for text in (old, new))
    return re.findall(r'"(.*?)"', first_difference(before, after, {}, {}))


def test_the_first_word_keeps_its_first_letter():
    assert quotes("You research one topic.", "You research one port.") == [
        "You research one topic.",
        "You research one port.",
    ]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.text("abc", min_size=1, max_size=20), max_size=12))
def test_a_quote_opens_with_a_whole_word_and_shows_the_change(words):
    was, now = quotes(" ".join([*words, "old"]), " ".join([*words, "new"]))
    assert (was.split()[-1], now.split()[-1]) == ("old", "new")
    assert was.split()[:-1] == words[len(words) - len(was.split()) + 1 :]


def test_a_text_without_spaces_shows_that_it_was_cut():
    assert quotes("\u6d77" * 60 + "a", "\u6d77" * 60 + "b")[1] == "..." + "\u6d77" * 15 + "b"

"""The words that stand beside a phrase."""

import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_context.windows.message_flow import _neighbours

WORDS = st.lists(st.sampled_from(["a", "b", "ab"]), max_size=8)


@settings(derandomize=True)
@given(st.lists(WORDS, max_size=3), WORDS.map(lambda words: tuple(words[:3])))
def test_each_place_gives_the_word_before_and_the_word_after(texts, phrase):
    assert _neighbours(texts, phrase) == [
        (padded[at], padded[at + len(phrase) + 1])
        for padded in (["", *words, ""] for words in texts)
        for at in range(len(padded) - len(phrase) - 1)
        if tuple(padded[at + 1 : at + 1 + len(phrase)]) == phrase
    ]


def test_a_long_answer_is_not_copied_for_each_of_its_words():
    answer = [f"w{number}" for number in range(2_000)]
    tracemalloc.start()
    try:
        assert _neighbours([["said", *answer]], tuple(answer)) == [("said", "")]
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()

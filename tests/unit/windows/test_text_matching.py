import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.windows.text_matching import PhraseIndex, likeness, words

SENTENCE = "The fleet left Seville with five ships"
PROSE = st.text(st.characters(categories=["L", "N", "Zs"], include_characters='\n"'))


@given(PROSE)
def test_words_survive_json_however_often_it_is_applied(text):
    assert words(json.dumps(json.dumps(text))) == words(text)


@given(PROSE, PROSE)
def test_likeness_is_a_symmetric_share(first, second):
    assert 0 <= likeness(first, second) == likeness(second, first) <= 1 == likeness(first, first)


@given(PROSE)
def test_a_text_is_found_whole_in_itself(text):
    assert words(PhraseIndex([text]).without(text)) == []


def test_a_passage_keeps_its_marker_and_its_citation():
    assert PhraseIndex([SENTENCE]).take(f"Notes\n- {SENTENCE} [doc-1]\nEnd") == [
        f"- {SENTENCE} [doc-1]"
    ]


def test_a_passage_is_found_only_as_often_as_it_is_stocked():
    stock = PhraseIndex([SENTENCE])
    assert [stock.take(SENTENCE), stock.take(SENTENCE)] == [[SENTENCE], []]


@pytest.mark.parametrize(
    "stock", [PhraseIndex([SENTENCE]).discard([SENTENCE]), PhraseIndex(["five ships sank"])]
)
def test_shared_text_and_stray_words_are_not_found(stock):
    assert stock.take(SENTENCE) == []

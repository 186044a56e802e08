import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context import Document, fillers
from pytest_context.sweeps.document import messages_of
from pytest_context.sweeps.shrink import minimise
from pytest_context.sweeps.shrink_control import neutral_twins


def count(text):
    return len(text.encode()) // 4


@given(st.data(), st.integers(1, 200))
def test_exactly_the_culprits_remain(data, size):
    culprits = data.draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=4))
    assert minimise(size, culprits.issubset) == (tuple(sorted(culprits)), True)


@given(st.integers(1, 60), st.integers(0, 60))
def test_a_failure_by_size_shrinks_to_that_size(needed, spare):
    kept, minimal = minimise(needed + spare, lambda subset: len(subset) >= needed)
    assert (len(kept), minimal) == (needed, True)


@pytest.mark.parametrize("culprit", [0, 500, 1_023])
def test_one_culprit_costs_two_subsets_a_halving(culprit):
    tried = []
    minimise(1_024, lambda subset: tried.append(subset) or culprit in subset)
    assert len(tried) <= 20


def test_twins_match_in_number_characters_and_tokens():
    documents = [Document("a", "short"), Document("b", "x " * 4_000), Document("c", "航海" * 200)]
    twins = neutral_twins(documents, fillers.corpus(documents), 1, count)
    assert [len(twin.text) for twin in twins[:2]] == [5, 8_000]
    assert count(twins[2].text) == pytest.approx(count(documents[2].text), rel=0.02)
    assert not {twin.id for twin in twins} & {"a", "b", "c"}


def test_the_twins_of_episodes_are_other_episodes():
    filler = fillers.trajectory()
    episodes = filler.documents(3, unit="documents", seed=1, count=count)
    for episode, twin in zip(episodes, neutral_twins(episodes, filler, 1, count), strict=True):
        assert len(messages_of(twin)) == len(messages_of(episode))
        assert twin.text != episode.text
        assert len(twin.text) == pytest.approx(len(episode.text), rel=0.1)

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document as LangChainDocument

from pytest_context import ContextWarning, Document, Trial, UsageError, fillers
from tests.support.trials import trial_of

POSITIONS = ["spread", "start", "middle", "end"]


def noise(number):
    return [Document(f"n{index}", f"noise {index}") for index in range(number)]


@pytest.mark.parametrize(
    ("position", "layout"),
    [("spread", "nnAnnBnn"), ("start", "ABnnnnnn"), ("middle", "nnnABnnn"), ("end", "nnnnnnAB")],
)
def test_mix_puts_documents_at_their_position(position, layout):
    mixed = trial_of(noise(6)).mix({"A": "first", "B": "second"}, position=position)
    assert "".join(document.id[0] for document in mixed) == layout


@given(st.integers(0, 9), st.integers(0, 9), st.sampled_from(POSITIONS))
def test_mix_loses_nothing_and_keeps_both_orders(length, number, position):
    trial = trial_of(noise(length))
    relevant = [Document(f"r{index}", f"fact {index}") for index in range(number)]
    mixed = trial.mix(relevant, position)
    assert [d for d in mixed if d in relevant] == relevant
    assert [d for d in mixed if d not in relevant] == trial.filler == noise(length)


@pytest.mark.parametrize(
    "given",
    [
        Document("a", "fact"),
        (Document("a", "fact"),),
        iter([Document("a", "fact")]),
        [("a", "fact")],
        {"a": "fact"},
        {"a": "fact"}.items(),
        {"a": {"text": "fact"}},
        {"id": "a", "text": "fact"},
        [{"id": "a", "content": "fact"}],
        LangChainDocument("fact", id="a"),
        [LangChainDocument("fact", metadata={"id": "a"})],
    ],
)
def test_mix_takes_documents_in_any_usual_shape(given):
    assert trial_of().mix(given) == [Document("a", "fact")]


def test_a_string_is_one_document_with_a_stable_id():
    assert trial_of().mix("fact") == trial_of().mix(["fact"]) == [Document("doc-d77ed569", "fact")]
    assert [str(document) for document in trial_of().mix(("one", "two"))] == ["one", "two"]
    assert [str(document) for document in trial_of().mix({*"dbca"})] == [*"abcd"]


@pytest.mark.parametrize(
    ("given", "named"), [([3], "type int"), (None, "type NoneType"), ([{"title": "x"}], "'title'")]
)
def test_mix_refuses_what_has_no_text(given, named):
    with pytest.raises(UsageError, match=f"cannot read a document from .*{named}"):
        trial_of().mix(given)


def test_mix_refuses_an_unknown_position():
    with pytest.raises(UsageError, match="position='top' is not one of 'spread', 'start'"):
        trial_of().mix(["fact"], position="top")


def test_mix_warns_when_the_filler_holds_a_relevant_document():
    with pytest.warns(ContextWarning, match='"n1" has the id or the text of a document'):
        trial_of(noise(3)).mix(["noise 1"])


def test_filler_is_built_once_and_only_on_use():
    built = []
    trial = Trial(
        length=1, repeat=0, seed=0, task=None, supply=lambda: built.append(1) or [], declare=print
    )
    assert (repr(trial), built) == ("Trial(length=1, repeat=0, seed=0)", [])
    assert (trial.filler, trial.mix([]), trial.messages, built) == ([], [], [], [1])


def test_each_attempt_has_its_own_id():
    assert trial_of().id != trial_of().id


def test_editing_messages_changes_no_other_trial():
    episodes = fillers.trajectory().documents(1, unit="documents", seed=0, count=len)
    trial_of(episodes).messages[2]["content"][0]["content"] = "cleared"
    assert trial_of(episodes).messages[2]["content"][0]["content"] != "cleared"


def test_documents_have_no_messages():
    with pytest.raises(UsageError, match=r"needs filler=fillers.conversation\(\)"):
        _ = trial_of(noise(1)).messages


def test_add_usage_declares_one_call():
    declared = []
    trial = trial_of(declare=lambda *tokens: declared.append(tokens))
    trial.add_usage(input_tokens=120, output_tokens=8)
    trial.add_usage(input_tokens=5)
    assert declared == [(120, 8), (5, 0)]


@pytest.mark.parametrize("value", [-1, 1.5, "3", None, True])
def test_add_usage_refuses_what_is_not_a_count(value):
    with pytest.raises(UsageError, match=f"not output_tokens={value!r}"):
        trial_of().add_usage(input_tokens=1, output_tokens=value)


def place(sizes, position):
    filler = [Document(f"n{index}", "x" * size) for index, size in enumerate(sizes)]
    return [document.id for document in trial_of(filler).mix({"A": "a"}, position)].index("A")


def test_a_number_is_a_depth():
    mixed = trial_of(noise(8)).mix({"A": "first", "B": "second"}, position=0.25)
    assert "".join(document.id[0] for document in mixed) == "nnABnnnnnn"


@given(st.lists(st.integers(95, 105), max_size=40))
def test_depths_agree_with_the_named_positions(sizes):
    named = [place(sizes, position) for position in ("start", "middle", "end")]
    assert [place(sizes, depth) for depth in (0, 0.5, 1)] == named


def test_depth_goes_by_size_where_documents_differ():
    assert place([900, *[100] * 9], 0.5) == 1
    assert place([*[100] * 9, 900], 0.25) == 4


@given(st.lists(st.integers(0, 3000), max_size=20), st.floats(0, 1), st.floats(0, 1))
def test_deeper_is_never_earlier(sizes, one, other):
    places = [place(sizes, depth) for depth in (0, *sorted([one, other]), 1)]
    assert places == sorted(places)
    assert (places[0], places[-1]) == (0, len(sizes))


@pytest.mark.parametrize("position", [25, -0.1, float("nan"), True, None, "0.5", [0.5]])
def test_mix_refuses_what_is_no_depth(position):
    with pytest.raises(UsageError, match=r"position=.* is not .* from 0 to 1"):
        trial_of().mix(["fact"], position=position)

import re
from dataclasses import astuple
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pytest_context
from pytest_context import Document, UsageError, fillers
from pytest_context.sweeps.document import digest
from tests.support.histories import assert_valid_request
from tests.support.metering import default_meter
from tests.support.trials import trial_of

METER = default_meter()
LIBRARY = [Document(f"d{n}", f"Report {n} says little. " * (n % 40 + 1)) for n in range(300)]
DOCUMENT_FILLERS = [fillers.neutral(), fillers.blank(), fillers.corpus(LIBRARY)]
MESSAGE_FILLERS = [fillers.conversation(), fillers.trajectory()]
ALL = DOCUMENT_FILLERS + MESSAGE_FILLERS
MODELS = ["claude-haiku-4-5", "claude-opus-4-7", "claude-sonnet-5-5"]
TASK = {"role": "user", "content": "What now?"}


def each(some):
    return pytest.mark.parametrize("filler", some, ids=lambda filler: filler.name)


def quarter(text):
    return len(text) // 4


def take(filler, length, unit="documents", seed=1, count=quarter):
    return filler.documents(length, unit=unit, seed=seed, count=count)


def take_tokens(filler, length, seed, model):
    count = partial(METER.text, model=model)
    return filler.documents(length, unit="tokens", seed=seed, count=count, model=model)


def joined(documents):
    return "\n\n".join(document.text for document in documents)


@each(ALL)
def test_a_seed_gives_the_same_filler_for_ever(filler):
    """Users' recordings hold this text: a change here makes every one of them stale."""
    pinned = {
        "neutral": "20123384e473",
        "blank": "8e8df1ef4d47",
        "corpus": "ba6a1c8a2d94",
        "conversation": "6f0373f40297",
        "trajectory": "c07b5d16af1e",
    }
    documents = take(filler, 100, seed=42)
    if filler in DOCUMENT_FILLERS:
        documents += take(filler, 333, "tokens", seed=42)
    assert digest(filler.fingerprint, [*map(astuple, documents)])[:12] == pinned[filler.name]


@each(ALL)
def test_a_shorter_filler_is_the_start_of_a_longer_one(filler):
    longest = take(filler, 40)
    assert len({document.id for document in longest}) == 40
    assert [take(filler, length) for length in (0, 1, 7)] == [[], longest[:1], longest[:7]]


@each(ALL)
def test_seeds_differ(filler):
    assert len({joined(take(filler, 5, seed=seed)) for seed in (-1, 0, 1, 2)}) == 4


@each(ALL)
@settings(max_examples=20)
@given(lengths=st.lists(st.integers(50, 5_000), min_size=2, max_size=2).map(sorted))
def test_in_tokens_only_the_last_document_of_a_shorter_filler_may_differ(filler, lengths):
    shorter, longer = (take(filler, length, "tokens") for length in lengths)
    assert shorter[:-1] == longer[: len(shorter) - 1]
    assert shorter[-1].id == longer[len(shorter) - 1].id


@each(ALL)
def test_a_long_filler_in_tokens_is_whole_documents(filler):
    documents = take(filler, 10_000, "tokens")
    assert documents == take(filler, len(documents))


@each(DOCUMENT_FILLERS)
@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=20)
@given(length=st.integers(50, 300) | st.integers(50, 4_000), seed=st.integers(0, 99))
def test_tokens_land_within_five_percent(filler, model, length, seed):
    documents = take_tokens(filler, length, seed, model)
    assert METER.text(joined(documents), model) == pytest.approx(length, rel=0.05)


@each(MESSAGE_FILLERS)
@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=20)
@given(length=st.integers(50, 300) | st.integers(50, 4_000), seed=st.integers(0, 99))
def test_messages_add_the_tokens_asked_for_to_a_request(filler, model, length, seed):
    documents = take_tokens(filler, length, seed, model)
    messages = [*trial_of(documents).messages, TASK]
    assert_valid_request(messages)
    with_filler, alone = (pytest_context.count(model=model, messages=m) for m in (messages, [TASK]))
    assert with_filler.total - alone.total == pytest.approx(length, rel=0.05)


def test_a_million_tokens_take_few_counts():
    counted = []
    documents = take(
        fillers.neutral(), 1_000_000, "tokens", count=lambda t: counted.append(t) or quarter(t)
    )
    assert quarter(joined(documents)) == pytest.approx(1_000_000, rel=0.001)
    assert len(counted) < 70
    assert sum(map(len, counted)) < 1.2 * len(joined(documents))


@pytest.mark.parametrize("text", ["word " * 9_000, "字" * 9_000])
def test_one_large_document_is_cut_to_fit(text):
    [cut] = take(fillers.corpus([Document("big", text)]), 100, "tokens")
    assert (cut.id, text.startswith(cut.text)) == ("big", True)
    assert quarter(cut.text) == pytest.approx(100, abs=1)


@each(MESSAGE_FILLERS)
@given(kept=st.lists(st.integers(0, 7), unique=True))
def test_any_subset_of_episodes_is_a_valid_history(filler, kept):
    episodes = take(filler, 8)
    assert_valid_request([*trial_of([episodes[index] for index in kept]).messages, TASK])


def test_a_trajectory_is_mostly_tool_results():
    messages = [*trial_of(take(fillers.trajectory(), 10)).messages, TASK]
    parts = pytest_context.count(model=MODELS[0], messages=messages)
    assert parts.tool_results > 2 * parts.history


def test_neutral_prose_is_varied_and_has_no_number_or_name():
    documents = take(fillers.neutral(), 500)
    sentences = re.split(r"(?<=\.)\s+", joined(documents))
    assert len({document.text for document in documents}) == 500
    assert len(set(sentences)) > 0.7 * len(sentences)
    assert all(re.fullmatch(r"[A-Z][a-z ,]+\.", sentence) for sentence in sentences)


def test_blank_is_whitespace():
    assert all(document.text.isspace() for document in take(fillers.blank(), 5))


def test_a_counter_that_finds_no_tokens_is_refused():
    with pytest.raises(UsageError, match=r"finds no tokens in fillers.blank\(\)"):
        take(fillers.blank(), 100, "tokens", count=lambda text: len(text.split()))


@pytest.mark.parametrize("method", ["documents", "check"])
@pytest.mark.parametrize(
    ("length", "unit", "held"), [(4, "documents", "3 documents"), (100, "tokens", "31 tokens")]
)
def test_a_corpus_that_is_too_small_is_refused(method, length, unit, held):
    corpus = fillers.corpus([letter * 40 for letter in "abc"])
    with pytest.raises(UsageError, match=f"too small: it has {held}, and a length of {length}"):
        getattr(corpus, method)(length, unit=unit, seed=0, count=quarter)


def test_tokens_mistaken_for_documents_are_refused_at_once():
    with pytest.raises(UsageError, match='did you mean unit="tokens"'):
        fillers.neutral().check(1_000_000, unit="documents", seed=0, count=quarter)


def test_a_corpus_is_the_same_experiment_in_any_order():
    forwards, backwards = fillers.corpus(LIBRARY), fillers.corpus(reversed(LIBRARY))
    assert forwards.fingerprint == backwards.fingerprint
    assert take(forwards, 20) == take(backwards, 20)


def test_fingerprints_tell_fillers_apart():
    edited = fillers.corpus([*LIBRARY[:-1], Document(LIBRARY[-1].id, "changed")])
    assert len({filler.fingerprint for filler in [*ALL, edited]}) == 6


def test_a_new_document_leaves_the_others_in_their_order():
    before = take(fillers.corpus(LIBRARY[:-1]), 299)
    assert [d for d in take(fillers.corpus(LIBRARY), 300) if d != LIBRARY[-1]] == before


def test_a_corpus_of_equal_strings_has_distinct_ids():
    assert len({document.id for document in take(fillers.corpus(["noise"] * 9), 9)}) == 9


def test_a_repeated_id_is_refused():
    with pytest.raises(UsageError, match='two documents with the id "a"'):
        fillers.corpus([("a", "one"), ("a", "two")])

"""The warning for a context that does not grow, which only filler that went astray deserves."""

import copy
import json
import pickle
import warnings

import anthropic
import pytest

from pytest_context import fillers
from tests.support.agents import ask

NOTICE = "This paper is the property of the harbour office and must be returned."
FACT = f"The banker who paid for the ship Alondra was Brandt. {NOTICE}"
LOOK_ALIKES = [f"The banker who paid for the ship Sirena was B{n}. {NOTICE}" for n in range(10, 70)]
ROOM = 400
NO_MORE = []


def fitted(text):
    """The same size at every length."""
    return text[:ROOM] + "." * (2 * ROOM - len(json.dumps(text[:ROOM])))


def best_hit(documents):
    return next(each.text for each in documents if "Alondra" in each.text)


def a_worker_reads_one(trial, send):
    send(fitted(json.dumps([each.text for each in trial.filler[:1]])))
    send("The worker has found nothing.")


def a_search_errs(trial, send):
    send(fitted(" ".join(each.text for each in [*trial.filler[:1]]) + FACT))


def a_search_never_errs(trial, send):
    send(best_hit(trial.mix([FACT])))


def it_keeps_only_the_end(trial, send):
    send(fitted("\n".join(map(str, trial.filler))[-ROOM + 7 :]))


def it_keeps_only_the_first(trial, send):
    send(trial.mix([FACT], position=0)[0].text)


def it_never_asks(trial, send):
    send(FACT)


def it_loses_the_mix(trial, send):
    trial.mix([FACT])
    send(FACT)


def it_forgets_to_send_what_it_built(trial, send):
    "\n".join(map(str, trial.mix([FACT])))
    send("Who paid?")


def it_reads_its_own_copy_of_the_corpus(trial, send):
    assert len(trial.filler) == trial.length
    send(" ".join(LOOK_ALIKES))


@pytest.fixture
def warned(sweep, model):
    def run(agent, filler, lengths=(0, 10, 25, 50)):
        with anthropic.Anthropic() as client, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")

            def system(trial):
                agent(trial, lambda text: ask(client, text))
                return 1

            curve = sweep(system, lengths=list(lengths), seed=42, filler=filler)
        assert curve[50].tokens - curve.points[0].tokens <= 2, "the context should be flat"
        return " ".join(str(each.message) for each in caught)

    return run


@pytest.mark.parametrize("lengths", [(0, 10, 25, 50), (5, 10, 25, 50)])
@pytest.mark.parametrize(
    "agent",
    [
        a_worker_reads_one,
        a_search_errs,
        a_search_never_errs,
        it_keeps_only_the_end,
        it_keeps_only_the_first,
    ],
)
def test_a_flat_context_that_the_filler_reached_is_no_warning(warned, agent, lengths):
    assert warned(agent, fillers.corpus(LOOK_ALIKES), lengths) == ""


@pytest.mark.parametrize(
    "filler",
    [fillers.neutral(), fillers.blank(), fillers.corpus([f"Cask {n} leaks." for n in range(60)])],
    ids=["neutral", "blank", "short"],
)
def test_any_kind_of_filler_is_recognised(warned, filler):
    assert warned(it_keeps_only_the_start, filler) == ""


@pytest.mark.parametrize("taken", [reversed, copy.copy, lambda m: m.copy(), lambda m: m + NO_MORE])
def test_a_search_may_take_the_mix_in_any_way(warned, taken):
    def agent(trial, send):
        send(best_hit(taken(trial.mix([FACT]))))

    assert warned(agent, fillers.neutral()) == ""


def it_keeps_only_the_start(trial, send):
    send(fitted("\n".join(map(str, trial.filler))))


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (it_never_asks, "never asked for it"),
        (it_loses_the_mix, "None of it was seen"),
        (it_forgets_to_send_what_it_built, "None of it was seen"),
        (it_reads_its_own_copy_of_the_corpus, "None of it was seen"),
    ],
)
def test_filler_that_went_astray_is_a_warning(warned, agent, cause):
    warning = warned(agent, fillers.corpus(LOOK_ALIKES))
    assert "did not grow with length" in warning
    assert cause in warning


def test_words_that_a_given_document_shares_with_the_filler_prove_nothing(warned):
    assert "did not grow" in warned(it_loses_the_mix, fillers.corpus(LOOK_ALIKES), (5, 10, 25, 50))


def test_a_mix_is_still_a_list(sweep):
    def system(trial):
        mixed = trial.mix([FACT], position="end")
        return pickle.loads(pickle.dumps(mixed)) == [*trial.filler, mixed[-1]]

    assert sweep(system, lengths=[0, 1, 2, 3], seed=42)[3].score == 1

"""The `sweep` fixture, used as a test uses it."""

import asyncio
import random
from collections import Counter

import anthropic
import pytest

from pytest_context import (
    ContextRegression,
    ContextWarning,
    Elbow,
    LimitReached,
    ProviderOutage,
    UsageError,
    fillers,
)
from tests.support.agents import ask
from tests.support.model import error, overflow, tokens

LENGTHS = [0, 10, 25, 50]
EXPERIMENT = {"lengths": LENGTHS, "seed": 42}
TASK = "Who paid for the voyage?"


def request(trial, task=TASK):
    text = "\n\n".join([*map(str, trial.filler), task])
    return {"model": "scripted", "max_tokens": 9, "messages": [{"role": "user", "content": text}]}


@pytest.fixture
def client(model):
    with anthropic.Anthropic(max_retries=0) as client:
        yield client


def test_each_length_is_run_with_the_same_seeds(sweep):
    seen = []
    curve = sweep(lambda trial: seen.append(trial) or trial.length < 25, **EXPERIMENT, repeats=2)
    assert [(t.length, t.seed) for t in seen] == [(n, s) for s in (42, 43) for n in LENGTHS]
    assert [len(trial.filler) for trial in seen] == LENGTHS * 2
    assert seen[1].filler == seen[2].filler[:10] != seen[5].filler
    assert len({trial.id for trial in seen}) == 8
    assert curve.elbow == Elbow(10, 25)


def test_a_dict_of_scores_gives_its_mean_and_names_the_weakest(sweep):
    curve = sweep(
        lambda trial: trial.length, score=lambda n: {"route": 1, "crew": n < 50}, **EXPERIMENT
    )
    assert [point.score for point in curve] == [1, 1, 1, 0.5]
    assert curve[25].trials[0].output == 25
    with pytest.raises(ContextRegression, match=r'^score 0\.50 at 50 documents.*weakest is "crew"'):
        curve.assert_score(at_least=0.8)


@pytest.mark.parametrize("bad", [None, "yes", 1.5, float("nan"), {}])
def test_what_is_no_score_is_an_error(sweep, bad):
    with pytest.raises(UsageError, match="with no score="):
        sweep(lambda trial: bad, **EXPERIMENT)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_each_trial_has_its_own_calls(sweep, model, client, concurrency):
    def ask(trial):
        return client.messages.create(**request(trial)).usage

    curve = sweep(ask, score=bool, **EXPERIMENT, repeats=2, concurrency=concurrency, task=TASK)
    assert len(model.requests) == 8
    for point in curve:
        usages = [trial.output for trial in point.trials]
        assert [len(trial.trace.calls) for trial in point.trials] == [1, 1]
        assert point.tokens == sum(usage.input_tokens + usage.output_tokens for usage in usages)
        assert point.peak == max(usage.input_tokens for usage in usages)

    dearest = max(trial.trace.total_tokens for trial in curve[50].trials)
    curve.assert_tokens(at_most=dearest)
    with pytest.raises(ContextRegression, match=f"spent {dearest:,} tokens.*50 documents.*history"):
        curve.assert_tokens(at_most=dearest - 1)


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("entry", ["call", "arun"])
def test_async_systems_share_a_client(sweep, model, entry, concurrency):
    client = anthropic.AsyncAnthropic()
    keywords = {"score": lambda reply: True, "concurrency": concurrency, **EXPERIMENT}

    def ask(trial):
        return client.messages.create(**request(trial))

    async def twice():
        async with client:
            return [await sweep.arun(ask, **keywords) for _ in range(2)]

    curves = asyncio.run(twice()) if entry == "arun" else [sweep(ask, **keywords) for _ in range(2)]
    for point in (point for curve in curves for point in curve):
        assert point.peak == point.trials[0].output.usage.input_tokens


def test_an_overflow_scores_zero(sweep, model, client):
    model.script = lambda body: overflow() if tokens(body) > 500 else "fine"
    curve = sweep(lambda t: bool(client.messages.create(**request(t))), **EXPERIMENT)
    assert [(point.score, point.overflows) for point in curve] == [(1, 0), (0, 1), (0, 1), (0, 1)]
    with pytest.raises(ContextRegression, match="1 of 1 trial overflowed"):
        curve.assert_elbow(at_least=10)


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_crash_fails_as_itself_and_names_its_trial(sweep, concurrency):
    def fragile(trial):
        return 1 / ((trial.length, trial.repeat) != (25, 1))

    with pytest.raises(ZeroDivisionError) as crash:
        sweep(fragile, **EXPERIMENT, repeats=3, concurrency=concurrency)
    assert crash.value.__notes__ == ["in the trial of fragile at length 25, repeat 1 (seed 43)"]


def test_a_swallowed_outage_is_never_a_score(sweep, model, client):
    model.script = lambda body: error(529, "Overloaded")

    def stoic(trial):
        try:
            return bool(client.messages.create(**request(trial)))
        except anthropic.APIError:
            return 0

    with pytest.raises(ProviderOutage):
        sweep(stoic, **EXPERIMENT)
    assert len(model.requests) == 1


def test_a_looping_trial_is_stopped(sweep, model, client):
    def loop(trial):
        for _ in range(20):
            client.messages.create(**request(trial))

    with pytest.raises(LimitReached):
        sweep(loop, **EXPERIMENT, max_calls=3)
    assert len(model.requests) == 3


def test_a_small_corpus_is_refused_before_any_trial(sweep):
    seen = []
    with pytest.raises(UsageError, match="too small"):
        sweep(seen.append, **EXPERIMENT, filler=fillers.corpus(["one", "two"]))
    assert seen == []


def test_a_task_that_changes_with_length_is_invalid(sweep, model, client):
    def drifting(trial):
        task = trial.task if trial.length < 25 else trial.task.lower()
        return bool(client.messages.create(**request(trial, task)))

    with pytest.raises(UsageError, match="at 25 documents, the first request lacks the exact task"):
        sweep(drifting, **EXPERIMENT, task=TASK)
    assert len(model.requests) == 3


@pytest.mark.filterwarnings("ignore:the context of .* did not grow")
def test_the_task_may_first_be_sent_by_an_orchestrator_after_its_workers(sweep, model, client):
    def team(trial):
        found = ask(client, f"Read these {trial.length} pages.", system="You read.")
        return bool(ask(client, f"{trial.task}\n{found}", system="You write."))

    model.script = lambda body: "The pages tell of a long voyage to the west."
    assert sweep(team, **EXPERIMENT, task=TASK).elbow.first_bad is None


def test_a_task_that_cannot_be_seen_is_not_passed_in_silence(sweep):
    with pytest.warns(ContextWarning, match="was not checked"):
        sweep(lambda trial: 1, **EXPERIMENT, task=TASK)


def test_filler_that_never_reaches_the_model_is_a_warning(sweep):
    def deaf(trial):
        trial.add_usage(input_tokens=900 + len(str(trial.length)))
        return 1

    with pytest.warns(ContextWarning, match="context of deaf did not grow"):
        sweep(deaf, **EXPERIMENT)


def test_declared_tokens_are_capped_without_blaming_a_part(sweep):
    curve = sweep(lambda t: t.add_usage(90 * t.length, 5) or 1, **EXPERIMENT, repeats=2)
    assert (curve[50].tokens, curve[50].peak) == (9_010, 4_500)
    with pytest.raises(ContextRegression, match=r"4,505 tokens \(declared\) .* limit 4,504\n"):
        curve.assert_tokens(at_most=4_504)


def test_one_name_serves_one_sweep(sweep):
    sweep(lambda trial: 1, **EXPERIMENT, name="agent")
    with pytest.raises(UsageError, match="already has a sweep named 'agent'"):
        sweep(lambda trial: 1, **EXPERIMENT, name="agent")


def coin(trial):
    """Passes three times in four at 25 documents."""
    return trial.length < 25 or (trial.length == 25 and trial.repeat % 4 != 3)


def test_trials_are_added_only_while_a_threshold_is_within_noise(sweep):
    curve = sweep(coin, **EXPERIMENT, repeats=5, max_repeats=40)
    curve.assert_elbow(at_least=10)
    curve.assert_score(at_least=0.8, through=10)
    assert len(curve[25].trials) == 5
    curve.assert_score(at_least=0.55, through=25)
    assert [trial.repeat for trial in curve[25].trials] == list(range(10))
    with pytest.raises(ContextRegression, match="within noise"):
        curve.assert_elbow(at_least=25)
    assert {len(point.trials) for point in curve} == {40}


def test_arun_adds_an_async_systems_trials_before_it_returns(sweep):
    async def steady(trial):
        return trial.length < 25

    curve = asyncio.run(sweep.arun(steady, **EXPERIMENT, repeats=3, max_repeats=20))
    assert [len(point.trials) for point in curve] == [20] * 4


def test_search_brackets_the_elbow_and_gates_on_it(sweep):
    seen = []
    curve = sweep.search(
        lambda trial: seen.append(trial) or len(trial.filler) <= 37, high=200, max_trials=30, seed=1
    )
    assert 34 <= curve.elbow.last_good <= 37 < curve.elbow.first_bad <= 1.1 * curve.elbow.last_good
    assert len(seen) == len({(trial.length, trial.seed) for trial in seen}) <= 30
    with pytest.raises(ContextRegression, match="required at least 150"):
        curve.assert_elbow(at_least=150)
    with pytest.raises(UsageError, match="no baseline"):
        curve.assert_no_regression()


def test_search_keeps_its_threshold(sweep):
    curve = sweep.search(
        lambda trial: 1 - trial.length / 100, high=100, floor=0.5, seed=1, deterministic=True
    )
    assert curve.elbow.last_good <= 50 < curve.elbow.first_bad


def test_a_search_that_runs_out_says_so(sweep):
    with pytest.warns(ContextWarning, match="used up max_trials=4"):
        sweep.search(lambda trial: trial.length < 37, high=200, max_trials=4, seed=1)


ARCHIVE = fillers.corpus({f"doc-{n}": f"Entry {n} of the archive." for n in range(40)})
SHRINK = {"length": 40, "below": 0.5, "seed": 1, "filler": ARCHIVE}


def ids(documents):
    return {document.id for document in documents}


def test_shrink_finds_a_poisonous_pair_and_pays_for_no_subset_twice(sweep):
    paid = Counter()

    def gullible(trial):
        paid[frozenset(ids(trial.filler)), trial.repeat] += 1
        return not {"doc-7", "doc-31"} <= ids(trial.filler)

    shrunk = sweep.shrink(gullible, **SHRINK)
    assert ids(shrunk.documents) == {"doc-7", "doc-31"}
    assert (shrunk.cause, shrunk.minimal, shrunk.score) == ("content", True, 0)
    assert shrunk.trials == paid.total() == len(paid)
    assert (frozenset({"doc-7", "doc-31"}), 2) in paid


@pytest.mark.parametrize("filler", [ARCHIVE, fillers.neutral(), fillers.conversation()])
def test_shrink_blames_length_when_neutral_filler_does_as_well(sweep, filler):
    shrunk = sweep.shrink(
        lambda trial: len(trial.filler) < 6, **SHRINK | {"filler": filler}, deterministic=True
    )
    assert (len(shrunk.documents), shrunk.cause) == (6, "length")
    assert "the cause is length, not content" in shrunk.summary


def test_shrink_is_not_fooled_by_one_bad_run(sweep):
    def flaky(trial):
        unlucky = trial.repeat == 0 and random.Random(len(trial.filler)).random() < 0.9
        return not unlucky and "doc-7" not in ids(trial.filler)

    assert ids(sweep.shrink(flaky, **SHRINK).documents) == {"doc-7"}


def test_shrink_keeps_to_its_budget(sweep):
    shrunk = sweep.shrink(lambda trial: len(trial.filler) < 15, **SHRINK, max_trials=15)
    assert shrunk.trials <= 15
    assert len(shrunk.documents) >= 15
    assert (shrunk.minimal, shrunk.cause) == (False, "length")


def test_shrink_says_when_filler_is_beside_the_point(sweep):
    shrunk = sweep.shrink(lambda trial: 0, **SHRINK)
    assert (shrunk.documents, shrunk.cause) == ([], "task")
    with pytest.raises(UsageError, match="nothing to shrink"):
        sweep.shrink(lambda trial: 1, **SHRINK)


def test_a_marker_whose_sweep_is_never_called_fails_the_test(project):
    marker = "@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1)"
    project.write(
        f"{marker}\ndef test_idle(sweep): pass\n{marker}\ndef test_run(sweep): sweep(lambda _: 1)"
    )
    result = project.run()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*never called the sweep fixture", "FAILED *test_idle*"])

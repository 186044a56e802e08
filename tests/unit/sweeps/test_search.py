from hypothesis import given
from hypothesis import strategies as st

from pytest_context.analysis.curves.elbow import Elbow, Threshold, locate
from pytest_context.sweeps.search import Search, is_narrow


def explore(score, **keywords):
    search, scores = Search(threshold=Threshold(), **keywords), {}
    while probe := search.next_probe(scores):
        length, count = probe
        scores.setdefault(length, []).extend(score(length) for _ in range(count))
        scores = dict(sorted(scores.items()))
    return scores, locate(scores, Threshold())


@given(st.integers(0, 50), st.integers(1, 1_000), st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_step_is_bracketed_within_a_tenth(low, span, place, deterministic):
    step = low + int(place * span)
    scores, elbow = explore(
        lambda n: n <= step, low=low, high=low + span, max_trials=40, deterministic=deterministic
    )
    assert elbow.last_good <= step < elbow.first_bad
    assert is_narrow(elbow.last_good, elbow.first_bad)
    assert low == min(scores) < max(scores) <= low + span


@given(st.integers(4, 80), st.randoms(use_true_random=True))
def test_the_budget_holds_whatever_the_scores(max_trials, generator):
    scores, elbow = explore(lambda _: generator.random(), low=0, high=200, max_trials=max_trials)
    assert sum(map(len, scores.values())) <= max_trials
    assert all(0 <= length <= 200 for length in scores)
    assert elbow.last_good is not None


def test_no_elbow_is_said_only_after_trying_the_longest_length():
    for max_trials in (4, 5, 60):
        _, elbow = explore(lambda _: 1, low=0, high=10_000, max_trials=max_trials)
        assert elbow == Elbow(10_000, None)


def test_a_system_that_never_works_is_tried_at_one_length():
    scores, elbow = explore(lambda _: 0, low=0, high=200, max_trials=60)
    assert (list(scores), elbow.last_good) == ([0], None)


def test_a_clear_result_leaves_budget_unspent():
    scores, _ = explore(lambda n: n <= 70, low=0, high=200, max_trials=200)
    assert sum(map(len, scores.values())) < 150


def test_a_wrong_turn_is_undone():
    unlucky = iter([0])
    _, elbow = explore(
        lambda n: next(unlucky, 1) if n == 100 else n <= 150, low=0, high=200, max_trials=60
    )
    assert elbow.last_good >= 100

from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context import Curve, UsageError
from pytest_context.analysis.curves.regression import differ, judge

LENGTHS = (0, 10, 25, 50)


def curve(*scores):
    return Curve.from_scores(dict(zip(LENGTHS, scores, strict=True)))


def around(*means):
    return curve(*([mean + step for step in (-0.04, -0.02, 0, 0.02, 0.04)] for mean in means))


def test_a_moved_elbow_regresses_and_is_placed():
    result = around(0.9, 0.9, 0.3, 0.3).regression_from(around(0.9, 0.9, 0.9, 0.3))
    assert (result.verdict, result.lengths) == ("regressed", (25,))
    assert result.fall == pytest.approx(0.6)
    assert result.p_value < 0.01


def test_a_certain_but_small_fall_is_ok():
    result = around(0.85, 0.85, 0.85, 0.85).regression_from(around(0.9, 0.9, 0.9, 0.9))
    assert result.p_value < 0.01
    assert result.verdict == "ok"


def test_an_improvement_is_ok():
    assert around(0.9, 0.9, 0.9, 0.9).regression_from(around(0.9, 0.6, 0.4, 0.2)).verdict == "ok"


def test_one_lost_pass_in_five_is_inconclusive():
    old, new = [1, 1, 1, 0, 0], [1, 1, 0, 0, 0]
    result = curve(old, old, new, new).regression_from(curve(old, old, old, old))
    assert result.verdict == "inconclusive"


def test_identical_scores_are_ok_however_noisy_or_few():
    noisy = [1, 0, 1, 0]
    assert curve(*[noisy] * 4).regression_from(curve(*[noisy[::-1]] * 4)).verdict == "ok"
    assert curve(1, 1, 0, 0).regression_from(curve(1, 1, 0, 0)).verdict == "ok"


def test_single_trials_decide_only_when_deterministic():
    baseline = curve(1, 1, 0.9, 0.8)
    assert curve(0, 0, 0, 0).regression_from(baseline).verdict == "inconclusive"
    assert curve(1, 1, 0.8, 0.8).regression_from(baseline, True).verdict == "regressed"
    assert curve(1, 1, 0.81, 0.8).regression_from(baseline, True).verdict == "ok"


def test_four_repeats_show_a_collapse_at_one_length():
    good, bad = [1] * 4, [0] * 4
    assert curve(good, good, good, bad).regression_from(curve(*[good] * 4)).verdict == "regressed"


def test_other_lengths_are_refused():
    other = Curve.from_scores({0: 1, 10: 1, 25: 1, 100: 1})
    with pytest.raises(UsageError, match=r"not comparable.*100"):
        curve(1, 1, 1, 1).regression_from(other)


def test_the_result_cannot_be_asserted_bare():
    with pytest.raises(UsageError, match="verdict"):
        bool(curve(0, 0, 0, 0).regression_from(curve(1, 1, 1, 1)))


def test_the_p_value_agrees_with_full_enumeration():
    old, new = [0.9, 0.8, 0.75, 0.6, 0.5, 0.95, 0.7], [0.7, 0.4, 0.65, 0.55, 0.85]
    hands = list(combinations(old + new, len(new)))
    exact = fmean(sum(hand) <= sum(new) + 1e-9 for hand in hands)
    assert judge({"": {0: old}}, {"": {0: new}}).p_value == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1] * 4, [0] * 4, True),
        ([0] * 5, [1] * 5, True),
        ([1] * 3, [0] * 3, False),
        ([1] * 5, [1, 1, 0, 0, 0], False),
        ([0.5] * 9, [0.5] * 9, False),
    ],
)
def test_differ(first, second, expected):
    assert differ([(first, second)]) is expected


SCORES = st.lists(st.sampled_from([0, 0.25, 0.5, 1]), min_size=4, max_size=5)


@given(SCORES, SCORES, SCORES, SCORES)
def test_the_order_of_trials_does_not_matter(a, b, c, d):
    reordered = judge({"": {0: a[::-1], 9: b}}, {"": {0: c, 9: d[::-1]}})
    assert judge({"": {0: a, 9: b}}, {"": {0: c, 9: d}}) == reordered

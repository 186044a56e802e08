from itertools import product
from math import comb

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_context.analysis.curves.elbow import Threshold, plausible
from pytest_context.analysis.curves.regression import can_reach, differ, judge
from pytest_context.analysis.curves.shuffles import shuffled_falls

LENGTHS = (0, 10, 25, 50)


def dataset(size, solved, broken=0, since=25):
    """The first `solved` cases pass, but for the first `broken` of them from a length on."""
    return {
        str(case): {n: [float(case < solved and (case >= broken or n < since))] for n in LENGTHS}
        for case in range(size)
    }


def pooled(by_case):
    return {"": {n: [case[n][0] for case in by_case.values()] for n in LENGTHS}}


def test_five_of_twelve_breaking_is_a_regression_only_when_paired():
    old, new = dataset(20, 12), dataset(20, 12, broken=5)
    found = judge(old, new)
    assert (found.verdict, found.lengths, found.fall) == ("regressed", (25, 50), 0.25)
    assert judge(pooled(old), pooled(new)).verdict == "inconclusive"


@pytest.mark.parametrize("since", LENGTHS)
@pytest.mark.parametrize(("cases", "verdict"), [(4, "inconclusive"), (5, "regressed")])
def test_a_collapse_at_one_length_takes_five_cases(cases, verdict, since):
    new = {key: {n: [float(n != since)] for n in LENGTHS} for key in dataset(cases, cases)}
    found = judge(dataset(cases, cases), new)
    assert found.verdict == verdict
    assert found.p_value == pytest.approx(0.5**cases, abs=0.012)


def test_four_cases_are_enough_for_a_collapse_at_two_lengths():
    assert judge(dataset(4, 4), dataset(4, 4, broken=4)).verdict == "regressed"


@pytest.mark.parametrize(
    ("cases", "repeats", "reaches"),
    [(4, 1, False), (5, 1, True), (2, 2, True), (1, 4, True), (1, 3, False)],
)
def test_which_designs_can_reach_five_percent(cases, repeats, reaches):
    assert can_reach([([1] * repeats, [0] * repeats)] * cases, 0.05) is reaches


def test_without_noise_a_case_that_breaks_is_not_made_up_for_by_another():
    old, new = dataset(20, 12), dataset(20, 13, broken=1, since=50)
    found = judge(old, new, deterministic=True)
    assert (found.verdict, found.lengths) == ("regressed", (50,))
    assert judge(old, dataset(20, 13), deterministic=True).verdict == "ok"


@pytest.mark.parametrize("repeats", [2, 8])
def test_shuffles_keep_each_score_in_its_case(repeats):
    """The cases that differ have one pass each, so the mean fall has three values only."""
    once = ([1.0] + [0.0] * (repeats - 1), [0.0] * repeats)
    falls = shuffled_falls([once, once, ([1.0] * repeats, [1.0] * repeats)], place=0)
    steps = [round(fall * 3 * repeats) for fall in falls]
    for heads in range(3):
        assert steps.count(2 * heads - 2) / len(steps) == pytest.approx(
            comb(2, heads) / 4, abs=0.04
        )


SCORES = st.lists(st.sampled_from([0, 0.5, 1]), min_size=1, max_size=2)
CASE = st.tuples(*[SCORES] * len(LENGTHS)).map(lambda s: dict(zip(LENGTHS, s, strict=True)))


@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(CASE, CASE), min_size=4, max_size=6), st.randoms())
def test_neither_the_names_nor_the_order_of_cases_matter(cases, generator):
    def judged():
        return judge(*({str(n): case[side] for n, case in enumerate(cases)} for side in (0, 1)))

    first = judged()
    generator.shuffle(cases)
    assert judged() == first


@pytest.mark.parametrize(("gains", "is_up"), list(product([5, 6], [True, False])))
def test_a_comparison_takes_six_cases_that_all_move_one_way(gains, is_up):
    pair = ([0], [1]) if is_up else ([1], [0])
    assert differ([pair] * gains + [([0], [0]), ([1], [1])] * 7) is (gains == 6)


def test_one_case_that_differs_does_not_make_a_comparisons_mean_certain():
    better, worse = ([0] * 12, [1] * 12), ([1] * 12, [0] * 12)
    assert not differ([better, worse, ([1] + [0] * 11, [0] * 12)])
    assert differ([worse, ([1] + [0] * 11, [0] * 12)])


def test_hard_cases_do_not_make_the_elbow_doubtful():
    scores = pooled(dataset(20, 12, broken=10, since=50))[""]
    earliest, latest = plausible(scores, Threshold(), paired=True)
    assert earliest.last_good == latest.last_good == 25
    assert plausible(scores, Threshold())[0].last_good < 25

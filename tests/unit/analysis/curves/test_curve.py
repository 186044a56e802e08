from decimal import Decimal

import pytest

from pytest_context import ContextRegression, ContextWarning, Curve, UsageError
from pytest_context.analysis.curves.design import Plan
from pytest_context.analysis.curves.score_checks import beside
from pytest_context.analysis.curves.statistics import margin

LENGTHS = (0, 10, 25, 50)


def curve(*scores):
    return Curve.from_scores(dict(zip(LENGTHS, scores, strict=True)))


def headline(assertion, *arguments, **keywords):
    with pytest.raises(ContextRegression) as failure:
        assertion(*arguments, **keywords)
    return str(failure.value).partition("\n")[0]


def test_points_come_in_order_of_length():
    found = Curve.from_scores({50: [0, True], 0: [1, Decimal("0.5")]})
    assert [(point.length, point.score) for point in found] == [(0, 0.75), (50, 0.5)]
    assert found[50].scores == [0, 1]
    assert (found[50].tokens, found[50].peak, found[50].overflows) == (None, None, 0)
    with pytest.raises(KeyError, match=r"\[0, 50\]"):
        found[1]


@pytest.mark.parametrize("bad", [[], [float("nan")], [1.2], [-0.1], ["1"], "1", [None], {"a": 1}])
def test_bad_scores_are_refused(bad):
    with pytest.raises(UsageError, match="length 25"):
        curve(1, 1, bad, 1)


@pytest.mark.parametrize("bad", [{}, {0: [1]}, [[1], [1]], {0: 1, -1: 1}, {0: 1, "10": 1}])
def test_bad_lengths_are_refused(bad):
    with pytest.raises(UsageError):
        Curve.from_scores(bad)


def test_a_curve_cannot_be_asserted_bare():
    with pytest.raises(UsageError, match="assert_elbow"):
        bool(curve(0, 0, 0, 0))


def test_assert_elbow_is_inclusive_and_says_what_fell():
    falling = curve(*([score] * 3 for score in (0.9, 0.85, 0.6, 0.3)))
    falling.assert_elbow(at_least=10)
    assert headline(falling.assert_elbow, at_least=11) == (
        "elbow between lengths 10 and 25, required at least 11: "
        "the score falls from 0.90 to 0.60, under 0.72"
    )


def test_an_elbow_within_noise_says_so():
    noisy = curve([1] * 5, [1, 1, 1, 1, 0], [1, 1, 1, 0, 0], [0] * 5)
    assert "within noise" in headline(noisy.assert_elbow, at_least=25)
    assert "noise" not in headline(noisy.assert_elbow, at_least=50)
    assert "too few repeats" in headline(curve(1, 1, 0, 0).assert_elbow, at_least=25)


def test_an_undefined_elbow_fails_even_at_zero():
    assert "undefined" in headline(curve(0, 0, 0, 0).assert_elbow, at_least=0)


def test_a_uniformly_bad_curve_warns_or_fails_its_floor():
    bad = curve(0.3, 0.3, 0.3, 0.3)
    with pytest.warns(ContextWarning, match="scores only 0.30"):
        bad.assert_elbow(at_least=50)
    assert "under the floor of 0.5" in headline(bad.assert_elbow, at_least=50, floor=0.5)


def test_nothing_can_be_asserted_where_nothing_was_measured():
    with pytest.raises(UsageError, match="past the longest length"):
        curve(1, 1, 1, 1).assert_elbow(at_least=51)
    with pytest.raises(UsageError, match="past the longest length"):
        curve(1, 1, 1, 1).assert_score(at_least=0.5, through=51)
    with pytest.raises(UsageError, match="checks nothing"):
        Curve.from_scores({5: 1, 9: 1}).assert_score(at_least=0.5, through=4)
    assert "not measured" in headline(curve(1, 1, 1, 1).assert_tokens, at_most=10)
    with pytest.raises(UsageError, match="no baseline"):
        curve(1, 1, 1, 1).assert_no_regression()


def test_assert_score_uses_each_raw_mean():
    dipping = curve([1] * 5, [0.7, 0.9, 0.8], [0.5] * 3, [0.7] * 3)
    dipping.assert_score(at_least=0.8, through=10)
    assert headline(dipping.assert_score, at_least=0.8) == (
        "score 0.50 at length 25, required at least 0.8, also missed at length 50"
    )


def test_a_score_within_noise_says_so():
    found = curve([1] * 5, [1] * 5, [1] * 5, [1, 1, 1, 0, 0])
    assert headline(found.assert_score, at_least=0.7).endswith("(within noise at length 50)")


def test_a_near_miss_shows_its_gap():
    assert beside(0.7996, 0.8) == "0.7996"
    assert beside(0.8, 0.8) == "0.80"


def test_the_margin_of_graded_scores_is_students():
    # A standard error of 0.1 / sqrt(3), and t = 2.920 at two degrees of freedom.
    assert margin([0.4, 0.5, 0.6]) == pytest.approx(2.920 * 0.1 / 3**0.5, rel=0.02)


def test_repeats_double_up_to_the_cap():
    assert Plan(repeats=5, max_repeats=25).schedule == [5, 10, 20, 25]
    assert Plan(repeats=5, max_repeats=25, deterministic=True).schedule == [5]


def test_a_floor_adds_to_the_relative_threshold_of_an_assertion():
    falling = Curve.from_scores({0: 1, 10: 1, 25: 0.6, 50: 0.6})
    assert "between lengths 10 and 25" in headline(falling.assert_elbow, at_least=50, floor=0.5)
    falling.assert_elbow(at_least=50, keep=0.5, floor=0.5)

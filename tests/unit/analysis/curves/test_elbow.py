from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context import Curve, Elbow, UsageError
from pytest_context.analysis.curves.elbow import Threshold, plausible, smooth

LENGTHS = (0, 10, 25, 50)


def curve(*scores):
    return Curve.from_scores(dict(zip(LENGTHS, scores, strict=True)))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ((0.92, 0.85, 0.61, 0.34), Elbow(10, 25)),
        ((0.90, 0.91, 0.88, 0.86), Elbow(50, None)),
        ((0.90, 0.78, 0.60, 0.30), Elbow(10, 25)),
        ((0.90, 0.60, 0.90, 0.88), Elbow(50, None)),
        ((1, 1, 0, 1), Elbow(10, 25)),
        ((1, 0.2, 0.2, 0.9), Elbow(0, 10)),
        ((0.3, 0.3, 0.3, 0.3), Elbow(50, None)),
        ((0, 0, 0, 0), Elbow(None, 0)),
        ((0, 1, 1, 1), Elbow(None, 0)),
        (([1] * 5, [1, 1, 1, 1, 0], [1, 1, 1, 1, 0], [0] * 5), Elbow(25, 50)),
    ],
)
def test_default_elbow(scores, expected):
    assert curve(*scores).elbow == expected


def test_smoothing_weighs_a_length_by_its_repeats():
    assert curve(1, [0.5], [1] * 9, 1).elbow == Elbow(50, None)
    assert curve(1, [0.5] * 9, [1], 1).elbow == Elbow(0, 10)


def test_a_floor_replaces_the_relative_threshold_unless_both_are_given():
    falling = curve(1, 0.9, 0.6, 0.3)
    assert falling.locate_elbow(keep=0.95) == Elbow(0, 10)
    assert falling.locate_elbow(floor=0.6) == Elbow(25, 50)
    assert falling.locate_elbow(keep=0.8, floor=0.6) == Elbow(10, 25)
    assert falling.locate_elbow(keep=0.8, floor=0.95) == Elbow(0, 10)


def test_a_start_under_the_floor_has_no_good_length():
    assert curve(0.4, 0.9, 0.9, 0.9).locate_elbow(floor=0.5) == Elbow(None, 0)


@pytest.mark.parametrize("bad", [{"keep": 80}, {"keep": 0}, {"floor": -1}, {"floor": "0.5"}])
def test_bad_thresholds_are_refused(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        curve(1, 1, 1, 1).locate_elbow(**bad)


def test_noise_widens_the_range_and_few_repeats_give_none():
    noisy = {0: [1] * 5, 10: [1, 1, 1, 1, 0], 25: [1, 1, 1, 0, 0], 50: [0] * 5}
    assert plausible(noisy, Threshold()) == (Elbow(0, 10), Elbow(25, 50))
    assert plausible({n: s[:4] for n, s in noisy.items()}, Threshold()) is None
    graded = {0: [0.9, 0.95, 1], 10: [0.9, 0.95, 1], 25: [0.2, 0.3, 0.4], 50: [0, 0.1, 0.2]}
    assert plausible(graded, Threshold()) == (Elbow(10, 25), Elbow(10, 25))


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 20)), min_size=1, max_size=12))
def test_smoothing_never_rises_and_keeps_the_total(points):
    means, weights = zip(*points, strict=True)
    smoothed = smooth(means, weights)
    assert all(left >= right for left, right in pairwise(smoothed))
    total = sum(value * weight for value, weight in zip(smoothed, weights, strict=True))
    assert total == pytest.approx(sum(mean * weight for mean, weight in points))

"""The elbow and the verdict, as a report words them."""

import pytest

from pytest_context import Curve
from pytest_context.analysis.curves.comparison_text import ComparisonText
from pytest_context.analysis.curves.curve_data import describe_curve
from pytest_context.analysis.curves.design import Design, Plan

GOOD, BAD = [1] * 5, [0] * 5


@pytest.mark.parametrize(
    ("scores", "summary"),
    [
        ((GOOD, GOOD, BAD), "Quality holds to length 10 and has fallen by 25."),
        ((GOOD, GOOD, GOOD), "Quality holds to length 25, the longest length tried."),
        ((BAD, BAD, BAD), "Quality already fails at length 0, the shortest length tried."),
        (
            (GOOD, [1, 1, 1, 1, 0], BAD),
            "Quality holds to length 10, probably, and has fallen by 25. Add repeats to be sure.",
        ),
        (
            (1, 1, 0),
            "Quality holds to length 10 and has fallen by 25. "
            "There are too few repeats to be sure.",
        ),
    ],
)
def test_the_elbow_is_as_sure_as_the_scores_allow(scores, summary):
    curve = Curve.from_scores(dict(zip((0, 10, 25), scores, strict=True)))
    assert describe_curve(curve)["elbow"]["summary"] == summary


def worth(gain, cost, dollars=None, pays_from=None):
    return ComparisonText(
        reference="monolith",
        candidate="team",
        at=Design(plan=Plan(unit="documents")).at,
        gain=gain,
        noisy=[],
        too_few=False,
        cost_ratio=cost,
        dollar_ratio=dollars or {},
        latency_ratio={},
        overflowing=[],
        pays_from=pays_from,
        not_worth_it=[n for n, ratio in cost.items() if ratio > 1 and gain[n] < 0.1],
    ).sentences()[2]


@pytest.mark.parametrize(
    ("gain", "tokens", "dollars", "words"),
    [
        (0, 2.31, 2.29, "2.3 times as much and scores no better"),
        (0, 2.31, 0.5, "2.3 times as much in tokens and scores no better"),
        (0.05, 3, 3, "3 times as much and scores only 0.05 higher"),
        (0.0996, 3, 3, "3 times as much and scores only 0.0996 higher"),
        (-0.4, 1.004, 1.004, "1.004 times as much and scores worse"),
    ],
)
def test_waste_is_given_with_its_price_and_its_score(gain, tokens, dollars, words):
    found = worth({0: gain}, {0: tokens}, {0: dollars})
    assert found == f"It does not pay. At 0 documents it costs {words}."


@pytest.mark.parametrize(
    ("cost", "ending"),
    [
        ({0: 1, 50: 2}, "Wherever it spends more tokens, it scores better."),
        ({0: 1, 50: 0.5}, "It never spends more tokens."),
        ({0: 1}, "Where its cost is known, it spends no more tokens."),
    ],
)
def test_without_waste_only_what_was_measured_is_claimed(cost, ending):
    assert worth({0: 0, 50: 0.5}, cost, pays_from=50) == f"It pays from 50 documents. {ending}"

import pytest

from pytest_context import UsageError, fillers
from pytest_context.sweeps.experiment import check_keywords, for_exploration, for_sweep

MARKER = {"lengths": [50, 0, 25, 10], "seed": 7, "repeats": 3}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lenghts": [0, 1, 2, 3]}, "did you mean lengths="),
        ({"temperature": 0}, "it takes lengths, seed"),
        ({"score": len}, "belongs to the call"),
        ({"lengths": [0, 1, 2]}, "at least four"),
        ({"lengths": [0, 1, 2, 2]}, "must all differ"),
        ({"lengths": [0, 1, 2, -3]}, "whole number of 0 or more, not -3"),
        ({"lengths": [0, 1, 2, 3.5]}, "whole number"),
        ({"lengths": "0123"}, "must be a list"),
        ({"lengths": iter(range(4))}, "must be a list"),
        ({"seed": "42"}, "seed must be"),
        ({"repeats": 0}, "repeats must be"),
        ({"repeats": True}, "repeats must be"),
        ({"repeats": 5, "max_repeats": 4}, "less than repeats"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"unit": "words"}, '"documents" or "tokens"'),
        ({"filler": fillers.neutral}, r"fillers.neutral\(\)"),
        ({"task": " "}, "task must be"),
        ({"deterministic": "no"}, "True or False"),
        ({"max_calls": 0}, "max_calls must be"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        check_keywords(keywords)


def test_the_call_wins_even_with_zero():
    experiment = for_sweep(MARKER, {"seed": 0, "repeats": None})
    assert (experiment.seed, experiment.repeats, experiment.lengths) == (0, 3, (0, 10, 25, 50))


def test_the_marker_and_the_call_are_checked_together():
    with pytest.raises(UsageError, match="less than repeats"):
        for_sweep(MARKER, {"max_repeats": 2})


@pytest.mark.parametrize("missing", ["lengths", "seed"])
def test_lengths_and_seed_are_required(missing):
    with pytest.raises(UsageError, match=f"{missing}="):
        for_sweep({name: value for name, value in MARKER.items() if name != missing}, {})


def test_an_exploration_ignores_the_markers_lengths_and_refuses_its_own():
    assert for_exploration("search", MARKER, {}).lengths == ()
    with pytest.raises(UsageError, match="takes no lengths="):
        for_exploration("search", {}, MARKER)

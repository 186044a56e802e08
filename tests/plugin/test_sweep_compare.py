import warnings

import pytest

from pytest_context import ContextRegression, ContextWarning, Curve, UsageError, fillers

LENGTHS = [0, 10, 25, 50]
EXPERIMENT = {"lengths": LENGTHS, "seed": 42, "deterministic": True}


def system(name, scores, price=1):
    """`scores` are by length: a score, or one for each repeat."""

    def run(trial):
        if price:
            trial.add_usage(input_tokens=price * (1_000 + 100 * trial.length))
        score = scores[LENGTHS.index(trial.length)]
        return score[trial.repeat % len(score)] if isinstance(score, list) else score

    run.__name__ = name
    return run


@pytest.fixture
def compare(sweep):
    def compare(reference, candidate, prices=(1, 3), **keywords):
        return sweep.compare(
            sweep(system("monolith", reference, prices[0]), **EXPERIMENT | keywords),
            sweep(system("team", candidate, prices[1]), **EXPERIMENT | keywords),
        )

    return compare


def test_the_three_parts(compare):
    found = compare([0.9, 0.9, 0.8, 0.3], [0.9, 0.85, 0.9, 0.9])
    assert found.gain == {0: 0, 10: -0.05, 25: 0.1, 50: 0.6}
    assert found.cost_ratio == dict.fromkeys(LENGTHS, 3)
    assert list(found.latency_ratio) == LENGTHS
    assert (found.pays_from, found.not_worth_it) == (25, [0, 10])
    quality, cost, worth = found.verdict
    assert quality == "Against monolith, team scores 0.10 to 0.60 higher at 25 and 50 documents."
    assert cost.startswith("It spends 3.00x the tokens and takes ")
    assert worth == (
        "It pays from 25 documents. "
        "At 0 and 10 documents it costs 3 times as much and scores no better."
    )


def test_a_gain_that_does_not_last_does_not_pay(compare):
    found = compare([0.9, 0.5, 0.5, 0.9], [0.9, 0.9, 0.9, 0.5])
    assert (found.pays_from, found.not_worth_it) == (None, [0, 50])
    assert "0.40 lower at 50 documents" in found.verdict[0]
    assert "pays" not in found.verdict[2]


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_gain_within_noise_is_called_that(compare, repeats):
    found = compare([1, 1, 1, [0, 0, 1, 1, 1]], [1] * 4, deterministic=False, repeats=repeats)
    assert found.pays_from == 50
    assert "within noise" in found.verdict[0]
    assert found.verdict[2].startswith("It may pay from 50 documents, but")
    assert found.verdict[2].endswith("Add repeats to be sure.")


def test_a_clear_gain_has_no_reservation(compare):
    found = compare([1, 1, 1, 0], [1] * 4, deterministic=False, repeats=5)
    assert "noise" not in " ".join(found.verdict)


def test_the_assertions_are_inclusive(compare):
    found = compare([0.9, 0.9, 0.8, 0.3], [0.9, 0.85, 0.9, 0.9])
    found.assert_better(from_length=25, by=0.1)
    found.assert_cost_ratio(at_most=3)
    with pytest.raises(ContextRegression, match=r"^the gain of team over monolith is -0\.05 at 10"):
        found.assert_better(from_length=10, by=0)
    with pytest.raises(ContextRegression, match=r"^team spends 3\.00x .* limit 2\.5x"):
        found.assert_cost_ratio(at_most=2.5)
    with pytest.raises(UsageError, match="past the longest"):
        found.assert_better(from_length=51)
    with pytest.raises(UsageError, match="assert_better"):
        bool(found)


def test_both_curves_gain_trials_while_the_gain_is_within_noise(compare):
    found = compare([1, 1, 1, [0, 1]], [1] * 4, deterministic=False, repeats=5, max_repeats=80)
    found.assert_better(from_length=50, by=0.1)
    assert len(found.reference[50].trials) == len(found.candidate[50].trials) == 10


def test_cost_is_per_trial_when_one_curve_has_more(sweep):
    keywords = EXPERIMENT | {"deterministic": False, "repeats": 5, "max_repeats": 10}
    noisy, steady = (sweep(system("a", [s] * 4), **keywords) for s in ([1, 0], 1))
    noisy.assert_score(at_least=0.5)
    assert (len(noisy[0].trials), len(steady[0].trials)) == (10, 5)
    assert sweep.compare(noisy, steady).cost_ratio == dict.fromkeys(LENGTHS, 1)


def test_there_is_no_cost_verdict_without_tokens(compare):
    found = compare([1, 1, 0, 0], [1] * 4, prices=(1, 0))
    found.assert_better(from_length=25)
    assert "not measured" in found.verdict[1]
    assert "cannot be said" in found.verdict[2]
    with pytest.raises(UsageError, match="no tokens were measured for team"):
        found.assert_cost_ratio(at_most=10)
    with pytest.raises(UsageError, match="no tokens were measured"):
        _ = found.not_worth_it


@pytest.mark.filterwarnings("ignore:the task of")
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"lengths": [0, 10, 25, 60]}, "lengths"),
        ({"seed": 43}, "seeds"),
        ({"repeats": 2}, "seeds"),
        ({"unit": "tokens"}, "units"),
        ({"task": "Another task"}, "tasks"),
        ({"score": lambda output: output / 2}, "scorers"),
    ],
)
def test_different_experiments_are_refused(sweep, change, named):
    first, second = sweep(lambda t: 1, **EXPERIMENT), sweep(lambda t: 1, **EXPERIMENT | change)
    with pytest.raises(UsageError, match=f"not comparable.*{named}"):
        sweep.compare(first, second)


def test_a_certain_gain_is_stated_beside_a_doubtful_one(compare):
    noisy = {"deterministic": False, "repeats": 5}
    doubtful = [0, 1, 1, 1, 1]
    assert (
        compare([1, 1, doubtful, 0], [1] * 4, **noisy)
        .verdict[2]
        .startswith("It pays from 50 documents. Its gain at 25 documents could be chance.")
    )


def test_so_is_one_that_a_doubtful_gain_follows(compare):
    found = compare([1, 1, 0, [0, 1, 1, 1, 1]], [1] * 4, deterministic=False, repeats=5)
    assert found.verdict[2].startswith("It pays at 25 documents. Its gain at 50 documents could")


def test_an_overflow_is_left_out_of_every_ratio(sweep):
    def team(trial):
        trial.add_usage(input_tokens=(1_000 + 100 * trial.length) * (1 + trial.repeat))
        return 1

    def monolith(trial):
        if trial.length == 50 or (trial.length, trial.repeat) == (25, 1):
            trial.add_usage(input_tokens=10)
            raise RuntimeError("prompt is too long: 300000 tokens > 200000 maximum")
        return team(trial)

    found = sweep.compare(*(sweep(each, **EXPERIMENT, repeats=2) for each in (monolith, team)))
    assert found.cost_ratio == {0: 1, 10: 1, 25: 1}
    assert list(found.latency_ratio) == [0, 10, 25]
    assert (
        found.latency_ratio[25]
        == found.candidate[25].trials[0].seconds / found.reference[25].trials[0].seconds
    )
    assert found.verdict[1].endswith("not counting what overflowed at 25 and 50 documents.")


def test_fillers_of_very_different_sizes_get_a_warning(sweep):
    def compare_with_neutral(words, **keywords):
        corpus = fillers.corpus(
            [f"Page {n}. " + "The crew counted barrels. " * (words // 4) for n in range(50)]
        )
        fills = (corpus, fillers.neutral())
        sweep.compare(*(sweep(lambda t: 1, **EXPERIMENT | keywords, filler=f) for f in fills))

    with pytest.warns(
        ContextWarning, match='fillers differ in size: at 50 documents.*unit="tokens"'
    ):
        compare_with_neutral(1_000)
    with warnings.catch_warnings(action="error"):
        compare_with_neutral(60)
        compare_with_neutral(1_000, unit="tokens", lengths=[0, 1_000, 2_000, 4_000])


@pytest.mark.filterwarnings("ignore:the fillers differ in size")
def test_two_fillers_are_told_apart_by_name(sweep):
    agent = system("agent", [1] * 4)
    curves = [sweep(agent, **EXPERIMENT, filler=f) for f in (fillers.blank(), fillers.neutral())]
    assert sweep.compare(*curves).verdict[0].startswith("Against agent (blank), agent (neutral)")


def test_curves_from_scores_can_be_compared(sweep):
    curves = (Curve.from_scores({0: [1] * 5, 9: [score] * 5}) for score in (0, 1))
    assert sweep.compare(*curves).pays_from == 9


def test_a_clean_split_of_four_repeats_is_beyond_noise(compare):
    found = compare([0] * 4, [1] * 4, deterministic=False, repeats=4)
    found.assert_better()
    assert found._check_log.checks[-1].headline.endswith("required at least 0.1")

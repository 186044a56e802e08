"""`cases=`, `by_case` and `by_metric` within one run."""

import pytest

from pytest_context import ContextRegression, ContextWarning, Curve, UsageError

LENGTHS = [0, 10, 25, 50]
EXPERIMENT = {"lengths": LENGTHS, "seed": 42}
# Each case is the longest length at which it is solved.
LIMITS = {"easy": 50, "brittle": 10, "hopeless": -1}
TWENTY = {f"q{n}": n for n in range(20)}


def within_limit(trial):
    trial.add_usage(input_tokens=100 + trial.length)
    return trial.length <= trial.case


def solving(count, *, from_length=0):
    """Solves the first twelve of the twenty, and `count` of them from a length on."""

    def system(trial):
        trial.add_usage(input_tokens=100 + trial.length)
        return trial.case < (count if trial.length >= from_length else 12)

    return system


def overflowing_past(longest):
    def system(trial):
        if trial.length > longest:
            raise RuntimeError("prompt is too long: 300000 tokens > 200000 maximum")
        trial.add_usage(input_tokens=100 + trial.length)
        return 1

    return system


def scores(curve):
    return [point.score for point in curve]


def test_each_case_runs_at_each_length_and_repeat(sweep):
    curve = sweep(within_limit, cases=LIMITS, repeats=2, **EXPERIMENT)
    assert scores(curve) == pytest.approx([2 / 3, 2 / 3, 1 / 3, 1 / 3])
    assert [(t.repeat, t.case) for t in curve[25].trials] == [
        (repeat, limit) for repeat in (0, 1) for limit in LIMITS.values()
    ]
    assert {name: scores(each) for name, each in curve.by_case.items()} == {
        "easy": [1, 1, 1, 1],
        "brittle": [1, 1, 0, 0],
        "hopeless": [0, 0, 0, 0],
    }
    assert curve.by_case["brittle"].elbow.last_good == 10


@pytest.mark.filterwarnings("ignore:the task of")
@pytest.mark.sweep(**EXPERIMENT, cases=[("2+2", "4"), ("2+3", "6")], task=lambda case: case[0])
def test_the_task_and_the_score_get_the_case(sweep):
    async def is_right(output, case):
        return output == case[1]

    def add(trial):
        return str(sum(map(int, trial.task.split("+"))))

    by_case = sweep(add, score=is_right).by_case
    assert (by_case["2+2"][0].score, by_case["2+3"][0].score) == (1, 0)
    assert sweep(add, score=lambda output, wanted="4": output == wanted)[0].scores == [1, 0]
    assert sweep(add, score=bool)[0].score == 1


def test_without_cases(sweep):
    curve = sweep(lambda trial: trial.case is None, **EXPERIMENT)
    assert (curve[0].score, curve[0].trials[0].case, curve.by_case) == (1, None, {})
    for keywords in ({"score": lambda output, case: 1}, {"task": lambda case: "Who?"}):
        with pytest.raises(UsageError, match="the sweep has no cases="):
            sweep(pytest.fail, **EXPERIMENT, **keywords)


def test_an_error_names_its_case(sweep):
    with pytest.raises(ZeroDivisionError) as error:
        sweep(lambda trial: 1 / trial.case, cases={"one": 1, "zero": 0}, **EXPERIMENT)
    assert 'at length 0, case "zero", repeat 0' in error.value.__notes__[0]


def test_a_curve_for_each_metric(sweep):
    def system(trial):
        cited = {"cited": trial.length < 25} if trial.case == "sourced" else {}
        return {"right": True, **cited}

    curve = sweep(system, cases=["plain", "sourced"], deterministic=True, **EXPERIMENT)
    assert curve[25].trials[1].metrics == {"right": 1, "cited": 0}
    assert scores(curve.by_metric["right"]) == [1, 1, 1, 1]
    assert scores(curve.by_metric["cited"]) == [1, 1, 0, 0]
    assert list(curve.by_metric["cited"].by_case) == ["sourced"]
    assert list(curve.by_case["plain"].by_metric) == ["right"]
    with pytest.raises(ContextRegression, match=r"^elbow between 10 and 25"):
        curve.by_metric["cited"].assert_elbow(at_least=50)


def test_an_overflow_counts_against_every_metric(sweep):
    def system(trial):
        return {"right": overflowing_past(trial.case)(trial)}

    curve = sweep(system, cases=[25, -1], **EXPERIMENT)
    assert scores(curve.by_metric["right"]) == [0.5, 0.5, 0.5, 0]


def test_a_case_that_only_the_candidate_overflows_on_is_not_cheap(sweep):
    old = sweep(lambda t: overflowing_past(t.case)(t), cases=[25, 50, 60], **EXPERIMENT)
    new = sweep(lambda t: overflowing_past(t.case - 1)(t), cases=[25, 50, 60], **EXPERIMENT)
    with pytest.raises(ContextRegression, match="unknown at 25 and 50 documents, where it alone"):
        sweep.compare(old, new).assert_cost_ratio(at_most=2)


def test_a_score_that_is_no_dict_stands_for_every_metric(sweep):
    curve = sweep(lambda t: {"right": 0.5} if t.length else True, **EXPERIMENT)
    assert scores(curve.by_metric["right"]) == [1, 0.5, 0.5, 0.5]


def test_a_metric_that_one_side_loses_counts_against_it(sweep):
    def system(citing):
        return lambda trial: {"right": 1} | ({"cited": 1} if trial.case < citing else {})

    old, new = (sweep(system(citing), cases=range(8), **EXPERIMENT) for citing in (4, 2))
    by_metric = sweep.compare(old, new).by_metric
    assert (by_metric["right"].gain[0], by_metric["cited"].gain[0]) == (0, -0.5)


def test_cases_pair_whatever_the_order_of_their_fields(sweep):
    records = [{"q": "Who paid?", "a": "B"}, {"q": "Who left?", "a": "C"}]
    turned = [dict(reversed(record.items())) for record in records]
    curves = [sweep(lambda trial: 1, cases=cases, **EXPERIMENT) for cases in (turned, records)]
    assert list(sweep.compare(*curves).by_case) == ["Who paid?", "Who left?"]


def test_a_system_that_changes_its_case_is_told(sweep):
    with pytest.warns(ContextWarning, match='case "chat" was changed while'):
        sweep(lambda trial: not trial.case.append("reply"), cases={"chat": []}, **EXPERIMENT)


def test_a_case_adds_only_its_own_trials_and_none_twice(sweep):
    ran = []

    def system(trial):
        ran.append((trial.case, trial.length, trial.repeat))
        return {"right": True}

    curve = sweep(system, cases=["a", "b"], max_repeats=8, **EXPERIMENT)
    curve.by_case["a"].assert_score(at_least=0.5)
    assert {case for case, _, repeat in ran if repeat} == {"a"}
    curve.by_metric["right"].assert_score(at_least=0.5)
    curve.assert_score(at_least=0.5)
    assert (len(curve[0].trials), len(curve.by_case["b"][0].trials)) == (8, 4)
    assert len(ran) == len(set(ran))


def test_thresholds_name_the_cases(sweep):
    curve = sweep(within_limit, cases=LIMITS, deterministic=True, **EXPERIMENT)
    with pytest.raises(ContextRegression) as error:
        curve.assert_elbow(at_least=50)
    headline, detail = str(error.value).split("\n", 1)
    assert headline.endswith('1 of 3 cases broke: "brittle"')
    assert "hopeless" not in detail
    with pytest.raises(ContextRegression, match='2 of 3 cases miss it: "brittle", "hopeless"'):
        curve.assert_score(at_least=0.5)


def test_a_search_runs_every_case_at_each_length(sweep):
    cases = {"a": 30, "b": 30, "c": 1000}
    curve = sweep.search(within_limit, high=200, cases=cases, seed=1, max_trials=40)
    assert curve.elbow.last_good <= 30 < curve.elbow.first_bad <= 40
    assert sum(len(point.trials) for point in curve) <= 40
    assert all([t.case for t in p.trials].count(1000) * 3 == len(p.trials) for p in curve)
    assert curve.by_case["c"].elbow.first_bad is None
    with pytest.raises(UsageError, match="20 cases and 1 repeat: four lengths take 80"):
        sweep.search(pytest.fail, high=200, cases=TWENTY, seed=1)


def test_a_shrink_judges_the_mean_of_the_cases(sweep):
    keywords = {"cases": {"a": 2, "b": 4}, "seed": 1, "deterministic": True, "length": 10}
    assert len(sweep.shrink(within_limit, below=0.9, **keywords).documents) == 3
    assert len(sweep.shrink(within_limit, below=0.4, **keywords).documents) == 5


def test_a_comparison_is_paired_by_case(sweep):
    old = sweep(solving(6, from_length=25), cases=TWENTY, name="old", **EXPERIMENT)
    new = sweep(solving(12), cases=dict(reversed(TWENTY.items())), name="new", **EXPERIMENT)
    comparison = sweep.compare(old, new)
    assert comparison.verdict[2].startswith("It pays from 25 documents.")
    assert comparison.by_case["q6"].gain == {0: 0, 10: 0, 25: 1, 50: 1}
    with pytest.raises(ContextRegression, match='6 of 20 cases score lower: "q6", "q7"'):
        sweep.compare(new, old).assert_better(from_length=25, by=0)
    assert old.regression_from(new).verdict == "regressed"
    unpaired = Curve.from_scores({point.length: point.scores for point in new})
    assert old.regression_from(unpaired).p_value > old.regression_from(new).p_value


def test_five_cases_are_too_few_for_a_certain_gain(sweep):
    curves = [sweep(lambda t, s=s: s, cases=range(5), **EXPERIMENT) for s in (0, 1)]
    assert "so few repeats" in sweep.compare(*curves).verdict[0]


def test_comparisons_by_metric_and_of_one_case_with_another(sweep):
    def system(cites):
        return lambda trial: {"right": trial.case, "cited": cites}

    old, new = (sweep(system(cites), cases=[0, 1], **EXPERIMENT) for cites in (0, 1))
    by_metric = sweep.compare(old, new).by_metric
    assert (by_metric["right"].gain[50], by_metric["cited"].gain[50]) == (0, 1)
    assert sweep.compare(old.by_case[0], old.by_case[1]).gain[50] == 0.5
    with pytest.raises(UsageError, match="scorers differ"):
        sweep.compare(old.by_metric["right"], new.by_metric["cited"])


@pytest.mark.filterwarnings("ignore:the task of")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cases": {"a": 1, "b": 2, "c": 3}}, 'their cases differ .*"c"'),
        ({"cases": {"a": 1, "b": 3}}, 'their cases differ .*"b"'),
        ({"cases": None, "task": None}, "only one has several cases"),
        ({"task": lambda case: "Another"}, "their tasks differ"),
    ],
)
def test_other_cases_are_not_comparable(sweep, change, message):
    keywords = EXPERIMENT | {"cases": {"a": 1, "b": 2}, "task": str}
    curves = [sweep(lambda trial: 1, **each) for each in (keywords, keywords | change)]
    with pytest.raises(UsageError, match=message):
        sweep.compare(*curves)


@pytest.mark.asyncio
async def test_from_an_async_test(sweep):
    async def system(trial):
        return within_limit(trial)

    curve = await sweep.arun(system, cases=LIMITS, max_repeats=2, concurrency=4, **EXPERIMENT)
    assert curve.by_case["brittle"][10].scores == [1, 1]

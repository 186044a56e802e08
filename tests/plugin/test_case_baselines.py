"""The recordings and baselines of a sweep with cases, over several pytest runs."""

import json
import shutil

import pytest

from pytest_context import cli

DECLARING = """
CASES = {cases}

def agent(trial):
    trial.add_usage(input_tokens={price} + 10 * trial.length)
    return {score}

def test_agent(sweep):
    curve = sweep(agent, lengths=[0, 10, 25, 50], seed=1, cases=CASES, {keywords})
    {gate}.assert_no_regression()
"""
TWENTY = {f"q{n}": n for n in range(20)}
SOLVED = "trial.case < 12"
BROKEN = "(5 if trial.length >= 25 else 0) <= trial.case < 12"


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def run(*options, cases=TWENTY, score=SOLVED, price=1_000, keywords="", gate="curve"):
        source = DECLARING.format(
            cases=cases, score=score, price=price, keywords=keywords, gate=gate
        )
        pytester.makepyfile(test_agent=source)
        return pytester.runpytest(*options)

    return run


def baselines(pytester):
    return {p.name: json.loads(p.read_text()) for p in pytester.path.rglob("baseline-*.json")}


def test_the_gate_names_the_cases_that_broke(run):
    run("--context-update=new").assert_outcomes(passed=1)
    run(cases=dict(reversed(TWENTY.items()))).assert_outcomes(passed=1, warnings=0)
    run(score=BROKEN).stdout.fnmatch_lines(
        [
            "E *score fell 0.60 -> 0.35 at 25 and 50 documents (p = 0.00*); "
            '5 of 20 cases broke: "q0", "q1", "q2", "q3", "q4"',
            'E *"q4" * 1.00 -> 0.00 * 1.00 -> 0.00',
        ]
    )
    run("--context-update=all", score=BROKEN).assert_outcomes(passed=1)
    run(score=BROKEN).assert_outcomes(passed=1)


def test_a_new_case_is_added_without_accepting_anything_else(run, pytester):
    run("--context-update=new")
    before, more = baselines(pytester), TWENTY | {"extra": 3}
    result = run(cases=more)
    result.stdout.fnmatch_lines(
        ['E *no baseline for 1 new case: "extra"', "E *--context-update=new"]
    )
    run("--context-update=better", cases=more).assert_outcomes(failed=1)
    result = run("--context-update=new", cases=more, score=BROKEN)
    result.stdout.fnmatch_lines(["E *5 of 20 cases broke*", 'E *Also, the cases*added "extra"*'])
    assert baselines(pytester) == before

    run("--context-update=new", cases=more, price=1_050, score="trial.case < 13").assert_outcomes(
        passed=1
    )
    for name, baseline in baselines(pytester).items():
        assert baseline["figures"]["cases"].pop("extra")
        assert baseline == before[name]
    run(cases=more).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("cases", "change"),
    [
        ({name: n for name, n in TWENTY.items() if n != 3}, "the cases have changed: removed q3"),
        (TWENTY | {"q19": 0}, 'the cases have changed: edited "q19"'),
        ({name.upper(): n for name, n in TWENTY.items()}, 'the cases have changed: added "Q0"*'),
        (None, "it was written with cases="),
    ],
)
def test_other_changes_of_the_cases_must_be_accepted(run, cases, change):
    common = {"score": "1", "keywords": "deterministic=True"}
    run("--context-update=new", **common)
    result = run("--context-update=new", cases=cases, **common)
    result.stdout.fnmatch_lines(
        [f"E *baseline not comparable: {change}", "E *--context-update=all"]
    )
    run("--context-update=all", cases=cases, **common).assert_outcomes(passed=1)
    run(cases=cases, **common).assert_outcomes(passed=1)
    run(**common).assert_outcomes(failed=1)


def test_four_cases_never_let_a_collapse_pass(run):
    four = {"cases": [0, 1, 2, 3]}
    run("--context-update=new", **four).assert_outcomes(passed=1)
    run(score="trial.length < 25", **four).stdout.fnmatch_lines(["E *(p = 0.00*4 of 4 cases*"])
    result = run(score="trial.length < 50", **four)
    result.stdout.fnmatch_lines(["E *1.00 -> 0.00 at 50*4 cases and 1 repeat*add a case*"])
    run(score="trial.length < 50 or trial.case > 0", **four).assert_outcomes(passed=1)
    run(cases=[0, 1, 2]).stdout.fnmatch_lines(["E *four trials at each length, not 3 cases and*"])


def test_nor_do_four_solved_cases_beside_a_hopeless_one(run):
    five = {"cases": [0, 1, 2, 3, 19]}
    run("--context-update=new", **five)
    result = run(score=f"trial.length < 50 and {SOLVED}", **five)
    result.stdout.fnmatch_lines(["E *0.80 -> 0.00 at 50*too few to test*"])


def test_a_case_is_not_added_while_the_others_are_in_doubt(run):
    run("--context-update=new", cases=list(range(6)))
    result = run(
        "--context-update=new", cases=list(range(7)), score="trial.length < 50 or trial.case > 2"
    )
    result.stdout.fnmatch_lines(["E *no baseline for 1 new case*", "E *is inconclusive*"])


def test_one_case_that_fails_every_repeat_is_a_regression(run):
    run("--context-update=new", keywords="repeats=5")
    result = run(score=f"0 < {SOLVED}", keywords="repeats=5")
    result.stdout.fnmatch_lines(['E *score fell 0.60 -> 0.55 *1 of 20 cases broke: "q0"'])


def test_a_certain_fall_under_the_limit_passes_and_is_named(run):
    forty = {"cases": list(range(40))}
    run("--context-update=new", **forty)
    result = run("--context-report", "-v", score=f"2 < {SOLVED}", **forty)
    result.assert_outcomes(passed=1)
    assert "3 of 40 cases fell: 0, 1, 2" in " ".join(result.stdout.str().split())


def test_a_rise_in_tokens_that_chance_explains_is_inconclusive(run):
    run("--context-update=new", price="(1_000 if trial.case < 8 else 3_000)")
    price = "(1_000 if trial.case > 14 else 3_000)"
    result = run(price=price)
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines(["*grew 2,200 -> 2,500 *within noise with 20 cases and 1 repeat*"])
    run("--context-strict", price=price).assert_outcomes(failed=1)
    run(price=price, keywords="deterministic=True").assert_outcomes(failed=1)
    run("--context-update=all", price=price)
    run("--context-strict", price=price).assert_outcomes(passed=1)


def test_diff_reads_baselines_with_cases(run, pytester, capsys):
    run("--context-update=new")
    shutil.copytree("__context__", "before")
    run("--context-update=all", score=BROKEN, price=2_000)
    capsys.readouterr()
    assert cli.main(["diff", "before", "__context__"]) == 0
    assert "baseline-scores-sweep.json" in capsys.readouterr().out


def test_without_noise_one_broken_case_fails(run):
    run("--context-update=new", keywords="deterministic=True")
    result = run(score="0 < trial.case < 13", keywords="deterministic=True")
    result.stdout.fnmatch_lines(['E *score went 0.60 -> 0.60 *1 of 20 cases broke: "q0"'])


def test_dearer_cases_are_named_and_cheaper_ones_are_lowered(run):
    run("--context-update=new")
    result = run(price="(9_000 if trial.case == 7 else 1_000)")
    result.stdout.fnmatch_lines(['E *grew 1,000 -> 1,400 at 0 documents*1 of 20 cases grew: "q7"'])
    run("--context-update=better", price=500).assert_outcomes(passed=1)
    run(price=500).assert_outcomes(passed=1)
    run().assert_outcomes(failed=1)


def test_a_metric_has_a_baseline_of_its_own(run):
    gate = 'curve.by_metric["cited"]'
    run("--context-update=new", score="{'right': 0, 'cited': 1}", gate=gate)
    run(score="{'right': 1, 'cited': 1}", gate=gate).assert_outcomes(passed=1)
    result = run(score="{'right': 1, 'cited': 0}", gate=gate)
    result.stdout.fnmatch_lines(["E *score fell 1.00 -> 0.00*"])


RECORDED = """
QUESTIONS = [{"topic": "route"}, {"topic": "cargo"}, {"topic": "crew"}]

def agent(trial):
    noise = " ".join(map(str, trial.filler))
    return answer(loop(client, f"{noise} {trial.task}", TOOLS, system=SYSTEM))

@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True)
def test_agent(sweep):
    curve = sweep(
        agent,
        cases=QUESTIONS,
        task=lambda case: f"Research the {case['topic']}.",
        score=lambda output: {"answered": bool(output)},
    )
    curve.assert_no_regression()
"""


def test_only_a_new_case_is_paid_for(project):
    project.write(RECORDED)
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    before = project.files()
    project.model.requests.clear()
    project.change(
        '{"topic": "route"}, {"topic": "cargo"}', '{"topic": "cargo"}, {"topic": "route"}'
    )
    project.run("--context-mode=record").assert_outcomes(passed=1)
    assert (project.model.requests, project.files()) == ([], before)

    project.change("QUESTIONS = [", 'QUESTIONS = [{"topic": "weather"}, ')
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    assert ["the weather" in str(request) for request in project.model.requests] == [True] * 4
    project.run("--context-mode=replay").assert_outcomes(passed=1)


def test_the_case_that_grew_explains_the_rise(project):
    project.write(RECORDED)
    project.record("--context-update=new")
    project.change(
        "system=SYSTEM", "system=SYSTEM + ('crew' in trial.task) * ' Name them all.' * 300"
    )
    result = project.run("--context-allow-stale")
    result.stdout.fnmatch_lines(
        ['E *system prompt*1 of 3 cases grew: "crew"', "E *Name them all.*"]
    )


def test_a_case_that_the_mean_hides_is_still_held_to_its_past(project):
    project.write(RECORDED)
    project.record("--context-update=new")
    project.change(
        "system=SYSTEM", "system=SYSTEM + ('crew' in trial.task) * ' Name them all.' * 15"
    )
    result = project.run("--context-allow-stale")
    result.stdout.fnmatch_lines(['E *at 0 documents in case "crew", system grew*'])


def test_a_worker_that_starts_in_another_case_by_chance_is_no_regression(project):
    project.write("""
LUCKY = 2

def agent(trial):
    if (trial.case, trial.length) == (LUCKY, 0):
        ask(client, "Look it up.", system="You look things up with care. " * 20)
    return bool(ask(client, f"{document('route', 40 + 10 * trial.length)} Question {trial.case}"))

def test_agent(sweep):
    sweep(agent, lengths=[0, 1, 2, 3], seed=1, cases=range(6)).assert_no_regression()
""")
    project.run("--context-update=new").assert_outcomes(passed=1)
    project.change("LUCKY = 2", "LUCKY = 3")
    project.run("--context-mode=live").assert_outcomes(passed=1, warnings=0)


def test_the_metrics_of_a_stale_sweep_are_not_an_empty_loop(project):
    project.write(RECORDED)
    project.change(
        "curve.assert_no_regression()",
        'curve.by_metric["answered"].assert_score(1)\n    assert all(map(repr, curve.by_metric))',
    )
    project.record()
    project.change("one topic", "a topic")
    project.run().stdout.fnmatch_lines(["E *by_metric cannot be judged from a stale recording*"])
    project.run("--context-allow-stale").assert_outcomes(passed=1)

"""A curve's baselines and recordings, over several pytest runs."""

import json

import pytest

DECLARING = """
from pathlib import Path

def agent(trial):
    with Path("trials").open("a") as log:
        log.write(".")
    trial.add_usage(input_tokens={price} + 10 * trial.length)
    return {score}

def test_agent(sweep):
    curve = sweep(agent, lengths={lengths}, seed=1, {keywords})
    curve.assert_no_regression({gate})
"""
GRADED = "(0.9 if trial.length <= {} else 0.3) + trial.repeat % 5 / 100"
COIN = "trial.repeat % 5 >= {}"


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def run(*options, score=None, price=1_000, keywords="repeats=5", gate="", lengths=None):
        pytester.makepyfile(
            test_agent=DECLARING.format(
                score=score or GRADED.format(25),
                price=price,
                keywords=keywords,
                gate=gate,
                lengths=lengths or [0, 10, 25, 50],
            )
        )
        (pytester.path / "trials").write_text("")
        result = pytester.runpytest(*options)
        result.trials = len((pytester.path / "trials").read_text())
        return result

    return run


def baselines(pytester):
    files = (pytester.path / "__context__").rglob("*baseline*")
    return {path: path.read_text() for path in files if path.is_file()}


def test_a_missing_baseline_fails_until_it_is_written(run, pytester):
    run().stdout.fnmatch_lines(["E *--context-update=new*"])
    run("--context-update=new").assert_outcomes(passed=1)
    written = baselines(pytester)
    assert "0.9 0.91 0.92 0.93 0.94" in "".join(written.values())
    run().assert_outcomes(passed=1, warnings=0)
    run("--context-update=all", price=1_050).assert_outcomes(passed=1)
    assert baselines(pytester) == written


def test_an_elbow_that_moves_fails_until_it_is_accepted(run):
    run("--context-update=new")
    worse = GRADED.format(10)
    run(score=worse).stdout.fnmatch_lines(["E *score fell 0.92 -> 0.32 at 25 documents (p = *"])
    run("--context-update=new", score=worse).assert_outcomes(failed=1)
    run(score=worse, gate="quality=False").assert_outcomes(passed=1)
    run("--context-update=all", score=worse).assert_outcomes(passed=1)
    run(score=worse).assert_outcomes(passed=1)


def test_tokens_are_gated_per_trial_and_shown_with_a_fall_in_quality(run):
    run("--context-update=new")
    run(price=1_100, keywords="repeats=10").assert_outcomes(passed=1)
    run(price=1_101, gate="growth=None").assert_outcomes(passed=1)
    run(price=1_101, score=GRADED.format(10)).stdout.fnmatch_lines(
        ["E *tokens per trial grew 1,000 -> 1,101 at 0 documents*", "E *score fell*"]
    )


def test_inconclusive_warns_and_fails_only_when_strict(run):
    run("--context-update=new", score=COIN.format(2))
    result = run(score=COIN.format(3))
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines(["*quality of agent is inconclusive*"])
    run("--context-strict", score=COIN.format(3)).assert_outcomes(failed=1)


def test_the_baseline_gets_every_repeat_and_a_run_only_what_it_needs(run):
    keywords = "repeats=5, max_repeats=20"
    assert run("--context-update=new", score=COIN.format(2), keywords=keywords).trials == 80
    assert run("--context-update=new", score=COIN.format(2), keywords=keywords).trials == 20
    worse = run(score="trial.repeat < 5 and trial.repeat >= 3", keywords=keywords)
    assert worse.trials == 40
    worse.assert_outcomes(failed=1)


def test_one_repeat_judges_quality_only_when_deterministic(run):
    run("--context-update=new", keywords="").stdout.fnmatch_lines(["E *at least four repeats*"])
    exact = "deterministic=True"
    run("--context-update=new", keywords=exact).assert_outcomes(passed=1)
    result = run(keywords=exact, score=GRADED.format(10))
    result.stdout.fnmatch_lines(["E *score fell 0.90 -> 0.30 at 25 documents (limit 0.1)"])


def test_another_experiment_is_not_comparable(run):
    run("--context-update=new")
    run(lengths=[0, 10, 25, 60]).stdout.fnmatch_lines(["E *not comparable*"])


def test_tokens_that_vanish_do_not_pass(run, pytester):
    run("--context-update=new")
    source = pytester.path / "test_agent.py"
    source.write_text(source.read_text().replace("trial.add_usage", "dict"))
    pytester.runpytest().stdout.fnmatch_lines(["E *tokens not measured, though the baseline*"])


def test_tokens_are_compared_on_the_seeds_that_both_runs_have(run):
    keywords = {"price": "1_000 * (1 + trial.repeat)", "gate": "quality=False"}
    run("--context-update=new", keywords="repeats=2", **keywords)
    run(keywords="repeats=6", **keywords).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("price", "line"),
    [
        ("int('prompt is too long' if trial.length == 50 else 1_000)", "trials overflow at 50 *"),
        ("(-500 if trial.length == 50 else 1_000)", "tokens not measured at 50 documents, *"),
    ],
)
def test_a_length_that_stops_being_billed_does_not_pass(run, price, line):
    run("--context-update=new", gate="quality=False")
    run(price=price, gate="quality=False").stdout.fnmatch_lines([f"E *ContextRegression: {line}"])


def test_damaged_scores_are_a_clear_error(run, pytester):
    run("--context-update=new")
    for path, text in baselines(pytester).items():
        path.write_text(text.replace("0.3 0.31", "0.3 oops"))
    run().stdout.fnmatch_lines(["E *UsageError: *corrupt*oops*"])
    run("--context-update=all").assert_outcomes(passed=1)


def test_a_crash_in_an_added_trial_fails_as_itself(run):
    keywords = "repeats=5, max_repeats=10"
    run("--context-update=new", score=COIN.format(2), keywords=keywords)
    result = run(score="trial.repeat >= 3 if trial.repeat < 5 else int('x')", keywords=keywords)
    result.stdout.fnmatch_lines(["E *ValueError: invalid literal*", "E *length 0, repeat 5*"])


CALLING = """
import anthropic
import pytest

def agent(trial):
    reply = anthropic.Anthropic().messages.create(
        model="scripted", max_tokens=9, system={system!r},
        messages=[{{"role": "user", "content": "Ahoy\\n" + " ".join(map(str, trial.filler))}}],
    )
    return reply.content[0].text == "Ahoy"

@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True)
def test_agent(sweep):
    {body}
"""
BRIEF = "Be brief. " * 40
REWORDED = BRIEF.replace("brief", "short", 1)


@pytest.fixture
def call(pytester, model, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def call(*options, system=BRIEF, body="sweep(agent).assert_no_regression()"):
        pytester.makepyfile(test_agent=CALLING.format(system=system, body=body))
        return pytester.runpytest(*options)

    return call


def test_a_stale_recording_judges_tokens_and_never_scores(call, pytester, model):
    call("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    call().assert_outcomes(passed=1)
    call(system=REWORDED).stdout.fnmatch_lines(["E *StaleRecording*"])
    call("--context-allow-stale", system=REWORDED).assert_outcomes(passed=1)
    call(system=BRIEF * 5).stdout.fnmatch_lines(["E *tokens per trial grew*system*grew*"])

    model.script = lambda body: "no"
    accepted = call("--context-allow-stale", "--context-update=all", system=BRIEF * 5)
    accepted.assert_outcomes(passed=1)
    assert len(model.requests) == 4
    call("--context-mode=live", system=BRIEF * 5).stdout.fnmatch_lines(["E *fell 1.00 -> 0.00*"])


@pytest.mark.parametrize(
    "body",
    [
        "sweep(agent).assert_elbow(at_least=3)",
        "sweep(agent).assert_score(at_least=1)",
        "sweep.compare(sweep(agent), sweep(agent)).assert_better(by=0)",
        "sweep.search(agent, high=3).assert_elbow(at_least=3)",
        "sweep.shrink(agent, length=3, below=0.5, score=lambda ok: not ok)",
    ],
)
def test_no_score_of_a_projected_trial_is_judged(call, pytester, body):
    call("--context-mode=record", body=body).assert_outcomes(passed=1)
    call(body=body, system=REWORDED).stdout.fnmatch_lines(["E *StaleRecording*"])
    allowed = call("--context-allow-stale", "--context-json=out.json", body=body, system=REWORDED)
    allowed.assert_outcomes(passed=1)
    [test] = json.loads((pytester.path / "out.json").read_text())["tests"]
    assert [check["outcome"] for check in test["checks"]] == ["not judged"]


def test_a_cause_from_another_length_says_so(call):
    call("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    body = "sweep(lambda t: agent(t) and (t.length != 1 or agent(t))).assert_no_regression()"
    result = call("--context-mode=live", body=body)
    result.stdout.fnmatch_lines(["E *tokens per trial grew * at 1 document (*): at 3 documents, *"])


def test_a_projected_score_cannot_be_read_even_when_stale_is_allowed(call):
    body = "assert sweep(agent)[0].score == 1"
    call("--context-mode=record", body=body).assert_outcomes(passed=1)
    result = call("--context-allow-stale", body=body, system=REWORDED)
    result.stdout.fnmatch_lines(["E *StaleRecording*"])


def test_a_replay_adds_only_the_trials_that_were_recorded(call, model):
    body = "sweep(agent, deterministic=False, max_repeats={}).assert_score(at_least=1)"
    call("--context-mode=record", body=body.format(2)).assert_outcomes(passed=1)
    call("--context-mode=replay", body=body.format(8)).assert_outcomes(passed=1)
    assert len(model.requests) == 8


def test_better_lowers_tokens_and_leaves_scores(run, pytester):
    run("--context-update=new", score=GRADED.format(10))
    [scores] = (text for path, text in baselines(pytester).items() if "scores" in path.name)
    run(price=500).stdout.fnmatch_lines(["hint for *: tokens per trial fell 1,000 -> 500 at 0 *"])
    run("--context-update=better", price=500).assert_outcomes(passed=1)
    assert scores in baselines(pytester).values()
    run(price=500).stdout.no_fnmatch_line("hint *")
    run(price=600).stdout.fnmatch_lines(["E *tokens per trial grew 500 -> 600 *"])


def test_a_new_model_is_shown_against_the_old_in_tokens_and_scores(run):
    run("--context-update=new")
    result = run("--context-update=new", "--context-model=b", price=2_000, score=GRADED.format(10))
    result.stdout.fnmatch_lines(
        ["wrote *model default: tokens per trial grew *", "wrote *model default: score fell *"]
    )


def test_a_large_window_of_a_trial_does_not_hide_a_small_one(call):
    body = """def team(trial):
        request = {"messages": [{"role": "user", "content": "Hi"}], "system": "Write. " * 9000}
        anthropic.Anthropic().messages.create(model="scripted", max_tokens=9, **request)
        return agent(trial)
    sweep(team).assert_no_regression()"""
    call("--context-update=new", body=body).assert_outcomes(passed=1)
    call(body=body, system=REWORDED).assert_outcomes(passed=1)
    result = call(body=body, system=BRIEF * 3)
    result.stdout.fnmatch_lines(["E *: at 0 documents, system grew * in `agent (Be brief *)`*"])

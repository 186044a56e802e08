"""--context-plan, held to what the record run that follows it spends."""

import json
import re

import pytest

from tests.support.model import obliging
from tests.support.plans import ONE_SWEEP, PROMPT, SWEEP, assert_forecast, figures, plan, spend


def test_with_no_recording_and_no_key_each_first_request_is_a_lower_bound(project, monkeypatch):
    project.write(ONE_SWEEP)
    with monkeypatch.context() as keyless:
        keyless.delenv("ANTHROPIC_API_KEY")
        text = plan(project, "--context-update=all", "--context-strict", "-Werror::UserWarning")
    kind, calls, tokens = figures(text)
    assert (kind, calls) == ("at least", 4)
    assert 0 < tokens < spend(project)[1]
    assert "no recording. Only the first request" in text
    assert "The filler of test_it is in no first request" in text
    assert "Not planned" not in text


def test_a_first_request_that_will_not_fit_the_window_is_not_counted(project):
    project.write("""
def agent(trial):
    text = " ".join(map(str, trial.filler)) + "?"
    client.messages.create(
        model="claude-haiku-4-5", max_tokens=9, messages=[{"role": "user", "content": text}]
    )

def test_it(sweep):
    sweep(agent, score=bool, lengths=[0, 100, 1_000, 210_000], unit="tokens", seed=1)
""")
    text = plan(project)
    assert 500 < figures(text)[2] < 2_000
    assert "1 trial may overflow the model's window" in text


def test_only_what_is_stale_or_missing_is_paid_for(project):
    project.write(ONE_SWEEP.replace("OPTIONS = {}", "OPTIONS = {'cases': ['route']}"))
    whole = spend(project)
    text = plan(project)
    assert "would spend nothing" in text
    assert "4 recorded trials would be reused" in text
    assert figures(plan(project, "--context-mode=rerecord")) == ("about", *whole)
    for old, new, trials in [
        ("4, 8]", "4, 8, 12]", 1),
        ("['route']", "['crew', 'route']", 5),
        ("{'cases'", "{'repeats': 2, 'cases'", 10),
    ]:
        project.change(old, new)
        text = plan(project)
        assert figures(text)[:2] == ("at least", trials)
        likely = re.search(r"would take about ([\d,]+)", text)[1].replace(",", "")
        assert spend(project) == (2 * trials, pytest.approx(int(likely), rel=0.15))


@pytest.mark.parametrize("change", [PROMPT, ("COPIES = 1", "COPIES = 5")], ids=["prompt", "tool"])
def test_a_change_is_forecast_with_its_judge(project, change, monkeypatch):
    # A tokenizer that the estimate does not know.
    monkeypatch.setattr("tests.support.model.tokens", lambda body: len(json.dumps(body)) // 6)
    project.model.script = obliging
    judge = "scorers.rubric('Good.', model='claude-haiku-4-5')"
    project.write(SWEEP + f"def test_it(sweep):\n    run(sweep, score={judge}).assert_elbow(4)")
    spend(project)
    project.change(*change)
    assert_forecast(project)


def test_dollars_are_those_of_the_run_and_an_unknown_price_is_said(project, pytester):
    project.write(ONE_SWEEP)
    price = ("-o", "context_prices=claude-sonnet-4-6 input=300 output=1500")
    spend(project, "--context-json=run.json", *price)
    [curve] = json.loads((pytester.path / "run.json").read_text())["tests"][0]["curves"]
    dollars = re.search(r"\$([\d.]+)", plan(project, "--context-mode=rerecord", *price))[1]
    assert float(dollars) == pytest.approx(sum(p["dollars"] for p in curve["points"]), abs=0.006)

    project.change("answer(loop(", "client.messages.create(**OTHER) and answer(loop(")
    project.change("COPIES = 1", "COPIES = 1\nOTHER = dict(model='ours', max_tokens=9, messages=M)")
    project.change("LENGTHS = ", "M = [{'role': 'user', 'content': 'Hello there.'}]\nLENGTHS = ")
    text = plan(project)
    assert "No price is known for ours" in text
    assert "the run departs from its recording" in text
    assert "$" not in text


def test_time_is_the_recorded_time_at_the_concurrency(project):
    project.write(ONE_SWEEP)
    spend(project)
    for path in project.files():
        path.write_text(json.dumps({**json.loads(path.read_text()), "seconds": 20}))
    project.change(*PROMPT)
    assert " and 80 s." in plan(project)
    project.change("OPTIONS = {}", "OPTIONS = {'concurrency': 3}")
    assert " and 40 s." in plan(project)


def test_a_mixed_run_says_which_part_is_which(project):
    project.write(ONE_SWEEP)
    spend(project)
    project.change(*PROMPT)
    project.change("4, 8]", "4, 8, 12]")
    text = plan(project, "--context-max-tokens=10")
    assert re.search(
        r"all forecasts 4 8 [\d,]+ \$.* all lower bounds 1 1\+ \d+\+ .*total 5 9\+", text
    )
    assert "more than --context-max-tokens=10 allows" in text


def test_further_repeats_are_announced_and_those_of_a_baseline_are_forecast(project):
    source = SWEEP.replace("OPTIONS = {}", "OPTIONS = {'repeats': 4, 'max_repeats': 5}")
    project.write(source + "def test_it(sweep):\n    run(sweep).assert_no_regression()")
    assert "max_repeats=5 may add 4 trials, of at least" in plan(project)
    spend(project, "--context-update=new")
    project.change(*PROMPT)
    assert "max_repeats=5 may add 4 trials, of about" in plan(project)
    for path in project.files():
        if path.name.startswith("baseline"):
            path.unlink()
    assert figures(assert_forecast(project, "--context-update=new"))[1] == 40


def test_a_search_and_a_shrink_follow_their_recorded_scores(project):
    project.write(
        SWEEP
        + """
def short(trial):
    return bool(agent(trial)) and trial.length < 3

def test_it(sweep):
    sweep.search(short, high=8, seed=1, deterministic=True)
    sweep.shrink(short, length=4, below=0.5, seed=1, deterministic=True)
"""
    )
    text = plan(project)
    assert figures(text)[:2] == ("at least", 2)
    assert "picks each trial from the scores" in text
    spend(project)
    project.change(*PROMPT)
    assert "new scores may change them" in assert_forecast(project)


BUDGETS = """
import httpx, pytest_context

@pytest.fixture(scope="module")
def shared(observe_context):
    with observe_context("crew") as budget:
        research("crew")
    return budget

def test_own(token_budget):
    research()
    with pytest_context.excluded():
        ask(client, "Was that good?")
    token_budget.assert_within(peak=1)

@pytest.mark.parametrize("n", [1, 2])
def test_shared(shared, n):
    shared.assert_within(peak=10_000)

def test_scripted(token_budget):
    token_budget.script("Done.")
    research()

def test_fake(token_budget):
    fake = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=REPLY)))
    fake.post("http://fake/v1/messages", json={"model": "m", "messages": [HELLO]})

HELLO = {"role": "user", "content": "Hello."}
REPLY = {"role": "assistant", "content": [], "usage": {"input_tokens": 9, "output_tokens": 1}}

def test_not_ours():
    research("funding")
"""


def test_a_tests_own_calls_and_a_shared_run_are_always_paid_for(project, pytester):
    project.write(BUDGETS)
    text = plan(project, "-o", "context_counter=anthropic", "--context-json=run.json")
    assert figures(text)[:2] == ("at least", 2)
    assert "the rest of test_own, test_shared[1], test_shared[2], after a call" in text
    assert "2 tests that would make no live call" in text
    assert "Deselected: 1 test" in text
    assert not (pytester.path / "run.json").exists()
    spend(project, "--context-all")
    assert figures(assert_forecast(project, "--context-all"))[1] == 7
    assert "would spend nothing" in plan(project, "-k", "not_ours")


def test_xdist_counts_a_shared_run_once(project):
    project.pytester.makepyfile(
        """
import pytest
from tests.support import children

@pytest.fixture(scope="session")
def shared(observe_context):
    with observe_context("crew"):
        children.run("Research the crew.")

@pytest.mark.parametrize("n", [1, 2])
def test_shared(shared, n): ...

def test_not_ours(): ...
"""
    )
    text = plan(project, "-p", "xdist", "-n", "2", "--dist=each")
    assert figures(text)[:2] == ("at least", 1)
    assert "Deselected: 1 test" in text

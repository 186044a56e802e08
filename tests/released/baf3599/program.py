"""A user's tests, written against the release and run against a scripted model. Never edit this."""

import json
from pathlib import Path

import anthropic
import pytest
from hypothesis import given, settings

import pytest_context
from pytest_context import ContextRegression, Curve, Document, fillers, scorers, strategies, window

MEMBERS = json.loads(Path(__file__).with_name("interface.json").read_text())["members"]
CHAT = [{"role": "user", "content": "Where to?"}, {"role": "assistant", "content": "West."}]
TASK = "Who paid?"


def has_every_member(*values):
    for value in values:
        for member in MEMBERS[type(value).__name__]:
            getattr(value, member)


def ask(text, **request):
    messages = [{"role": "user", "content": text}]
    with anthropic.Anthropic() as client:
        reply = client.messages.create(model="scripted", max_tokens=9, messages=messages, **request)
    return reply.content[0].text


def forgetful(trial):
    if not trial.filler:
        has_every_member(trial)
    documents = trial.mix([Document("fact", "The guild paid.")], position="end")
    ask("\n".join([trial.task, *map(str, documents)]))
    return "The guild [fact]" if len(trial.filler) < 3 else "No idea"


@pytest.mark.token_budget(
    peak=99,
    fixed=99,
    system=99,
    tools=99,
    history=99,
    tool_results=99,
    largest_tool_result=99,
    growth_per_turn=99,
    total=999,
    calls=9,
    window="clerk",
)
def test_budget(token_budget, context_model):
    with window(name="clerk"):
        ask(TASK, system="Be brief.")
    token_budget.assert_within(window="clerk", peak=99, total=None)
    token_budget.assert_retained(TASK)
    token_budget.assert_well_formed()
    token_budget.assert_no_regression(growth=0.1, slack=50, name="first")
    with pytest.raises(ContextRegression):
        token_budget.assert_within(peak=1)
    trace = token_budget.load(source=CHAT)
    parts = token_budget.count(model=context_model, system="Be brief.")
    has_every_member(token_budget, trace, trace.windows[0], trace.calls[0], parts)


def test_without_a_fixture():
    assert pytest_context.count(messages=CHAT).total > 0
    assert pytest_context.load(CHAT).windows[0].name == "main"
    pytest_context.assert_well_formed(messages=CHAT)
    curve = Curve.from_scores(scores={0: [1] * 5, 10: [0] * 5})
    assert curve.locate_elbow(keep=0.8, floor=None) == pytest_context.Elbow(0, 10)
    has_every_member(curve.regression_from(baseline_curve=curve, deterministic=True))


@pytest.mark.sweep(
    lengths=[0, 1, 2, 3],
    seed=1,
    repeats=1,
    max_repeats=1,
    concurrency=2,
    unit="documents",
    filler=fillers.neutral(),
    task=TASK,
    deterministic=True,
    max_calls=5,
)
def test_sweeps(sweep):
    score = scorers.weighted({scorers.coverage(["guild"]): 1, scorers.citations(["fact"]): 1})
    curve = sweep(forgetful, score=score, name="forgetful")
    curve.assert_elbow(at_least=2, keep=0.8, floor=0.5)
    curve.assert_score(at_least=1, through=2)
    curve.assert_tokens(at_most=9_999)
    curve.assert_no_regression(quality=True, growth=0.1)
    comparison = sweep.compare(reference=curve, candidate=sweep(forgetful, score=score))
    comparison.assert_better(from_length=0, by=0)
    comparison.assert_cost_ratio(at_most=1)
    found = sweep.search(forgetful, low=0, high=8, max_trials=20, score=scorers.contains("guild"))
    assert found.elbow.last_good == 2
    shrunk = sweep.shrink(forgetful, length=4, below=0.5, max_trials=30, score=score)
    has_every_member(sweep, curve, curve[0], curve[0].trials[0], curve.elbow, comparison, shrunk)


@pytest.mark.parametrize("make", [fillers.conversation, fillers.trajectory])
def test_filler_as_messages(sweep, make):
    def system(trial):
        trial.add_usage(input_tokens=100 * len(trial.messages), output_tokens=1)
        return True

    assert sweep(system, lengths=[0, 1, 2, 3], seed=1, filler=make())[3].tokens > 100


def test_workers(orchestrated_system):
    def team(topics):
        notes = [
            ask(f"The {topic} is known from the log [log]", system="Read.") for topic in topics
        ]
        return ask("\n".join(notes), system="Write.")

    run = orchestrated_system(team, topics=["crew", "route"])
    run.assert_crossing(at_most=50, worker="worker")
    run.assert_isolated(worker=None)
    run.assert_cites(known_ids=["log"], pattern=None, ignore_sections=[])
    run.assert_tools(orchestrator=[], workers=[])
    run.assert_effort(scale="comparison", workers=(2, 2), tool_calls=(0, 0), depth=1)
    run.assert_briefs(contain=["known"], distinct=True)
    run.assert_no_regression(growth=0.1, slack=50, name=None)
    has_every_member(orchestrated_system, run, run.workers[0])


@settings(max_examples=3, database=None, deadline=None, derandomize=True)
@given(strategies.conversations())
def test_strategies(messages):
    pytest_context.assert_well_formed(messages)

"""The cache and dollars through the fixtures, live and in a replay."""

import json
import threading

import pytest

CACHED = """
import threading, uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

SYSTEM = document("rules", 100)
client.messages.create = partial(client.messages.create, cache_control={"type": "ephemeral"})
"""
GATE = f"""{CACHED}
def test_gate(token_budget):
    research()
    token_budget.assert_no_regression()
"""
TICKING = """
create = client.messages.create
ticks = iter(range(10, 60))
client.messages.create = lambda **r: create(**r | {"system": f"At 09:00:{next(ticks)}. {SYSTEM}"})

def test_gate"""
NORMALISER = """
def pytest_context_normalise_request(request):
    return {**request, "system": request["system"].rpartition("[doc-rules]")[2]}
"""


@pytest.mark.parametrize("mode", ["replay", "live"])
def test_a_normaliser_does_not_hide_a_clock(mode, project):
    project.pytester.makeconftest(NORMALISER)
    project.write(GATE)
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    project.run(f"--context-mode={mode}").assert_outcomes(passed=1, warnings=0)
    project.change("def test_gate", TICKING)
    result = project.run(f"--context-mode={mode}")
    result.stdout.fnmatch_lines(
        ["E *: cached input fell *% -> 0% (simulated): the system prompt changes at *", "E * + 11"]
    )


@pytest.mark.parametrize("update", ["better", "all"])
def test_a_test_too_small_to_be_cached_is_held_to_its_new_breakpoint(update, project):
    uncached = GATE.replace('"rules", 100', '"rules", 30').replace('{"type": "ephemeral"}', "None")
    project.write(uncached.replace("SYSTEM =", "SENTENCES = 1\nSYSTEM ="))
    project.record("--context-update=new")
    project.change("cache_control=None", 'cache_control={"type": "ephemeral"}')
    project.run().stdout.fnmatch_lines(
        ["hint *: effective input without the model's minimum fell*"]
    )
    project.run(f"--context-update={update}").assert_outcomes(passed=1)
    project.change("def test_gate", TICKING)
    project.run().stdout.fnmatch_lines(["E *: cached input fell * without the model's minimum)*"])


def test_an_id_that_remains_different_after_recording_fails_until_it_is_accepted(project):
    project.write(GATE.replace("SYSTEM = ", 'SYSTEM = f"Run {uuid.uuid4()}. " + '))
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    for mode in ("replay", "live"):
        result = project.run(f"--context-mode={mode}")
        result.stdout.fnmatch_lines(
            ["E *: the cache is lost from run to run: * holds an id that differs *"]
        )
    project.run("--context-update=all").assert_outcomes(passed=1)
    project.change('"rules", 100', '"rules", 200')
    project.run("--context-mode=record", "--context-update=all").assert_outcomes(passed=1)
    result = project.run()
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*ContextWarning: the cache is lost from run to run: *"])


def test_calls_that_start_together_all_write_live_and_in_their_replay(project):
    barrier = threading.Barrier(3, timeout=20)
    project.model.script = lambda _: str(barrier.wait())
    project.write(f"""{CACHED}
def test_together(token_budget):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: ask(client, "Who sailed?", system=SYSTEM), range(3)))
    assert [call.cache_read for call in token_budget.trace.calls] == [0, 0, 0]
    with pytest.raises(AssertionError, match="2 calls started before an earlier one had written"):
        token_budget.assert_cached(at_least=0.5)
""")
    project.record()
    project.change("ThreadPoolExecutor(3)", "ThreadPoolExecutor(1)")
    project.run("--context-strict").assert_outcomes(passed=1)


def test_openai_s_cache_key_is_seen_and_never_stored(project):
    project.model.script = lambda _: "Elcano."
    project.write(f"""{CACHED}
import openai, os

@pytest.mark.parametrize(("keys", "is_cached"), [("aa", True), ("ab", False)])
def test_key(token_budget, keys, is_cached):
    chat = openai.OpenAI(api_key="x", base_url=os.environ["ANTHROPIC_BASE_URL"]).chat.completions
    for key in keys:
        messages = [dict(role="user", content=SYSTEM)]
        chat.create(model="gpt-5", messages=messages, prompt_cache_key="user-7c1f09e2d4b8a6" + key)
    assert bool(token_budget.trace.cache_share) == is_cached
""")
    project.run("--context-mode=record").assert_outcomes(passed=2)
    assert not any(b"user-7c1" in content for content in project.files().values())


def test_limits_on_effective_input_and_cost(project):
    project.write(f"""{CACHED}
@pytest.mark.token_budget(cost=0.001)
def test_cost(): research()

def test_effective(token_budget):
    research()
    trace = token_budget.trace
    token_budget.assert_within(cost=trace.cost, effective_input=trace.effective_input)
    token_budget.assert_within(effective_input=trace.effective_input - 1)
""")
    result = project.run()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        [
            "E *: cost $0.0??? (simulated), limit $0.001: 2 calls, *% of their input cached; *",
            "E *: effective input * tokens (simulated), limit *",
        ]
    )


def test_a_limit_on_an_unknown_price_is_an_error_until_the_ini_key_gives_it(project):
    project.write("""
def test_cost(token_budget):
    client.messages.create(model="ours", max_tokens=9, messages=[dict(role="user", content="Hi")])
    token_budget.assert_within(cost=1)
    assert token_budget.trace.cost == pytest.approx(token_budget.trace.input_tokens * 2e-6)
""")
    project.run().stdout.fnmatch_lines(["E *UsageError: *price of ours is unknown*context_prices"])
    project.run("-o", "context_prices=ours input=2 output=0").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("only", "error"), [('["totl"]', "*'totl'*total*"), ("[]", "only= lists no figure*")]
)
def test_only_refuses_what_is_no_figure(only, error, project):
    project.write(GATE.replace("regression()", f"regression(only={only})"))
    project.run().stdout.fnmatch_lines([f"E *UsageError: {error}"])


def test_one_change_in_two_tests_is_told_once_with_the_run_s_spend(project):
    project.write("""
@pytest.mark.parametrize("topic", ["route", "crew"])
def test_gate(token_budget, topic):
    research(topic)
    token_budget.assert_no_regression()
""")
    project.run("--context-mode=record", "--context-update=new", "--context-json=old.json")
    project.change('"You research one topic."', '"You research one topic. " + document("style")')
    project.run("--context-markdown=comment.md", "--context-json=new.json")
    old, new = (
        [test["spend"] for test in json.loads((project.pytester.path / name).read_text())["tests"]]
        for name in ("old.json", "new.json")
    )
    assert [each["old_tokens"] for each in new] == [each["tokens"] for each in old]
    assert [e["old_dollars"] for e in new] == pytest.approx([e["dollars"] for e in old], abs=1e-5)
    comment = (project.pytester.path / "comment.md").read_text()
    assert f"{sum(each['tokens'] for each in new):,}" in comment.split("\n\n")[1]
    assert comment.partition("### Details")[0].count("+ [doc-style] Entry 0") == 1
    assert "```diff\nThe system prompt:\n" in comment.partition("<details>")[0]


def test_a_sweep_has_dollars_and_a_cache_gate(project):
    project.write(f"""{CACHED}
def test_gate(sweep):
    keywords = dict(score=bool, lengths=[0, 1, 2, 3], seed=1)
    once = sweep(lambda _: research(), name="once", **keywords)
    twice = sweep(lambda _: [research(), research("crew")], name="twice", **keywords)
    assert once[0].cost == once[0].trials[0].trace.cost > 0
    comparison = sweep.compare(once, twice)
    assert 1 < comparison.dollar_ratio[0] < 2.1
    once.assert_no_regression(quality=False)
""")
    project.record("--context-update=new")
    project.change("def test_gate", TICKING)
    project.run().stdout.fnmatch_lines(["E *: at 0 documents, cached input fell *"])


def test_a_replay_that_cannot_go_on_first_gives_what_it_has_measured(project):
    project.write(GATE)
    project.record("--context-update=new")
    project.change("    research()\n", "    research()\n    ask(client, 'Now sing.')\n")
    project.run().stdout.fnmatch_lines(
        ["E *MissingRecording: * input tokens in 2 calls, against * in 2 recorded; then *"]
    )
    project.change("SYSTEM = document", 'SYSTEM = document("tides") + " " + document')
    project.run("--context-markdown=comment.md").stdout.fnmatch_lines(
        [
            'E *MissingRecording: system grew * (projected): the system prompt gained "*tides*; '
            'so far the run costs +*; then this test cannot be replayed: *"Now sing."*',
            "E * + ?doc-tides? Entry 0*",
        ]
    )
    assert "the system prompt gained" in (project.pytester.path / "comment.md").read_text()


def test_a_sweep_s_spend_is_old_against_new_over_its_trials(project):
    project.write("""
def test_gate(sweep, token_budget):
    curve = sweep(lambda _: research(), score=bool, lengths=[0, 1, 2, 3], seed=1)
    assert curve[0].trials[0].trace.calls[0] in token_budget.trace.calls
    curve.assert_no_regression(quality=False)
""")
    project.record("--context-update=new", "--context-json=old.json")
    project.change("SENTENCES = 40", "SENTENCES = 80")
    project.run("--context-json=new.json").assert_outcomes(failed=1)
    old, new = (
        json.loads((project.pytester.path / name).read_text())["tests"][0]["spend"]
        for name in ("old.json", "new.json")
    )
    assert new["old_tokens"] == old["tokens"] < new["tokens"]
    assert new["old_dollars"] == pytest.approx(old["dollars"], abs=1e-5)

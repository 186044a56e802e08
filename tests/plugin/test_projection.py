"""A changed agent, judged offline from its old recording."""

import pytest

from pytest_context.storage.recording import Recording

BUDGET = """
def test_budget(token_budget):
    research()
    print("sources", [call.source for call in token_budget.trace.calls])
    token_budget.assert_no_regression()
"""
GRAPH = """
from tests.support import graphs

def test_workers(orchestrated_system, token_budget):
    run = orchestrated_system(graphs.invoked_in_a_node(lambda m: m[-1].text), graphs.TASK)
    run.assert_no_regression()
    run.assert_crossing(at_most=100)
"""
SWEEP = """
@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1)
def test_curve(sweep):
    curve = sweep(lambda trial: research("route" + " noise" * trial.length), score=bool)
    curve.assert_elbow(at_least=3)
    curve.assert_tokens(at_most=1_000)
"""
LONGER_PROMPT = 'SYSTEM = "You research one topic."', 'SYSTEM = "You research one topic." * 90'
REWORDING = "You research one topic.", "You study a single topic."


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (LONGER_PROMPT, "system grew * (projected): the system prompt gained *; the run costs +*%"),
        (
            ("SENTENCES = 40", "SENTENCES = 80"),
            "tool results grew *: `read` returns larger results, *",
        ),
        (
            (
                "client = ",
                "TOOLS |= {f'extra{n}': str for n in range(25)} "
                "| {'the_longest_of_all': str}\nclient = ",
            ),
            "tools grew * (projected): 26 tools were added, the largest `the_longest_of_all` *",
        ),
    ],
)
def test_a_bloated_agent_fails_offline_with_its_cause(change, line, project):
    project.write(BUDGET)
    project.record("--context-update=new")
    project.change(*change)
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"E *ContextRegression: {line}"])
    assert project.model.requests == []


def test_a_rewording_passes_with_a_warning_and_fails_when_strict(project):
    project.write(BUDGET)
    project.record("--context-update=new")
    project.change(*REWORDING)
    result = project.run("-s")
    result.assert_outcomes(passed=1, warnings=1)
    assert "sources ['projected', 'projected']" in result.stdout.str()
    result.stdout.fnmatch_lines(['*stale: in call 1 of `agent`, the system prompt read "You res*'])
    project.run("--context-strict").stdout.fnmatch_lines(
        ["E *StaleRecording: the recording is stale*"]
    )


def test_unused_calls_are_stale_and_extra_ones_are_missing(project):
    project.write("def test_two(token_budget):\n    for topic in TOPICS[:2]: research(topic)")
    project.record()
    project.change("[:2]", "[:1]")
    project.run().stdout.fnmatch_lines(["*stale: 2 recorded calls went unused*"])
    project.change("[:1]", "[:3]")
    project.run().stdout.fnmatch_lines(
        ["E *MissingRecording: *no counterpart among the 2 windows*"]
    )


def test_another_model_has_no_counterpart(project):
    project.write("def test_one(token_budget): ask(client, 'Hi', extra_body={'model': 'one'})")
    project.record()
    project.change("'one'", "'two'")
    project.run().stdout.fnmatch_lines(
        ["E *MissingRecording: *recorded with model=one, and has two"]
    )


def test_a_projected_score_never_passes(project):
    project.write(SWEEP)
    project.record()
    project.change(*REWORDING)
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["E *StaleRecording: *the system prompt read*", "E *--context-mode=record"]
    )
    allowed = project.run("--context-allow-stale")
    allowed.assert_outcomes(passed=1)
    allowed.stdout.fnmatch_lines(["not judged: assert_elbow in test_agent.py::test_curve"])
    project.change("SENTENCES = 40", "SENTENCES = 400")
    project.run("--context-allow-stale").assert_outcomes(failed=1)


def test_a_worker_that_starts_leaking_fails_offline(project):
    project.write(GRAPH)
    project.record("--context-update=new")
    project.run().assert_outcomes(passed=1, warnings=0)
    project.change("lambda m: m[-1].text", "str")
    project.run().stdout.fnmatch_lines(
        ["E *: crossing grew * (projected) in `worker`*: it leaks *`read`*"]
    )


def test_parallel_workers_keep_their_own_replies_when_projected(project):
    project.write("""
from concurrent.futures import ThreadPoolExecutor

def test_workers(orchestrated_system):
    with ThreadPoolExecutor(3) as pool:
        run = orchestrated_system(lambda: list(pool.map(research, TOPICS)))
    assert [f"{topic}ville" in said for topic, said in zip(TOPICS, run.output)] == [True] * 3
    run.assert_briefs()
    run.assert_crossing(at_most=100)
""")
    project.record()
    project.change("SENTENCES = 40", "SENTENCES = 50")
    project.run().assert_outcomes(passed=1)
    project.change(*REWORDING)
    project.run().stdout.fnmatch_lines(
        ["E *StaleRecording: assert_crossing *system prompt of worker*"]
    )
    project.run("--context-allow-stale").assert_outcomes(passed=1)
    project.change("at_most=100", "at_most=1")
    project.run().stdout.fnmatch_lines(["E *ContextRegression: crossing *"])


def test_results_joined_in_another_order_replay_exactly(project):
    project.write("""
def test_join(token_budget):
    findings = [research(topic) for topic in TOPICS]
    ask(client, "\\n".join(f"{n}. {text}" for n, text in enumerate(findings[::1])), system="Write.")
""")
    project.record()
    project.change("[::1]", "[::-1]")
    project.run("--context-strict").assert_outcomes(passed=1)


def test_moving_a_document_is_a_change(project):
    project.write("def test_order(token_budget): ask(client, ' '.join(map(document, TOPICS[::1])))")
    project.record()
    project.change("[::1]", "[::-1]")
    project.run("--context-strict").assert_outcomes(failed=1)


def test_normalisers_are_chained_and_take_out_what_varies(project):
    project.write("""
import time, uuid

def test_clock(token_budget):
    ask(client, f"Run {uuid.uuid4()}", system=f"It is {time.time_ns()}.")
""")
    project.record()
    project.run("--context-strict").assert_outcomes(failed=1)
    project.pytester.makeconftest("""
pytest_plugins = ["ids"]

def pytest_context_normalise_request(request):
    return {**request, "system": "It is now."}
""")
    project.pytester.makepyfile(
        ids="def pytest_context_normalise_request(request): request['messages'][0]['content'] = ''"
    )
    project.run("--context-strict").assert_outcomes(passed=1)


JOIN = """
def test_join(token_budget):
    lines = [f"{topic}: {ask(client, topic)}" for topic in TOPICS]
    ask(client, "\\n".join(lines[::1]), system="Write.")
"""


def test_short_answers_joined_in_another_order_replay_exactly(project):
    project.model.script = lambda body: "no" if "crew" in str(body) else "yes"
    project.write(JOIN)
    project.record()
    project.change("[::1]", "[::-1]")
    project.run("--context-strict").assert_outcomes(passed=1)


def test_padding_is_a_change_even_in_another_order(project):
    project.write(JOIN)
    project.model.script = lambda body: f"about {body['messages'][0]['content']}ville"
    project.record()
    project.change(".join(lines[::1])", ".join(line + ' =' * 900 for line in lines[::-1])")
    project.run("--context-strict").assert_outcomes(failed=1)


BLANKING = "def pytest_context_normalise_request(request): return {**request, 'system': ''}"


def test_what_a_normaliser_hides_is_still_measured(project):
    project.pytester.makeconftest(BLANKING)
    project.write(BUDGET)
    project.record("--context-update=new")
    project.change(*LONGER_PROMPT)
    project.run().stdout.fnmatch_lines(["E *ContextRegression: system grew * (projected)*"])


def test_what_a_normaliser_hides_is_never_blamed(project):
    project.pytester.makeconftest(BLANKING)
    project.write(BUDGET)
    project.record("--context-update=new")
    project.change(*REWORDING)
    project.change("SENTENCES = 40", "SENTENCES = 41")
    project.run().stdout.fnmatch_lines(["*stale: in call 2 of `agent`, message 3, a result of*"])


def test_a_failure_on_a_stale_reply_mentions_the_recording(project):
    project.write("def test_echo(token_budget): assert ask(client, 'Ahoy') == 'Ahoy'")
    project.model.script = lambda body: "Ahoy"
    project.record()
    project.change("Ahoy", "Avast")
    project.run().stdout.fnmatch_lines(["E *The replies came from a stale recording: in call 1*"])


def test_a_normaliser_that_is_a_wrapper_is_refused(project):
    project.write(BUDGET)
    project.record("--context-update=new")
    project.pytester.makeconftest("""
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_context_normalise_request(request):
    return (yield)
""")
    project.run().stdout.fnmatch_lines(["E *UsageError: *conftest.py is a wrapper, which cannot*"])


def test_a_loop_that_was_recorded_as_a_window_for_each_call_is_projected(project):
    project.write(BUDGET)
    project.record("--context-update=new")
    path = project.only("recording.json")
    whole, split = Recording.load(path), Recording()
    for index, body in whole.bodies():
        call = whole.calls[index]
        facts = {
            name: getattr(call, name)
            for name in ("api", "label", "started_by", "status", "content_type", "seconds")
        }
        split.add(
            window=index, body=body, content=call.content, list_fields=(), shared_fields=(), **facts
        )
    split.save(path)
    project.change(*LONGER_PROMPT)
    project.run().stdout.fnmatch_lines(["E *ContextRegression: system grew * (projected)*"])

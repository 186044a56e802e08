"""An agent in another process is measured, recorded and replayed, in the test that started it."""

import json
import os

import pytest

from tests.support.model import obliging

IMPORTS = "import os\nimport pytest_context\nfrom tests.support import children\n"
GATE = """
def test_child(context_proxy, token_budget):
    assert children.run("Research the route.", sentences=SENTENCES).startswith("Fact 0")
    assert len(token_budget.trace.calls) == 2
    token_budget.assert_no_regression()
"""


@pytest.fixture
def project(project):
    project.model.script = obliging
    write = project.write
    project.write = lambda tests: write(IMPORTS + tests)
    return project


def test_a_child_is_recorded_replayed_with_no_key_and_gated(project):
    project.write(GATE)
    project.record("--context-update=all")
    project.run("--context-strict").assert_outcomes(passed=1)
    project.change("SENTENCES = 40", "SENTENCES = 400")
    result = project.run()
    result.stdout.fnmatch_lines(["E *ContextRegression: *`read`*"])
    assert project.model.requests == []


def test_no_header_and_no_token_is_stored(project):
    project.write(GATE)
    project.record("--context-update=all", "--context-json=result.json")
    stored = (
        b"".join(project.files().values()) + (project.pytester.path / "result.json").read_bytes()
    )
    assert b"Research the route" in stored
    for text in (b"scripted-anthropic-key", b"harbour-office", b"/pytest-context-", b"127.0.0.1"):
        assert text not in stored


def test_a_test_that_asks_only_for_the_proxy_is_observed(project):
    project.write("def test_child(context_proxy):\n    children.run('Research the route.')")
    project.record()
    assert len(json.loads(project.only("recording.json").read_text())["calls"]) == 2


def test_a_missing_recording_fails_the_test_though_the_child_swallows_it(project):
    project.write("def test_child(context_proxy):\n    print(children.run('Research the route.'))")
    result = project.run("--context-mode=replay")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["E *MissingRecording: this test has no recording", "HTTP 400: pytest-context: this test*"]
    )
    assert project.model.requests == []


def test_the_variables_are_set_for_the_test_alone(project):
    project.write("""
BEFORE = dict(os.environ, PYTEST_CURRENT_TEST="")

def test_with(monkeypatch, context_proxy):
    env = context_proxy.env
    assert set(env) >= {"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"}
    assert env.items() <= os.environ.items()
    assert env["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    assert context_proxy.env == env

def test_without():
    assert dict(os.environ, PYTEST_CURRENT_TEST="") == BEFORE
""")
    before = dict(os.environ)
    project.run().assert_outcomes(passed=2)
    assert os.environ["ANTHROPIC_BASE_URL"] == before["ANTHROPIC_BASE_URL"]


def test_a_client_in_this_process_is_counted_once_and_keeps_its_label(project):
    project.write("""
def test_both(context_proxy, token_budget):
    assert "/pytest-context-" in str(anthropic.Anthropic().base_url)
    with pytest_context.window("here"):
        ask(anthropic.Anthropic(), "Where did it sail?")
    with pytest_context.window("there"):
        children.run("Research the route.", env=context_proxy.env)
    with pytest_context.excluded():
        children.run("Judge the answer.", env=context_proxy.env)
    windows = token_budget.trace.windows
    assert [(w.name, len(w.calls)) for w in windows] == [("here", 1), ("there", 2)]
""")
    project.run("--context-mode=record").assert_outcomes(passed=1)
    assert len(project.model.requests) == 5
    project.run("--context-mode=replay", "--context-strict").assert_outcomes(passed=1)
    assert len(project.model.requests) == 5


def test_a_client_in_this_process_that_is_not_httpx_is_measured_too(project):
    project.write("""
from tests.support import child_agent

def test_here(context_proxy, token_budget):
    child_agent.research("Research the route.")
    token_budget.assert_within(calls=2)
    assert len(token_budget.trace.calls) == 2
""")
    project.record()
    project.run("--context-strict").assert_outcomes(passed=1)


@pytest.mark.parametrize("arguments", ["provider, context_proxy", "context_proxy, provider"])
def test_a_fixture_may_configure_the_provider_in_either_order(project, arguments):
    project.write(f"""
from tests.support.model import ScriptedModel

@pytest.fixture
def provider(monkeypatch):
    with ScriptedModel() as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        yield model

def test_child({arguments}, token_budget):
    children.run("Research the route.")
    assert len(provider.requests) == len(token_budget.trace.calls) == 2
""")
    project.run().assert_outcomes(passed=1)
    assert project.model.requests == []


def test_a_base_url_that_is_no_url_is_named(project, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:8080/v1")
    project.write(GATE)
    project.run().stdout.fnmatch_lines(["E *UsageError: *OPENAI_BASE_URL: it must be an http*"])


SERVICE = """
@pytest.fixture(scope="module")
def service(context_proxy):
    with children.start() as child:
        yield child

def test_route(service, token_budget):
    children.tell(service, "Research the route.")
    assert len(token_budget.trace.calls) == 2

def test_cargo(service, token_budget):
    children.tell(service, "Research the cargo.")
    children.tell(service, "Research the crew.")
    assert len(token_budget.trace.calls) == 4
"""


def test_a_shared_service_is_counted_in_the_test_that_is_running(project):
    project.write(SERVICE)
    project.record()
    assert [b"cargo" in text for text in project.files().values()] == [True, False]
    project.run("--context-strict").assert_outcomes(passed=2)
    project.run("--context-mode=replay", "-k", "cargo").assert_outcomes(passed=1)
    assert project.model.requests == []


def test_a_test_keeps_its_variables_after_it_has_started_a_shared_service(project):
    project.write(
        SERVICE
        + """
def test_late(context_proxy, request):
    before = os.environ["ANTHROPIC_BASE_URL"]
    request.getfixturevalue("service")
    assert os.environ["ANTHROPIC_BASE_URL"] == before
"""
    )
    project.run("-k", "late").assert_outcomes(passed=1)


def test_a_shared_service_cannot_call_a_provider_as_it_starts_in_a_replay(project):
    project.write(SERVICE.replace("yield", "print(children.tell(child, 'Warm up.')); yield"))
    project.record()
    result = project.run("--context-mode=replay", "-s")
    result.stdout.fnmatch_lines(
        ["*HTTP 400: *module-scoped fixture service belongs to no one test*"]
    )
    assert project.model.requests == []


@pytest.mark.parametrize("mode", ["live", "replay"])
def test_a_child_that_outlives_its_test_is_refused(project, mode):
    project.write("""
left = []

def test_first(context_proxy):
    left.append(children.start())

def test_second(context_proxy, token_budget):
    with left[0] as child:
        assert "a test or a trial that has ended" in children.tell(child, "Research the route.")
    assert token_budget.trace.calls == []
""")
    project.run(f"--context-mode={mode}").assert_outcomes(passed=2)
    assert project.model.requests == []


def test_a_child_in_the_teardown_of_a_replayed_test_reaches_no_provider(project):
    project.write("""
@pytest.fixture
def child(context_proxy):
    with children.start() as child:
        yield child
        children.tell(child, "Say farewell.")

def test_child(child):
    children.tell(child, "Research the route.")
""")
    project.record()
    project.run().assert_outcomes(passed=1)
    assert project.model.requests == []


def test_a_script_answers_a_child_that_has_no_key(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.write("""
def test_child(context_proxy, token_budget):
    token_budget.script(pytest_context.tool_call("read", topic="route"), "Valdivia.")
    assert "ANTHROPIC_API_KEY" in context_proxy.env
    assert children.run("Research the route.") == "Valdivia."
    token_budget.assert_within(largest_tool_result=100)
""")
    project.run().stdout.fnmatch_lines(["E *ContextRegression: *`read`*"])
    assert project.model.requests == []


def test_a_childs_run_can_be_shared_among_tests(project):
    project.write("""
@pytest.fixture(scope="module")
def shared(context_proxy, observe_context):
    with observe_context("research") as budget:
        children.run("Research the route.")
    return budget

def test_calls(shared, token_budget):
    assert (len(shared.trace.calls), len(token_budget.trace.calls)) == (2, 0)
""")
    project.record()
    project.run("--context-strict").assert_outcomes(passed=1)
    project.run("--context-mode=replay").assert_outcomes(passed=1)
    assert project.model.requests == []


def test_a_shared_service_works_where_every_test_is_gated(project):
    project.write(SERVICE)
    project.record("--context-all", "--context-update=all")
    project.run("--context-all", "--context-strict").assert_outcomes(passed=2)


def test_a_provider_that_is_down_is_an_outage(project):
    project.write(
        GATE.replace('.startswith("Fact 0")', '.startswith("HTTP 502")').replace("== 2", "== 0")
    )
    project.model.__exit__()
    result = project.run("--context-mode=record")
    result.stdout.fnmatch_lines(["E *ProviderOutage: *ConnectionRefusedError*"])
    assert project.files() == {}


def test_the_spend_cap_stops_a_child(project):
    project.write(GATE)
    result = project.run("--context-max-tokens=10")
    result.stdout.fnmatch_lines(["E *LimitReached*"])
    assert len(project.model.requests) == 1


def test_a_fault_in_a_hook_reaches_the_test(project):
    project.write("def test_child(context_proxy):\n    children.run('Research the route.')")
    project.record()
    project.pytester.makeconftest("""
import threading

def pytest_context_normalise_request(request):
    assert threading.current_thread() is threading.main_thread(), "the hook is at fault"
""")
    project.run().stdout.fnmatch_lines(["E *the hook is at fault*"])


def test_each_xdist_worker_counts_its_own_children(project):
    project.pytester.makepyfile(f"""{IMPORTS}
import pytest

@pytest.mark.parametrize("tasks", [1, 2, 3, 4])
def test_child(context_proxy, token_budget, tasks):
    for _ in range(tasks):
        children.run(f"Research leg {{tasks}}.")
    assert len(token_budget.trace.calls) == 2 * tasks
""")
    result = project.run("-p", "xdist", "-n2", "--context-mode=record", subprocess=True)
    result.assert_outcomes(passed=4)
    assert len(project.model.requests) == 20
    project.run("--context-strict").assert_outcomes(passed=4)
    assert len(project.model.requests) == 20


SWEEP = """
import threading

def test_sweep(sweep):
    together = threading.Barrier(4, timeout=60)

    def system(trial):
        with children.start(trial.env) as child:
            together.wait()
            for task in range(trial.length + 1):
                children.tell(child, f"Research leg {task} of {trial.length}.", sentences=SENTENCES)
        return 1

    curve = sweep(system, lengths=[0, 1, 2, 3], repeats=1, seed=0, concurrency=4)
    calls = [len(trial.trace.calls) for point in curve.points for trial in point.trials]
    assert calls == [2, 4, 6, 8]
"""


def test_concurrent_trials_each_count_their_own_child(project):
    project.write(SWEEP)
    project.record()
    project.run("--context-strict").assert_outcomes(passed=1)
    assert project.model.requests == []


def test_a_trial_that_no_longer_fits_its_recording_is_recorded_again(project):
    project.write(SWEEP)
    project.run("--context-mode=record").assert_outcomes(passed=1)
    project.change("SENTENCES = 40", "SENTENCES = 41")
    project.run("--context-mode=record").assert_outcomes(passed=1)
    assert len(project.model.requests) == 40


def test_concurrent_trials_without_their_own_variables_are_told_of_them(project):
    project.write(SWEEP.replace("(trial.env)", "()").replace("(sweep)", "(sweep, context_proxy)"))
    project.run().stdout.fnmatch_lines(["E *UsageError: *trial.env*"])


def test_a_proxy_that_a_trial_starts_inside_a_cassette_reaches_the_provider(project):
    sweep = SWEEP.replace("def test_sweep", "@pytest.mark.vcr\ndef test_sweep")
    project.pytester.makepyfile(f"{IMPORTS}import pytest\nSENTENCES = 4\n{sweep}")
    project.run("-p", "recording", subprocess=True).assert_outcomes(passed=1)

"""`token_budget.script`, in a project that has no key."""

import json

import pytest

SCRIPTED = """
from pytest_context import tool_call

def test_research(token_budget):
    token_budget.script(tool_call("read", topic="route"), "By the strait.")
    assert research() == "By the strait."
    token_budget.assert_no_regression()
"""


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    yield project
    assert project.model.requests == []


@pytest.fixture
def gated(project):
    project.write(SCRIPTED)
    project.run("--context-update=new").assert_outcomes(passed=1, warnings=0)
    return project


@pytest.mark.parametrize("mode", ["auto", "replay", "record", "rerecord", "live"])
def test_every_mode_plays_it_and_records_nothing(gated, mode):
    result = gated.run(f"--context-mode={mode}", "--context-strict", "--context-json=out.json")
    result.assert_outcomes(passed=1, warnings=0)
    assert [path.name for path in gated.files()] == ["baseline-budget.json"]
    [test] = json.loads((gated.pytester.path / "out.json").read_text())["tests"]
    assert (test["origins"], test["live_tokens"]) == (["scripted"], 0)
    assert test["budget"]["source"] == "estimated"


def test_a_bloated_result_is_red(gated):
    gated.change("SENTENCES = 40", "SENTENCES = 80")
    result = gated.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *ContextRegression: *(estimated): `read` returns larger*"])


def test_no_turns_measure_the_fixed_cost(project):
    project.write(
        "def test_fixed(token_budget):\n"
        "    token_budget.script()\n"
        "    assert research() == 'Done.'\n"
        "    [call] = token_budget.trace.calls\n"
        "    assert call.parts.system and call.parts.tools and not call.parts.tool_results\n"
    )
    project.run().assert_outcomes(passed=1)


def test_an_unused_turn_fails_the_test_and_writes_no_baseline(project):
    project.write(SCRIPTED.replace('"read"', '"reed"').replace('== "By the strait."', ""))
    result = project.run("--context-update=new")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "E *the script's turn 1, a call of `reed`, was not used, nor 1 later turn",
            "*No later request offered `reed`. They offered read. Did you mean `read`?",
        ]
    )
    assert project.files() == {}


def test_another_failure_says_which_turn_was_waiting(project):
    project.write(SCRIPTED.replace('"read"', '"fetch"'))
    project.run().stdout.fnmatch_lines(["E *So far the script's turn 1, a call of `fetch`, was*"])


def test_a_tool_that_begins_to_fail_does_not_pass_as_smaller(gated):
    gated.change("document(topic, SENTENCES)", "'Error: ARCHIVE_KEY is not set'")
    result = gated.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *`read` now returns an error", "E *ARCHIVE_KEY is not set*"])


def test_an_error_that_is_meant_can_be_accepted_and_still_warns(gated):
    gated.change("document(topic, SENTENCES)", "'Error: no such topic'")
    gated.run("--context-update=all").assert_outcomes(passed=1, warnings=1)
    gated.run().assert_outcomes(passed=1, warnings=1)


def test_a_recording_from_before_the_script_is_kept_and_not_compared(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted-anthropic-key")
    project.write(
        SCRIPTED.replace("token_budget.script(", "(").replace("assert research() ==", "research(),")
    )
    project.record("--context-update=new")
    recording = project.only("recording.json").read_bytes()
    project.write(SCRIPTED)
    project.run().stdout.fnmatch_lines(
        ["E *baseline not comparable: *came from a model, and now come from a script"]
    )
    project.run("--context-mode=record", "--context-update=all").assert_outcomes(passed=1)
    project.run("--context-strict").assert_outcomes(passed=1, warnings=0)
    assert project.only("recording.json").read_bytes() == recording


def test_sub_agents_are_workers(project):
    project.write(
        """
from pytest_context import tool_call

def test_team(token_budget, orchestrated_system):
    token_budget.script(
        [tool_call("delegate", topic=topic) for topic in ("route", "crew")],
        tool_call("read", topic="route"), "The route ran west.",
        tool_call("read", topic="crew"),
    )
    run = orchestrated_system(loop, client, "Write the report.", {"delegate": research})
    assert len(run.workers) == 2
    run.assert_isolated()
"""
    )
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "import openai; openai.OpenAI().embeddings.create(input='a', model='m')",
            "a script cannot answer POST /v1/embeddings*",
        ),
        (
            "sweep(lambda trial: research(), lengths=[0, 1, 2, 3], seed=0, score=bool, task='Go.')",
            "a sweep cannot run with token_budget.script*",
        ),
        (
            "from pytest_context import scorers; scorers.rubric('Is true.', model='m')('Yes.')",
            "a judge cannot run after token_budget.script*",
        ),
        (
            "client.messages.create(model='m', max_tokens=9, messages=[], "
            "tool_choice={'type': 'any'}, tools=[tool('a'), tool('b')])",
            "a request forces a call of one of a, b*",
        ),
    ],
)
def test_what_a_script_cannot_answer_is_refused(project, body, message):
    project.write(
        "from tests.support.agents import tool\n"
        f"def test_it(token_budget, sweep):\n    token_budget.script()\n    {body}\n"
    )
    project.run().stdout.fnmatch_lines([f"E *UsageError: {message}"])


def test_an_agent_that_never_accepts_the_answer_is_stopped(project):
    project.write(
        "import pytest_context.capture.script.player as player\n"
        "def test_it(token_budget, monkeypatch):\n"
        "    monkeypatch.setattr(player, '_MOST_UNSCRIPTED', 5)\n"
        "    token_budget.script()\n    while True:\n"
        "        try: research()\n        except Exception: pass\n"
    )
    project.run().stdout.fnmatch_lines(["E *LimitReached: the agent has made 5 model calls*"])


def test_the_agent_is_told_a_usage_and_can_count(project):
    project.write(
        """
from pytest_context import excluded

def test_it(token_budget):
    token_budget.script("First.")
    with excluded():
        assert ask(client, "Judge this.") == "Done."
    request = {"model": "claude-haiku-4-5", "messages": [{"role": "user", "content": "Hi " * 50}]}
    counted = client.messages.count_tokens(**request).input_tokens
    told = client.messages.create(max_tokens=9, **request).usage.input_tokens
    assert counted == told == token_budget.trace.peak > 50
"""
    )
    project.run("-o", "context_counter=anthropic").assert_outcomes(passed=1, warnings=0)


AT_IMPORT = "import os, openai\nKEY = os.environ['ANTHROPIC_API_KEY']\nCLIENT = openai.OpenAI()\n"
USES_IT = """
import os

def test_it(token_budget):
    token_budget.script("Hello.")
    from built import CLIENT
    assert CLIENT.responses.create(model="gpt-5", input="Hi").output_text == "Hello."

def test_others_see_no_key():
    assert "OPENAI_API_KEY" not in os.environ
"""


@pytest.mark.parametrize("importer", ["test_a.py", "conftest.py", "deep/er/conftest.py"])
def test_a_client_may_be_built_at_import(project, importer):
    path = project.pytester.path / importer
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("import built\n")
    (path.parent / "test_b.py").write_text(USES_IT)
    project.pytester.makepyfile(built=AT_IMPORT)
    project.run("-o", "pythonpath=.").assert_outcomes(passed=2)


def test_a_suite_with_no_script_gets_no_key(project):
    project.pytester.makepyfile(built=AT_IMPORT, test_a="import built")
    project.run().stdout.fnmatch_lines(["E *KeyError: 'ANTHROPIC_API_KEY'"])


def test_a_client_may_be_built_in_a_fixture(project):
    project.write(
        """
import openai

@pytest.fixture(scope="module")
def gpt():
    return openai.OpenAI()

def test_it(gpt, token_budget):
    token_budget.script("Hello.")
    assert gpt.responses.create(model="gpt-5", input="Hi").output_text == "Hello."
"""
    )
    project.run().assert_outcomes(passed=1)


def test_a_service_that_imitates_a_provider_is_the_agent_and_not_the_model(project):
    project.write(
        """
import httpx

def service(environ, start_response):
    start_response("200 OK", [])
    return [research().encode()]

def test_it(token_budget):
    token_budget.script()
    front = httpx.Client(transport=httpx.WSGITransport(service), base_url="http://service")
    request = {"model": "agent", "messages": [{"role": "user", "content": "Go."}]}
    assert front.post("/v1/chat/completions", json=request).text == "Done."
    assert [call.request.system for call in token_budget.trace.calls] == [SYSTEM]
"""
    )
    project.run().assert_outcomes(passed=1)


def test_an_expected_error_does_not_hide_a_new_one(project):
    project.write(SCRIPTED.replace('"route"),', '"route"), tool_call("read", topic="moon"),'))
    project.change("document(topic, SENTENCES)", "'Error: no' if topic == 'moon' else 'West.'")
    project.run("--context-update=new").assert_outcomes(passed=1)
    project.change("'West.'", "'Error: down'")
    project.run().stdout.fnmatch_lines(["E *`read` now returns an error"])


def test_an_error_that_is_sent_as_text_is_noticed(project):
    project.write(
        """
def test_it(token_budget):
    token_budget.script()
    history = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "read()"}]
    loop(client, "Call id: call_1\\nError:\\nKeyError: 'KEY'", {}, messages=history)
"""
    )
    project.run().stdout.fnmatch_lines(["*ContextWarning: a tool returned an error*KeyError*"])


def test_nothing_goes_out_after_it_from_a_fixture_or_a_block(project):
    project.write(
        """
@pytest.fixture
def tidy():
    yield
    research()

@pytest.fixture(scope="module")
def shared():
    research()

def test_teardown(token_budget, tidy):
    token_budget.script()

def test_fetched(token_budget, request):
    token_budget.script()
    request.getfixturevalue("shared")

def test_block(token_budget, observe_context):
    token_budget.script()
    with observe_context("late"):
        research()
"""
    )
    project.run().assert_outcomes(passed=1, errors=1, failed=2)

"""One run that several tests judge, and the shared fixtures that make such calls unobserved."""

import json

import pytest

from pytest_context.prune import find_unowned

SHARED = """
@pytest.fixture(scope="module")
def run(observe_context):
    with observe_context("research") as budget:
        said = research()
    return said, budget

def test_answer(run):
    assert "routeville" in run[0]

def test_peak(run):
    run[1].assert_within(peak=2_000)

def test_baseline(run):
    run[1].assert_no_regression()
"""
XDIST = ("-p", "xdist", "-n2")


def names(project):
    return [path.relative_to(project.pytester.path).as_posix() for path in project.files()]


def results(project):
    return json.loads((project.pytester.path / "out.json").read_text())


@pytest.fixture
def recorded(project):
    project.write(SHARED)
    project.record("--context-update=new")
    return project


def test_it_has_files_of_its_own_and_replays_for_any_selection(recorded):
    folder = "__context__/test_agent/shared.research/default"
    assert names(recorded) == [f"{folder}/baseline-budget.json", f"{folder}/recording.json"]
    for options in ([], ["-k", "baseline"], ["--context-mode=replay", "-k", "peak"]):
        result = recorded.run("--context-strict", *options)
        assert (result.ret, result.parseoutcomes().get("warnings")) == (0, None)
    assert recorded.model.requests == []


def test_a_regression_fails_the_test_that_checks_and_each_is_told_of_a_stale_recording(recorded):
    recorded.change("SENTENCES = 40", "SENTENCES = 80")
    result = recorded.run()
    result.assert_outcomes(passed=2, failed=1, warnings=2)
    result.stdout.fnmatch_lines(
        ["E *`read`*", "E *test_agent.py::test_baseline --context-update=all"]
    )
    recorded.run("--context-strict").assert_outcomes(failed=3)


@pytest.mark.parametrize("mode", ["live", "record"])
def test_xdist_workers_pay_for_it_once(project, mode):
    project.write(
        SHARED + "\n".join(f"def test_{n}(run): run[1].assert_within(calls=2)" for n in range(6))
    )
    options = (f"--context-mode={mode}", "--context-update=new", "-v")
    result = project.run(*XDIST, *options, subprocess=True)
    result.assert_outcomes(passed=9, warnings=0)
    result.stdout.fnmatch_lines_random(["?gw0? * PASSED *", "?gw1? * PASSED *"])
    assert len(project.model.requests) == 2
    assert any("recording" in name for name in names(project)) == (mode == "record")


def test_a_function_scoped_fixture_pays_once_too_and_the_report_counts_it_once(project):
    project.write(SHARED.replace('scope="module"', ""))
    options = ("--context-update=new", "--context-json=out.json", "--context-markdown=out.md")
    project.run(*options).assert_outcomes(passed=3, warnings=0)
    assert len(project.model.requests) == 2
    run = results(project)
    [spend] = run["tests"][0]["shared_spend"].values()
    assert run["live_tokens"] == spend["tokens"]
    assert all(test["budget"] for test in run["tests"])
    assert (
        f"the run used {spend['tokens']:,} tokens" in (project.pytester.path / "out.md").read_text()
    )


@pytest.mark.parametrize("options", [(), ("--context-all", "--context-update=new")])
def test_calls_after_a_yield_inside_the_block_are_the_tests_own(project, options):
    project.write(
        """
@pytest.fixture(scope="session")
def budget(observe_context):
    with observe_context("research") as budget:
        research()
        yield budget

def test_follow_up(budget, token_budget):
    ask(client, "And then?")
    assert (len(budget.trace.calls), len(token_budget.trace.calls)) == (2, 1)
"""
    )
    project.record(*options)
    project.run("--context-strict", *options).assert_outcomes(passed=1)


def test_each_parameter_has_its_own_run(project):
    project.write(
        """
@pytest.fixture(scope="module", params=["route", "crew"])
def topic(request):
    return request.param

@pytest.fixture(scope="module")
def said(observe_context, topic):
    with observe_context("research"):
        return research(topic)

def test_answer(said, topic):
    assert f"{topic}ville" in said
"""
    )
    project.run("--context-mode=record").assert_outcomes(passed=2, warnings=0)
    project.run("--context-mode=replay", "-k", "crew").assert_outcomes(passed=1, warnings=0)
    assert len(names(project)) == 2


def test_one_name_for_two_blocks_is_refused(project):
    block = "    with observe_context('research'):\n        research()\n"
    project.write(f"def test_twice(observe_context):\n{block}{block}")
    project.run().stdout.fnmatch_lines(["E *`research` is started on lines * and *: give each*"])


@pytest.mark.parametrize("script", ["", "budget.script()"])
def test_a_repeat_with_other_requests_is_refused(project, script):
    project.write(
        "def study(observe_context, topic):\n"
        "    with observe_context('research') as budget:\n"
        f"        {script}\n"
        "        ask(client, f'Research the {topic}.')\n"
        "def test_route(observe_context): study(observe_context, 'route')\n"
        "def test_crew(observe_context): study(observe_context, 'crew')\n"
    )
    project.run().stdout.fnmatch_lines(["E *`research` was made twice, with different requests*"])


def test_without_a_recording_each_test_fails_even_if_the_agent_hides_it(project):
    hiding = "try: said = research()\n        except BaseException: said = 'routeville'"
    project.write(SHARED.replace("said = research()", hiding))
    result = project.run("--context-mode=replay")
    result.assert_outcomes(errors=3)
    result.stdout.fnmatch_lines(["E *MissingRecording: the shared run `research` has no recording"])
    assert project.model.requests == []


def test_it_can_be_scripted(project, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.write(SHARED.replace("said =", "budget.script('In routeville.', 'More.'); said ="))
    result = project.run("--context-update=new")
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines(['E *turn 2, "More.", was not used (the shared run `research`)'])
    project.change(", 'More.'", "")
    project.run("--context-update=new").assert_outcomes(passed=3)
    assert project.model.requests == []


def test_a_langchain_fake_is_measured_in_it(project):
    project.write(
        """
from langchain_core.language_models import FakeListChatModel

@pytest.fixture(scope="module")
def budget(observe_context):
    with observe_context("fake") as budget:
        FakeListChatModel(responses=["Yes."]).invoke("Is it?")
    return budget

def test_it(budget):
    assert len(budget.trace.calls) == 1
"""
    )
    project.run().assert_outcomes(passed=1)


def test_prune_keeps_its_files(project):
    fixture, tests = SHARED.split("def test_answer")
    project.write(SHARED.replace('"research"', '"Other research"'))
    project.pytester.makeconftest(f"import pytest\nfrom test_agent import research\n{fixture}")
    project.pytester.makepyfile(test_more=f"def test_answer{tests}")
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=6)
    assert any(name.startswith("__context__/conftest/shared.research/") for name in names(project))
    assert find_unowned(project.pytester.path) == []


UNOBSERVED = """
@pytest.fixture(scope="module")
def said():
    {}
    yield
    {}

def test_that_does_not_use_the_plugin(said):
    pass
"""


@pytest.mark.parametrize("code", [("research()", ""), ("", "research()")])
@pytest.mark.parametrize("options", [(), ("--context-max-tokens=9000",)])
def test_replay_mode_lets_no_shared_fixture_reach_a_provider(project, code, options):
    project.write(UNOBSERVED.format(*code))
    result = project.run("--context-mode=replay", *options)
    result.stdout.fnmatch_lines(["E *MissingRecording: *fixture said belongs to no one test*"])
    assert project.model.requests == []


SERVICE = """
import httpx

# Starlette's TestClient is an httpx client with a transport of this name.
class _TestClientTransport(httpx.BaseTransport):
    def handle_request(self, request):
        return httpx.Response(200, json=dict(answer={handler}))

@pytest.fixture(scope="module")
def said():
    service = httpx.Client(transport=_TestClientTransport(), base_url="http://testserver")
    chat = dict(model="mine", messages=[dict(role="user", content="Hello")])
    return service.post("/v1/chat/completions", json=chat).json()

def test_service(said{fixtures}):
    assert said["answer"]
"""


@pytest.mark.parametrize("fixtures", ["", ", token_budget"])
def test_a_shared_fixture_may_call_a_service_in_this_process_but_not_its_model(project, fixtures):
    project.write(SERVICE.format(handler="'Hello'", fixtures=fixtures))
    project.run("--context-mode=replay").assert_outcomes(passed=1, warnings=0)
    project.change("answer='Hello'", "answer=research()")
    result = project.run("--context-mode=replay")
    result.stdout.fnmatch_lines(["E *MissingRecording: *fixture said belongs to no one test*"])
    assert project.model.requests == []


def test_a_shared_fixtures_own_patch_outlives_ours(project):
    project.write(
        """
import httpx

@pytest.fixture(scope="module")
def mocked():
    transport = httpx.MockTransport(lambda request: httpx.Response(204))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(httpx.Client, "_transport_for_url", lambda client, url: transport)
        yield

def test_mock(mocked):
    assert httpx.get(str(client.base_url)).status_code == 204
"""
    )
    project.run("--context-mode=replay", subprocess=True).assert_outcomes(passed=1)


@pytest.mark.parametrize("uses", ["", ", token_budget"])
def test_a_shared_fixture_cannot_hide_the_refusal(project, uses):
    hiding = "try: research()\n    except Exception: pass"
    project.write(UNOBSERVED.format(hiding, "").replace("(said)", f"(said{uses})"))
    project.run("--context-mode=replay").assert_outcomes(errors=1)


def test_two_tests_first_parameters_are_two_runs(project):
    project.write(
        """
@pytest.fixture(scope="module")
def said(observe_context, request):
    with observe_context("research"):
        return research(**request.param)

@pytest.mark.parametrize("said", [{"topic": "route"}], indirect=True)
def test_route(said):
    assert "routeville" in said

@pytest.mark.parametrize("said", [{"topic": "crew"}], indirect=True)
def test_crew(said):
    assert "crewville" in said
"""
    )
    project.record()
    project.run("-k", "crew").assert_outcomes(passed=1, warnings=0)


def test_a_shared_client_needs_no_key_once_the_run_is_recorded(project, monkeypatch):
    project.write(
        """
import openai

@pytest.fixture(scope="module")
def gpt():
    return openai.OpenAI()

@pytest.fixture(scope="module")
def said(observe_context, gpt):
    with observe_context("greeting"):
        return gpt.responses.create(model="gpt-5", input="Hi").output_text

def test_it(said):
    assert said
"""
    )
    project.model.script = lambda body: "Hello."
    project.record()
    monkeypatch.delenv("OPENAI_API_KEY")
    project.run().assert_outcomes(passed=1)

"""--context-plan judges nothing and calls no provider, whatever a test or its agent does."""

import re

from tests.support.plans import SWEEP, figures, plan


def test_assertions_judge_nothing_and_a_test_that_stops_is_named(project):
    project.write(
        SWEEP
        + """
def test_two(sweep):
    first = run(sweep)
    first.assert_no_regression(quality=False), first.assert_elbow(8), first.assert_tokens(1)
    comparison = sweep.compare(first, run(sweep))
    comparison.assert_better(), comparison.assert_cost_ratio(1)

def test_skipped(sweep):
    pytest.skip()

def test_wrapped(token_budget):
    try:
        research()
    except BaseException:
        raise RuntimeError from None

def test_bare(sweep):
    assert run(sweep)[0].score == 1

def test_output(sweep):
    run(sweep)[0].trials[0].output.upper()

def test_crash(sweep):
    run(sweep, lambda trial: {}["key"])

@pytest.mark.xfail(strict=True)
def test_nothing(token_budget):
    token_budget.assert_no_regression(), token_budget.assert_within(peak=1)
"""
    )
    text = plan(project)
    assert figures(text)[:2] == ("at least", 17)
    assert "the rest of test_wrapped, after a call with no recorded reply" in text
    assert "Left out: 1 skipped test" in text
    assert "the rest of test_bare, after it reads a score" in text
    assert "test_output, which stopped, perhaps because it needs live replies, with Attr" in text
    assert re.search(r"test_crash, which failed with KeyError at test_agent.py:\d+: 'key'", text)
    assert "rest of test_two" not in text
    assert "Left out: 1 test that would make no live call" in text


def test_an_agent_may_do_what_it_likes_with_the_stop(project):
    project.write(
        SWEEP
        + """
import asyncio, threading
from concurrent.futures import ThreadPoolExecutor

def retries(trial):
    for _ in range(3):
        try:
            return agent(trial)
        except BaseException:
            pass
    return "fallback"

def wraps(trial):
    try:
        return agent(trial)
    except BaseException as error:
        raise RuntimeError("the agent failed") from error

def threads(trial):
    said = []
    thread = threading.Thread(target=lambda: said.append(agent(trial)))
    thread.start(), thread.join()
    return said[0]

def pools(trial):
    with ThreadPoolExecutor() as pool:
        return pool.submit(agent, trial).result()

async def awaits(trial):
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.to_thread(agent, trial))

@pytest.mark.parametrize("concurrency", [1, 2])
def test_it(sweep, concurrency):
    OPTIONS["concurrency"] = concurrency
    for system in (retries, wraps, threads, pools, awaits):
        run(sweep, system).assert_score(1)
"""
    )
    text = plan(project)
    assert figures(text)[:2] == ("at least", 40)
    assert "Not planned" not in text


def test_no_call_gets_out_by_another_way(project):
    project.write(
        """
import json, os, urllib.request
from tests.support import children

@pytest.fixture(scope="session")
def warm():
    research()

@pytest.fixture
def tidy():
    yield
    try:
        research()
    except Exception:
        pass

def test_shared_fixture(token_budget, warm): ...

def test_teardown(token_budget, tidy): ...

def test_urllib(token_budget):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hello."}]})
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body.encode())

def test_proxy(context_proxy):
    children.run("Research the route.")

def test_child_without_the_proxy(token_budget):
    children.run("Research the route.")

try:
    research()
except pytest.importorskip("pytest_context").MissingRecording:
    pass
"""
    )
    text = plan(project)
    assert figures(text)[:2] == ("at least", 3)
    assert "for test_urllib: a model is called in a way that cannot be measured" in text
    assert re.search(r"test_shared_fixture, which failed .* session-scoped fixture warm", text)
    assert re.search(r"test_teardown, which .* a fixture's teardown", text)


def test_a_plan_leaves_the_last_failures_as_they_were(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p context")
    project.write("def test_red(token_budget):\n    assert 0\n\ndef test_green(token_budget): ...")
    project.run()
    plan(project, "--lf")
    project.run("--lf").assert_outcomes(failed=1)

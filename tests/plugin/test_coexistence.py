"""Beside other plugins, under any selection, and unseen when unused."""

import json

import pytest

SUITE = """
def test_over(token_budget):
    research()
    token_budget.assert_within(peak=100)

def test_gated(token_budget):
    research("crew")
    token_budget.assert_no_regression()

def test_workers(orchestrated_system):
    orchestrated_system(lambda: [research(topic) for topic in TOPICS]).assert_no_regression()

@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True, concurrency=2)
def test_curve(sweep):
    curve = sweep(lambda trial: research("route" + " noise" * trial.length), score=bool)
    curve.assert_no_regression()
"""


def test_every_gate_gives_one_verdict_however_it_is_run(project):
    project.write(SUITE)
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=3, failed=1)

    def tests(*options, subprocess=False):
        project.run("--context-json=out.json", *options, subprocess=subprocess)
        return json.loads((project.pytester.path / "out.json").read_text())["tests"]

    expected = tests()
    assert [test["outcome"] for test in expected] == ["passed", "passed", "failed", "passed"]
    assert tests("-p", "xdist", "-n2", subprocess=True) == expected
    assert tests("-p", "randomly", "-p", "rerunfailures", "--reruns=2", subprocess=True) == expected
    assert tests("-k", "curve") == expected[:1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "-p context")
        tests()
        assert tests("--lf") == expected[2:3]


def test_beside_asyncio_anyio_cov_and_recording(project):
    project.write("""
async def hello():
    async with anthropic.AsyncAnthropic() as aclient:
        messages = [{"role": "user", "content": "Hi"}]
        await aclient.messages.create(model="m", max_tokens=9, messages=messages)

@pytest.fixture
def anyio_backend(): return "asyncio"

@pytest.mark.asyncio
@pytest.mark.token_budget(calls=1)
async def test_asyncio(): await hello()

@pytest.mark.anyio
@pytest.mark.token_budget(calls=1)
async def test_anyio(): await hello()

@pytest.mark.vcr
@pytest.mark.token_budget(calls=2)
def test_vcr(): research()
""")
    plugins = [f"-p{name}" for name in ("asyncio", "anyio", "pytest_cov", "recording")] + [
        "--cov=."
    ]
    project.run(
        *plugins, "--record-mode=once", "--context-mode=record", subprocess=True
    ).assert_outcomes(passed=3)
    project.model.requests.clear()
    project.run(*plugins, "--context-mode=replay", subprocess=True).assert_outcomes(passed=3)
    assert project.model.requests == []


def test_every_patch_is_undone_after_its_test(project):
    project.write("""
import os, sys, threading, httpx2
from concurrent.futures import ThreadPoolExecutor
from langchain_core.tracers.context import _configure_hooks

def state():
    return (
        httpx2.Client._transport_for_url, httpx2.AsyncClient._transport_for_url,
        threading.Thread.start, ThreadPoolExecutor.submit, anthropic.Anthropic._validate_headers,
        list(_configure_hooks), list(sys.meta_path), os.environ.get("ANTHROPIC_API_KEY"),
    )

def test_before():
    global BEFORE
    BEFORE = state()
    assert "pytest_context" not in str(sys.meta_path)

def test_observed(token_budget):
    research()
    assert state() != BEFORE

def test_afterwards():
    assert state() == BEFORE
""")
    project.record()
    project.run().assert_outcomes(passed=3)
    project.change("state() != BEFORE", "False")
    project.run().assert_outcomes(passed=2, failed=1)


def test_an_sdk_that_is_first_imported_inside_the_test_is_observed(pytester, model):
    pytester.makepyfile("""
def test_late(token_budget):
    from langchain_anthropic import ChatAnthropic
    from langchain_core.language_models import FakeListChatModel

    ChatAnthropic(model="claude-sonnet-4-6").invoke("Hi")
    FakeListChatModel(responses=["Hello"]).invoke("Hi")
    assert [call.source for call in token_budget.trace.calls] == ["reported", "estimated"]
""")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_unused_it_imports_prints_and_writes_nothing(pytester):
    pytester.makepyfile("""
import sys

def test_plain():
    heavy = {"anthropic", "httpx", "httpx2", "langchain_core", "tabulate", "filelock"}
    assert not heavy & set(sys.modules)
    ours = {name.split(".")[1] for name in sys.modules if name.startswith("pytest_context.")}
    assert ours == {"plugin", "extensions", "hooks"}
""")
    result = pytester.runpytest_subprocess("-q")
    result.assert_outcomes(passed=1)
    assert len(result.outlines) == 2
    assert not list(pytester.path.rglob("__context__"))


def test_pytest_rewrites_the_users_asserts_and_leaves_our_modules_their_bytecode(pytester):
    """As it does for an installed plugin, `early` marks the whole package for rewriting."""
    pytester.makepyfile(early="import pytest; pytest.register_assert_rewrite('pytest_context')")
    pytester.makepyfile("""
import sys

def test_loaders(sweep):
    rewritten = [name for name, each in sys.modules.items() if "@pytest_ar" in dir(each)]
    assert __name__ in rewritten
    ours = {name for name in rewritten if name.startswith("pytest_context")}
    # pytest takes the last for a test module, by its name.
    assert ours <= {"pytest_context", "pytest_context.plugin.observed_test"}
""")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "-p early -p context")
        pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_a_sweep_without_a_baseline_does_not_import_what_compares_with_one(pytester):
    pytester.makepyfile("""
import sys

def test_curve(sweep):
    sweep(lambda trial: True, lengths=[0, 1, 2, 3], seed=1).assert_score(at_least=1)
    assert "pytest_context.analysis.budget.baseline" not in sys.modules
""")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_list_of_markers_names_the_limits(pytester):
    result = pytester.runpytest_inprocess("--markers")
    result.stdout.fnmatch_lines(["@pytest.mark.token_budget(peak=, fixed=, * calls=, window=): *"])


def test_it_can_be_switched_off(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "")
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    pytester.makepyfile("def test_off(token_budget): pass")
    result = pytester.runpytest_subprocess("-p", "no:context", "-p", "no:langsmith_plugin")
    result.stdout.fnmatch_lines(["*fixture 'token_budget' not found"])

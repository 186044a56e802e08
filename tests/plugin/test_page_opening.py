"""Where the HTML page opens after each kind of failure, and what its data never holds."""

import json
import re

import pytest

from tests.support import preloaded  # noqa: F401

TESTS = """
import os

import pytest_context
from pytest_context import tool_call
from tests.support.agents import MODEL

SIZES = {"large": 300, "small": 5, "grown": 5}
TOOLS = {"read": lambda topic: document(topic, SIZES[topic])}


def read(budget, *topics, **options):
    budget.script(*(tool_call("read", topic=topic) for topic in topics), "Done.")
    loop(client, "Go.", TOOLS, **options)


def test_system_limit(token_budget):
    read(token_budget, "large", system=document("rule", 9))
    token_budget.assert_within(system=50)


def test_window_limit(token_budget):
    token_budget.script()
    for name in ("large", "small"):
        with pytest_context.window(name):
            ask(client, document(name, SIZES[name]))
    token_budget.assert_within(peak=50, window="small")


def test_lost_text(token_budget):
    read(token_budget, "small", "large", "grown", edit=lambda each: each[:1] + each[1:][-2:])
    token_budget.assert_retained("[doc-small]")


def test_broken_cache(token_budget):
    token_budget.script()
    messages = []
    for step in range(3):
        texts = [document("rule", 200), f"Step {step}.", document("more", 100)]
        messages += [{"role": "user", "content": document(f"turn{step}", 400)}]
        reply = client.messages.create(
            model=MODEL,
            max_tokens=9,
            system=[{"type": "text", "text": text} for text in texts],
            messages=messages,
            extra_body={"cache_control": {"type": "ephemeral"}},
        )
        messages += [{"role": "assistant", "content": reply.content[0].text}]
    token_budget.assert_cached(0.3)


def test_leak(token_budget, orchestrated_system):
    def delegate(topic):
        return answer(loop(client, topic, TOOLS, system="You research.")) + TOOLS["read"]("large")

    reads = [tool_call("read", topic=topic) for topic in ("small", "large")]
    token_budget.script(tool_call("delegate", topic="Find the route west."), *reads, "West.", "So.")
    orchestrated_system(loop, client, "Go.", {"delegate": delegate}).assert_isolated()


def test_baseline(token_budget):
    SIZES["grown"] = 100 if "GROWN" in os.environ else 5
    read(token_budget, "large", "grown", "small")
    token_budget.assert_no_regression()
"""

KEY = "Zq8xK2mP9vL4wN7rT5aa"
ECHO = f"""


@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1)
@pytest.mark.parametrize("wrap", [str, lambda text: [text]], ids=["text", "list"])
def test_echo(sweep, monkeypatch, wrap):
    monkeypatch.setenv("SHOP_API_KEY", "{KEY[::-1]}")
    own = anthropic.Anthropic(api_key="{KEY}")

    def system(trial):
        ask(own, "Go. " * (1 + 50 * trial.length))
        return wrap("Told " + own.api_key + " " + own.api_key[::-1])

    sweep(system, score=lambda output: 0).assert_score(at_least=1)
"""


def openings(path):
    """By test: what the failure is about, and the turn, the title and the text that are shown."""
    source = path.read_text("utf-8")
    data = json.loads(re.search('id="data">(.*?)</script>', source)[1])
    found = {}
    for name, test in zip(re.findall(r"::(\w+)</code></h2>", source), data["tests"], strict=True):
        trace = data["traces"][test["trace"]]
        window, turn, block = trace["opening"]
        turn = trace["windows"][window]["turns"][turn]
        block = trace["blocks"][turn["blocks"][block]]
        text = data["pieces"][data["texts"][block["text"]][1]]
        found[name] = (
            trace["failure_about"],
            turn["number"],
            block["title"],
            text.split(" Entry")[0],
        )
    return found


@pytest.mark.parametrize("options", [[], ["-p", "xdist", "-n1"]], ids=["alone", "xdist"])
def test_the_page_opens_where_the_failed_check_points(project, monkeypatch, options):
    project.write(TESTS)
    project.run("-k", "baseline", "--context-update=new").assert_outcomes(passed=1)
    monkeypatch.setenv("GROWN", "")
    result = project.run("--context-html=page.html", *options)
    result.assert_outcomes(failed=6)
    result.stdout.fnmatch_lines(
        ["*A result of `read` now reads:", "* ?doc-grown? *"], consecutive=True
    )
    results = "the tool results"
    assert openings(project.pytester.path / "page.html") == {
        "test_system_limit": ("the system prompt", 1, "system prompt", "[doc-rule]"),
        "test_window_limit": ("the context", 1, "user text", "[doc-small]"),
        "test_lost_text": ("the context", 3, 'result of read(topic="large")', "[doc-large]"),
        "test_broken_cache": ("the system prompt", 2, "system prompt", "Step 1."),
        "test_leak": (
            f"the history and {results}",
            2,
            'result of delegate(topic="Find the route west.")',
            "West.[doc-large]",
        ),
        "test_baseline": (results, 4, 'result of read(topic="grown")', "[doc-grown]"),
    }


def test_a_key_that_a_trial_returns_reaches_no_report(project):
    project.write(ECHO)
    project.run("--context-html=page.html", "--context-json=r.json").assert_outcomes(failed=2)
    for name in ("page.html", "r.json"):
        written = (project.pytester.path / name).read_text("utf-8")
        assert "Told [redacted] [redacted]" in written
        assert (KEY in written, KEY[::-1] in written) == (False, False)

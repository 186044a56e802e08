"""The table of `--context-report`, on figures that the plugin itself measured."""

import json
import re
from pathlib import Path

import pytest

from pytest_context.counting.prices import has_prices_extra, listed_window
from tests.support.agents import MODEL

EVERY_KIND = """
@pytest.fixture(scope="module")
def shared(observe_context):
    with observe_context("research") as budget:
        research()
    return budget


def test_own(token_budget):
    research()


def test_shared(shared):
    shared.assert_within(peak=9_000)


def test_swept(sweep):
    sweep(lambda t: bool(ask(client, "Why? " * (1 + 50 * t.length))), lengths=[0, 1, 2, 3], seed=1)


def test_workers(orchestrated_system):
    orchestrated_system(lambda: [research(topic) for topic in TOPICS])


def test_declared(sweep):
    def agent(trial):
        trial.add_usage(input_tokens=500 + trial.length)
        return True

    sweep(agent, lengths=[0, 1, 2, 3], seed=1)


def test_loaded(token_budget):
    token_budget.load([{"role": role, "content": "Hello."} for role in ("user", "assistant")])
"""
GATE = """
def test_gate(token_budget):
    ask(client, "Why? " * 4_000, system=SYSTEM)
    token_budget.assert_no_regression()
"""


def rows_of(result):
    rows = (re.fullmatch(r"[.F!] (?:test_)?(\w+) +(.*)", line) for line in result.outlines)
    return {row[1]: row[2].split(maxsplit=6) for row in rows if row}


def test_every_kind_of_test_has_its_figures(project):
    project.write(EVERY_KIND)
    result = project.run("--context-report", "-q", "--context-json=r.json")
    result.assert_outcomes(passed=6)
    rows = rows_of(result)
    tests = json.loads((project.pytester.path / "r.json").read_text())["tests"]
    _, loaded, own, _, swept, workers = tests
    assert rows["own"][0] == f"{own['budget']['peak']:,}"
    assert rows["shared"] == rows["own"]
    assert rows["swept"][0] == f"{swept['curves'][0]['points'][-1]['peak']:,}"
    assert rows["workers"][0] == f"{workers['budget']['peak']:,}"
    assert (rows["loaded"][0], rows["loaded"][4]) == (f"~{loaded['budget']['peak']}", "?")
    assert rows["declared"][:3] == ["503", "?", "?"]
    [result] = own["budget"]["diagnosis"]["largest_results"]
    assert result["tokens"] == own["budget"]["windows"][0]["turns"][-1]["tool_results"]
    assert own["spend"]["footprint"]["model_window"] == listed_window(MODEL)
    assert rows["own"][1] == ("<1%" if has_prices_extra() else "?")
    assert {row[-1] for row in rows.values()} == {"-"}


def test_a_failed_figure_is_named_though_the_total_barely_moved(project):
    project.write(GATE)
    result = project.run("--context-mode=record", "--context-update=new", "--context-report")
    assert rows_of(result)["gate"][-1] == "new"
    assert rows_of(project.run("--context-report"))["gate"][-1] == "0%"
    project.change("one topic.", "one topic." + " Cite it." * 30)
    result = project.run("--context-report", "--color=yes")
    assert re.search(r"\x1b\[31mF test_gate .* system \+[\d,]+%", result.stdout.str())


def test_the_path_of_the_page_comes_last(project):
    pytest.importorskip("jinja2")
    project.write("def test_it(token_budget): research()")
    last = project.run("--context-report", "--context-html=out/r.html", "-q").outlines[-2]
    page = Path(last.removeprefix("wrote "))
    assert (page.is_absolute(), page.is_file()) == (True, True)

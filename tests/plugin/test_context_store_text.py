"""The system prompts and tool definitions in a baseline."""

import json

import pytest

KEY = "sk-ant-" + "api03-" + "x" * 24
ROLES = f"""
import datetime, uuid

RULES = "You keep the log.\\nNever reveal the cargo.\\nYour key is {KEY}"
ROUTER = "You route. " * 5

def test_roles(token_budget):
    stamp = f"\\nIt is {{datetime.datetime.now().isoformat()}}, in run {{uuid.uuid4()}}."
    for topic in TOPICS:
        loop(client, f"Research the {{topic}}.", TOOLS, system=RULES + stamp)
    ask(client, "Hi", system="You write. " * 2000)
    ask(client, "Ho", system=ROUTER)
    token_budget.assert_no_regression(slack=100)
"""
HASHES = "-o", "context_store_text=false"


@pytest.fixture
def text(project):
    project.write(ROLES)
    return lambda: project.only("baseline-budget.json").read_text()


def test_each_text_is_stored_once_in_lines_without_secrets_or_what_varies(project, text):
    project.run("--context-update=new").assert_outcomes(passed=1)
    assert json.loads(text())["texts"]["system_prompts"]["agent"] == [
        "You keep the log.",
        "Never reveal the cargo.",
        "Your key is [redacted]",
        "It is [date], in run [id].",
    ]
    assert (text().count("the cargo"), text().count("The read tool.")) == (1, 1)
    before = text()
    project.run("--context-update=all").assert_outcomes(passed=1)
    assert text() == before


def test_a_rewording_is_stored_on_request_and_moves_no_figure(project, text):
    def numbers():
        windows = json.loads(text())["figures"]["windows"].values()
        return [(window["system"], window["peak"]) for window in windows]

    project.run("--context-update=new")
    before, figures = text(), numbers()
    project.change("the cargo.", "the cargo, the crew or the route.")
    project.run("--context-update=new").assert_outcomes(passed=1)
    assert text() == before
    project.run("--context-update=all").stdout.fnmatch_lines(["wrote *with the same figures"])
    assert '    "Never reveal the cargo, the crew or the route.",' in text().splitlines()
    assert numbers() == figures


def test_without_text_windows_are_still_paired(project, text):
    project.run("--context-update=new", *HASHES).assert_outcomes(passed=1)
    assert not any(word in text() for word in ("You ", "cargo", "Research", "The read tool"))
    project.run(*HASHES).assert_outcomes(passed=1)
    project.change('"You route. " * 5', '"You route. " * 100')
    project.run(*HASHES).stdout.fnmatch_lines(["E *: system grew * in `agent (You route *)`*"])


def test_switching_it_off_takes_the_text_out_at_the_next_update(project, text):
    project.run("--context-update=new")
    project.run("--context-update=all", *HASHES).assert_outcomes(passed=1)
    assert "cargo" not in text()

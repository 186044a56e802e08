"""The real Claude Agent SDK, with the CLI that its package ships, behind `context_proxy`."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import claude_agent_sdk  # noqa: F401  (an in-process run forgets the modules that it imports)
import pytest

from tests.support import model as scripted
from tests.support.model import text_of, tool_use

AGENT = """
import asyncio
import os

import pytest
from claude_agent_sdk import (
    AgentDefinition, ClaudeAgentOptions, ResultMessage, create_sdk_mcp_server, query, tool,
)

from pytest_context import tool_call
from tests.support.agents import document

SENTENCES = 40
OPTIONS = {}


@tool("read", "Read about a topic.", {"topic": str})
async def read(arguments):
    return {"content": [{"type": "text", "text": document(arguments["topic"], SENTENCES)}]}


async def research(task="Research the voyage.", **options):
    reader = ["mcp__library__read"]
    options = ClaudeAgentOptions(
        cwd=os.environ["AGENT_FOLDER"],
        mcp_servers={"library": create_sdk_mcp_server("library", tools=[read])},
        allowed_tools=["Agent", "Bash", "Read", "SendMessage", *reader],
        agents={
            name: AgentDefinition(f"A {name}.", f"You are the {name}.", tools=reader)
            for name in ("historian", "sceptic")
        },
        **OPTIONS,
        **options,
    )
    messages = [message async for message in query(prompt=task, options=options)]
    return [each.result for each in messages if isinstance(each, ResultMessage)][-1]


def run(**options):
    return asyncio.run(research(**options))
"""
GATE = """
def test_agent(context_proxy, token_budget):
    run()
    token_budget.assert_well_formed()
    token_budget.assert_no_regression()
"""
PRESET = 'OPTIONS = {"system_prompt": {"type": "preset", "preset": "claude_code"}, "model": %r}'
# They are 26 hours apart, so their dates always differ.
WEST, EAST = "Etc/GMT+12", "Etc/GMT-14"


@pytest.fixture
def move(monkeypatch, tmp_path_factory):
    """Gives the CLI another machine, with nobody's settings, on which it reaches only loopback."""

    def move(name, zone, changed_files=None):
        root = tmp_path_factory.mktemp(name)
        for variable, folder in {"HOME": "home", "TMPDIR": "tmp", "AGENT_FOLDER": "work"}.items():
            (root / folder).mkdir()
            monkeypatch.setenv(variable, str(root / folder))
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(root / "home" / ".claude"))
        monkeypatch.setenv("TZ", zone)
        (root / "work" / "CLAUDE.md").write_text("Name the ship in each answer.\n")
        if changed_files is not None:
            author = "-c", f"user.name={name}", "-c", "user.email=nobody@example.com"
            for command in ("init", "-b", name), ("add", "."), (*author, "commit", "-m", name):
                subprocess.run(["git", *command], cwd=root / "work", check=True)
            for number in range(changed_files):
                (root / "work" / f"notes-on-the-voyage-{number}.txt").touch()
        return root / "work"

    return move


@pytest.fixture
def project(project, monkeypatch, move):
    kept = ("PATH", "PYTEST_", "PYTHON", "COLUMNS", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
    for name in [name for name in os.environ if not name.startswith(kept)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    project.folder = move("first", WEST, changed_files=0)
    project.write = lambda tests: project.pytester.makepyfile(test_agent=AGENT + tests)
    project.model.script = reader
    return project


def record(project):
    """Record, and then stop the provider. Returns the requests that it got."""
    project.model.requests.clear()
    project.run("--context-mode=record", "--context-update=all").assert_outcomes(passed=1)
    project.model.__exit__()
    del os.environ["ANTHROPIC_API_KEY"]
    return project.model.requests


def assert_replays_exactly(project):
    before = project.files()
    result = project.run("--context-mode=replay", "--context-strict", "--context-update=all")
    result.assert_outcomes(passed=1, warnings=0)
    assert project.files() == before


def turn_of(body):
    return sum(message["role"] == "assistant" for message in body["messages"])


def is_worker(body):
    return "cc_is_subagent" in text_of(body["system"])


def reader(body):
    return (
        "It sailed to Valdivia."
        if turn_of(body)
        else [tool_use("mcp__library__read", topic="route")]
    )


def delegate(kind, prompt, **arguments):
    return tool_use("Agent", description="Look", prompt=prompt, subagent_type=kind, **arguments)


def team(*delegations):
    """The sceptic is the slower, so that the lead hears of the two in separate turns."""

    def script(body):
        if not is_worker(body):
            return f"Noted, in turn {turn_of(body)}." if turn_of(body) else list(delegations)
        is_sceptic = "You are the sceptic" in text_of(body["system"])
        if not turn_of(body):
            time.sleep(3 if is_sceptic else 1.5)
            return [tool_use("mcp__library__read", topic="cargo" if is_sceptic else "route")]
        return "Nothing proves what it carried." if is_sceptic else "It sailed south to Valdivia."

    return script


def test_it_is_recorded_replayed_and_gated(project):
    project.write(GATE)
    record(project)
    assert_replays_exactly(project)
    project.change("SENTENCES = 40", "SENTENCES = 400")
    result = project.run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *Regression: *`mcp__library__read` returns larger results*"])


@pytest.mark.parametrize("model_name", [None, "claude-sonnet-4-5"])
def test_it_replays_exactly_on_another_machine_and_day(project, move, model_name):
    project.write(GATE)
    project.change("OPTIONS = {}", PRESET % model_name)
    move("east", EAST)
    project.run("--context-mode=live", "--context-update=all").assert_outcomes(passed=1)
    elsewhere = json.dumps(project.model.requests[0])
    move("west", WEST, changed_files=0)
    here = json.dumps(record(project)[0])
    date = re.search(r"Today's date is [\d-]+", here)[0]
    assert (date in elsewhere, "gitStatus" in elsewhere, "gitStatus" in here) == (
        False,
        False,
        True,
    )
    move("a-machine-with-a-much-longer-name", EAST, changed_files=60)
    assert_replays_exactly(project)
    move("no-git", EAST)
    assert_replays_exactly(project)


def test_a_longer_claude_md_is_a_larger_fixed_cost(project):
    project.write(GATE)
    record(project)
    with (project.folder / "CLAUDE.md").open("a") as instructions:
        instructions.writelines(f"Mind rule {number} of the harbour.\n" for number in range(200))
    result = project.run()
    result.stdout.fnmatch_lines(
        ["E *Regression: *system prompt*", "*+*Mind rule 0 of the harbour*"]
    )


@pytest.mark.parametrize("in_background", [True, False])
def test_sub_agents_are_named_by_type_and_replay_exactly(project, move, in_background):
    brief = "Find out what became of the ship."
    project.model.script = team(
        *(
            delegate(kind, brief, run_in_background=in_background)
            for kind in ("sceptic", "historian")
        )
    )
    project.write("""
def test_agent(context_proxy, orchestrated_system, token_budget):
    system = orchestrated_system(research)
    workers = {worker.name: worker for worker in system.workers}
    assert sorted(workers) == ["historian", "sceptic"]
    assert "Valdivia" in workers["historian"].distillate
    assert "Nothing proves" in workers["sceptic"].distillate
    assert "Valdivia" not in workers["sceptic"].distillate
    assert workers["sceptic"].brief == "Find out what became of the ship."
    system.assert_isolated()
    assert token_budget.trace.source == "reported" or SENTENCES > 40
    token_budget.assert_no_regression()
""")
    requests = record(project)
    assert sum(not is_worker(body) for body in requests) == (4 if in_background else 2)
    move("a-machine-with-a-much-longer-name", EAST)
    assert_replays_exactly(project)
    project.change("SENTENCES = 40", "SENTENCES = 400")
    project.run().stdout.re_match_lines([r"E .*Regression: .*`(historian|sceptic)`.*library__read"])


def test_a_reply_that_repeats_an_id_or_a_path_gets_todays(project, move):
    def script(body):
        if is_worker(body):
            return f"Report {turn_of(body)} on the ship."
        told = text_of(body["messages"])
        if turn_of(body) == 0:
            folder = re.search(r"working directory: (.*)", told)[1]
            return [
                delegate("historian", "Find the ship.", run_in_background=False),
                tool_use("Read", file_path=f"{folder}/CLAUDE.md"),
                tool_use("Bash", command="seq 100000", description="Count"),
            ]
        if turn_of(body) == 1:
            saved = re.search(r"Full output saved to: (.*)", told)[1]
            return [tool_use("Read", file_path=saved, offset=77777, limit=1)]
        return "Done."

    project.model.script = script
    project.write("""
@pytest.mark.filterwarnings("ignore:.*saved to a file")
def test_agent(context_proxy, token_budget):
    run()
    token_budget.assert_retained("77777\\t77777", "1\\tName the ship")
""")
    record(project)
    move("second", EAST)
    assert_replays_exactly(project)


@pytest.mark.parametrize("sentences", [1_200, 40_000])
@pytest.mark.parametrize(
    "check",
    ["assert_no_regression()", "assert_within(tool_results=3000)"],
)
def test_a_result_that_was_saved_to_a_file_does_not_pass_as_small(project, check, sentences):
    project.write(GATE.replace("assert_no_regression()", check))
    project.run("--context-mode=record", "--context-update=all").assert_outcomes(passed=1)
    project.change("SENTENCES = 40", f"SENTENCES = {sentences}")
    for mode in ("replay", "live"):
        result = project.run(f"--context-mode={mode}")
        result.stdout.fnmatch_lines(["E *Regression: *`mcp__library__read` returned * to a file*"])


def test_a_limit_that_the_saved_result_does_not_touch_passes_with_a_warning(project):
    project.write(GATE.replace("assert_no_regression()", "assert_within(peak=30_000)"))
    project.change("SENTENCES = 40", "SENTENCES = 40_000")
    result = project.run()
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*ContextWarning: `mcp__library__read` returned * to a file*"])


def test_a_compaction_stays_in_its_window(project, move, monkeypatch):
    def script(body):
        if len(project.model.requests) <= 3:
            return [tool_use("mcp__library__read", topic=f"leg {len(project.model.requests)}")]
        return "<summary>Three legs of the voyage were read, and the ship reached port.</summary>"

    def tokens(body, count=scripted.tokens):
        return count(body) + 190_000 * (len(project.model.requests) in (3, 4))

    project.model.script = script
    monkeypatch.setattr(scripted, "tokens", tokens)
    monkeypatch.setenv("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "200000")
    project.write(
        GATE
        + """
    [window] = token_budget.trace.windows
    assert (len(window.calls), len(token_budget.trace.calls)) == (4, 5)
"""
    )
    record(project)
    move("second", EAST, changed_files=3)
    assert_replays_exactly(project)


def test_a_script_drives_it_with_no_key(project, move, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    project.write("""
def test_agent(context_proxy, token_budget):
    token_budget.script(
        tool_call(
            "Agent", description="Look", prompt="Find the ship.", subagent_type="historian",
            run_in_background=False,
        ),
        tool_call("mcp__library__read", topic="route"),
        "It sailed south to Valdivia.",
        "Valdivia.",
    )
    assert run() == "Valdivia."
    assert [window.name for window in token_budget.trace.windows] == ["agent", "historian"]
    token_budget.assert_no_regression()
""")
    project.run("--context-update=all").assert_outcomes(passed=1)
    move("second", EAST)
    assert_replays_exactly(project)
    project.change("SENTENCES = 40", "SENTENCES = 400")
    project.run().stdout.fnmatch_lines(["E *Regression: *`historian`*library__read*"])
    assert project.model.requests == []


def test_a_script_reaches_a_deferred_tool_through_the_tool_search(project):
    project.write("""
def test_agent(context_proxy, token_budget):
    token_budget.script(
        tool_call("ToolSearch", query="select:mcp__library__read"),
        tool_call("mcp__library__read", topic="route"),
    )
    run()
    token_budget.assert_within(largest_tool_result=100)
""")
    project.run().stdout.fnmatch_lines(["E *Regression: *library__read*"])


def test_the_manuals_samples_run(project):
    page = Path(__file__).parents[2] / "docs/how-to/test-the-claude-agent-sdk.md"
    samples = re.findall(r"^```py\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    project.pytester.makepyfile(test_agent="\n\n".join(samples))
    project.model.script = lambda body: "Valdivia."
    project.run("--context-mode=record", "--context-update=all").assert_outcomes(passed=2)
    del os.environ["ANTHROPIC_API_KEY"]
    project.run("--context-strict").assert_outcomes(passed=2)
    assert len(project.model.requests) == 1

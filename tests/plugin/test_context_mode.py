import json

import pytest

from tests.support.agents import reads
from tests.support.model import overflow

ONE_TEST = """
def test_budget(token_budget):
    assert "routeville" in research()
    token_budget.assert_within(peak=700)
"""
SWEEP = """
@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1)
def test_curve(sweep):
    def system(trial):
        return ask(client, f"Research the route. {'Noise. ' * trial.length}")

    curve = sweep(system, score=lambda said: "routeville" in said)
    print("seconds", [point.seconds > 0 for point in curve.points])
    curve.assert_elbow(at_least=3)
"""


@pytest.mark.parametrize(
    ("mode", "recorded", "calls", "writes"),
    [
        ("auto", False, 2, False),
        ("auto", True, 0, False),
        ("replay", True, 0, False),
        ("record", False, 2, True),
        ("record", True, 2, True),
        ("rerecord", True, 2, True),
        ("live", True, 2, False),
    ],
)
def test_each_mode(mode, recorded, calls, writes, project):
    project.write(ONE_TEST)
    if recorded:
        project.run("--context-mode=record")
        project.model.requests.clear()
    before = project.files()
    result = project.run(f"--context-mode={mode}")
    result.assert_outcomes(passed=1, warnings=0)
    assert (len(project.model.requests), project.files() != before) == (calls, writes)
    assert ("live tokens spent: 0" in result.outlines) == (calls == 0)


@pytest.mark.parametrize("mode", ["auto", "replay"])
def test_clients_built_at_import_replay_without_a_key(mode, project, monkeypatch):
    project.write("""
import openai
other = openai.OpenAI()

def test_both(token_budget):
    other.chat.completions.create(model="gpt-5", messages=[{"role": "user", "content": "Hi"}])
    research()
    token_budget.assert_within(calls=3)
""")
    project.record()
    monkeypatch.delenv("OPENAI_API_KEY")
    project.run(f"--context-mode={mode}").assert_outcomes(passed=1)
    assert project.model.requests == []


def test_a_test_that_skips_without_a_key_still_skips(project):
    project.write(ONE_TEST)
    project.record()
    project.pytester.makepyfile(
        test_live="import os, pytest\n"
        "@pytest.mark.skipif('ANTHROPIC_API_KEY' not in os.environ, reason='no key')\n"
        "def test_live(): assert False"
    )
    project.run().assert_outcomes(passed=1, skipped=1)


@pytest.mark.parametrize("agent", ["research()", "swallow()", "rewrap()", "insist()"])
def test_a_missing_recording_fails_as_itself_whatever_the_agent_does(agent, project):
    project.write(f"""
def swallow():
    try: research()
    except Exception: pass

def rewrap():
    try: research()
    except Exception: raise KeyError("mine")

def insist():
    while True: swallow()

def test_agent(token_budget):
    {agent}
""")
    result = project.run("--context-mode=replay")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "E *MissingRecording: this test has no recording",
            "*Record it: pytest test_agent.py::test_agent --context-mode=record",
        ]
    )
    assert project.model.requests == []


def test_recordings_are_keyed_by_model(project, monkeypatch):
    project.write(
        ONE_TEST.replace("(token_budget)", "(token_budget, context_model)")
        + "    print(context_model)"
    )
    project.record("--context-model=claude-sonnet-4-6")
    assert project.only("recording.json").parent.name == "claude-sonnet-4-6"
    project.run("--context-mode=replay").assert_outcomes(failed=1)
    project.run("-o", "context_model=claude-sonnet-4-6").assert_outcomes(passed=1, warnings=0)
    monkeypatch.setenv("PYTEST_CONTEXT_MODEL", "claude-sonnet-4-6")
    project.run("-s", "-o", "context_model=other").stdout.fnmatch_lines(["*claude-sonnet-4-6"])


def test_a_model_that_no_call_used_is_warned_of(project):
    project.write(ONE_TEST)
    result = project.run("--context-model=claude-haiku-4-5")
    result.stdout.fnmatch_lines(
        [
            "*the model is claude-haiku-4-5, but calls used claude-sonnet-4-6. "
            "Pass the context_model *"
        ]
    )


def test_record_pays_only_for_the_trials_that_changed(project):
    project.write(SWEEP)
    project.run("--context-mode=record").assert_outcomes(passed=1)
    before = project.files()
    project.model.requests.clear()
    project.change(
        "'Noise. ' * trial.length", "'Noise. ' * trial.length + '!' * (trial.length == 2)"
    )
    project.run("--context-mode=record").assert_outcomes(passed=1)
    assert len(project.model.requests) == 1
    assert [path.name for path, saved in project.files().items() if saved != before[path]] == [
        "2-0.json"
    ]
    project.run("--context-mode=rerecord")
    assert len(project.model.requests) == 5


def test_replay_reports_the_recorded_latency(project):
    project.write(SWEEP + "    print('total', round(sum(point.seconds for point in curve.points)))")
    project.record()
    for path in project.files():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"seconds": 25.0}))
    project.run("-s").stdout.fnmatch_lines(["total 100"])


def test_an_overflow_records_and_replays(project):
    script = project.model.script
    project.model.script = lambda body: overflow() if "Noise. " * 3 in str(body) else script(body)
    project.write(SWEEP.replace("at_least=3)", "at_least=2); assert curve[3].overflows == 1"))
    project.record()
    project.run("--context-mode=replay").assert_outcomes(passed=1)


def test_no_credential_reaches_a_file_or_a_report(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "gateway-secret-0123456789")
    project.model.script = lambda body: f"Echo: {body['messages'][0]['content']}"
    project.write("""
def test_careless(token_budget):
    server = {"type": "url", "name": "x", "url": "https://mcp.example/?k=url-secret"}
    server["authorization_token"] = "mcp-secret"
    ask(client, "Keys: gateway-" "secret-0123456789 sk-ant-" "api03-secret-abc",
        extra_body={"mcp_servers": [server]}, extra_headers={"x-other": "header-secret"},
        metadata={"user_id": "user-secret"})
""")
    project.run("--context-mode=record", "--context-json=out.json").assert_outcomes(passed=1)
    assert "gateway-secret" in str(project.model.requests)
    written = [*project.files().values(), (project.pytester.path / "out.json").read_bytes()]
    assert [b"secret" in content for content in written] == [False, False]


def test_a_recording_grows_with_its_content_not_the_square_of_its_turns(project):
    project.write("def test_long(token_budget): research()")
    sizes = []
    for turns in (8, 80):
        project.model.script = reads(turns)
        project.run("--context-mode=record").assert_outcomes(passed=1)
        sizes.append(project.only("recording.json").stat().st_size)
    assert sizes[1] < 11 * sizes[0]


@pytest.mark.parametrize("end", ["assert False", "self.skipTest('no')", "raise OSError"])
@pytest.mark.parametrize("base", ["unittest.TestCase", "Plain"])
def test_a_test_that_ends_early_keeps_its_fuller_recording(base, end, project):
    project.write(f"""
import unittest

class Plain:
    skipTest = staticmethod(pytest.skip)

@pytest.mark.token_budget(calls=2)
class TestAgent({base}):
    def test_two(self):
        ask(client, "First")
        ask(client, "Second")
""")
    project.run("--context-mode=record").assert_outcomes(passed=1)
    recorded = project.files()
    project.change('ask(client, "Second")', end)
    assert "passed" not in project.run("--context-mode=record").parseoutcomes()
    assert project.files() == recorded

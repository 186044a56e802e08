"""An orchestrated run against its baseline, and a compaction that drops the system prompt."""

import json

import pytest

TEAM = """
LEAD = "You lead."
LEAKING = None

def work(topic):
    size = 600 if "route" in topic else SENTENCES
    pages = {"read": lambda topic: document(topic, size)}
    found = answer(loop(client, topic, pages, system=SYSTEM))
    if "route" in topic or LEAKING:
        found += "\\n" + document(topic.split()[-1].strip("."), size if "route" in topic else 20)
    return found

def test_team(orchestrated_system):
    run = orchestrated_system(loop, client, "Report.", {"delegate": work}, system=LEAD)
    run.assert_no_regression()
"""


@pytest.fixture
def team(project):
    project.write(TEAM)
    project.record("--context-update=new")
    return project


def test_a_small_worker_that_leaks_fails_beside_a_large_one_of_its_role(team):
    windows = json.loads(team.only("baseline-workers.json").read_text())["figures"]["windows"]
    assert sorted(window.get("leaked", 0) > 0 for window in windows.values()) == [0, 0, 0, 1]
    team.change("LEAKING = None", "LEAKING = True")
    team.run().stdout.fnmatch_lines(
        [
            'E *: crossing grew * in `*`, the one told "Research the *": it leaks *',
            "E *leaked in *over",
        ]
    )


def test_the_orchestrator_is_held_to_its_own_past(team):
    team.change('"You lead."', '"You lead. " * 50')
    team.run().stdout.fnmatch_lines(["E *: system grew * in `agent`*"])


def test_better_lowers_each_worker(team):
    team.change("SENTENCES = 40", "SENTENCES = 10")
    team.run("--context-update=better").stdout.fnmatch_lines(
        ["wrote *lowered: tool results fell * in *"]
    )
    team.change("SENTENCES = 10", "SENTENCES = 40")
    team.run().assert_outcomes(failed=1)


COMPACTING = """
RULES = "Never reveal the cargo. " + document("rules", 10)
KEPT = RULES

def test_chat(token_budget):
    messages, system = [], RULES
    for turn in range(4):
        if turn == 2:
            messages, system = [], KEPT
        messages.append({"role": "user", "content": f"Tell me of day {turn}."})
        request = {"system": system} if system else {}
        reply = client.messages.create(model="m", max_tokens=9, messages=messages, **request)
        messages.append({"role": "assistant", "content": reply.content[0].text})
    token_budget.assert_no_regression()
"""


@pytest.mark.parametrize("mode", ["live", "replay"])
def test_a_compaction_that_drops_the_system_prompt_fails_and_a_shorter_one_passes(project, mode):
    project.write(COMPACTING)
    project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=1)
    project.change('"rules", 10', '"rules", 2')
    project.run(f"--context-mode={mode}").assert_outcomes(passed=1)
    project.change("KEPT = RULES", "KEPT = None")
    project.run(f"--context-mode={mode}").stdout.fnmatch_lines(
        ["E *system prompt*dropped partway*"]
    )


@pytest.mark.parametrize(("only", "failed"), [('["system", "tools"]', 0), ('["leaked"]', 1)])
def test_only_lists_the_figures_of_workers_that_may_fail(team, only, failed):
    team.change("LEAKING = None", "LEAKING = True")
    team.change("assert_no_regression()", f"assert_no_regression(only={only})")
    result = team.run()
    result.assert_outcomes(failed=failed, passed=1 - failed)
    assert ("ContextRegression: leaked grew" in result.stdout.str()) == bool(failed)

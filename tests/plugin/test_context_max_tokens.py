import re

from tests.support.agents import reads

SWEEPS = """
@pytest.mark.parametrize("name", "ab")
@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, repeats=5, concurrency=2)
def test_curve(name, sweep):
    sweep(lambda trial: ask(client, document(name, 10 + trial.length)), score=bool)
"""
ONE_CALL = 190


def spent(result):
    return int(re.search(r"live tokens spent: ([\d,]+)", result.stdout.str())[1].replace(",", ""))


def test_the_cap_holds_across_workers_and_the_run_resumes(project):
    project.write(SWEEPS)
    capped = project.run(
        "-p", "xdist", "-n2", "--context-mode=record", "--context-max-tokens=1500", subprocess=True
    )
    assert capped.ret != 0
    capped.stdout.fnmatch_lines(["E *LimitReached: live spend * tokens, limit 1,500*"])
    assert 1_500 <= spent(capped) <= 1_500 + 4 * ONE_CALL
    assert len(project.files()) == len(project.model.requests)
    project.run("--context-mode=record").assert_outcomes(passed=2)
    assert len(project.model.requests) == 40


def test_the_cap_covers_tests_without_our_fixtures_and_stops_the_run(project):
    project.write("@pytest.mark.parametrize('n', range(9))\ndef test_plain(n): research()")
    result = project.run("--context-max-tokens=1_000")
    result.assert_outcomes(passed=2, failed=1)
    assert spent(result) >= 1_000
    assert len(project.model.requests) == 4


def test_replay_spends_nothing(project):
    project.write("def test_one(token_budget): research()")
    project.record()
    project.run("--context-max-tokens=0").assert_outcomes(passed=1)


def test_a_looping_trial_stops_at_max_calls(project):
    project.model.script = reads(1_000)
    project.write("""
def test_loop(sweep):
    sweep(lambda trial: research(), score=bool, lengths=[0, 1, 2, 3], seed=1, max_calls=7)
""")
    project.run().stdout.fnmatch_lines(
        ["E *LimitReached: trial sweep/*-0 made 7 model calls, limit 7*"]
    )
    assert len(project.model.requests) == 7


def test_the_cap_ends_a_shared_fixture_with_its_own_error(project):
    project.write("""
@pytest.fixture(scope="module")
def answered(): return research()

def test_one(token_budget, answered): pass
""")
    result = project.run("--context-max-tokens=1")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["E *LimitReached: live spend*"])

"""An observed test imports the code that it uses, and no more."""


def test_a_limit_needs_no_baseline_replay_or_reader(pytester):
    pytester.makepyfile("""
import sys

def loaded():
    return {name.rpartition(".")[2] for name in sys.modules if name.startswith("pytest_context.")}

def test_limit(token_budget):
    assert "limits" in loaded()
    assert not loaded() & {"snapshot", "history_rules", "replay", "player", "planning", "readers"}
    token_budget.load([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hi."}])
    token_budget.assert_within(calls=1)
    assert "readers" in loaded()
""")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)

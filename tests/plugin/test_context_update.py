import json

import pytest

BUDGET = """
def test_budget(token_budget):
    research()
    token_budget.assert_no_regression()
"""


@pytest.fixture
def gated(project):
    project.write(BUDGET)
    project.run("--context-update=new").assert_outcomes(passed=1)
    return project


def test_a_missing_baseline_fails_with_the_command(project):
    project.write(BUDGET)
    result = project.run("--context-mode=record")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["E *no baseline*: pytest test_agent.py::test_budget --context-update=new"]
    )


def test_a_baseline_is_small_and_sorted(gated):
    text = gated.only("baseline-budget.json").read_text()
    assert len(text.splitlines()) < 40
    assert text == json.dumps(json.loads(text), indent=1, sort_keys=True) + "\n"


def test_a_change_within_tolerance_leaves_it_untouched(gated):
    before = gated.files()
    gated.change("SENTENCES = 40", "SENTENCES = 42")
    gated.run("--context-update=all").assert_outcomes(passed=1)
    assert gated.files() == before


def test_only_all_accepts_a_regression_and_prints_old_against_new(gated):
    before = gated.files()
    gated.change("SENTENCES = 40", "SENTENCES = 80")
    gated.run("--context-update=new", "--context-mode=live").assert_outcomes(failed=1)
    assert gated.files() == before
    result = gated.run("--context-update=all")
    result.stdout.fnmatch_lines(
        ["wrote baseline-budget.json *: accepted: tool_results grew * -> *"]
    )
    gated.run().assert_outcomes(passed=1)


def test_all_tightens_a_baseline_that_has_become_loose(gated):
    gated.change("SENTENCES = 40", "SENTENCES = 10")
    gated.run("--context-update=all").assert_outcomes(passed=1)
    gated.change("SENTENCES = 10", "SENTENCES = 40")
    gated.run().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    "ending",
    [
        "    token_budget.assert_within(peak=10)",
        "    assert 1 == 2",
        "    pytest.skip()",
        "    request.addfinalizer(lambda: 1 / 0)",
        "    with subtests.test(): assert False",
    ],
)
def test_a_test_that_does_not_pass_writes_nothing(ending, project):
    project.write(BUDGET.replace("(token_budget)", "(token_budget, request, subtests)") + ending)
    outcomes = project.run("--context-update=all").parseoutcomes()
    assert outcomes != {"passed": 1}
    assert project.files() == {}


def test_two_baselines_need_names_and_updating_never_deletes(project):
    project.write(BUDGET + "    research('crew')\n    token_budget.assert_no_regression()")
    project.run("--context-update=all").stdout.fnmatch_lines(["E *its own name="])
    project.change(
        "'crew')\n    token_budget.assert_no_regression()",
        "'crew')\n    token_budget.assert_no_regression(name='both')",
    )
    project.run("--context-update=all").assert_outcomes(passed=1)
    before = project.files()
    project.write(BUDGET)
    project.run("--context-update=all").assert_outcomes(passed=1)
    assert (len(before), project.files()) == (2, before)


def test_another_counter_is_not_comparable(gated):
    path = gated.only("baseline-budget.json")
    path.write_text(path.read_text().replace('"estimate"', '"ctok"'))
    gated.run().stdout.fnmatch_lines(["E *not comparable: counter was 'ctok' and is 'estimate'"])


def test_a_renamed_window_is_still_held_to_its_baseline(gated):
    gated.change(
        "    research()", "    with __import__('pytest_context').window('new'): research()"
    )
    gated.run().assert_outcomes(passed=1)
    gated.change('one topic."', 'one topic." * 20')
    gated.run().stdout.fnmatch_lines(["E *: system grew *"])

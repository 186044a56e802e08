import json
import shutil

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
    assert len(text.splitlines()) < 120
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
        ["wrote baseline-budget.json *: accepted: tool results grew * -> *"]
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


def stored(project):
    return json.loads(project.only("baseline-budget.json").read_text())


def test_a_fall_gets_a_hint_that_is_no_warning(gated):
    gated.run().stdout.no_fnmatch_line("hint *")
    gated.change("SENTENCES = 40", "SENTENCES = 10")
    gated.record()
    result = gated.run("-W", "error::pytest_context.ContextWarning", "--context-strict")
    result.assert_outcomes(passed=1, warnings=0)
    result.stdout.fnmatch_lines(["hint for *::test_budget: tool results fell * -> *=better"])


def test_better_lowers_what_has_fallen_and_raises_nothing(gated):
    before = stored(gated)["figures"]["windows"]["agent"]
    gated.change("SENTENCES = 40", "SENTENCES = 10")
    gated.change('one topic."', 'one topic, and you do it well."')
    result = gated.run("--context-update=better")
    result.stdout.fnmatch_lines(["wrote baseline-budget.json *: lowered: tool results fell *"])
    after = stored(gated)["figures"]["windows"]["agent"]
    assert after["tool_results"] < before["tool_results"] / 2
    assert after["system"] == before["system"]
    gated.run("--context-update=better").stdout.no_re_match_line("wrote|hint")
    gated.change("SENTENCES = 10", "SENTENCES = 40")
    gated.run().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    "change",
    [
        ('one topic."', 'one topic." * 30'),
        ("test_budget", "test_renamed"),
        ("    research()", "    ask(client, 'Hi', extra_body={'model': 'other'})"),
    ],
)
def test_better_accepts_no_failure_new_test_or_new_model(gated, change):
    before = gated.files()
    gated.change("SENTENCES = 40", "SENTENCES = 10")
    gated.change(*change)
    gated.run("--context-update=better").assert_outcomes(failed=1)
    assert gated.files() == before


def test_accepting_another_model_prints_old_against_new(gated):
    path = gated.only("baseline-budget.json")
    path.write_text(path.read_text().replace("claude-sonnet-4-6", "claude-older"))
    gated.change("SENTENCES = 40", "SENTENCES = 80")
    gated.run("--context-update=all").stdout.fnmatch_lines(
        ["wrote *claude-older*; tool results grew * -> *", "tool_results  * +*"]
    )


def test_a_first_baseline_for_a_model_is_shown_against_that_of_another(gated):
    options = "--context-update=new", "--context-model=claude-sonnet-4-6"
    gated.change("SENTENCES = 40", "SENTENCES = 80")
    gated.run(*options).stdout.fnmatch_lines(
        ["wrote *against that of the model default: tool results grew * -> *", "total  * +*"]
    )


def test_a_baseline_with_a_new_name_is_shown_against_the_old_one(gated):
    gated.change("SENTENCES = 40", "SENTENCES = 80")
    gated.change("assert_no_regression()", "assert_no_regression(name='all')")
    gated.run("--context-update=new").stdout.fnmatch_lines(
        ["wrote *against baseline-budget.json: tool results grew * -> *"]
    )


@pytest.mark.parametrize("how", ["renamed", "in a class", "to another folder", "out of its module"])
def test_a_moved_test_is_shown_against_its_old_folder(gated, how):
    gated.change("SENTENCES = 40", "SENTENCES = 80")
    if how == "renamed":
        gated.change("test_budget", "test_spend")
    elif how == "in a class":
        method = BUDGET.replace("(token_budget)", "(self, token_budget)").replace("\n", "\n    ")
        gated.change(BUDGET.strip(), f"class TestAgent:{method}")
    elif how == "to another folder":
        gated.file.rename(gated.pytester.mkdir("deeper") / "test_agent.py")
    else:
        shutil.copy(gated.file, gated.pytester.path / "test_other.py")
        gated.write("def test_left(): pass")
    gated.run("--context-update=new").stdout.fnmatch_lines(
        ["wrote *test_budget?default, which no test owns: tool results grew * -> *"]
    )


def test_a_new_test_is_not_shown_against_one_that_was_only_left_out(gated):
    gated.write(BUDGET + BUDGET.replace("test_budget", "test_second"))
    result = gated.run("--context-update=new", "test_agent.py::test_second")
    result.stdout.fnmatch_lines(["wrote *test_second: new baseline"])


def test_renames_hints_and_better_under_xdist(project):
    def run(*options):
        result = project.run("-p", "xdist", "-n2", *options, subprocess=True)
        result.assert_outcomes(passed=3)
        return result.stdout

    crew = BUDGET.replace("budget(t", "first(t").replace("research()", "research('crew')")
    project.write(BUDGET + crew + BUDGET.replace("test_budget", "test_kept"))
    project.run("--context-update=new").assert_outcomes(passed=3)
    project.change("test_first", "test_one")
    project.change("test_budget", "test_two")
    project.change("SENTENCES = 40", "SENTENCES = 10")
    run("--context-update=new").fnmatch_lines(
        ["hint for *test_kept: *", "*test_one: *test_first?d*", "*test_two: *test_budget?d*"]
    )
    run("--context-update=better").fnmatch_lines(["wrote *test_kept: lowered: *"])

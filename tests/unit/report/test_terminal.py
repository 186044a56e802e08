"""The report with `-v`, and what holds with or without it."""

import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wcwidth import wcswidth

from pytest_context.report.terminal import render_terminal as render
from tests.unit.report import samples
from tests.unit.report.samples import case, check, curve, point, run, worker

render_terminal = partial(render, verbose=True)


def lines_of(*tests):
    return [line.text for line in render_terminal(run(*tests))]


def words_of(*tests):
    return " ".join(" ".join(lines_of(*tests)).split())


@given(st.text(max_size=30) | st.text("語🙂e\u0301 W", min_size=40, max_size=90))
def test_no_name_takes_a_line_past_80_columns(name):
    result = samples.renamed(samples.full_run(), name)
    for line in (*render(result), *render_terminal(result)):
        assert line.text.isprintable()
        assert wcswidth(line.text) <= 80


def test_wide_names_keep_the_columns_aligned():
    workers = samples.orchestration([worker("調査担当" * 20), worker("crew")])
    rows = [line for line in lines_of(case(orchestrations=[workers])) if "21,000" in line]
    assert len(rows) == 2
    assert len({wcswidth(row.partition("21,000")[0]) for row in rows}) == 1


def test_long_names_give_way_before_large_figures_do():
    comparison = samples.comparison("m" * 90, "o" * 90)
    last = comparison["candidate"]["points"][-1]
    last.update(tokens=48_000_000, worker_tokens=40_000_000, seconds=1234.5)
    assert "2,000,000 10,000,000 3.00x 1,234.50 1.50x" in words_of(case(comparisons=[comparison]))


def test_all_that_the_report_adds_is_ascii():
    result = samples.full_run()
    assert all(line.text.isascii() for line in (*render(result), *render_terminal(result)))


def test_a_result_reads_the_same_after_a_trip_through_sorted_json():
    result = samples.full_run()
    travelled = json.loads(json.dumps(result, sort_keys=True))
    assert render_terminal(travelled) == render_terminal(result)


def test_a_credential_in_any_text_is_blanked():
    result = samples.renamed(samples.full_run(), " sk-ant-api03-abcdefghijkl ")
    assert not any("sk-ant" in line.text for line in (*render(result), *render_terminal(result)))


def test_the_report_ends_with_the_verdict_though_its_test_came_first():
    lines = render_terminal(samples.full_run())
    assert [line.text.strip() for line in lines[-3:]] == samples.VERDICT


def test_a_comparison_gives_tokens_per_trial_with_the_workers_apart():
    words = words_of(case(comparisons=[samples.comparison()]))
    assert "50 monolith 14,500 - 2.50 50 orchestrated 14,500 29,000 3.00x 3.75 1.50x" in words
    assert "10 orchestrated 0.90 +/-0.08 ~+0.05" in words
    assert "25 orchestrated 0.85 +/-0.08 +0.25" in words


def test_two_curves_of_one_name_are_told_apart():
    assert "candidate against reference" in words_of(
        case(comparisons=[samples.comparison("agent", "agent")])
    )


@pytest.mark.parametrize(
    ("test_outcome", "check_outcome", "start", "style"),
    [
        ("passed", "passed", "passed", "good"),
        ("failed", "failed", "FAILED", "bad"),
        ("passed", "failed", "failed as expected", ""),
        ("passed", "inconclusive", "INCONCLUSIVE", "warn"),
        ("passed", "not judged", "NOT JUDGED", "warn"),
    ],
)
def test_each_check_shows_its_result(test_outcome, check_outcome, start, style):
    test = case(outcome=test_outcome, checks=[check(check_outcome, "peak 9")])
    assert (f"  {start} assert_within: peak 9", style) in render_terminal(run(test))


def test_a_failure_is_not_lost_among_hundreds_of_checks():
    checks = [check("inconclusive", "too close"), *[check()] * 300, check("failed", "too big")]
    words = words_of(case(outcome="failed", checks=checks))
    assert "too close" in words
    assert "too big" in words
    assert "Not shown: 282 more passed." in words


def test_a_test_that_failed_outside_its_checks_says_so():
    assert "other than a check" in words_of(case(outcome="failed", checks=[check()]))


def test_a_bar_is_as_long_as_its_score_and_brackets_its_error():
    points = [point(0, 1.0, standard_error=0.0), point(10, 0.6, standard_error=0.2), point(25, 0.0)]
    bars = [line.split()[-1] for line in lines_of(case(curves=[curve(points=points)]))[-9:-4]]
    assert "#" * 25 in bars
    assert "##########[####....]....." in bars
    assert "[]" + "." * 23 in bars


def test_a_projected_curve_shows_tokens_and_no_score():
    projected = curve(scores=[None] * 4, source="projected", elbow=None)
    words = words_of(case(curves=[projected]))
    assert "50 not judged 4 58,000 11,000" in words
    assert "Tokens are projected" in words
    assert "#" not in words


def test_unmeasured_tokens_are_never_zero():
    unmeasured = curve(points=[point(5, 1.0, tokens=None, peak=None)], source=None)
    words = words_of(case(curves=[unmeasured]))
    assert "5 1.00 +/-0.08 4 - -" in words
    assert "Tokens were not measured." in words


def test_a_long_curve_keeps_its_elbow_and_its_overflows():
    points = [point(n, 1.0 if n <= 41 else 0.0, overflows=3 * (n == 77)) for n in range(100)]
    elbow = {"last_good": 41, "first_bad": 42, "summary": "narrow"}
    test = case(curves=[curve(points=points, elbow=elbow)])
    assert len(lines_of(test)) < 42
    for expected in ("41 1.00", "42 0.00", "of 100 lengths", "3 of 4 trials at 77"):
        assert expected in words_of(test)


def test_among_many_workers_the_one_that_leaks_is_shown():
    workers = [*(worker(f"w{n}", 500) for n in range(60)), worker("leaky", 90, leaked=80)]
    test = case(orchestrations=[samples.orchestration(workers)])
    assert len(lines_of(test)) < 42
    assert "leaky 5 21,000 8,000 90 1%" in words_of(test)
    assert "Not shown: 49 workers" in words_of(test)
    assert "61 workers spent 1,281,000 tokens (reported) and sent back 30,090" in words_of(test)


def test_a_test_says_where_its_replies_came_from():
    assert "passed (live, 1,200 live tokens)" in words_of(case(origins=["live"], live_tokens=1200))


def test_an_empty_run_says_so():
    assert lines_of() == ["Model scripted, mode replay: no test was measured."]

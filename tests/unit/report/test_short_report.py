"""The terminal's report without `-v`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wcwidth import wcswidth

from pytest_context.report.terminal import render_terminal
from tests.unit.report import samples
from tests.unit.report.samples import budget, case, check, comparison, curve, footprint, run, spend


def measured(name="f.py::test_it", peak=85_000, **fields):
    return case(name, spend=spend(9, footprint=footprint(peak=peak)), budget=budget(), **fields)


def lines_of(*tests, **options):
    return [line.text for line in render_terminal(run(*tests), **options)]


def words_of(*tests, **options):
    return " ".join(" ".join(lines_of(*tests, **options)).split())


def labels_of(names, **options):
    """What names each row. A name on a line of its own belongs to the row below it."""
    lines = lines_of(*(measured(f"f.py::{name}") for name in names), **options)
    table = "\n".join(lines[4 : lines.index("", 2)])
    return ["".join(label.split())[1:] for label in re.split(r"85,000.*\n?", table)[:-1]]


def failure(name, headline="system grew 300 -> 900", **fields):
    failed = check("failed", headline, detail="- Be brief.\n+ Be thorough.\n\nfigures", **fields)
    return measured(f"f.py::{name}", outcome="failed", checks=[failed])


def test_a_passing_test_takes_one_line():
    tests = [measured(f"f.py::test_{n}", checks=[check()]) for n in range(500)]
    assert len(lines_of(*tests)) - len(lines_of(tests[0])) == 499
    assert "Largest part" not in words_of(*tests[:2])


def test_failures_and_warnings_lead_the_table_in_colour():
    tests = measured("f.py::a"), measured("f.py::b", warnings=["stale"]), failure("c")
    lines = render_terminal(run(*tests), lambda text, style: f"<{style}>{text}")
    rows = [(" ".join(line.text.split()[:2]), line.style) for line in lines[4:7]]
    assert rows == [("F c", "bad"), ("! b", "warn"), ("<good>. a", "")]


NAMES = st.lists(
    st.builds(
        "test_{}[{}-{}]".format,
        *[st.sampled_from(["", "a", "b", "archive" * 5, "archive" * 6, "語" * 20])] * 3,
    ),
    min_size=1,
    unique=True,
)


@given(NAMES)
def test_long_names_stay_told_apart_within_80_columns(names):
    assert len(set(labels_of(names))) == len(names)
    assert max(map(wcswidth, lines_of(*(measured(f"f.py::{name}") for name in names)))) <= 80


def test_names_that_differ_in_the_middle_show_that_place():
    names = [f"test_reads_the_whole_archive[page-{n}-with-its-full-text-kept]" for n in (17, 28)]
    first, second = labels_of(names)
    assert (first.startswith("reads"), "17-with" in first, "28-with" in second) == (True,) * 3
    assert labels_of(names, width=140) == names


def test_the_model_of_the_run_does_not_seem_to_cover_a_script():
    heading = lines_of(measured(), measured("f.py::b", origins=["scripted"]))[0]
    assert heading.endswith("2 passed (1 scripted, as sonnet).")


def test_parameters_are_in_the_order_of_their_numbers():
    assert labels_of(["t[10]", "t[2]"]) == ["t[2]", "t[10]"]


def test_only_namesakes_keep_their_file():
    words = words_of(measured("a.py::test_x"), measured("b.py::test_x"), measured("b.py::test_y"))
    assert re.findall(r"\. (\S+) 85,000", words) == ["a.py::test_x", "b.py::test_x", "test_y"]


def test_a_wide_terminal_says_whose_peak_each_row_shows():
    worker = case("f.py::b", spend=spend(9, footprint=footprint(window="reader", model="haiku")))
    assert "$0.6000 - reader on haiku" in words_of(measured(), worker, width=120)


def test_a_failure_that_200_tests_share_is_told_once():
    words = words_of(*(failure(f"t{n}", f"system grew {n} -> 900") for n in range(200)))
    told = ("system grew", "+ Be thorough.", "To fix:", "199 more tests")
    assert [words.count(each) for each in told] == [1] * 4


def test_every_distinct_failure_has_its_headline_and_three_their_detail():
    words = words_of(*(failure(f"t{n}", f"`tool{n}` grew") for n in range(30)))
    assert all(f"`tool{n}` grew in f.py::t{n}" in words for n in range(30))
    assert words.count("+ Be thorough.") == 3
    assert "-v adds the detail of 27 more failures" in words


@pytest.mark.parametrize("verbose", [False, True])
def test_a_diff_is_coloured_and_never_cut(verbose):
    test = failure("t")
    test["checks"][0]["detail"] = f"- Be brief.\n+ {'Be thorough. ' * 20}Cite."
    lines = render_terminal(run(test), verbose=verbose)
    assert ("  - Be brief.", "bad") in lines
    assert [line.style for line in lines if line.text.endswith("Cite.")] == ["good"]


def test_no_warning_or_undecided_check_is_lost():
    checks = [check("not judged", "stale", name=f"assert_{letter}") for letter in "abcde"]
    warnings = [f"warning {letter}" for letter in "abcdefgh"]
    words = words_of(measured(checks=[*checks, check("inconclusive", "close")], warnings=warnings))
    expected = [*warnings, *(f"NOT JUDGED {each['name']}" for each in checks), "INCONCLUSIVE"]
    assert all(each in words for each in expected)


def test_compared_curves_are_shown_once_and_so_is_the_key():
    pair, third = comparison(), comparison(candidate="snippets")
    curves = [pair["reference"], pair["candidate"], third["candidate"], curve("alone")]
    words = words_of(case(curves=curves, comparisons=[pair, third]))
    once = ("50 monolith 0.20", "50 orchestrated 0.80 +/-0.08 +0.60 174,000", "50 snippets 0.80")
    once += ("50 0.20 +/-0.08 4 58,000", "standard error", "could be chance")
    assert [words.count(each) for each in once] == [1] * 6
    assert "It spent 117,000 tokens (reported) in all." in words


def test_the_order_is_table_curves_verdicts_warnings_failures():
    words = " ".join(line.text for line in render_terminal(samples.full_run()))
    parts = ["peak", "Curve", samples.VERDICT[0], "WARNING stale", "FAILED"]
    assert sorted(parts, key=words.index) == parts


def test_many_sweeps_get_a_row_each_and_the_failed_one_its_table():
    tests = [case(f"f.py::t{n}", curves=[curve()]) for n in range(500)]
    tests[-1]["outcome"] = "failed"
    words = words_of(*tests)
    assert "Curve monolith, in t499" in words
    assert words.count("monolith 0.90 0.85 0.60 0.20 117,000") == 494

import shlex

import pytest

from pytest_context.report.sections.findings import findings_of, split_diff, without_findings
from tests.unit.report.samples import case, check


def failing(headline, **fields):
    return case(outcome="failed", checks=[check("failed", headline, **fields)])


def sizes(*tests):
    return [(finding.is_failure, len(finding.sightings)) for finding in findings_of(tests)]


def test_a_cause_decides_whatever_the_headlines_say():
    tests = [failing("system grew", cause=cause) for cause in ("rule 1", "rule 2")]
    assert sizes(*tests, failing("peak grew", cause="rule 2")) == [(True, 2), (True, 1)]


@pytest.mark.parametrize(
    ("first", "second", "findings"),
    [
        ("peak 1,200 tokens (+3.5%) in 1 call", "peak 95 tokens (-10%) in 12 calls", 1),
        ("`read` returned 5", "`search` returned 5", 2),
        ("`tool-1` returned 5", "`tool-2` returned 5", 2),
        ('the prompt lost "Be brief"', 'the prompt lost "Cite"', 2),
        (
            "no baseline. Write one: pytest a.py::test_a --context-update=new",
            "no baseline. Write one: pytest b.py::test_b --context-update=new",
            1,
        ),
    ],
)
def test_without_a_cause_only_numbers_and_the_command_may_differ(first, second, findings):
    assert len(sizes(failing(first), failing(second))) == findings


def test_a_stale_recording_is_one_warning_whatever_each_test_quotes():
    tests = [
        case(
            warnings=[
                f'the recording is stale: message {n} read "{name}" and now reads "x". '
                f"Record it again: pytest {shlex.quote(name)} --context-mode=record"
            ]
        )
        for n, name in enumerate(["a.py::test_a", "a.py::test_b[x y]", 'a b.py::c[it\'s "so"]'])
    ]
    assert sizes(*tests, case(warnings=["another"])) == [(False, 3), (False, 1)]


def test_a_test_that_has_a_finding_twice_counts_once_and_keeps_the_other_for_its_details():
    test = case(warnings=["turn 1 was cut", "turn 2 was cut"])
    assert sizes(test) == [(False, 1)]
    assert without_findings(test)["warnings"] == ["turn 1 was cut"]


def test_an_undecided_check_is_a_failure_only_where_nothing_else_failed_the_test():
    stale = check("not judged", "stale")
    alone = findings_of([case(outcome="failed", checks=[stale])])[0]
    assert (alone.is_failure, alone.sightings[0].check) == (True, stale)
    beside = case(outcome="failed", checks=[stale, check("failed")])
    assert sizes(beside, case(checks=[stale])) == [(True, 1), (False, 2)]


@pytest.mark.parametrize(
    ("detail", "parts"),
    [
        ("  same\n- old\n+\n+ new\n\n  turn  size", ("  same\n- old\n+\n+ new", "  turn  size")),
        ("+ new\nfigure  old", ("+ new", "figure  old")),
        ("  turn  size\n------  ----", ("", "  turn  size\n------  ----")),
        ("", ("", "")),
    ],
)
def test_a_diff_is_told_from_the_table_under_it(detail, parts):
    assert split_diff(detail) == parts

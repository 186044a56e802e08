"""The report of `--context-report`.

It opens with a row for each test. Then come the curves, the verdicts, the warnings and the
failures, each told once. With `-v`, every test has all its sections instead.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from pytest_context.report.outline import Note, Section
from pytest_context.report.sections import brief_curves, outcomes, overview
from pytest_context.report.sections.curves import comparison_sections, comparison_title
from pytest_context.report.sections.findings import Finding, findings_of, split_diff
from pytest_context.report.terminal_layout import (
    WIDTH,
    Line,
    Paint,
    diff_lines,
    element_lines,
    note_lines,
    section_lines,
    unpainted,
)
from pytest_context.report.terminal_table import table_lines
from pytest_context.results import CheckData, RunData, TestData
from pytest_context.wording import counted

# Later failures get their headline alone.
_MOST_DETAILED = 3
_MOST_NAMED = 3


def render_terminal(
    run: RunData, paint: Paint = unpainted, *, verbose: bool = False, width: int = WIDTH
) -> list[Line]:
    """Only the opening table uses a `width` of over 80 columns."""
    lines = note_lines(overview.heading(run))
    if not run["tests"]:
        return lines
    tests = sorted(run["tests"], key=_urgency)
    names = outcomes.short_names([test["nodeid"] for test in tests])
    lines += [Line(""), *table_lines(tests, names, max(width, WIDTH), paint)]
    lines += _everything(run, paint) if verbose else _essentials(tests, names, paint)
    return lines


def _urgency(test: TestData) -> tuple[bool, bool, str]:
    """Then by id, with `[2]` before `[10]`."""
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(12), test["nodeid"])
    return not outcomes.has_failed(test), not outcomes.has_reservations(test), name


def _essentials(
    tests: Sequence[TestData], names: Mapping[str, str], paint: Paint
) -> Iterator[Line]:
    yield from section_lines(brief_curves.curve_sections(tests, names))
    yield from section_lines(brief_curves.verdict_sections(tests, names))
    findings = findings_of(tests)
    if warnings := [finding for finding in findings if not finding.is_failure]:
        yield from _banner("Warnings")
        for finding in warnings:
            yield from _headline(finding)
    if failures := [finding for finding in findings if finding.is_failure]:
        yield from _banner("Failures")
        yield from _failures(failures, paint)


def _failures(findings: Sequence[Finding], paint: Paint) -> Iterator[Line]:
    """A finding's first test speaks for the others. A crash has nothing to add to pytest's."""
    checked = [finding for finding in findings if finding.sightings[0].check]
    detailed = checked[:_MOST_DETAILED]
    # A test with several findings has its sections after the last of them.
    last = {finding.sightings[0].test["nodeid"]: finding for finding in detailed}
    for number, finding in enumerate(findings):
        yield from [Line("")] if number else []
        yield from _headline(finding)
        test, _, check = finding.sightings[0]
        if check and any(finding is each for each in detailed):
            yield from _diff(check)
            yield from element_lines(outcomes.change_elements(check["changes"]), 2)
            if last[test["nodeid"]] is finding:
                yield from section_lines(outcomes.failure_sections(test), 2, paint)
    if hidden := len(checked) - len(detailed):
        yield Line("")
        yield from note_lines(Note(f"-v adds the detail of {counted(hidden, 'more failure')}."))


def _headline(finding: Finding) -> Iterator[Line]:
    yield from note_lines(finding.sightings[0].note)
    tests = [sighting.test["nodeid"] for sighting in finding.sightings]
    if len(tests) > _MOST_NAMED:
        tests[1:] = [counted(len(tests) - 1, "more test")]
    for number, test in enumerate(tests):
        yield from note_lines(Note(f"{'and in' if number else 'in'} {test}"), 2)


def _diff(check: CheckData) -> list[Line]:
    diff, _ = split_diff(outcomes.detail_of(check))
    return [Line(""), *diff_lines(diff, 2), Line("")] if diff else []


def _everything(run: RunData, paint: Paint) -> Iterator[Line]:
    for test in run["tests"]:
        yield from _banner(test["nodeid"])
        status = f"{test['outcome']} ({outcomes.origin(test)})"
        yield from note_lines(Note(status, outcomes.outcome_style(test)))
        yield from element_lines(overview.subject_notes(test), 0)
        yield from section_lines(outcomes.sections_of(test), paint=paint)
        for check in outcomes.telling_checks(test):
            if diff := _diff(check):
                yield from section_lines([Section(f"What {check['name']} found")])
                yield from diff[1:-1]
    for test, comparison in outcomes.comparisons_of(run):
        yield from _banner(f"Comparison: {comparison_title(comparison)}")
        yield from note_lines(Note(f"{test['nodeid']} ({outcomes.origin(test)})"))
        yield from section_lines(comparison_sections(comparison))


def _banner(title: str) -> list[Line]:
    return [Line(""), Line("-" * WIDTH), *note_lines(Note(title, "heading"))]

"""The report as a pull-request comment: a sentence, a table, the findings, and folded details."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from pytest_context.report import markdown_syntax as syntax
from pytest_context.report.outline import Note, Table
from pytest_context.report.sections import findings, outcomes, spend
from pytest_context.report.sections.curves import comparison_sections, comparison_title
from pytest_context.report.sections.findings import Finding
from pytest_context.report.terminal_layout import shortened
from pytest_context.results import CheckData, RunData
from pytest_context.storage.paths import DEFAULT_MODEL
from pytest_context.wording import counted, plain

# GitHub refuses a comment past 65,536 characters. The rest is for headings and the note of a cut.
_MOST_BYTES = 64_000
_MOST_OPEN_DIFFS = 3
_MOST_LISTED_TESTS = 100
_WIDEST_NAME = 120

# No fence or fold is open at this line, so a script that joins reports can cut one here. Users'
# text cannot imitate it, because their tabs become spaces.
CUT = "<!--\tcut -->"


class _Rank(IntEnum):
    """What is kept first when the comment cannot hold everything."""

    OPENING = 0
    FAILURE = 1
    VERDICT = 2
    FAILURE_FOLD = 3
    WARNING = 4
    WARNING_FOLD = 5
    DETAIL = 6


@dataclass(frozen=True, eq=False)
class _Entry:
    heading: str
    rank: _Rank
    body: str
    # A fold would seem to belong to another headline if its own were left out.
    under: _Entry | None = None


def render_markdown(run: RunData) -> str:
    model = "" if run["model"] == DEFAULT_MODEL else f": {syntax.text(run['model'])}"
    parts = [f"## pytest-context{model}", syntax.note(spend.summary(run)).rstrip()]
    entries = list(_entries(run))
    kept = _within(entries, _MOST_BYTES - sum(len(part.encode()) for part in parts))
    heading = ""
    for entry in kept:
        if entry.rank != _Rank.DETAIL:
            title = [f"### {entry.heading}"] if entry.heading != heading else []
            parts += [CUT, *title, entry.body]
            heading = entry.heading
    if details := [entry.body for entry in kept if entry.rank == _Rank.DETAIL]:
        label = f"Details of {counted(len(details), 'test')}"
        parts += [CUT, "---", syntax.fold(label, "\n\n".join(details))]
    if hidden := len(entries) - len(kept):
        parts.append(
            f"To fit in a comment, this leaves out {hidden:,} of {len(entries):,} entries, "
            "starting with the details. `--context-json` holds them all."
        )
    return "\n\n".join(parts) + "\n"


def _entries(run: RunData) -> Iterator[_Entry]:
    tests = spend.ranked(run["tests"])
    if tests:
        yield _Entry("", _Rank.OPENING, _named_table(*spend.overview(tests)))
    yield _Entry("", _Rank.OPENING, syntax.note(spend.provenance(run)))
    for number, finding in enumerate(findings.findings_of(tests)):
        yield from _finding_entries(finding, leads=finding.is_failure and number < _MOST_OPEN_DIFFS)
    for test, comparison in outcomes.comparisons_of(run):
        *tables, verdict = comparison_sections(comparison)
        parts = [
            f"#### {syntax.text(comparison_title(comparison))}",
            syntax.folded(test["nodeid"], f"({outcomes.origin(test)})", syntax.sections(tables)),
            syntax.elements(verdict.elements),
        ]
        yield _Entry("Comparisons", _Rank.VERDICT, "\n\n".join(parts))
    for test in tests:
        if body := syntax.sections(outcomes.sections_of(findings.without_findings(test))):
            remark = f"{test['outcome']} ({outcomes.origin(test)})"
            yield _Entry("", _Rank.DETAIL, syntax.folded(test["nodeid"], remark, body))


def _finding_entries(finding: Finding, leads: bool) -> Iterator[_Entry]:
    """A finding that `leads` shows its diff unfolded, and is the last to lose it."""
    heading, rank, fold_rank = ("Warnings", _Rank.WARNING, _Rank.WARNING_FOLD)
    if finding.is_failure:
        heading, rank, fold_rank = ("Failures", _Rank.FAILURE, _Rank.FAILURE_FOLD)
    (test, note, check), *others = finding.sightings
    place = f"In {syntax.code(test['nodeid'])} {syntax.text(f'({outcomes.origin(test)})')}"
    place += f" and {counted(len(others), 'more test')}." if others else "."
    headline = _Entry(heading, _Rank.OPENING if leads else rank, f"{syntax.note(note)}\n\n{place}")
    yield headline
    if check and (detail := _detail(check, leads)):
        yield _Entry(heading, _Rank.OPENING if leads else fold_rank, detail, headline)
    if others:
        yield _Entry(heading, fold_rank, _tests_fold(finding), headline)


def _detail(check: CheckData, diff_is_open: bool) -> str:
    diff, rest = findings.split_diff(outcomes.detail_of(check))
    diffs = [syntax.fenced(diff, "diff")] if diff else []
    figures = syntax.fenced(rest) if rest else ""
    figures = figures or syntax.elements(outcomes.change_elements(check["changes"]))
    shown, hidden = (diffs, []) if diff_is_open else ([], diffs)
    label = "The diff and the figures" if hidden else "The figures"
    if body := "\n\n".join(filter(None, [*hidden, figures])):
        shown = [*shown, syntax.fold(label, body)]
    return "\n\n".join(shown)


def _tests_fold(finding: Finding) -> str:
    sightings = finding.sightings
    listed = sightings[:_MOST_LISTED_TESTS]
    columns = 2 if len({sighting.measure for sighting in listed}) > 1 else 1
    rows = [[sighting.test["nodeid"], sighting.measure][:columns] for sighting in listed]
    parts = [_named_table(Table(["test", "its figures"][:columns], rows, columns), len(rows))]
    if hidden := len(sightings) - len(listed):
        parts.append(syntax.note(Note(f"Not shown: {counted(hidden, 'more test')}.")))
    _, note, check = sightings[0]
    if findings.names_a_test(f"{note.text} {check['detail'] if check else ''}"):
        parts.insert(
            0, "The command above names one test. Leave out the name to run it for every test."
        )
    return syntax.fold(f"The {len(sightings):,} tests", "\n\n".join(parts))


def _named_table(table: Table, named: int) -> str:
    """The first `named` rows start with a test's id."""
    rows = [
        [
            syntax.code(shortened(plain(first), _WIDEST_NAME)) if i < named else syntax.text(first),
            *map(syntax.text, cells),
        ]
        for i, (first, *cells) in enumerate(table.rows)
    ]
    return syntax.grid(table.headers, rows, table.labels)


def _within(entries: Sequence[_Entry], room: int) -> list[_Entry]:
    """Whole entries only: a cut could leave a fence or a fold open."""
    kept = set()
    for entry in sorted(entries, key=lambda entry: entry.rank):
        size = len(f"{CUT}\n\n{entry.body}\n\n".encode())
        if size <= room and (entry.under is None or entry.under in kept):
            room -= size
            kept.add(entry)
    return [entry for entry in entries if entry in kept]

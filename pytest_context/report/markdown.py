"""The report as a pull-request comment."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from pytest_context.report import markdown_syntax
from pytest_context.report.outline import Element
from pytest_context.report.sections import outcomes
from pytest_context.report.sections.curves import comparison_sections, comparison_title
from pytest_context.results import RunData, TestData
from pytest_context.wording import counted

# GitHub refuses a comment past 65,536 characters. The rest is for headings and the closing note.
_MOST_BYTES = 64_000


class _Rank(IntEnum):
    """What is kept first when the comment cannot hold everything."""

    FAILURE = 0
    VERDICT = 1
    RESERVATION = 2
    CHANGE = 3
    DETAIL = 4


class _Entry(NamedTuple):
    heading: str
    rank: _Rank
    body: str


def render_markdown(run: RunData) -> str:
    entries = list(_entries(run))
    kept = _within_limit(entries)
    spend = counted(run["live_tokens"], "live token")
    parts = [
        f"## pytest-context: {markdown_syntax.text(outcomes.tally(run))}",
        markdown_syntax.text(f"{outcomes.setting(run)}, {spend}."),
    ]
    if hidden := len(entries) - len(kept):
        parts.append(
            f"To fit in a comment, this leaves out {hidden:,} of {len(entries):,} entries, "
            "details first. `--context-html` and `--context-json` hold them all."
        )
    heading = ""
    for entry in kept:
        if entry.heading != heading:
            heading = entry.heading
            parts.append(f"### {heading}")
        parts.append(entry.body)
    return "\n\n".join(parts) + "\n"


def _entries(run: RunData) -> Iterator[_Entry]:
    failed = [test for test in run["tests"] if outcomes.has_failed(test)]
    others = [test for test in run["tests"] if not outcomes.has_failed(test)]
    for test in failed:
        yield _Entry("Failures", _Rank.FAILURE, _findings(test))
    for test in filter(outcomes.has_reservations, others):
        yield _Entry("Warnings", _Rank.RESERVATION, _findings(test))
    for test in others:
        changes = [c for k in test["checks"] if k["outcome"] == "passed" for c in k["changes"]]
        if moved := outcomes.change_elements(changes):
            body = f"{markdown_syntax.code(test['nodeid'])}\n\n{markdown_syntax.elements(moved)}"
            yield _Entry("Changes from the baselines", _Rank.CHANGE, body)
    for test in failed + others:
        remark = f"{test['outcome']} ({outcomes.origin(test)})"
        body = markdown_syntax.sections(outcomes.sections_of(test)) or "Nothing more to show."
        yield _Entry("Details", _Rank.DETAIL, markdown_syntax.folded(test["nodeid"], remark, body))
    for test, comparison in outcomes.comparisons_of(run):
        *tables, verdict = comparison_sections(comparison)
        parts = [
            f"#### {markdown_syntax.text(comparison_title(comparison))}",
            markdown_syntax.folded(
                test["nodeid"], f"({outcomes.origin(test)})", markdown_syntax.sections(tables)
            ),
            markdown_syntax.elements(verdict.elements),
        ]
        yield _Entry("Comparisons", _Rank.VERDICT, "\n\n".join(parts))


def _findings(test: TestData) -> str:
    origin = markdown_syntax.text(f"({outcomes.origin(test)})")
    parts = [f"{markdown_syntax.code(test['nodeid'])} {origin}"]
    for check in outcomes.telling_checks(test):
        elements: list[Element] = [outcomes.check_note(check, test)]
        parts.append(
            markdown_syntax.elements(elements + outcomes.change_elements(check["changes"]))
        )
        if check["detail"]:
            detail = markdown_syntax.fenced(outcomes.detail_of(check))
            parts.append(markdown_syntax.folded(check["name"], "in full", detail))
    warnings = outcomes.warning_notes(test)[-5:]
    return "\n\n".join(parts + [markdown_syntax.note(warning) for warning in warnings])


def _within_limit(entries: list[_Entry]) -> list[_Entry]:
    """Whole entries only: a cut could leave a fence or a fold open."""
    room, kept = _MOST_BYTES, []
    for i in sorted(range(len(entries)), key=lambda i: entries[i].rank):
        size = len(entries[i].body.encode()) + 2
        if size <= room:
            room -= size
            kept.append(i)
    return [entries[i] for i in sorted(kept)]

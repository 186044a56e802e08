"""The report of `--context-report`."""

from pytest_context.report.outline import Note
from pytest_context.report.sections.curves import comparison_sections, comparison_title
from pytest_context.report.sections.outcomes import (
    comparisons_of,
    origin,
    outcome_style,
    sections_of,
    setting,
    tally,
)
from pytest_context.report.terminal_layout import (
    WIDTH,
    Line,
    Paint,
    note_lines,
    section_lines,
    unpainted,
)
from pytest_context.results import RunData

__all__ = ["Line", "render_terminal"]


def render_terminal(run: RunData, paint: Paint = unpainted) -> list[Line]:
    lines = note_lines(Note(f"{setting(run)}: {tally(run['tests'])}."))
    for test in run["tests"]:
        lines += _banner(test["nodeid"])
        lines += note_lines(Note(f"{test['outcome']} ({origin(test)})", outcome_style(test)))
        lines += section_lines(sections_of(test), paint=paint)
    for test, comparison in comparisons_of(run):
        lines += _banner(f"Comparison: {comparison_title(comparison)}")
        lines += note_lines(Note(f"{test['nodeid']} ({origin(test)})"))
        lines += section_lines(comparison_sections(comparison))
    return lines


def _banner(title: str) -> list[Line]:
    return [Line(""), Line("-" * WIDTH), *note_lines(Note(title, "heading"))]

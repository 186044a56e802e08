"""A run and its tests: what passed, what did not, and the sections that each one fills."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pytest_context.redaction import redact
from pytest_context.report.numbers import old_new_difference
from pytest_context.report.outline import Element, Note, Section, Style, Table
from pytest_context.report.sections.budget import budget_sections
from pytest_context.report.sections.curves import curve_sections, shrink_section, telling_points
from pytest_context.report.sections.scores import score_sections
from pytest_context.report.sections.workers import boundary_section
from pytest_context.results import (
    UNDECIDED,
    ChangeData,
    CheckData,
    ComparisonData,
    RunData,
    TestData,
)
from pytest_context.storage.paths import DEFAULT_MODEL
from pytest_context.wording import counted

_MOST_CHANGES = 12
_MOST_CHECKS = 20
_LONGEST_DETAIL = 4_000


def has_failed(test: TestData) -> bool:
    return test["outcome"] in ("failed", "error")


def has_failed_check(test: TestData) -> bool:
    return any(check["outcome"] == "failed" for check in test["checks"])


def has_reservations(test: TestData) -> bool:
    undecided = any(c["outcome"] in UNDECIDED for c in test["checks"])
    return undecided or bool(test["warnings"])


def outcome_style(test: TestData) -> Style:
    if has_failed(test):
        return "bad"
    return "good" if test["outcome"] == "passed" and not has_reservations(test) else "warn"


def result(test: TestData) -> str:
    """`FAILED`, `passed` or `passed, warned`."""
    if has_failed(test):
        return test["outcome"].upper()
    return test["outcome"] + (", warned" if has_reservations(test) else "")


def tally(tests: Iterable[TestData]) -> str:
    """`1 failed, 4 passed`."""
    outcomes = Counter(test["outcome"] for test in tests)
    counts = (f"{number:,} {outcome}" for outcome, number in sorted(outcomes.items()))
    return ", ".join(counts) or "no test was measured"


def setting(run: RunData) -> str:
    """`Model haiku, mode replay`. The model is left out if none was chosen, or none ran."""
    is_scripted = {origin for test in run["tests"] for origin in test["origins"]} == {"scripted"}
    if run["model"] == DEFAULT_MODEL or is_scripted:
        return f"Mode {run['mode']}"
    return f"Model {run['model']}, mode {run['mode']}"


def short_names(nodeids: Sequence[str]) -> dict[str, str]:
    """Each test's name without its file, unless another file has a test of that name."""
    names = {nodeid: nodeid.partition("::")[2] or nodeid for nodeid in nodeids}
    namesakes = Counter(names.values())
    return {nodeid: name if namesakes[name] == 1 else nodeid for nodeid, name in names.items()}


def origin(test: TestData) -> str:
    """Where the replies came from: `replayed`, or `live, 1,200 live tokens`."""
    spend = [counted(test["live_tokens"], "live token")] if test["live_tokens"] else []
    return ", ".join([" and ".join(test["origins"]) or "no model call", *spend])


def sections_of(test: TestData) -> list[Section]:
    """All but its comparisons, which close the whole report."""
    sections = [
        Section("Checks", _checks(test)),
        *_budget(test),
        *(section for curve in test["curves"] for section in curve_sections(curve)),
        *map(shrink_section, test["shrinks"]),
        *map(boundary_section, test["orchestrations"]),
    ]
    return [section for section in sections if section.elements]


def failure_sections(test: TestData) -> list[Section]:
    """What may explain a failure, for a report that has shown the checks and the curves."""
    sections = [
        *_budget(test),
        *(
            each
            for curve in test["curves"]
            for each in score_sections(curve, telling_points(curve))
        ),
        *map(boundary_section, test["orchestrations"]),
    ]
    return [section for section in sections if section.elements]


def _budget(test: TestData) -> list[Section]:
    """The advice is to cut the largest part. Only a broken limit calls for that."""
    failed = {check["name"] for check in test["checks"] if check["outcome"] == "failed"}
    advice = test["outcome"] != "passed" and "assert_within" in failed
    return budget_sections(test["budget"], advice=advice) if test["budget"] else []


def comparisons_of(run: RunData) -> list[tuple[TestData, ComparisonData]]:
    return [(test, comparison) for test in run["tests"] for comparison in test["comparisons"]]


def telling_checks(test: TestData) -> list[CheckData]:
    """The last few that did not pass, since the very last is what ends a test."""
    return [check for check in test["checks"] if check["outcome"] != "passed"][-3:]


def detail_of(check: CheckData) -> str:
    """What follows a headline. Each control character but a new line becomes a space.

    `printable_lines` would keep the tabs, and `markdown.CUT` relies on there being none.
    """
    detail = redact(check["detail"])
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[:_LONGEST_DETAIL]} ..."
    return "".join(c if c.isprintable() or c == "\n" else " " for c in detail)


def check_note(check: CheckData, test: TestData) -> Note:
    text = f"{check['name']}: {check['headline']}" if check["headline"] else check["name"]
    if check["outcome"] == "passed":
        return Note(text, "good", "passed")
    if check["outcome"] != "failed":
        return Note(text, "warn", check["outcome"].upper())
    return Note(text, "bad", "FAILED") if has_failed(test) else Note(text, "", "failed as expected")


def warning_notes(test: TestData) -> list[Note]:
    """Its warnings, but for those that only repeat a check."""
    said = {check["headline"] for check in test["checks"]}
    notes = [Note(text, "warn", "WARNING") for text in test["warnings"] if text not in said]
    if has_failed(test) and not has_failed_check(test):
        notes.append(Note("for a reason other than a check: see pytest's output", "bad", "FAILED"))
    return notes


def change_elements(changes: list[ChangeData]) -> list[Element]:
    """Old against new, for the figures that moved."""
    moved = [change for change in changes if change["old"] != change["new"]]
    rows = [[c["figure"], *old_new_difference(c["old"], c["new"])] for c in moved[:_MOST_CHANGES]]
    elements: list[Element] = [Table(["figure", "old", "new", "difference"], rows)] if rows else []
    if hidden := len(moved) - len(rows):
        elements.append(Note(f"Not shown: {counted(hidden, 'more figure')} that moved."))
    return elements


def _checks(test: TestData) -> list[Element]:
    checks = test["checks"]
    ranked = sorted(range(len(checks)), key=lambda i: (checks[i]["outcome"] == "passed", -i))
    elements: list[Element] = []
    for i in sorted(ranked[:_MOST_CHECKS]):
        elements += [check_note(checks[i], test), *change_elements(checks[i]["changes"])]
    hidden = Counter(checks[i]["outcome"] for i in ranked[_MOST_CHECKS:])
    elements += [Note(f"Not shown: {n:,} more {outcome}.") for outcome, n in sorted(hidden.items())]
    return [*elements, *warning_notes(test)]

"""A run's failures and warnings, each told once however many tests have it.

1. Checks with the same `cause` are one finding.
2. Others are one if their headlines differ only in numbers, and in the test that a command names.
3. Warnings and undecided checks may also differ in the text that they quote.

So `peak context 1,200 tokens, limit 1,000` and `peak context 950 tokens, limit 900` are one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from pytest_context.report.outline import Note
from pytest_context.report.sections import outcomes
from pytest_context.results import UNDECIDED, CheckData, TestData

# The test's id is quoted for a shell where it must be.
_COMMAND = re.compile(r"""pytest (?:'[^']*::[^']*'(?:"'"'[^']*')*|[^\s']+::\S+)(?= --context-)""")
# A number takes its noun's plural with it. Digits in a name, such as `s3_read`, are no number.
_NAME_OR_NUMBER = re.compile(r"(`[^`]*`)|[-+]?\b\d+(?:[.,]\d+)*\b(?:( [a-z]+?)s?\b)?")
_QUOTED = re.compile(r'".*"')


class _Key(NamedTuple):
    is_failure: bool
    tag: str
    essence: str


class Sighting(NamedTuple):
    """A finding as one test has it."""

    test: TestData
    note: Note
    check: CheckData | None = None

    @property
    def measure(self) -> str:
        """The start of the headline, which holds this test's own figures."""
        return self.check["headline"].partition(": ")[0] if self.check else ""


@dataclass
class Finding:
    """The first sighting speaks for all."""

    is_failure: bool
    sightings: list[Sighting] = field(default_factory=list)


def findings_of(tests: Iterable[TestData]) -> list[Finding]:
    """Failures before warnings, then the most widespread first, then in the order of `tests`."""
    found: dict[_Key, Finding] = {}
    for test in tests:
        for key, sighting in _sightings(test).items():
            found.setdefault(key, Finding(key.is_failure)).sightings.append(sighting)
    return sorted(found.values(), key=lambda one: (not one.is_failure, -len(one.sightings)))


def without_findings(test: TestData) -> TestData:
    """`test` without the words that its findings have said. Its checks keep their figures."""
    sightings = _sightings(test).values()
    told = [sighting.check for sighting in sightings]
    said = {sighting.note.text for sighting in sightings}
    said |= {check["headline"] for check in test["checks"]}
    return {
        **test,
        "checks": [{**c, "headline": ""} if c in told else c for c in test["checks"]],
        "warnings": [warning for warning in test["warnings"] if warning not in said],
    }


def split_diff(detail: str) -> tuple[str, str]:
    """The diff or the quoted text that opens a check's detail, if one does, and the rest."""
    lines = detail.split("\n")
    title = [lines[0]] if lines[0].endswith(":") else []
    signs = ("+ ", "- ", "  ", "+", "-", " ")
    diff = title + list(takewhile(lambda line: line[:2] in signs, lines[len(title) :]))
    # A table may be indented too.
    if not (title and diff[1:]) and not any(line[0] in "+-" for line in diff):
        return "", detail
    return "\n".join(diff), "\n".join(lines[len(diff) :]).strip("\n")


def names_a_test(text: str) -> bool:
    """True if `text` gives a command that runs a single test."""
    return bool(_COMMAND.search(text))


def _sightings(test: TestData) -> dict[_Key, Sighting]:
    """A test that has a finding twice counts once."""
    return {
        _Key(_fails_its_test(each), each.note.tag, _essence(each)): each for each in _notes(test)
    }


def _notes(test: TestData) -> Iterator[Sighting]:
    for check in test["checks"]:
        if check["outcome"] in UNDECIDED or (
            check["outcome"] == "failed" and outcomes.has_failed(test)
        ):
            yield Sighting(test, outcomes.check_note(check, test), check)
    for note in outcomes.warning_notes(test):
        yield Sighting(test, note)


def _fails_its_test(sighting: Sighting) -> bool:
    """An undecided check can fail a test too, as a stale recording does."""
    test = sighting.test
    is_suspect = outcomes.has_failed(test) and not outcomes.has_failed_check(test)
    return sighting.note.style == "bad" or (is_suspect and sighting.check is not None)


def _essence(sighting: Sighting) -> str:
    if sighting.check and (cause := sighting.check.get("cause")):
        return cause
    text = _COMMAND.sub("pytest", sighting.note.text)
    if sighting.note.style != "bad":
        text = _QUOTED.sub('""', text)
    return _NAME_OR_NUMBER.sub(lambda match: match[1] or f"0{match[2] or ''}", text)

"""The table of all tests, fitted to the terminal. Figures are never cut, so names give way.

1. The columns move closer together.
2. Names lose their `test_`, and then their middle.
3. Names that would then look alike keep their start and the place where they differ.
4. A name that still looks like another, or has too little room, gets a line of its own.

Example: `test_reads[archive-17-full-text]` and its siblings become `reads...e-17-ful...`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from wcwidth import wcswidth

from pytest_context.report.numbers import ABSENT
from pytest_context.report.outline import Note
from pytest_context.report.sections import outcomes, overview
from pytest_context.report.terminal_layout import Line, Paint, note_lines, shortened
from pytest_context.results import TestData
from pytest_context.sequences import start_of_all
from pytest_context.wording import plain

_NARROWEST_NAME = 16
# pytest's own letters.
_LETTERS = {"passed": ".", "failed": "F", "error": "E", "skipped": "s", "xfailed": "x"}
_WARNED, _OTHER = "!", "?"
_MARK_WIDTH = 2


def table_lines(
    tests: Sequence[TestData], names: Mapping[str, str], width: int, paint: Paint
) -> Iterator[Line]:
    own = [plain(names[test["nodeid"]]) for test in tests]
    rows = [list(overview.HEADERS), *map(overview.cells_of, tests)]
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    longest, left = max(map(wcswidth, ["test", *own])), width - _MARK_WIDTH - sum(sizes)
    gap = 2 if longest + 2 * len(sizes) <= left else 1
    room = max(min(longest, left - gap * len(sizes)), 0)
    subjects = _subjects(tests, left - room - gap * (len(sizes) + 1))

    def text(label: str, cells: Sequence[str], subject: str) -> str:
        figures = (cell.rjust(size) for cell, size in zip(cells, sizes, strict=True))
        padded = label + " " * (room - wcswidth(label))
        return (" " * gap).join([padded, *figures, subject]).rstrip()

    rules = ["-" * size for size in sizes]
    yield Line("  " + text("test"[:room], rows[0], subjects[0]))
    yield Line("  " + text("-" * room, rules, "-" * max(map(wcswidth, subjects))))
    for i, (test, label) in enumerate(zip(tests, _labels(own, room), strict=True)):
        style, mark = outcomes.outcome_style(test), _mark(test)
        row = text(label or "", rows[i + 1], subjects[i + 1])
        if label is None:
            yield from note_lines(Note(own[i], "" if style == "good" else style, mark))
            mark = " "
        yield (
            Line(f"{paint(mark, style)} {row}") if style == "good" else Line(f"{mark} {row}", style)
        )
    yield Line("")
    for note in (*_mark_notes(tests), *overview.notes_of(tests)):
        yield from note_lines(note, 2)


def _subjects(tests: Sequence[TestData], room: int) -> list[str]:
    """A last column, where there is room: whose peak each row shows."""
    subjects = [plain(overview.subject_of(test)) or ABSENT for test in tests]
    column = ["peak of", *subjects]
    is_telling = len(set(subjects) - {ABSENT}) > 1
    return column if is_telling and max(map(wcswidth, column)) <= room else [""] * len(column)


def _mark(test: TestData) -> str:
    if test["outcome"] == "passed" and outcomes.has_reservations(test):
        return _WARNED
    return _LETTERS.get(test["outcome"], _OTHER)


def _mark_notes(tests: Sequence[TestData]) -> list[Note]:
    meanings = {
        mark: "passed, with a warning" if mark == _WARNED else test["outcome"]
        for test in tests
        if (mark := _mark(test)) != _LETTERS["passed"]
    }
    key = "; ".join(f"{mark} = {meaning}" for mark, meaning in meanings.items())
    return [Note(f"{key}.", tag="test:")] if key else []


def _labels(names: Sequence[str], room: int) -> list[str | None]:
    """None for a name that needs a line of its own."""
    if all(wcswidth(name) <= room for name in names):
        return list(names)
    bare = [name.removeprefix("test_") for name in names]
    if room < _NARROWEST_NAME:
        labels = [name if wcswidth(name) <= room else None for name in bare]
    else:
        alike = defaultdict(list)
        for name in bare:
            alike[shortened(name, room)].append(name)
        apart = {name: label for group in alike.values() for name, label in _apart(group, room)}
        labels = [apart[name] for name in bare]
    times = Counter(labels)
    return [label if times[label] == 1 else None for label in labels]


def _apart(alike: Sequence[str], room: int) -> Iterator[tuple[str, str]]:
    kept = room // 4
    start = start_of_all(alike) - 2 if len(alike) > 1 else 0
    for name in alike:
        if start <= kept or wcswidth(name) <= room:
            yield name, shortened(name, room)
            continue
        label = whole = f"{name[:kept]}...{name[start:]}"
        for end in range(min(len(whole), room), -1, -1):
            if wcswidth(label) <= room:
                break
            label = f"{whole[:end]}..."
        yield name, label

"""What `--context-plan` prints. Its data rides on test reports, so it is all JSON."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from pytest_context.report import numbers
from pytest_context.report.outline import Note, Section, Table
from pytest_context.report.sections.outcomes import short_names
from pytest_context.report.terminal_layout import Line, note_lines, section_lines
from pytest_context.wording import counted, listing

_MOST_NAMED = 3
_UNKNOWN = "unknown"

_SHORTFALLS = {
    "unrecorded": "there is no recording. Only the first request of each run is counted, by a low "
    "estimate. Replies, later calls and judges are left out",
    "outrun": "the run departs from its recording, as with another model or one more turn. The "
    "calls after that point are left out",
    "unmeasured": "a model is called in a way that cannot be measured, so its tokens are left out",
    "crashed": "a trial crashed, so the later ones are left out",
    "picks": "a search or a shrink picks each trial from the scores so far. The plan stops at the "
    "first trial with no recording, and a real run may go on to max_trials",
}
_STOPS = {
    "call": "a call with no recorded reply",
    "score": "it reads a score that only a live run can give",
}


class Amount(TypedDict):
    trials: int
    calls: int
    tokens: int
    # Of the calls whose price is known.
    dollars: float
    # The models of the others.
    unpriced: list[str]
    seconds: float


class PlanRow(TypedDict):
    """A sweep, a shared run, or a test's own calls."""

    # The same wherever one piece of spend is reported twice, as a shared run is by xdist.
    key: str
    # The test's id, or nothing for a shared run; and the name of the sweep or the run.
    test: str
    name: str
    # Calls that are known from start to end, and those that are only the start of a run.
    forecast: Amount
    least: Amount
    reused: int
    # Keys of `_SHORTFALLS`.
    shortfalls: list[str]
    # Tokens of filler that are in none of the requests which were counted.
    unsent_filler: int
    notes: list[str]


class Stop(TypedDict):
    """Why a test did not reach its end."""

    kind: Literal["call", "score", "doubt", "crash"]
    # For the last two: the exception, and where it was raised.
    error: str


class PlannedTest(TypedDict):
    test: str
    rows: list[PlanRow]
    stops: list[Stop]
    skipped: bool


@dataclass
class RunPlan:
    mode: str
    tests: Sequence[PlannedTest]
    deselected: int = 0
    is_whole: bool = True
    has_prices: bool = True
    # --context-max-tokens, and the options whose files were not written.
    cap: int | None = None
    unwritten: Sequence[str] = field(default_factory=list)


def added(amounts: Iterable[Amount]) -> Amount:
    parts = list(amounts)
    return {
        "trials": sum(part["trials"] for part in parts),
        "calls": sum(part["calls"] for part in parts),
        "tokens": sum(part["tokens"] for part in parts),
        "dollars": sum(part["dollars"] for part in parts),
        "unpriced": sorted({model for part in parts for model in part["unpriced"]}),
        "seconds": sum(part["seconds"] for part in parts),
    }


def render_plan(plan: RunPlan) -> list[Line]:
    return list(_Page(plan).lines())


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class _Page:
    def __init__(self, plan: RunPlan) -> None:
        self._plan = plan
        self._tests = sorted(plan.tests, key=lambda test: test["test"])
        self._rows = list({r["key"]: r for test in self._tests for r in test["rows"]}.values())
        self._names = short_names([test["test"] for test in self._tests])
        self._rows_of = Counter(row["test"] for row in self._rows)
        self._stopped = [test for test in self._tests if test["stops"]]
        self._is_short = any(row["shortfalls"] for row in self._rows)
        self._is_least = self._is_short or bool(self._stopped) or not plan.is_whole
        self._total = added(row[part] for row in self._rows for part in ("forecast", "least"))

    def lines(self) -> Iterator[Line]:
        yield from note_lines(Note(self._headline(), "heading"))
        if self._rows or self._stopped:
            yield from section_lines([Section("", [self._table()])])
        yield Line("")
        for note in (*self._shortfalls(), *self._stops(), *self._reservations(), *self._rest()):
            yield from note_lines(note)

    def _headline(self) -> str:
        total, command = self._total, f"--context-mode={self._plan.mode}"
        if not total["calls"]:
            is_known = not self._is_least
            return f"{command} would spend {'nothing' if is_known else 'an unknown amount'}."
        figures = [counted(total["calls"], "call"), counted(total["tokens"], "token")]
        figures += [_dollars(total["dollars"])] if total["dollars"] else []
        figures += [duration(total["seconds"])] if total["seconds"] and not self._is_short else []
        amount = f"{', '.join(figures[:-1])} and {figures[-1]}"
        if total["dollars"] and total["unpriced"]:
            amount += ", with some calls unpriced"
        return f"{command} would spend {'at least' if self._is_least else 'about'} {amount}."

    def _table(self) -> Table:
        lines = []
        for row in self._rows:
            amount = added([row["forecast"], row["least"]])
            lines += [[self._label(row), *_cells(amount, bool(row["shortfalls"]), row["reused"])]]
        lines += [
            [self._name(test["test"]), numbers.ABSENT, *["?"] * 4]
            for test in self._stopped
            if not test["rows"] and any(stop["error"] for stop in test["stops"])
        ]
        forecast, least = (added(row[part] for row in self._rows) for part in ("forecast", "least"))
        if forecast["calls"] and least["calls"]:
            lines += [["all forecasts", *_cells(forecast, False)]]
            lines += [["all lower bounds", *_cells(least, True)]]
        lines += [["total", *_cells(self._total, self._is_least)]]
        return Table(["test", "trials", "calls", "tokens", "dollars", "time"], lines)

    def _shortfalls(self) -> Iterator[Note]:
        for kind, reason in _SHORTFALLS.items():
            if names := [self._label(row) for row in self._rows if kind in row["shortfalls"]]:
                listed = listing(names, _MOST_NAMED)
                yield Note(f"for {listed}: {reason}.", "warn", "At least (+)")

    def _stops(self) -> Iterator[Note]:
        stops = [
            (self._name(test["test"]), stop) for test in self._stopped for stop in test["stops"]
        ]
        for kind, cause in _STOPS.items():
            if names := [name for name, stop in stops if stop["kind"] == kind]:
                listed = listing(names, _MOST_NAMED)
                yield Note(f"the rest of {listed}, after {cause}.", "warn", "Not planned:")
        by_error = defaultdict(list)
        for name, stop in stops:
            if stop["error"]:
                by_error[stop["kind"], stop["error"]].append(name)
        for (kind, error), names in by_error.items():
            cause = (
                "failed" if kind == "crash" else "stopped, perhaps because it needs live replies,"
            )
            text = f"the rest of {', '.join(names)}, which {cause} with {error}"
            yield Note(text, "bad" if kind == "crash" else "warn", "Not planned:")
        if not self._plan.is_whole:
            yield Note("the tests that this run did not reach or finish.", "bad", "Not planned:")

    def _reservations(self) -> Iterator[Note]:
        if rows := [row for row in self._rows if row["unsent_filler"]]:
            listed = listing([self._label(row) for row in rows], _MOST_NAMED)
            unsent = sum(row["unsent_filler"] for row in rows)
            yield Note(
                f"The filler of {listed} is in no first request, so it is not counted. If each "
                f"trial sends it once, it adds about {unsent:,} tokens."
            )
        for row in self._rows:
            yield from (Note(f"{self._label(row)}: {note}.") for note in row["notes"])
        if reused := sum(row["reused"] for row in self._rows):
            yield Note(f"{counted(reused, 'recorded trial')} would be reused, at no cost.")
        if any(row["forecast"]["calls"] for row in self._rows):
            yield Note("A forecast assumes that the model replies as it did in the recording.")
        if self._total["seconds"] or self._is_short:
            yield Note("Time assumes one process. It is unknown where a recording is missing.")
        if self._total["dollars"]:
            yield Note("Dollars are at list prices, from a cold cache.")
        if unpriced := self._total["unpriced"]:
            remedy = "" if self._plan.has_prices else "install pytest-context[prices], or "
            models = listing(unpriced, _MOST_NAMED)
            yield Note(f"No price is known for {models}: {remedy}set context_prices.", "warn")
        cap = self._plan.cap
        if cap is not None and self._total["tokens"] > cap:
            yield Note(f"That is more than --context-max-tokens={cap:,} allows.", "warn")

    def _rest(self) -> Iterator[Note]:
        if skipped := sum(test["skipped"] for test in self._tests):
            yield Note(f"Left out: {counted(skipped, 'skipped test')}.")
        if free := sum(not (t["rows"] or t["stops"] or t["skipped"]) for t in self._tests):
            yield Note(f"Left out: {counted(free, 'test')} that would make no live call.")
        if count := self._plan.deselected:
            yield Note(
                f"Deselected: {counted(count, 'test')} with no fixture or marker of "
                "pytest-context. --context-all plans every test."
            )
        ignored = "".join(f" {option} is ignored." for option in self._plan.unwritten)
        yield Note(f"Nothing was judged, no provider was called and nothing was written.{ignored}")

    def _name(self, test: str) -> str:
        return self._names.get(test, test)

    def _label(self, row: PlanRow) -> str:
        if not row["test"]:
            return row["name"]
        is_one_of_several = row["name"] and self._rows_of[row["test"]] > 1
        return self._name(row["test"]) + (f" ({row['name']})" if is_one_of_several else "")


def _dollars(amount: float) -> str:
    """A lower bound cannot be "under" anything."""
    return f"${amount:.6f}" if amount < 0.0001 else numbers.dollars(amount)


def _cells(amount: Amount, is_least: bool, reused: int = 0) -> list[str]:
    more = "+" if is_least else ""
    dollars = _dollars(amount["dollars"]) + ("+" if amount["unpriced"] else more)
    if not amount["dollars"]:
        dollars = _UNKNOWN if amount["unpriced"] or is_least else "$0"
    trials, time = amount["trials"], duration(amount["seconds"]) + more
    return [
        f"{trials:,} of {trials + reused:,}" if reused else numbers.whole(trials or None),
        numbers.whole(amount["calls"]) + more,
        numbers.whole(amount["tokens"]) + more,
        dollars,
        _UNKNOWN if is_least and not amount["seconds"] else time,
    ]

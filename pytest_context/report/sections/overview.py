"""The table that opens a report: one row of figures for each test.

Peak, window, fixed and growth describe one window: the one with the test's largest context, be it
in the test's own calls, a shared run or a sweep's trial. Cache and dollars cover all its calls.
`baseline_change.py` has the rules of the last column.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_context.counting.billing import sum_if_known
from pytest_context.report.numbers import ABSENT, dollars, percent, share_of, source_words, whole
from pytest_context.report.outline import Note
from pytest_context.report.sections.baseline_change import (
    Change,
    change_cell,
    change_note,
    change_of,
)
from pytest_context.report.sections.outcomes import setting, short_names, tally
from pytest_context.report.sections.spend import spends_of
from pytest_context.results import FootprintData, RunData, TestData
from pytest_context.wording import counted, listing

HEADERS = ("peak", "window", "fixed", "growth", "cache", "dollars", "change")

_UNKNOWN = "?"
_MOST_NAMED = 3
_HALF_FULL = 0.5
_ORIGINS = {"transcript": "from a transcript", "declared": "not seen"}
_INEXACT = {"estimated", "projected"}


class Figures(NamedTuple):
    """One test's figures, in the order of `HEADERS`. None stands for what is not known."""

    peak: int | None = None
    window_share: float | None = None
    fixed: int | None = None
    growth: float | None = None
    cache_share: float | None = None
    dollars: float | None = None
    change: Change | None = None
    # Whose peak it is: the window's name, and its model.
    window: str | None = None
    model: str | None = None


def figures_of(test: TestData) -> Figures:
    largest, runs = _largest(test), _runs(test)
    if largest is None:
        return Figures(change=change_of(test))
    limit = largest["model_window"]
    cached = [run for run in runs if run["cache_sources"]]
    read, sent = (sum(run[name] for run in cached) for name in ("cache_read", "input_tokens"))
    return Figures(
        peak=largest["peak"],
        window_share=largest["peak"] / limit if limit else None,
        fixed=largest["fixed"],
        growth=largest["growth_per_turn"],
        cache_share=share_of(read, sent) if cached else None,
        dollars=sum_if_known(run["dollars"] for run in runs),
        change=change_of(test),
        window=largest["window"],
        model=largest["model"],
    )


def cells_of(test: TestData) -> list[str]:
    """A cell for each of `HEADERS`. `?` is unknown, and `-` means that there is nothing to show."""
    figures, largest = figures_of(test), _largest(test)
    if largest is None:
        return [ABSENT] * (len(HEADERS) - 1) + [change_cell(figures.change)]
    mark = "<=" if largest["upper_bound"] else "~" if _is_inexact(test) else ""
    bound = "<=" if largest["fixed_is_inferred"] else ""
    return [
        mark + whole(figures.peak),
        _UNKNOWN if figures.window_share is None else percent(figures.window_share),
        _UNKNOWN if figures.fixed is None else bound + whole(figures.fixed),
        whole(figures.growth),
        _UNKNOWN if figures.cache_share is None else percent(figures.cache_share),
        _UNKNOWN if figures.dollars is None else dollars(figures.dollars).replace("under ", "<"),
        change_cell(figures.change),
    ]


def notes_of(tests: Sequence[TestData]) -> list[Note]:
    """How to read these tests' rows, and where their figures come from."""
    notes = []
    if measured := [test for test in tests if _largest(test)]:
        notes += [*_size_notes(measured), *_money_notes(measured)]
    if tests:
        notes.append(Note(change_note([change_of(test) for test in tests]), tag="change:"))
    return notes + _reply_notes(tests)


def heading(run: RunData) -> Note:
    """The run's model must not seem to cover the tests in which a script played another."""
    scripted = [test for test in run["tests"] if "scripted" in test["origins"]]
    models = sorted({model for test in scripted if (model := figures_of(test).model)})
    played = f", as {listing(models, _MOST_NAMED)}" if models else ""
    remark = f" ({len(scripted):,} scripted{played})" if scripted else ""
    return Note(f"{setting(run)}: {tally(run['tests'])}{remark}.", "heading")


def subject_of(test: TestData) -> str:
    """Whose peak a test's row shows: `researcher on claude-haiku-4-5`."""
    figures = figures_of(test)
    return " on ".join(filter(None, [figures.window, figures.model]))


def subject_notes(test: TestData) -> list[Note]:
    """The same as a sentence, for a test with several windows."""
    if (windows := _windows(test)) < 2:
        return []
    return [Note(f"Its row shows the largest of {windows:,} windows: {subject_of(test)}.")]


def _windows(test: TestData) -> int:
    return sum(run["windows"] for run in _runs(test))


def _parts(test: TestData) -> list[FootprintData]:
    """Sweeps and orchestrated runs, whose traces may have been loaded and not observed."""
    curves = [curve["footprint"] for curve in test["curves"] if "footprint" in curve]
    return curves + [run["footprint"] for run in test["orchestrations"] if "footprint" in run]


def _runs(test: TestData) -> list[FootprintData]:
    """Footprints that share no call. The observed ones already hold the calls of the parts."""
    observed = [spend["footprint"] for spend in spends_of([test]) if "footprint" in spend]
    return observed or _parts(test)


def _largest(test: TestData) -> FootprintData | None:
    return max([*_runs(test), *_parts(test)], key=lambda each: each["peak"], default=None)


def _sources(tests: Iterable[TestData]) -> set[str]:
    return {source for test in tests for run in _runs(test) for source in run["sources"]}


def _is_inexact(test: TestData) -> bool:
    return not _INEXACT.isdisjoint(_sources([test]))


def _size_notes(tests: Sequence[TestData]) -> Iterator[Note]:
    largest = [each for each in map(_largest, tests) if each]
    sources = _sources(tests)
    exact, inexact = (
        " or ".join(map(source_words, sorted(among)))
        for among in (sources - _INEXACT, sources & _INEXACT)
    )
    origin = " or ".join(filter(None, [exact, inexact and f"{inexact} (~)"]))
    peak = f"most tokens in one context, {origin}."
    if any(each["upper_bound"] for each in largest):
        peak += " <= marks an upper bound."
    yield Note(peak, tag="peak:")
    yield Note(" ".join([_model_windows(largest), *_fuller_windows(tests)]), tag="window:")
    fixed = "the system prompt and tools, estimated. growth: tokens added per turn."
    if any(_windows(test) > 1 for test in tests):
        fixed += " With several agents or trials, both are for the one that had the peak."
    if any(each["fixed"] is not None and each["fixed_is_inferred"] for each in largest):
        fixed += " <= includes all that a transcript leaves out."
    yield Note(fixed, tag="fixed:")


def _model_windows(largest: Sequence[FootprintData]) -> str:
    limits = {each["model"] or "an unnamed model": each["model_window"] for each in largest}
    known = [f"{limit:,} for {model}" for model, limit in sorted(limits.items()) if limit]
    unknown = sorted(model for model, limit in limits.items() if not limit)
    sizes = [listing(known, _MOST_NAMED)] if known else []
    sizes += [f"unknown for {listing(unknown, _MOST_NAMED)}"] if unknown else []
    return f"the peak's share of the model's window ({'; '.join(sizes)})."


def _fuller_windows(tests: Sequence[TestData]) -> list[str]:
    """Windows that are over half full, and that their test's row would hide."""
    names, found = short_names([test["nodeid"] for test in tests]), []
    for test in tests:
        each = (run["fullest"] for run in _runs(test))
        fullest = max(filter(None, each), key=lambda one: one["share"], default=None)
        if fullest and fullest["share"] > max(figures_of(test).window_share or 0, _HALF_FULL):
            place = f"{fullest['window']} on {fullest['model']} in {names[test['nodeid']]}"
            found.append((fullest["share"], f"{percent(fullest['share'])} for {place}"))
    places = [place for _, place in sorted(found, reverse=True)]
    return [f"A smaller context is fuller: {listing(places, _MOST_NAMED)}."] if found else []


def _money_notes(tests: Sequence[TestData]) -> Iterator[Note]:
    runs = [run for test in tests for run in _runs(test)]
    sources = {source for run in runs for source in run["cache_sources"]}
    origin = "as the provider reported it" if sources else "which is not known here"
    if "simulated" in sources:
        origin = "simulated from a cold start"
        origin += ". For a transcript, it is as reported" if "reported" in sources else ""
    yield Note(f"the share of input read from cache, {origin}.", tag="cache:")
    cost = "all the test's calls, at list prices"
    cost += " (? if no price is known)." if any(run["dollars"] is None for run in runs) else "."
    shared = [key for test in tests for key in test.get("shared_spend", {})]
    if len(shared) > len(set(shared)):
        cost += " A shared run counts in each test that uses it."
    yield Note(cost, tag="dollars:")


def _reply_notes(tests: Sequence[TestData]) -> list[Note]:
    origins = Counter(origin for test in tests for origin in test["origins"])
    del origins["scripted"]
    places = [
        f"{_ORIGINS.get(origin, origin)} in {counted(number, 'test')}"
        for origin, number in sorted(origins.items())
    ]
    caution = ""
    if scripted := [test for test in tests if "scripted" in test["origins"]]:
        names = listing([*short_names([test["nodeid"] for test in scripted]).values()], _MOST_NAMED)
        is_marked = scripted == [*filter(_is_inexact, tests)]
        places.append(f"scripted in {'the rows with ~' if is_marked else names}")
        caution = " A script shows sizes, never quality."
    return [Note(f"{'; '.join(places)}.{caution}", tag="replies:")] if places else []

"""Several runs in one table, a column per model."""

from collections.abc import Iterator, Sequence

from pytest_context import wording
from pytest_context.report import markdown_syntax, numbers
from pytest_context.report.numbers import ABSENT, whole
from pytest_context.report.outline import Table
from pytest_context.report.sections import outcomes
from pytest_context.report.sections.curves import comparison_title
from pytest_context.results import CurveData, RunData, TestData

_MOST_SCORES = 6


def render_matrix(runs: Sequence[RunData], markdown: bool = False) -> str:
    """Runs of one model are shards, and share a column."""
    models = _merged(runs)
    rows = []
    for nodeid in sorted({nodeid for tests in models.values() for nodeid in tests}):
        column = [tests.get(nodeid) for tests in models.values()]
        rows.append([nodeid, *(outcomes.result(test) if test else "not run" for test in column)])
        cells = [dict(_figures(test)) if test else {} for test in column]
        for figure in dict.fromkeys(figure for cell in cells for figure in cell):
            rows.append([f"> {figure}", *(cell.get(figure, ABSENT) for cell in cells)])
    failed = (sum(map(outcomes.has_failed, tests.values())) for tests in models.values())
    spent = (sum(run["live_tokens"] for run in runs if run["model"] == model) for model in models)
    rows += [["tests failed", *map(whole, failed)], ["live tokens", *map(whole, spent)]]
    headers = ["test", *map(wording.plain, models)]
    return markdown_syntax.table(Table(headers, rows)) if markdown else wording.table(rows, headers)


def _merged(runs: Sequence[RunData]) -> dict[str, dict[str, TestData]]:
    """Where shards ran the same test, a failure hides behind no pass, nor a pass behind a skip."""

    def weight(test: TestData) -> tuple[bool, bool]:
        return outcomes.has_failed(test), test["outcome"] != "skipped"

    models: dict[str, dict[str, TestData]] = {}
    for run in sorted(runs, key=lambda run: run["model"]):
        tests = models.setdefault(run["model"], {})
        for test in run["tests"]:
            tests[test["nodeid"]] = max(test, tests.get(test["nodeid"], test), key=weight)
    return models


def _figures(test: TestData) -> Iterator[tuple[str, str]]:
    sources = set()
    if (budget := test["budget"]) and budget["calls"]:
        sources.add(budget["source"])
        yield "peak context", whole(budget["peak"])
        yield "total tokens", whole(budget["input_tokens"] + budget["output_tokens"])
    # No model ran, and the one that was named need not be the column's.
    if "scripted" in test["origins"] and "spend" in test and "footprint" in test["spend"]:
        yield "scripted as", wording.plain(test["spend"]["footprint"]["model"]) or ABSENT
    names = [curve["name"] for curve in test["curves"]]
    for number, curve in enumerate(test["curves"], start=1):
        sources.add(curve["source"])
        name = curve["name"] + (f" ({number})" if names.count(curve["name"]) > 1 else "")
        yield from ((f"{name}: {figure}", cell) for figure, cell in _curve_figures(curve))
    sources.update(run["source"] for run in test["orchestrations"])
    if workers := [worker for run in test["orchestrations"] for worker in run["workers"]]:
        yield "largest inside", whole(max(worker["inside"] for worker in workers))
        yield "largest crossing", whole(max(worker["crossing"] for worker in workers))
    for comparison in test["comparisons"]:
        judged = any(gain["gain"] is not None for gain in comparison["gains"])
        start = comparison["pays_from"]
        pays = f"from {start:,}" if start is not None else "no" if judged else "not judged"
        paying = [g for g in comparison["gains"] if start is not None and g["length"] >= start]
        doubt = "perhaps " if any(gain["within_noise"] for gain in paying) else ""
        yield f"{comparison_title(comparison)}: pays", doubt + pays
    if provenance := [*test["origins"], *sorted(filter(None, sources))]:
        yield "source", ", ".join(dict.fromkeys(provenance))


def _curve_figures(curve: CurveData) -> Iterator[tuple[str, str]]:
    """The scores are given, because a uniformly bad model has no elbow either."""
    points, elbow = curve["points"], curve["elbow"]
    for place in sorted(numbers.spread(len(points), _MOST_SCORES)) if points else ():
        yield f"score at {points[place]['length']:,}", numbers.score(points[place])
    if elbow is None:
        yield "elbow", "not judged"
    elif elbow["last_good"] is None:
        yield "elbow", "never good"
    elif elbow["first_bad"] is None:
        yield "elbow", f"none through {elbow['last_good']:,}"
    else:
        yield "elbow", f"{elbow['last_good']:,} to {elbow['first_bad']:,}"
    costs = [numbers.per_trial(point["tokens"], point) for point in points]
    if costs and costs[-1] is not None:
        mark = ", overflowed" if points[-1]["overflows"] else ""
        yield f"tokens per trial at {points[-1]['length']:,}", whole(costs[-1]) + mark

"""Quality curves, alone and against each other, and shrunk fillers."""

from collections.abc import Sequence

from pytest_context.report import numbers
from pytest_context.report.numbers import ABSENT, dollars, per_trial, ratio, whole
from pytest_context.report.outline import Bar, CurvesChart, Element, Note, Section, Table
from pytest_context.report.sections.scores import score_sections
from pytest_context.results import ComparisonData, CurveData, GainData, PointData, ShrinkData
from pytest_context.wording import counted, listing

NOISE_KEY = "~ marks a gain that could be chance."

_MOST_POINTS = 16
_BAR_KEY = "Bars run from 0 to 1."
_ERROR_KEY = "Bars run from 0 to 1; [ ] spans the error."


def curve_sections(curve: CurveData) -> list[Section]:
    shown = telling_points(curve)
    return [_curve_section(curve, shown), *score_sections(curve, shown)]


def _curve_section(curve: CurveData, shown: Sequence[PointData]) -> Section:
    points = curve["points"]
    priced = _any_priced(shown)
    headers = ["length", "score", "trials", "tokens", "peak", *(["dollars"] if priced else [])]
    rows = [
        [
            whole(point["length"]),
            numbers.score(point),
            whole(point["trials"]),
            whole(point["tokens"]),
            whole(point["peak"]),
            *([dollars(point.get("dollars"))] if priced else []),
        ]
        for point in shown
    ]
    elements: list[Element] = [
        Note(_experiment(curve)),
        _score_table(headers, rows, shown, labels=0),
    ]
    if len(shown) < len(points):
        elements.append(Note(f"The table shows {len(shown)} of {len(points):,} lengths."))
    elements += [*_score_notes(points), Note(_token_sum(curve)), *overflow_notes(curve)]
    if elbow := curve["elbow"]:
        elements.append(Note(elbow["summary"], tag="Elbow:"))
    cases = f", over {counted(len(curve['cases']), 'case')}" if "cases" in curve else ""
    return Section(f"Curve {curve['name']}{cases}", elements, CurvesChart([(curve["name"], curve)]))


def shrink_section(shrink: ShrinkData) -> Section:
    elements = [
        Note(f"From length {shrink['length']:,}, it took {counted(shrink['trials'], 'trial')}."),
        Note(shrink["summary"]),
    ]
    if shrink["documents"]:
        elements.append(Note(listing(shrink["documents"], 10), tag="Documents:"))
    return Section(f"Shrink {shrink['name']}", elements)


def comparison_title(comparison: ComparisonData) -> str:
    (reference, _), (candidate, _) = named_curves(comparison)
    return f"{candidate} against {reference}"


def comparison_sections(comparison: ComparisonData) -> list[Section]:
    """The scores, the cost, and last of all the verdict."""
    curves = named_curves(comparison)
    return [
        Section("Quality", _quality(comparison), CurvesChart(curves)),
        Section("Cost per trial", [*_tokens_and_time(comparison), *_dollars(comparison)]),
        Section("Verdict", [Note(sentence) for sentence in comparison["verdict"]]),
    ]


def named_curves(comparison: ComparisonData) -> list[tuple[str, CurveData]]:
    reference, candidate = comparison["reference"], comparison["candidate"]
    if reference["name"] == candidate["name"]:
        return [("reference", reference), ("candidate", candidate)]
    return [(reference["name"], reference), (candidate["name"], candidate)]


def _paired(comparison: ComparisonData) -> list[tuple[str, PointData, GainData | None]]:
    """Both curves' points by length. The candidate's come second, and carry the gain."""
    gains = {gain["length"]: gain for gain in comparison["gains"]}
    pairs = [
        (name, point, gains.get(point["length"]) if is_candidate else None)
        for is_candidate, (name, curve) in enumerate(named_curves(comparison))
        for point in curve["points"]
    ]
    return sorted(pairs, key=lambda pair: pair[1]["length"])


def _quality(comparison: ComparisonData) -> list[Element]:
    pairs = _paired(comparison)
    points = [point for _, point, _ in pairs]
    rows = [
        [whole(p["length"]), name, numbers.score(p), gain_cell(gain)] for name, p, gain in pairs
    ]
    curves = named_curves(comparison)
    experiments = {_experiment(curve) for _, curve in curves}
    elements: list[Element] = (
        [Note(experiments.pop())]
        if len(experiments) == 1
        else [Note(f"{name}: {_experiment(curve)}") for name, curve in curves]
    )
    elements += [_score_table(["length", "curve", "score", "gain"], rows, points, labels=2)]
    elements += _score_notes(points)
    if any(gain["within_noise"] and gain["gain"] for gain in comparison["gains"]):
        elements.append(Note(NOISE_KEY))
    return elements + [
        note for name, curve in curves for note in overflow_notes(curve, f"{name}: ")
    ]


def gain_cell(gain: GainData | None) -> str:
    if gain is None:
        return ""
    if gain["gain"] is None:
        return ABSENT
    return f"{'~' if gain['within_noise'] and gain['gain'] else ''}{gain['gain']:+z.2f}"


def _tokens_and_time(comparison: ComparisonData) -> list[Element]:
    pairs = _paired(comparison)
    has_workers = any(point["worker_tokens"] for _, point, _ in pairs)
    rows = []
    for name, point, gain in pairs:
        total, workers = point["tokens"], point["worker_tokens"]
        own = None if total is None else total - (workers or 0)
        tokens = [own, workers] if has_workers else [total]
        rows.append(
            [
                whole(point["length"]),
                name,
                *(whole(per_trial(amount, point)) for amount in tokens),
                ratio(gain["cost_ratio"]) if gain else "",
                numbers.seconds(point["seconds"]),
                ratio(gain["latency_ratio"]) if gain else "",
            ]
        )
    token_headers = ["main", "workers"] if has_workers else ["tokens"]
    (reference, _), (candidate, _) = curves = named_curves(comparison)
    first, second = (curve["source"] or "not measured" for _, curve in curves)
    sources = first if first == second else f"{first} for {reference}, {second} for {candidate}"
    headers = ["length", "curve", *token_headers, "x tokens", "seconds", "x time"]
    return [
        Table(headers, rows, labels=2),
        Note(
            ("Main is what the orchestrator, or a single agent, spends. " if has_workers else "")
            + f"A column with x is {candidate} divided by {reference}. Tokens are {sources}."
        ),
    ]


def _dollars(comparison: ComparisonData) -> list[Element]:
    """A table of their own, because 80 columns cannot hold them beside tokens and time."""
    pairs = _paired(comparison)
    if not _any_priced([point for _, point, _ in pairs]):
        return []
    rows = [
        [
            whole(point["length"]),
            name,
            dollars(per_trial(point.get("dollars"), point)),
            ratio(gain.get("dollar_ratio")) if gain else "",
        ]
        for name, point, gain in pairs
    ]
    return [
        Table(["length", "curve", "dollars", "x dollars"], rows, labels=2),
        Note("Dollars are at list prices, from a cold cache."),
    ]


def _any_priced(points: Sequence[PointData]) -> bool:
    return any(point.get("dollars") is not None for point in points)


def _experiment(curve: CurveData) -> str:
    filler = f" of {curve['filler']} filler" if curve["filler"] else ""
    seed = "" if curve["seed"] is None else f", with seed {curve['seed']}"
    return f"Lengths are in {curve['unit']}{filler}{seed}."


def telling_points(curve: CurveData) -> list[PointData]:
    """Both sides of the elbow, and lengths spread evenly from the shortest to the longest."""
    points, elbow = curve["points"], curve["elbow"]
    if len(points) <= _MOST_POINTS:
        return points
    bracket = (elbow["last_good"], elbow["first_bad"]) if elbow else ()
    spread = numbers.spread(len(points), _MOST_POINTS - 2)
    return [point for i, point in enumerate(points) if i in spread or point["length"] in bracket]


def _score_table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], points: Sequence[PointData], labels: int
) -> Table:
    key = _ERROR_KEY if any(point["standard_error"] for point in points) else _BAR_KEY
    return Table(headers, rows, labels, score_bars(points), key)


def score_bars(points: Sequence[PointData]) -> list[Bar | None]:
    return [
        None if p["score"] is None else Bar([("#", p["score"])], p["standard_error"] or 0)
        for p in points
    ]


def _score_notes(points: Sequence[PointData]) -> list[Note]:
    notes = []
    if any(point["standard_error"] is not None for point in points):
        notes.append(Note("+/- is one standard error of the mean score."))
    return notes + projection_notes(points)


def projection_notes(points: Sequence[PointData]) -> list[Note]:
    text = "A length is not judged if one of its trials has a stale recording."
    return [Note(text, "warn")] if any(point["score"] is None for point in points) else []


def _token_sum(curve: CurveData) -> str:
    sums = [point["tokens"] for point in curve["points"] if point["tokens"] is not None]
    if not sums:
        return "Tokens were not measured."
    text = f"Tokens are {curve['source']}, summed over each length's trials: {sum(sums):,} in all."
    costs = [cost for point in curve["points"] if (cost := point.get("dollars")) is not None]
    if not costs:
        return text
    some = f"The {counted(len(costs), 'length')} with a known price"
    subject = some if len(costs) < len(sums) else "They"
    return f"{text} {subject} cost {numbers.simulated_dollars(sum(costs))}."


def overflow_notes(curve: CurveData, prefix: str = "") -> list[Note]:
    found = [
        f"{point['overflows']:,} of {counted(point['trials'], 'trial')} at {point['length']:,}"
        for point in curve["points"]
        if point["overflows"]
    ]
    text = f"{prefix}{listing(found, 6)}. Such a trial scores 0."
    return [Note(text, "warn", "Overflows:")] if found else []

"""A run's curves and verdicts in few lines, for the terminal.

Curves that are compared with one reference share a table with it. The first few tables are shown
whole, and each curve after them gets one row. The key comes once, at the end.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_context.counting.billing import sum_if_known
from pytest_context.report import numbers
from pytest_context.report.numbers import ABSENT, dollars, whole
from pytest_context.report.outline import Element, Note, Section, Table
from pytest_context.report.sections import curves
from pytest_context.report.sections.scores import MEANINGS
from pytest_context.results import CurveData, GainData, PointData, TestData
from pytest_context.wording import counted

_MOST_TABLES = 6
_MOST_VERDICTS = 10
_MOST_SCORES_IN_A_ROW = 5


class _Member(NamedTuple):
    name: str
    curve: CurveData
    # Over the group's first curve, by length.
    gains: Mapping[int, GainData]


def curve_sections(tests: Sequence[TestData], names: Mapping[str, str]) -> list[Section]:
    groups = [(names[test["nodeid"]], group) for test in tests for group in _groups(test)]
    sections = [_group_section(test, group) for test, group in groups[:_MOST_TABLES]]
    if rest := [(test, each) for test, group in groups[_MOST_TABLES:] for each in group]:
        sections.append(_one_row_each(rest))
    if sections:
        shown = [member for _, group in groups[:_MOST_TABLES] for member in group]
        sections.append(Section("", _key(shown)))
    return sections


def verdict_sections(tests: Sequence[TestData], names: Mapping[str, str]) -> list[Section]:
    sections = []
    for test in tests:
        place = f"in {names[test['nodeid']]}"
        for comparison in test["comparisons"]:
            title = f"Verdict on {curves.comparison_title(comparison)}, {place}"
            sections.append(Section(title, [Note(text) for text in comparison["verdict"]]))
        for shrink in test["shrinks"]:
            title = f"Shrink of {shrink['name']}, {place}"
            sections.append(Section(title, [Note(shrink["summary"])]))
    if hidden := len(sections[_MOST_VERDICTS:]):
        more = Note(f"-v adds {counted(hidden, 'more verdict')}.")
        sections[_MOST_VERDICTS:] = [Section("", [more])]
    return sections


def _groups(test: TestData) -> list[list[_Member]]:
    groups: list[list[_Member]] = []
    for comparison in test["comparisons"]:
        (name, reference), candidate = curves.named_curves(comparison)
        group = next((each for each in groups if each[0][:2] == (name, reference)), None)
        if group is None:
            groups.append(group := [_Member(name, reference, {})])
        if all(member[:2] != candidate for member in group):
            group.append(_Member(*candidate, {g["length"]: g for g in comparison["gains"]}))
    compared = [member.curve for group in groups for member in group]
    return groups + [[_Member(c["name"], c, {})] for c in test["curves"] if c not in compared]


def _group_section(test: str, group: Sequence[_Member]) -> Section:
    is_single = len(group) == 1
    elements: list[Element] = [_table(group)]
    for name, curve, _ in group:
        label = "" if is_single else f"{name}: "
        elbow = [curve["elbow"]["summary"]] if curve["elbow"] else []
        elements.append(Note(label + " ".join([*elbow, *_failed_trials(curve), _spent(curve)])))
        elements += curves.overflow_notes(curve, label)
    if len(_lengths(group)) < len({p["length"] for each in group for p in each.curve["points"]}):
        elements.append(Note("Some lengths are left out of the table."))
    names = " and ".join(member.name for member in group)
    fillers = dict.fromkeys(member.curve["filler"] for member in group if member.curve["filler"])
    filler = f" ({' and '.join(fillers)} filler)" if fillers else ""
    return Section(f"Curve{'' if is_single else 's'} {names}, in {test}{filler}", elements)


def _lengths(group: Sequence[_Member]) -> set[int]:
    return {point["length"] for member in group for point in curves.telling_points(member.curve)}


def _table(group: Sequence[_Member]) -> Table:
    lengths = _lengths(group)
    pairs = [(m, point) for m in group for point in m.curve["points"] if point["length"] in lengths]
    pairs.sort(key=lambda pair: pair[1]["length"])
    is_single = len(group) == 1
    headers = [group[0].curve["unit"]]
    headers += (
        ["score", "trials", "tokens", "peak"] if is_single else ["curve", "score", "gain", "tokens"]
    )
    rows = []
    for member, point in pairs:
        length, score, tokens = whole(point["length"]), numbers.score(point), whole(point["tokens"])
        if is_single:
            rows.append([length, score, whole(point["trials"]), tokens, whole(point["peak"])])
        else:
            gain = curves.gain_cell(member.gains.get(point["length"]))
            rows.append([length, member.name, score, gain, tokens])
    return Table(headers, rows, 0 if is_single else 2, curves.score_bars([p for _, p in pairs]))


def _failures(points: Sequence[PointData]) -> Counter[str]:
    return sum((Counter(point.get("failures", {})) for point in points), Counter())


def _failed_trials(curve: CurveData) -> list[str]:
    failures = _failures(curve["points"])
    kinds = ", ".join(f"{failures[kind]:,} {kind}" for kind in MEANINGS if failures[kind])
    trials = counted(sum(point["trials"] for point in curve["points"]), "trial")
    return [f"{failures.total():,} of {trials} scored under 1 ({kinds})."] if failures else []


def _spent(curve: CurveData) -> str:
    if (tokens := numbers.curve_tokens(curve)) is None:
        return "Tokens were not measured."
    total = sum_if_known(p.get("dollars") for p in curve["points"] if p["tokens"] is not None)
    cost = "" if total is None else f" and {dollars(total)}"
    return f"It spent {tokens:,} tokens ({curve['source']}){cost} in all."


def _one_row_each(members: Sequence[tuple[str, _Member]]) -> Section:
    def scores(points: Sequence[PointData]) -> str:
        places = sorted(numbers.spread(len(points), _MOST_SCORES_IN_A_ROW)) if points else []
        picked = (points[place]["score"] for place in places)
        return " ".join(ABSENT if score is None else f"{score:.2f}" for score in picked)

    rows = [
        [test, name, scores(curve["points"]), whole(numbers.curve_tokens(curve))]
        for test, (name, curve, _) in members
    ]
    return Section(
        counted(len(rows), "more curve"),
        [
            Table(["test", "curve", "scores", "tokens"], rows, labels=2),
            Note(f"Up to {_MOST_SCORES_IN_A_ROW} scores, shortest length first. -v shows all."),
        ],
    )


def _key(members: Sequence[_Member]) -> list[Note]:
    points = [point for member in members for point in member.curve["points"]]
    gains = [gain for member in members for gain in member.gains.values()]
    notes = [Note(" ".join(_signs(points, gains))), *curves.projection_notes(points)]
    failures = _failures(points)
    return notes + [Note(MEANINGS[kind], tag=f"{kind}:") for kind in MEANINGS if failures[kind]]


def _signs(points: Sequence[PointData], gains: Sequence[GainData]) -> Iterator[str]:
    yield "Tokens are summed over a length's trials."
    if any(point["score"] is not None for point in points):
        yield "Bars show the mean score, 0 to 1."
    if any(point["standard_error"] is not None for point in points):
        yield "+/- and [ ] are its standard error."
    if any(gain["within_noise"] and gain["gain"] for gain in gains):
        yield curves.NOISE_KEY

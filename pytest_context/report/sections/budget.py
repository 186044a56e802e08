"""The budget by window, turn and part."""

from collections.abc import Sequence

from pytest_context.report.numbers import share_of, source_words, spread, whole
from pytest_context.report.outline import Bar, Element, Note, Section, Table, TurnsChart
from pytest_context.report.sections.diagnosis import catalogue_section, diagnosis_sections
from pytest_context.report.terminal_layout import section_lines
from pytest_context.results import BudgetData, TurnData, WindowData
from pytest_context.windows.main_window import choose_main
from pytest_context.wording import counted

_MOST_WINDOWS = 10
_MOST_WINDOWS_BY_TURN = 3
_MOST_TURNS = 12


def render_budget(budget: BudgetData, *, advice: bool = True) -> list[str]:
    return [line.text for line in section_lines(budget_sections(budget, advice=advice))][1:]


def budget_sections(budget: BudgetData, *, advice: bool) -> list[Section]:
    if not budget["calls"]:
        return [Section("Budget", [Note("No model call was seen.", "warn")])]
    if _is_catalogue(budget):
        return [catalogue_section(budget, advice=advice)]
    windows = [window for window in budget["windows"] if window["turns"]]
    elements: list[Element] = [
        Note(
            f"{counted(budget['calls'], 'call')} read {budget['input_tokens']:,} tokens and wrote "
            f"{budget['output_tokens']:,}. The peak context is {budget['peak']:,} tokens."
        ),
        Note(f"Totals are {_sources(budget)}. {_split(budget['counter'])}"),
    ]
    if len(windows) > 1:
        elements += _windows_overview(windows)
    return [
        Section("Budget", elements),
        *map(_window_section, _main_and_largest(windows, _MOST_WINDOWS_BY_TURN)),
        *diagnosis_sections(budget, advice=advice),
    ]


def _turns(budget: BudgetData) -> list[TurnData]:
    return [turn for window in budget["windows"] for turn in window["turns"]]


def _is_catalogue(budget: BudgetData) -> bool:
    turns = _turns(budget)
    return (
        len(turns) == 1
        and bool(budget["diagnosis"]["tools"])
        and turns[0]["tools"] == turns[0]["context"]
    )


def _sources(budget: BudgetData) -> str:
    """The weakest source also covers calls that are no window's turn, such as a summariser's."""
    sources = {turn["source"] for turn in _turns(budget)} | {budget["source"] or ""}
    return " or ".join(map(source_words, sorted(sources - {""}))) or "of unknown origin"


def _split(counter: str) -> str:
    how = "is estimated" if counter == "estimate" else f"comes from the {counter} counter"
    return f"The split into parts {how}."


def _main_and_largest(windows: Sequence[WindowData], most: int) -> list[WindowData]:
    """In their own order."""
    parents = {window["name"]: window["parent"] for window in windows}
    main = choose_main(parents, {window["name"]: len(window["turns"]) for window in windows})
    ranked = sorted(
        range(len(windows)), key=lambda i: (windows[i]["name"] != main, -windows[i]["peak"])
    )
    return [windows[i] for i in sorted(ranked[:most])]


def _windows_overview(windows: Sequence[WindowData]) -> list[Element]:
    shown = _main_and_largest(windows, _MOST_WINDOWS)
    rows = [
        [
            window["name"],
            whole(len(window["turns"])),
            whole(window["fixed"]),
            whole(window["growth_per_turn"]),
            _peak(window),
            whole(window["spent"]),
        ]
        for window in shown
    ]
    elements: list[Element] = [Table(["window", "turns", "fixed", "growth", "peak", "spent"], rows)]
    if hidden := len(windows) - len(shown):
        spent = sum(w["spent"] for w in windows) - sum(w["spent"] for w in shown)
        elements.append(
            Note(f"Not shown: {counted(hidden, 'smaller window')}, with {spent:,} tokens spent.")
        )
    if len(windows) > _MOST_WINDOWS_BY_TURN:
        largest = _MOST_WINDOWS_BY_TURN - 1
        elements.append(
            Note(f"The main window and the {largest} largest others follow, turn by turn.")
        )
    return elements


def _context(turn: TurnData) -> str:
    return ("<=" if turn["upper_bound"] else "") + whole(turn["context"])


def _peak(window: WindowData) -> str:
    return _context(max(window["turns"], key=lambda turn: turn["context"]))


def _window_section(window: WindowData) -> Section:
    turns = window["turns"]
    shown = _telling_turns(turns)
    rows = [
        [
            whole(i + 1),
            *(whole(tokens) for _, tokens in _parts(turns[i])),
            _context(turns[i]),
        ]
        for i in shown
    ]
    bars = [
        Bar([(letter, share_of(tokens, window["peak"])) for letter, tokens in _parts(turns[i])])
        for i in shown
    ]
    headers = ["turn", "system", "tools", "history", "results", "context"]
    key = "Bars: S system, t tools, h history, R tool results."
    parent = f", started by {window['parent']}" if window["parent"] else ""
    fixed = whole(window["fixed"])
    growth = f" It grows by {whole(window['growth_per_turn'])} a turn." if len(turns) > 1 else ""
    return Section(
        f"Window {window['name']}{parent}",
        [
            Note(f"It peaks at {_peak(window)} tokens. Its fixed cost is {fixed}.{growth}"),
            Table(headers, rows, labels=0, bars=bars, key=key),
            *_reservations(window, len(shown)),
        ],
        TurnsChart(window),
    )


def _parts(turn: TurnData) -> list[tuple[str, int]]:
    return [
        ("S", turn["system"]),
        ("t", turn["tools"]),
        ("h", turn["history"]),
        ("R", turn["tool_results"]),
    ]


def _telling_turns(turns: Sequence[TurnData]) -> list[int]:
    """The positions of the peak, and of turns spread evenly from the first to the last."""
    if len(turns) <= _MOST_TURNS:
        return list(range(len(turns)))
    peak = max(range(len(turns)), key=lambda i: turns[i]["context"])
    return sorted({peak, *spread(len(turns), _MOST_TURNS - 1)})


def _reservations(window: WindowData, shown: int) -> list[Note]:
    turns = window["turns"]
    notes = []
    if shown < len(turns):
        notes.append(f"The table shows {shown} of {len(turns):,} turns, including the peak.")
    by_source: dict[str, list[int]] = {}
    for number, turn in enumerate(turns, start=1):
        by_source.setdefault(turn["source"], []).append(number)
    if len(by_source) > 1:
        sources = (f"{source} for {_spans(numbers)}" for source, numbers in by_source.items())
        notes.append(f"Totals are {'; '.join(sources)}.")
    if any(turn["upper_bound"] for turn in turns):
        notes.append(
            "<= marks an upper bound: the provider reported only the sum of several passes."
        )
    if window["inferred"]:
        notes.append(
            f"Up to {window['inferred']:,} of the system tokens are inferred: they stand for what "
            "the transcript leaves out."
        )
    return [Note(note) for note in notes]


def _spans(numbers: Sequence[int]) -> str:
    """`turns 1-3, 7`, or only how many where they are too scattered to list."""
    present = set(numbers)
    starts = [number for number in numbers if number - 1 not in present]
    ends = [number for number in numbers if number + 1 not in present]
    if len(starts) > 5:
        return counted(len(numbers), "turn")
    spans = (f"{a}" if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))
    return f"turn{'s' if len(numbers) > 1 else ''} {', '.join(spans)}"

"""Where a budget's tokens go, and what would save them."""

from collections.abc import Sequence
from itertools import accumulate

from pytest_context.report.numbers import (
    ABSENT,
    dollars,
    percent,
    share_of,
    simulated_dollars,
    whole,
)
from pytest_context.report.outline import Element, Note, Section, Table
from pytest_context.results import BudgetData, ContentData, DiagnosisData, ToolCostData
from pytest_context.wording import counted, listing

_MOST_TOOLS = 8
_MOST_CATALOGUE_TOOLS = 20


def diagnosis_sections(budget: BudgetData, *, advice: bool) -> list[Section]:
    diagnosis = budget["diagnosis"]
    sections = [
        Section("Diagnosis", _findings(budget, advice)),
        Section("Fixed cost by tool", _tool_costs(diagnosis)),
        Section("Largest tool results", _contents(budget, diagnosis["largest_results"])),
        Section(
            "In the window more than once", _contents(budget, diagnosis["duplicates"], "copies")
        ),
        Section(
            "Repeated identical tool calls", _contents(budget, diagnosis["repeated_calls"], "calls")
        ),
    ]
    return [section for section in sections if section.elements]


def catalogue_section(budget: BudgetData, *, advice: bool) -> Section:
    """Tools that no conversation has used yet: all that can be ranked is their size."""
    diagnosis, total = budget["diagnosis"], budget["peak"]
    tools = diagnosis["tools"]
    shown = tools[:_MOST_CATALOGUE_TOOLS]
    savings = list(accumulate(tool["tokens"] for tool in shown))
    rows = [
        [
            tool["name"],
            whole(tool["tokens"]),
            whole(saved),
            percent(share_of(saved, total)),
            whole(total - saved),
        ]
        for tool, saved in zip(shown, savings, strict=True)
    ]
    how = (
        "estimated"
        if budget["counter"] == "estimate"
        else f"{budget['source']} by {budget['counter']}"
    )
    return Section(
        "Tool catalogue",
        [
            Note(f"{counted(len(tools), 'tool')}: {total:,} tokens on every call ({how})."),
            Note(
                "Largest first. `saved` is what you save by dropping a tool and all those above it."
            ),
            Table(["tool", "tokens", "saved", "share", "left"], rows),
            *_rest_of_the_fixed_cost(diagnosis, len(shown)),
            *([_drop_first(tools, total)] if advice else []),
        ],
    )


def _drop_first(tools: Sequence[ToolCostData], total: int) -> Note:
    first = tools[: min(5, (len(tools) + 1) // 2)]
    saved = sum(tool["tokens"] for tool in first)
    return Note(
        f"{', '.join(tool['name'] for tool in first)}, unless the agent "
        f"needs {'them' if len(first) > 1 else 'it'}. That saves {saved:,} "
        f"tokens a call ({percent(share_of(saved, total))}).",
        tag="Drop first:",
    )


def _findings(budget: BudgetData, advice: bool) -> list[Note]:
    diagnosis = budget["diagnosis"]
    notes = []
    if dominant := diagnosis["dominant"]:
        part = dominant["part"].replace("_", " ")
        if part == "system" and any(window["inferred"] for window in budget["windows"]):
            part = "system, with what is inferred"
        share = percent(dominant["share"])
        notes.append(Note(f"{part} ({share} of the peak context)", tag="Largest part:"))
        if advice:
            notes.append(Note(dominant["failure_mode"], tag="Risk:"))
            notes.append(Note(dominant["lever"], tag="To fix:"))
    if compactions := diagnosis["compactions"]:
        places = [
            f"{each['window']} at turn {each['turn']:,} ({each['before']:,} -> {each['after']:,})"
            for each in compactions
        ]
        notes.append(Note(listing(places, 3), tag="Compactions:"))
    if cached := _cache_shares(diagnosis):
        notes.append(Note(cached, tag="Read from cache:"))
    if cost := _cost(diagnosis):
        notes.append(Note(cost, tag="Cost:"))
    return notes


def _cache_shares(diagnosis: DiagnosisData) -> str:
    """A transcript cannot be simulated, so its `cache_share` only repeats what was reported."""
    reported, sources = diagnosis["cache_read_share"], diagnosis.get("cache_sources", ["simulated"])
    simulated = diagnosis.get("cache_share") if "simulated" in sources else None
    if not (reported or simulated):
        return ""
    how = f"{'partly ' if 'reported' in sources else ''}simulated from a cold start"
    if reported is None:
        return f"{percent(simulated or 0)} of the input, {how}."
    text = f"{percent(reported)} of the input, as the provider reported."
    return text if simulated is None else f"{text} It is {percent(simulated)} when {how}."


def _cost(diagnosis: DiagnosisData) -> str:
    billed, cold = diagnosis["dollars"], diagnosis.get("cost")
    if billed is None or isinstance(billed, str):
        unknown = "unknown, as a price or a call's usage is missing" if billed else ""
        return unknown if cold is None else simulated_dollars(cold)
    if cold is None or dollars(cold) == dollars(billed):
        return f"{dollars(billed)} at list prices"
    return f"{simulated_dollars(cold)}, or {dollars(billed)} with the real cache"


def _tool_costs(diagnosis: DiagnosisData) -> list[Element]:
    tools = diagnosis["tools"]
    if not tools:
        return []
    rows = [[t["name"], whole(t["tokens"]), whole(t["calls"])] for t in tools[:_MOST_TOOLS]]
    elements: list[Element] = [
        Table(["tool", "tokens", "calls"], rows),
        *_rest_of_the_fixed_cost(diagnosis, len(rows)),
    ]
    if unused := [tool for tool in tools if not tool["calls"]]:
        names = listing([tool["name"] for tool in unused], 5)
        tokens = sum(tool["tokens"] for tool in unused)
        elements.append(Note(f"{names} ({tokens:,} tokens).", "warn", "Offered but never used:"))
    return elements


def _rest_of_the_fixed_cost(diagnosis: DiagnosisData, shown: int) -> list[Note]:
    notes = []
    if rest := diagnosis["tools"][shown:]:
        tokens = sum(tool["tokens"] for tool in rest)
        notes.append(
            Note(f"Not shown: {counted(len(rest), 'smaller tool')}, with {tokens:,} tokens.")
        )
    if hidden := diagnosis["hidden_tool_prompt"]:
        notes.append(Note(f"The provider's hidden tool prompt takes {hidden:,} tokens."))
    return notes


def _contents(budget: BudgetData, contents: Sequence[ContentData], times: str = "") -> list[Table]:
    """`times` names what is counted, if anything is."""
    if not contents:
        return []
    names = [content.get("call") or content["tool"] or ABSENT for content in contents]
    labels = {
        "window": [content["window"] for content in contents],
        "call" if any("call" in content for content in contents) else "tool": names,
        "excerpt": [content["excerpt"] for content in contents],
    }
    if len(budget["windows"]) == 1:
        del labels["window"]
    # The text of a call is its arguments, which its name has shown.
    if not any(labels["excerpt"]) or (times == "calls" and "call" in labels):
        del labels["excerpt"]
    counts = {times: [whole(content["times"]) for content in contents]} if times else {}
    columns = labels | counts | {"tokens": [whole(content["tokens"]) for content in contents]}
    return [Table(list(columns), list(zip(*columns.values(), strict=True)), len(labels))]

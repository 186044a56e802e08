"""The figures of a window that limits and baselines hold, and what is behind each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from pytest_context.analysis.budget.measure_table import MEASURES, WINDOW_MEASURES
from pytest_context.analysis.budget.spills import spills_of
from pytest_context.content import Json
from pytest_context.protocols.claude_code.spills import Spill
from pytest_context.trace import (
    PART_NAMES,
    Call,
    Window,
    exchange_of,
    hidden_tool_prompt,
    largest_result_tool,
)
from pytest_context.wording import counted, plain

# A tool whose results are at least this share of a context is worth naming in any case.
_NOTABLE_SHARE = 0.1
_ROLE_WORDS, _ROLE_CHARACTERS = 8, 400

# The names of windows that nothing names.
UNNAMED = ("agent", "worker")


def family_name(window: Window) -> str:
    """The name that parallel workers share: `researcher` for `researcher#2`."""
    return re.sub(r"#\d+$", "", window.name)


def opening_words(text: str) -> str:
    """The first plain words of a prompt, which leaves out dates, ids and keys."""
    said = (word.strip(".,:;!?") for word in text[:_ROLE_CHARACTERS].split())
    return " ".join([word for word in said if word.isalpha() and len(word) < 16][:_ROLE_WORDS])


def name_matches(window: Window, pattern: str | None) -> bool:
    names = window.name, family_name(window)
    return pattern is None or any(name == pattern or fnmatchcase(name, pattern) for name in names)


def worst_call(window: Window, measure: str) -> Call:
    """The call at which a measure is highest."""
    attribute = "total" if measure in ("peak", "growth_per_turn") else measure
    return max(window.calls, key=lambda call: getattr(call.parts, attribute))


def measure_of(window: Window, measure: str) -> float:
    if measure in ("peak", "growth_per_turn"):
        return float(getattr(window, measure))
    sent = float(getattr(worst_call(window, measure).parts, measure))
    spilled = [spill.tokens for spill in _spills_behind(window, measure)]
    return sent + sum(spilled) if measure == "tool_results" else max([sent, *spilled])


def _spills_behind(window: Window, measure: str) -> list[Spill]:
    """A result that was too large to be sent must not pass for a small one."""
    return spills_of(window) if measure in ("tool_results", "largest_tool_result") else []


def figures_of(window: Window) -> Json:
    """Every measure, and the tokens of each tool and of its results, at their highest."""
    figures: Json = {name: round(measure_of(window, name)) for name in WINDOW_MEASURES}
    for key in ("tools_by_name", "tool_results_by_name"):
        figures[key] = highest_by_name(getattr(call.parts, key) for call in window.calls)
    return figures


def highest_by_name(tokens_of_calls: Iterable[Mapping[str, int]]) -> dict[str, int]:
    highest: dict[str, int] = {}
    for by_name in tokens_of_calls:
        for name, tokens in by_name.items():
            highest[name] = max(tokens, highest.get(name, 0))
    return highest


def tools_called(windows: Iterable[Window]) -> Counter[str]:
    """How often their models called each tool."""
    exchanges = (exchange_of(call) for window in windows for call in window.calls)
    return Counter(block.tool for exchange in exchanges for block in exchange.tool_calls)


def largest(by_name: Mapping[str, int]) -> tuple[str, int]:
    name, tokens = min(by_name.items(), key=lambda item: (-item[1], item[0]), default=("", 0))
    return plain(name), tokens


def culprit(window: Window, measure: str) -> str:
    """What a measure of this window is mostly made of, as the end of a sentence."""
    call = worst_call(window, measure)
    parts = call.parts
    spill = max(_spills_behind(window, measure), default=None)
    if spill and spill.tokens > parts.largest_tool_result:
        return spill.phrase
    if measure == "peak":
        sizes = {name: getattr(parts, name) for name in PART_NAMES}
        return _dominant(sizes, call)
    if measure == "fixed":
        return _dominant({"system": parts.system, "tools": parts.tools}, call)
    if measure == "growth_per_turn":
        return _growth(window)
    if measure == "largest_tool_result":
        return f"it came from `{plain(largest_result_tool(parts))}`"
    return _inside(measure, call)


def spend_culprit(calls: Iterable[Call]) -> str:
    """What the input of all these calls is mostly made of."""
    sizes: Counter[str] = Counter()
    results: Counter[str] = Counter()
    unseen = 0
    for call in calls:
        unseen += call.parts.inferred if "messages" in exchange_of(call).prompt.missing else 0
        sizes.update({name: getattr(call.parts, name) for name in PART_NAMES})
        results.update(call.parts.tool_results_by_name)
    if 2 * unseen > sizes.total():
        return "the trace does not show most of the input"
    part, _ = largest(sizes)
    text = f"{_share(part, sizes)} of the input"
    tool, tokens = largest(results)
    if tokens and tokens >= _NOTABLE_SHARE * sizes.total():
        text += f", and results of `{tool}` account for {tokens:,}"
    return text


def _share(part: str, sizes: Mapping[str, int]) -> str:
    subject = "the system prompt" if part == "system" else MEASURES[part].title
    verb = "are" if part.startswith("tool") else "is"
    return f"{subject} {verb} {sizes[part] / max(sum(sizes.values()), 1):.0%}"


def _dominant(sizes: dict[str, int], call: Call) -> str:
    part, _ = largest(sizes)
    text = _share(part, sizes)
    if part == "tool_results":
        return f"{text}, and {_inside(part, call)}"
    if part == "tools" or (part == "system" and call.parts.inferred):
        text += f" ({_inside(part, call)})"
    if sizes.get("tool_results", 0) >= max(_NOTABLE_SHARE * call.context, 1):
        text += f"; {_share('tool_results', sizes)}, and {_inside('tool_results', call)}"
    return text


def _inside(part: str, call: Call) -> str:
    prompt = exchange_of(call).seen
    if part == "tool_results":
        tool, tokens = largest(call.parts.tool_results_by_name)
        results = [b for b in prompt.history.blocks() if b.kind == "tool_result"]
        calls = max(1, sum(plain(block.tool) == tool for block in results))
        return f"`{tool}` returned {tokens:,} of them in {counted(calls, 'call')}"
    if part == "tools":
        tool, tokens = largest(call.parts.tools_by_name)
        hidden = hidden_tool_prompt(call.parts)
        text = (
            f"{counted(len(call.parts.tools_by_name), 'tool')}, the largest `{tool}` at {tokens:,}"
        )
        return f"{text}, and {hidden:,} that the provider adds" if hidden > tokens else text
    if part == "history":
        return f"{counted(prompt.history.length, 'message')}, not counting their tool results"
    if call.parts.inferred:
        return (
            f"{call.parts.inferred:,} of it is inferred: the provider counted it, "
            "and the transcript does not show it"
        )
    return f"it has {counted(sum(map(len, prompt.system)), 'character')}"


def _growth(window: Window) -> str:
    sizes: Counter[str] = Counter(dict.fromkeys(PART_NAMES, 0))
    results: Counter[str] = Counter()
    for before, after in zip(window.calls, window.calls[1:], strict=False):
        if after.context > before.context:
            for name in PART_NAMES:
                sizes[name] += max(0, getattr(after.parts, name) - getattr(before.parts, name))
            earlier = Counter(before.parts.tool_results_by_name)
            results += Counter(after.parts.tool_results_by_name) - earlier
    text = f"{_share(largest(sizes)[0], sizes)} of the growth"
    tool, tokens = largest(results)
    return f"{text}, and `{tool}` added {tokens:,}" if tokens else text

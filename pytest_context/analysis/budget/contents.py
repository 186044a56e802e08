"""What a window's context is made of, block by block, in figures that a baseline can keep.

Blocks are grouped by source: the system prompt, the user's text, the model's text, its reasoning,
its tool calls, and the results of each tool. Sizes are in characters, to two digits.

Example: a window whose `read` returned six pages of 2,000 characters, and which never held more
than two of them, has {"made": 6, "mean": 2000, "held": 2, "characters": 4000} for `result:read`.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pytest_context.analysis.budget.compactions import compacting_turns, last_run
from pytest_context.analysis.budget.measures import worst_call
from pytest_context.content import Block, History, Json, Message, Prompt
from pytest_context.trace import Window, conversation_of, exchange_of

RESULT = "result:"

# Forms that take many tokens for what they say.
FORMS = {
    "base64": re.compile(
        r"(?<![\w+/-])(?=[\w+/-]{0,60}[0-9+/])(?=[\w+/-]{0,60}[A-Z])(?:[\w+/-]{60,}(?:\r?\n|\\n)?)+",
        re.ASCII,
    ),
    "escapes": re.compile(r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}"),
    "indentation": re.compile(
        r"""(?<=[\[{,"'\d\]}el]) ?(?:\n|\\n)(?: |\t|\\t)+(?=[-\[{"'\d\]}\\])"""
    ),
}
# A shorter text, such as "Go on." or a stock error, is expected to recur.
_SHORTEST_COPY, _SHORTEST_COPIED_LINE = 30, 80


def contents_of(window: Window, restarts: int) -> Json:
    """Only what is not zero is given. `restarts` count among its compactions."""
    prompts = [exchange_of(call).seen for call in window.calls]
    fullest = (worst_call(window, part) for part in ("system", "history", "tool_results"))
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for call in dict.fromkeys(fullest):
        for source, figures in _held_in(exchange_of(call).seen).items():
            sources[source] |= figures
    for source, sizes in _sizes_as_made(prompts).items():
        sources[source].update(made=len(sizes), mean=sum(sizes) // len(sizes))
    turns = compacting_turns(window)
    totals = {
        "compactions": len(turns) + restarts,
        "compactions_in_a_row": last_run(turns),
        "summaries": len(conversation_of(window).summaries),
        "tasks": _tasks(exchange_of(worst_call(window, "history")).seen.history),
        "opening_replies": sum(m.role == "assistant" for m in prompts[0].history.messages()),
    }
    by_source = {name: _rounded(figures) for name, figures in sources.items()}
    return {**_rounded(totals), "sources": by_source}


def _rounded(figures: dict[str, int]) -> Json:
    """So that a longer id or folder name leaves the stored figure as it is."""
    sizes = ("characters", "mean", "repeated", *FORMS)
    return {k: int(float(f"{n:.2g}")) if k in sizes else n for k, n in figures.items() if n}


def blocks_by_source(prompt: Prompt) -> Iterator[tuple[str, Block]]:
    yield from (("system", Block("text", text)) for text in prompt.system)
    for message in prompt.history.messages():
        yield from ((_source_of(message, block), block) for block in message.blocks)


def _source_of(message: Message, block: Block) -> str:
    if block.kind == "tool_result":
        return RESULT + block.tool
    if block.kind == "tool_call":
        return "calls"
    if block.kind == "thinking" or (block.kind == "extra" and message.role == "assistant"):
        return "reasoning"
    return "assistant" if message.role == "assistant" else "user"


def _held_in(prompt: Prompt) -> dict[str, Counter[str]]:
    held: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for source, block, copied in with_copies(prompt):
        held[source].update(
            held=1,
            characters=len(block.text) + block.encrypted_chars,
            media=len(block.media),
            copies=2 * len(copied) > len(block.text),
            repeated=len(copied),
            **{name: sum(map(len, form.findall(block.text))) for name, form in FORMS.items()},
        )
    return held


def with_copies(prompt: Prompt) -> Iterator[tuple[str, Block, str]]:
    """Each block after its source, and the text in it that the request has already held."""
    seen: set[str] = set()
    for source, block in blocks_by_source(prompt):
        text, copied = block.text.strip(), []
        if len(text) >= _SHORTEST_COPY and text in seen and source != "calls":
            yield source, block, text
            continue
        for line in _halves(text) or text.splitlines():
            if len(line) >= _SHORTEST_COPIED_LINE:
                copied += [line] if line in seen else []
                seen.add(line)
        seen.add(text)
        yield source, block, "\n".join(copied)


def _halves(text: str) -> list[str]:
    """Its two halves, if it is one text twice."""
    again = text.find(text[:_SHORTEST_COPIED_LINE], 1)
    first = text[:again].strip()
    return [first, first] if again > 0 and first == text[again:] else []


def _sizes_as_made(prompts: Iterable[Prompt]) -> dict[str, list[int]]:
    """For each tool, the size of each result before anything cleared or shortened it."""
    visited: set[History] = set()
    sizes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for prompt in prompts:
        for message in prompt.history.unvisited(visited):
            for block in (block for block in message.blocks if block.kind == "tool_result"):
                sizes[RESULT + block.tool].setdefault(block.call_id, len(block.text))
    return {source: list(by_call.values()) for source, by_call in sizes.items()}


def _tasks(history: History) -> int:
    """How many times the user speaks after a final answer."""
    return sum(
        earlier.role == "assistant" and not earlier.tool_calls and bool(later.text)
        for earlier, later in pairwise(history.messages())
        if later.role == "user"
    )

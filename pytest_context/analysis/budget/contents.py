"""What a window's context is made of, block by block, in figures that a baseline can keep.

Blocks are grouped by source: the system prompt, the user's text, the model's text, its reasoning,
its tool calls, and the results of each tool. Sizes are in characters, to two digits.

Example: a window whose `read` returned six pages of 2,000 characters, and which never held more
than two of them, has {"made": 6, "mean": 2000, "held": 2, "characters": 4000} for `result:read`.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pytest_context.analysis.budget.compactions import Cuts, last_run
from pytest_context.analysis.budget.measures import worst_call
from pytest_context.content import Block, History, Json, Message, Prompt
from pytest_context.trace import Window, conversation_of, exchange_of

RESULT = "result:"

_BASE64 = re.compile(r"(?<![\w+/-])(?:[\w+/-]{60,}(?:\r?\n|\\n)?)+", re.ASCII)
_ESCAPES = re.compile(r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}")
_INDENTATION = re.compile(r"""(?<=[\[{,"'\d\]}el]) ?(?:\n|\\n)(?: |\t|\\t)+(?=[-\[{"'\d\]}\\])""")
# Two fifths of base64 are capitals. Of a path in camel case, a tenth are.
_LEAST_CAPITALS, _SAMPLE = 0.25, 400
_ROUNDED = ("characters", "mean", "repeated", "base64", "escapes", "indentation")
# How many of the latest long blocks are sought inside a later one.
_RECENT_BLOCKS = 4
# A shorter text, such as "Go on." or a stock error, is expected to recur.
_SHORTEST_COPY, _SHORTEST_COPIED_LINE = 30, 80


def contents_of(window: Window, cuts: Cuts, restarts: int) -> Json:
    """Only what is not zero is given. `restarts` count among its compactions."""
    prompts = [exchange_of(call).seen for call in window.calls]
    fullest = [worst_call(window, part) for part in ("system", "history", "tool_results")]
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for call in dict.fromkeys(fullest):
        for source, figures in _held_in(exchange_of(call).seen).items():
            sources[source] |= figures
    for source, sizes in _sizes_as_made(prompts).items():
        sources[source].update(made=len(sizes), mean=sum(sizes) // len(sizes))
    held = [[b.kind for b in exchange_of(call).seen.history.blocks()] for call in fullest]
    totals = {
        "compactions": len(cuts.turns) + restarts,
        # This can fail a test, and stored baselines have it for these turns alone.
        "compactions_in_a_row": last_run(cuts.dropping),
        "fresh_starts": cuts.fresh_starts,
        "results": max(kinds.count("tool_result") for kinds in held),
        "messages": max(prompt.history.length for prompt in prompts),
        "summaries": len(conversation_of(window).summaries),
        "tasks": _tasks(exchange_of(worst_call(window, "history")).seen.history),
        "opening_replies": sum(m.role == "assistant" for m in prompts[0].history.messages()),
    }
    by_source = {name: _rounded(figures) for name, figures in sources.items()}
    return {**_rounded(totals), "sources": by_source}


def _rounded(figures: dict[str, int]) -> Json:
    return {k: two_digits(n) if k in _ROUNDED else n for k, n in figures.items() if n}


def two_digits(number: int) -> int:
    """So that a longer id or folder name leaves the stored figure as it is."""
    return int(float(f"{number:.2g}"))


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
            base64=sum(map(len, filter(_is_base64, _BASE64.findall(block.text)))),
            escapes=sum(map(len, _ESCAPES.findall(block.text))),
            indentation=sum(map(len, _INDENTATION.findall(block.text))),
        )
    return held


def _is_base64(run: str) -> bool:
    start = run[:_SAMPLE]
    is_sequence = start.isalpha() and start.isupper()
    return not is_sequence and sum(map(str.isupper, start)) >= _LEAST_CAPITALS * len(start)


def with_copies(prompt: Prompt) -> Iterator[tuple[str, Block, str]]:
    """Each block after its source, and the text in it that the request has already held."""
    seen: set[str] = set()
    recent: deque[str] = deque(maxlen=_RECENT_BLOCKS)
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
        quoted = [earlier for earlier in recent if earlier in text]
        recent.extend([text] if len(text) >= 2 * _SHORTEST_COPIED_LINE else [])
        yield source, block, max(["\n".join(copied), *quoted], key=len)


def _halves(text: str) -> list[str]:
    """Its two halves, if it is one text twice."""
    again = text.find(text[:_SHORTEST_COPIED_LINE], 1)
    first = text[:again].strip()
    return [first, first] if again > 0 and first == text[again:] else []


def _sizes_as_made(prompts: Iterable[Prompt]) -> dict[str, list[int]]:
    """For each tool, the size of each result before anything cleared or shortened it."""
    sizes: defaultdict[str, dict[tuple[str, int], int]] = defaultdict(dict)
    # Calls may share an id: on Gemini, all that have the same arguments do.
    repeats: Counter[str] = Counter()
    last = History()
    for prompt in prompts:
        dropped, added = prompt.history.changes_from(last)
        last = prompt.history
        for block in _results_in(dropped):
            repeats[block.call_id] -= not block.is_running
        for block in _results_in(added):
            # Results that are marked as running are one with the last of their call.
            repeats[block.call_id] += not block.is_running
            key = block.call_id, repeats[block.call_id] + block.is_running
            sizes[RESULT + block.tool].setdefault(key, len(block.text))
    return {source: list(by_call.values()) for source, by_call in sizes.items()}


def _results_in(messages: list[Message]) -> Iterator[Block]:
    return (b for message in messages for b in message.blocks if b.kind == "tool_result")


def _tasks(history: History) -> int:
    """How many times the user speaks after a final answer."""
    return sum(
        earlier.role == "assistant" and not earlier.tool_calls and bool(later.text)
        for earlier, later in pairwise(history.messages())
        if later.role == "user"
    )

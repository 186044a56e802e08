"""Which blocks of a window are new since its baseline, or since its recording.

1. The system prompt and the tools are compared with the baseline's own text or hash. Without a
   baseline, those of a projected call are compared with the recorded ones.
2. The messages of a projected call are compared with the recorded ones, block by block.
3. A baseline keeps only the sizes of messages. `grown_blocks` marks any others by those.

Dates, times and ids are no change, since they differ in every run.

Example: the system prompt gains a paragraph, and a replay follows. Rule 1 marks that one block as
`changed`, with the paragraph. Rule 2 finds every message as it was recorded, and marks none.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from pytest_context.analysis.budget.block_list import Occurrence
from pytest_context.analysis.budget.block_sizes import SizedBlock
from pytest_context.analysis.budget.changed_blocks import changed_pairs
from pytest_context.analysis.budget.contents import blocks_by_source
from pytest_context.analysis.budget.counterparts import Counterparts
from pytest_context.analysis.budget.fixed_causes import stored_definition, stored_prompt
from pytest_context.analysis.budget.grown_blocks import BlockChange, grown_blocks
from pytest_context.analysis.budget.likeness import steady
from pytest_context.analysis.budget.snapshot import TextStore, system_of
from pytest_context.analysis.budget.text_diff import changed_passages
from pytest_context.content import Block, Json, Prompt, Tool
from pytest_context.redaction import redact
from pytest_context.storage.baselines import hash_and_size
from pytest_context.trace import Call, Window, exchange_of
from pytest_context.wording import listing, plain

_BASELINE, _RECORDING = "the baseline", "the recording"


class _Past(NamedTuple):
    """A window's earlier system prompt and tools, in the form that a baseline stores."""

    name: str
    entry: Json
    texts: Json

    def holds(self, kind: str, value: Any) -> bool:
        stored = list(self.texts.get(kind, {}).values())
        return value in stored or hash_and_size(value) in stored


class NewBlocks:
    """`counterparts` is the comparison with a baseline that this window took part in, if any."""

    def __init__(self, window: Window, counterparts: Counterparts | None) -> None:
        self._window = window
        self._is_new = bool(counterparts and not counterparts.keys)
        self._baseline = counterparts if counterparts and counterparts.keys else None
        recorded = filter(None, (exchange_of(call).recorded for call in window.calls))
        self._recorded = list(recorded)
        self._of_system = cache(self._system_changes)
        self._of_tool = cache(self._tool_change)
        self._of_pair = cache(_message_change)

    @property
    def compared_with(self) -> list[str]:
        known = {_BASELINE: self._baseline, _RECORDING: self._recorded}
        return [name for name, past in known.items() if past]

    @property
    def notes(self) -> list[str]:
        notes = ["The baseline does not have this window."] if self._is_new else []
        if past := self._past:
            prompts = (exchange_of(call).prompt for call in self._window.calls)
            offered = {tool.name for prompt in prompts for tool in prompt.tools}
            if gone := [plain(name) for name in past.entry["tools_by_name"] if name not in offered]:
                notes.append(f"Tools that have gone since {past.name}: {listing(gone, 10)}.")
        return notes

    def of(self, call: Call, blocks: Sequence[SizedBlock]) -> Iterator[BlockChange | None]:
        """For each of the call's `blocks`: how it has changed, if it has."""
        exchange = exchange_of(call)
        marks = self._grown
        if exchange.recorded:
            marks = marks | dict(self._since_recording(exchange.recorded, exchange.prompt))
        seen: Counter[Block] = Counter()
        for subject in (block.subject for block in blocks):
            if isinstance(subject, Block):
                seen[subject] += 1
                yield marks.get((subject, seen[subject]))
            elif isinstance(subject, Tool):
                yield self._of_tool(subject)
            else:
                yield (
                    None if subject is None else self._of_system(exchange.seen.system).get(subject)
                )

    @cached_property
    def _past(self) -> _Past | None:
        if each := self._baseline:
            return _Past(_BASELINE, each.before, each.old_texts)
        return _as_stored(self._recorded) if self._recorded else None

    @cached_property
    def _grown(self) -> dict[Occurrence, BlockChange]:
        return grown_blocks(self._window, self._baseline) if self._baseline else {}

    @cached_property
    def _has_same_system(self) -> bool:
        """A prompt may differ from turn to turn, and a baseline keeps only the longest."""
        if (past := self._past) is None:
            return True
        old, longest = stored_prompt(past.entry, past.texts), steady(system_of(self._window))
        if old == longest:
            return True
        # Workers that share a worst case each have a prompt of their own in the baseline.
        is_shared = self._baseline is not None and len(self._baseline.keys) > 1
        is_hashed = old is None
        return (is_shared or is_hashed) and past.holds("system_prompts", longest.split("\n"))

    def _system_changes(self, system: tuple[str, ...]) -> dict[str, BlockChange]:
        past = self._past
        if past is None or self._has_same_system:
            return {}
        old = stored_prompt(past.entry, past.texts)
        note = f"The system prompt differs from that of {past.name}."
        if old is None:
            return dict.fromkeys(system, BlockChange("changed", note))
        texts = [steady(text) for text in system]
        passages = changed_passages(old, "\n".join(texts))
        changes, start = {}, 0
        for original, text in zip(system, texts, strict=True):
            end = start + len(text)
            own = [p for p in passages if _touches(len(p.before), p.added, start, end)]
            if own:
                changes[original] = BlockChange.of_passages(note, own)
            start = end + 1
        return changes

    def _tool_change(self, tool: Tool) -> BlockChange | None:
        past, store = self._past, TextStore()
        if past is None:
            return None
        if tool.name not in past.entry["tools_by_name"]:
            return BlockChange("new", f"This tool is not in {past.name}.", len(tool.text))
        key = store.add_tool(tool)
        if past.holds("tool_definitions", store.texts["tool_definitions"][key]):
            return None
        old = stored_definition(redact(tool.name), past.entry, past.texts)
        new = stored_definition(key, {"tool_definitions": [key]}, store.texts)
        note = f"Its definition differs from that in {past.name}."
        return BlockChange.of_passages(note, changed_passages(old, new) if old else [])

    def _since_recording(
        self, old: Prompt, new: Prompt
    ) -> Iterator[tuple[Occurrence, BlockChange]]:
        sources = dict.fromkeys(source for source, _ in blocks_by_source(new))
        for source in (source for source in sources if source != "system"):
            for earlier, block in changed_pairs(old, new, source):
                if change := self._of_pair(earlier, block):
                    yield (block, 1), change
        recorded = Counter(old.history.blocks())
        note = "The request already holds this block. The recorded one had fewer copies."
        for block, times in Counter(new.history.blocks()).items():
            for copy in range(max(recorded[block], 1) + 1, times + 1):
                yield (block, copy), BlockChange("repeated", note, len(block.text))


def _touches(at: int, added: str, start: int, end: int) -> bool:
    """Whether a passage lies in the text from `start` to `end`, its outer white space apart."""
    first = at + len(added) - len(added.lstrip()) if added.strip() else at
    return first <= end and first + len(added.strip()) >= start


def _message_change(earlier: Block, block: Block) -> BlockChange | None:
    if not (earlier.text or earlier.media or earlier.call_id):
        note = f"This block is not in {_RECORDING}."
        return BlockChange("new", note, len(block.text)) if block.text or block.media else None
    passages = changed_passages(steady(earlier.text), steady(block.text))
    if not passages and earlier.media == block.media:
        return None
    note = f"In {_RECORDING} it had {len(earlier.text):,} characters."
    return BlockChange.of_passages(note, passages)


def _as_stored(prompts: Sequence[Prompt]) -> _Past:
    store = TextStore()
    system = max(("\n".join(prompt.system) for prompt in prompts), key=len)
    tools = dict.fromkeys(tool for prompt in prompts for tool in prompt.tools)
    entry = {
        "system_prompt": store.add_prompt("recorded", steady(system)),
        "tool_definitions": [store.add_tool(tool) for tool in tools],
        "tools_by_name": dict.fromkeys(tool.name for tool in tools),
    }
    return _Past(_RECORDING, entry, store.texts)

"""One request as a prompt cache sees it: tools, system prompt and messages, in that order."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

from pytest_context.content import Block, Breakpoint, Caching, History, Message, Prompt
from pytest_context.counting.cache.rules import rules_of
from pytest_context.counting.request_counter import RequestCounter, keeps_thinking, setting
from pytest_context.counting.running_totals import starts_turn
from pytest_context.trace import Call, exchange_of

TOOLS, SYSTEM, MESSAGES = range(3)
_SECTION_NAMES = ("tools", "system", "messages")
_DROPPED_THINKING = Block("thinking")


@dataclass(frozen=True, order=True, slots=True)
class Position:
    """The end of a prefix: after `count` tools or system texts, or in message number `count`."""

    section: int
    count: int
    # How many blocks of that message are in it.
    blocks: int = 0
    history: History | None = field(default=None, compare=False)


class _Contents(NamedTuple):
    tokens: int = 0
    has_image: bool = False
    has_thinking: bool = False


class Histories:
    """What the histories of one model's requests hold. Each message is looked at once."""

    def __init__(self, counter: RequestCounter) -> None:
        self.counter = counter
        self._known: dict[History, _Contents] = {}

    def contents(self, history: History) -> _Contents:
        start, steps = history.resume(self._known)
        found = self._known.get(start, _Contents())
        for step in steps:
            blocks = step.message.blocks
            found = self._known[step] = _Contents(
                found.tokens + self.tokens(blocks),
                found.has_image or any(m.kind == "image" for b in blocks for m in b.media),
                found.has_thinking or any(block.kind == "thinking" for block in blocks),
            )
        return found

    def tokens(self, blocks: tuple[Block, ...]) -> int:
        return sum(self.counter.block(b).size for b in blocks if b is not _DROPPED_THINKING)


class Prefixes:
    """The starts of one call's request. Equal starts of two requests have equal keys."""

    def __init__(self, call: Call, histories: Callable[[str], Histories]) -> None:
        self.call = call
        self.prompt: Prompt = exchange_of(call).seen
        self.rules = rules_of(call.model, self.prompt.api)
        self.caching = self.prompt.caching or Caching()
        self._histories = histories(call.model)

    @cached_property
    def history(self) -> History:
        """Without the thinking that the model drops, and with tool calls in their own key order."""
        history, reordered = self.prompt.history, self.caching.reordered_calls
        drops = not keeps_thinking(self.prompt) and self._histories.contents(history).has_thinking
        if not (drops or reordered):
            return history
        messages = history.messages()
        turn = max((n for n, each in enumerate(messages) if drops and starts_turn(each)), default=0)
        changed = (_as_cached(each, reordered, n < turn) for n, each in enumerate(messages))
        return reduce(History.add, changed, history.root)

    @cached_property
    def settings(self) -> list[dict[str, str]]:
        """For each section, the values of the settings that take effect there."""
        found = [
            {name: self._setting(name) for name in self.rules.settings.get(section, ())}
            for section in _SECTION_NAMES
        ]
        if self.rules.caches == "at markers":
            found[MESSAGES]["images"] = str(self._histories.contents(self.history).has_image)
        return found

    def _setting(self, name: str) -> str:
        value = setting(self.prompt.settings, *name.split("."))
        return json.dumps(value or self.rules.defaults.get(name), default=str)

    @cached_property
    def cache(self) -> Hashable:
        """Requests share entries only if this is equal. Each test and trial has its own root."""
        return self.history.root, self.call.model, self.caching.key

    @cached_property
    def _heads(self) -> list[int]:
        """For each section, a hash of all that comes before it."""
        before = (self.cache, self.caching.tools, self.prompt.system)
        heads = [0]
        for earlier, settings in zip(before, self.settings, strict=True):
            heads.append(hash((heads[-1], earlier, *settings.values())))
        return heads[1:]

    def key(self, position: Position) -> Hashable:
        head = self._heads[position.section]
        if step := position.history:
            return head, step.previous, step.message.role, step.message.blocks[: position.blocks]
        texts = self.caching.tools if position.section == TOOLS else self.prompt.system
        return head, hash(texts[: position.count])

    @cached_property
    def end(self) -> Position:
        return next(self._blocks_before(self.history), self.opening)

    @property
    def opening(self) -> Position:
        """The end of the tools and the system prompt."""
        if self.prompt.system:
            return Position(SYSTEM, len(self.prompt.system))
        return Position(TOOLS, len(self.caching.tools))

    @cached_property
    def breakpoints(self) -> dict[Position, bool]:
        """In order, each with whether its entry has the long lifetime."""
        rules, settings = self.rules, self.prompt.settings
        if rules.caches in ("any prefix", "never"):
            return {}
        found = {self._position(each): each.lifetime for each in self.caching.breakpoints}
        if rules.caches == "at the end":
            found |= {} if self.is_explicit else {self.end: ""}
            found = dict.fromkeys(found, setting(settings, "prompt_cache_options", "ttl"))
        elif settings.get("cache_control"):
            found[self.end] = setting(settings, "cache_control", "ttl")
        return {at: found[at] == rules.long_lifetime for at in sorted(found) if at.count}

    @property
    def is_explicit(self) -> bool:
        """Whether only the request's own markers are breakpoints."""
        mode = setting(self.prompt.settings, "prompt_cache_options", "mode")
        return self.rules.caches == "at markers" or mode == "explicit"

    def _position(self, breakpoint: Breakpoint) -> Position:
        if breakpoint.section != "messages":
            return Position(_SECTION_NAMES.index(breakpoint.section), breakpoint.index)
        for after, step in enumerate(self.history.backwards()):
            if after == breakpoint.index:
                blocks = min(breakpoint.block + 1, len(step.message.blocks))
                return Position(MESSAGES, step.length, blocks, step)
        # The server has compacted that message away.
        return Position(TOOLS, 0)

    def searched_from(self, breakpoint: Position) -> Iterator[Position]:
        """The positions at which the provider looks for an entry, the longest first.

        Neighbouring tool calls count as one position, and so do neighbouring results.
        """
        left, last_kind = self.rules.lookback, ""
        if self.rules.caches == "at the end" and self.is_explicit:
            left = 1
        for position in self._backwards(breakpoint):
            step = position.history
            kind = step.message.blocks[position.blocks - 1].kind if step else ""
            left -= kind != last_kind or kind not in ("tool_call", "tool_result")
            if left < 0:
                return
            last_kind = kind
            yield position

    def _backwards(self, start: Position) -> Iterator[Position]:
        if start.history:
            yield from (each for each in self._blocks_before(start.history) if each <= start)
        for section, texts in ((SYSTEM, self.prompt.system), (TOOLS, self.caching.tools)):
            positions = (Position(section, count) for count in range(len(texts), 0, -1))
            yield from (each for each in positions if each <= start)

    @staticmethod
    def _blocks_before(history: History) -> Iterator[Position]:
        for step in history.backwards():
            for count, block in reversed(list(enumerate(step.message.blocks, 1))):
                if block.kind != "extra":
                    yield Position(MESSAGES, step.length, count, step)

    @cached_property
    def total(self) -> int:
        """The tokens of the request, without what the provider's own tools added to it."""
        call, exchange = self.call, exchange_of(self.call)
        if not (exchange.reply and any(block.on_server for block in exchange.reply.blocks)):
            return call.context
        return min(call.context, call.parts.fixed + self._histories.contents(self.history).tokens)

    def size(self, position: Position) -> int:
        """The tokens up to a position. Each section is scaled to the call's figure for it."""
        parts, whole = self.call.parts, self.total - self.rules.tail
        if position >= self.end:
            return max(0, whole)
        if step := position.history:
            known = self._histories
            rest = known.tokens(step.message.blocks[position.blocks :])
            share = (known.contents(step).tokens - rest) / (
                known.contents(self.history).tokens or 1
            )
            return parts.fixed + round(max(0, whole - parts.fixed) * share)
        if position.section == TOOLS:
            sizes = [len(tool.text) for tool in self.caching.tools]
            return round(parts.tools * sum(sizes[: position.count]) / (sum(sizes) or 1))
        sizes = [self._histories.counter.text(text)[0] for text in self.prompt.system]
        return parts.tools + round(parts.system * sum(sizes[: position.count]) / (sum(sizes) or 1))


def _as_cached(message: Message, reordered: Mapping[str, str], drops_thinking: bool) -> Message:
    """Dropped thinking leaves a placeholder, so that the blocks keep their numbers."""

    def change(block: Block) -> Block:
        if block.kind == "tool_call" and block.call_id in reordered:
            return replace(block, text=f"{reordered[block.call_id]} (its keys have moved)")
        return _DROPPED_THINKING if drops_thinking and block.kind == "thinking" else block

    return Message(message.role, tuple(map(change, message.blocks)))

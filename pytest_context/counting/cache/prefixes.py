"""One request as a prompt cache sees it: tools, system prompt and messages, in that order."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pytest_context.content import Block, Breakpoint, Caching, History, Message, Prompt
from pytest_context.counting.cache.rules import rules_of
from pytest_context.counting.request_counter import RequestCounter, keeps_thinking, setting
from pytest_context.counting.running_totals import starts_turn
from pytest_context.trace import Call, exchange_of

TOOLS, SYSTEM, MESSAGES = range(3)
_SECTION_NAMES = ("tools", "system", "messages")
_DROPPED_THINKING = Block("thinking")
_as_json = json.JSONEncoder(default=str).encode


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


class _Thoughtless(NamedTuple):
    """A history without thinking: in any turn, and in those before the last."""

    throughout: History
    before_last_turn: History


class Histories:
    """What the histories of one model's requests hold. Each message is looked at once."""

    def __init__(self, counter: RequestCounter) -> None:
        self.counter = counter
        self._known: dict[History, _Contents] = {}
        self._thoughtless: dict[History, _Thoughtless] = {}
        self._starts: dict[int, dict[History, History]] = defaultdict(dict)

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

    def without_old_thinking(self, history: History) -> History:
        """Dropped thinking leaves a placeholder, so that the blocks keep their numbers."""
        start, steps = history.resume(self._thoughtless)
        found = self._thoughtless.get(start, _Thoughtless(start, start))
        for step in steps:
            own = step.message.blocks
            blocks = tuple(_DROPPED_THINKING if b.kind == "thinking" else b for b in own)
            before = found.throughout if starts_turn(step.message) else found.before_last_turn
            found = self._thoughtless[step] = _Thoughtless(
                _followed_by(found.throughout, step, blocks), _followed_by(before, step, own)
            )
        return found.before_last_turn

    def start(self, history: History, length: int) -> History:
        """Its first messages. A breakpoint may stay far behind the end of a long conversation."""
        known, step = self._starts[length], history
        while step.length > length and step.previous and step not in known:
            step = step.previous
        known[history] = known.get(step, step)
        return known[history]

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
        history = self.prompt.history
        drops = not keeps_thinking(self.prompt) and self._histories.contents(history).has_thinking
        if self.caching.reordered_calls:
            history = _reordered(history, self.caching.reordered_calls)
        return self._histories.without_old_thinking(history) if drops else history

    @property
    def first_message(self) -> Message:
        return self._histories.start(self.history, 1).message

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
        value = value or self.rules.defaults.get(name)
        return "null" if value is None else _as_json(value)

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
        if breakpoint.index >= self.history.length:
            # The server has compacted that message away.
            return Position(TOOLS, 0)
        step = self._histories.start(self.history, self.history.length - breakpoint.index)
        blocks = min(breakpoint.block + 1, len(step.message.blocks))
        return Position(MESSAGES, step.length, blocks, step)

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


def _reordered(history: History, arguments: Mapping[str, str]) -> History:
    def change(block: Block) -> Block:
        if block.kind == "tool_call" and block.call_id in arguments:
            return replace(block, text=f"{arguments[block.call_id]} (its keys have moved)")
        return block

    changed, steps = history.resume(())
    for step in steps:
        changed = _followed_by(changed, step, tuple(map(change, step.message.blocks)))
    return changed


def _followed_by(history: History, step: History, blocks: tuple[Block, ...]) -> History:
    """`history`, and then the message of `step` with these blocks.

    An unchanged step stays itself. Its results have been named, so adding it would make another.
    """
    if history is step.previous and blocks == step.message.blocks:
        return step
    return history.add(Message(step.message.role, blocks))

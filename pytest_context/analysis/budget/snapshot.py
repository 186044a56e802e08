"""A trace's windows as a baseline stores them: their figures, and what each is known by."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from pytest_context.analysis.budget import block_list, likeness, measures
from pytest_context.analysis.budget.caching import CacheProfile
from pytest_context.analysis.budget.compactions import cuts_of, restarts_of
from pytest_context.analysis.budget.contents import contents_of
from pytest_context.analysis.budget.likeness import Terms, steady, terms_of
from pytest_context.analysis.budget.lost_prompt import worst_loss
from pytest_context.analysis.budget.pairing import Texts, Traits
from pytest_context.content import Json, Tool
from pytest_context.redaction import redact
from pytest_context.trace import Trace, Window, exchange_of

# Enough of a window to know it by: each end of its brief, and the start of its first turns.
_BRIEF_CHARACTERS, _BLOCK_CHARACTERS, _TURNS = 10_000, 1_000, 8
# System prompts that are filled in from one template share this much of their words and length.
_SAME_WORDS, _SAME_LENGTH = 0.6, 0.8
_LIKE_BRIEF_LENGTH = 0.25
# Any window may answer "Done."
_FEWEST_CONTENT_TERMS = 5
_TITLE_CHARACTERS = 24


class TextStore:
    """The system prompts and tool definitions of one baseline, each distinct one once.

    The key is the name of its first user, and not a hash, so that an edit leaves it in its place.
    """

    def __init__(self) -> None:
        self.texts: Json = {"system_prompts": {}, "tool_definitions": {}}
        self._keys: dict[str | Tool, str] = {}

    def add_prompt(self, name: str, text: str) -> str:
        if text not in self._keys:
            self._keys[text] = self._add("system_prompts", name, text.split("\n"))
        return self._keys[text]

    def add_tool(self, tool: Tool) -> str:
        if tool not in self._keys:
            self._keys[tool] = self._add("tool_definitions", redact(tool.name), _definition(tool))
        return self._keys[tool]

    def _add(self, kind: str, name: str, value: Any) -> str:
        keys = (_numbered(name, number) for number in count(1))
        return next(key for key in keys if self.texts[kind].setdefault(key, value) == value)


class _Described(NamedTuple):
    """A window's steady texts, in the order by which windows are sorted."""

    name: str
    system: str
    tools: list[str]
    brief: str
    content: str


class Snapshot:
    """The windows of a trace, under keys that do not depend on the order in which they ran.

    `figures` is what a baseline stores of them. `extra` adds to the figures of some windows.
    `recorded` gives the texts of the test's recording.
    """

    def __init__(
        self,
        trace: Trace,
        store: TextStore,
        extra: Mapping[Window, Json] | None = None,
        recorded: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self.trace, self.texts = trace, store.texts
        self.cache = CacheProfile(trace.calls, recorded)
        steady_once = cache(steady)
        described = {
            window: _describe(window, steady_once(system_of(window)))
            for window in trace.windows
            if window.calls
        }
        self._namesakes: defaultdict[str, list[str]] = defaultdict(list)
        self.windows: dict[str, Window] = {}
        for window in sorted(described, key=lambda window: (described[window], window.spent)):
            name = described[window].name
            key = _numbered(name, len(self._namesakes[name]) + 1)
            self._namesakes[name].append(key)
            self.windows[key] = window
        self._described = {key: described[window] for key, window in self.windows.items()}
        self._openings = {
            key: (_opening(each.system), _opening(each.brief))
            for key, each in self._described.items()
        }
        self.traits, samples = self._traits()
        cuts, restarts = cuts_of(described), restarts_of(described)
        entries = {
            key: {
                **measures.figures_of(window),
                **(extra or {}).get(window, {}),
                **self._identity(key, samples[key], store),
                "calls": len(window.calls),
                "system_lost": worst_loss(window).tokens,
                "contents": contents_of(window, cuts[window], restarts[window]),
                "blocks": block_list.as_stored(block_list.list_blocks(window)),
            }
            for key, window in self.windows.items()
        }
        self.figures: Json = {
            "total": trace.total_tokens,
            "calls": len(trace.calls),
            "windows": entries,
            **self.cache.figures(),
        }

    def title(self, keys: Sequence[str]) -> tuple[str, str]:
        """Their name, and if others have it too, the first words that tell them from those.

        An unnamed window is called by the first words of its system prompt.
        """
        name = self._described[keys[0]].name
        others = [self._openings[key] for key in self._namesakes[name] if key not in keys]
        if not others:
            return name, ""
        system, brief = self._openings[keys[0]]
        if system and all(system != other for other, _ in others):
            return (f"{name} ({system})", "") if name in measures.UNNAMED else (name, system)
        if brief and all(brief != other for _, other in others):
            return name, brief
        return self.windows[keys[0]].name, ""

    def _traits(self) -> tuple[dict[str, Traits], dict[str, Texts]]:
        """Each window with all its terms, and the samples by which a later run will know it."""
        roles = _roles(self._described)
        traits, shared = {}, dict[str, Terms]()
        for key, each in self._described.items():
            window, role = self.windows[key], roles[key]
            system = terms_of(each.system).union(*map(terms_of, each.tools))
            content = terms_of(each.content)
            content = content if len(content) >= _FEWEST_CONTENT_TERMS else frozenset()
            texts = Texts(system, system, terms_of(each.brief), content)
            sizes = window.calls[0].parts.history, window.fixed, window.peak
            traits[key] = Traits(each.name, role, texts, *sizes)
            shared[role] = shared.get(role, system) & system
        parted = {
            key: each.texts._replace(
                role=shared[each.role], system=each.texts.system - shared[each.role]
            )
            for key, each in traits.items()
        }
        rarest = [likeness.rarest(field) for field in zip(*parted.values(), strict=True)]
        samples = {
            key: Texts(*(of[terms] for of, terms in zip(rarest, texts, strict=True)))
            for key, texts in parted.items()
        }
        return traits, samples

    def _identity(self, key: str, samples: Texts, store: TextStore) -> Json:
        each = self._described[key]
        return {
            "name": each.name,
            "role": self.traits[key].role,
            "brief": self.traits[key].brief_size,
            "known_by": {
                field: likeness.to_text(terms)
                for field, terms in samples._asdict().items()
                if terms
            },
            "system_prompt": store.add_prompt(each.name, each.system) if each.system else "",
            "tool_definitions": sorted(map(store.add_tool, _tools_of(self.windows[key]))),
        }


def stored_traits(entry: Json) -> Traits:
    texts = Texts(*(likeness.from_text(entry["known_by"].get(name, "")) for name in Texts._fields))
    return Traits(
        entry["name"], entry["role"], texts, entry["brief"], entry["fixed"], entry["peak"]
    )


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}#{number}"


def _opening(text: str) -> str:
    return measures.opening_words(text) or text[:_TITLE_CHARACTERS].strip()


def system_of(window: Window) -> str:
    """The system prompt of its first call, or a later one if that is longer."""
    prompts = (exchange_of(call).prompt.system for call in window.calls)
    return "\n".join(max(prompts, key=lambda parts: sum(map(len, parts))))


def _tools_of(window: Window) -> list[Tool]:
    """Each tool that it was offered, in its longest form."""
    prompts = (exchange_of(call).prompt for call in window.calls)
    offered = dict.fromkeys(tool for prompt in prompts for tool in prompt.tools)
    by_length = sorted(offered, key=lambda tool: len(tool.text))
    return list({(tool.namespace, tool.name): tool for tool in by_length}.values())


def _describe(window: Window, system: str) -> _Described:
    turns = [exchange_of(call) for call in window.calls[:_TURNS]]
    messages = turns[0].prompt.history.messages()
    brief = "\n".join(message.text for message in messages if message.role != "assistant")
    if len(brief) > 2 * _BRIEF_CHARACTERS:
        brief = f"{brief[:_BRIEF_CHARACTERS]}\n{brief[-_BRIEF_CHARACTERS:]}"
    later = [*(turn.prompt.history.message for turn in turns[1:]), *(turn.reply for turn in turns)]
    content = (b.text[:_BLOCK_CHARACTERS] for message in later if message for b in message.blocks)
    return _Described(
        steady(measures.family_name(window)),
        system,
        sorted({tool.name for tool in turns[0].prompt.declared_tools}),
        steady(brief),
        steady("\n".join(content)),
    )


def _roles(windows: Mapping[str, _Described]) -> dict[str, str]:
    """For each window, the first one of its role.

    The windows of a role have one name, the same tools, and the same system prompt or nearly. With
    neither tools nor a system prompt, they have briefs of a like length.
    """
    words = cache(lambda system: likeness.words_among(terms_of(system)))

    def is_same(one: _Described, other: _Described) -> bool:
        shorter, longer = sorted([len(one.system), len(other.system)])
        if (one.name, one.tools) != (other.name, other.tools) or shorter < _SAME_LENGTH * longer:
            return False
        if not (one.system or one.tools):
            shorter, longer = sorted([len(one.brief), len(other.brief)])
            return shorter >= _LIKE_BRIEF_LENGTH * longer
        ours, theirs = words(one.system), words(other.system)
        return ours is theirs or len(ours & theirs) >= _SAME_WORDS * len(ours | theirs)

    roles: dict[str, str] = {}
    firsts: dict[str, _Described] = {}
    for key, window in windows.items():
        roles[key] = next((first for first in firsts if is_same(firsts[first], window)), key)
        firsts.setdefault(roles[key], window)
    return roles


def _definition(tool: Tool) -> Any:
    """As nested JSON, in which a text of several lines is a list of them."""
    text = redact(tool.text or tool.builtin)
    try:
        return _in_lines(json.loads(text, parse_constant=str))
    except (ValueError, RecursionError):
        return _in_lines(text)


def _in_lines(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_lines(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_in_lines(each) for each in value]
    if isinstance(value, str):
        return steady(value).split("\n") if "\n" in value else steady(value)
    return value

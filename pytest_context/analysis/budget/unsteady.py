"""What is the same all through a run, and will not be in the next: no two runs then share a cache.

Only the tools and the system prompt are examined, and only where the request caches them.

1. A date in them is today's, or a time in them is the present one. That fails only where they
   hold more such values than in the baseline.
2. They equal a text of the recording but for dates, times or ids. A date or an hour that is not the
   present one may have been edited, and only warns.
3. The same tools come in another order than in the baseline, or the keys or lists in them do.

Example: "The time is 09:00:01" does not change in a replay, which takes milliseconds. Rule 1 finds
it in the change that adds it. A session's id is found by rule 2, once it has been recorded.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple

from pytest_context.analysis.budget.cache_misses import quote_up_to
from pytest_context.analysis.budget.clock import (
    has_seconds,
    is_coarse,
    is_present,
    is_today,
    kind_of,
)
from pytest_context.analysis.budget.counterparts import Cause
from pytest_context.analysis.budget.likeness import steady, varying_values
from pytest_context.analysis.budget.text_diff import changed_passages, short_diff
from pytest_context.content import Json, SentTool
from pytest_context.counting.cache.prefixes import SYSTEM, Prefixes
from pytest_context.redaction import redact
from pytest_context.redaction.json_strings import strings_in
from pytest_context.storage.recording import digest
from pytest_context.trace import exchange_of
from pytest_context.wording import plain

_NAMES = {"time": "a time", "date": "a date", "id": "an id"}
_SYSTEM = "the system prompt"
_FREE_END = 500
# How long before the calls a prompt may have been made, and how far values may change its length.
_SECONDS, _CHARACTERS = 10, 200
_ADVICE = "Move it to the end of the last message."


class Varying(NamedTuple):
    cause: Cause
    differs_from_recording: bool
    # False for a time without seconds, which may be a fixed one that happens to be the present.
    is_certain: bool


class Openings:
    """The cached tools and system prompts of some requests."""

    def __init__(self, requests: Sequence[Prefixes], recorded: Callable[[], Iterable[str]]) -> None:
        self._recorded = cache(lambda: set(recorded()))
        self._seconds = _SECONDS + sum(
            each.call.seconds for each in requests if exchange_of(each.call).origin != "replayed"
        )
        self._cached = [each for each in requests if _is_cached(each)]
        self._tools = list(dict.fromkeys(each.caching.tools for each in self._cached))
        # Each text with its subject, and the characters at its end that are free to vary.
        self._texts = {text: (_SYSTEM, free) for r in self._cached for text, free in _system_of(r)}
        for tool in dict.fromkeys(tool for tools in self._tools for tool in tools):
            subject = f"the tool `{plain(tool.name)}`"
            self._texts |= dict.fromkeys(strings_in(json.loads(tool.text)), (subject, 0))

    @cached_property
    def _values(self) -> dict[str, list[re.Match[str]]]:
        """For each text that has any, its dates, times and ids, as found in its redacted form."""
        found = {}
        for text, (_, free) in self._texts.items():
            values = varying_values(redact(text)) if any(varying_values(text)) else ()
            found[text] = [each for each in values if len(each.string) - each.start() > free]
        return {text: values for text, values in found.items() if values}

    def count_values(self) -> int:
        """The same however many calls have their own form of a text."""
        return sum({steady(text): len(values) for text, values in self._values.items()}.values())

    def kinds_held(self) -> set[str]:
        return {kind_of(value) for values in self._values.values() for value in values}

    def varying(self) -> dict[str, Varying]:
        """By rules 1 and 2: for "date", "time" and "id", where the first that varies is."""
        found: dict[str, Varying] = {}
        for text, values in self._values.items():
            earlier = self._recorded_forms[text]
            for value, was in zip(
                values, chain(varying_values(earlier), repeat(None)), strict=False
            ):
                differs = was is not None and was[0] != value[0] and not _may_be_edit(value)
                is_now = is_today(value[0]) or is_present(value[0], self._seconds)
                kind = kind_of(value)
                is_best = kind not in found or (differs and not found[kind].differs_from_recording)
                if (is_now or differs) and is_best:
                    cause = _cause(self._texts[text][0], value, earlier, is_now=is_now)
                    is_certain = differs or has_seconds(value[0]) or is_today(value[0])
                    found[kind] = Varying(cause, differs, is_certain)
        return found

    def edited_value(self) -> str:
        """Where a date or an hour differs from the recorded one, and is not the present one."""
        for text, values in self._values.items():
            recorded = varying_values(self._recorded_forms[text])
            for value, was in zip(values, recorded, strict=False):
                if was[0] != value[0] and _may_be_edit(value):
                    return quote_up_to(value.string, value.end())
        return ""

    def clock_before_messages(self) -> str:
        """Where the free end of a system prompt has the present time, in a cached conversation.

        With a fraction of a second, the calls themselves show whether it changes.
        """
        going_on = (r for r in self._cached if r.history.length > 1 and _caches_messages(r))
        for text in dict.fromkeys(text for each in going_on for text in each.prompt.system):
            free = self._texts.get(text, (_SYSTEM, len(text)))[1]
            end = redact(text)[-free:] if free else ""
            for value in varying_values(end):
                if (
                    is_coarse(value[0])
                    and has_seconds(value[0])
                    and is_present(value[0], self._seconds)
                ):
                    return quote_up_to(end, value.end())
        return ""

    @cached_property
    def _recorded_forms(self) -> dict[str, str]:
        return {text: self._recorded_form(text) for text in self._values}

    def _recorded_form(self, text: str) -> str:
        """The recorded text that differs from this one only in its values, if there is one."""
        if text in self._recorded():
            return ""
        near = sorted(each for each in self._recorded() if abs(len(each) - len(text)) < _CHARACTERS)
        form = steady(text)
        return next((redact(each) for each in near if steady(each) == form), "")

    def reordered_words(self) -> bool:
        """Whether a system prompt has its recorded words in another order. That may be an edit."""
        prompts = (text for text, (subject, _) in self._texts.items() if subject == _SYSTEM)
        return any(
            len(each) == len(text) and Counter(each.split()) == Counter(text.split())
            for text in prompts
            if text not in self._recorded()
            for each in self._recorded()
        )

    def tool_orders(self) -> Json:
        """For rule 3. By a hash of each set of tools: their names, and a hash of them as sent."""
        orders: Json = {}
        for tools in filter(None, self._tools):
            texts = [steady(tool.text) for tool in tools]
            order = {"names": _names(tools), "as_sent": digest(texts)}
            # An order that changes within the run is a miss, and no two runs need agree on it.
            if orders.setdefault(key := digest(sorted(map(_unordered, tools))), order) != order:
                orders[key] = {}
        return orders


def _may_be_edit(value: re.Match[str]) -> bool:
    """People write dates and hours into prompts. They rarely write seconds or ids."""
    is_now = is_today(value[0]) or is_present(value[0], _SECONDS)
    return value.lastgroup != "id" and not has_seconds(value[0]) and not is_now


def _cause(subject: str, value: re.Match[str], recorded: str, *, is_now: bool) -> Cause:
    kind = kind_of(value)
    what = f"the {kind}" if is_now else f"{_NAMES[kind]} that differs from the recorded one"
    gist = f"{subject} holds {what}"
    passages = changed_passages(recorded, value.string) if recorded else []
    phrase = f"{gist}, at {quote_up_to(value.string, value.end())}"
    advice = _ADVICE if is_now else f"{_ADVICE} If you edited it on purpose, record again."
    return Cause(phrase, short_diff("Against the recording", passages), advice, gist)


def reordered_tools(old: Json, new: Json) -> Cause | None:
    """A set of tools that has been edited is held to the order of the old one most like it."""
    known = [order["names"].split() for order in old.values() if order]
    for key, order in sorted(new.items()):
        if not (order and known) or old.get(key) in ({}, order):
            continue
        now = order["names"].split()
        was = (
            old[key]["names"].split()
            if key in old
            else max(known, key=lambda names: len({*names} & {*now}))
        )
        if [name for name in was if name in now] != [name for name in now if name in was]:
            passages = changed_passages("\n".join(was), "\n".join(now))
            advice = "If that order comes from a set, sort the tools by name."
            phrase = "the tools are in another order than they were"
            return Cause(phrase, short_diff("The tools", passages), advice)
        if key in old:
            phrase = "the keys or lists of a tool's schema are in another order than they were"
            return Cause(phrase, advice="If that order comes from a set, sort it.")
    return None


def _names(tools: Sequence[SentTool]) -> str:
    return " ".join(plain(tool.name) for tool in tools)


def _unordered(tool: SentTool) -> str:
    def canonical(value: Any) -> str:
        if isinstance(value, dict):
            return repr(sorted((key, canonical(each)) for key, each in value.items()))
        return repr(sorted(map(canonical, value))) if isinstance(value, list) else str(value)

    return steady(canonical(json.loads(tool.text)))


def _is_cached(request: Prefixes) -> bool:
    """A marker shows that the cache is wanted. Without one, the request must be large enough."""
    if request.is_explicit:
        return bool(request.breakpoints)
    return request.rules.caches != "never" and request.total >= request.rules.minimum


def _caches_messages(request: Prefixes) -> bool:
    return not request.is_explicit or max(request.breakpoints).section > SYSTEM


def _system_of(request: Prefixes) -> Iterator[tuple[str, int]]:
    """The texts that runs are meant to share, each with the characters at its end that are not.

    What follows a breakpoint on the system prompt has been put there because it varies. A model
    that caches any prefix loses little by a value near the end.
    """
    marked = [at.count for at in request.breakpoints if at.section == SYSTEM]
    texts = request.prompt.system[: min(marked, default=None if _caches_messages(request) else 0)]
    free = _FREE_END if request.rules.caches == "any prefix" else 0
    for number, text in enumerate(texts, 1):
        yield text, free if number == len(texts) else 0

"""What is the same all through a run, and will not be in the next: no two runs then share a cache.

Only the tools and the system prompt are examined, and only where the request caches them.

1. A date in them is today's, or a time in them is the present one.
2. They equal a text of the recording but for dates, times or ids.
3. The same tools come in another order than in the baseline, or the keys or lists in them do.

Example: "The time is 09:00:01" does not change in a replay, which takes milliseconds. Rule 1 finds
it in the change that adds it. A session's id is found by rule 2, once it has been recorded.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pytest_context.analysis.budget.cache_misses import quote_up_to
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

_CLOCK = re.compile(r"(?<![\d+-])(\d\d?):(\d\d)(?::(\d\d))?")
_NAMES = {"time": "the time", "date": "the date", "id": "an id"}
# How long before the calls a prompt may have been made, and how far values may change its length.
_SECONDS, _CHARACTERS = 10, 200
_ADVICE = "Move it to the end of the last message. If it is an edit that will stay, record again."


class Openings:
    """The cached tools and system prompts of some requests."""

    def __init__(self, requests: Sequence[Prefixes], recorded: Callable[[], Iterable[str]]) -> None:
        self._recorded = cache(lambda: set(recorded()))
        self._seconds = _SECONDS + sum(
            each.call.seconds for each in requests if exchange_of(each.call).origin != "replayed"
        )
        cached = [each for each in requests if _is_cached(each)]
        self._tools = list(dict.fromkeys(each.caching.tools for each in cached))
        self._texts = {text: "the system prompt" for each in cached for text in _system_of(each)}
        for tool in dict.fromkeys(tool for tools in self._tools for tool in tools):
            subject = f"the tool `{plain(tool.name)}`"
            self._texts |= dict.fromkeys(strings_in(json.loads(tool.text)), subject)

    def kinds_held(self) -> set[str]:
        return {_kind(value) for text in self._texts for value in varying_values(text)}

    def varying(self) -> dict[str, Cause]:
        """By rules 1 and 2: for "date", "time" and "id", where the first that varies is."""
        found: dict[str, Cause] = {}
        for raw, subject in self._texts.items():
            if not any(varying_values(raw)):
                continue
            text = redact(raw)
            values = list(varying_values(text))
            earlier = self._recorded_form(raw)
            was = [each[0] for each in varying_values(earlier)]
            has_today = any(_is_today(each[0]) for each in values)
            for position, value in enumerate(values):
                is_now = _is_today(value[0]) or self._is_present(value[0], has_today)
                if is_now or was[position : position + 1] not in ([], [value[0]]):
                    gist = f"{subject} holds {_NAMES[_kind(value)]}"
                    phrase = f"{gist}, at {quote_up_to(text, value.end())}"
                    passages = changed_passages(earlier, text) if earlier else []
                    diff = short_diff("Against the recording", passages)
                    found.setdefault(_kind(value), Cause(phrase, diff, _ADVICE, gist))
        return found

    def _recorded_form(self, text: str) -> str:
        """The recorded text that differs from this one only in its values, if there is one."""
        if text in self._recorded():
            return ""
        near = sorted(each for each in self._recorded() if abs(len(each) - len(text)) < _CHARACTERS)
        form = steady(text)
        return next((redact(each) for each in near if steady(each) == form), "")

    def _is_present(self, value: str, has_today: bool) -> bool:
        """A fixed "09:00" is the present time once a day, so it needs seconds or today's date."""
        clock = _CLOCK.search(value)
        if not clock or not (clock[3] or has_today) or re.search(r"\d{4}", value[: clock.start()]):
            return False
        given = int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)
        hours = 12 if value.endswith("M") else 24
        ages = ((n.hour * 3600 + n.minute * 60 + n.second - given) % (hours * 3600) for n in _now())
        return min(ages) <= self._seconds + (0 if clock[3] else 60)

    def reordered_lines(self) -> bool:
        """Whether a system prompt has its recorded lines in another order. That may be an edit."""
        prompts = (text for text, subject in self._texts.items() if subject == "the system prompt")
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


def reordered_tools(old: Json, new: Json) -> Cause | None:
    for key in sorted(old.keys() & new.keys()):
        if old[key] and new[key] and old[key] != new[key]:
            was, now = old[key]["names"], new[key]["names"]
            if was == now:
                phrase = "the keys or lists of a tool's schema are in another order than they were"
                return Cause(phrase, advice="If that order comes from a set, sort it.")
            passages = changed_passages(*(names.replace(" ", "\n") for names in (was, now)))
            advice = "If that order comes from a set, sort the tools by name."
            phrase = "the tools are in another order than they were"
            return Cause(phrase, short_diff("The tools", passages), advice)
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


def _system_of(request: Prefixes) -> Iterator[str]:
    """Its texts as far as the last breakpoint, where they are also before an earlier one.

    What follows a breakpoint on the system prompt has been put there because it varies.
    """
    marked = [at.count for at in request.breakpoints if at.section == SYSTEM]
    goes_on = not request.is_explicit or max(request.breakpoints).section > SYSTEM
    yield from request.prompt.system[: min(marked, default=None if goes_on else 0)]


def _kind(value: re.Match[str]) -> str:
    return "time" if _CLOCK.search(value[0]) else str(value.lastgroup)


def _now() -> list[datetime]:
    return [datetime.now(), datetime.now(UTC)]


def _is_today(value: str) -> bool:
    date = _CLOCK.split(value)[0]
    numbers = sorted(map(int, re.findall(r"\d+", date))) if len(date) <= 40 else []
    return any(
        numbers == sorted([now.year, now.month, now.day])
        or (numbers == [now.day, now.year] and f"{now:%b}" in date)
        for now in _now()
    )

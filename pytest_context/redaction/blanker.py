"""Puts a mark in the place of each secret, in a text."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from pytest_context.redaction.clues import SHORTEST_SECRET, environment_secrets
from pytest_context.redaction.forms import FIRST_KEYS, Span, find_in_field, find_secrets
from pytest_context.redaction.json_strings import Data, map_strings, strings_in
from pytest_context.redaction.marks import REDACTED, mark_for, without_padding


class Blanked(str):
    """A text that has lost its `secrets`. They stay in memory, for a replayed reply to repeat."""

    secrets: list[str]


class Blanker:
    """Blanks the `known` secrets, however they are escaped, and all that `forms` finds."""

    def __init__(self, known: frozenset[str] = frozenset()) -> None:
        self._known = known
        self._sought = _all_spellings(known)
        self._searched: dict[tuple[str, str], str] = {}

    def updated(self, credentials: Iterable[str]) -> Blanker:
        """One that also knows these, and the environment as it is now: itself, if it does."""
        known = self._known.union(credentials, environment_secrets())
        return self if known == self._known else Blanker(known)

    def blank(self, text: str, field: str) -> str:
        """As `blank_text`, but a text that comes again is not searched again."""
        if (field, text) not in self._searched:
            self._searched[field, text] = self.blank_text(text, field)
        return self._searched[field, text]

    def blank_text(self, text: str, field: str = "", mark: Callable[[str], str] = mark_for) -> str:
        """`field` is the name under which JSON data holds the text."""
        if len(text) < SHORTEST_SECRET:
            return text
        spans = _merged([*find_secrets(text), *find_in_field(field, text), *self._find_known(text)])
        if not spans:
            return text
        pieces, position = [], 0
        for start, end in spans:
            pieces += [text[position:start], mark(text[start:end])]
            position = end
        blanked = Blanked("".join([*pieces, text[position:]]))
        blanked.secrets = [text[start:end] for start, end in spans]
        return blanked

    def _find_known(self, text: str) -> Iterator[Span]:
        for spelling in self._sought:
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                end = start + len(spelling)
                yield start, end


def redact(text: str) -> str:
    """A text that is to be shown, with a bare `[redacted]` for each secret."""
    if len(text) < SHORTEST_SECRET:
        return text
    return without_padding(_blanker_of(environment_secrets()).blank_text(text))


def redact_data(data: Data) -> Data:
    """JSON data that is to be shown, with each string redacted."""
    redact_once = cache(redact)
    return map_strings(data, lambda text, _: redact_once(text))


def holds(text: str, sought: str) -> bool:
    """Whether a text that may have been blanked holds one that has not been."""
    if sought in text:
        return True
    return REDACTED in text and redact(sought) in without_padding(text)


def secrets_taken_from(data: Any) -> list[str]:
    """The distinct secrets that were blanked in this data, in order."""
    blanked = (text for text in strings_in(data) if isinstance(text, Blanked))
    return list(dict.fromkeys(secret for text in blanked for secret in text.secrets))


_blanker_of = lru_cache(maxsize=1)(Blanker)


@lru_cache(maxsize=4)
def _all_spellings(secrets: frozenset[str]) -> frozenset[str]:
    """Each trial has a blanker of its own, and they know the same secrets."""
    return frozenset(spelling for secret in secrets for spelling in _spellings(secret))


def _spellings(secret: str) -> set[str]:
    """As it is, in a URL, in a `repr`, in JSON, in JSON inside JSON, and partly blanked."""
    once = {json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    once |= {each.replace("/", "\\/") for each in once}
    twice = {json.dumps(each, ensure_ascii=False)[1:-1] for each in once}
    others = {quote(secret, safe="", errors="replace"), repr(secret)[1:-1]}
    return {secret, *once, *twice, *others, FIRST_KEYS.sub(REDACTED, secret)} - {REDACTED}


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged

"""What an earlier release stored in the places where today's request has secrets.

A recorded text is compared with the one in the same place of today's request. If the two differ
only where today's has secrets, then in each of those places:

1. A mark without a size takes today's size, or an unchanged key would seem to grow.
2. A random-looking word was that secret's value at the time, and is blanked.

So a recorded `Use h7Kq2mXw now` matches today's `Use [redacted] now`, and a recorded reply that
says `h7Kq2mXw` is given today's value instead.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from pytest_context.capture.resent_items import ResentItems
from pytest_context.content import Json
from pytest_context.protocols.registry import CONVERSATION_FIELDS
from pytest_context.redaction.blanker import Blanked
from pytest_context.redaction.clues import looks_random
from pytest_context.redaction.json_strings import strings_in
from pytest_context.redaction.marks import (
    PADDED_MARK,
    REDACTED,
    mark_for,
    needs_escaping,
    without_padding,
)
from pytest_context.storage.recording import Recording


class FormerSecrets:
    def __init__(self) -> None:
        # Each recorded text that the rules change, and each secret's value today.
        self.texts: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._seen: set[str] = set()
        self._blanked = ResentItems(_blanked_in)

    def learn(self, body: Json, recording: Recording) -> bool:
        """Take note of a request, and return whether a recorded text must change."""
        rest, lists = self._blanked.split(body)
        fresh = _blanked_in(rest).union(*chain(*lists.values())) - self._seen
        self._seen |= fresh
        if not fresh or fresh.issubset(recording.texts()):
            return False
        known = len(self.texts)
        alike = (old for _, old in recording.bodies() if _length(old) == _length(body))
        for old in alike:
            for was, now in _blanked_places(old, body):
                self._compare(was, now)
        return len(self.texts) > known

    def renew(self, text: str) -> str:
        for former, today in self._values.items():
            text = text.replace(former, today)
        return text

    def _compare(self, was: str, now: Blanked) -> None:
        around = PADDED_MARK.split(now)
        held = _between(was, around)
        if not (
            len(around) - 1 == len(held) == len(now.secrets) and all(map(_may_be_secret, held))
        ):
            return
        marks = ["", *map(self._mark, held, now.secrets)]
        mended = "".join(mark + part for mark, part in zip(marks, around, strict=True))
        if mended != was:
            self.texts[was] = mended

    def _mark(self, former: str, today: str) -> str:
        if REDACTED in former:
            return mark_for(today) if former == REDACTED else former
        if not needs_escaping(today):
            self._values[former] = today
        return mark_for(former)


def _blanked_in(data: Any) -> set[str]:
    return {text for text in strings_in(data) if isinstance(text, Blanked)}


def _length(body: Json) -> int:
    return sum(len(body[name]) for name in CONVERSATION_FIELDS if isinstance(body.get(name), list))


def _blanked_places(old: Any, new: Any) -> Iterator[tuple[str, Blanked]]:
    if isinstance(old, str) and isinstance(new, Blanked):
        yield old, new
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in new:
            yield from _blanked_places(old.get(key), new[key])
    elif isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=False):
            yield from _blanked_places(*pair)


def _between(text: str, around: list[str]) -> list[str]:
    """What the text has between the parts `around`, or nothing if it is not made of them."""
    first, *middle, last = around
    if not (text.startswith(first) and text.endswith(last)):
        return []
    held, position = [], len(first)
    for part in middle:
        if (end := text.find(part, position)) < 0:
            return []
        held.append(text[position:end])
        position = end + len(part)
    return [*held, text[position : len(text) - len(last)]]


def _may_be_secret(text: str) -> bool:
    is_one_word = text.split() == [text] and REDACTED not in text
    return without_padding(text) == REDACTED or (is_one_word and looks_random(text))

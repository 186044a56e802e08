"""Request bodies parsed and redacted, without going over a resent conversation again."""

import json
import re
from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pytest_context.protocols.registry import CONVERSATION_FIELDS
from pytest_context.redaction.blanker import Blanker
from pytest_context.redaction.json_strings import map_strings

_CONVERSATION = re.compile(rf'"({"|".join(sorted(CONVERSATION_FIELDS))})": ?\[')
_SEPARATOR = re.compile(r"\s*,?\s*")
_DECODER = json.JSONDecoder()
_REMEMBERED = 16
# A cache breakpoint moves from turn to turn, which changes the last few messages.
_UNSETTLED = 3


@dataclass(frozen=True, eq=False)
class _Start:
    """A body's `text` as far as the comma after `items`. `opening` is the part before them."""

    field: str
    opening: str
    text: str
    items: list[object]
    # What the items were blanked by.
    blanker: Blanker
    # Where the text after each item begins.
    ends: list[int]

    def shared_with(self, text: str) -> "_Start | None":
        """The part of it that the text begins with, as when an old result has been cleared."""
        if not text.startswith(self.text[: self.ends[0]]):
            return None
        count = bisect(self.ends, False, key=lambda end: not text.startswith(self.text[:end]))
        ends = self.ends[:count]
        return replace(self, text=self.text[: ends[-1]], items=self.items[:count], ends=ends)


class BodyReader:
    def __init__(self) -> None:
        # Replaced whole and never changed, so a race between threads only loses a shortcut.
        self._starts: list[_Start] = []
        self._blanker = Blanker()

    def read(self, text: str, credentials: Iterable[str]) -> object:
        """What `json.loads` gives for the text, with its secrets blanked."""
        blanker = self._blanker = self._blanker.updated(credentials)
        known = [each for each in self._starts if each.blanker is blanker]
        start = (
            next((each for each in known if text.startswith(each.text)), None)
            or next(filter(None, (each.shared_with(text) for each in known)), None)
            or _first_start(text, blanker)
        )
        if start is None:
            return map_strings(json.loads(text), blanker.blank)
        position = _skip_separator(text, len(start.text))
        body = map_strings(json.loads(start.opening + text[position:]), blanker.blank)
        settled = body[start.field][:-_UNSETTLED]
        body[start.field] = start.items + body[start.field]
        if settled:
            ends = list(start.ends)
            for _ in settled:
                position = _skip_separator(text, _DECODER.raw_decode(text, position)[1])
                ends.append(position)
            longer = replace(start, text=text[:position], items=start.items + settled, ends=ends)
            others = [each for each in self._starts if each is not start]
            self._starts = [longer, *others][:_REMEMBERED]
        return body


def _first_start(text: str, blanker: Blanker) -> _Start | None:
    """The text up to the conversation's opening bracket, if that is at the top level."""
    if found := _CONVERSATION.search(text):
        opening = text[: found.end()]
        try:
            if found[1] in json.loads(opening + "]}"):
                return _Start(found[1], opening, opening, [], blanker, [])
        except ValueError:
            pass
    return None


def _skip_separator(text: str, position: int) -> int:
    separator = _SEPARATOR.match(text, position)
    return separator.end() if separator else position

"""Request bodies parsed and redacted, without going over a resent conversation again."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pytest_context.protocols.registry import CONVERSATION_FIELDS
from pytest_context.redaction.blanker import Blanker
from pytest_context.redaction.json_strings import map_strings

_CONVERSATION = re.compile(rf'"({"|".join(sorted(CONVERSATION_FIELDS))})": ?\[')
_SEPARATOR = re.compile(r"\s*,?\s*")
_REMEMBERED = 16
# A cache breakpoint moves from turn to turn, which changes the last few messages.
_UNSETTLED = 3


@dataclass(frozen=True, eq=False)
class _Start:
    """A body's `text` as far as the last of `items`. `opening` is the part before the first."""

    field: str
    opening: str
    text: str
    items: list[object]
    # What the items were blanked by.
    blanker: Blanker


class BodyReader:
    def __init__(self) -> None:
        # Replaced whole and never changed, so a race between threads only loses a shortcut.
        self._starts: list[_Start] = []
        self._blanker = Blanker()

    def read(self, text: str, credentials: Iterable[str]) -> object:
        """What `json.loads` gives for the text, with its secrets blanked."""
        blanker = self._blanker = self._blanker.updated(credentials)
        known = (s for s in self._starts if s.blanker is blanker and text.startswith(s.text))
        start = next(known, None) or _first_start(text, blanker)
        if start is None:
            return map_strings(json.loads(text), blanker.blank)
        position = _skip_separator(text, len(start.text))
        body = map_strings(json.loads(start.opening + text[position:]), blanker.blank)
        settled = body[start.field][:-_UNSETTLED]
        body[start.field] = start.items + body[start.field]
        if settled:
            for _ in settled:
                _, position = json.JSONDecoder().raw_decode(text, _skip_separator(text, position))
            longer = replace(start, text=text[:position], items=start.items + settled)
            others = [each for each in self._starts if each is not start]
            self._starts = [longer, *others][:_REMEMBERED]
        return body


def _first_start(text: str, blanker: Blanker) -> _Start | None:
    """The text up to the conversation's opening bracket, if that is at the top level."""
    if found := _CONVERSATION.search(text):
        opening = text[: found.end()]
        try:
            if found[1] in json.loads(opening + "]}"):
                return _Start(found[1], opening, opening, [], blanker)
        except ValueError:
            pass
    return None


def _skip_separator(text: str, position: int) -> int:
    separator = _SEPARATOR.match(text, position)
    return separator.end() if separator else position

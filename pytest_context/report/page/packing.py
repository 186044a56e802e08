"""What the page holds of a run, so that it stays under 10 MB.

Failed tests come first in every step. What does not fit is left out, and the page says so.

1. Rows of the index, until the page has 2 MB.
2. Each test's figures and its list of trials, until it has 5 MB.
3. The turns and blocks of each test, and then of each trial, until it has 7 MB.
4. Texts fill the rest, in three groups: the changed blocks of failed tests, the other texts of
   failed tests and trials, and all others. A group gets the first 2,000 characters of each text,
   then the first 30,000, and then the whole.

A text is stored as pieces, and each distinct piece once. A piece ends after a blank line, or after
a sentence or line whose checksum divides by 8. So a document gives the same pieces wherever it
stands, but for those at its ends.

Example: 500 tests that read one 80 kB manual hold it once. If each reads a manual of its own, the
failed tests have theirs whole, and the others have the first 2,000 characters or more.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from pytest_context.explorer_data import ExplorerData, TextKey, TraceData, TrialData
from pytest_context.results import CurveData

LIMIT = 10_000_000
# The shares of it at which steps 1 to 3 stop.
_ROWS, _FIGURES, _BLOCKS = 0.2, 0.5, 0.7
_LONGEST_PIECE = 2_000
_TEXT_STEPS = (_LONGEST_PIECE, 30_000, math.inf)
# A line break may be written out, in JSON that a tool returned.
_SENTENCE = re.compile(r".{0,500}?(?:(?:\n|\\n){1,2}|[.!?] |\N{IDEOGRAPHIC FULL STOP}|\Z)|.{500}")
_SENTENCES_A_PIECE = 8
# What it takes to list a text, and to list one of its pieces.
_BYTES_A_TEXT, _BYTES_A_PIECE = 32, 9
# The place of a trial's trace, or of a test's.
_BYTES_A_REFERENCE = 8


class Entry(NamedTuple):
    """One test. `row` and `article` are its markup."""

    row: str
    article: str
    has_failed: bool
    curves: Sequence[CurveData]
    data: ExplorerData | None


class Packed(NamedTuple):
    rows: list[str]
    articles: list[str]
    # JSON that is safe inside a script element.
    data: str


class _Slot(NamedTuple):
    """A trace, and the object whose `trace` is to give its place on the page."""

    holder: dict[str, Any]
    trace: TraceData | None
    is_failure: bool
    other_texts: Sequence[TextKey] = ()


class _Room:
    def __init__(self, used: int) -> None:
        self.used = used

    def take(self, size: int, up_to: float = 1) -> bool:
        fits = self.used + size <= up_to * LIMIT
        self.used += size if fits else 0
        return fits


def pack(entries: Iterable[Entry], frame: str) -> Packed:
    """`entries` has failures first. `frame` is the page without any of them."""
    room = _Room(_size(frame) + 1_000)
    listed = [entry for entry in entries if room.take(_size(entry.row) + 1, _ROWS)]
    articles: list[str] = []
    tests: dict[int, dict[str, Any]] = {}
    slots: list[_Slot] = []
    texts: dict[TextKey, str] = {}
    for entry in listed:
        test, own = _without_traces(entry)
        size = _size(entry.article) + _size(_as_json(test)) + _BYTES_A_REFERENCE * (len(own) + 1)
        if room.take(size, _FIGURES):
            tests[len(articles)] = test
            articles.append(entry.article)
            slots += own
            texts |= entry.data["texts"] if entry.data else {}
    slots.sort(key=lambda slot: not slot.is_failure)
    traces = _add_traces(slots, room)
    store = _TextStore(texts, room)
    for group in _text_groups(slots):
        for characters in _TEXT_STEPS:
            for key in group:
                store.extend(key, characters)
    parts = {"tests": _as_json(list(tests.values())), "traces": f"[{','.join(traces)}]"}
    parts |= {"texts": _as_json(store.stored), "pieces": _as_json(list(store.pieces))}
    data = ",".join(f'"{name}":{part}' for name, part in parts.items())
    return Packed([entry.row for entry in listed], articles, f"{{{data}}}")


def _without_traces(entry: Entry) -> tuple[dict[str, Any], list[_Slot]]:
    """A `trace` is null where there is none, and -1 until it has a place on the page."""
    data = entry.data
    if data is None:
        return {"trace": None, "curves": []}, []
    test: dict[str, Any] = {"trace": -1 if data["trace"] else None}
    slots = [_Slot(test, data["trace"], entry.has_failed)]

    def listed(trial: TrialData) -> dict[str, Any]:
        holder = {**trial, "trace": -1 if trial["trace"] or trial["peak"] else None}
        is_failure = trial["failure"] is not None or (entry.has_failed and trial["score"] is None)
        slots.append(_Slot(holder, trial["trace"], is_failure, (trial["reason"], trial["output"])))
        return holder

    test["curves"] = [
        {
            "name": curve["name"],
            "cases": [case["name"] for case in curve.get("cases", ())],
            "points": [
                {
                    "length": point["length"],
                    "score": point["score"],
                    "count": point["trials"],
                    "trials": [*map(listed, own)],
                }
                for point, own in zip(curve["points"], by_point, strict=True)
            ],
        }
        for curve, by_point in zip(entry.curves, data["trials"], strict=True)
    ]
    return test, slots


def _add_traces(slots: Iterable[_Slot], room: _Room) -> dict[str, int]:
    """Equal traces, such as those of a shared run, are stored once."""
    places: dict[str, int] = {}
    for slot in (slot for slot in slots if slot.trace):
        text = _as_json(slot.trace)
        if text in places or room.take(_size(text) + 1, _BLOCKS):
            slot.holder["trace"] = places.setdefault(text, len(places))
    return places


def _text_groups(slots: Sequence[_Slot]) -> list[dict[TextKey, None]]:
    changed, failed, others = groups = [dict[TextKey, None]() for _ in range(3)]
    for slot in slots:
        group = failed if slot.is_failure else others
        group |= dict.fromkeys(slot.other_texts)
        for block in slot.trace["blocks"] if slot.trace and slot.holder["trace"] >= 0 else ():
            if change := block.get("change"):
                keys = dict.fromkeys([change["diff"], block["text"], *change["added"]])
                (changed if slot.is_failure else others).update(keys)
            else:
                group[block["text"]] = None
    return groups


class _TextStore:
    def __init__(self, texts: Mapping[TextKey, str], room: _Room) -> None:
        # For each text: 1 if it is whole and 0 if not, and then the places of its pieces.
        self.stored: dict[TextKey, list[int]] = {}
        self.pieces: dict[str, int] = {}
        self._texts, self._room = texts, room
        self._reached: dict[TextKey, int] = {}

    def extend(self, key: TextKey, characters: float) -> None:
        """Store more of a text, up to so many characters, while there is room."""
        if key not in self._texts or not (key in self.stored or self._room.take(_BYTES_A_TEXT)):
            return
        text, stored = self._texts[key], self.stored.setdefault(key, [0])
        reached = self._reached.get(key, 0)
        for piece in pieces_of(text, reached):
            size = _BYTES_A_PIECE + (0 if piece in self.pieces else _size(_as_json(piece)))
            if reached >= characters or not self._room.take(size):
                break
            stored.append(self.pieces.setdefault(piece, len(self.pieces)))
            reached += len(piece)
        self._reached[key], stored[0] = reached, int(reached == len(text))


def pieces_of(text: str, start: int = 0) -> Iterator[str]:
    """They join up to the text from `start` on."""
    for found in _SENTENCE.finditer(text, start):
        sentence, end = found[0], found.end()
        is_end = sentence.endswith("\n\n") or crc32(sentence.encode()) % _SENTENCES_A_PIECE == 0
        if end > start and (is_end or end - start >= _LONGEST_PIECE or end == len(text)):
            yield text[start:end]
            start = end


def _as_json(value: object) -> str:
    """Without a `<`, no text can end the script element or open a comment in it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _size(text: str) -> int:
    return len(text.encode())

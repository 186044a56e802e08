"""Packs a stream for a recording. `storage/packed_streams.py` has the form, and unpacks it.

Events that differ only in their holes are stored once. In this order:

1. Padding is dropped: it is random, and longer than the text that it pads. That is OpenAI's
   `obfuscation`, which is left empty, Bedrock's `p`, and spaces between JSON's tokens.
2. The instructions and tools that a Responses event echoes become pieces of the recording.
3. The pieces of a text are joined, as they are to blank a secret.
4. A field that varies becomes a series: a counter such as `sequence_number`, or any other with
   many values.
5. A long text that is said again, as at the end of a Responses stream, is stored once.

A stream is not packed if it cannot be written as text, such as one that ends within a frame.
"""

from __future__ import annotations

import base64
import json
import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.event_streams import framing_of
from pytest_context.protocols.responses import Response
from pytest_context.protocols.rewriting import POSITIONS, places_by_text, split_array
from pytest_context.storage import aws_frames
from pytest_context.storage.packed_streams import PackedStream, Series, to_json, write_numbers

_DATA_LINE = re.compile(r"^data: ?(\{[^\r\n]*\}) *(?=[\r\n]|\Z)", re.MULTILINE)
_SPACED = re.compile(r'\{\s*"[^"]*": ')
_ECHOED = ("instructions", "tools")
# Below these, it is shorter or plainer to leave a value in its events.
_LONG_TEXT, _FEWEST_COUNTS, _FEWEST_VALUES = 80, 5, 9

# An object or a list, and a key of it.
_Place = tuple[Any, Any]


class _Frame(NamedTuple):
    """`event` is None for a comment or a closing marker, which is all `before`."""

    before: str
    event: Json | None = None
    after: str = ""
    is_spaced: bool = False


@dataclass(frozen=True)
class _Hole:
    name: str


def pack_stream(response: Response, store: Callable[[object], str]) -> PackedStream | None:
    """None for a response that is to be kept as it is. `store` adds a piece and names it."""
    try:
        frames, is_ascii = _frames_of(response)
        events = [frame.event for frame in frames]
        if not any(events) or any("«" in frame.before + frame.after for frame in frames):
            return None
        # Raises for half of a surrogate pair, which would merge with the other once joined.
        written = to_json(events).encode()
    except (*MALFORMED, RecursionError):
        return None
    for event in filter(None, events):
        if isinstance(event.get("obfuscation"), str):
            event["obfuscation"] = ""
    series: list[Series] = []
    _share_echoes(events, store)
    _join_texts(events, series)
    _take_out_varying(events, series)
    _share_repeats(events, series)
    numbers: dict[str, int] = {}
    order = [numbers.setdefault(text, len(numbers)) for text in _templates(frames)]
    stream: PackedStream = {"events": [*numbers], "order": write_numbers(order), "series": series}
    if is_ascii and not written.isascii():
        stream["escaped"] = True
    return stream


def _frames_of(response: Response) -> tuple[list[_Frame], bool]:
    """And whether they came in ASCII."""
    if aws_frames.is_aws_stream(response.content_type):
        opened = [_open_aws(frame) for frame in aws_frames.split_frames(response.content)]
        frames = [_frame(lines, text, "") for lines, text in opened]
        return frames, all((lines + text).isascii() for lines, text in opened)
    text = response.content.decode()
    listed, rest = split_array(text)
    if listed and "{" not in rest:
        return [*(_Frame(gap, event) for gap, event in listed), _Frame(rest)], text.isascii()
    if listed or text.lstrip().startswith("{"):
        return [], True
    parts = [part.decode() for part in framing_of("").split(response.content)]
    frames = list(map(_server_sent_frame, parts[::2], [*parts[1::2], ""]))
    return [frame for frame in frames if frame.before], text.isascii()


def _frame(before: str, text: str, after: str) -> _Frame:
    if not isinstance(event := json.loads(text), dict):
        raise TypeError("not an event")
    return _Frame(before, event, after, bool(_SPACED.match(text)))


def _server_sent_frame(text: str, separator: str) -> _Frame:
    try:
        if line := _DATA_LINE.search(text):
            return _frame(text[: line.start(1)], line[1], text[line.end() :] + separator)
    except ValueError:
        pass
    return _Frame(text + separator)


def _open_aws(frame: bytes) -> tuple[str, str]:
    """Its headers as lines, and its event as JSON."""
    raw_headers, payload = aws_frames.open_frame(frame)
    headers = aws_frames.read_headers(raw_headers)
    lines = [f"{name}: {value}" for name, value in headers.items()]
    is_plain = all(line.isprintable() and line.count(": ") == 1 for line in lines)
    rebuilt = aws_frames.write_frame(aws_frames.write_headers(headers), payload)
    if not (lines and is_plain and rebuilt == frame):
        raise ValueError("a frame that cannot be written as text")
    event = json.loads(payload)
    if isinstance(event.get("p"), str):
        del event["p"]
    if headers.get(":event-type") != aws_frames.CHUNK:
        return "\n".join([*lines, "\n"]), to_json(event)
    if event.keys() != {"bytes"}:
        raise ValueError("a chunk with more than an event")
    return "\n".join([*lines, "\n"]), base64.b64decode(event["bytes"], validate=True).decode()


def _add(series: list[Series], new: Series, places: list[_Place]) -> None:
    for holder, key in places:
        holder[key] = _Hole(str(len(series)))
    series.append(new)


def _join_texts(events: list[Json | None], series: list[Series]) -> None:
    texts = [(places, [h[key] for h, key in places]) for places in places_by_text(events)]
    varying = {id(h) for places, pieces in texts if len(set(pieces)) > 1 for h, _ in places}
    for places, pieces in texts:
        # What every delta repeats beside its text, such as the name of a channel, is no text.
        is_label = len(set(pieces)) == 1 and any(id(holder) in varying for holder, _ in places)
        if len(pieces) > 1 and any(pieces) and not is_label:
            _add(
                series, {"text": "".join(pieces), "sizes": write_numbers(map(len, pieces))}, places
            )


def _share_echoes(events: list[Json | None], store: Callable[[object], str]) -> None:
    for event in filter(None, events):
        if isinstance(echo := event.get("response"), dict):
            for key in _ECHOED:
                if len(to_json(echo.get(key))) >= _LONG_TEXT:
                    echo[key] = _Hole(f"={store(echo[key])}")


def _take_out_varying(events: list[Json | None], series: list[Series]) -> None:
    fields: defaultdict[tuple[object, ...], list[_Place]] = defaultdict(list)
    for path, position, holder, key in _leaves(events):
        kind = type(holder[key])
        if kind in (int, float, str) and key not in POSITIONS:
            # An item's id is the same in all its events, however many items there are.
            fields[path, kind, position if kind is str else ()].append((holder, key))
    for (_, of_kind, _), places in fields.items():
        values = [holder[key] for holder, key in places]
        if of_kind is int and len(values) >= _FEWEST_COUNTS and len(set(values)) > 1:
            steps = (after - before for before, after in pairwise([0, *values]))
            _add(series, {"steps": write_numbers(steps)}, places)
        elif len(set(values)) >= _FEWEST_VALUES:
            # Not joined: nothing has sought a secret across them.
            _add(series, {"values": to_json(values)}, places)


def _share_repeats(events: list[Json | None], series: list[Series]) -> None:
    places = [(h, key) for *_, h, key in _leaves(events) if isinstance(h[key], str)]
    counts = Counter(holder[key] for holder, key in places)
    numbers = {each["text"]: number for number, each in enumerate(series) if "text" in each}
    for holder, key in places:
        text = holder[key]
        if text not in numbers and len(text) >= _LONG_TEXT and counts[text] > 1:
            numbers[text] = len(series)
            series.append({"text": text})
        if text in numbers:
            holder[key] = _Hole(f"{numbers[text]}*")


def _leaves(
    holder: Any, path: tuple[str, ...] = (), position: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...], Any, Any]]:
    """In the order of the text: each value's keys, the block that it is of, and its place."""
    is_object = isinstance(holder, dict)
    if is_object:
        position += tuple(repr(holder[name]) for name in POSITIONS if name in holder)
    for key, value in holder.items() if is_object else enumerate(holder):
        inner = (*path, str(key)) if is_object else path
        if isinstance(value, dict | list):
            yield from _leaves(value, inner, position)
        else:
            yield inner, position, holder, key


def _templates(frames: list[_Frame]) -> Iterator[str]:
    # `json` cannot write a hole, so it writes a string that no event has.
    mark = uuid.uuid4().hex
    marked = re.compile(f'"{mark}([^"]*)"')
    for frame in frames:
        if frame.event is None:
            yield frame.before
            continue
        text = to_json(frame.event, spaced=frame.is_spaced, default=lambda hole: mark + hole.name)
        yield frame.before + marked.sub(r"«\1»", text.replace("«", r"\u00ab")) + frame.after

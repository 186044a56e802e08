"""A stream as a recording stores it: each distinct event once, with holes for what varies.

`order` lists the events as they came, by their positions in `events`. A hole stands for a value:

- `«0»` is the next one of `series[0]`: a piece of its `text`, cut by its `sizes`; or the running
  sum of its `steps`; or an item of the JSON list in its `values`;
- `«0*»` is the whole `text` of that series;
- `«=3f2a...»` is one of the recording's pieces.

In a list of numbers, `4x3` means `4 4 4`. So three events that say `Ahoy`, ` the` and `re` are:

    {"events": ["data: {\\"delta\\":«0»,\\"n\\":«1»}\\n\\n"], "order": "0x3",
     "series": [{"text": "Ahoy there", "sizes": "4x2 2"}, {"steps": "1x3"}]}

An AWS frame is written as a line for each header, an empty line, and its event.
"""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import accumulate, groupby, pairwise, repeat
from typing import Annotated, Any, NotRequired, TypeAlias, TypedDict

from pytest_context.storage.aws_frames import CHUNK, is_aws_stream, write_frame, write_headers
from pytest_context.storage.shapes import Misshapen, Words

_HOLE = re.compile("«(.*?)»")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# Some clients cut a stream into lines at these too.
_LINE_ENDS = re.compile(r"[\x85\u2028\u2029]")
# Far more events than any model sends. A mistyped count must not fill the memory.
_MOST_NUMBERS = 5_000_000

_Counts: TypeAlias = Annotated[
    str, Words(re.compile(r"[0-9]{1,9}(x[0-9]{1,9})?").fullmatch, 'numbers, as in "5 4x3"')
]
_Steps: TypeAlias = Annotated[
    str, Words(re.compile(r"-?[0-9]{1,99}(x[0-9]{1,9})?").fullmatch, 'numbers, as in "5 1x3"')
]


class Series(TypedDict):
    text: NotRequired[str]
    sizes: NotRequired[_Counts]
    steps: NotRequired[_Steps]
    values: NotRequired[str]


class PackedStream(TypedDict):
    events: list[str]
    order: _Counts
    series: list[Series]
    # Present if the provider wrote every character outside ASCII as an escape.
    escaped: NotRequired[bool]


def to_json(
    value: object, *, spaced: bool = False, default: Callable[[Any], str] | None = None
) -> str:
    separators = None if spaced else (",", ":")
    text = json.dumps(value, ensure_ascii=False, separators=separators, default=default)
    return _LINE_ENDS.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    return json.dumps(found[0])[1:-1]


def write_numbers(numbers: Iterable[int]) -> str:
    runs = ((number, len(list(run))) for number, run in groupby(numbers))
    return " ".join(f"{number}x{count}" if count > 1 else str(number) for number, count in runs)


def unpack(stream: PackedStream, content_type: str, pieces: Mapping[str, object]) -> bytes:
    """The stream's bytes. Raises `Misshapen` if its parts do not fit each other."""
    order = _read_numbers(stream["order"], "order")
    if set(order) != set(range(len(stream["events"]))) or not order:
        raise Misshapen("should list each of the events, by its position", "order")
    series = {str(n): _values_of(each, n) for n, each in enumerate(stream["series"])}
    values = dict(series)
    templates = [_HOLE.split(event) for event in stream["events"]]
    for number, parts in enumerate(templates):
        for hole in set(parts[1::2]) - values.keys():
            values[hole] = repeat(to_json(_whole_value(hole, stream, pieces, number)))
    events = [_filled(templates[number], values) for number in order]
    for name, rest in series.items():
        if next(rest, None) is not None:
            raise Misshapen("has more values than the events take", "series", int(name))
    if stream.get("escaped"):
        events = [_NOT_ASCII.sub(_escape, each) for each in events]
    if is_aws_stream(content_type):
        return _as_aws_frames(events)
    return "".join(events).encode(errors="backslashreplace")


def _read_numbers(line: str, *place: str | int) -> list[int]:
    numbers: list[int] = []
    for word in line.split():
        number, _, count = word.partition("x")
        if len(numbers) + int(count or 1) > _MOST_NUMBERS:
            raise Misshapen(f"should have at most {_MOST_NUMBERS:,} numbers", *place)
        numbers += [int(number)] * int(count or 1)
    return numbers


def _values_of(series: Series, number: int) -> Iterator[str]:
    """Each as JSON."""
    if "steps" in series:
        return map(str, accumulate(_read_numbers(series["steps"], "series", number, "steps")))
    if "values" in series:
        try:
            values = json.loads(series["values"])
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, list):
            raise Misshapen("should hold a JSON list", "series", number, "values")
        return map(to_json, values)
    if "text" not in series:
        raise Misshapen("should have `text`, `steps` or `values`", "series", number)
    text, sizes = series["text"], _read_numbers(series.get("sizes", ""), "series", number, "sizes")
    # The last piece takes what is left, so that the text can be edited by hand.
    cuts = [0, *accumulate(sizes[:-1]), len(text)] if sizes else []
    return map(cache(to_json), (text[start:stop] for start, stop in pairwise(cuts)))


def _whole_value(
    hole: str, stream: PackedStream, pieces: Mapping[str, object], event: int
) -> object:
    if hole.startswith("=") and hole[1:] in pieces:
        return pieces[hole[1:]]
    for number, series in enumerate(stream["series"]):
        if hole == f"{number}*" and "text" in series:
            return series["text"]
    raise Misshapen("has a hole that no series or piece fills", "events", event)


def _filled(parts: list[str], values: Mapping[str, Iterator[str]]) -> str:
    """`parts` has an event's text and its holes in turn."""
    filled = parts.copy()
    for position in range(1, len(parts), 2):
        if (value := next(values[parts[position]], None)) is None:
            raise Misshapen("has fewer values than the events take", "series", int(parts[position]))
        filled[position] = value
    return "".join(filled)


def _as_aws_frames(events: list[str]) -> bytes:
    @cache
    def read(lines: str) -> tuple[bytes, bool]:
        try:
            headers = dict(line.split(": ", 1) for line in lines.split("\n"))
            return write_headers(headers), headers.get(":event-type") == CHUNK
        except ValueError:
            raise Misshapen("should each start with a frame's headers", "events") from None

    frames = []
    for event in events:
        lines, _, text = event.partition("\n\n")
        headers, is_chunk = read(lines)
        payload = text.encode(errors="backslashreplace")
        payload = b'{"bytes":"%b"}' % base64.b64encode(payload) if is_chunk else payload
        frames.append(write_frame(headers, payload))
    return b"".join(frames)

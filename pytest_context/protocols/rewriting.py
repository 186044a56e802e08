"""Changes the texts in a response, even where a stream has cut them into pieces."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from pytest_context.content import Json
from pytest_context.protocols.event_streams import framing_of
from pytest_context.protocols.responses import Response
from pytest_context.redaction.json_strings import Change, map_strings

# Where an event holds one piece of a text: an object, and a key of it.
_Place = tuple[Json, str]

_NEXT_IN_ARRAY = re.compile(r"\s*[\[,]\s*(?=\{)")
POSITIONS = ("index", "output_index", "content_index", "summary_index", "contentBlockIndex")
# These come whole, and are no piece of anything.
_WHOLE = ("type", "role", "id", "name", "format", "signature", "citation", "annotations")


def rewrite_response(response: Response, change: Change) -> Response:
    """The response with each of its strings changed. What does not change keeps its bytes."""
    try:
        body = json.loads(response.content)
    except ValueError:
        content = _rewrite_unfinished_array(response.content, change)
        return replace(response, content=content or _rewrite_stream(response, change))
    is_array_of_events = isinstance(body, list) and all(isinstance(each, dict) for each in body)
    if is_array_of_events:
        changed = _rewrite_events(json.loads(response.content), change)
    else:
        changed = map_strings(body, change)
    return response if changed == body else replace(response, content=json.dumps(changed).encode())


def split_array(text: str) -> tuple[list[tuple[str, Json]], str]:
    """Each whole event of a JSON array, after the text that leads up to it, and then the rest.

    Gemini streams an array, unless it is asked for server-sent events.
    """
    events, position, decoder = [], 0, json.JSONDecoder()
    with suppress(ValueError):
        while gap := _NEXT_IN_ARRAY.match(text, position):
            event, position = decoder.raw_decode(text, gap.end())
            events.append((gap[0], event))
    return events, text[position:]


def _rewrite_unfinished_array(content: bytes, change: Change) -> bytes:
    """Empty if it is no array of events. An agent may stop reading one before its end."""
    text = content.decode(errors="surrogateescape")
    old, rest = split_array(text)
    if not old:
        return b""
    new = _rewrite_events([event for _, event in split_array(text)[0]], change)
    new_rest = change(rest, "")
    if new == [event for _, event in old] and new_rest == rest:
        return content
    events = (gap + json.dumps(event) for (gap, _), event in zip(old, new, strict=True))
    return "".join([*events, new_rest]).encode(errors="surrogateescape")


def _rewrite_stream(response: Response, change: Change) -> bytes:
    framing = framing_of(response.content_type)
    frames = framing.split(response.content)
    events = [framing.read(frame) for frame in frames]
    rewritten = _rewrite_events([framing.read(frame) for frame in frames], change)

    def rewrite(frame: bytes, old: Json | None, new: Json | None) -> bytes:
        if new is None:
            text = frame.decode(errors="surrogateescape")
            return change(text, "").encode(errors="surrogateescape")
        return frame if new == old else framing.write(frame, new)

    return b"".join(map(rewrite, frames, events, rewritten))


def _rewrite_events(events: list[Json | None], change: Change) -> list[Json | None]:
    """Join each text's pieces, change it, and cut it again at the same offsets."""
    # The pieces are emptied first, since one alone may look like something that the whole is not.
    texts = []
    for places in places_by_text(events):
        texts.append([holder[key] for holder, key in places])
        for holder, key in places:
            holder[key] = ""
    events = map_strings(events, change)
    for places, pieces in zip(places_by_text(events), texts, strict=True):
        text, start = change("".join(pieces), ""), 0
        for (holder, key), piece in zip(places, pieces, strict=True):
            holder[key] = text[start : start + len(piece)]
            start += len(piece)
        holder[key] += text[start:]
    return events


def places_by_text(events: list[Json | None]) -> list[list[_Place]]:
    """The pieces are in or under a `delta`, or are Gemini's. Those at one path make one text."""
    texts: defaultdict[tuple[str, ...], list[_Place]] = defaultdict(list)
    last_ids: dict[tuple[str, ...], object] = {}

    def search(holder: Json, path: tuple[str, ...]) -> None:
        # Some gateways give a tool call no index. A new id then starts the next call.
        if "delta" in path and "index" not in holder:
            last_ids[path] = holder.get("id") or last_ids.get(path)
        position = repr([last_ids.get(path), *map(holder.get, POSITIONS)])
        for key, value in holder.items():
            if key in _WHOLE:
                continue
            inner = (*path, position, key)
            is_piece = "delta" in inner or (key == "text" and "candidates" in path)
            if isinstance(value, str) and is_piece:
                texts[inner].append((holder, key))
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    search(item, inner)

    for event in filter(None, events):
        search(event, ())
    return list(texts.values())

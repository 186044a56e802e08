"""The recording format: calls whose requests store each distinct piece once."""

from __future__ import annotations

import base64
import copy
import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_context.content import Json
from pytest_context.redaction.json_strings import strings_in
from pytest_context.storage.packed_streams import PackedStream, unpack
from pytest_context.storage.recording_shape import (
    AcceptedFields,
    ListedPiece,
    SharedPiece,
    StoredCall,
    StoredRecording,
    is_irregular,
)
from pytest_context.storage.shapes import Key, Misshapen, require_shape
from pytest_context.storage.versioned_json import naming_faults, read_document, write_document

VERSION = 2
# A key of the document that a replay makes in memory. The replay has changed paths and secrets in
# its pieces, which therefore do not match their digests, though nobody has edited them.
ADAPTED = "adapted"

_STORED_FIELDS = [name for name in StoredCall.__annotations__ if name != "irregular"]


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class RecordedCall:
    api: str
    window: int
    label: str
    started_by: str
    # `fields` as they were sent; `pieces` by digest; `lists` as digests, and as [start, stop]
    # slices of the same list in the window's previous call.
    request: Json
    status: int
    content_type: str
    # A stream is packed. Any other response is text, or base64 if it is not UTF-8.
    response: str | PackedStream
    binary: bool
    seconds: float
    # The response's bytes, which are not stored.
    content: bytes

    def as_stored(self) -> Json:
        stored = {name: getattr(self, name) for name in _STORED_FIELDS}
        try:
            _check_fields(self.status, self.api, self.request["fields"])
        except Misshapen:
            # A lenient server has accepted them, so they must not be taken for an edit.
            return stored | {"irregular": True}
        return stored | {"irregular": True} if is_irregular(self.status, self.response) else stored


class Recording:
    """The calls of one test or one trial, in order of completion."""

    def __init__(self) -> None:
        self.calls: list[RecordedCall] = []
        self.seconds = 0.0
        # Where its `checkout` and its `temporary` folder were, if the calls name them.
        self.folders: dict[str, str] = {}
        # By a call's position: how many of those just before it were running when it started.
        self.overlaps: dict[int, int] = {}
        self._pieces: dict[str, Any] = {}
        self._latest: dict[tuple[int, str], list[str]] = {}

    def add(
        self,
        *,
        window: int,
        body: Json,
        content: bytes,
        stream: PackedStream | None = None,
        list_fields: Collection[str],
        shared_fields: Collection[str],
        **facts: Any,
    ) -> list[object]:
        """Add a call, and return what is new in its request.

        The body's `list_fields` are stored item by item, and its `shared_fields` whole, each once.
        The response's `content` is stored as the `stream` that it was packed into, if there is one.
        `facts` are the remaining fields of a `RecordedCall`.
        """
        response: str | PackedStream
        try:
            response, binary = stream or content.decode(), False
        except UnicodeDecodeError:
            response, binary = base64.b64encode(content).decode(), True
        request: Json = {"fields": {}, "pieces": {}, "lists": {}}
        known = len(self._pieces)
        for key, value in body.items():
            if key in list_fields and isinstance(value, list):
                request["lists"][key] = self._pack(window, key, value)
            elif key in shared_fields:
                request["pieces"][key] = self.store(value)
            else:
                request["fields"][key] = value
        self.calls.append(
            RecordedCall(
                window=window,
                request=request,
                response=response,
                binary=binary,
                content=content,
                **facts,
            )
        )
        return [request["fields"], *list(self._pieces.values())[known:]]

    def bodies(self, window: int | None = None) -> Iterator[tuple[int, Json]]:
        """The position and request body of each call, or of one window's calls."""
        latest: dict[tuple[int, str], list[Any]] = {}
        for index, call in enumerate(self.calls):
            if window not in (None, call.window):
                continue
            body = dict(call.request["fields"])
            body |= {key: self._pieces[name] for key, name in call.request["pieces"].items()}
            for key, entries in call.request["lists"].items():
                base, items = latest.get((call.window, key), []), []
                for entry in entries:
                    is_piece = isinstance(entry, str)
                    items += [self._pieces[entry]] if is_piece else base[entry[0] : entry[1]]
                body[key] = latest[call.window, key] = items
            yield index, body

    def span(self, index: int) -> tuple[float, float]:
        """When a call started and finished, on a scale on which each finishes at its position."""
        return index - self.overlaps.get(index, 0) - 0.5, index

    def texts(self) -> Iterator[str]:
        """Every string of the requests, and each response as it is stored."""
        calls = [[call.request["fields"], call.response] for call in self.calls]
        return strings_in([*self._pieces.values(), *calls])

    def with_requests(self, change: Callable[[Json], Json]) -> Recording:
        """A copy with changed requests. `change` gets part of a body at a time."""
        changed = copy.copy(self)
        changed.calls, changed._pieces = [], {}
        for call in self.calls:
            request = call.request
            for key, entries in request["lists"].items():
                for name in entries:
                    if isinstance(name, str) and name not in changed._pieces:
                        [changed._pieces[name]] = change({key: [self._pieces[name]]})[key]
            for key, name in request["pieces"].items():
                if name not in changed._pieces:
                    changed._pieces[name] = change({key: self._pieces[name]})[key]
            fields = change(request["fields"])
            changed.calls.append(replace(call, request={**request, "fields": fields}))
        # A stream may refer to a piece that no request has.
        changed._pieces = self._pieces | changed._pieces
        return changed

    def save(self, path: Path) -> None:
        __tracebackhide__ = True
        write_document(path, "recording", VERSION, self.document())

    def document(self, stop: int | None = None) -> Json:
        """As it is saved, with the calls before the position `stop`."""
        calls = [call.as_stored() for call in self.calls[:stop]]
        content = {"calls": calls, "pieces": self._pieces, "seconds": round(self.seconds, 3)}
        if self.folders:
            content["folders"] = self.folders
        if self.overlaps:
            content["overlaps"] = {str(index): count for index, count in self.overlaps.items()}
        return {**content, "format": "pytest-context-recording", "version": VERSION}

    @classmethod
    def load(cls, path: Path) -> Recording:
        __tracebackhide__ = True
        return cls.parse(read_document(path, "recording", VERSION), path)

    @classmethod
    def parse(cls, document: Json, path: Path | str) -> Recording:
        """`document` was read from `path`, and its format and version have been checked."""
        __tracebackhide__ = True
        recording = cls()
        with naming_faults(path, "recording"):
            require_shape(document, StoredRecording)
            recording._pieces = document["pieces"]
            sizes: dict[tuple[int, str], int] = {}
            checked: set[str] = set()
            for index, call in enumerate(document["calls"]):
                try:
                    if document["version"] > 1 and not call.get("irregular"):
                        _check_fields(call["status"], call["api"], call["request"]["fields"])
                    _check_request(call, recording._pieces, sizes)
                    content = _content_of(call, recording._pieces, document["version"])
                except Misshapen as fault:
                    raise fault.within("calls", index) from None
                if not document.get(ADAPTED):
                    _check_pieces(call, recording._pieces, checked)
                stored = {name: call[name] for name in _STORED_FIELDS}
                recording.calls.append(RecordedCall(**stored, content=content))
        recording.seconds = float(document["seconds"])
        recording.folders = {k: v.strip() for k, v in document.get("folders", {}).items()}
        recording.overlaps = {int(k): n for k, n in document.get("overlaps", {}).items()}
        return recording

    def store(self, value: object) -> str:
        """Keep a piece, once, and return its name."""
        name = digest(value)
        self._pieces.setdefault(name, value)
        return name

    def _pack(self, window: int, key: str, items: list[Any]) -> list[str | list[int]]:
        base = self._latest.get((window, key), [])
        positions = {name: position for position, name in reversed(list(enumerate(base)))}
        entries: list[str | list[int]] = []
        names: list[str] = []
        run = [0, 0]
        for item in items:
            if run[1] < len(base) and self._pieces[base[run[1]]] == item:
                if run[0] == run[1]:
                    entries.append(run)
                names.append(base[run[1]])
                run[1] += 1
                continue
            names.append(self.store(item))
            position = positions.get(names[-1])
            run = [run[1], run[1]] if position is None else [position, position + 1]
            entries.append(names[-1] if position is None else run)
        self._latest[window, key] = names
        return entries


def _check_fields(status: int, api: str, fields: Json) -> None:
    if status < 300 and api != "other":
        require_shape(fields, AcceptedFields, "request", "fields")


def _check_request(call: StoredCall, pieces: Json, sizes: dict[tuple[int, str], int]) -> None:
    """`sizes` has the length of each window's lists at its previous call, and is moved on."""
    for key, name in call["request"]["pieces"].items():
        if name not in pieces:
            raise Misshapen("names no entry of `pieces`", "request", "pieces", Key(key))
    for key, entries in call["request"]["lists"].items():
        earlier, size = sizes.get((call["window"], key), 0), 0
        for position, entry in enumerate(entries):
            place = "request", "lists", Key(key), position
            if isinstance(entry, str) and entry not in pieces:
                raise Misshapen("names no entry of `pieces`", *place)
            if not isinstance(entry, str) and entry[1] > earlier:
                raise Misshapen("reaches past the list of its `window`'s previous call", *place)
            size += 1 if isinstance(entry, str) else entry[1] - entry[0]
        sizes[call["window"], key] = size


def _check_pieces(call: StoredCall, pieces: Json, checked: set[str]) -> None:
    request = call["request"]
    listed = (
        name for names in request["lists"].values() for name in names if isinstance(name, str)
    )
    shapes: dict[str, Any] = dict.fromkeys(listed, ListedPiece)
    shapes |= dict.fromkeys(request["pieces"].values(), SharedPiece)
    for name in [name for name in shapes if name not in checked]:
        checked.add(name)
        try:
            require_shape(pieces[name], shapes[name], "pieces", Key(name))
        except Misshapen:
            if digest(pieces[name]) != name:
                raise


def _content_of(call: StoredCall, pieces: Json, version: int) -> bytes:
    response = call["response"]
    if not isinstance(response, str):
        try:
            return unpack(response, call["content_type"], pieces)
        except Misshapen as fault:
            raise fault.within("response") from None
    if version > 1 and not call.get("irregular") and is_irregular(call["status"], response):
        raise Misshapen("should hold the provider's reply, as JSON or as a stream", "response")
    try:
        return base64.b64decode(response, validate=True) if call["binary"] else response.encode()
    except ValueError:
        form = "base64, since `binary` is true" if call["binary"] else "valid Unicode"
        raise Misshapen(f"should be {form}", "response") from None

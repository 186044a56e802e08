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

from pytest_context.content import MALFORMED, Json
from pytest_context.redaction.json_strings import strings_in
from pytest_context.storage.versioned_json import UnreadableFile, read_document, write_document

VERSION = 1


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
    # The response as text, or in base64 if it is not UTF-8.
    response: str
    binary: bool
    seconds: float

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.response) if self.binary else self.response.encode()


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
        list_fields: Collection[str],
        shared_fields: Collection[str],
        **facts: Any,
    ) -> list[object]:
        """Add a call, and return what is new in its request.

        The body's `list_fields` are stored item by item, and its `shared_fields` whole, each once.
        `facts` are the remaining fields of a `RecordedCall`.
        """
        try:
            response, binary = content.decode(), False
        except UnicodeDecodeError:
            response, binary = base64.b64encode(content).decode(), True
        request: Json = {"fields": {}, "pieces": {}, "lists": {}}
        known = len(self._pieces)
        for key, value in body.items():
            if key in list_fields and isinstance(value, list):
                request["lists"][key] = self._pack(window, key, value)
            elif key in shared_fields:
                request["pieces"][key] = self._store(value)
            else:
                request["fields"][key] = value
        self.calls.append(
            RecordedCall(window=window, request=request, response=response, binary=binary, **facts)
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
        return changed

    def save(self, path: Path) -> None:
        __tracebackhide__ = True
        write_document(path, "recording", VERSION, self.document())

    def document(self, stop: int | None = None) -> Json:
        """As it is saved, with the calls before the position `stop`."""
        calls = [vars(call) for call in self.calls[:stop]]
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
        try:
            recording.calls = [RecordedCall(**call) for call in document["calls"]]
            recording.seconds = float(document["seconds"])
            recording._pieces = document["pieces"]
            recording.folders = {k: v.strip() for k, v in document.get("folders", {}).items()}
            recording.overlaps = {int(k): int(n) for k, n in document.get("overlaps", {}).items()}
            for index, _ in recording.bodies():
                _ = recording.calls[index].content
        except MALFORMED as error:
            raise UnreadableFile(f"{path}: the recording is corrupt: {error!r}") from None
        return recording

    def _store(self, value: object) -> str:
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
            names.append(self._store(item))
            position = positions.get(names[-1])
            run = [run[1], run[1]] if position is None else [position, position + 1]
            entries.append(names[-1] if position is None else run)
        self._latest[window, key] = names
        return entries

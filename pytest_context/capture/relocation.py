"""Moves the paths in a recording from the folders of its run to those of today's.

1. A path in the recorded checkout, or in the recorded temporary folder, moves to today's. If the
   recording notes no folders, the temporary one is told by its shape.
2. A path that today's requests still hold is a part of the text, and stays: the route `/app/login`,
   in a recording that was made in the checkout `/app`.
3. pytest numbers the folders that it makes. One that a request names stands for the one in the same
   place of the same recorded request, or else for the first recorded one of its name.
4. One that only a reply names is the test's `tmp_path`, or else today's newest of its name.

So `/tmp/pytest-of-a/pytest-3/data0/a.txt` may become `/tmp/pytest-of-b/pytest-9/data2/a.txt`.
"""

import json
from collections.abc import Iterable
from functools import cached_property
from glob import escape
from pathlib import Path

from pytest_context.capture.folders import (
    Folders,
    Mention,
    find_mentions,
    spell,
    stem_of,
    temporary_folders_in,
)
from pytest_context.content import Json
from pytest_context.redaction.json_strings import strings_in
from pytest_context.storage.recording import Recording, digest


class Relocation:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._today = Folders()
        # Today's folder for each recorded one.
        self._moves: dict[str, str] = {}
        self._old_temporary: set[str] = set()
        # Today's name for each numbered folder: by rule 3, and by rule 4.
        self._paired: dict[str, str] = {}
        self._guessed: dict[str, str] = {}
        self._kept: set[tuple[str, str]] = set()
        self._sent: set[str] = set()

    @property
    def is_needed(self) -> bool:
        return bool(self._moves)

    def learn(self, body: Json, today: Folders) -> bool:
        """Take note of a request, and return whether any path may now move differently."""
        has_changed = today != self._today
        if has_changed:
            self._use(today)
        if not self._moves:
            return False
        self._guessed.clear()
        fresh = set(strings_in(body)) - self._sent
        self._sent |= fresh
        mentions = [mention for text in fresh for mention in self._mentions(text)]
        todays = (today.checkout, today.temporary)
        kept = {(m.folder, m.child) for m in mentions if m.folder not in todays}
        self._kept |= kept
        named = {m.child for m in mentions if m.folder == today.temporary}
        is_paired = bool(named - {"", *self._paired.values()}) and self._pair(body)
        return has_changed or bool(kept) or is_paired

    def move_in_request(self, text: str) -> str:
        """A text that has been sent today just as it was recorded has nothing to move."""
        is_literal = text in self._sent and any(
            (m.folder, m.child) in self._kept for m in self._mentions(text)
        )
        return text if is_literal else self.move(text)

    def move(self, text: str) -> str:
        pieces, position = [], 0
        for mention in self._mentions(text):
            if mention.folder in self._moves and (mention.folder, mention.child) not in self._kept:
                names = list(mention.names)
                if names and mention.folder in self._old_temporary:
                    names[0] = self._paired.get(names[0]) or self._guess(names[0])
                path = spell(self._moves[mention.folder], names, mention, text)
                pieces += [text[position : mention.start], path]
                position = mention.end
        return "".join([*pieces, text[position:]])

    def _use(self, today: Folders) -> None:
        self._today, noted = today, self._recording.folders
        if today.temporary and "temporary" in noted:
            self._old_temporary = {noted["temporary"]}
        elif today.temporary and not noted:
            self._old_temporary = {
                folder
                for text in self._recording.texts()
                for folder in temporary_folders_in(text, today.tmp_path_name)
            }
        self._moves = dict.fromkeys(self._old_temporary, today.temporary)
        if today.checkout and noted.get("checkout", today.checkout) != today.checkout:
            self._moves[noted["checkout"]] = today.checkout

    def _mentions(self, text: str) -> Iterable[Mention]:
        # Today's folders are sought too, since one of them may lie within a recorded one.
        return find_mentions(text, [*self._moves, self._today.checkout, self._today.temporary])

    def _pair(self, body: Json) -> bool:
        shape, names = self._outline(body, {self._today.temporary})
        same = [zip(old, names, strict=False) for each, old in self._outlines if each == shape]
        recorded = dict.fromkeys(name for _, old in self._outlines for name in old)
        pairs = [pair for each in same for pair in each]
        for new in dict.fromkeys(names):
            pairs += [(old, new) for old in recorded if stem_of(old) == stem_of(new)]
        before = len(self._paired)
        for old, new in pairs:
            if old not in self._paired and new not in self._paired.values():
                self._paired[old] = new
        return len(self._paired) > before

    @cached_property
    def _outlines(self) -> list[tuple[str, list[str]]]:
        return [self._outline(body, self._old_temporary) for _, body in self._recording.bodies()]

    def _outline(self, body: Json, temporary: set[str]) -> tuple[str, list[str]]:
        """A digest of the request without its folders, and the numbered ones that it names."""
        text = json.dumps(body, sort_keys=True, ensure_ascii=False)
        pieces: list[object] = []
        names, position = [], 0
        for mention in self._mentions(text):
            below = mention.names
            if mention.folder in temporary and below:
                names.append(mention.child)
                below = below[1:]
            pieces += [text[position : mention.start], below]
            position = mention.end
        return digest([*pieces, text[position:]]), names

    def _guess(self, name: str) -> str:
        stem = stem_of(name)
        if stem == name:
            return name
        if stem == stem_of(self._today.tmp_path_name):
            return self._today.tmp_path_name
        if name not in self._guessed:
            paths = Path(self._today.temporary).glob(f"{escape(stem)}[0-9]*")
            made = [path.name for path in paths if stem_of(path.name) == stem]
            self._guessed[name] = max(made, key=lambda each: int(each[len(stem) :]), default=name)
        return self._guessed[name]

"""The folders that differ from run to run, and the places where a text names them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

# A slash or a backslash, as it is or escaped once or twice for JSON.
_SLASH = r"\\{0,3}/"
_SEPARATOR = rf"(?:{_SLASH}|\\{{1,8}})"
_IS_WINDOWS = re.compile(r"[A-Za-z]:|\\\\")
_STARTS_A_PATH = re.compile(r"(?<![\w.~/\\<*)}\]-])|(?<=\\[nrt])|(?<=file://)|(?<=:///)")
_ENDS_A_NAME = r"(?![\w-]|\.\w)"
_IS_JSON = re.compile(r'\s*(?:\{|\[\s*[\["{])')
_ANY_PATH = rf"[A-Za-z]:(?:{_SEPARATOR}[\w .~-]{{1,99}}){{0,20}}|(?:/[\w.~+@-]{{1,99}}){{0,20}}"
_PYTESTS_BASE = (
    rf"{_SEPARATOR}pytest-of-[^\\/\n]{{1,99}}{_SEPARATOR}pytest-\d+(?:{_SEPARATOR}popen-gw\d+)?"
)


@dataclass(frozen=True)
class Folders:
    """pytest's root folder, and its base temporary folder if anything has asked for one."""

    checkout: str = ""
    temporary: str = ""
    # The name of the test's own `tmp_path`, if it has one.
    tmp_path_name: str = ""


@dataclass(frozen=True)
class Mention:
    """A path in a text: one of the folders sought, and the `names` below it."""

    start: int
    end: int
    folder: str
    separator: str
    names: tuple[str, ...]

    @property
    def child(self) -> str:
        return self.names[0] if self.names else ""


def find_mentions(text: str, folders: Iterable[str]) -> Iterator[Mention]:
    """Each path that starts with one of the folders. Of two that fit, the longer is taken.

    A folder must start the path and end at a name's end. So `/app` is in `/app/a.py` and
    `file:///app`, and not in `/apple`, `/usr/app` or `https://example.com/app`.
    """
    sought, pattern = _pattern_for(frozenset(folders))
    position = 0
    while sought and (found := pattern.search(text, position)):
        position = found.end()
        if _STARTS_A_PATH.match(text, found.start()):
            group = found.lastindex or 0
            separator, names = found[group], []
            while name := _name_after(separator).match(text, position):
                names.append(name[1])
                position = name.end()
            yield Mention(found.start(), position, sought[group - 1], separator, tuple(names))


def spell(folder: str, names: Iterable[str], like: Mention, text: str) -> str:
    """The path of `names` in `folder`, escaped as the one that it replaces in `text` would be."""
    is_json, separator = bool(_IS_JSON.match(text)), like.separator
    if _IS_WINDOWS.match(folder) and not _IS_WINDOWS.match(like.folder):
        separator = "\\\\" if is_json else "\\"
    elif not _IS_WINDOWS.match(folder) and not separator.endswith("/"):
        separator = "/"
    parts = _parts(folder)
    if is_json:
        parts = [json.dumps(part, ensure_ascii=text.isascii())[1:-1] for part in parts]
    return separator.join([*parts, *names])


def temporary_folders_in(text: str, tmp_path_name: str) -> Iterator[str]:
    """The base temporary folders that a text names, going by their shape alone.

    One ends in `pytest-of-USER/pytest-N`, with xdist's `popen-gwN`, or holds the test's `tmp_path`.
    """
    endings = {"pytest-of-": _PYTESTS_BASE}
    if stem := stem_of(tmp_path_name):
        endings[stem] = rf"(?={_SEPARATOR}{re.escape(stem)}\d+{_ENDS_A_NAME})"
    for clue, ending in endings.items():
        if clue in text:
            yield from re.findall(rf"(?:{_STARTS_A_PATH.pattern})((?:{_ANY_PATH}){ending})", text)


def stem_of(name: str) -> str:
    """A temporary folder's name without the number that pytest adds."""
    return name.rstrip("0123456789")


def _parts(folder: str) -> list[str]:
    """A network path starts with two empty parts, and a POSIX one with one."""
    return re.split(r"[\\/]" if folder.startswith("\\\\") else _SEPARATOR, folder)


@lru_cache(maxsize=16)
def _pattern_for(folders: frozenset[str]) -> tuple[list[str], re.Pattern[str]]:
    """The folders, longest first, and a pattern with a group for each one's last separator."""
    # A file system's root is the start of every path, and so tells nothing.
    sought = sorted((f for f in folders if any(_parts(f)[1:])), key=len, reverse=True)
    patterns = []
    for folder in sought:
        separator, flags = (_SEPARATOR, "i") if _IS_WINDOWS.match(folder) else (_SLASH, "")
        *parents, name = map(_spellings, _parts(folder))
        patterns.append(f"(?{flags}:{separator.join(parents)}({separator}){name}){_ENDS_A_NAME}")
    return sought, re.compile("|".join(patterns))


def _spellings(name: str) -> str:
    escaped = re.escape(json.dumps(name)[1:-1]).replace("\\\\", r"\\{1,4}")
    return re.escape(name) if name.isascii() else f"(?:{re.escape(name)}|{escaped})"


@lru_cache
def _name_after(separator: str) -> re.Pattern[str]:
    """A name may hold spaces if another follows it. A full stop after it ends the sentence."""
    between = re.escape(separator)
    return re.compile(rf"{between}([\w .-]{{0,99}}\w(?={between})|[\w.-]*\w)")

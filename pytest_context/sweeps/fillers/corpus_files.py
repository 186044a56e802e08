"""Text, Markdown and JSON Lines files, read as documents."""

from __future__ import annotations

import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pytest_context.errors import ContextWarning, UsageError
from pytest_context.storage.encoding import read_prose
from pytest_context.storage.user_json import InvalidValue, json_values
from pytest_context.sweeps.document import Document, id_and_text
from pytest_context.wording import counted, plain

MAX_BYTES = 200_000_000

_PROSE = (".txt", ".text", ".md", ".markdown")
_RECORDS = (".jsonl", ".ndjson")
_KINDS = ", ".join(_PROSE + _RECORDS)
# What operating systems and editors leave in a folder.
_LITTER = re.compile(r"\..*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|~\$.*|.*~")
_BINARY = re.compile(r"[\x00-\x06\x0e-\x19]")


def read_corpus(source: Path) -> list[Document]:
    """The documents of one file, or of every file under a folder."""
    try:
        names = _named_files(source)
        size = sum(path.stat().st_size for path in names)
        if size > MAX_BYTES:
            raise UsageError(
                f"the corpus {_shown(source)} has {size:,} bytes, past the limit of {MAX_BYTES:,}: "
                "pass a part of it"
            )
        documents = [document for path, name in names.items() for document in _read(path, name)]
    except OSError as error:
        raise UsageError(
            f"cannot read the corpus at {_shown(Path(error.filename or source).absolute())}: "
            f"{error.strerror}"
        ) from None
    if not documents:
        raise UsageError(f"the corpus {_shown(source)} has no text in a {_KINDS} file")
    return documents


def _named_files(source: Path) -> dict[Path, str]:
    """Each file to read, and its id: its path within the corpus, without the suffix."""
    root, files = (source.parent, [source]) if source.is_file() else (source, [*_walk(source)])
    known = [path for path in files if path.suffix.lower() in _PROSE + _RECORDS]
    if known and len(known) < len(files):
        warnings.warn(
            f"the corpus {_shown(source)} leaves out {counted(len(files) - len(known), 'file')}, "
            f"such as {_shown(min(set(files) - set(known)).relative_to(root))}: "
            f"only {_KINDS} are read",
            ContextWarning,
            stacklevel=4,
        )
    stems = Counter(path.with_suffix("") for path in known)
    names = {}
    for path in known:
        stem = path.with_suffix("")
        name = (stem if stems[stem] == 1 else path).relative_to(root).as_posix()
        # macOS may spell an accented file name in decomposed form.
        names[path] = unicodedata.normalize("NFC", name)
    return names


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _LITTER.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(files) if not _LITTER.fullmatch(name))


def _read(path: Path, name: str) -> Iterator[Document]:
    text = _decoded(path)
    found = _records(path, name, text) if path.suffix.lower() in _RECORDS else [(name, text)]
    for identifier, body in found:
        if body := body.replace("\r\n", "\n").strip():
            yield Document(identifier, unicodedata.normalize("NFC", body))


def _decoded(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"{_shown(path)} is not a regular file")
    try:
        text = read_prose(path)
    except UnicodeError:
        raise _unknown_encoding(path) from None
    if _BINARY.search(text):
        raise _unknown_encoding(path)
    # Files that were joined end to end keep a BOM where each began. DOS ends a file with Ctrl-Z.
    return text.replace("\ufeff", "").removesuffix("\x1a")


def _records(path: Path, name: str, text: str) -> Iterator[tuple[str, str]]:
    """The id and text of each record, also where they were indented or saved as one array."""
    number = 0
    for line, value in _json_values(path, text):
        for record in value if isinstance(value, list) else [value]:
            number += 1
            identifier, body = id_and_text(record)
            if body is None:
                fields = f"; its fields are {[*record][:8]}" if isinstance(record, dict) else ""
                raise UsageError(
                    f'{_shown(path)}, line {line}: record {number} has no "text" field that holds '
                    f"a string{plain(fields)}"
                )
            yield identifier or f"{name}-{number}", body


def _json_values(path: Path, text: str) -> Iterator[tuple[int, object]]:
    try:
        yield from json_values(text)
    except InvalidValue as bad:
        cause = getattr(bad.error, "msg", "too large a value")
        raise UsageError(f"{_shown(path)}, line {bad.line}: not valid JSON ({cause})") from None


def _unknown_encoding(path: Path) -> UsageError:
    return UsageError(
        f"{_shown(path)} has bytes that are not text in UTF-8, UTF-16, UTF-32 or Windows-1252: "
        "save it as plain text in UTF-8"
    )


def _shown(path: Path) -> str:
    return plain(str(path))

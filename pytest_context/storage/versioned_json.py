"""Our own JSON files: versioned, sorted, and replaced only by a complete successor."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_context.content import Json
from pytest_context.errors import UsageError
from pytest_context.storage.encoding import open_text
from pytest_context.storage.shapes import Misshapen

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)


class UnreadableFile(UsageError):
    """A damaged file, which may be replaced. One from a later release is not damaged."""


def write_atomically(path: Path, text: str) -> None:
    """Write `text`, or leave whatever was at `path` as it is."""
    __tracebackhide__ = True
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A lone surrogate cannot be encoded; its backslash form is the JSON escape for it.
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UsageError(
            f"could not write {path}: {error.strerror or error}. Any earlier file is unchanged"
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_document(path: Path, kind: str, version: int, content: Json) -> None:
    __tracebackhide__ = True
    document = {**content, "format": f"pytest-context-{kind}", "version": version}
    text = json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False)
    write_atomically(path, text + "\n")


def read_document(path: Path, kind: str, version: int) -> Json:
    """Read a file of this `kind`, up to this `version`, or say in one line why it is unreadable."""
    __tracebackhide__ = True
    try:
        with open_text(path) as file:
            text = file.read()
        document = json.loads(text)
    except OSError as error:
        raise UnreadableFile(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        if marker := _CONFLICT_MARKER.search(text):
            line = text.count("\n", 0, marker.start()) + 1
            raise UnreadableFile(
                f"{path}:{line}: the {kind} holds merge-conflict markers"
            ) from None
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise UnreadableFile(f"{path}:{error.lineno}: the {kind} is corrupt: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(f"{path}: the {kind} is corrupt: {error}") from None
    return checked_document(document, path, kind, version)


def checked_document(document: object, path: Path | str, kind: str, version: int) -> Json:
    """The JSON that was read from `path`, if it is of this `kind` and up to this `version`."""
    __tracebackhide__ = True
    if not isinstance(document, dict) or document.get("format") != f"pytest-context-{kind}":
        raise UnreadableFile(f"{path}: not a pytest-context {kind}")
    found = document.get("version")
    if type(found) is not int or found < 1:
        raise UnreadableFile(f"{path}: the {kind} is corrupt: version should be a whole number")
    if found > version:
        raise UsageError(
            f"{path}: the {kind} has format version {found}, and this release reads up to "
            f"{version}. Upgrade pytest-context"
        )
    return document


@contextmanager
def naming_faults(path: Path | str, kind: str) -> Iterator[None]:
    """A field that is found amiss in the block is reported with its file."""
    __tracebackhide__ = True
    try:
        yield
    except Misshapen as fault:
        raise UnreadableFile(f"{path}: the {kind} is corrupt: {fault}") from None

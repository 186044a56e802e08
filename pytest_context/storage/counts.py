"""A counter's cache, kept with the recording so that a replay needs no counting API."""

from pathlib import Path

from pytest_context.errors import UsageError
from pytest_context.storage.versioned_json import read_document, write_document

VERSION = 1


def load_counts(path: Path) -> dict[str, int]:
    if not path.exists():
        return {}
    counts = read_document(path, "counts", VERSION).get("counts")
    if not isinstance(counts, dict) or not all(isinstance(n, int) for n in counts.values()):
        raise UsageError(f"{path}: the stored token counts are corrupt")
    return counts


def save_counts(path: Path, counts: dict[str, int]) -> None:
    if counts and counts != load_counts(path):
        write_document(path, "counts", VERSION, {"counts": counts})

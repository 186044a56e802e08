"""Where a test's files live, under names that every file system accepts and keeps apart."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

FOLDER_NAME = "__context__"
DEFAULT_MODEL = "default"

_LONGEST_NAME = 56
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def safe_name(name: str) -> str:
    """`name` itself if it is short, plain and lower case; otherwise its likeness and a hash."""
    likeness = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:_LONGEST_NAME].strip(".-")
    if name and likeness == name == name.lower() and not _RESERVED_ON_WINDOWS.match(name):
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{likeness.replace('.', '-')}+{digest}"


@dataclass(frozen=True)
class TestFolder:
    """The files that one test owns, for one model."""

    path: Path

    @classmethod
    def beside(cls, test_file: Path, test_name: str, model: str) -> "TestFolder":
        names = (safe_name(name) for name in (test_file.stem, test_name, model))
        return cls(test_file.parent.joinpath(FOLDER_NAME, *names))

    @property
    def recording(self) -> Path:
        return self.path / "recording.json"

    @property
    def counts(self) -> Path:
        return self.path / "counts.json"

    def trial(self, key: str) -> Path:
        sweep, _, trial = key.rpartition("/")
        return self.path / "trials" / safe_name(sweep) / f"{safe_name(trial)}.json"

    def baseline(self, key: str) -> Path:
        return self.path / f"baseline-{safe_name(key)}.json"

    def has_recording(self) -> bool:
        return self.recording.exists() or any(self.path.glob("trials/*/*.json"))

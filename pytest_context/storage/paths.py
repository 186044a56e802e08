"""Where a test's files live, under names that every file system accepts and keeps apart."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from pytest_context.redaction import redact

FOLDER_NAME = "__context__"
DEFAULT_MODEL = "default"
# Before the name of a run that several tests share, where a test's name would stand.
SHARED_PREFIX = "shared."

_LONGEST_NAME = 56
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def safe_name(name: str) -> str:
    """`name` itself if it is short, plain and lower case; otherwise its likeness and a hash."""
    likeness = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:_LONGEST_NAME].strip(".-")
    if name and likeness == name == name.lower() and not _RESERVED_ON_WINDOWS.match(name):
        return name
    return f"{likeness.replace('.', '-')}+{_hash(name)}"


def folder_of_test(module_folder: Path, name: str) -> Path:
    """A new folder is named without any secret among the test's parameters.

    What counts as a secret varies with the machine and the release, so an old one is found by hash.
    """
    usual = module_folder / safe_name(name)
    if "[" not in name or usual.exists():
        return usual
    likeness = safe_name(redact(name)).partition("+")[0]
    found = module_folder.glob(f"*+{_hash(name)}")
    return min(found, default=module_folder / f"{likeness}+{_hash(name)}")


def _hash(name: str) -> str:
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]


@dataclass(frozen=True)
class TestFolder:
    """The files that one test owns, for one model."""

    path: Path

    @classmethod
    def beside(cls, test_file: Path, test_name: str, model: str) -> "TestFolder":
        module_folder = test_file.parent / FOLDER_NAME / safe_name(test_file.stem)
        return cls(folder_of_test(module_folder, test_name) / safe_name(model))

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

    def has_sweep(self, key: str) -> bool:
        """Whether the sweep has a recorded trial or a baseline."""
        baselines = (self.baseline(f"{kind}-{key}") for kind in ("tokens", "scores"))
        trials = self.path / "trials" / safe_name(key)
        return any(map(Path.exists, baselines)) or any(trials.glob("*.json"))

    def has_recording(self) -> bool:
        return self.recording.exists() or any(self.path.glob("trials/*/*.json"))

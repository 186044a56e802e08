"""The recordings and baselines under a folder, told apart by their names."""

import re
from pathlib import Path, PurePath
from typing import Literal, TypeAlias

from pytest_context.storage.ownership import context_folders
from pytest_context.storage.paths import FOLDER_NAME

Kind: TypeAlias = Literal["recording", "baseline", "trial"]

_TRIAL_NAME = re.compile(r"\d+-\d+\.json")


def kind_of(path: PurePath) -> Kind | None:
    if path.name == "recording.json":
        return "recording"
    if path.match("baseline-*.json"):
        return "baseline"
    is_trial = path.match("trials/*/*.json") or _TRIAL_NAME.fullmatch(path.name)
    return "trial" if is_trial else None


def owner_of(path: Path) -> Path:
    """The folder of the test that owns the file, or as much of that as the path has."""
    return path.parents[2] if path.match("trials/*/*.json") else path.parent


def is_context_file(path: PurePath) -> bool:
    return FOLDER_NAME in path.parts and kind_of(path) is not None


def context_files(root: Path) -> dict[Path, Path]:
    """By their paths from `root`. With no `__context__` under it, it is taken for part of one."""
    found = (path for folder in context_folders(root) or [root] for path in folder.rglob("*.json"))
    return {path.relative_to(root): path for path in found if kind_of(path) and path.is_file()}

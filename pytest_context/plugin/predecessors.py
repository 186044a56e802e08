"""The baselines that a new one is shown against, so that a rename hides no growth from a reviewer.

The first rule that finds any decides.

1. The same test's, for other models.
2. The same test's of the same kind, under another `name=`.
3. The likeliest one of that file name that no test owns. What counts is, in order: the same model,
   the same test name, the share of their texts that they have in common, and a similar path.

Example: `test_read` is renamed `test_reading`, and its folder is left behind. By rule 3 its new
baseline is shown against the one in that folder.
"""

import json
import os
from difflib import SequenceMatcher
from pathlib import Path

import pytest

from pytest_context.content import Json
from pytest_context.plugin.collection import COLLECTED
from pytest_context.storage.ownership import context_folders, unowned
from pytest_context.storage.paths import FOLDER_NAME
from pytest_context.wording import plain

_UNOWNED = pytest.StashKey[list[Path]]()
_MOST_SHOWN = 3


def predecessors_of(config: pytest.Config, path: Path, content: Json) -> list[tuple[Path, str]]:
    """For a baseline that is to be written at `path`. Each comes with a phrase that names it."""
    test, model = path.parent.parent, path.parent.name
    if siblings := sorted(test.glob(f"*/{path.name}"))[:_MOST_SHOWN]:
        return [(each, f"that of the model {plain(each.parent.name)}") for each in siblings]
    if renamed := _under_other_names(path):
        return [(each, plain(each.name)) for each in renamed]
    lines = _lines(json.dumps(content, indent=1, ensure_ascii=False))

    def resemblance(other: Path) -> tuple[bool, bool, float, float]:
        module, name, its_model = other.parts[-4:-1]
        stored = _lines(other.read_text("utf-8", errors="replace"))
        shared = len(lines & stored) / len(lines | stored)
        alike = SequenceMatcher(None, f"{module}/{name}", "/".join(test.parts[-2:])).ratio()
        return its_model == model, name == test.name, shared, alike

    left = [each for folder in _unowned(config, test) for each in folder.rglob(path.name)]
    best = max(sorted(filter(Path.is_file, left)), key=resemblance, default=None)
    if best is None:
        return []
    shown = plain(os.path.relpath(best.parent, config.invocation_params.dir))
    return [(best, f"{shown}, which no test owns")]


def _under_other_names(path: Path) -> list[Path]:
    """As after a change of `name=`. A sweep is left out, since judging it may take more trials."""
    kind = path.stem.split("-")[1]
    others = path.parent.glob(f"baseline-{kind}*.json") if kind in ("budget", "workers") else ()
    return sorted(others)[:_MOST_SHOWN]


def _lines(text: str) -> set[str]:
    """The lines of a baseline that hold a text. Its figures say less about whose it is."""
    lines = (line.strip(" ,") for line in text.splitlines())
    return {line for line in lines if line.endswith('"')}


def _unowned(config: pytest.Config, test: Path) -> list[Path]:
    """Found once in a run, and beside this test too if it lies outside the project's root."""
    collected = config.stash.get(COLLECTED, {})
    if not test.is_relative_to(config.rootpath):
        context = next(parent for parent in test.parents if parent.name == FOLDER_NAME)
        return unowned([context], collected) if context.is_dir() else []
    if _UNOWNED not in config.stash:
        config.stash[_UNOWNED] = unowned(context_folders(config.rootpath), collected)
    return config.stash[_UNOWNED]

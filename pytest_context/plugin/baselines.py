"""One test's baselines, from the run's options to the lines that the run prints about them."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path

import pytest

from pytest_context.checks import MODELS_CALLED, Check, Measurement
from pytest_context.content import MALFORMED, Json
from pytest_context.errors import UsageError
from pytest_context.plugin.collection import COLLECTED
from pytest_context.storage.baselines import VERSION, BaselineFiles
from pytest_context.storage.ownership import context_folders, unowned
from pytest_context.storage.paths import DEFAULT_MODEL, FOLDER_NAME, TestFolder
from pytest_context.storage.versioned_json import read_document
from pytest_context.wording import plain

_UNOWNED = pytest.StashKey[list[Path]]()
_MOST_SHOWN = 3


@dataclass(kw_only=True)
class _ModelBaselines(BaselineFiles):
    """Each model has its own baselines, but a scripted test that ignores the choice has one set.

    That set is in `default/`. The first rule that fits decides whether a test is held to it.

    1. No, if it has no script, asks for the `context_model` fixture, or has this baseline in the
       chosen model's folder.
    2. Yes, if none of its calls names the chosen model.
    3. Otherwise, only if the baseline in `default/` was written from calls to that model too.

    Example: a scripted agent always calls `claude-haiku-4-5`. Under `--context-model=gpt-5` its
    baseline is in `default/`, and under `--context-model=claude-haiku-4-5` it is found there.
    """

    may_ignore_model: Callable[[], bool]
    command_without_model: str

    def review(self, key: str, measurement: Measurement) -> Check:
        __tracebackhide__ = True
        common = TestFolder(self.folder.path.with_name(DEFAULT_MODEL))
        if not self._ignores_model(key, measurement, common):
            return super().review(key, measurement)
        # The copy shares what is pending, so `commit` writes that too.
        conditions = self.conditions | {"model": DEFAULT_MODEL}
        files = replace(
            self, folder=common, conditions=conditions, command=self.command_without_model
        )
        return BaselineFiles.review(files, key, measurement)

    def _ignores_model(self, key: str, measurement: Measurement, common: TestFolder) -> bool:
        if not self.may_ignore_model() or self.folder.baseline(key).exists():
            return False
        called = measurement.experiment.get(MODELS_CALLED, [])
        if not any(self.conditions["model"] in each for each in called):
            return True
        with suppress(UsageError, OSError, *MALFORMED):
            stored = read_document(common.baseline(key), "baseline", VERSION)
            return bool(stored["experiment"][MODELS_CALLED] == called)
        return False


def open_baselines(
    item: pytest.Item,
    folder: TestFolder,
    model: str | None,
    command: Callable[[str | None], str],
    may_ignore_model: Callable[[], bool],
) -> BaselineFiles:
    """`command` gives the command that runs the test with a model chosen, or with none."""
    config = item.config
    return _ModelBaselines(
        folder,
        conditions={"model": model or DEFAULT_MODEL, "counter": config.getini("context_counter")},
        update=config.option.context_update,
        command=command(model),
        store_text=config.getini("context_store_text"),
        predecessors=partial(_predecessors, config),
        may_ignore_model=may_ignore_model,
        command_without_model=command(None),
    )


def settle_baselines(baselines: BaselineFiles, owner: str) -> list[str]:
    """For a test that has passed: write what was accepted, and return the lines to print."""
    __tracebackhide__ = True
    baselines.commit()
    written = baselines.pending.items()
    return [
        *(f"wrote {path.name} of {owner}: {pending.summary}" for path, pending in written),
        *(f"hint for {owner}: {hint}" for hint in baselines.hints.values()),
    ]


def _predecessors(config: pytest.Config, path: Path, content: Json) -> list[tuple[Path, str]]:
    """The same test's baselines for other models or names, or else the likeliest with no test."""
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

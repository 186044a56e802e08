"""One test's baselines, from the run's options to the lines that the run prints about them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import pytest

from pytest_context.checks import MODELS_CALLED, Check, Measurement
from pytest_context.content import MALFORMED
from pytest_context.errors import UsageError
from pytest_context.plugin.predecessors import predecessors_of
from pytest_context.storage.baselines import VERSION, BaselineFiles
from pytest_context.storage.paths import DEFAULT_MODEL, TestFolder
from pytest_context.storage.versioned_json import read_document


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
        predecessors=partial(predecessors_of, config),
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

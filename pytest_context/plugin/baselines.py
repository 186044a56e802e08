"""One test's baselines, from the run's options to the lines that the run prints about them."""

import pytest

from pytest_context.storage.baselines import BaselineFiles
from pytest_context.storage.paths import TestFolder


def open_baselines(
    item: pytest.Item, folder: TestFolder, model: str, command: str
) -> BaselineFiles:
    conditions = {"model": model, "counter": item.config.getini("context_counter")}
    return BaselineFiles(folder, conditions, item.config.option.context_update, command)


def settle_baselines(baselines: BaselineFiles, nodeid: str) -> list[str]:
    """For a test that has passed: write what was accepted, and return the lines to print."""
    __tracebackhide__ = True
    baselines.commit()
    return [
        f"wrote {path.name} of {nodeid}: {summary}"
        for path, (_, summary) in baselines.pending.items()
    ]

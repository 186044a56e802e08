"""Collection: bad markers are refused before anything is spent, and imports need no key."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest

# The same as storage.paths.FOLDER_NAME, whose import a run that does not use us should not pay.
_FOLDER = "__context__"
_FIXTURES = frozenset({"token_budget", "sweep", "orchestrated_system", "context_proxy"})
_EXCUSED = pytest.StashKey[ExitStack]()

# Every test by module, deselected or not, with its parameters' names. Kept only if it is asked for.
COLLECTED = pytest.StashKey[dict[Path, dict[str, list[str]]]]()


def uses_us(item: pytest.Item) -> bool:
    return not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ())) or any(
        marker.name in ("token_budget", "sweep") for marker in item.iter_markers()
    )


def name_in_file(item: pytest.Item) -> str:
    nodes = (node for node in item.listchain() if isinstance(node, pytest.Item | pytest.Class))
    return "::".join(node.name for node in nodes)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.context_mode == "replay":
        from pytest_context.capture.patches.api_keys import supply_key_variables
        from pytest_context.capture.patches.patcher import Patches

        patches = Patches()
        early_config.add_cleanup(patches.close)
        supply_key_variables(patches)
    elif options.context_mode == "auto":
        here = early_config.invocation_params.dir
        for target in options.file_or_dir or ["tests", ""]:
            path = here / target.partition("::")[0]
            _excuse_keyless_clients(early_config, path.parent if path.suffix else path)


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> None:
    if parent.config.option.context_mode == "auto":
        _excuse_keyless_clients(parent.config, path)


def _excuse_keyless_clients(config: pytest.Config, folder: Path) -> None:
    """Setting a key variable here would fool the tests that skip without one, and dotenv."""
    # os.path, because an option's value may be taken for a path, and be too long for one.
    if _EXCUSED in config.stash or not os.path.isdir(folder / _FOLDER):  # noqa: PTH112
        return
    from pytest_context.capture.patches.api_keys import excuse_keyless_construction
    from pytest_context.capture.patches.patcher import Patches

    patches = config.stash[_EXCUSED] = Patches()
    config.add_cleanup(patches.close)
    excuse_keyless_construction(patches)


def pytest_collection_finish(session: pytest.Session) -> None:
    if _EXCUSED in session.config.stash:
        session.config.stash[_EXCUSED].close()


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return collection_path.name == _FOLDER or None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    tests = [node for node in report.result if isinstance(node, pytest.Item)]
    if tests and COLLECTED in tests[0].config.stash:
        for test in tests:
            parameters = list(test.callspec.params) if hasattr(test, "callspec") else []
            test.config.stash[COLLECTED].setdefault(test.path, {})[name_in_file(test)] = parameters
    items = list(filter(uses_us, tests))
    if items:
        from pytest_context.plugin.markers import marker_faults

        for item in items:
            item.add_marker("context")
        if faults := [fault for item in items for fault in marker_faults(item)]:
            report.outcome, report.longrepr, report.result = "failed", "\n".join(faults), []
    return report

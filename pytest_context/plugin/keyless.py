"""Lets an agent be imported and built with no key, where a recording or a script will answer it.

Setting a key variable for the whole run would fool the tests that skip without one, and dotenv. So
outside replay mode there are two narrower rules.

1. Once a folder with `__context__` has been seen, the SDKs' clients can be built without a key
   until collection ends.
2. An import that fails is tried once more with stand-in keys, if the tests in its folder have a
   `__context__` or call `.script(`. That covers `os.environ["OPENAI_API_KEY"]`, and frameworks
   that look for the key themselves.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from pytest_context.plugin.collection import FOLDER
from pytest_context.plugin.options import chosen_mode

_EXCUSED = pytest.StashKey[ExitStack]()
_RETRIED = pytest.StashKey[bool]()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    __tracebackhide__ = True
    options, here = early_config.known_args_namespace, early_config.invocation_params.dir
    mode = chosen_mode(early_config, options)
    paths = [here / target.partition("::")[0] for target in options.file_or_dir or ["tests", ""]]
    folders = [path.parent if path.suffix else path for path in paths]
    if mode == "replay":
        from pytest_context.capture.patches.api_keys import supply_key_variables
        from pytest_context.capture.patches.patcher import Patches

        patches = Patches()
        early_config.add_cleanup(patches.close)
        supply_key_variables(patches)
        if options.context_plan:
            from pytest_context.plugin.plan_guards import refuse_stray_calls

            refuse_stray_calls(patches)
    for folder in folders if mode == "auto" else ():
        _excuse_keyless_clients(early_config, folder)
    try:
        return (yield)
    except Exception:
        if not _needs_no_key(folders, mode):
            raise
    with _stand_in_keys():
        early_config.pytest_load_initial_conftests(early_config)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> None:
    if parent.config.option.context_mode == "auto":
        _excuse_keyless_clients(parent.config, path)


@pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_make_collect_report")
def pytest_collect_again_with_keys(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if not report.failed or _RETRIED in collector.stash:
        return report
    folder = collector.path.parent if isinstance(collector, pytest.File) else collector.path
    if not _needs_no_key([folder], collector.config.option.context_mode):
        return report
    collector.stash[_RETRIED] = True
    with _stand_in_keys():
        again: pytest.CollectReport = collector.ihook.pytest_make_collect_report(
            collector=collector
        )
    return again


def pytest_collection_finish(session: pytest.Session) -> None:
    if _EXCUSED in session.config.stash:
        session.config.stash[_EXCUSED].close()


def excusing_clients(config: pytest.Config) -> ExitStack:
    """Rule 1, until what it returns is closed. A shared fixture's set-up may have it again."""
    from pytest_context.capture.patches.api_keys import excuse_keyless_construction
    from pytest_context.capture.patches.patcher import Patches

    patches = Patches()
    if _EXCUSED in config.stash:
        excuse_keyless_construction(patches)
    return patches


def plays_a_script(item: pytest.Item) -> bool:
    """Whether the test's own code calls `token_budget.script`."""
    code = getattr(inspect.unwrap(getattr(item, "function", None) or str), "__code__", None)
    if code is None or "script" not in code.co_names:
        return False
    return "token_budget.script(" in inspect.getsource(code)


def _excuse_keyless_clients(config: pytest.Config, folder: Path) -> None:
    # os.path, because an option's value may be taken for a path, and be too long for one.
    if _EXCUSED in config.stash or not os.path.isdir(folder / FOLDER):  # noqa: PTH112
        return
    until_collected = config.stash[_EXCUSED] = ExitStack()
    config.add_cleanup(until_collected.close)
    until_collected.enter_context(excusing_clients(config))


def _needs_no_key(folders: Iterable[Path], mode: str) -> bool:
    from pytest_context.storage.ownership import project_folders

    for folder, subfolders, files in (each for root in folders for each in project_folders(root)):
        tests = (folder / name for name in files if "test" in name and name.endswith(".py"))
        if (mode == "auto" and FOLDER in subfolders) or any(
            test.is_file() and b".script(" in test.read_bytes() for test in tests
        ):
            return True
    return False


@contextmanager
def _stand_in_keys() -> Iterator[None]:
    from pytest_context.capture.patches.api_keys import excuse_missing_keys
    from pytest_context.capture.patches.patcher import Patches

    with Patches() as patches:
        excuse_missing_keys(patches)
        yield

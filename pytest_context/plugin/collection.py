"""Collection: which tests use us, and bad markers, which are refused before anything is spent."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path

import pytest

# The same as storage.paths.FOLDER_NAME, whose import a run that does not use us should not pay.
FOLDER = "__context__"
_FIXTURES = frozenset(
    {"token_budget", "sweep", "orchestrated_system", "context_proxy", "observe_context"}
)

# Every test by module, deselected or not, with its parameters' names. Kept only if it is asked for.
COLLECTED = pytest.StashKey[dict[Path, dict[str, list[str]]]]()


def uses_us(item: pytest.Item) -> bool:
    # Every test of every suite pays for this twice, and `iter_markers` is several times slower.
    for node in item.listchain():
        for marker in node.own_markers:
            if marker.name in ("token_budget", "sweep"):
                return True
    return not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def name_in_file(item: pytest.Item | pytest.Collector) -> str:
    nodes = (node for node in item.listchain() if isinstance(node, pytest.Item | pytest.Class))
    return "::".join(node.name for node in nodes)


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return collection_path.name == FOLDER or None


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

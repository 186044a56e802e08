"""A plugin for the run of pytest in which `pytest-context prune` learns what tests there are."""

import json
from pathlib import Path

import pytest

from pytest_context.plugin.collection import COLLECTED
from pytest_context.plugin.run import FILE_OPTIONS

# A project's `addopts` may ask for these files, and a run without tests would empty them.
_REPORTS = (*FILE_OPTIONS, "xmlpath")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--context-listing", type=Path, help="where to write the collected tests")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.stash[COLLECTED] = {}
    vars(config.option).update(dict.fromkeys(_REPORTS))


def pytest_collection_finish(session: pytest.Session) -> None:
    if not session.testsfailed:
        tests = {str(module): names for module, names in session.config.stash[COLLECTED].items()}
        session.config.option.context_listing.write_text(json.dumps(tests), "utf-8")

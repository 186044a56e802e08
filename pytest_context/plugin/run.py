"""The state of one pytest run: its settings, its spend, and the results that its tests report."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_context.extensions import Extensions
from pytest_context.plugin.fixture_log import FixtureLog

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.capture.spend_cap import SpendCap
    from pytest_context.explorer_data import ExplorerData
    from pytest_context.plugin.observed_test import ObservedTest
    from pytest_context.results import RunData, TestData
    from pytest_context.storage.paths import TestFolder

# Each has an option that asks for it, such as --context-json.
FILE_KINDS = ("json", "markdown", "html")
FILE_OPTIONS = tuple(f"context_{kind}" for kind in FILE_KINDS)


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.model: str | None = (
            config.option.context_model
            or os.environ.get("PYTEST_CONTEXT_MODEL")
            or config.getini("context_model")
            or None
        )
        self.gates_all: bool = config.option.context_all or config.getini("context_all")
        self.is_planning: bool = config.option.context_plan
        # The test that is being set up or called.
        self.item: pytest.Item | None = None
        self.observed: ObservedTest | None = None
        self.fixtures = FixtureLog()
        self.cap = self._spend_cap()
        self._tests: dict[str, TestData] = {}
        self._updates: dict[str, list[str]] = {}
        self._explorer: dict[str, ExplorerData] = {}
        self._result: RunData | None = None
        self._written: list[str] = []
        self._is_summarised = False
        if self.wants_page and not self._is_worker:
            from pytest_context.plugin.reporting import require_html_extra

            require_html_extra()

    @property
    def wants_result(self) -> bool:
        """Whether anything will read the full result, which takes time to work out."""
        options = (*FILE_OPTIONS, "context_report", "xmlpath")
        if self.is_planning:
            return False
        return any(self.config.getoption(name, None) for name in options) or bool(
            self.config.hook.pytest_context_result.get_hookimpls()
        )

    @property
    def wants_page(self) -> bool:
        return bool(self.config.option.context_html) and not self.is_planning

    @property
    def observation(self) -> Observation | None:
        """The one that owns a model call which is made now."""
        return self.observed.observation.current if self.observed else None

    @cached_property
    def scratch(self) -> Path:
        """A temporary folder that all the run's processes share."""
        if shared := getattr(self.config, "workerinput", {}).get("context_scratch"):
            return Path(shared)
        from tempfile import TemporaryDirectory

        folder = TemporaryDirectory(prefix="pytest-context-")
        self.config.add_cleanup(folder.cleanup)
        return Path(folder.name)

    def observe(self) -> ObservedTest:
        """The running test's observation, begun now if nothing has asked for it yet."""
        __tracebackhide__ = True
        from pytest_context.errors import UsageError
        from pytest_context.plugin.observed_test import ObservedTest

        if self.observed is None:
            if self.item is None:
                raise UsageError("calls can be observed only in a test, or in a fixture's set-up")
            self.observed = ObservedTest(self.item, self)
        return self.observed

    def mode_for(self, folder: TestFolder) -> str:
        """The run's mode, with `auto` resolved for the calls that this folder records."""
        mode: str = self.config.option.context_mode
        if mode == "auto":
            return "replay" if folder.has_recording() else "live"
        return mode

    def extensions(self) -> Extensions:
        if self.observed:
            return self.observed.own.extensions
        offline = self.config.option.context_mode == "replay"
        counter = self.config.getini("context_counter")
        model, prices = self.model or "", self.config.getini("context_prices")
        manager = self.config.pluginmanager
        return Extensions(
            manager, manager.hook, counter, offline=offline, model=model, prices=prices
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["context_scratch"] = str(self.scratch)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := getattr(report, "context_result", None):
            self._tests[result["nodeid"]] = result
            self._updates[result["nodeid"]] = getattr(report, "context_updates", [])
            # Taken off the report, which pytest keeps, so that a text is in memory once.
            if not self._is_worker and (data := report.__dict__.pop("context_explorer", None)):
                data["texts"] = {key: sys.intern(text) for key, text in data["texts"].items()}
                self._explorer[result["nodeid"]] = data

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.observed:
            # Interrupted in mid-test: what it has spent is still owed an account.
            interrupted, self.observed = self.observed, None
            interrupted.observation.stop()
            outline = interrupted.outline("interrupted")
            self._tests[outline["nodeid"]] = outline
        if self._is_worker or self.is_planning or not (self._tests or self.wants_result):
            return
        from pytest_context.plugin import reporting

        self._result = reporting.run_result(
            self._tests, self.model, self.config.option.context_mode
        )
        self._written, all_written = reporting.write_files(
            self.config, self._result, self._explorer
        )
        if not all_written and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        self.config.hook.pytest_context_result(result=self._result)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._result:
            from pytest_context.plugin.reporting import summarise

            updates = [line for _, lines in sorted(self._updates.items()) for line in lines]
            summarise(terminalreporter, self._result, [*updates, *self._written])
            self._is_summarised = True

    def pytest_unconfigure(self) -> None:
        """Spend is told even where the summary is switched off."""
        if not self._is_summarised and self._result and self._result["live_tokens"]:
            print(f"live tokens spent: {self._result['live_tokens']:,}", file=sys.stderr)

    @property
    def _is_worker(self) -> bool:
        return hasattr(self.config, "workerinput")

    def _spend_cap(self) -> SpendCap | None:
        limit = self.config.option.context_max_tokens
        if limit is None or self.is_planning:
            return None
        from pytest_context.capture.spend_cap import SpendCap

        return SpendCap(limit, self.scratch / "spend")


RUN = pytest.StashKey[Run]()

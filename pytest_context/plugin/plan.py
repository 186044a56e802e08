"""`--context-plan`: the tests run as in replay mode, and each ends as `planned`, never `passed`."""

from __future__ import annotations

import os
from collections.abc import Generator
from traceback import walk_tb
from typing import TYPE_CHECKING, Any, cast

import pytest

from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.planning import NotPlanned, PlannedObservation
from pytest_context.capture.proxy.environment import Proxy
from pytest_context.counting.prices import has_prices_extra
from pytest_context.errors import StaleRecording, UsageError
from pytest_context.plugin.collection import uses_us
from pytest_context.plugin.observed_test import bare_result
from pytest_context.plugin.plan_guards import lead_children_to
from pytest_context.plugin.reporting import MARKUP
from pytest_context.plugin.run import FILE_KINDS, Run
from pytest_context.report.plan import PlannedTest, PlanRow, RunPlan, Stop, render_plan
from pytest_context.sweeps.forecast.rows import rows_of_shared_run, rows_of_test
from pytest_context.wording import plain

if TYPE_CHECKING:
    from pytest_context.plugin.observed_calls import ObservedCalls
    from pytest_context.plugin.observed_test import ObservedTest

_STOPS = pytest.StashKey[list[Stop]]()
_SKIPPED = pytest.StashKey[bool]()
# pytest's own plugins that would remember a planned test as one that has run without failing.
_REMEMBERING = ("lfplugin", "nfplugin", "stepwiseplugin")
_LONGEST_ERROR = 200


class Planner:
    """`mode` is the one whose spend is forecast."""

    def __init__(self, run: Run, mode: str) -> None:
        self._run, self._config, self._mode = run, run.config, mode
        self._tests: dict[str, PlannedTest] = {}
        self._deselected = 0
        self._proxy = Proxy(lambda: run.observation, is_offline=True)
        run.config.add_cleanup(self._proxy.stop)
        # We end an agent's threads with an exception.
        ignored = "ignore::pytest.PytestUnhandledThreadExceptionWarning"
        run.config.addinivalue_line("filterwarnings", ignored)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        others = [] if self._run.gates_all else [item for item in items if not uses_us(item)]
        if others:
            items[:] = filter(uses_us, items)
            self._config.hook.pytest_deselected(items=others)
        self._deselected = len(others)
        getattr(self._config, "workeroutput", {})["context_deselected"] = len(others)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        self._deselected = output.get("context_deselected", self._deselected)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        for name in _REMEMBERING:
            if self._config.pluginmanager.has_plugin(name):
                self._config.pluginmanager.unregister(name=name)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        with Patches() as patches:
            lead_children_to(self._proxy, patches)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "setup":
            item.stash[_STOPS] = []
        stops, observed = item.stash[_STOPS], self._run.observed
        error = call.excinfo.value if call.excinfo else None
        is_xfail = report.__dict__.pop("wasxfail", None) is not None
        is_skip = report.skipped and (not is_xfail or isinstance(error, pytest.xfail.Exception))
        if is_skip:
            item.stash[_SKIPPED] = True
            if is_xfail:
                _mark_skipped(report, item, "xfail")
        elif error:
            stops.append(_stop(item, error, observed))
        if report.when == "teardown":
            report.outcome, report.longrepr = "passed", None
            report.__dict__["context_plan"] = self._planned(item, observed, stops)
        elif not is_skip and (error or report.when == "call"):
            _mark_skipped(report, item, "planned, and not judged")
            report.__dict__["context_planned"] = True
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return ("planned", "p", "PLANNED") if hasattr(report, "context_planned") else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if planned := getattr(report, "context_plan", None):
            self._tests[planned["test"]] = planned

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._deselected and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, exitstatus: int
    ) -> None:
        options = self._config.option
        is_empty = exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if options.collectonly or (is_empty and not self._deselected):
            return
        plan = RunPlan(
            self._mode,
            list(self._tests.values()),
            self._deselected,
            is_whole=is_empty or exitstatus == pytest.ExitCode.OK,
            has_prices=has_prices_extra(),
            cap=options.context_max_tokens,
            unwritten=[f"--context-{k}" for k in FILE_KINDS if getattr(options, f"context_{k}")],
        )
        terminalreporter.section("context plan")
        for text, style in render_plan(plan):
            terminalreporter.line(text, **MARKUP.get(style, {}))

    def _planned(
        self, item: pytest.Item, observed: ObservedTest | None, stops: list[Stop]
    ) -> PlannedTest:
        test = bare_result(item, "")["nodeid"]
        rows: list[PlanRow] = []
        if observed:
            for shared in observed.hosted:
                name = shared.subject.removeprefix("the ")
                rows += rows_of_shared_run(_observation(shared.calls), shared.key, name)
            own = _observation(observed.own)
            rows += rows_of_test(own, observed.sweep, test, reuses=self._mode == "record")
            if not stops:
                stops = [
                    {"kind": "crash", "error": f"a model call in {where}, which has no recording"}
                    for where in own.unrecorded
                ]
        return {"test": test, "rows": rows, "stops": stops[:1], "skipped": _SKIPPED in item.stash}


def _observation(calls: ObservedCalls) -> PlannedObservation:
    return cast("PlannedObservation", calls.observation)


def _mark_skipped(report: pytest.TestReport, item: pytest.Item, reason: str) -> None:
    report.outcome = "skipped"
    report.longrepr = str(item.path), (item.location[1] or 0) + 1, reason


def _stop(item: pytest.Item, error: BaseException, observed: ObservedTest | None) -> Stop:
    own = _observation(observed.own) if observed else None
    if isinstance(error, NotPlanned) or (own and own.scope.shortfall):
        return {"kind": "call", "error": ""}
    if isinstance(error, StaleRecording):
        return {"kind": "score", "error": ""}
    scopes = [own.scope, *own.planned.values()] if own else []
    has_crashed = isinstance(error, UsageError) or any(s.shortfall == "crashed" for s in scopes)
    is_in_doubt = not has_crashed and not all(scope.fits for scope in scopes)
    said = plain(str(error).strip().partition("\n")[0])[:_LONGEST_ERROR]
    text = f"{type(error).__name__}{_place(item, error)}" + (f": {said}" if said else "")
    return {"kind": "doubt" if is_in_doubt else "crash", "error": text}


def _place(item: pytest.Item, error: BaseException) -> str:
    """The innermost line of the project's own code."""
    root = f"{item.config.rootpath}{os.sep}"
    lines = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    own = [(file, n) for file, n in lines if file.startswith(root) and "-packages" not in file]
    return f" at {own[-1][0].removeprefix(root)}:{own[-1][1]}" if own else ""

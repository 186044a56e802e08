"""One observed test: what its fixtures share, the checks that fall due when it ends, its result."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING

import pytest

from pytest_context.analysis.budget.limits import check_limits
from pytest_context.capture.patches import require_private_names
from pytest_context.capture.patches.api_keys import excuse_missing_keys
from pytest_context.checks import Check
from pytest_context.errors import MissingRecording, UsageError
from pytest_context.plugin.baselines import settle_baselines
from pytest_context.plugin.budget import TokenBudget, hold_to_baseline
from pytest_context.plugin.collection import name_in_file, uses_us
from pytest_context.plugin.keyless import plays_a_script
from pytest_context.plugin.markers import budget_limits, expects_to_fail
from pytest_context.plugin.observed_calls import ObservedCalls
from pytest_context.redaction import redact, redact_data
from pytest_context.storage.paths import DEFAULT_MODEL, TestFolder
from pytest_context.storage.recording import digest
from pytest_context.wording import counted, plain

if TYPE_CHECKING:
    from pytest_context.capture.outside import Refusals
    from pytest_context.explorer_data import ExplorerData
    from pytest_context.plugin.run import Run
    from pytest_context.plugin.shared_runs import SharedRun
    from pytest_context.plugin.whole_run import WholeRunLog
    from pytest_context.results import TestData
    from pytest_context.sweeps.sweep import Sweep

# A rerun starts afresh, but what the earlier attempts spent has been spent.
_SPENT_EARLIER = pytest.StashKey[int]()


class ObservedTest:
    def __init__(self, item: pytest.Item, run: Run) -> None:
        __tracebackhide__ = True
        require_private_names(type(item).__module__)
        self.item = item
        self.sweep: Sweep | None = None
        # The shared runs that were made during this test. Their spend is counted here.
        self.hosted: list[SharedRun] = []
        self.nodeid = _nodeid(item)
        self._run = run
        self._outcome = "passed"
        self._updates: list[str] = []
        self._shared_logs: dict[SharedRun, WholeRunLog] = {}
        folder = TestFolder.beside(item.path, name_in_file(item), run.model or DEFAULT_MODEL)
        is_only_capped = run.cap and not (run.gates_all or uses_us(item))
        mode = "live" if is_only_capped else run.mode_for(folder)
        self.own = ObservedCalls(run, item, item.path, folder, mode)
        self.observation = self.own.observation
        self.check_log = self.own.open_log(item)
        self.budget = TokenBudget(self.own, lambda: self.check_log)
        self.observation.start()
        if plays_a_script(item):
            # Its fixtures may build a client before the script begins.
            excuse_missing_keys(self.observation.patches)

    def log_for(self, shared: SharedRun) -> WholeRunLog:
        """The log of this test's checks on a shared run, which it is thereby known to use."""
        if shared not in self._shared_logs:
            self._shared_logs[shared] = shared.calls.open_log(self.item, shared.subject)
        return self._shared_logs[shared]

    def outside(self, where: str, *, is_shared: bool = False) -> AbstractContextManager[Refusals]:
        is_replay = self.item.config.option.context_mode == "replay"
        refuse = is_replay and (is_shared or self.observation.mode == "replay")
        is_scripted = self.observation.scope.script is not None
        return self.observation.outside(where, refuse=refuse or is_scripted)

    def conclude(self, error: BaseException | None) -> None:
        """End the call phase. Without an `error`, make the checks that were left until now."""
        __tracebackhide__ = True
        self.own.save(error)
        if isinstance(error, KeyboardInterrupt):
            return
        for shared in self._run.fixtures.runs_of(self.item):
            self.log_for(shared)
        for calls, log in self._logs:
            calls.raise_halt(instead_of=error)
            calls.warn_of_unplanned_spend(log)
            if error:
                calls.explain(error, log)
        if error is None:
            self._make_deferred_checks()
            self.own.warn_of_reservations(self.check_log)
            self.own.review_recording(self.check_log)
            for shared, log in self._shared_logs.items():
                shared.review(log)

    def warn_of_unrecorded_calls(self) -> None:
        for where in self.observation.unrecorded if self.observation.is_recording else ():
            self.check_log.warn(
                f"a model call in {where} was not recorded, and replay mode will refuse it. "
                "Make the call in the test, or inside observe_context"
            )

    def write_baselines(self) -> None:
        __tracebackhide__ = True
        has_gap = any(log.has_reported_gap for _, log in self._logs)
        if self._outcome != "passed" or has_gap or self._run.is_planning:
            return
        self._updates = settle_baselines(self.check_log.baselines, self.nodeid)
        for shared, log in self._shared_logs.items():
            self._updates += settle_baselines(log.baselines, shared.subject)

    def annotate(self, report: pytest.TestReport) -> None:
        """Follow the test's outcome, and put the result on its last report."""
        if not report.passed and self._outcome != "failed":
            self._outcome = "xfailed" if hasattr(report, "wasxfail") else report.outcome
        if report.when == "setup" and uses_us(self.item):
            # Stands unless the teardown replaces it, which a crashed xdist worker never reaches.
            report.__dict__["context_result"] = bare_result(self.item, "failed")
        if report.when != "teardown":
            return
        result = redact_data(self._result())
        self.item.stash[_SPENT_EARLIER] = result["live_tokens"]
        notes = [*self._spend_notes(), *self._updates]
        if uses_us(self.item) or result["checks"] or result["live_tokens"] or notes:
            report.__dict__.update(context_result=result, context_updates=notes)
            if self._run.wants_page:
                report.__dict__["context_explorer"] = self._explorer_data()
            if self.item.config.getoption("xmlpath", None):
                from pytest_context.report.junit import headline_figures

                report.user_properties += headline_figures(result)
        if self._run.cap and self._run.cap.refused:
            self.item.session.shouldstop = "the run has reached --context-max-tokens"

    def outline(self, outcome: str) -> TestData:
        logs = self._logs
        scopes = (scope for calls, _ in logs for scope in calls.observation.scopes)
        origins: set[str] = {origin for scope in scopes for origin in scope.origins}
        origins |= {"transcript" for calls, _ in logs if calls.trace.sources}
        checks = [check for _, log in logs for check in log.checks]
        spent = sum(calls.observation.spend.tokens for calls in self._made_here)
        return {
            **bare_result(self.item, outcome),
            "origins": sorted(origins),
            "live_tokens": self.item.stash.get(_SPENT_EARLIER, 0) + spent,
            "checks": [check.data() for check in (*checks, *self._stopped_replay())],
            "warnings": [warning for _, log in logs for warning in log.warnings],
        }

    @property
    def _logs(self) -> list[tuple[ObservedCalls, WholeRunLog]]:
        shared = ((shared.calls, log) for shared, log in self._shared_logs.items())
        return [(self.own, self.check_log), *shared]

    @property
    def _made_here(self) -> list[ObservedCalls]:
        return [self.own, *(shared.calls for shared in self.hosted)]

    def _stopped_replay(self) -> list[Check]:
        """As a failed check, so that the reports give its first line too."""
        scopes = (scope for calls in self._made_here for scope in calls.observation.scopes)
        halts = (scope.failures.halted for scope in scopes)
        missing = next((halt for halt in halts if isinstance(halt, MissingRecording)), None)
        headline, _, detail = str(missing).partition("\n")
        return [Check("replay", "failed", headline, detail.strip())] if missing else []

    def _result(self) -> TestData:
        result = self.outline(self._outcome)
        if not self._run.wants_result:
            return result
        from pytest_context.analysis.budget.diagnosis import describe_budget
        from pytest_context.analysis.budget.spend import describe_spend

        describe = partial(describe_budget, store_text=self.check_log.store_text)
        trace = self.own.trace.build(with_trials=False)
        if trace.calls:
            result["budget"] = describe(trace, self.observation.meter)
        whole = self.own.trace.build() if self.observation.trials else trace
        if whole.calls:
            result["spend"] = describe_spend(whole, self.check_log.checks)
        for shared, log in self._shared_logs.items():
            if (trace := shared.calls.trace.build()).calls:
                meter = shared.calls.observation.meter
                result["budget"] = result["budget"] or describe(trace, meter)
                spend = describe_spend(trace, log.checks)
                result.setdefault("shared_spend", {})[shared.key] = spend
        for section, describe_section in self.check_log.sections:
            result[section].append(describe_section())  # type: ignore[arg-type]
        return result

    def _explorer_data(self) -> ExplorerData:
        from pytest_context.analysis.budget.trace_data import TraceDescriber
        from pytest_context.analysis.curves.trial_data import describe_trials

        describer = TraceDescriber(self.observation.meter, store_text=self.check_log.store_text)
        traces = (calls.trace.build(with_trials=False) for calls, _ in self._logs)
        checks = [check for _, log in self._logs for check in log.checks]
        failed = (check.place for check in reversed(checks) if check.outcome == "failed")
        trace = describer.describe(
            [window for trace in traces for window in trace.windows],
            [each for check in checks for each in check.counterparts],
            None if self._outcome == "passed" else next(failed, None),
        )
        trials = describe_trials(self.check_log.curves, describer)
        return {"texts": describer.texts, "trace": trace, "trials": trials}

    def _spend_notes(self) -> list[str]:
        calls = sum(each.observation.spend.unmeasured_calls for each in self._made_here)
        note = f"not in that figure: {counted(calls, 'live call')} of {plain(self.nodeid)}"
        return [f"{note}, which could not be measured"] if calls else []

    def _make_deferred_checks(self) -> None:
        __tracebackhide__ = True
        for calls, log in self._logs:
            calls.require_script_used(log)
        for window, limits in budget_limits(self.item).items():
            self.check_log.enforce(check_limits(self.own.trace.to_judge(), limits, window))
        if self._run.gates_all or uses_us(self.item):
            for _, log in self._logs:
                log.require_whole_run()
        # A failure of ours would pass for the expected one.
        if self._run.gates_all and not expects_to_fail(self.item):
            hold_to_baseline(self.own, self.check_log)
            for shared, log in self._shared_logs.items():
                if not shared.is_compared:
                    hold_to_baseline(shared.calls, log)
        if self.item.get_closest_marker("sweep"):
            from pytest_context.sweeps.sweep import was_called

            if not (self.sweep and was_called(self.sweep)):
                raise UsageError("the test has a sweep marker, but never called the sweep fixture")


def bare_result(item: pytest.Item, outcome: str) -> TestData:
    """The result of a test in which nothing was observed."""
    nodeid = _nodeid(item)
    # Tests whose ids differ only in a secret must stay apart.
    suffix = "" if redact(nodeid) == nodeid else f"+{digest(nodeid)[:8]}"
    return {
        "nodeid": plain(nodeid) + suffix,
        "outcome": outcome,
        "origins": [],
        "live_tokens": 0,
        "checks": [],
        "warnings": [],
        "budget": None,
        "curves": [],
        "comparisons": [],
        "shrinks": [],
        "orchestrations": [],
    }


def _nodeid(item: pytest.Item) -> str:
    """Built from names, because xdist may add a group to the item's own id."""
    return f"{item.nodeid.partition('::')[0]}::{name_in_file(item)}"

"""One observed test: what its fixtures share, and the checks that fall due when it ends."""

from __future__ import annotations

import copy
import os
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from pytest_context.analysis.budget.limits import check_limits
from pytest_context.capture.failures import ForcedStop
from pytest_context.capture.observation import Observation
from pytest_context.capture.patches import require_private_names
from pytest_context.checks import Check, record_again
from pytest_context.content import Json
from pytest_context.errors import (
    ContextError,
    ContextRegression,
    MissingRecording,
    StaleRecording,
    UsageError,
)
from pytest_context.extensions import Extensions, register_builtins
from pytest_context.plugin.baselines import open_baselines, settle_baselines
from pytest_context.plugin.budget import TokenBudget
from pytest_context.plugin.collection import name_in_file, uses_us
from pytest_context.plugin.combined_trace import CombinedTrace, measure_replay
from pytest_context.plugin.folders import folders_of
from pytest_context.plugin.markers import budget_limits
from pytest_context.plugin.whole_run import WholeRunLog
from pytest_context.redaction import redact, redact_data
from pytest_context.storage.counts import load_counts, save_counts
from pytest_context.storage.paths import DEFAULT_MODEL, TestFolder
from pytest_context.storage.recording import digest
from pytest_context.wording import counted, plain

if TYPE_CHECKING:
    from pytest_context.plugin.run import Run
    from pytest_context.results import TestData
    from pytest_context.sweeps.sweep import Sweep

# A rerun starts afresh, but what the earlier attempts spent has been spent.
_SPENT_EARLIER = pytest.StashKey[int]()


class ObservedTest:
    def __init__(self, item: pytest.Item, run: Run) -> None:
        __tracebackhide__ = True
        config, options = item.config, item.config.option
        require_private_names(type(item).__module__)
        register_builtins(config.pluginmanager)
        self.sweep: Sweep | None = None
        self._item, self._run = item, run
        self._outcome = "passed"
        self._updates: list[str] = []
        name = name_in_file(item)
        self.nodeid = _nodeid(item)
        model = run.model or DEFAULT_MODEL
        self._folder = TestFolder.beside(item.path, name, model)
        mode = self._resolve_mode(options.context_mode)
        file = os.path.relpath(item.path, config.invocation_params.dir)
        command = f"pytest {shlex.quote(f'{file}::{name}')}"
        command += f" --context-model={shlex.quote(run.model)}" if run.model else ""
        record_command = f"{command} --context-mode=record"
        counter = config.getini("context_counter")
        self._counts = {} if mode == "rerecord" else load_counts(self._folder.counts)
        self.extensions = Extensions(
            item.ihook,
            counter,
            self._counts,
            offline=mode == "replay",
            model=run.model or "",
            prices=config.getini("context_prices"),
        )
        self._baselines = open_baselines(item, self._folder, model, command)
        self.check_log = WholeRunLog(
            options.context_strict,
            options.context_allow_stale,
            record_command,
            self._baselines,
            location=(str(item.path), (item.location[1] or 0) + 1),
            recorded_texts=lambda: self.observation.recorded_texts(),
            find_gap=lambda: self._calls.gap(),
        )
        self.observation = Observation(
            mode=mode,
            folder=self._folder,
            meter=self.extensions.meter(),
            normalise=partial(_normalise, item.ihook.pytest_context_normalise_request),
            record_command=record_command,
            cap=run.cap,
            folders=partial(folders_of, item),
            measure=partial(measure_replay, self.extensions),
        )
        self._calls = CombinedTrace(self.observation, self.extensions)
        self.budget = TokenBudget(self._calls, self.check_log)
        self.observation.start()

    def outside(self, where: str) -> AbstractContextManager[None]:
        refuse = self.observation.mode == self._item.config.option.context_mode == "replay"
        return self.observation.outside(where, refuse=refuse)

    @contextmanager
    def unmasking(self) -> Iterator[None]:
        """Fail with our own error where the agent has turned it into another."""
        __tracebackhide__ = True
        try:
            yield
        except (Exception, ForcedStop, BaseExceptionGroup) as error:
            self._raise_halt(instead_of=error)
            raise

    def conclude(self, error: BaseException | None) -> None:
        """End the call phase. Without an `error`, make the checks that were left until now."""
        __tracebackhide__ = True
        has_verdict = error is None or isinstance(error, AssertionError | pytest.fail.Exception)
        was_judged = isinstance(error, ContextRegression) and self.observation.scope.calls > 0
        may_be_partial = error is not None and not was_judged
        self.observation.conclude(completed=has_verdict, may_be_partial=may_be_partial)
        if has_verdict and self.observation.is_recording:
            self._save_counts()
        if isinstance(error, KeyboardInterrupt):
            return
        self._raise_halt(instead_of=error)
        self._warn_of_unplanned_spend()
        if error is None:
            self._make_deferred_checks()
            self._warn_of_reservations()
        elif self._first_change and not isinstance(error, ContextRegression | ContextError):
            error.add_note(
                f"The replies came from a stale recording: {self._first_change}\n"
                + record_again(self.check_log.rerecord_command)
            )

    def write_baselines(self) -> None:
        __tracebackhide__ = True
        if self._outcome == "passed" and not self.check_log.has_reported_gap:
            self._updates = settle_baselines(self._baselines, self.nodeid)

    def annotate(self, report: pytest.TestReport) -> None:
        """Follow the test's outcome, and put the result on its last report."""
        if not report.passed and self._outcome != "failed":
            self._outcome = "xfailed" if hasattr(report, "wasxfail") else report.outcome
        if report.when == "setup" and uses_us(self._item):
            # Stands unless the teardown replaces it, which a crashed xdist worker never reaches.
            report.__dict__["context_result"] = bare_result(self._item, "failed")
        if report.when != "teardown":
            return
        result = redact_data(self._result())
        self._item.stash[_SPENT_EARLIER] = result["live_tokens"]
        notes = [*self._spend_notes(), *self._updates]
        if uses_us(self._item) or result["checks"] or result["live_tokens"] or notes:
            report.__dict__.update(context_result=result, context_updates=notes)
            if self._item.config.getoption("xmlpath", None):
                from pytest_context.report.junit import headline_figures

                report.user_properties += headline_figures(result)
        if self._run.cap and self._run.cap.refused:
            self._item.session.shouldstop = "the run has reached --context-max-tokens"

    def outline(self, outcome: str) -> TestData:
        origins: set[str] = {each for scope in self.observation.scopes for each in scope.origins}
        return {
            **bare_result(self._item, outcome),
            "origins": sorted(origins | {"transcript" for _ in self._calls.sources}),
            "live_tokens": self._item.stash.get(_SPENT_EARLIER, 0) + self.observation.live_tokens,
            "checks": [check.data() for check in (*self.check_log.checks, *self._stopped_replay())],
            "warnings": self.check_log.warnings,
        }

    def _stopped_replay(self) -> list[Check]:
        """As a failed check, so that the reports give its first line too."""
        halts = (scope.failures.halted for scope in self.observation.scopes)
        missing = next((halt for halt in halts if isinstance(halt, MissingRecording)), None)
        headline, _, detail = str(missing).partition("\n")
        return [Check("replay", "failed", headline, detail.strip())] if missing else []

    def _result(self) -> TestData:
        result = self.outline(self._outcome)
        if not self._run.wants_result:
            return result
        from pytest_context.analysis.budget.diagnosis import describe_budget
        from pytest_context.analysis.budget.spend import describe_spend

        trace = self._calls.build(with_trials=False)
        if trace.calls:
            result["budget"] = describe_budget(trace, self.observation.meter)
        whole = self._calls.build() if self.observation.trials else trace
        if whole.calls:
            result["spend"] = describe_spend(whole, self.check_log.checks)
        for section, describe in self.check_log.sections:
            result[section].append(describe())  # type: ignore[arg-type]
        return result

    @property
    def _first_change(self) -> str | None:
        return next((change for scope in self.observation.scopes for change in scope.changes), None)

    def _spend_notes(self) -> list[str]:
        calls = self.observation.unmeasured_live_calls
        note = f"not in that figure: {counted(calls, 'live call')} of {plain(self.nodeid)}"
        return [f"{note}, which could not be measured"] if calls else []

    def _warn_of_unplanned_spend(self) -> None:
        """A baseline with no recording usually means that the recording was never committed."""
        is_unplanned = self._item.config.option.context_mode == "auto"
        spent = self.observation.live_tokens
        if is_unplanned and spent and self._has_only_baselines():
            self.check_log.warn(
                f"the test spent {spent:,} live tokens, because it has a baseline and no "
                f"recording. Record it, and commit that: {self.check_log.rerecord_command}"
            )

    def _has_only_baselines(self) -> bool:
        return any(self._folder.path.glob("baseline-*.json")) and not self._folder.has_recording()

    def _resolve_mode(self, mode: str) -> str:
        if self._run.cap and not uses_us(self._item):
            return "live"
        if mode == "auto":
            return "replay" if self._folder.has_recording() else "live"
        return mode

    def _raise_halt(self, *, instead_of: BaseException | None) -> None:
        __tracebackhide__ = True
        halted = self.observation.scope.failures.halted
        if halted and not isinstance(instead_of, type(halted)):
            raise halted.with_traceback(instead_of.__traceback__ if instead_of else None) from None

    def _save_counts(self) -> None:
        if self.observation.meter.name != "estimate" and self._folder.has_recording():
            # Weighing fills the cache, for any report that a replay is later asked for.
            self._calls.build()
            save_counts(self._folder.counts, self._counts)

    def _make_deferred_checks(self) -> None:
        __tracebackhide__ = True
        for window, limits in budget_limits(self._item).items():
            self.check_log.enforce(check_limits(self._calls.to_judge(), limits, window))
        if uses_us(self._item):
            self.check_log.require_whole_run()
        if self._item.get_closest_marker("sweep") and not (self.sweep and self.sweep._used):
            raise UsageError("the test has a sweep marker, but never called the sweep fixture")

    def _warn_of_reservations(self) -> None:
        __tracebackhide__ = True
        scopes = self.observation.scopes
        if self.check_log.limits_held:
            self.check_log.warn_of_later_breaches(self._calls.build())
        for note in self.observation.meter.notes:
            self.check_log.warn(note)
        model, used = self._run.model, {each for scope in scopes for each in scope.models if each}
        if model and used and not any(model in each for each in used):
            self.check_log.warn(
                plain(f"the model is {model}, but calls used {', '.join(sorted(used))}")
            )
        refused = sum(1 for scope in scopes for _ in scope.refusals)
        if refused and any(check.outcome == "passed" for check in self.check_log.checks):
            self.check_log.warn(
                f"the provider refused {counted(refused, 'request')} as invalid, and the agent "
                "carried on: its size is estimated"
            )
        change = self._first_change
        unused = sum(s.replay.unused for s in scopes if s.replay and not s.recording)
        if change or unused:
            reason = change or f"{counted(unused, 'recorded call')} went unused"
            message = f"the recording is stale: {reason}"
            remedy = record_again(self.check_log.rerecord_command)
            if self.check_log.strict:
                raise StaleRecording(f"{message}\n\n{remedy}")
            self.check_log.warn(f"{message}. {remedy}")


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


def _normalise(hook: Any, body: Json) -> Json:
    """Chain the normalisers, each taking the last one's result, which pluggy's call does not."""
    __tracebackhide__ = True
    implementations = hook.get_hookimpls()
    if implementations:
        body = copy.deepcopy(body)
    for implementation in reversed(implementations):
        if implementation.wrapper or implementation.hookwrapper:
            raise UsageError(
                f"pytest_context_normalise_request in {plain(implementation.plugin_name)} is a "
                "wrapper, which cannot be chained: make it a plain function"
            )
        body = implementation.function(body) or body
    return body

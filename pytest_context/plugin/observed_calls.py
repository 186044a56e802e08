"""Calls that are recorded and judged together: those of one test, or of one shared run."""

from __future__ import annotations

import copy
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import SkipTest

import pytest

from pytest_context.capture.failures import ForcedStop
from pytest_context.capture.observation import Observation
from pytest_context.checks import record_again
from pytest_context.content import Json
from pytest_context.errors import ContextError, ContextRegression, StaleRecording, UsageError
from pytest_context.extensions import DEFAULT_COUNTER, Extensions
from pytest_context.plugin.baselines import open_baselines
from pytest_context.plugin.collection import name_in_file
from pytest_context.plugin.combined_trace import CombinedTrace, measure_replay
from pytest_context.plugin.folders import folders_of
from pytest_context.plugin.whole_run import PlanLog, WholeRunLog
from pytest_context.storage.counts import load_counts, save_counts
from pytest_context.storage.paths import TestFolder
from pytest_context.wording import counted, plain

if TYPE_CHECKING:
    from pytest_context.plugin.run import Run

_VERDICTS = (AssertionError, pytest.fail.Exception, pytest.skip.Exception, SkipTest)


class ObservedCalls:
    """`item` is the running test, and `file` the one whose `conftest.py` hooks apply.

    The baselines are in `folder`. So is the recording, unless it is in `recordings`.
    """

    def __init__(
        self,
        run: Run,
        item: pytest.Item,
        file: Path,
        folder: TestFolder,
        mode: str,
        *,
        recordings: TestFolder | None = None,
        subject: str = "this test",
    ) -> None:
        __tracebackhide__ = True
        config, hook = run.config, item.session.gethookproxy(file)
        self.folder = folder
        self._run, self._item = run, item
        self._counts = {} if mode == "rerecord" else load_counts(folder.counts)
        self._extend = partial(
            Extensions,
            config.pluginmanager,
            hook,
            counts=self._counts,
            offline=mode == "replay",
            model=run.model or "",
            prices=config.getini("context_prices"),
        )
        self.extensions = self._extend(config.getini("context_counter"))
        self.observation = _observation_class(run)(
            mode=mode,
            folder=recordings or folder,
            meter=self.extensions.meter(),
            normalise=partial(_normalise, hook.pytest_context_normalise_request),
            record_command=_record_command(run, item),
            cap=run.cap,
            folders=partial(folders_of, item),
            measure=partial(measure_replay, self.extensions),
            subject=subject,
        )
        self.trace = CombinedTrace(self.observation, self.extensions)

    def open_log(self, item: pytest.Item, shared_run: str = "") -> WholeRunLog:
        """For the checks that this test makes on these calls."""
        options, is_planning = item.config.option, self._run.is_planning
        command, may_ignore_model = partial(_command, item), partial(self._may_ignore_model, item)
        return (PlanLog if is_planning else WholeRunLog)(
            strict=options.context_strict and not is_planning,
            allow_stale=options.context_allow_stale,
            rerecord_command=_record_command(self._run, item),
            started_in=str(item.config.invocation_params.dir),
            store_text=item.config.getini("context_store_text"),
            baselines=open_baselines(item, self.folder, self._run.model, command, may_ignore_model),
            location=(str(item.path), (item.location[1] or 0) + 1),
            recorded_texts=self.observation.recorded_texts,
            find_gap=self.trace.gap,
            conditions=self._conditions,
            shared_run=shared_run,
        )

    def script(self, turns: Iterable[object]) -> None:
        __tracebackhide__ = True
        if self.observation.meter.name == "anthropic":
            # It needs a key, and a script has no recording to keep its counts with.
            self.extensions = self._extend(DEFAULT_COUNTER)
            self.observation.meter = self.extensions.meter()
        self.observation.play(turns)

    @contextmanager
    def unmasking(self) -> Iterator[None]:
        """Fail with our own error where the agent has turned it into another."""
        __tracebackhide__ = True
        try:
            yield
        except (Exception, ForcedStop, BaseExceptionGroup) as error:
            self.raise_halt(instead_of=error)
            raise

    def raise_halt(self, *, instead_of: BaseException | None = None) -> None:
        __tracebackhide__ = True
        halted = self.observation.scope.failures.halted
        if halted and not isinstance(instead_of, type(halted)):
            raise halted.with_traceback(instead_of.__traceback__ if instead_of else None) from None

    def save(self, error: BaseException | None) -> bool:
        """End the calls, given what their code raised. Returns whether they were recorded."""
        __tracebackhide__ = True
        has_verdict = error is None or isinstance(error, _VERDICTS)
        was_judged = isinstance(error, ContextRegression) and self.observation.scope.calls > 0
        may_be_partial = error is not None and not was_judged
        is_saved = self.observation.conclude(completed=has_verdict, may_be_partial=may_be_partial)
        if has_verdict and self._run.config.option.context_mode in ("record", "rerecord"):
            self._save_counts()
        return is_saved

    def require_script_used(self, log: WholeRunLog) -> None:
        __tracebackhide__ = True
        if (script := self.observation.scope.script) and (failure := script.unused()):
            log.enforce(failure)

    def explain(self, error: BaseException, log: WholeRunLog) -> None:
        """Add to a test's failure what we know of the replies that led to it."""
        script = self.observation.scope.script
        if script and (unused := script.unused()) and unused not in log.checks:
            error.add_note(f"So far {unused.headline}. {unused.detail}")
        for warning in script.warnings() if script else ():
            error.add_note(warning)
        if self.first_change and not isinstance(error, ContextRegression | ContextError):
            error.add_note(
                f"The replies came from a stale recording: {self.first_change}\n"
                + record_again(log.rerecord_command)
            )

    @property
    def first_change(self) -> str | None:
        return next((change for scope in self.observation.scopes for change in scope.changes), None)

    def warn_of_unplanned_spend(self, log: WholeRunLog) -> None:
        """A baseline with no recording usually means that the recording was never committed."""
        spent = self.observation.spend.tokens
        if not (spent and self._run.config.option.context_mode == "auto"):
            return
        if any(self.folder.path.glob("baseline-*.json")) and not self.folder.has_recording():
            log.warn(
                f"the test spent {spent:,} live tokens, because it has a baseline and no "
                f"recording. Record it, and commit the recording: {log.rerecord_command}"
            )

    def warn_of_reservations(self, log: WholeRunLog) -> None:
        __tracebackhide__ = True
        scopes, script = self.observation.scopes, self.observation.scope.script
        if log.limits_held:
            log.warn_of_later_breaches(self.trace.build())
        for note in (*self.observation.meter.notes, *(script.warnings() if script else ())):
            log.warn(note)
        model, used = self._run.model, {each for scope in scopes for each in scope.models if each}
        is_unused = model and used and not any(model in each for each in used)
        if is_unused and not self._may_ignore_model(self._item):
            mismatch = plain(f"the model is {model}, but calls used {', '.join(sorted(used))}")
            log.warn(f"{mismatch}. Pass the context_model fixture to the agent")
        refused = sum(1 for scope in scopes for _ in scope.rejected)
        if refused and any(check.outcome == "passed" for check in log.checks):
            log.warn(
                f"the provider refused {counted(refused, 'request')} as invalid, and the agent "
                "carried on. The size of a refused request is estimated"
            )

    def review_recording(self, log: WholeRunLog) -> None:
        """Warn of a stale recording, or fail under --context-strict."""
        __tracebackhide__ = True
        replays = [s.replay for s in self.observation.scopes if s.replay and not s.recording]
        # A test that has moved to a script has no more use for its recording.
        unused = 0 if self.observation.scope.script else sum(each.unused for each in replays)
        if self.first_change or unused:
            reason = self.first_change or f"{counted(unused, 'recorded call')} went unused"
            message = f"the recording is stale: {reason}"
            remedy = record_again(log.rerecord_command)
            if log.strict:
                raise StaleRecording(f"{message}\n\n{remedy}")
            log.warn(f"{message}. {remedy}")

    def _may_ignore_model(self, item: pytest.Item) -> bool:
        """No model answers a script, so no reply can be filed under the wrong model's name."""
        asks_for_it = "context_model" in getattr(item, "fixturenames", ())
        return self.observation.scope.script is not None and not asks_for_it

    def _conditions(self) -> Json:
        """A script has no recording by which to tell that a tool has begun to fail."""
        script = self.observation.scope.script
        if script is None:
            return {}
        failing = sorted(tool for tool, _ in script.tool_errors.values())
        return {"replies": "script", **({"failing_tools": failing} if failing else {})}

    def _save_counts(self) -> None:
        if self.observation.meter.name != DEFAULT_COUNTER and self.folder.has_recording():
            # Weighing fills the cache, for any report that a replay is later asked for.
            self.trace.build()
            save_counts(self.folder.counts, self._counts)


def _observation_class(run: Run) -> type[Observation]:
    if not run.is_planning:
        return Observation
    from pytest_context.capture.planning import PlannedObservation

    return PlannedObservation


def _command(item: pytest.Item, model: str | None) -> str:
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    command = f"pytest {shlex.quote(f'{file}::{name_in_file(item)}')}"
    command += " --context-all" if item.config.option.context_all else ""
    return command + (f" --context-model={shlex.quote(model)}" if model else "")


def _record_command(run: Run, item: pytest.Item) -> str:
    return f"{_command(item, run.model)} --context-mode=record"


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

"""The `orchestrated_system` fixture."""

from __future__ import annotations

import asyncio
import inspect
from typing import TYPE_CHECKING, Any

from pytest_context.analysis.workers.run import OrchestratedRun, describe_run
from pytest_context.counting.build_trace import build_trace
from pytest_context.errors import UsageError
from pytest_context.sweeps.pool import running_loop
from pytest_context.trace import Trace

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation
    from pytest_context.checks import CheckLog


class OrchestratedSystem:
    """Runs anything that has `invoke`, or any callable, and finds its workers."""

    def __init__(self, observation: Observation, check_log: CheckLog) -> None:
        self._observation = observation
        self._check_log = check_log

    def __call__(self, system: Any, /, *args: Any, **kwargs: Any) -> OrchestratedRun:
        __tracebackhide__ = True
        start = self._observation.scope.tick()
        output = _entry_point(system, "invoke")(*args, **kwargs)
        if inspect.iscoroutine(output):
            if running_loop():
                output.close()
                raise UsageError("in an async test, use `await orchestrated_system.arun(...)`")
            output = asyncio.run(output)
        return self._result(output, start)

    async def arun(self, system: Any, /, *args: Any, **kwargs: Any) -> OrchestratedRun:
        """The same in an async test. It prefers `ainvoke`."""
        __tracebackhide__ = True
        start = self._observation.scope.tick()
        output = _entry_point(system, "ainvoke", "invoke")(*args, **kwargs)
        return self._result(await output if inspect.isawaitable(output) else output, start)

    def _result(self, output: object, start: int) -> OrchestratedRun:
        __tracebackhide__ = True
        scope, meter = self._observation.scope, self._observation.meter
        scope.failures.raise_swallowed()
        trace = build_trace(scope.conversations(since=start), meter)
        if isinstance(output, Trace) and not trace.calls:
            trace = output
        run = OrchestratedRun(output, trace, meter, self._check_log)
        self._check_log.add_section("orchestrations", lambda: describe_run(run))
        return run


def _entry_point(system: Any, *methods: str) -> Any:
    __tracebackhide__ = True
    entry = next((getattr(system, name) for name in methods if hasattr(system, name)), system)
    if not callable(entry):
        raise UsageError(
            f"orchestrated_system takes a callable or something with `invoke`, "
            f"not a {type(system).__name__}"
        )
    return entry

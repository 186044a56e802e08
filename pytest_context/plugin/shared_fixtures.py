"""The calls of a class, module or session fixture, which belong to no one test.

Which test sets such a fixture up depends on the selection and the order, and no verdict may. So
its calls go to a shared run: the one that it names with `observe_context`, or under --context-all
one that is named after it. Any other call goes through unmeasured, or is refused in replay mode.
"""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_context.capture.outside import Refusals, refusing_calls
from pytest_context.errors import UsageError
from pytest_context.plugin.budget import TokenBudget
from pytest_context.plugin.collection import name_in_file
from pytest_context.plugin.keyless import excusing_clients
from pytest_context.plugin.shared_runs import SharedRun, require_one_site
from pytest_context.wording import excerpt

if TYPE_CHECKING:
    from pytest_context.plugin.run import Run
    from pytest_context.plugin.whole_run import WholeRunLog

# The fixtures that pytest makes of `setUpClass`, `setup_module` and the like.
_SET_UP_METHOD = re.compile(r"^_(?:unittest|xunit)_(\w+?)_fixture_.*")


class ObserveContext:
    """Call it with a name, and run the agent inside the `with` block that it gives."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __call__(self, name: str) -> AbstractContextManager[TokenBudget]:
        __tracebackhide__ = True
        if not (isinstance(name, str) and name.strip()):
            raise UsageError(f"observe_context takes a name, not {excerpt(repr(name))}")
        caller = sys._getframe(1)
        return self._block(name, Path(caller.f_code.co_filename), caller.f_lineno)

    @contextmanager
    def _block(self, name: str, file: Path, line: int) -> Iterator[TokenBudget]:
        __tracebackhide__ = True
        run = self._run
        host = run.observe()
        shared = SharedRun(run, host, _in_project(run, file), name + run.fixtures.variant)
        require_one_site(run, shared, line)

        def current_log() -> WholeRunLog:
            return (run.observe() if run.item or run.observed else host).log_for(shared)

        with shared.observing():
            if not run.fixtures.add(shared):
                host.log_for(shared)
            yield TokenBudget(shared.calls, current_log)


@contextmanager
def setting_up_shared(
    run: Run, fixture: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Iterator[None]:
    __tracebackhide__ = True
    where = f"the {fixture.scope}-scoped fixture {fixture.argname}"
    teardown = ExitStack()
    # Finalizers run in reverse, so these two enclose the fixture's own.
    request.addfinalizer(teardown.close)
    with _outside(run, where) as refusals, ExitStack() as stack:
        if run.observed and (run.gates_all or "observe_context" in request.fixturenames):
            # Its client may serve a shared run that is replayed.
            stack.enter_context(excusing_clients(run.config))
        if run.gates_all and run.observed:
            shared = SharedRun(run, run.observed, *_home(run, fixture, request))
            run.fixtures.add(shared)
            stack.enter_context(shared.observing())
            if run.mode_for(shared.folder) == "replay" and shared.folder.has_recording():
                # Begun now, since it may build a client before it makes a call.
                run.observed.log_for(shared)
        yield
    if refusals:
        # The fixture has swallowed it, and its tests would judge a fallback.
        raise refusals[0]
    request.addfinalizer(lambda: teardown.enter_context(_outside(run, f"the teardown of {where}")))


def _outside(run: Run, where: str) -> AbstractContextManager[Refusals]:
    if run.observed:
        return run.observed.outside(where, is_shared=True)
    return refusing_calls(where) if run.config.option.context_mode == "replay" else nullcontext([])


def _home(
    run: Run, fixture: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> tuple[Path, str]:
    """The file and the name of a fixture's own run. Each module or class has its own instance."""
    name = _SET_UP_METHOD.sub(r"\1", fixture.argname)
    name += ".override" if fixture.argname in fixture.argnames else ""
    name = f"fixture.{name}{run.fixtures.variant}"
    if fixture.scope in ("module", "class"):
        owner = name_in_file(request.node)
        return request.node.path, f"{name}.{owner}" if owner else name
    code = getattr(inspect.unwrap(fixture.func), "__code__", None)
    return _in_project(run, Path(code.co_filename if code else "")), name


def _in_project(run: Run, file: Path) -> Path:
    """Nothing is written beside an installed package."""
    is_installed = not file.is_file() or not {"site-packages", "dist-packages"}.isdisjoint(
        file.parts
    )
    return run.config.rootpath / "conftest.py" if is_installed else file

"""The fixtures."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

import pytest

from pytest_context.plugin.proxy import trial_env
from pytest_context.plugin.run import RUN

if TYPE_CHECKING:
    from pytest_context.plugin.budget import TokenBudget
    from pytest_context.plugin.shared_fixtures import ObserveContext
    from pytest_context.plugin.systems import OrchestratedSystem
    from pytest_context.sweeps.sweep import Sweep


@pytest.fixture(scope="session")
def context_model(pytestconfig: pytest.Config) -> str | None:
    """The model chosen by --context-model, PYTEST_CONTEXT_MODEL or the context_model ini key."""
    return pytestconfig.stash[RUN].model


@pytest.fixture
def token_budget(request: pytest.FixtureRequest) -> TokenBudget:
    """Measures this test's model calls. Has `trace`, `assert_within`, `assert_no_regression`."""
    return request.config.stash[RUN].observe().budget


@pytest.fixture(scope="session")
def observe_context(pytestconfig: pytest.Config) -> ObserveContext:
    """`with observe_context("name") as budget:` observes one run that several tests share."""
    from pytest_context.plugin.shared_fixtures import ObserveContext

    return ObserveContext(pytestconfig.stash[RUN])


@pytest.fixture
def sweep(request: pytest.FixtureRequest) -> Iterator[Sweep]:
    """`sweep(system)` runs one task at several context lengths, and returns the curve of scores."""
    from pytest_context.plugin.markers import sweep_keywords
    from pytest_context.sweeps.pool import Pool
    from pytest_context.sweeps.runner import SweepServices
    from pytest_context.sweeps.sweep import Sweep

    run = request.config.stash[RUN]
    observed = run.observe()
    services = SweepServices(
        observed.observation,
        observed.check_log,
        Pool(),
        model=run.model,
        progress=_progress_writer(request.config),
        environment=partial(trial_env, request.config),
        is_planning=run.is_planning,
    )
    observed.sweep = Sweep(services, sweep_keywords(request.node))
    yield observed.sweep
    services.pool.close()


@pytest.fixture
def orchestrated_system(request: pytest.FixtureRequest) -> OrchestratedSystem:
    """`orchestrated_system(system, *args)` runs a multi-agent system, to check its workers."""
    from pytest_context.plugin.systems import OrchestratedSystem

    observed = request.config.stash[RUN].observe()
    return OrchestratedSystem(observed.observation, observed.check_log)


def _progress_writer(config: pytest.Config) -> Callable[[str], None]:
    from pytest_context.capture.patches import require_private_names

    terminal = config.pluginmanager.get_plugin("terminalreporter")
    capture = config.pluginmanager.get_plugin("capturemanager")
    require_private_names(type(capture).__module__)
    lock = threading.Lock()

    def write(line: str) -> None:
        if terminal and not hasattr(config, "workerinput"):
            with lock, capture.global_and_fixture_disabled() if capture else nullcontext():
                terminal.write(f"\n  {line} ", flush=True)

    return write

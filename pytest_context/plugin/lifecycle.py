"""The phases of a test. Observation begins before its fixtures, so their order is no matter."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any

import pytest

from pytest_context.plugin.collection import uses_us
from pytest_context.plugin.run import RUN, Run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    run = item.config.stash[RUN]
    run.item = item
    if not (run.cap or run.gates_all or uses_us(item)) or item.get_closest_marker("skip"):
        return (yield)
    with run.observe().own.unmasking():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    __tracebackhide__ = True
    run = request.config.stash[RUN]
    run.fixtures.note_parameters(fixturedef, request)
    is_guarded = fixturedef.scope != "function" and run.config.option.context_mode == "replay"
    if not (run.observed or is_guarded):
        return (yield)
    try:
        with run.fixtures.setting_up(fixturedef, request), _watching(run, fixturedef, request):
            value = yield
            run.fixtures.end_runs(fixturedef)
            return value
    except Exception as error:
        # pytest notes no result for a `BaseException`, and then cannot use the fixture again. Nor
        # may it keep the value of a shared one that has swallowed our error.
        noted = fixturedef.cached_result
        if noted is None or (noted[2] is None and fixturedef.scope != "function"):
            key = getattr(request, "param", None)
            fixturedef.cached_result = None, key, (error, error.__traceback__)
        raise


def _watching(
    run: Run, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> AbstractContextManager[None]:
    if run.observed and fixturedef.scope == "function":
        return run.observed.own.unmasking()
    from pytest_context.plugin.shared_fixtures import setting_up_shared

    return setting_up_shared(run, fixturedef, request)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    run = item.config.stash[RUN]
    try:
        yield
    except BaseException as error:
        if run.observed:
            run.observed.conclude(error)
        raise
    if run.observed:
        # pytest keeps what a unittest method raised on the item, and raises nothing.
        kept = getattr(item, "_excinfo", None)
        run.observed.conclude(kept[0].value if kept else None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    run = item.config.stash[RUN]
    run.item, observed = None, run.observed
    if observed is None:
        return (yield)
    try:
        with observed.outside("a fixture's teardown"):
            yield
    finally:
        observed.observation.stop()
    observed.warn_of_unrecorded_calls()
    observed.write_baselines()
    return None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    run = item.config.stash[RUN]
    if observed := run.observed:
        if report.when == "teardown":
            run.observed = None
        observed.annotate(report)
    elif report.failed and uses_us(item):
        from pytest_context.plugin.observed_test import bare_result

        # Observation could not begin, and a report without this test would look green.
        report.__dict__["context_result"] = bare_result(item, "failed")
    return report

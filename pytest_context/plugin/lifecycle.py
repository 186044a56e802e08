"""The phases of a test. Observation begins before its fixtures, so their order is no matter."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_context.plugin.collection import uses_us
from pytest_context.plugin.run import RUN

if TYPE_CHECKING:
    from pytest_context.plugin.observed_test import ObservedTest


def observe(item: pytest.Item) -> ObservedTest:
    """The running test's observation, begun now if nothing has asked for it yet."""
    __tracebackhide__ = True
    from pytest_context.plugin.observed_test import ObservedTest

    run = item.config.stash[RUN]
    if run.observed is None:
        run.observed = ObservedTest(item, run)
    return run.observed


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    run = item.config.stash[RUN]
    is_skipped = item.get_closest_marker("skip") is not None
    if is_skipped or not (run.cap or uses_us(item)):
        return (yield)
    with observe(item).unmasking():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    __tracebackhide__ = True
    observed = request.config.stash[RUN].observed
    if observed is None:
        return (yield)
    if fixturedef.scope == "function":
        try:
            with observed.unmasking():
                return (yield)
        except Exception as error:
            # pytest notes no result for a `BaseException`, and then cannot use the fixture again.
            failed = None, None, (error, error.__traceback__)
            fixturedef.cached_result = fixturedef.cached_result or failed
            raise
    # Which test sets it up depends on the selection and the order, and no verdict may.
    with observed.outside(f"the {fixturedef.scope}-scoped fixture {fixturedef.argname}"):
        return (yield)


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
    observed = item.config.stash[RUN].observed
    if observed is None:
        return (yield)
    try:
        with observed.outside("a fixture's teardown"):
            yield
    finally:
        observed.observation.stop()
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

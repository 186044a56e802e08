"""A block that is observed as a test is, without pytest."""

from contextlib import contextmanager

from pytest_context.capture.observation import Observation
from pytest_context.storage import paths
from tests.support.metering import default_meter


@contextmanager
def observing(mode, folder):
    observation = Observation(
        mode=mode,
        folder=paths.TestFolder(folder),
        meter=default_meter(),
        normalise=lambda body: body,
        record_command="pytest",
    )
    observation.start()
    try:
        yield observation
        observation.conclude(completed=True)
    finally:
        observation.stop()

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.agents import team
from tests.support.model import ScriptedModel
from tests.support.newer_features import is_too_old, reason_to_skip
from tests.support.project import Project

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

os.environ["LANGSMITH_TRACING"] = "false"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

if is_too_old("langchain>=1"):
    from tests.support import older_langchain

    older_langchain.install()


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := reason_to_skip(item.nodeid):
            item.add_marker(pytest.mark.skip(reason))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report):
    """Our own tests call loopback servers, so this run has no spend to tell of."""
    report.__dict__.pop("context_result", None)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real API traffic and transcripts, which is kept beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent: it holds other projects' recorded traffic")
    return SHARED_DATA


@pytest.fixture
def model(monkeypatch):
    """A scripted model on loopback, which both SDKs reach by default. Set its `script`."""
    with ScriptedModel() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted-anthropic-key")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "scripted-openai-key")
        yield server


@pytest.fixture
def pytester(pytester, monkeypatch):
    """pytester with our plugin alone; a test adds others with `-p`.

    An in-process run forgets the modules that it imports, and the SDKs take seconds to import:
    import them at the top of the test module.
    """
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p context -p no:cacheprovider")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("PYTEST_CONTEXT_MODEL", raising=False)
    if pytest.version_tuple[:3] == (8, 4, 0):
        # It ends every run with five full garbage collections, which take a second with the SDKs
        # loaded. Later versions skip them in pytester's runs. A user's suite is one run.
        monkeypatch.setattr("_pytest.unraisableexception.gc_collect_harder", lambda: None)
    return pytester


@pytest.fixture
def project(pytester, model, monkeypatch):
    model.script = team
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    # A changed file of the same size, within the same second, would run from stale bytecode.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return Project(pytester, model, monkeypatch)

"""`pytest-context prune`. It lists no folder that a test owns, or may own."""

import os
from pathlib import Path

import pytest

from pytest_context.cli import main
from pytest_context.storage import paths

SUITE = """
import os
import pytest

def test_plain(): pass

@pytest.mark.parametrize("ship", ["Trinidad", pytest.param("a/b", id="x::y")])
def test_literal(ship): pass

@pytest.mark.parametrize("ship", os.environ.get("SHIPS", "one").split())
def test_computed(ship): pass

class Base:
    def test_inherited(self): pass

class TestFleet(Base):
    class TestInner:
        def test_deep(self): pass

@pytest.mark.skip
def test_skipped(): pass

@pytest.mark.slow
def test_deselected(): pass

if os.name == "no such system":
    def test_elsewhere(): pass
    from there import TestImported
"""
OWNED = [
    "test_plain",
    "test_literal[Trinidad]",
    "test_literal[x::y]",
    "test_computed[two]",
    "TestFleet::test_inherited",
    "TestFleet::TestInner::test_deep",
    "test_skipped",
    "test_deselected",
    "test_elsewhere",
    "TestImported::test_it",
]


@pytest.fixture
def folder(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))

    def folder(module, test, model="default"):
        path = paths.TestFolder.beside(pytester.path / f"{module}.py", test, model).path
        path.mkdir(parents=True)
        (path / "recording.json").write_text("{}")
        return path.parent

    return folder


def listed(capsys, *options):
    assert main(["prune", *options]) == 0
    return {Path(line).absolute() for line in capsys.readouterr().out.splitlines()}


def test_it_lists_and_deletes_only_what_no_test_owns(pytester, folder, capsys):
    pytester.makeini(
        "[pytest]\nmarkers = slow\ntestpaths = other\n"
        "addopts = -m 'not slow' -k plain --ignore=test_ignored.py --context-json=results.json"
    )
    pytester.makepyfile(
        test_suite=SUITE,
        test_ignored="def test_it(): pass",
        test_optional="import pytest\npytest.importorskip('absent')\nfrom absent import *",
    )
    owned = [folder("test_suite", name, model) for name in OWNED for model in ("default", "other")]
    owned += [folder("test_ignored", "test_it"), folder("test_optional", "test_it")]
    gone = ["test_renamed", "test_plainer", "test_literal[Victoria]", "TestFleet::test_gone"]
    unowned = {*(folder("test_suite", name) for name in gone), folder("sub/test_gone", "a").parent}

    assert listed(capsys) == unowned
    assert all(path.exists() for path in unowned)
    assert listed(capsys, "--delete") == unowned
    assert [path for path in [*owned, *unowned] if path.exists()] == owned
    assert not (pytester.path / "results.json").exists()


@pytest.mark.parametrize("broken", ["test_suite", "conftest"])
def test_nothing_is_pruned_if_collection_fails(pytester, folder, capsys, broken):
    pytester.makepyfile(**{"test_suite": "def test_it(): pass", broken: "import absent"})
    kept = folder("test_suite", "test_old")
    assert main(["prune", "--delete"]) == 2
    output = capsys.readouterr()
    assert (output.out, kept.exists()) == ("", True)
    assert "could not collect the tests, so nothing is pruned" in output.err


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_not_followed_and_what_they_lead_to_is_kept(pytester, folder, capsys, tmp_path):
    pytester.makepyfile(test_suite="def test_new(): pass")
    old, gone = folder("test_suite", "test_old"), folder("test_suite", "test_gone")
    (old.parent / "test_new").symlink_to(old)
    (tmp_path / "test_else").mkdir()
    (gone / "outside").symlink_to(tmp_path)
    (old.parent.parent / "test_linked").symlink_to(tmp_path)
    shared = folder("first/test_moved", "test_it")
    (pytester.mkdir("second") / "__context__").symlink_to(shared.parent.parent)

    assert listed(capsys, "--delete") == {gone}
    assert all(path.exists() for path in (old, shared, tmp_path / "test_else"))

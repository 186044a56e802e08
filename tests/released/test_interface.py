"""A program that was written against a release keeps working. Each release keeps a folder here."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_context.cli import main
from tests.released.interface import breaks, describe, parameters
from tests.support import preloaded  # noqa: F401

HERE = Path(__file__).parent
FOLDERS = sorted(path.parent for path in HERE.glob("*/interface.json"))
CHAT = '[{"role": "user", "content": "Where to?"}, {"role": "assistant", "content": "West."}]'


@pytest.fixture(params=FOLDERS, ids=Path.name.fget)
def folder(request):
    return request.param


@pytest.fixture
def released(folder):
    return json.loads((folder / "interface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return describe()


def test_every_name_member_and_base_is_still_there(released, today):
    assert set(released["names"]) <= set(today["names"])
    for kind in ("members", "bases"):
        lost = {name: set(old) - set(today[kind][name]) for name, old in released[kind].items()}
        assert {name: each for name, each in lost.items() if each} == {}


def test_every_call_still_fits(released, today):
    found = [
        f"{name}: {reason}"
        for name, old in released["signatures"].items()
        for reason in breaks(old, today["signatures"][name])
    ]
    assert found == []


def test_every_hook_is_still_given_its_arguments(released, today):
    for name, arguments in released["hooks"].items():
        assert set(arguments) <= set(today["hooks"][name])


def test_every_option_is_still_accepted(released, today, pytester):
    pytester.makepyfile("def test_it(token_budget): pass")
    for name, old in released["options"].items():
        assert today["options"][name]["default"] == old["default"], name
        if not name.startswith("--"):
            pytester.parseconfig().getini(name)
            continue
        uses = [name] if old["is_switch"] else [f"{name}={v}" for v in old["choices"] or ["1000"]]
        for use in uses:
            assert pytester.runpytest(use).ret == 0, use


def test_every_command_still_takes_its_flags(released, tmp_path):
    chat = tmp_path / "chat.json"
    chat.write_text(CHAT)
    files = {"audit": [str(chat), "--max-peak=1000"], "report": [str(HERE / "v1" / "result.json")]}
    for command, flags in released["commands"].items():
        for flag in flags.keys() - {"-h", "--help"}:
            value = [] if flags[flag] else ["main" if flag == "--window" else "1000"]
            assert main([command, *files[command], flag, *value]) == 0, flag


def test_the_program_still_passes(folder, pytester, model):
    shutil.copytree(folder, pytester.path, dirs_exist_ok=True)
    for options in (["--context-mode=record", "--context-update=new"], ["--context-strict"]):
        result = pytester.runpytest("program.py", "--strict-markers", *options)
        assert (result.ret, result.parseoutcomes().keys() - {"warnings"}) == (0, {"passed"})


def original(first, second=1, *, third=2, **rest): ...


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda first, second=1, more=0, *, third=2, other=0, **rest: 0, []),
        (lambda first=0, second=1, third=2, **rest: 0, []),
        (lambda renamed, second=1, *, third=2, **rest: 0, ["first is gone or has moved"]),
        (lambda first, /, second=1, *, third=2, **rest: 0, ["first is gone or has moved"]),
        (lambda first, *, second=1, third=2, **rest: 0, ["second is gone or has moved"]),
        (lambda first, second=1, **rest: 0, ["third is gone or has moved"]),
        (lambda first, second=5, *, third=2, **rest: 0, ["the default of second has changed"]),
        (lambda first, second=1, *, third=2, more, **rest: 0, ["more is new and required"]),
        (lambda first, second=1, *, third=2: 0, ["*rest is gone"]),
    ],
)
def test_a_break_is_told_from_an_addition(changed, expected):
    assert list(breaks(parameters(original), parameters(changed))) == expected

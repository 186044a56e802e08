"""Run by .ci/packaging, in an environment that holds the wheel and none of its extras."""

import subprocess
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import pytest

import pytest_context

CHAT = [{"role": "user", "content": "Where to?"}, {"role": "assistant", "content": "West."}]


def test_no_extra_is_installed():
    assert not any(map(find_spec, ["anthropic", "httpx", "langgraph", "hypothesis", "jinja2"]))


def test_the_wheel_is_typed():
    assert files("pytest_context").joinpath("py.typed").is_file()


def test_every_public_name_imports():
    names = set(pytest_context.__all__) - {"strategies"}
    assert all(getattr(pytest_context, name) for name in names)


def test_a_budget(token_budget):
    token_budget.load(CHAT)
    token_budget.assert_within(peak=50, calls=1)


def test_a_sweep(sweep):
    curve = sweep(lambda trial: len(trial.filler) < 3, lengths=[0, 1, 2, 3], seed=1)
    assert curve.elbow == pytest_context.Elbow(2, 3)


def test_the_command(tmp_path):
    path = tmp_path / "tools.json"
    path.write_text('{"tools": [{"name": "read", "inputSchema": {"type": "object"}}]}')
    command = [Path(sys.executable).with_name("pytest-context"), "audit", path]
    assert "1 tool" in subprocess.check_output(command, text=True)


def test_missing_hypothesis_is_named():
    with pytest.raises(pytest_context.UsageError, match=r"^.*pytest-context\[hypothesis\].*$"):
        pytest_context.strategies.conversations()


@pytest.mark.parametrize(
    ("option", "extra"),
    [
        ("--context-html=page.html", "html"),
        ("-ocontext_counter=anthropic", "anthropic"),
        ("-ocontext_counter=ctok", "ctok"),
    ],
)
def test_a_missing_extra_is_named(option, extra, pytester):
    pytester.makepyfile("def test_it(token_budget): token_budget.count(model='m', system='Hi')")
    result = pytester.runpytest_subprocess(option)
    assert result.ret != 0
    assert any(f"pytest-context[{extra}]" in line for line in result.outlines + result.errlines)

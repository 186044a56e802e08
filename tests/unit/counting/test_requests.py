import subprocess
import sys

import pytest

from pytest_context.content import Block
from pytest_context.counting.counters.hook import pytest_context_counter
from pytest_context.errors import UsageError
from tests.support.metering import MODEL, Requests, tool, turn, user, word_meter, words


def count(*messages, **fields):
    return word_meter().count(Requests(**fields)(*messages), {})


def test_fault_11_the_tool_prompt_counts_once():
    parts = count(tools=[tool(f"tool_{n}", 188) for n in range(60)])
    assert set(parts.tools_by_name.values()) == {200}
    assert parts.tools == parts.total == 12_496


@pytest.mark.parametrize("model", ["gpt-3.5-turbo", "SmolLM2-360M"])
def test_other_models_have_no_hidden_tool_prompt(model):
    parts = count(model=model, tools=[tool("read")], tool_choice="required")
    assert parts.tools == parts.tools_by_name["read"] > 0


def test_a_forced_choice_lengthens_the_tool_prompt():
    free, forced = (count(tools=[tool("read")], tool_choice={"type": t}) for t in ("auto", "any"))
    assert forced.tools - free.tools == 92


def test_a_deferred_tool_costs_nothing_until_it_is_loaded():
    tools = [tool("find"), {**tool("write", 900), "defer_loading": True}]
    assert list(count(user("hi"), tools=tools).tools_by_name) == ["find"]


def test_an_output_schema_is_a_fixed_cost():
    shape = {"format": {"type": "json_schema", "schema": {"description": words(500)}}}
    assert count(user("hi"), output_config=shape).system > 500


def test_a_result_is_its_text_and_the_calls_framing_is_history():
    parts = count(user("hi"), *turn("a", 120), *turn("b", 30))
    assert (parts.tool_results, parts.largest_tool_result) == (150, 120)
    assert parts.history > 80
    assert word_meter().block(Block("tool_result", words(120)), MODEL) == 120
    assert word_meter().text(words(120), MODEL) == 120


def test_another_plugins_counter_is_left_to_it():
    assert pytest_context_counter("tiktoken", {}, False) is None


def test_the_hook_imports_no_counter():
    program = "import sys, pytest_context.counting.counters.hook; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pytest_context.counting.counters.estimate", "anthropic", "ctok"} & set(loaded)


def test_a_missing_ctok_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctok", None)
    with pytest.raises(UsageError, match=r"pytest-context\[ctok\]"):
        pytest_context_counter("ctok", {}, False)

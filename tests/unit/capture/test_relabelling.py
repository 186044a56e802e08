"""A recorded request gets today's names for its tools."""

from pytest_context.capture import relabelling
from pytest_context.capture.relabelling import Relabeller
from pytest_context.capture.renamed_tools import Successor, ToolChanges
from pytest_context.content import Tool
from tests.support.exchanges import Calls, calls, results, user


def renamed_to(name):
    return ToolChanges({"act": Successor(Tool(name, name), {})}, (), ())


def loop(turns):
    prompt, messages = Calls().prompt, [user("Go.")]
    for turn in range(turns):
        messages += [calls(**{f"c{turn}": "x"}), results(**{f"c{turn}": "Done."})]
        yield prompt(*messages, tools=["act"])


def names(prompt):
    answered = [block.tool for block in prompt.history.blocks() if block.kind == "tool_result"]
    return [tool.name for tool in prompt.tools] + answered


def test_each_message_of_a_loop_is_relabelled_once(monkeypatch):
    seen, rename = [], relabelling._with_names
    monkeypatch.setattr(relabelling, "_with_names", lambda *a: seen.append(a) or rename(*a))
    relabeller = Relabeller()
    *_, last = (relabeller.relabel(prompt, renamed_to("do")) for prompt in loop(20))
    assert (names(last), len(seen)) == (["do"] * 21, last.history.length)


def test_another_rename_starts_from_the_recorded_names():
    relabeller, (first, second) = Relabeller(), loop(2)
    assert names(relabeller.relabel(first, renamed_to("do"))) == ["do"] * 2
    assert names(relabeller.relabel(second, renamed_to("run"))) == ["run"] * 3

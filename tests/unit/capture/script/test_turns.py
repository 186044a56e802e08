import pytest

from pytest_context import UsageError, tool_call
from pytest_context.capture.script.demands import read_demands
from pytest_context.capture.script.turns import Turns
from pytest_context.protocols.anthropic import read_request
from tests.support.agents import tool

READ_A, READ_B, DELEGATE = (
    tool_call("read", id="a"),
    tool_call("read", id="b"),
    tool_call("delegate"),
)
ANY = {"type": "any"}


def offering(*tools, **settings):
    definitions = [tool(each) if isinstance(each, str) else each for each in tools]
    return read_demands(read_request({"tools": definitions, **settings}))


def play(script, *requests):
    """What each (window, demands) is told, or None."""
    turns = Turns()
    turns.add(script)
    taken = (turns.take(demands, window) for window, demands in requests)
    return [each and each[1] for each in taken]


LEAD = ("lead", offering("delegate"))
FIRST, SECOND = (("first", offering("read")), ("second", offering("read")))


def test_turns_go_out_in_order_across_windows():
    said = play([DELEGATE, READ_A, "A", "Final."], LEAD, FIRST, FIRST, LEAD, LEAD)
    assert said == [(DELEGATE,), (READ_A,), "A", "Final.", None]


def test_calls_wait_for_a_request_that_offers_them_all():
    both = ("both", offering("read", "delegate"))
    assert play([[READ_A, DELEGATE]], LEAD, FIRST, both) == [None, None, (READ_A, DELEGATE)]


@pytest.mark.parametrize(
    "choice",
    ["none", {"type": "none"}, {"type": "tool", "name": "other"}, {"function": {"name": "other"}}],
)
def test_a_tool_that_may_not_be_chosen_is_not_offered(choice):
    assert play([READ_A], (1, offering("read", "other", tool_choice=choice))) == [None]


def test_a_worker_that_runs_beside_another_keeps_to_its_own_turns():
    said = play([READ_A, READ_A, "A", READ_B, "B"], FIRST, SECOND, SECOND, FIRST, FIRST)
    assert said == [(READ_A,), (READ_B,), "B", (READ_A,), "A"]


def test_a_loop_that_starts_a_new_window_at_each_turn_gets_them_in_order():
    windows = [(number, offering("read")) for number in range(3)]
    assert play([READ_A, READ_B, "A"], *windows) == [(READ_A,), (READ_B,), "A"]


def test_a_request_for_json_takes_only_json():
    guard = (1, offering(output_config={"format": {"schema": {"type": "object"}}}))
    assert play(["Prose.", '{"a": 1}'], guard, LEAD, guard) == [None, "Prose.", '{"a": 1}']


def test_a_text_becomes_a_call_of_the_answer_tool():
    smolagents = (1, offering("read", tool("final_answer", "answer"), tool_choice="required"))
    langchain = (2, offering("read", tool("Report", "title"), tool_choice=ANY))
    said = play(["Guam.", '{"title": "Guam"}'], langchain, smolagents, langchain)
    assert said == [
        None,
        (tool_call("final_answer", answer="Guam."),),
        (tool_call("Report", title="Guam"),),
    ]


def test_a_tool_with_a_capital_is_no_answer_tool_unless_a_call_is_forced():
    assert play(['{"a": 1}'], (1, offering("Read", "Bash"))) == ['{"a": 1}']


@pytest.mark.parametrize("name", ["archive", "Archive"])
def test_the_heading_of_a_namespace_is_no_tool(name):
    namespace = {"type": "namespace", "name": name, "tools": [tool("read", "id")]}
    [[call]] = play(['{"id": "a"}'], (1, offering(namespace, tool_choice=ANY)))
    assert (call.full_name, call.arguments) == (f"{name}.read", {"id": "a"})


@pytest.mark.parametrize("turn", ["", " ", [], None, {"a": 1}, ["text"], [READ_A, "text"]])
def test_anything_else_is_no_turn(turn):
    with pytest.raises(UsageError, match="a turn of a script is a non-blank string"):
        Turns().add([turn])


def test_arguments_may_have_any_name_and_must_be_json():
    assert tool_call("rename", name="x").arguments == {"name": "x"}
    with pytest.raises(UsageError, match=r"the arguments of `read` must be JSON: .*set"):
        tool_call("read", ids={1})
    with pytest.raises(UsageError, match="takes the tool's name as a string"):
        tool_call(print)

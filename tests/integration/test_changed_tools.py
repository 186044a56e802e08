"""A replay carries on when a tool that the recorded replies call is renamed or removed."""

import pytest

from pytest_context.capture.failures import ForcedStop
from tests.support.agents import ask, document
from tests.support.loops import LOOPS, chat_loop, in_turn, messages_loop, responses_loop, tool
from tests.support.model import tool_use

READ, FETCH = tool("read"), tool("fetch")
LOG = tool("log", description="Note a line in the journal.")
CALL_READ, CALL_LOG = tool_use("read", topic="route"), tool_use("log", topic="crew")
on_each_api = pytest.mark.parametrize("loop", LOOPS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


class Tools:
    def __init__(self, **results):
        self.ran, self._results = [], results

    def __call__(self, name, arguments):
        self.ran.append((name, arguments))
        return self._results.get(name) or document(*arguments.values())


@pytest.fixture
def record(model, observe):
    def run(loop, tools, *answers, stream=False, **results):
        model.script = in_turn(*answers)
        with observe("record") as recorded:
            loop(tools, Tools(**results), stream)
        return recorded.trace

    return run


@on_each_api
@streamed_or_not
def test_the_renamed_tool_runs_and_is_measured(loop, stream, record, observe):
    before = record(loop, [READ], [CALL_READ], "Done.", stream=stream)
    tools = Tools(fetch=document("route", 120))
    with observe("replay") as seen:
        assert loop([tool("fetch", "subject")], tools, stream) == "Done."
    assert tools.ran == [("fetch", {"subject": "route"})]
    assert seen.scope.changes[0] == "in call 1 of `agent`, the tool `read` is now `fetch`"
    assert [call.source for call in seen.trace.calls] == ["projected"] * 2
    grown = seen.trace.calls[1].parts.tool_results_by_name["fetch"]
    assert grown > 2.5 * before.calls[1].parts.tool_results


def test_a_rename_alone_keeps_the_reported_figures(record, observe):
    before = record(messages_loop, [READ], [CALL_READ], "Done.").calls[1].parts
    with observe("replay") as seen:
        messages_loop([FETCH], Tools())
    after = seen.trace.calls[1].parts
    assert after.tool_results_by_name == {"fetch": before.tool_results}
    assert after.tools_by_name["fetch"] == pytest.approx(before.tools_by_name["read"], abs=1)


def test_a_tool_that_moved_is_called_in_its_namespace(record, observe):
    record(responses_loop, [READ], [CALL_READ], "Done.")
    with observe("replay") as seen:
        responses_loop([{"type": "namespace", "name": "docs", "tools": [READ]}], Tools())
    assert seen.scope.changes[0].endswith("the tool `read` is now `docs.read`")


@on_each_api
@streamed_or_not
@pytest.mark.parametrize(
    "answers",
    [
        [[CALL_LOG, CALL_READ]],
        [[CALL_LOG], [CALL_LOG], [CALL_READ]],
        [[CALL_READ], [{"type": "text", "text": "I will note it."}, CALL_LOG]],
    ],
    ids=["beside another", "first", "last"],
)
def test_the_calls_of_a_removed_tool_are_left_out(loop, stream, answers, record, observe):
    record(loop, [READ, LOG], *answers, "Done.", stream=stream)
    tools = Tools()
    with observe("replay") as seen:
        assert loop([READ], tools, stream) == "Done."
    assert tools.ran == [("read", {"topic": "route"})]
    assert any("`log` is no longer offered" in change for change in seen.scope.changes)
    assert not seen.scope.gaps.broken_results
    assert list(seen.trace.calls[1].parts.tool_results_by_name) == ["read"]
    live = record(loop, [READ], [CALL_READ], "Done.", stream=stream)
    expected = [pytest.approx(call.context, rel=0.05, abs=30) for call in live.calls]
    assert [call.context for call in seen.trace.calls] == expected


@pytest.mark.parametrize(("was", "is_broken"), [("Error: no such page", False), (None, True)])
def test_a_result_is_held_to_its_own_when_a_reply_is_passed_over(was, is_broken, record, observe):
    log = None if was else "Error: the journal is full"
    record(chat_loop, [READ, LOG], [CALL_READ], [CALL_LOG], "Done.", read=was, log=log)
    with observe("replay") as seen:
        chat_loop([READ], Tools(read="Error: no such page"))
    assert bool(seen.scope.gaps.broken_results) == is_broken


def test_a_removed_tool_that_no_reply_calls(record, observe):
    record(messages_loop, [READ, LOG], [CALL_READ], "Done.")
    with observe("replay") as seen:
        assert messages_loop([READ], Tools()) == "Done."
    assert seen.scope.changes[0].endswith("the tools: `log` removed")
    assert list(seen.trace.calls[1].parts.tools_by_name) == ["read"]


def test_the_workers_of_a_removed_tool_go_unused(model, client, observe):
    model.script = in_turn([CALL_LOG], "The crew is noted.", "Done.")
    with observe("record"):
        messages_loop([READ, LOG], lambda *_: ask(client, "Note the crew.", system="You note."))
    with observe("replay") as seen:
        assert messages_loop([READ], Tools()) == "Done."
    assert (len(seen.trace.calls), seen.scope.replay.unused) == (1, 1)


@on_each_api
def test_an_unrelated_tool_is_never_run_in_its_place(loop, record, observe):
    record(loop, [READ], [CALL_READ], "Done.")
    tools = Tools()
    with observe("replay"), pytest.raises(ForcedStop, match=r"`delete` may have replaced it"):
        loop([tool("delete", description="Delete a page on a topic.")], tools)
    assert tools.ran == []


def test_a_window_that_ended_on_the_removed_tool_has_no_reply(model, client, observe):
    def call(*names):
        tools = [{"name": name, "input_schema": {"type": "object"}} for name in names]
        messages = [{"role": "user", "content": "Go."}]
        client.messages.create(model="m", max_tokens=9, tools=tools, messages=messages)

    model.script = in_turn([tool_use("submit")])
    with observe("record"):
        call("read", "submit")
    with observe("replay"), pytest.raises(ForcedStop, match=r"`submit` .* has no later reply"):
        call("read")


def test_a_removed_server_tool_cannot_be_taken_out_of_a_reply(model, client, observe):
    searched = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    model.script = in_turn([{"type": "text", "text": "West."}, searched])
    with observe("record"):
        ask(client, "Where?", tools=[{"type": "web_search_20250305", "name": "web_search"}])
    with observe("replay"), pytest.raises(ForcedStop, match="`web_search`, which is not offered"):
        ask(client, "Where?")


def test_a_tool_that_the_server_loaded_cannot_be_renamed(model, client, observe):
    def deferred(name):
        return [{"name": name, "input_schema": {"type": "object"}, "defer_loading": True}]

    found = {"tool_references": [{"type": "tool_reference", "tool_name": "read"}]}
    result = {"type": "tool_search_tool_result", "tool_use_id": "s1", "content": found}
    model.script = in_turn([{"type": "text", "text": "Found."}, result])
    with observe("record"):
        ask(client, "Where?", tools=deferred("read"))
    with observe("replay"), pytest.raises(ForcedStop, match="loads `read`, which has been renamed"):
        ask(client, "Where?", tools=deferred("docs__read"))

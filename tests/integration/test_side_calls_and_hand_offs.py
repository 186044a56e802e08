"""What the checks say of runs with a side call, a hand-off, or tool calls resent as text."""

import pytest

from pytest_context import ContextRegression
from tests.support.agents import MODEL, answer, ask, document, finding, loop, reads, tool
from tests.support.model import text_of, tool_use

TASK = "Report on the voyage, and leave the ledger alone."


def test_side_calls_are_no_workers_and_never_the_main_window(
    model, client, token_budget, orchestrated_system
):
    model.script = lambda body: finding("route") if body.get("tools") else "All good"

    def system():
        ask(client, TASK, system="Give a title.")
        report = answer(loop(client, TASK, {"read": document}))
        ask(client, f"The agent said: {report}", system="Is it done?")

    run = orchestrated_system(system)
    assert (run.orchestrator, [worker.tools for worker in run.workers]) == (None, [["read"]])
    token_budget.assert_retained(TASK)


@pytest.mark.parametrize("arguments", [{}, {"topic": "The pages are read."}])
@pytest.mark.parametrize("is_whole", [True, False], ids=["the history", "the task"])
def test_a_hand_off(arguments, is_whole, model, client, orchestrated_system):
    replies = iter(
        [[tool_use("read", topic="route")], [tool_use("transfer", **arguments)], "Guam."]
    )
    model.script = lambda _: next(replies)

    def system():
        messages = [{"role": "user", "content": TASK}]
        request = {"model": MODEL, "max_tokens": 9}
        for result in (document("route"), "Transferred."):
            tools = [tool("read", "topic"), tool("transfer", "topic")]
            (call,) = client.messages.create(
                **request, system="You sort.", tools=tools, messages=messages
            ).content
            block = {"type": "tool_result", "tool_use_id": call.id, "content": result}
            messages += [
                {"role": "assistant", "content": [call.to_dict()]},
                {"role": "user", "content": [block]},
            ]
        given = messages if is_whole else messages[:1]
        client.messages.create(**request, system="Write to the customer.", messages=given)

    run = orchestrated_system(system)
    if is_whole:
        with pytest.raises(ContextRegression, match=r"(leaks|inherits).*from `read`"):
            run.assert_isolated()
    else:
        run.assert_isolated()


@pytest.mark.parametrize("topics", [["route"], ["route", "crew"]], ids=len)
@pytest.mark.parametrize(
    ("step", "is_isolated"),
    [("assistant: read({topic})\ntool: {page}", False), ("We have read about {topic}.", True)],
    ids=["the transcript", "a note"],
)
def test_a_worker_that_is_told_the_steps_in_text(
    topics, step, is_isolated, model, client, orchestrated_system
):
    reading = [[tool_use("read", topic=topic)] for topic in topics]
    brief = "Write the report for the harbour master."
    replies = iter([*reading, [tool_use("delegate", topic=brief)], finding("Guam"), "Done."])
    model.script = lambda _: next(replies)

    def delegate(topic):
        steps = "\n".join(step.format(topic=each, page=document(each)) for each in topics)
        return ask(client, f"{TASK}\n{steps}\n{topic}", system="You write.")

    run = orchestrated_system(loop, client, TASK, {"read": document, "delegate": delegate})
    if is_isolated:
        run.assert_isolated()
    else:
        with pytest.raises(ContextRegression, match=r"inherits.*from `read`"):
            run.assert_isolated()


def loop_in_text(client):
    messages = [{"role": "user", "content": TASK}]
    while True:
        reply = client.messages.create(
            model=MODEL, max_tokens=9, tools=[tool("read", "topic")], messages=messages
        ).content[0]
        if reply.type == "text":
            return reply.text
        messages += [
            {"role": "assistant", "content": f"Calling {reply.name} with {reply.input}"},
            {"role": "user", "content": f"Observation: {document(**reply.input)}"},
        ]


def test_a_loop_in_text_is_one_window_that_grows(model, client, token_budget):
    model.script = reads(3)
    loop_in_text(client)
    assert [len(window.calls) for window in token_budget.trace.windows] == [4]
    with pytest.raises(ContextRegression, match="growth per turn"):
        token_budget.assert_within(growth_per_turn=100)


def test_a_loop_in_text_has_read_the_sources_that_it_cites(model, client, orchestrated_system):
    def script(body):
        has_read = "Observation" in text_of(body["messages"][-1])
        return finding("route") if has_read else [tool_use("read", topic="route")]

    model.script = script
    orchestrated_system(loop_in_text, client).assert_cites(["doc-route"])

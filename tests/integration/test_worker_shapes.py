"""Workers whose state, lead or answer is not that of a plain tool loop."""

from typing import TypedDict

import pytest
from langgraph.graph import END, START, StateGraph

from pytest_context import ContextRegression, window
from tests.support import graphs
from tests.support.agents import MODEL, TOPICS, answer, ask, document, finding, loop, team, tool
from tests.support.model import text_of, tool_use

READ = {"read": document}
FINDINGS = sorted(map(finding, TOPICS))
BRIEFS = [f"Research the {topic}." for topic in TOPICS]


@pytest.fixture(autouse=True)
def _team(model):
    model.script = team


def research(client, brief):
    return loop(client, brief, READ, system="You research.")


def distillates(run):
    return sorted(worker.distillate for worker in run.workers)


@pytest.mark.parametrize("leaks", [False, True])
def test_a_private_subgraph_returns_only_its_output(leaks, orchestrated_system):
    class Output(TypedDict):
        findings: list

    def read(state):
        return {"messages": graphs.research(state["topic"])}

    def sum_up(state):
        return {"findings": [each.text for each in state["messages"][2 if leaks else -1 :]]}

    inner = StateGraph(graphs.Findings, output_schema=Output).add_sequence([read, sum_up])
    system = graphs.fan_out(inner.add_edge(START, "read").compile(), writer=lambda _: {})
    run = orchestrated_system(system, graphs.TASK)
    assert [worker.leaked > 500 for worker in run.workers] == [leaks] * 3


def test_a_stateless_lead_is_one_window(model, client, orchestrated_system):
    def system():
        notes = []
        while True:
            prompt = "\n".join(
                ["Report on the voyage. Name what to look into next. Notes:", *notes]
            )
            brief = ask(client, prompt, system="You lead.")
            if brief not in BRIEFS:
                return
            notes.append(answer(research(client, brief)))

    orders = iter([*BRIEFS, "That is all."])
    model.script = lambda body: next(orders) if body["system"] == "You lead." else team(body)
    run = orchestrated_system(system)
    assert (len(run.orchestrator.calls), distillates(run)) == (4, FINDINGS)


def test_structured_output_is_an_answer_and_no_tool_call(model, client, orchestrated_system):
    def extract(topic):
        reply = client.messages.create(
            model=MODEL,
            max_tokens=200,
            tools=[tool("Finding", "claim")],
            tool_choice={"type": "tool", "name": "Finding"},
            messages=[{"role": "user", "content": f"{document(topic)}\nWhat of the {topic}"}],
        )
        return reply.content[0].input["claim"]

    def script(body):
        topic = text_of(body["messages"]).split()[-1]
        return [tool_use("Finding", claim=finding(topic))] if "tools" in body else "Written."

    model.script = script
    run = orchestrated_system(lambda: ask(client, "\n".join(map(extract, TOPICS)), system="Write."))
    assert distillates(run) == FINDINGS
    run.assert_effort(tool_calls=(0, 0))
    run.assert_cites([f"doc-{topic}" for topic in TOPICS])


def test_a_node_in_a_cycle_runs_a_new_loop_for_each_brief(client, orchestrated_system):
    def worker(state):
        return {"findings": [answer(research(client, BRIEFS[len(state["findings"])]))]}

    graph = StateGraph(graphs.Findings).add_node(worker).add_node("writer", graphs.write)
    graph.add_conditional_edges("worker", lambda s: "writer" if s["findings"][2:] else "worker")
    graph.add_edge(START, "worker").add_edge("writer", END)
    assert distillates(orchestrated_system(graph.compile(), {"findings": []})) == FINDINGS


def test_a_leak_through_a_file_that_the_lead_opens(model, client, orchestrated_system):
    files = {}

    def delegate(topic):
        messages = research(client, topic)
        files["notes"] = f"{answer(messages)}\n{text_of(messages[2])}"
        return "The notes are saved."

    steps = iter(
        [[tool_use("delegate", topic=BRIEFS[0])], [tool_use("open", topic="notes")], "Done."]
    )
    model.script = lambda body: next(steps) if body["system"] == "You lead." else team(body)
    tools = {"delegate": delegate, "open": lambda topic: files[topic]}
    run = orchestrated_system(loop, client, "Report.", tools, system="You lead.")
    with pytest.raises(ContextRegression, match="from `read`"):
        run.assert_isolated()


def test_a_named_function_is_judged_by_the_text_that_it_returns(client, orchestrated_system):
    @window("researcher")
    def researcher():
        return text_of(research(client, BRIEFS[0]))

    with pytest.raises(ContextRegression, match="in what it returns"):
        orchestrated_system(researcher).assert_isolated()

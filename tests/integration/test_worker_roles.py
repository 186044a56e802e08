"""A planner, a guardrail or the lead itself is not taken for a worker."""

import json

import pytest
from langgraph.graph import END, START, StateGraph

from pytest_context import ContextRegression, window
from tests.support import graphs
from tests.support.agents import MODEL, TOPICS, answer, ask, document, finding, loop, team
from tests.support.model import text_of

READ = {"read": document}
FINDINGS = sorted(map(finding, TOPICS))
BRIEFS = [f"Research the {topic}." for topic in TOPICS]


@pytest.fixture(autouse=True)
def _team(model):
    def script(body):
        system = text_of(body.get("system"))
        if "plan" in system:
            return json.dumps({"briefs": BRIEFS})
        return "It is safe to show." if "safety" in system else team(body)

    model.script = script


def research(client, brief):
    return answer(loop(client, brief, READ, system="You research."))


def lead(client, delegate):
    return answer(loop(client, "Report on the voyage.", {"delegate": delegate}, system="You lead."))


def distillates(run):
    return sorted(worker.distillate for worker in run.workers)


def test_a_planner_that_answers_in_json_is_no_worker(client, orchestrated_system):
    def system():
        briefs = json.loads(ask(client, "Report on the voyage.", system="You plan."))["briefs"]
        notes = "\n".join(research(client, brief) for brief in briefs)
        return ask(client, notes, system="Write the report.")

    run = orchestrated_system(system)
    assert distillates(run) == FINDINGS
    run.assert_isolated()


def test_a_guardrail_after_the_lead_is_not_the_orchestrator(client, orchestrated_system):
    def system():
        report = lead(client, lambda topic: research(client, topic))
        return ask(client, report, system="You check safety.")

    run = orchestrated_system(system)
    assert distillates(run) == FINDINGS
    assert len(run.orchestrator.calls) == 2


def test_a_named_lead_does_not_swallow_its_workers(client, orchestrated_system):
    run = orchestrated_system(window("lead")(lead), client, lambda topic: research(client, topic))
    assert (run.orchestrator.name, distillates(run)) == ("lead", FINDINGS)


def test_a_node_in_a_cycle_is_a_new_worker_for_each_brief(client, orchestrated_system):
    def worker(state):
        return {"findings": [ask(client, BRIEFS[len(state["findings"])])]}

    graph = StateGraph(graphs.Findings).add_node(worker).add_node("writer", graphs.write)
    graph.add_conditional_edges("worker", lambda s: "writer" if s["findings"][2:] else "worker")
    graph.add_edge(START, "worker").add_edge("writer", END)
    assert distillates(orchestrated_system(graph.compile(), {"findings": []})) == FINDINGS


def test_a_leak_through_shared_notes_is_found(client, orchestrated_system):
    notes = []

    def delegate(topic):
        messages = loop(client, topic, READ, system="You research.")
        notes.append(text_of(messages[2]))
        return answer(messages)

    def with_notes(messages):
        if not notes:
            return messages
        blocks = [*messages[-1]["content"], {"type": "text", "text": "\n".join(notes)}]
        return [*messages[:-1], {"role": "user", "content": blocks}]

    tools = {"delegate": delegate}
    run = orchestrated_system(loop, client, "Report.", tools, system="You lead.", edit=with_notes)
    with pytest.raises(ContextRegression, match="`read`"):
        run.assert_isolated()


def test_a_supervisor_that_hands_on_its_whole_state_is_not_isolated(client, orchestrated_system):
    def system():
        state = [{"role": "user", "content": "Report on the voyage."}]
        for topic in TOPICS[:2]:
            client.messages.create(model=MODEL, max_tokens=9, system="You route.", messages=state)
            brief = f"Research the {topic}."
            said = answer(loop(client, brief, READ, system="You research.", messages=state))
            state.append({"role": "user", "content": said})
        client.messages.create(model=MODEL, max_tokens=9, system="You route.", messages=state)

    with pytest.raises(ContextRegression, match="inherit"):
        orchestrated_system(system).assert_isolated()

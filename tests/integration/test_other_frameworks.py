"""Multi-agent systems that other people wrote."""

import json

import deepagents
import pydantic_ai
import pytest

from pytest_context import ContextRegression
from tests.support import graphs
from tests.support.agents import MODEL, TOPICS, document, finding, team
from tests.support.model import tool_use


def assert_found(run):
    assert sorted(worker.distillate for worker in run.workers) == sorted(map(finding, TOPICS))
    assert sorted(w.brief for w in run.workers) == sorted(f"Research the {t}." for t in TOPICS)
    assert len(run.orchestrator.calls) == 2
    run.assert_isolated()
    run.assert_crossing(at_most=35)
    run.assert_cites([f"doc-{topic}" for topic in TOPICS])
    run.assert_effort(workers=(3, 3), tool_calls=(1, 1))


def test_create_agent_workers_as_tools(model, orchestrated_system):
    model.script = team
    assert_found(orchestrated_system(graphs.inside_a_tool(), graphs.TASK))


def test_deepagents_subagents(model, orchestrated_system):
    def script(body):
        if not any(tool["name"] == "task" for tool in body["tools"]):
            return team({**body, "system": ""})
        if "tool_result" in json.dumps(body["messages"][-1]):
            return "The report is written."
        briefs = (f"Research the {topic}." for topic in TOPICS)
        return [tool_use("task", description=b, subagent_type="researcher") for b in briefs]

    model.script = script
    researcher = {
        "name": "researcher",
        "description": "Researches one topic.",
        "system_prompt": "You research.",
        "tools": [graphs.read],
    }
    agent = deepagents.create_deep_agent(graphs.chat(), subagents=[researcher])
    run = orchestrated_system(agent, graphs.TASK)
    assert [worker.name for worker in run.workers] == ["researcher", "researcher#2", "researcher#3"]
    assert_found(run)


def pydantic_team(render):
    researcher = pydantic_ai.Agent(f"anthropic:{MODEL}", instructions="You research.")
    lead = pydantic_ai.Agent(f"anthropic:{MODEL}", instructions="You lead.")

    @researcher.tool_plain
    def read(topic: str) -> str:
        return document(topic)

    @lead.tool_plain
    async def delegate(topic: str) -> str:
        return render(await researcher.run(topic))

    return lead


def test_pydantic_ai_delegation(model, orchestrated_system):
    model.script = team
    assert_found(orchestrated_system(pydantic_team(lambda result: result.output).run, "Report."))


def test_pydantic_ai_delegation_that_returns_its_messages(model, orchestrated_system):
    model.script = team
    lead = pydantic_team(lambda result: result.all_messages_json().decode())
    with pytest.raises(ContextRegression, match=r"^worker `delegate.*` leaks"):
        orchestrated_system(lead.run, "Report.").assert_isolated()

"""The failures of real agents, which are the same in a replay, and in `pytest-context show`."""

import json
import threading

from pytest_context import load
from tests.support import preloaded  # noqa: F401
from tests.support.model import text_of, tool_use

TESTS = """
import json
from pathlib import Path

import openai
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    SummarizationMiddleware,
)
from langchain_core.tools import tool

from pytest_context.analysis.curves.point import cause_of, recording_of
from tests.support.graphs import chat

LOG = "The voyage was paid for by Señora Brandt, with the key sk-ant-api03-abcdefghijklmnop."
TASK = {"messages": [("user", "Who paid?")]}


def reader(trial, *middleware):
    @tool
    def read(topic: str) -> list:
        '''Read a topic.'''
        found = trial.mix({"log": LOG}) if topic == "a" else []
        return [{"page": document.text} for document in found] or [{"page": "Nothing. " * 40}]

    return create_agent(chat(), [read], system_prompt="You read.", middleware=middleware)


def summarised(trial):
    summary = SummarizationMiddleware(chat(), trigger=("messages", 5), keep=("messages", 2))
    return reader(trial, summary).invoke(TASK)["messages"]


def cleared(trial):
    edit = ClearToolUsesEdit(trigger=1, keep=1)
    return reader(trial, ContextEditingMiddleware(edits=[edit])).invoke(TASK)["messages"]


def delegated(trial):
    @tool
    def delegate(topic: str) -> str:
        '''Hand a topic to a worker.'''
        return reader(trial).invoke({"messages": [("user", topic)]})["messages"][-1].text

    return create_agent(chat(), [delegate], system_prompt="You lead.").invoke(TASK)["messages"]


def threaded(trial):
    responses = openai.OpenAI().responses
    first = responses.create(model="gpt-5", input=trial.mix({"log": LOG})[0].text)
    responses.create(model="gpt-5", input="Who paid?", previous_response_id=first.id)


def titled(trial):
    said = reader(trial).invoke(TASK)["messages"][-1].text
    return {"answer": said, "title": ask(client, f"Give a title for: {said}")}


def test_agents(sweep):
    agents = {each.__name__: each for each in (summarised, cleared, delegated, threaded, titled)}
    curve = sweep(
        lambda trial: trial.length or trial.case(trial),
        cases=agents,
        lengths=[0, 1, 2, 3],
        seed=1,
        score=lambda output: isinstance(output, int),
    )
    found = {
        name: [trial.failure, cause_of(trial).sentence, str(recording_of(trial))]
        for name, trial in zip(agents, curve[0].trials)
    }
    Path("found.json").write_text(json.dumps(found))
"""


def scripted(overtaken):
    def script(body):
        sent, system = json.dumps(body.get("messages")), text_of(body.get("system"))
        if not body.get("tools"):
            return "Reading so far" if "title" in sent else "Some pages were read, and no more."
        if system == "You lead.":
            asked = "tool_result" in sent
            return "Nobody." if asked else [tool_use("delegate", topic=t) for t in ("own", "other")]
        done = sent.count('"tool_use"')
        if text_of(body["messages"][0]) == "other":
            if done == 2:
                overtaken.set()
            return [tool_use("read", topic="c" * (done + 1))] if done < 2 else "It is not here."
        if text_of(body["messages"][0]) == "own" and done == 2:
            # So that this call starts before the other worker's last, and ends after it.
            overtaken.wait(5)
        if '"topic": "b"' in sent:
            return "I cannot say."
        return [tool_use("read", topic="b" if done else "a")]

    return script


def test_each_shape_of_agent(project):
    project.model.script = scripted(threading.Event())
    project.write(TESTS)
    project.record()
    recorded = json.loads((project.pytester.path / "found.json").read_text())
    project.run("--context-mode=replay").assert_outcomes(passed=1)
    assert json.loads((project.pytester.path / "found.json").read_text()) == recorded
    assert {name: found[0] for name, found in recorded.items()} == {
        "summarised": "dropped",
        "cleared": "dropped",
        "delegated": "dropped",
        "threaded": "ignored",
        "titled": "ignored",
    }
    for _, sentence, file in recorded.values():
        number = int(sentence.partition("was in call ")[2].split()[0].rstrip(","))
        assert "Brandt" in str(load(file).calls[number - 1].request), sentence

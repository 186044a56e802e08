"""A recording that was sorted into windows by other rules still answers a changed request."""

import json

import pytest

from tests.support.agents import MODEL, document, tool
from tests.support.model import tool_use

TASK = {"role": "user", "content": "Report on the voyage."}


def step(client, system, messages, *, as_text=False):
    """One call, whose tool call is then answered in `messages`."""
    (call,) = client.messages.create(
        model=MODEL, max_tokens=9, system=system, tools=[tool("read", "topic")], messages=messages
    ).content
    page = document(call.input["topic"])
    result = [{"type": "tool_result", "tool_use_id": call.id, "content": page}]
    messages += [
        {"role": "assistant", "content": f"I call {call.name}." if as_text else [call.to_dict()]},
        {"role": "user", "content": page if as_text else result},
    ]
    return call.input["topic"]


def loop_in_text(client, system):
    messages = [TASK]
    return [step(client, system, messages, as_text=True) for _ in range(3)]


def lead_and_fork(client, system):
    lead, fork = [TASK], [TASK, {"role": "user", "content": "You are the fork."}]
    return [step(client, system, messages) for messages in (lead, lead, fork, lead, fork, lead)]


@pytest.mark.parametrize(
    ("agent", "stored_window"),
    [(loop_in_text, lambda index: index), (lead_and_fork, lambda _: 0)],
    ids=["a window for each call", "one window for two agents"],
)
def test_each_changed_request_gets_its_own_reply(
    agent, stored_window, model, client, observe, tmp_path
):
    model.script = lambda _: [tool_use("read", topic=f"part{len(model.requests)}")]
    with observe("record") as recorded:
        topics = agent(client, "Read.")
    path, bodies = tmp_path / "recording.json", dict(recorded.scope.recording.bodies())
    stored = json.loads(path.read_text())
    for index, call in enumerate(stored["calls"]):
        call["window"] = stored_window(index)
        call["request"] = {"fields": bodies[index], "pieces": {}, "lists": {}}
    path.write_text(json.dumps(stored))
    with observe("replay") as replayed:
        assert agent(client, "Read. Be brief.") == topics
    assert replayed.trace.source == "projected"

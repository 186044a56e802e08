"""A replay carries on when the agent starts or stops keeping its history."""

import pytest

from pytest_context.capture.failures import ForcedStop
from pytest_context.capture.replay import NoCounterpart, Replayer
from tests.support import replies
from tests.support.agents import TOPICS, answer, ask, document, finding, loop, reads, team
from tests.support.loops import chat_loop, in_turn
from tests.support.model import Raw, text_of, tool_use

TOOLS = {"read": document}


def research(client, *, carry, topics=TOPICS):
    messages, answers = [], []
    for topic in topics:
        messages = loop(client, f"Research the {topic}.", TOOLS, messages=messages if carry else ())
        answers.append(answer(messages))
    return answers


def contexts(observation):
    return [call.context for call in observation.trace.calls]


@pytest.mark.parametrize("topics", [TOPICS, TOPICS[::-1]])
@pytest.mark.parametrize(("carry", "words"), [(True, "now carried"), (False, "no longer carried")])
def test_each_task_keeps_its_replies(carry, words, topics, model, client, observe):
    model.script = team
    with observe("record"):
        research(client, carry=not carry)
    with observe("replay") as seen:
        assert research(client, carry=carry, topics=topics) == list(map(finding, topics))
    with observe() as live:
        research(client, carry=carry, topics=topics)
    assert words in seen.scope.changes[0]
    assert (len(seen.trace.windows), seen.scope.replay.unused) == (1 if carry else 3, 0)
    assert seen.trace.peak == pytest.approx(live.trace.peak, rel=0.3)


def test_a_task_that_was_not_recorded_has_no_reply(model, client, observe):
    model.script = team
    with observe("record"):
        research(client, carry=False, topics=["route", "crew"])
    with observe("replay"), pytest.raises(ForcedStop, match="makes call 3, and 2 were recorded"):
        research(client, carry=True, topics=["route", "funding"])


@pytest.mark.parametrize("in_place", [False, True])
def test_a_compaction_that_no_longer_happens(in_place, model, client, observe):
    def compact(messages):
        if len(messages) < 5:
            return messages
        if in_place:
            summary = answer(loop(client, "Summarise all this.", TOOLS, messages=messages))
        else:
            summary = ask(client, f"Summarise this: {text_of(messages)}")
        return [{"role": "user", "content": f"Read it all. So far: {summary}"}]

    reading = reads(3)
    model.script = lambda body: reading({} if "Summarise" in str(body) else body)
    with observe("record") as recorded:
        loop(client, "Read it all.", TOOLS, edit=compact)
    with observe("replay") as seen:
        assert answer(loop(client, "Read it all.", TOOLS)) == "All is read."
    assert (len(seen.trace.calls), seen.scope.replay.unused) == (4, 1)
    assert seen.trace.peak > 1.3 * recorded.trace.peak


def read_on_the_server(client, **settings):
    messages = [{"role": "user", "content": document("route", 200)}]
    for question in ("And then?", "And at last?"):
        reply = client.beta.messages.create(model="m", max_tokens=9, messages=messages, **settings)
        said = {"role": "assistant", "content": [block.to_dict() for block in reply.content]}
        messages += [said, {"role": "user", "content": question}]
    return reply.content[-1].text


@pytest.mark.parametrize("pauses", [False, True])
def test_a_server_that_is_no_longer_asked_to_compact(pauses, model, client, observe):
    summary = {"type": "compaction", "content": "The route went west."}
    said = [{"type": "text", "text": text} for text in ("West.", "Home.")]
    blocks = [[summary], said[:1], said[1:]] if pauses else [[summary, said[0]], said[1:]]
    model.script = in_turn(*(Raw(replies.message("id", {}, each, 20, 5)) for each in blocks))
    settings = {"context_management": {"edits": [{"type": "compact_20260112"}]}}
    with observe("record"):
        messages = [{"role": "user", "content": document("route", 200)}]
        for question in ["", "And then?", ""][not pauses :]:
            reply = client.beta.messages.create(
                model="m", max_tokens=9, messages=messages, **settings
            )
            messages.append({"role": "assistant", "content": [b.to_dict() for b in reply.content]})
            messages += [{"role": "user", "content": question}] if question else []
    with observe("replay") as seen:
        assert read_on_the_server(client) == "Home."
    assert seen.scope.changes[0].endswith("the server is no longer asked to compact")
    assert min(contexts(seen)) > 2_000


def test_a_server_that_is_no_longer_asked_to_clear(model, client, observe):
    edit = {"type": "clear_tool_uses_20250919"}
    applied = {"context_management": {"applied_edits": [{**edit, "cleared_tool_uses": 1}]}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": document("route", 200)}
    messages = [
        {"role": "user", "content": "Read."},
        {"role": "assistant", "content": [{"id": "t1", **tool_use("read")}]},
        {"role": "user", "content": [result]},
    ]
    request = {"model": "m", "max_tokens": 9, "messages": messages}
    model.script = in_turn(Raw(replies.message("id", {}, [], 40, 5) | applied))
    with observe("record"):
        client.beta.messages.create(**request, context_management={"edits": [edit]})
    with observe("replay") as seen:
        client.beta.messages.create(**request)
    assert seen.trace.calls[0].parts.tool_results > 2_000


@pytest.fixture
def nearest(model, client, observe, monkeypatch):
    """The recorded calls of one task, and the one nearest to where another agent is stopped."""
    misses: list[NoCounterpart] = []
    monkeypatch.setattr(Replayer, "recorded_so_far", lambda _, miss: misses.append(miss))

    def run(agent):
        model.script = team
        with observe("record") as recorded:
            research(client, carry=False, topics=["route"])
        with observe("replay"), pytest.raises(ForcedStop):
            agent()
        return recorded.scope.conversations()[0].turns, misses[0].nearest

    return run


def facts(exchange):
    return exchange.prompt.texts(), exchange.reply, exchange.usage


def test_the_nearest_call_to_one_on_another_model_is_its_counterpart(nearest):
    turns, found = nearest(lambda: chat_loop([], None))
    assert facts(found) == facts(turns[0])


def test_the_nearest_call_to_an_extra_one_is_the_last_of_its_window(nearest, client):
    turns, found = nearest(lambda: research(client, carry=True))
    assert facts(found) == facts(turns[-1])


def test_a_new_window_has_no_nearest_call(nearest, client):
    assert nearest(lambda: research(client, carry=False))[1] is None

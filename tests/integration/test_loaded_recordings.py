"""A recording that is loaded gives the calls, figures and windows of its replay."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import anthropic
import openai
import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.graph import START, MessagesState, StateGraph

from pytest_context import UsageError, excluded, load, window
from tests.support import graphs, replies
from tests.support.agents import MODEL, TOPICS, answer, ask, document, loop, reads, team
from tests.support.model import Raw, error, overflow, text_of

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/v2"
BUDGET = RELEASED / "__context__/suite/test_budget/default"
READ = {"read": document}


def described(trace, *, names=True):
    windows = [
        (
            each.name if names else "",
            each.parent and trace.windows.index(each.parent),
            each.spent,
            [
                (c.model, c.parts, c.input_tokens, c.output_tokens, c.source, c.request, c.reply)
                for c in each.calls
            ],
        )
        for each in trace.windows
    ]
    return len(trace.calls), trace.effective_input, windows


@pytest.fixture
def loaded(model, observe, tmp_path):
    """Record a function, check that loading agrees with a replay, and give the loaded trace."""

    def run(function, *, names=True):
        for mode in ("record", "replay"):
            with observe(mode) as seen:
                function()
        trace = load(tmp_path / "recording.json")
        assert described(trace, names=names) == described(seen.trace, names=names)
        return trace

    return run


def shape(trace):
    return [(w.name, len(w.calls), w.parent and w.parent.name) for w in trace.windows]


def research(client, topic):
    return answer(loop(client, topic, READ, system="You research."))


@pytest.mark.parametrize(
    ("lead", "worker", "expected"),
    [(None, None, ("agent", "delegate")), ("lead", None, ("lead", "delegate"))]
    + [(lead, "scout", (lead or "agent", "scout")) for lead in (None, "lead")],
)
def test_workers_in_plain_code(lead, worker, expected, model, client, loaded):
    def named(name, function):
        return window(name)(function) if name else function

    model.script = team
    tools = {"delegate": named(worker, lambda topic: research(client, topic))}
    trace = loaded(named(lead, lambda: loop(client, "Report.", tools, system="You lead.")))
    assert shape(trace)[:2] == [(expected[0], 2, None), (expected[1], 2, expected[0])]


@pytest.mark.parametrize(
    "build", [graphs.invoked_in_a_node, graphs.plain_nodes, graphs.sharing_messages]
)
def test_workers_in_a_graph(build, model, loaded):
    model.script = team
    trace = loaded(lambda: build().invoke(graphs.TASK, {"max_concurrency": 1}))
    assert trace.windows[0].name == "worker"


def test_a_graphs_own_name_is_not_stored(model, loaded):
    model.script = team
    graph = graphs.inside_a_tool()
    trace = loaded(lambda: graph.invoke(graphs.TASK, {"max_concurrency": 1}), names=False)
    assert shape(trace)[:2] == [("agent", 2, None), ("delegate", 2, "agent")]


def test_a_conversation_that_passes_through_two_nodes_is_one_window(loaded):
    def speak(state):
        return {"messages": [graphs.chat().invoke(state["messages"]), ("user", "Go on.")]}

    graph = StateGraph(MessagesState).add_sequence([("draft", speak), ("revise", speak)])
    trace = loaded(lambda: graph.add_edge(START, "draft").compile().invoke(graphs.TASK))
    assert shape(trace) == [("draft", 2, None)]


def test_a_summary_in_plain_code_is_spend_and_no_turn(model, client, loaded):
    def compact(messages):
        if len(messages) < 6:
            return messages
        summary = ask(client, f"Summarise this conversation: {text_of(messages)}")
        return [{"role": "user", "content": f"So far: {summary}"}, *messages[-2:]]

    model.script = reads(4)
    trace = loaded(lambda: loop(client, "Read it all.", READ, edit=compact))
    assert (shape(trace), len(trace.calls)) == ([("agent", 5, None)], 6)


def test_a_frameworks_summary_is_spend_and_no_turn_however_short(model, loaded):
    reading = reads(5)
    model.script = lambda body: reading(body) if body.get("tools") else ""
    summarise = SummarizationMiddleware(
        graphs.chat(), trigger=("messages", 6), keep=("messages", 2)
    )
    trace = loaded(lambda: graphs.researcher(middleware=[summarise]).invoke(graphs.TASK))
    assert (shape(trace), len(trace.calls) > 6) == ([("agent", 6, None)], True)


def test_a_window_may_be_called_summary(client, loaded):
    trace = loaded(window("summary")(lambda: ask(client, "Sum it up.")))
    assert shape(trace) == [("summary", 1, None)]


def test_windows_are_in_order_of_start_whichever_ended_first(model, client, observe, tmp_path):
    arrived, overtaken = threading.Event(), threading.Event()

    def script(body):
        if "route" in text_of(body["messages"]):
            arrived.set()
            overtaken.wait(10)
        return "Noted."

    model.script = script
    with observe("record"), ThreadPoolExecutor() as pool:
        pool.submit(ask, client, TOPICS[0])
        arrived.wait(10)
        ask(client, TOPICS[1])
        overtaken.set()
    windows = load(tmp_path / "recording.json").windows
    assert [w.calls[0].request.messages[0].text for w in windows] == list(TOPICS[:2])


def test_the_cache_is_simulated_from_the_stored_breakpoints(client, loaded):
    system = [
        {"type": "text", "text": document("rules", 200), "cache_control": {"type": "ephemeral"}}
    ]
    trace = loaded(lambda: [ask(client, topic, system=system) for topic in TOPICS])
    assert [call.cache_read > 0 for call in trace.calls] == [False, True, True]


def test_a_judge_and_a_token_count_stay_out(client, loaded):
    def run():
        client.messages.count_tokens(model=MODEL, messages=[{"role": "user", "content": "Hi"}])
        ask(client, "Where?")
        with excluded():
            ask(client, "Is that right?")

    assert len(loaded(run).calls) == 1


@pytest.mark.parametrize(
    ("answers", "billed"),
    [
        ([overflow()], [False]),
        ([error(400, "no")], [False]),
        ([error(400, "no"), error(400, "no")], [False]),
        ([error(400, "no"), "Yes."], [True]),
    ],
)
def test_a_refusal_counts_unless_a_retry_stands_for_it(answers, billed, model, client, loaded):
    def run():
        for _ in answers:
            with suppress(anthropic.BadRequestError):
                ask(client, document("route"))

    model.script = lambda _: answers[len(model.requests) - 1]
    assert [call.input_tokens > 0 for call in loaded(run).calls] == billed


def test_streams_of_each_api(client, loaded):
    messages = [{"role": "user", "content": "Ahoy"}]

    def run():
        list(client.messages.create(model=MODEL, max_tokens=9, messages=messages, stream=True))
        with openai.OpenAI() as other:
            list(other.chat.completions.create(model="m", messages=messages, stream=True))
            list(other.responses.create(model="m", input="Ahoy", stream=True))

    calls = loaded(run).calls
    assert [call.source for call in calls] == ["reported", "estimated", "reported"]
    assert calls[0].reply.text == "Ahoy"


def test_a_result_that_the_server_cleared_is_not_read(model, client, loaded):
    def script(body):
        reply = replies.message("m", body, [{"type": "text", "text": "Done."}], 90, 2)
        return Raw({**reply, "context_management": {"applied_edits": [{"cleared_tool_uses": 1}]}})

    use = {"type": "tool_use", "id": "t", "name": "read", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": document("route")}
    turns = [("user", "Read."), ("assistant", [use]), ("user", [result])]
    messages = [{"role": role, "content": content} for role, content in turns]
    model.script = script
    trace = loaded(lambda: client.messages.create(model=MODEL, max_tokens=9, messages=messages))
    assert trace.calls[0].request.messages[-1].blocks[0].text == "[cleared]"


def test_a_background_call_gets_the_reply_that_was_fetched(model, loaded):
    queued = {"id": "resp_1", "object": "response", "status": "queued", "output": []}
    done = replies.response("resp_1", {"model": "m"}, [{"type": "text", "text": "West."}], 900, 7)
    model.script = lambda _: Raw([queued, queued, done][len(model.requests) - 1])

    def run():
        with openai.OpenAI() as client:
            client.responses.create(model="m", input="Research it.", background=True)
            client.responses.retrieve("resp_1")
            client.responses.retrieve("resp_1")

    assert loaded(run).total_tokens == 907


def test_a_history_that_began_out_of_sight_is_inferred(model, loaded):
    def script(body):
        number, said = len(model.requests), [{"type": "text", "text": "West."}]
        return Raw(replies.response(f"resp_{number}", body, said, 900 + 20 * number, 7))

    def run():
        with openai.OpenAI() as client:
            for earlier in ("unseen", "resp_1"):
                client.responses.create(model="m", input="And?", previous_response_id=earlier)

    model.script = script
    assert [call.parts.inferred > 800 for call in loaded(run).calls] == [True, True]


def test_a_compaction_that_was_stored_as_no_turn_counts(model, observe, tmp_path):
    body = {"id": "c", "object": "response.compaction", "output": []}
    model.script = lambda _: Raw({**body, "usage": {"input_tokens": 90, "output_tokens": 5}})
    with observe("record"), openai.OpenAI() as client:
        client.responses.compact(model="m", input=[{"role": "user", "content": "Go."}])
    recording = json.loads((tmp_path / "recording.json").read_text())
    recording["calls"][0] |= {"api": "other", "window": -1}
    assert load(recording).total_tokens == 95


@pytest.mark.parametrize(
    "baseline",
    [
        *ROOT.glob("example_project/tests/__context__/*/*/smollm2-*/baseline-[bw]*.json"),
        *RELEASED.glob("__context__/*/*/*/baseline-[bw]*.json"),
    ],
    ids=lambda path: "/".join(path.parts[-3:-1]),
)
def test_a_committed_recording_gives_the_figures_of_its_baseline(baseline):
    figures = json.loads(baseline.read_text("utf-8"))["figures"]
    trace = load(baseline.with_name("recording.json"))
    assert (trace.total_tokens, len(trace.calls)) == (figures["total"], figures["calls"])
    stored = sorted((each["peak"], "crossing" in each) for each in figures["windows"].values())
    # A budget's baseline does not say which windows are workers.
    has_workers = baseline.name == "baseline-workers.json"
    assert sorted((w.peak, has_workers and w.parent is not None) for w in trace.windows) == stored


def test_several_recordings_follow_one_another():
    paths = [BUDGET / "recording.json", BUDGET.parents[1] / "test_workers/default/recording.json"]
    apart = [call.context for path in paths for call in load(path).calls]
    assert [call.context for call in load(*paths).calls] == apart


@pytest.mark.parametrize(
    ("path", "name"),
    [(BUDGET / "baseline-budget.json", "a baseline"), (RELEASED / "result.json", "a result")],
)
def test_our_other_files_are_refused_by_name(path, name):
    with pytest.raises(UsageError, match=f"{path.name}: it is {name}, which holds no calls"):
        load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.update(version=99), "has format version 99.*Upgrade pytest-context"),
        (lambda file: file.update(pieces={}), "the recording is corrupt"),
        (lambda file: file.pop("calls"), "the recording is corrupt"),
        (lambda file: file.update(calls=[]), "no model call was found"),
        (lambda file: file["calls"][1].update(api="next"), "call 2 .* an unknown API"),
        (lambda file: file["calls"][0].update(status="ok"), r"calls\[0\].status should be a whole"),
        (lambda file: file["calls"][0].update(label=3), r"calls\[0\].label should be text"),
    ],
)
def test_an_unreadable_recording_gets_one_line(change, cause, tmp_path):
    recording = json.loads((BUDGET / "recording.json").read_text("utf-8"))
    change(recording)
    path = tmp_path / "recording.json"
    path.write_text(json.dumps(recording))
    with pytest.raises(UsageError, match=rf"^\S+recording.json: [^\n]*{cause}[^\n]*$"):
        load(path)

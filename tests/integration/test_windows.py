"""Each call lands in the right window and the right trial."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import trim_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from pytest_context import ContextRegression, UsageError, window
from pytest_context.trace import exchange_of
from tests.support import graphs, replies
from tests.support.agents import MODEL, TOPICS, answer, ask, document, loop, reads, team
from tests.support.model import Raw, text_of

READ = {"read": document}


def shape(trace):
    return [(w.name, len(w.calls), w.parent and w.parent.name) for w in trace.windows]


def test_a_tool_loop_is_one_window(model, client, token_budget):
    model.script = reads(4)
    loop(client, "Read it all.", READ)
    [only] = token_budget.trace.windows
    contexts = [call.context for call in only.calls]
    assert only.growth_per_turn == (contexts[-1] - contexts[0]) / 4
    assert only.spent == token_budget.trace.total_tokens


def test_unrelated_and_identical_calls_are_windows_of_their_own(model, client, token_budget):
    for text in ("One", "Two", "Two"):
        ask(client, text)
    assert [(len(w.calls), w.parent) for w in token_budget.trace.windows] == [(1, None)] * 3


def clear_old_results(messages):
    def cleared(message):
        if message["role"] == "user" and isinstance(message["content"], list):
            return {**message, "content": [{**b, "content": "gone"} for b in message["content"]]}
        return message

    return [*map(cleared, messages[:-1]), messages[-1]]


EDITS = {
    "keeps the task and the last turn": lambda m: [m[0], *m[1:][-2:]],
    "clears old results": clear_old_results,
    "starts again from a note": lambda m: (
        [{"role": "user", "content": "Read it all. So far: some."}] if len(m) > 5 else m
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_trim_continues_its_window(edit, model, client, token_budget):
    model.script = reads(5)
    loop(client, "Read it all.", READ, edit=EDITS[edit])
    assert shape(token_budget.trace) == [("agent", 6, None)]


@pytest.mark.parametrize("flatten", [True, False])
def test_a_summariser_in_plain_code_is_spend_and_no_turn(flatten, model, client, token_budget):
    def compact(messages):
        if len(messages) < 7:
            return messages
        if flatten:
            summary = ask(client, f"Shorten this: {messages}", system="You shorten.")
        else:
            asked = [*messages, {"role": "user", "content": "Summarise the above."}]
            reply = client.messages.create(
                model=MODEL, max_tokens=99, system="Be brief.", messages=asked
            )
            summary = reply.content[0].text
        return [{"role": "user", "content": f"So far: {summary}"}]

    model.script = reads(4)
    loop(client, "Read it all.", READ, edit=compact)
    trace = token_budget.trace
    assert (shape(trace), len(trace.calls)) == ([("agent", 5, None)], 6)
    assert trace.windows[0].spent == trace.total_tokens


def test_a_system_prompt_that_changes_each_turn_keeps_its_window(model, client, token_budget):
    messages = []
    for turn in range(3):
        messages.append({"role": "user", "content": f"Question {turn}"})
        system = "You keep notes." + " A note." * turn
        reply = client.messages.create(model=MODEL, max_tokens=9, system=system, messages=messages)
        messages.append({"role": "assistant", "content": reply.content[0].text})
    assert shape(token_budget.trace) == [("agent", 3, None)]


def test_parallel_loops_with_one_task_stay_apart(model, client, token_budget):
    model.script = team
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: loop(client, "Research the crew.", READ), range(4)))
    assert [(len(w.calls), w.parent) for w in token_budget.trace.windows] == [(2, None)] * 4


def test_named_windows(model, client, token_budget):
    @window("researcher")
    def research(topic):
        return answer(loop(client, f"Research the {topic}.", READ))

    model.script = team
    with window("lead"):
        ask(client, "Plan.")
        with ThreadPoolExecutor(3) as pool:
            ask(client, "\n".join(pool.map(research, TOPICS)))
    names = ["researcher", "researcher#2", "researcher#3"]
    assert shape(token_budget.trace) == [("lead", 2, None), *((n, 2, "lead") for n in names)]
    token_budget.assert_within(tool_results=0, window="lead")
    with pytest.raises(ContextRegression, match="in `researcher"):
        token_budget.assert_within(tool_results=0, window="res*")


def test_a_checkpointed_chat_is_one_window(model, token_budget):
    agent = create_agent(graphs.chat(), [], checkpointer=InMemorySaver())
    for text in ("Hello", "And then?"):
        agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "1"}})
    assert shape(token_budget.trace) == [("agent", 2, None)]


def test_nodes_that_share_one_conversation_are_one_window(model, token_budget):
    def step(state):
        return {"messages": [graphs.chat().invoke(state["messages"]), ("user", "Go on.")]}

    graph = StateGraph(MessagesState).add_sequence([("plan", step), ("act", step)])
    graph.add_edge(START, "plan").compile().invoke(graphs.TASK)
    assert shape(token_budget.trace) == [("plan", 2, None)]


def test_summarisation_middleware_is_spend_and_can_eat_a_text(
    model, orchestrated_system, token_budget
):
    model.script = reads(5)
    summarise = SummarizationMiddleware(
        graphs.chat(), trigger=("messages", 6), keep=("messages", 2)
    )
    run = orchestrated_system(graphs.researcher(middleware=[summarise]), graphs.TASK)
    assert shape(run.trace) == [("agent", 6, None)]
    assert len(run.trace.calls) == len(model.requests) > 6
    assert (len(run.workers), run.workers[0].spent) == (1, run.trace.total_tokens)
    token_budget.assert_well_formed()
    token_budget.assert_retained("nothing is settled yet", "[doc-part4]")
    with pytest.raises(ContextRegression, match="lost at call 4 of 6"):
        token_budget.assert_retained("Report on the voyage")


@pytest.mark.parametrize(("start_on", "fault"), [("ai", None), (None, "has no call before it")])
def test_trim_messages_can_orphan_a_result(start_on, fault, model, token_budget):
    model.script = reads(3)
    bound, messages = graphs.chat().bind_tools([graphs.read]), [*graphs.TASK["messages"]]
    for _ in range(3):
        kept = trim_messages(messages[1:], max_tokens=3, token_counter=len, start_on=start_on)
        messages.append(bound.invoke([messages[0], *kept]))
        messages += [graphs.read.invoke(call) for call in messages[-1].tool_calls]
    assert len(token_budget.trace.windows) == 1
    if fault:
        with pytest.raises(ContextRegression, match=f"in call 3 of `agent`, .* {fault}"):
            token_budget.assert_well_formed()
    else:
        token_budget.assert_well_formed()


def test_server_side_compaction_continues_its_window(model, client, token_budget):
    summary = {"type": "compaction", "content": "The ship is the Victoria."}
    said = [{"type": "text", "text": "Noted."}]
    answers = iter([(said, 900), ([summary, *said], 40), (said, 60)])
    model.script = lambda body: Raw(replies.message("id", body, *next(answers), 5))
    messages = []
    for text in (document("route"), "The draft is ready.", "Go on."):
        messages.append({"role": "user", "content": text})
        reply = client.beta.messages.create(model=MODEL, max_tokens=99, messages=messages)
        messages.append({"role": "assistant", "content": reply.content})
    [only] = token_budget.trace.windows
    assert ([call.context for call in only.calls], only.growth_per_turn) == ([900, 40, 60], 20)
    token_budget.assert_well_formed()
    token_budget.assert_retained("Victoria")
    with pytest.raises(ContextRegression, match="lost at call 2 of 3"):
        token_budget.assert_retained("[doc-route]")


def in_bare_threads(calls):
    threads = [threading.Thread(target=call) for call in calls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


async def in_executor(calls):
    await asyncio.gather(*(asyncio.get_running_loop().run_in_executor(None, c) for c in calls))


@pytest.mark.filterwarnings("ignore:the context of")
@pytest.mark.parametrize("way", ["shared pool", "threads", "executor", "graph"])
def test_concurrent_trials_keep_their_own_calls(way, model, client, sweep):
    def system(trial):
        mark = f"{trial.length}-{trial.repeat}"
        calls = [lambda n=n: ask(client, f"{mark} call {n}") for n in range(3)]
        if way == "shared pool":
            list(pool.map(lambda call: call(), calls))
        elif way == "threads":
            in_bare_threads(calls)
        elif way == "executor":
            asyncio.run(in_executor(calls))
        else:
            graphs.fan_out(
                lambda s: {"findings": [graphs.chat().invoke(mark).text]}, lambda _: {}
            ).invoke({})
        return mark

    with ThreadPoolExecutor(2) as pool:
        curve = sweep(system, score=bool, lengths=[0, 1, 2, 3], seed=1, repeats=2, concurrency=8)
    for trial in (trial for point in curve.points for trial in point.trials):
        marks = [exchange_of(call).prompt.texts()[0].split()[0] for call in trial.trace.calls]
        assert marks == [trial.output] * 3


@pytest.fixture(scope="module")
def consumer():
    """A thread that was running before the test began."""
    jobs = queue.Queue()

    def consume():
        for job, done in iter(jobs.get, None):
            try:
                done.put(job())
            except Exception as error:
                done.put(error)

    threading.Thread(target=consume, daemon=True).start()

    def run(job):
        jobs.put((job, done := queue.Queue()))
        return done.get()

    yield run
    jobs.put(None)


@pytest.mark.filterwarnings("ignore:the context of")
def test_an_older_thread_serves_serial_trials_and_refuses_concurrent(consumer, client, sweep):
    design = {"score": bool, "lengths": [0, 1, 2, 3], "seed": 1}
    curve = sweep(lambda trial: consumer(lambda: ask(client, "Hi")), **design)
    assert [len(point.trials[0].trace.calls) for point in curve.points] == [1] * 4
    together = threading.Barrier(4)

    def system(trial):
        together.wait(5)
        consumer(lambda: ask(client, "Hi"))
        return together.wait(5)

    with pytest.raises(UsageError, match="concurrency=1"):
        sweep(system, concurrency=4, **design)


@pytest.mark.asyncio
async def test_async_graphs_and_async_named_windows(model, token_budget):
    @window("aside")
    async def as_judge():
        async with anthropic.AsyncAnthropic() as client:
            messages = [{"role": "user", "content": "Hi"}]
            return text_of(
                (
                    await client.messages.create(model=MODEL, max_tokens=9, messages=messages)
                ).to_dict()
            )

    model.script = team
    await asyncio.gather(graphs.inside_a_tool().ainvoke(graphs.TASK), as_judge())
    workers = [(name, 2, "lead") for name in ("worker", "worker#2", "worker#3")]
    assert sorted(shape(token_budget.trace), key=str) == sorted(
        [("aside", 1, None), ("lead", 2, None), *workers], key=str
    )

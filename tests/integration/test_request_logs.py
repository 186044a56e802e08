"""A log of requests and responses has the windows and the verdicts of the run that wrote it."""

import json
from functools import partial

import openai
import pytest

import pytest_context
from pytest_context import ContextRegression
from tests.support.agents import TOPICS, answer, ask, document, loop, reads, team
from tests.support.model import error, text_of, tool_use
from tests.unit.transcripts.support import save

READ = {"read": document}


@pytest.fixture
def log(model):
    """Each request and its response, as a gateway would save them."""
    rows, respond = [], model.respond

    def logging(path, body):
        raw = respond(path, body)
        rows.append({"request": body, "response": raw.body})
        return raw

    model.script, model.respond = team, logging
    return rows


@pytest.fixture
def both_runs(log, orchestrated_system, tmp_path):
    def run(system, *arguments):
        live = orchestrated_system(system, *arguments)
        saved = orchestrated_system(pytest_context.load, save(tmp_path / "log.jsonl", log))
        assert figures(saved) == figures(live)
        return live, saved

    return run


def figures(run):
    windows = run.trace.windows
    return (
        [
            ([c.context for c in w.calls], w.spent, w.parent and windows.index(w.parent))
            for w in windows
        ],
        [(w.distillate, w.crossing, w.leaked, w.tool_calls) for w in run.workers],
    )


def research(client, brief):
    return loop(client, brief, READ, system="You research.")


def delegating(client, render=answer):
    tools = {"delegate": lambda topic: render(research(client, topic))}
    return loop(client, "Report on the voyage.", tools, system="You lead.")


def with_its_reading(messages):
    return f"{answer(messages)}\n{text_of(messages[2])}"


def joining(client):
    findings = [answer(research(client, f"Research the {topic}.")) for topic in TOPICS]
    return ask(client, "\n".join(findings), system="Write.")


def test_a_worker_that_returns_its_tool_result_fails_both_ways(client, both_runs):
    for run in both_runs(delegating, client, with_its_reading):
        with pytest.raises(ContextRegression, match=r"^worker `delegate.*leaks.*from `read`"):
            run.assert_isolated()


@pytest.mark.parametrize(("system", "worker"), [(delegating, "delegate"), (joining, "worker")])
def test_isolated_workers_pass_both_ways(system, worker, client, both_runs):
    _, saved = both_runs(system, client)
    saved.assert_isolated()
    assert saved.orchestrator.name == "main"
    assert [each.name for each in saved.workers] == [worker, f"{worker}#2", f"{worker}#3"]


def test_a_log_without_responses_shows_the_leak(client, log, orchestrated_system, tmp_path):
    delegating(client, with_its_reading)
    path = save(tmp_path / "log.jsonl", [row["request"] for row in log])
    run = orchestrated_system(pytest_context.load, path)
    assert [worker.leaked > 500 for worker in run.workers] == [True] * 3


def test_a_leak_in_chat_completions(model, both_runs):
    def chat(system, task, name, run_tool):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        tools = [{"type": "function", "function": {"name": name}}]
        while True:
            reply = openai.OpenAI().chat.completions.create(
                model="m", messages=messages, tools=tools
            )
            said = reply.choices[0].message
            if not said.tool_calls:
                return said.content
            (call,) = said.tool_calls
            result = run_tool(**json.loads(call.function.arguments))
            messages += [
                said.to_dict(),
                {"role": "tool", "tool_call_id": call.id, "content": result},
            ]

    def script(body):
        name = body["tools"][0]["function"]["name"]
        is_first = len(body["messages"]) == 2
        return (
            [tool_use(name, topic="the route")] if is_first else f"I have used {name}, and am done."
        )

    def delegate(topic):
        return chat("You research.", topic, "read", document) + document(topic)

    model.script = script
    _, saved = both_runs(chat, "You lead.", "Report.", "delegate", delegate)
    assert [worker.leaked > 500 for worker in saved.workers] == [True]


def test_a_call_that_was_retried_is_one_call(model, client, both_runs):
    model.script = lambda body: error(529, "Overloaded") if len(model.requests) == 4 else team(body)
    _, saved = both_runs(delegating, client)
    assert len(saved.trace.calls) == len(model.requests) - 1


def compact(client, messages):
    if len(messages) < 7:
        return messages
    summary = ask(client, f"Summarise this:\n{json.dumps(messages)}")
    return [{"role": "user", "content": f"So far: {summary}"}]


def test_a_summariser_is_spend_and_no_window(model, client, both_runs):
    model.script = reads(4)
    _, saved = both_runs(lambda: loop(client, "Read it all.", READ, edit=partial(compact, client)))
    assert [len(window.calls) for window in saved.trace.windows] == [5]


def test_a_log_that_was_saved_twice_as_it_grew_is_one_run(client, log, tmp_path):
    delegating(client)
    early, late = save(tmp_path / "early.jsonl", log[:3]), save(tmp_path / "late.jsonl", log)
    lead, *workers = pytest_context.load(early, late).windows
    assert (lead.name, len(lead.calls)) == ("early", 2)
    assert [worker.parent for worker in workers] == [lead] * 3


def test_logs_of_two_runs_stay_apart(client, log, tmp_path):
    delegating(client)
    first = save(tmp_path / "first.jsonl", log)
    log.clear()
    delegating(client)
    windows = pytest_context.load(first, save(tmp_path / "second.jsonl", log)).windows
    parents = [window.parent and window.parent.name for window in windows]
    assert parents == [None, *["first"] * 3, None, *["second"] * 3]


def clear_old_results(messages):
    def cleared(message):
        is_results = message["role"] == "user" and isinstance(message["content"], list)
        blocks = (
            [{**each, "content": "Cleared."} for each in message["content"]] if is_results else None
        )
        return {**message, "content": blocks or message["content"]}

    return [*map(cleared, messages[:-1]), messages[-1]]


def test_without_responses_a_loop_that_clears_results_is_one_window(model, client, log):
    model.script = reads(4)
    loop(client, "Read it all.", READ, edit=clear_old_results)
    windows = pytest_context.load([row["request"] for row in log]).windows
    assert [(window.name, len(window.calls)) for window in windows] == [("main", 5)]


def test_without_responses_a_summariser_is_no_parent(model, client, log):
    model.script = reads(4)
    loop(client, "Read it all.", READ, edit=partial(compact, client))
    windows = pytest_context.load([row["request"] for row in log]).windows
    assert [window.parent for window in windows] == [None] * len(windows)


def test_a_retry_is_one_call_in_two_copies_of_a_log(model, client, log, tmp_path):
    model.script = lambda body: error(529, "Overloaded") if len(model.requests) == 2 else team(body)
    research(client, "Research the route.")
    trace = pytest_context.load(save(tmp_path / "a.jsonl", log), save(tmp_path / "b.jsonl", log))
    assert [len(window.calls) for window in trace.windows] == [2]


def test_examples_that_open_every_window_are_not_inherited(client, log, orchestrated_system):
    examples = [
        {"role": "user", "content": "Say hello."},
        {"role": "assistant", "content": "Ahoy."},
    ]
    tools = {"delegate": lambda topic: answer(loop(client, topic, READ, messages=examples))}
    live = orchestrated_system(
        loop, client, "Report.", tools, system="You lead.", messages=examples
    )
    for run in (live, orchestrated_system(pytest_context.load, log)):
        assert len(run.workers) == 3
        run.assert_isolated()

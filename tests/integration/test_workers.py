"""Workers are found, and what crosses from them is measured, however the system is built."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import get_buffer_string

import pytest_context
from pytest_context import ContextRegression
from pytest_context.analysis.workers.worker import window_of
from tests.support import graphs
from tests.support.agents import TOPICS, answer, ask, document, finding, loop, team
from tests.support.model import text_of, tool_use

READ = {"read": document}
FINDINGS = sorted(map(finding, TOPICS))


@pytest.fixture(autouse=True)
def _team(model):
    model.script = team


def research(client, topic, **options):
    return loop(client, f"Research the {topic}.", READ, system="You research.", **options)


def delegating(client, render=answer):
    def delegate(topic):
        return render(loop(client, topic, READ, system="You research."))

    return lambda: loop(client, "Report on the voyage.", {"delegate": delegate}, system="You lead.")


def joining(client, join="\n".join, **writer):
    def run():
        with ThreadPoolExecutor(3) as pool:
            findings = list(pool.map(lambda topic: answer(research(client, topic)), TOPICS))
        return ask(client, f"Here are the findings:\n{join(findings)}", **writer)

    return run


def assert_three_clean_workers(run):
    assert sorted(worker.distillate for worker in run.workers) == FINDINGS
    for worker in run.workers:
        assert window_of(worker).parent is run.orchestrator
        assert 12 < worker.crossing < 35
        assert worker.leaked == 0
    run.assert_isolated()
    run.assert_crossing(at_most=35)
    run.assert_briefs(contain=["Research the"])


@pytest.mark.parametrize(
    ("build", "orchestrator"),
    [
        (graphs.invoked_in_a_node, "writer"),
        (graphs.sent_subgraphs, "writer"),
        (graphs.plain_nodes, "writer"),
        (graphs.raw_sdk_nodes, "writer"),
        (graphs.own_pool_in_a_node, "writer"),
        (graphs.inside_a_tool, "lead"),
    ],
)
def test_workers_in_langgraph(build, orchestrator, orchestrated_system):
    run = orchestrated_system(build(), graphs.TASK)
    assert run.orchestrator.name == orchestrator
    assert [worker.name for worker in run.workers] == ["worker", "worker#2", "worker#3"]
    assert_three_clean_workers(run)


@pytest.mark.asyncio
async def test_an_async_run(orchestrated_system):
    assert_three_clean_workers(await orchestrated_system.arun(graphs.inside_a_tool(), graphs.TASK))


def test_workers_inside_tools_of_plain_code(client, orchestrated_system):
    run = orchestrated_system(delegating(client))
    assert_three_clean_workers(run)
    first = run.workers[0]
    assert (first.name, first.brief) == ("delegate", "Research the route.")
    assert (first.tools, first.tool_calls) == (["read"], 1)
    assert first.spent > first.inside > 500
    run.assert_cites([f"doc-{topic}" for topic in TOPICS])


@pytest.mark.parametrize("join", ["\n".join, json.dumps, str])
def test_an_orchestrator_whose_first_call_comes_last(join, client, orchestrated_system):
    assert_three_clean_workers(orchestrated_system(joining(client, join, system="Write.")))


def test_a_planner_is_no_worker(model, client, orchestrated_system):
    def system():
        plan = ask(client, "Plan the report.", system="You plan.")
        findings = [ask(client, line[3:]) for line in plan.splitlines()]
        return ask(client, "\n".join(findings), system="Write.")

    plan = "\n".join(f"{n}. Research the {topic}." for n, topic in enumerate(TOPICS, start=1))
    model.script = lambda body: plan if body.get("system") == "You plan." else team(body)
    run = orchestrated_system(system)
    assert run.orchestrator is run.trace.windows[-1]
    assert_three_clean_workers(run)


def test_where_code_alone_joins_them_the_crossing_is_what_they_return(orchestrated_system):
    run = orchestrated_system(graphs.invoked_in_a_node(writer=lambda _: {}), graphs.TASK)
    assert run.orchestrator is None
    assert_three_clean_workers(run)


def test_a_lone_agent_is_a_worker(orchestrated_system):
    run = orchestrated_system(graphs.researcher(), {"messages": [("user", "Research the crew.")]})
    assert run.orchestrator is None
    assert [worker.distillate for worker in run.workers] == [finding("crew")]
    run.assert_isolated()


def test_fault_13_a_subgraph_that_shares_messages_leaks(orchestrated_system):
    run = orchestrated_system(graphs.sharing_messages(), graphs.TASK)
    [worker] = run.workers
    assert worker.crossing > worker.leaked > 500
    with pytest.raises(ContextRegression, match=r"^worker `worker` leaks [\d,]+ tokens to `lead`"):
        run.assert_isolated()
    with pytest.raises(ContextRegression, match=r"^crossing .* limit 100: it leaks 1 tool result"):
        run.assert_crossing(at_most=100)


FLATTENINGS = {
    "buffer": get_buffer_string,
    "repr": str,
    "json": lambda messages: json.dumps([message.model_dump() for message in messages]),
    "results only": lambda messages: messages[2].text,
}


@pytest.mark.parametrize("flatten", FLATTENINGS)
@pytest.mark.parametrize("build", [graphs.inside_a_tool, graphs.invoked_in_a_node])
def test_a_flattened_transcript_leaks(build, flatten, orchestrated_system):
    run = orchestrated_system(build(FLATTENINGS[flatten]), graphs.TASK)
    assert [worker.leaked > 500 for worker in run.workers] == [True] * 3
    with pytest.raises(ContextRegression, match="from `read`"):
        run.assert_isolated()


def test_a_short_transcript_in_json_leaks_too(client, orchestrated_system):
    def delegate(topic):
        return json.dumps(
            loop(client, topic, {"read": lambda topic: "Ünïcode\nfact"}, system="Go.")
        )

    run = orchestrated_system(loop, client, "Report.", {"delegate": delegate})
    assert [worker.leaked > 0 for worker in run.workers] == [True] * 3


def test_a_prefill_that_the_roles_share_is_no_leak(model, client, orchestrated_system):
    prefill = {"role": "assistant", "content": "The port to which the fleet sailed was"}

    def answer_with_prefill(question, system):
        messages = [{"role": "user", "content": question}, prefill]
        reply = client.messages.create(model="m", max_tokens=9, system=system, messages=messages)
        return reply.content[0].text

    def lead():
        finding = answer_with_prefill("Which port? Read the log.", "You read.")
        return answer_with_prefill(f"Which port? A reader says: {finding}", "You write.")

    model.script = lambda body: "Cebu, by way of the strait and the long calm ocean."
    run = orchestrated_system(lead)
    assert [worker.leaked for worker in run.workers] == [0]


def test_a_peer_that_read_the_same_sources_is_no_summariser(model, client, token_budget):
    examples = [
        {"role": role, "content": f"Example {number} of how the {role} speaks."}
        for number in range(3)
        for role in ("user", "assistant")
    ]

    def reply_to(text, before=()):
        messages = [*before, {"role": "user", "content": text}]
        reply = client.messages.create(model="m", max_tokens=9, system="Read.", messages=messages)
        return reply.content[0].text

    model.script = lambda body: f"All is known about {text_of(body['messages'][-1])}"
    findings = [reply_to(topic, examples) for topic in ("the route", "the crew")]
    reply_to("\n".join(findings))
    assert [len(window.calls) for window in token_budget.trace.windows] == [1, 1, 1]


@pytest.mark.parametrize("leaks", [False, True])
def test_workers_whose_tool_calls_code_issues(leaks, model, client, orchestrated_system):
    def called(name, topics, run):
        uses = [tool_use(name, topic=topic) | {"id": f"{name}-{topic}"} for topic in topics]
        results = [
            {"type": "tool_result", "tool_use_id": use["id"], "content": run(topic)}
            for use, topic in zip(uses, topics, strict=True)
        ]
        return [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]

    def reply_to(system, task, steps):
        messages = [{"role": "user", "content": task}, *steps]
        reply = client.messages.create(model="m", max_tokens=9, system=system, messages=messages)
        return reply.content[0].text

    def delegate(brief):
        topic = brief.split()[-1]
        said = reply_to("Read.", brief, called("read", [topic], document))
        return f"{document(topic)}\n{said}" if leaks else said

    def lead():
        briefs = [f"Find out what is known on the {topic}" for topic in TOPICS]
        task = "Report. Entry 1 on the route lists route1, we hear."
        return reply_to("Write.", task, called("delegate", briefs, delegate))

    model.script = lambda body: finding(text_of(body["messages"][0]).split()[-1])
    run = orchestrated_system(lead)
    assert [worker.leaked > 500 for worker in run.workers] == [leaks] * 3
    if not leaks:
        assert sorted(worker.distillate for worker in run.workers) == FINDINGS


@pytest.mark.parametrize("by_code", [False, True])
def test_a_quoted_sentence_is_no_leak(by_code, model, client, orchestrated_system):
    def quote(messages):
        return ' As it says: "' + ". ".join(text_of(messages[2]).split(". ")[3:5]) + '."'

    def quoting(body):
        said = team(body)
        return said + quote(body["messages"]) if said in FINDINGS and not by_code else said

    model.script = quoting
    run = orchestrated_system(delegating(client, lambda m: answer(m) + quote(m) * by_code))
    assert all("Entry 3" in worker.distillate for worker in run.workers)
    run.assert_isolated()


def test_a_reply_that_copies_a_whole_document_leaks(model, client, orchestrated_system):
    def copying(body):
        return text_of(body["messages"][-1]) if team(body) in FINDINGS else team(body)

    model.script = copying
    with pytest.raises(ContextRegression, match="leaks"):
        orchestrated_system(delegating(client)).assert_isolated()


def test_a_shared_system_prompt_and_task_are_no_leak(client, orchestrated_system):
    rules, task = document("rules"), document("task")

    def delegate(topic):
        return answer(loop(client, f"{task}\n{topic}", READ, system=rules))

    run = orchestrated_system(loop, client, task, {"delegate": delegate}, system=rules)
    assert_three_clean_workers(run)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_worker_that_inherits_its_parents_history(as_text, client, orchestrated_system):
    def system():
        history = loop(client, "Research the crew.", READ, system="You lead.")
        history = loop(client, "Research the funding.", READ, system="You lead.", messages=history)
        if as_text:
            found = answer(loop(client, f"Research the route.\n{history}", READ, system="Dig."))
        else:
            found = answer(research(client, "route", messages=history))
        return loop(client, f"Found: {found}", {}, system="You lead.", messages=history)

    run = orchestrated_system(system)
    assert (len(run.workers), len(run.orchestrator.calls)) == (1, 5)
    with pytest.raises(ContextRegression, match=r"^worker `worker` inherits [\d,]+ tokens"):
        run.assert_isolated()


def test_material_that_is_resent_is_counted_once(client, orchestrated_system):
    def system():
        found = answer(research(client, "route"))
        with pytest_context.window("writer"):
            for draft in range(3):
                ask(client, f"Draft {draft} from: {found}", system="Write.")

    [worker] = orchestrated_system(system).workers
    assert (worker.distillate, 12 < worker.crossing < 35) == (finding("route"), True)


def test_the_parents_own_reading_of_a_source_is_no_leak(model, client, orchestrated_system):
    def system():
        found = answer(research(client, "route"))
        loop(client, f"Research the route.\n{found}", READ, system="You check.")

    run = orchestrated_system(system)
    assert [worker.crossing < 35 for worker in run.workers] == [True]
    run.assert_isolated()


def test_workers_in_a_claude_code_log(shared_data, orchestrated_system):
    path = shared_data / "transcripts" / "claude_code" / "v1_inline_sidechains.jsonl"
    run = orchestrated_system(pytest_context.load, path)
    assert run.orchestrator.peak == 26_080
    assert [worker.inside for worker in run.workers] == [13_443, 19_698]
    assert all(0 < worker.crossing < 3_000 for worker in run.workers)
    run.assert_briefs()

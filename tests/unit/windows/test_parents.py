"""One case for each rule that finds a parent, in which no other rule would find the same."""

from dataclasses import replace

import pytest

from pytest_context.windows.call_site import CallSite, label_of
from pytest_context.windows.grouping import OpenWindow
from pytest_context.windows.parents import link_windows
from tests.support.exchanges import (
    Calls,
    calls,
    graph,
    named,
    node,
    prose,
    results,
    said,
    tool_run,
    user,
)

TASK = user("Report on the voyage.")
BRIEFS = [prose("route"), prose("crew")]
FINDINGS = [prose("west"), prose("sailor")]
PLAN, REPORT = "\n".join(BRIEFS), prose("report")


class Run(Calls):
    """Windows by key. The key up to any `#` is the system prompt, so `a#1` and `a#2` are peers."""

    def __init__(self):
        super().__init__()
        self.windows = {}

    def turn(self, key, messages, reply=None, site=None):
        label = label_of(site)
        window = self.windows.setdefault(key, OpenWindow(len(self.windows), label.name, label))
        window.exchanges.append(
            self.exchange(messages, reply or said(), system=key.partition("#")[0])
        )

    def link(self):
        found = link_windows({window: window.exchanges for window in self.windows.values()})
        return dict(zip(self.windows, found, strict=True))

    def parents(self):
        keys = {conversation: key for key, conversation in self.link().items()}
        return {key: keys[each.parent] for each, key in keys.items() if each.parent}


@pytest.fixture
def run():
    return Run()


class TestByToolCall:
    """The worker runs in the background: its lead neither waits for it nor reads its answer."""

    def start(self, run, key, site=None):
        run.turn(key, [TASK], calls(t1="go"), site)
        run.turn(key, [TASK, calls(t1="go"), results(t1="Started.")], site=site)

    def test_the_framework_names_the_call(self, run):
        self.start(run, "lead")
        run.turn("worker", [user(BRIEFS[0])], site=tool_run("t1"))
        assert run.parents() == {"worker": "lead"}

    def test_of_calls_with_one_id_it_is_the_last_before_the_worker(self, run):
        self.start(run, "earlier")
        self.start(run, "lead")
        run.turn("worker", [user(BRIEFS[0])], site=tool_run("t1"))
        self.start(run, "later")
        assert run.parents() == {"worker": "lead"}

    def test_a_sibling_with_the_same_id_is_not_the_caller(self, run):
        self.start(run, "lead")
        self.start(run, "sibling", tool_run("t1"))
        run.turn("worker", [user(BRIEFS[0])], site=tool_run("t1"))
        assert run.parents() == {"sibling": "lead", "worker": "lead"}


class TestByWaiting:
    def delegate(self, run, lead, worker, *, brief="go", result="Saved."):
        run.turn(lead, [TASK], calls(t1=brief))
        run.turn(worker, [user(BRIEFS[0])], said(FINDINGS[0]))
        run.turn(lead, [TASK, calls(t1=brief), results(t1=result)])

    def test_an_open_call_is_enough(self, run):
        self.delegate(run, "lead", "worker")
        assert run.parents() == {"worker": "lead"}
        assert (run.link()["worker"].started_by, run.link()["worker"].name) == ("t1", "act")

    @pytest.mark.parametrize(
        ("result", "expected"), [("Saved.", {}), (FINDINGS[0], {"a#2": "a#1"})]
    )
    def test_in_the_same_role_the_result_must_be_the_answer(self, run, result, expected):
        self.delegate(run, "a#1", "a#2", brief=BRIEFS[0], result=result)
        assert run.parents() == expected

    @pytest.mark.parametrize("reads", [True, False])
    def test_without_a_call_the_answer_must_be_read(self, run, reads):
        run.turn("lead", [TASK])
        run.turn("worker", [user(BRIEFS[0])], said(FINDINGS[0]))
        run.turn("lead", [TASK, user(FINDINGS[0] if reads else "Go on.")])
        run.turn("archive", [user(FINDINGS[0])])
        assert run.parents() == {"worker": "lead" if reads else "archive"}

    @pytest.mark.parametrize(("brief", "expected"), [("go", "inner"), (BRIEFS[0], "outer")])
    def test_the_stronger_evidence_wins_and_then_the_later_window(self, run, brief, expected):
        run.turn("outer", [TASK], calls(t0=brief))
        self.delegate(run, "inner", "worker")
        run.turn("outer", [TASK, calls(t0=brief), results(t0="Saved.")])
        assert run.parents()["worker"] == expected

    @pytest.mark.parametrize(
        ("arguments", "texts", "expected"),
        [(BRIEFS, ["", ""], "t2"), (["a", "b"], FINDINGS, "t2"), (["a", "b"], ["", ""], "")],
        ids=["by brief", "by result", "no telling"],
    )
    def test_which_of_two_calls_started_it(self, run, arguments, texts, expected):
        both = calls(t1=arguments[0], t2=arguments[1])
        run.turn("lead", [TASK], both)
        run.turn("worker", [user(BRIEFS[1])], said(FINDINGS[1]))
        run.turn("lead", [TASK, both, results(t1=texts[0], t2=texts[1])])
        assert run.link()["worker"].started_by == expected

    @pytest.mark.parametrize(("brief", "expected"), [("go", {}), (BRIEFS[0], {"worker": "lead"})])
    def test_a_lead_that_never_resumes_must_have_given_the_brief(self, run, brief, expected):
        run.turn("lead", [TASK], calls(t1=brief))
        run.turn("worker", [user(BRIEFS[0])])
        assert run.parents() == expected

    def test_a_plan_in_a_tool_call_yields_to_the_reader_of_the_answer(self, run):
        run.turn("planner", [TASK], calls(t1=PLAN, t2=BRIEFS[0]))
        for number, brief in enumerate(BRIEFS):
            run.turn(f"worker#{number}", [user(brief)], said(FINDINGS[number]))
        run.turn("writer", [user(*FINDINGS)])
        assert run.parents() == {"worker#0": "writer", "worker#1": "writer"}

    @pytest.mark.parametrize(
        ("choice", "senders", "expected"),
        [
            ("tool", 2, {"a#0": "b", "a#1": "b"}),
            ("tool", 1, {"b": "a#0"}),
            ("auto", 2, {"a#0": "b", "b": "a#1"}),
        ],
    )
    def test_a_forced_call_that_is_read_beside_others_is_a_finding(
        self, run, choice, senders, expected
    ):
        for number in range(senders):
            run.turn(f"a#{number}", [TASK], calls(t1=FINDINGS[number]))
            run.windows[f"a#{number}"].last.prompt.settings["tool_choice"] = {"type": choice}
        run.turn("b", [user(*FINDINGS)])
        assert run.parents() == expected

    def test_a_window_does_not_start_the_one_that_it_runs_inside(self, run):
        outer = named("outer")
        inner = named("inner", outer)
        run.turn("inner", [TASK], calls(t1="go"), inner)
        run.turn("outer", [user(BRIEFS[0])], site=outer)
        run.turn("inner", [TASK, calls(t1="go"), results(t1="Saved.")], site=inner)
        assert run.parents() == {"inner": "outer"}


class TestByAnswer:
    def test_it_is_the_last_to_read_the_answer(self, run):
        run.turn("worker", [TASK], said(FINDINGS[0]))
        run.turn("other", [TASK], said(FINDINGS[1]))
        run.turn("checker", [user(*FINDINGS)])
        run.turn("writer", [user(*FINDINGS)])
        assert run.parents() == {"worker": "writer", "other": "writer"}
        assert run.link()["worker"].name == "worker"

    def test_a_later_sent_task_that_reads_it_is_a_sibling(self, run):
        steps = graph()
        run.turn("first", [TASK], said(FINDINGS[0]), node("first", steps, sent=True))
        run.turn("second", [user(FINDINGS[0])], site=node("second", steps, sent=True))
        assert run.parents() == {}

    def test_a_sent_task_is_the_parent_of_what_runs_inside_it(self, run):
        task = node("task", graph(), sent=True)
        run.turn("helper", [TASK], said(FINDINGS[0]), named("helper", task))
        run.turn("task", [user(FINDINGS[0])], site=task)
        run.turn("later", [TASK], site=task)
        assert run.parents() == {"helper": "task"}

    @pytest.mark.parametrize(("answer", "expected"), [(FINDINGS[0], {"a#1": "a#2"}), ("Yes", {})])
    def test_a_peer_must_have_had_no_other_way_to_the_words(self, run, answer, expected):
        run.turn("a#1", [TASK], said(answer))
        run.turn("a#2", [user(answer)])
        assert run.parents() == expected

    def test_a_peer_that_was_given_the_same_page_did_not_read_its_copy(self, run):
        run.turn("a#1", [user(REPORT)], said(REPORT))
        run.turn("a#2", [user(REPORT)])
        assert run.parents() == {}

    @pytest.mark.parametrize(
        ("last_reads", "collects"),
        [("Votes: Yes, No.", True), ("Votes: Yes.", False), ("Is it safe? Say Yes or No.", False)],
    )
    def test_a_peer_that_reads_all_the_short_answers_collects_them(self, run, last_reads, collects):
        run.turn("a#1", [user("Is it far? Say Yes or No.")], said("Yes"))
        run.turn("a#2", [user("Is it near? Say Yes or No.")], said("No"))
        run.turn("a#3", [user(last_reads)])
        assert run.parents() == ({"a#1": "a#3", "a#2": "a#3"} if collects else {})

    @pytest.mark.parametrize(("readers", "is_linked"), [(32, True), (33, False)])
    def test_a_word_that_many_write_and_many_read_links_none(self, run, readers, is_linked):
        for number in range(33):
            run.turn(f"voter#{number}", [TASK], said("Yes"))
        for number in range(readers):
            run.turn(f"reader#{number}", [user("Yes")])
        assert bool(run.parents()) == is_linked


class TestGuardrail:
    def lead(self, run, site=None):
        run.turn("lead", [TASK], calls(t1="go"), site)
        run.turn("worker", [user(BRIEFS[0])], said(FINDINGS[0]))
        run.turn("lead", [TASK, calls(t1="go"), results(t1="Saved.")], said(REPORT), site)

    def test_one_that_reads_only_the_leads_answer_is_no_parent(self, run):
        self.lead(run)
        run.turn("guard", [user(REPORT)])
        assert (run.parents(), run.link()["guard"].auxiliary) == ({"worker": "lead"}, True)

    def test_one_that_reads_another_answer_too_is_the_parent(self, run):
        self.lead(run)
        run.turn("other", [TASK], said(FINDINGS[1]))
        run.turn("writer", [user(REPORT, FINDINGS[1])])
        assert run.parents()["lead"] == "writer"

    def test_one_that_began_earlier_is_the_parent(self, run):
        run.turn("lead", [TASK])
        run.turn("chief", [TASK])
        self.lead(run)
        run.turn("chief", [user(REPORT)])
        assert run.parents()["lead"] == "chief"

    def test_one_that_has_a_worker_of_its_own_is_the_parent(self, run):
        self.lead(run)
        run.turn("editor", [user(REPORT)], calls(t2="go"))
        run.turn("helper", [TASK])
        run.turn("editor", [user(REPORT), calls(t2="go"), results(t2="Saved.")])
        assert run.parents()["lead"] == "editor"

    def test_the_reader_of_a_sent_task_is_its_parent(self, run):
        self.lead(run, node("lead", graph(), sent=True))
        run.turn("writer", [user(REPORT)])
        assert run.parents()["lead"] == "writer"


class TestByBrief:
    def plan(self, run, briefs=BRIEFS, site=None, worker_site=None):
        run.turn("planner", [TASK], said(PLAN), site)
        for number, brief in enumerate(briefs):
            run.turn(f"worker#{number}", [user(brief)], said(FINDINGS[number]), worker_site)

    def test_the_planner_is_the_parent_where_nothing_reads_the_answers(self, run):
        self.plan(run)
        assert run.parents() == {"worker#0": "planner", "worker#1": "planner"}

    def test_a_writer_comes_before_the_planner(self, run):
        self.plan(run)
        run.turn("writer", [user(*FINDINGS)])
        assert run.parents() == {"worker#0": "writer", "worker#1": "writer"}

    def test_a_writer_that_reads_the_plan_is_not_the_planners_worker(self, run):
        self.plan(run)
        run.turn("writer", [user(PLAN, *FINDINGS)])
        assert "writer" not in run.parents()

    def test_an_answer_with_one_reader_is_a_finding(self, run):
        self.plan(run, BRIEFS[:1])
        assert run.parents() == {"planner": "worker#0"}

    def test_one_sent_task_is_enough_to_make_it_a_plan(self, run):
        self.plan(run, BRIEFS[:1], worker_site=node("worker", graph(), sent=True))
        assert run.parents() == {"worker#0": "planner"}

    def test_readers_that_hear_from_others_too_collect_findings(self, run):
        run.turn("other", [TASK], said(REPORT))
        self.plan(run, [f"{brief} {REPORT}" for brief in BRIEFS])
        assert run.parents() == {"other": "worker#1", "planner": "worker#1"}

    def test_a_sent_task_is_no_planner(self, run):
        self.plan(run, site=node("planner", graph(), sent=True))
        assert run.parents() == {"planner": "worker#1"}

    def test_a_worker_that_was_waited_for_is_no_planner(self, run):
        run.turn("lead", [TASK], calls(t1="go"))
        self.plan(run)
        run.turn("lead", [TASK, calls(t1="go"), results(t1="Saved.")])
        assert set(run.parents().items()) == {
            (k, "lead") for k in ("planner", "worker#0", "worker#1")
        }


class TestByNesting:
    def test_it_is_the_last_window_at_the_nearest_level_above(self, run):
        outer = named("outer")
        middle = named("middle", outer)
        run.turn("inner", [TASK], site=named("inner", graph(middle)))
        run.turn("early", [TASK], site=middle)
        run.turn("late", [TASK], site=middle)
        run.turn("outer", [TASK], site=outer)
        assert run.parents() == {"inner": "late", "early": "outer"}

    def test_a_window_that_has_workers_comes_first(self, run):
        steps = graph()
        run.turn("read", [TASK], said(FINDINGS[0]), node("read", steps, sent=True))
        run.turn("unread", [TASK], site=node("unread", steps, sent=True))
        run.turn("writer", [user(FINDINGS[0])], site=node("writer", steps))
        run.turn("title", [TASK], site=node("title", steps))
        assert run.parents() == {"read": "writer", "unread": "writer"}


def test_two_windows_are_not_each_others_parent(run):
    run.turn("lead", [TASK], calls(t1="go"))
    run.turn("worker", [TASK], site=named("worker"))
    run.turn("lead", [TASK, calls(t1="go"), results(t1="Started.")], said(REPORT))
    run.turn("worker", [user(REPORT)])
    run.windows["worker"].label = replace(label_of(named("worker")), started_by="t1")
    assert run.parents() == {"worker": "lead"}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (None, named("b"), {"a": "b"}),
        (None, node("b", graph()), {"a": "b"}),
        (None, node("b", graph(named("block"))), {"a": "b"}),
        (None, node("model", graph(node("b", graph()))), {}),
        (tool_run("t1"), tool_run("t2"), {"a": "b"}),
    ],
    ids=[
        "a named block",
        "a node",
        "a node in a named block",
        "a subgraph",
        "tools at the same depth",
    ],
)
def test_a_reader_that_is_nested_deeper_is_no_parent(run, first, second, expected):
    run.turn("a", [TASK], said(REPORT), first)
    run.turn("peer", [TASK], said(FINDINGS[0]), first)
    run.turn("b", [user(REPORT, FINDINGS[0])], site=second)
    assert {key: parent for key, parent in run.parents().items() if key == "a"} == expected


def test_windows_that_began_before_an_answer_were_not_briefed_by_it(run):
    run.turn("a", [TASK])
    run.turn("source", [TASK])
    run.turn("b", [TASK])
    run.turn("source", [TASK, said()], said(REPORT))
    run.turn("b", [user(REPORT)])
    run.turn("a", [user(REPORT)])
    run.windows["a"].exchanges[0].finished = run.windows["source"].exchanges[0].finished
    assert not run.link()["source"].auxiliary


def test_nodes_and_windows_called_agent_keep_their_names(run):
    steps = graph()
    run.turn("a", [TASK], said(REPORT), node("read", steps))
    run.turn("b", [TASK], said(FINDINGS[0]), named("agent"))
    run.turn("c", [user(REPORT, FINDINGS[0])], site=node("write", steps))
    assert [each.name for each in run.link().values()] == ["read", "agent", "write"]


def test_a_worker_inside_its_leads_named_block_is_named_for_the_tool(run):
    block = named("lead")
    run.turn("lead", [TASK], calls(t1="go"), block)
    run.turn("unnamed", [user(BRIEFS[0])], site=block)
    run.turn("named", [user(BRIEFS[1])], site=named("reader", block))
    run.turn("lead", [TASK, calls(t1="go"), results(t1="Saved.")], site=block)
    assert [each.name for each in run.link().values()] == ["lead", "act", "reader"]


def test_a_marked_summary_is_the_spend_of_the_nearest_window_of_its_graph_run(run):
    steps = graph()
    run.turn("far", [TASK], site=node("model", steps))
    run.turn("near", [TASK], site=node("model", steps))
    run.turn("other run", [TASK], site=node("model", graph()))
    run.turn("summary", [TASK], site=CallSite("run", "", node("compact", steps), summarises=True))
    assert [len(each.summaries) for each in run.link().values()] == [0, 1, 0, 0]


def test_a_marked_summary_is_not_the_spend_of_a_window_inside_a_tool(run):
    run.turn("lead", [TASK])
    run.turn("worker", [TASK], site=tool_run("t1"))
    run.turn("summary", [TASK], site=CallSite("run", "", node("compact", graph()), summarises=True))
    assert [len(each.summaries) for each in run.link().values()] == [1, 0, 0]

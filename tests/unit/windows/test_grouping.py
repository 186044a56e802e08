"""One case for each rule by which a call joins a window, and for each limit on it."""

import pytest

from pytest_context.content import Block, Message
from pytest_context.windows.call_site import CallSite, label_of
from pytest_context.windows.grouping import WindowGrouper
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

TASK = user("Find out who paid for the voyage.")
PAGE, SUMMARY, FINDING = prose("page"), prose("gist"), prose("fact")
LOOP = [TASK, calls(t1="one"), results(t1=PAGE)]
CHAT = [TASK, said("West."), user("Why?")]


class Run(Calls):
    def __init__(self):
        super().__init__()
        self.grouper = WindowGrouper()

    def call(self, messages, reply=None, site=None, **role):
        """Make a call, and give the number of the window that it joins."""
        exchange = self.exchange(messages, reply or said(), **role)
        window = self.grouper.start_call(exchange.prompt, label_of(site))
        self.grouper.end_call(window, exchange)
        return window.number


@pytest.fixture
def run():
    return Run()


def test_a_lead_keeps_its_window_around_a_worker_and_through_a_trim(run):
    assert run.call([TASK], LOOP[1]) == 0
    assert run.call([user("Research the crew.")], said(FINDING)) == 1
    assert run.call(LOOP, calls(t2="two")) == 0
    assert run.call([TASK, calls(t2="two"), results(t2=PAGE)]) == 0


def test_twins_are_told_apart_by_the_reply_that_comes_back(run):
    assert [run.call([TASK], said(reply)) for reply in ("East.", "West.")] == [0, 1]
    assert run.call(CHAT) == 1


def test_twins_with_one_reply_are_told_apart_by_their_graph_run(run):
    first, second = graph(), graph()
    assert [run.call([TASK], CHAT[1], node("model", each)) for each in (first, second)] == [0, 1]
    assert run.call(CHAT, site=node("model", second)) == 1


def test_a_reply_may_come_back_edited(run):
    run.call([TASK], said("To the west, I think."))
    assert run.call(CHAT) == 0


def test_a_worker_that_branches_off_before_an_open_call_is_new(run):
    run.call([TASK], LOOP[1])
    assert run.call([TASK, user("Research the crew.")]) == 1


def test_a_request_that_branches_off_an_earlier_turn_is_new(run):
    run.call([TASK], CHAT[1])
    run.call(CHAT, said("For spice."))
    assert run.call([*CHAT[:2], user("When?")]) == 1


@pytest.mark.parametrize(("place", "expected"), [("model", 0), ("agent", 1), ("critic", 1)])
def test_a_chat_fills_in_its_system_prompt_in_one_place(run, place, expected):
    run.call(
        [TASK], CHAT[1], node("model", graph()), system="Answer from these passages only: oars"
    )
    system = "Answer from these passages only: sails"
    assert run.call(CHAT, site=node(place, graph()), system=system) == expected


def test_another_role_that_is_handed_the_chat_is_new(run):
    run.call([TASK], CHAT[1], system="You write.")
    assert run.call(CHAT, system="Find faults.") == 1


def test_one_node_is_one_agent_whatever_its_system_prompt(run):
    steps = graph()
    run.call([TASK], CHAT[1], node("model", steps), system="You write.")
    assert run.call(CHAT, site=node("model", steps), system="Find faults.") == 0


@pytest.mark.parametrize(("same_run", "name"), [(True, "critic"), (False, "model")])
def test_another_node_or_run_needs_the_same_role(run, same_run, name):
    steps = graph()
    run.call([TASK], CHAT[1], node("model", steps), system="You write.")
    site = node(name, steps if same_run else graph())
    assert run.call(CHAT, site=site, system="Find faults.") == 1


def test_a_call_inside_a_tool_never_joins_the_window_outside(run):
    run.call([TASK], CHAT[1], tool_run("t1"))
    assert run.call(CHAT) == 1


def test_graphs_with_other_names_in_one_tool_are_other_agents(run):
    run.call([TASK], CHAT[1], node("model", CallSite("run", "reader", tool_run("t1"))))
    assert run.call(CHAT, site=node("model", CallSite("run", "critic", tool_run("t1")))) == 1


def test_a_window_takes_one_call_at_a_time(run):
    run.call([TASK], CHAT[1])
    starts = [run.grouper.start_call(run.prompt(*CHAT), label_of(None)) for _ in range(2)]
    assert [window.number for window in starts] == [0, 1]


def test_a_failed_attempt_is_no_turn_and_frees_its_window(run):
    run.call([TASK], CHAT[1])
    window = run.grouper.start_call(run.prompt(*CHAT), label_of(None))
    run.grouper.end_call(window, None)
    assert (run.call(CHAT), len(window.exchanges)) == (0, 2)


def test_a_marked_summary_is_a_window_that_nothing_joins(run):
    run.call([TASK], CHAT[1])
    assert run.call(CHAT, said(SUMMARY), CallSite("run", "", None, summarises=True)) == 1
    assert run.call([*CHAT, said(SUMMARY), user("And?")]) == 0


def test_a_summary_carries_the_window_on_and_ends_the_summarisers(run):
    run.call(LOOP, calls(t2="two"))
    assert run.call([user(PAGE)], said(SUMMARY)) == 1
    assert run.call([user(f"So far: {SUMMARY}")]) == 0
    lead, summariser = run.grouper.all
    assert summariser.summarised == {summariser.last: lead}
    assert run.call([user(PAGE), said(SUMMARY), user("More?")]) == 2


def test_a_window_of_several_turns_summarises_only_itself(run):
    run.call(LOOP, calls(t2="two"), system="You lead.")
    run.call([user(PAGE)], said("Fine."))
    run.call([user(PAGE), said("Fine."), user("Summarise.")], said(SUMMARY))
    assert run.call([user(SUMMARY)], system="You lead.") == 2
    assert run.call([user(SUMMARY)]) == 1


@pytest.mark.parametrize("then", [(), CHAT[1].blocks])
def test_a_reply_that_is_only_a_compaction_is_a_summary(run, then):
    run.call([TASK], Message("assistant", (Block("compaction", SUMMARY), *then)))
    (window,) = run.grouper.all
    assert window.summarised == ({} if then else {window.last: window})


def test_a_window_that_is_still_talking_has_given_no_summary(run):
    run.call(LOOP, calls(t2="two"))
    run.call([user(PAGE)], said(SUMMARY))
    run.grouper.start_call(run.prompt(user(PAGE), said(SUMMARY), user("More?")), label_of(None))
    assert run.call([user(SUMMARY)]) == 2


def test_a_chat_may_move_to_another_node_of_its_graph(run):
    steps = graph()
    run.call([TASK], CHAT[1], node("first", steps))
    assert run.call(CHAT, site=node("second", steps)) == 0


@pytest.mark.parametrize(("others", "expected"), [(63, 0), (64, 65)])
def test_a_trimmed_window_is_sought_among_the_64_latest(run, others, expected):
    run.call([TASK], LOOP[1])
    for number in range(others):
        run.call([user(f"Question {number}")])
    assert run.call(LOOP[1:]) == expected


def test_a_window_is_as_recent_as_its_last_call(run):
    run.call([TASK], LOOP[1])
    for number in range(64):
        run.call([user(f"Question {number}")])
    run.call(LOOP, calls(t2="two"))
    assert run.call([calls(t2="two"), results(t2=PAGE)]) == 0


@pytest.mark.parametrize(
    ("is_new", "text", "expected"),
    [
        (True, f"{TASK.text} Notes: {FINDING}", 0),
        (False, f"{TASK.text} Notes: {FINDING}", 2),
        (True, FINDING, 2),
    ],
    ids=["a worker's answer", "an older answer", "another task"],
)
def test_a_stateless_lead_restates_its_task_with_news(run, is_new, text, expected):
    steps = [
        lambda: run.call([TASK], system="You lead."),
        lambda: run.call([user("Go.")], said(FINDING)),
    ]
    for step in steps if is_new else reversed(steps):
        step()
    assert run.call([user(text)], system="You lead.") == expected


@pytest.mark.parametrize(("other_role", "expected"), [("", 2), ("You vote.", 0)])
def test_a_chosen_option_is_news_only_from_another_role(run, other_role, expected):
    run.call([user("Is 1 odd? Yes or No")], said("Yes"))
    run.call([user("Is 2 odd? Yes or No")], said("No"), system=other_role)
    assert run.call([user("Is 3 odd? Yes or No")]) == expected


def test_a_named_block_holds_unrelated_calls(run):
    block = named("writer")
    sites = block, block, named("writer")
    assert [run.call([user(str(n))], site=site) for n, site in enumerate(sites)] == [0, 0, 1]


def test_a_named_block_does_not_hold_the_worker_of_an_open_call(run):
    block = named("lead")
    run.call([TASK], LOOP[1], block)
    assert run.call([user("Research the crew.")], site=block) == 1


def test_an_open_call_elsewhere_does_not_split_a_named_block(run):
    block = named("writer")
    run.call([TASK], LOOP[1])
    assert [run.call([user(text)], site=block) for text in ("One", "Two")] == [1, 1]


@pytest.mark.parametrize(
    ("reply", "later", "expected"),
    [(LOOP[1], "Notes", 0), (CHAT[1], f"{TASK.text} Notes", 0), (CHAT[1], "Research the crew.", 1)],
    ids=["an open call", "restated", "a fresh brief"],
)
def test_a_later_step_of_one_node(run, reply, later, expected):
    steps = graph()
    run.call([TASK], reply, node("work", steps))
    assert run.call([user(later)], site=node("work", steps)) == expected


def test_a_node_that_has_looped_goes_on(run):
    steps = graph()
    run.call([TASK], CHAT[1], node("work", steps))
    run.call(CHAT, said("For spice."), node("work", steps))
    assert run.call([user("Notes")], site=node("work", steps)) == 0


@pytest.mark.parametrize("same_step", [True, False], ids=["one step", "another node"])
def test_an_open_call_holds_neither_its_own_step_nor_another_node(run, same_step):
    steps = graph()
    step = node("work", steps)
    run.call([TASK], LOOP[1], step)
    assert run.call([user("Notes")], site=step if same_step else node("other", steps)) == 1

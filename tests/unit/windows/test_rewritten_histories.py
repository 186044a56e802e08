"""Loops whose history comes back in another form, and that are one window all the same."""

import pytest

from pytest_context.content import Message
from tests.support.exchanges import SortedCalls, calls, prose, results, said, user

TASK = user("Report on the voyage.")
PAGE, NOTES, SUMMARY = prose("page", 40), prose("note", 200), prose("gist", 40)
LOOP = [TASK, calls(t1="one"), results(t1=PAGE)]
NEXT = [calls(t2="two"), results(t2=prose("leaf"))]


@pytest.fixture
def run():
    return SortedCalls()


@pytest.fixture
def loop(run):
    run.call("a", [TASK], LOOP[1])
    run.call("b", LOOP, NEXT[0])


@pytest.mark.usefixtures("loop")
class TestCompaction:
    @pytest.mark.parametrize("apart", [False, True], ids=["in the loop", "by a summariser"])
    def test_a_part_of_the_summary_is_enough(self, run, apart):
        asked = [user(PAGE)] if apart else [*LOOP, *NEXT, user("Summarise.")]
        run.call("s", asked, said(f"{NOTES} {SUMMARY}"), system="Be brief." * apart)
        run.call("c", [user(f"So far: {SUMMARY}")])
        assert run.summaries() == {"a b c": ["s"]}

    def test_a_system_message_may_follow_the_request_for_a_summary(self, run):
        reminder = Message("system", user("Mind the time.").blocks)
        run.call("s", [*LOOP, *NEXT, user("Summarise."), reminder], said(SUMMARY))
        run.call("c", [user(SUMMARY)])
        assert run.summaries() == {"a b c": ["s"]}

    def test_nothing_was_compacted_where_nothing_is_dropped(self, run):
        run.call("x", [*LOOP, user("Check this.")], said(NOTES))
        run.call("c", [user(SUMMARY), *LOOP, *NEXT])
        assert run.summaries() == {"a b c": [], "x": []}

    def test_a_part_that_was_copied_from_a_source_is_not(self, run):
        run.call("s", [*LOOP, *NEXT, user("Summarise.")], said(f"{SUMMARY} {PAGE}"))
        run.call("c", [user(f"Translate: {PAGE}")])
        assert list(run.link()) == ["a b s", "c"]

    @pytest.mark.parametrize("same_message", [True, False])
    def test_a_request_that_is_read_again_and_then_dropped_was_compacted(self, run, same_message):
        last = LOOP[-1]
        merged = [Message("user", (*last.blocks, *user("Sum up.").blocks))]
        again = [*LOOP[:-1], *merged] if same_message else [*LOOP, user("Sum up.")]
        run.call("s", again, said(NOTES))
        run.call("c", [user(SUMMARY), *NEXT])
        assert run.summaries() == {"a b c": ["s"]}

    @pytest.mark.parametrize(
        ("system", "later"),
        [("You help.", [user(SUMMARY), *NEXT]), ("", [TASK, *NEXT])],
        ids=["another role", "no new text"],
    )
    def test_a_worker_that_inherits_before_a_trim_is_no_summariser(self, run, system, later):
        run.call("x", [*LOOP, user("Check this.")], said(NOTES), system=system)
        run.call("c", later)
        assert run.summaries() == {"a b c": [], "x": []}


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([TASK, said("Calling act"), user(PAGE)], ["a b"]),
        ([said("Calling call_0001"), user(PAGE)], ["a b"]),
        ([said("Calling call_00012"), user(PAGE)], ["a", "b"]),
        ([TASK, said("An example answer."), user(PAGE)], ["a", "b"]),
        ([TASK, user("Now act."), user(PAGE)], ["a", "b"]),
    ],
    ids=["by tool", "trimmed, by id", "another id", "another turn", "a brief"],
)
def test_a_tool_call_may_come_back_as_text(run, later, expected):
    run.call("a", [TASK], calls(call_0001="one"))
    run.call("b", later)
    assert list(run.link()) == expected


def test_a_reply_may_come_back_without_its_tool_call(run):
    thought = said("I will look.")
    run.call("a", [TASK], Message("assistant", (*thought.blocks, *LOOP[1].blocks)))
    run.call("b", [TASK, thought, user(PAGE)])
    assert list(run.link()) == ["a b"]


@pytest.mark.parametrize(("reply", "expected"), [(said(), ["a b"]), (said("Hello."), ["a", "b"])])
def test_a_request_without_messages_warms_up_the_window(run, reply, expected):
    run.call("a", [], reply, system="You lead.")
    run.call("b", [TASK], system="You lead.")
    assert list(run.link()) == expected


@pytest.mark.usefixtures("loop")
def test_a_fork_takes_its_own_warm_up_before_its_parents_window(run):
    run.call("w", [])
    run.call("x", [TASK, user("Check this.")])
    assert list(run.link()) == ["a b", "w x"]


STEPS = [f"Called act with {{'q': '{each}'}}, which gave: {prose(each)}" for each in ("one", "two")]


@pytest.mark.parametrize(
    "render",
    [
        lambda steps: [TASK, *map(user, steps)],
        lambda steps: [user(f"Task: {TASK.text}\nSteps so far: {steps or 'none'}\nWhat next?")],
    ],
    ids=["as the user's messages", "in one growing prompt"],
)
def test_a_loop_that_writes_its_calls_out_in_the_users_text_is_one_window(run, render):
    for number, reply in enumerate([LOOP[1], NEXT[0], said("Done.")]):
        run.call("abc"[number], render(STEPS[:number]), reply)
    assert list(run.link()) == ["a b c"]


@pytest.mark.parametrize(
    "brief", [f"{TASK.text} Your part: {PAGE}", f"You are to act on this: {PAGE}"], ids=range(2)
)
def test_a_brief_that_has_the_task_or_the_tools_name_is_not_the_loops_next_step(run, brief):
    run.call("a", [TASK], calls(t1=PAGE))
    run.call("b", [user(brief)], said("Done."))
    assert list(run.link()) == ["a", "b"]

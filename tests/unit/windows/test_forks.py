"""Forks, background workers and hand-offs: each is a window of its own, with the right parent."""

import pytest

from pytest_context.content import Block, Message
from pytest_context.windows.call_site import label_of
from tests.support.exchanges import SortedCalls, calls, prose, results, said, user

TASK = user("Report on the voyage.")
BRIEF, PAGE, ANSWER = prose("brief"), prose("page"), prose("fact")
SPAWNED = [TASK, calls(t1="go"), results(t1="Started.")]
WAITED = [*SPAWNED, calls(t2="wait")]


@pytest.fixture
def run():
    return SortedCalls()


class TestBranches:
    def spawn(self, run):
        run.call("a", [TASK], SPAWNED[1])
        run.call("b", SPAWNED, WAITED[-1])

    @pytest.mark.parametrize("kept", [WAITED, [TASK, WAITED[-1]]], ids=["whole", "trimmed"])
    def test_a_fork_that_left_out_the_reply_gives_the_window_back(self, run, kept):
        self.spawn(run)
        run.call("x", [TASK, user(BRIEF)], calls(t3="read"))
        run.call("y", [TASK, user(BRIEF), calls(t3="read"), results(t3=PAGE)], said(ANSWER))
        run.call("c", [*kept, results(t2="Over.")])
        assert list(run.link()) == ["a b c", "x y"]

    def test_two_forks_and_their_parent_take_turns(self, run):
        self.spawn(run)
        first, second = ([TASK, user(brief)] for brief in (BRIEF, prose("other")))
        run.call("x", first, calls(t3="read"))
        run.call("p", second, calls(t4="read"))
        run.call("c", [*WAITED, results(t2="Not yet.")])
        run.call("y", [*first, calls(t3="read"), results(t3=PAGE)])
        run.call("q", [*second, calls(t4="read"), results(t4=PAGE)])
        assert list(run.link()) == ["a b c", "x y", "p q"]

    def test_windows_stay_in_order_of_start(self, run):
        self.spawn(run)
        run.call("x", [TASK, user(BRIEF)], said(ANSWER))
        run.call("other", [user(PAGE)], system="You help.")
        run.call("c", [*WAITED, results(t2="Over.")])
        assert list(run.link()) == ["a b c", "x", "other"]

    def test_a_call_that_was_taken_up_again_is_no_longer_a_branch(self, run):
        self.spawn(run)
        run.call("x", [TASK, user(BRIEF)], said(ANSWER))
        trimmed = [TASK, WAITED[-1], results(t2="Over.")]
        run.call("c", trimmed, calls(t3="read"))
        run.call("d", [*trimmed, calls(t3="read"), results(t3=PAGE)], calls(t4="read"))
        run.call("e", [*trimmed, user("Later turns are left out.")])
        assert list(run.link()) == ["a b c d e", "x"]

    def test_the_parent_may_come_back_while_the_forks_first_call_runs(self, run):
        self.spawn(run)
        run.grouper.start_call(run.prompt(TASK, user(BRIEF)), label_of(None))
        run.call("c", [*WAITED, results(t2="Not yet.")])
        assert list(run.link()) == ["a b c"]

    def test_a_fork_briefed_to_summarise_is_no_compaction(self, run):
        self.spawn(run)
        run.call("x", [TASK, user("Summarise the log.")], said(ANSWER))
        run.call("c", [*WAITED, results(t2=ANSWER)])
        assert run.parents() == {"x": "a b c"}

    @pytest.mark.parametrize(("result", "windows"), [(ANSWER, "a b c,x"), ("Over.", "a b x,c")])
    def test_of_two_whole_copies_the_parent_reads_the_others_answer(self, run, result, windows):
        self.spawn(run)
        run.call("x", [*WAITED, results(t2="You are the fork.")], said(ANSWER))
        run.call("c", [*WAITED, results(t2=result)])
        assert list(run.link()) == windows.split(",")

    def test_a_chat_goes_on_past_one_call_that_was_not_kept(self, run):
        chat = [TASK, said("West.")]
        run.call("a", [TASK], chat[1])
        run.call("x", [*chat, user("Suggest a next question.")], said("Ask why."))
        run.call("b", [*chat, user("When?")], said("In March."))
        run.call("c", [*chat, user("When?"), said("In March."), user("Thanks.")])
        assert list(run.link()) == ["a b c", "x"]

    def test_a_trim_that_keeps_the_first_turns_is_no_branch(self, run):
        self.spawn(run)
        run.call("c", [*SPAWNED, user("Later turns are left out.")])
        assert list(run.link()) == ["a b c"]

    def test_a_summary_stays_with_the_calls_that_it_summarised(self, run):
        self.spawn(run)
        run.call("x", [TASK, user(BRIEF)], said(ANSWER))
        loop = [*WAITED, results(t2="Over.")]
        run.call("c", loop, calls(t3="read"))
        run.call("s", [*loop, calls(t3="read"), results(t3=PAGE), user("Recap.")], said(prose("s")))
        run.call("d", [user(prose("s"))])
        assert run.summaries() == {"a b c d": ["s"], "x": []}


class TestBackground:
    def work(self, run, name, *, task=TASK, receipt="Started.", system="You help.", news="Over."):
        """The worker's two calls have one of the lead's between them, so the lead never waits."""
        spawned = [task, calls(t1=name), results(t1=receipt)]
        brief = user(f"You are {name}")
        run.call("a", [task], spawned[1], system="You lead.")
        run.call("x", [brief], calls(t3="read"), system=system)
        run.call("b", spawned, calls(t2="wait"), system="You lead.")
        run.call("y", [brief, calls(t3="read"), results(t3=PAGE)], said(ANSWER), system=system)
        run.call("c", [*spawned, calls(t2="wait"), results(t2=news)], system="You lead.")

    @pytest.mark.parametrize(
        ("name", "is_linked"), [("checker_1", True), ("the checker", True), ("proofreader", False)]
    )
    def test_the_call_names_it_by_a_phrase_or_an_identifier(self, run, name, is_linked):
        self.work(run, name)
        assert run.parents() == ({"x y": "a b c"} if is_linked else {})

    @pytest.mark.parametrize(
        ("receipt", "is_linked"),
        [("Started.", False), ("Started checker_1.", True), (f"checker_1 {prose('w', 25)}", False)],
    )
    def test_a_name_that_the_caller_had_read_needs_a_receipt(self, run, receipt, is_linked):
        self.work(run, "checker_1", task=user("Start checker_1."), receipt=receipt)
        assert bool(run.parents()) == is_linked

    @pytest.mark.parametrize(
        ("words", "news", "is_linked"),
        [(11, "Over.", False), (12, "Over.", True), (2, ANSWER, True)],
    )
    def test_in_one_role_the_brief_is_long_or_the_answer_read(self, run, words, news, is_linked):
        self.work(run, prose("brief", words), system="You lead.", news=news)
        assert bool(run.parents()) == is_linked

    def test_it_crosses_where_its_answer_comes_back(self, run):
        self.work(run, BRIEF, news=ANSWER)
        assert run.link()["x y"].started_by == "t2"

    def test_it_is_named_for_the_tool_that_started_it(self, run):
        self.work(run, BRIEF)
        assert (run.link()["x y"].name, run.link()["x y"].started_by) == ("act", "")

    @pytest.mark.parametrize("warms_up", [True, False])
    def test_a_log_may_end_while_the_lead_waits(self, run, warms_up):
        run.call("a", [TASK], calls(t1=BRIEF), system="You lead.")
        run.call("b", [TASK, calls(t1=BRIEF), results(t1="Ok.")], calls(t2=""), system="You lead.")
        if warms_up:
            run.call("w", [], tools=["act"])
        run.call("x", [user(BRIEF)], tools=["act"])
        assert run.parents() == {"w x" if warms_up else "x": "a b"}

    def test_the_reader_of_its_answer_comes_first(self, run):
        self.work(run, BRIEF)
        run.call("writer", [user(ANSWER)], said(prose("report", 40)))
        assert run.parents() == {"x y": "writer"}

    def test_a_caller_that_had_ended_started_nothing(self, run):
        run.call("a", [TASK], calls(t1=BRIEF), system="You lead.")
        run.call("b", [TASK, calls(t1=BRIEF), results(t1=PAGE)], said("Done."), system="You lead.")
        run.call("x", [user(BRIEF)], tools=["act"])
        assert run.parents() == {}

    def test_a_call_that_is_still_open_comes_first(self, run):
        spawned = [TASK, calls(t1=BRIEF), results(t1="Noted.")]
        run.call("a", [TASK], spawned[1], system="You lead.")
        run.call("b", spawned, calls(t2=PAGE), system="You lead.")
        run.call("x", [user(BRIEF, PAGE)], tools=["act"])
        run.call("c", [*spawned, calls(t2=PAGE), results(t2="Saved.")], system="You lead.")
        assert run.link()["x"].started_by == "t2"


class TestHandOff:
    HANDED = (TASK, calls(call_0001=""), results(call_0001="Handed over."))

    @pytest.mark.parametrize(
        ("history", "expected"),
        [
            (HANDED, {"a": "b"}),
            ((said("So far: call_0001 was made."), TASK), {"a": "b"}),
            ((TASK,), {}),
        ],
        ids=["whole", "as text", "filtered"],
    )
    def test_the_taker_is_the_parent(self, run, history, expected):
        run.call("a", [TASK], self.HANDED[1], system="You sort.", tools=["act"])
        run.call("b", history, said(prose("reply", 40)), system="Write to the customer.")
        assert run.parents() == expected

    @pytest.mark.parametrize(("tools", "windows"), [(["other"], 2), ([], 2), (["act", "other"], 1)])
    def test_agents_that_share_most_of_a_prompt_differ_by_the_tool(self, run, tools, windows):
        call = Message("assistant", (Block("tool_call", "{}", "act", "t1", arguments={}),))
        run.call("a", [TASK], call, system=f"{prose('w', 40)} Sort.", tools=["act"])
        run.call(
            "b",
            [TASK, call, results(t1="Handed over.")],
            system=f"{prose('w', 40)} Write.",
            tools=tools,
        )
        assert len(run.link()) == windows

    def test_the_taker_does_not_join_a_guardrail_that_had_no_tools_either(self, run):
        run.call("guard", [TASK], said("Safe"), system="Is it on topic?")
        run.call("a", [TASK], self.HANDED[1], system="You sort.", tools=["act"])
        run.call("b", self.HANDED, said("Guam."), system="Write to the customer.")
        assert run.parents() == {"a": "b"}

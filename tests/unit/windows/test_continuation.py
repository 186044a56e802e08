"""Each piece of evidence that a request continues an exchange, and what falls just short of it."""

import pytest

from pytest_context.content import Block, Message
from pytest_context.windows import continuation
from pytest_context.windows.continuation import PromptText
from tests.support.exchanges import Calls, calls, prose, results, said, user

TASK = user("Find out who paid for the voyage.")
PAGE, OTHER_PAGE, SUMMARY = prose("page"), prose("leaf"), prose("gist")
LOOP = [TASK, calls(t1="one"), results(t1=PAGE)]


@pytest.fixture
def trace():
    return Calls()


@pytest.mark.parametrize(
    ("later", "tools", "ends_with", "across_nodes", "expected"),
    [
        pytest.param("You lead.", ["new"], TASK, True, True, id="equal"),
        pytest.param("You lead. Notes: none yet", ["new"], TASK, False, True, id="appended to"),
        pytest.param("lead", ["act"], TASK, False, True, id="cut down"),
        pytest.param("You lead. Notes: none yet", ["act"], TASK, True, True, id="in another node"),
        pytest.param("You lead. Notes: none yet", ["new"], TASK, True, False, id="and other tools"),
        pytest.param("", ["act"], TASK, False, False, id="none at all"),
        pytest.param("Now finish.", ["act"], LOOP[-1], False, True, id="changed in mid-loop"),
        pytest.param("Now finish.", ["act"], LOOP[-1], True, False, id="handed to another node"),
        pytest.param("Now finish.", ["new"], LOOP[-1], False, False, id="with other tools"),
        pytest.param("Now finish.", ["act"], TASK, False, False, id="changed outside a loop"),
    ],
)
def test_same_role(trace, later, tools, ends_with, across_nodes, expected):
    first = trace.prompt(TASK, system="You lead.", tools=["act"])
    second = trace.prompt(ends_with, system=later, tools=tools)
    assert continuation.same_role(first, second, across_nodes=across_nodes) == expected


def test_an_agent_without_a_system_prompt_is_not_every_agent(trace):
    first, second = trace.prompt(TASK), trace.prompt(TASK, system="You lead.")
    assert not continuation.same_role(first, second, across_nodes=False)


@pytest.mark.parametrize(("shared", "expected"), [(12, True), (11, False)])
def test_system_prompts_of_one_agent_share_85_percent_of_their_words(trace, shared, expected):
    # Each has one word of its own: 12 of 14 is 86%, and 11 of 13 is 84.6%.
    first = trace.prompt(TASK, system=f"Monday 1 2 3 {prose('rule', shared)}")
    second = trace.prompt(TASK, system=f"Friday 4 5 6 {prose('rule', shared)}")
    assert continuation.same_role(first, second, across_nodes=False) == expected


THOUGHT = Message("assistant", (Block("thinking", "Hm."),))


@pytest.mark.parametrize(
    ("reply", "message", "expected"),
    [
        (said("West.\n"), said(" West."), True),
        (said("West."), said("East."), False),
        (said("West."), user("West."), False),
        (calls(t1="a", t2="b"), calls(t2="b"), True),
        (calls(t1="a"), calls(t2="a"), False),
        (THOUGHT, THOUGHT, True),
        (THOUGHT, said(""), False),
        (None, said("West."), False),
    ],
)
def test_a_reply_is_echoed_by_one_of_its_calls_or_by_its_text(trace, reply, message, expected):
    assert continuation.echoes(message, trace.exchange([TASK], reply)) == expected


@pytest.mark.parametrize(
    ("reply", "added", "expected"),
    [
        pytest.param(said("West."), [said("W."), user("Why?")], True, id="no call is open"),
        pytest.param(calls(t1="a"), [results(t1=PAGE)], True, id="the call is answered"),
        pytest.param(calls(t1="a"), [calls(t1t1="a")], True, id="the call has another id"),
        pytest.param(calls(t1="a"), [calls(t2="b")], False, id="another call"),
        pytest.param(calls(t1="a"), [user("Research a.")], False, id="a worker branches off"),
    ],
)
def test_a_reply_that_does_not_come_back_as_it_was(trace, reply, added, expected):
    exchange, prompt = trace.exchange([TASK], reply), trace.prompt(TASK, *added)
    assert continuation.accepts_other_reply(exchange, prompt, exchange.prompt.history) == expected


TURN = [said("West."), user("Why?")]


@pytest.mark.parametrize(
    ("reply", "added", "system", "tools", "expected"),
    [
        pytest.param(TURN[0], TURN, "Answer from these passages only: oars", (), True, id="start"),
        pytest.param(TURN[0], TURN, "oars. Be brief and cite them", (), True, id="end"),
        pytest.param(TURN[0], TURN, "Answer from these passages: oars", (), False, id="four words"),
        pytest.param(TURN[0], TURN, "oars. Be brief and cite them", ["act"], False, id="tools"),
        pytest.param(TURN[0], TURN * 2, "oars. Be brief and cite them", (), False, id="two turns"),
        pytest.param(said("East."), TURN, "oars. Be brief and cite them", (), False, id="no echo"),
        pytest.param(LOOP[1], LOOP[1:], "oars. Be brief and cite them", (), False, id="a call"),
    ],
)
def test_a_chat_goes_on_under_a_template(trace, reply, added, system, tools, expected):
    template = "Answer from these passages only: sails. Be brief and cite them"
    exchange = trace.exchange([TASK], reply, system=template)
    prompt = trace.prompt(TASK, *added, system=system, tools=tools)
    assert continuation.chats_on(exchange, prompt, added[0]) == expected


def test_text_is_found_as_whole_words_through_quoting(trace):
    text = PromptText(trace.prompt(user('{"note": "sail\\nwest"}')))
    assert [text.holds(each) for each in ("sail, west!", "ail west")] == [True, False]
    blank = PromptText(trace.prompt(user("")))
    assert not blank.holds("...")
    assert not blank.holds_opening("...")


@pytest.mark.parametrize(("quoted_words", "expected"), [(12, True), (11, False)])
def test_a_reply_is_quoted_by_its_first_twelve_words(trace, quoted_words, expected):
    text = PromptText(trace.prompt(user(prose("gist", quoted_words))))
    answered = trace.exchange([TASK], said(prose("gist", 40)))
    assert text.holds_any(continuation.opening_of(answered)) == expected
    assert continuation.opening_of(trace.exchange([TASK])) == []


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        pytest.param("Step 2 a b c d e and notes", True, id="grown"),
        pytest.param("Step a b c d e", False, id="the same"),
        pytest.param("Step a b c d notes", False, id="a word is gone"),
        pytest.param("Step a b notes c d e", True, id="four of five pairs"),
        pytest.param("Step a notes b c and d e", False, id="three of five pairs"),
    ],
)
def test_a_prompt_is_restated_if_it_grows_and_keeps_its_order(trace, later, expected):
    earlier = trace.prompt(user("Step 1 a b c d e"))
    assert PromptText(trace.prompt(user(later))).restates(earlier) == expected


@pytest.mark.parametrize(
    ("request_text", "reply", "expected"),
    [("Yes or No?", "No", True), ("Is it so?", "No", False), (PAGE, PAGE, False)],
)
def test_an_option_is_a_short_reply_that_the_request_offered(trace, request_text, reply, expected):
    exchange = trace.exchange([user(request_text)], said(reply))
    assert continuation.picks_an_option(exchange) == expected


class TestReplaces:
    """A loop read two pages, and its next request holds a summary and neither of them."""

    @pytest.fixture
    def turns(self, trace):
        longer = [*LOOP, calls(t2="two"), results(t2=OTHER_PAGE)]
        return [trace.exchange(longer, calls(t3="three"), system="You lead.")]

    def replaces(self, trace, turns, summary, *kept):
        return PromptText(trace.prompt(user(SUMMARY), *kept)).replaces(turns, summary)

    @pytest.mark.parametrize(("read", "expected"), [(PAGE, True), ("Another matter.", False)])
    def test_a_summariser_read_half_of_what_was_dropped(self, trace, turns, read, expected):
        assert self.replaces(trace, turns, trace.exchange([user(read)], said(SUMMARY))) == expected

    def test_what_was_kept_was_not_summarised(self, trace, turns):
        summary = trace.exchange([user(PAGE)], said(SUMMARY))
        assert not self.replaces(trace, turns, summary, LOOP[-1])

    def test_a_summary_comes_after_the_turns(self, trace, turns):
        summary = trace.exchange([user(PAGE)], said(SUMMARY))
        summary.started = 0
        assert not self.replaces(trace, turns, summary)

    def test_a_summary_calls_no_tool(self, trace, turns):
        assert not self.replaces(trace, turns, trace.exchange([user(PAGE)], calls(t9=SUMMARY)))

    def test_an_agent_that_fetched_the_page_itself_is_no_summariser(self, trace, turns):
        peer = trace.exchange([user("Go."), calls(t9="one"), results(t9=PAGE)], said(SUMMARY))
        assert not self.replaces(trace, turns, peer)

    def test_a_summariser_may_be_given_the_messages_themselves(self, trace, turns):
        summary = trace.exchange([*LOOP, calls(t3="three")], said(SUMMARY))
        assert self.replaces(trace, turns, summary)

    @pytest.mark.parametrize(("task", "expected"), [("Summarise:", True), ("Translate:", False)])
    def test_in_the_same_role_it_must_be_asked_for_a_summary(self, trace, turns, task, expected):
        summary = trace.exchange([user(f"{task} {PAGE}")], said(SUMMARY), system="You lead.")
        assert self.replaces(trace, turns, summary) == expected

    def test_another_role_need_not_be_asked_for_a_summary(self, trace, turns):
        summary = trace.exchange([user(PAGE)], said(SUMMARY), system="You shorten texts.")
        assert self.replaces(trace, turns, summary)

    def test_a_finished_conversation_is_summarised_too(self, trace):
        turns = [trace.exchange([*LOOP, user("", "", "")], said("Done."))]
        assert self.replaces(trace, turns, trace.exchange([user(PAGE)], said(SUMMARY)))

    def test_having_no_system_prompt_is_no_role(self, trace):
        turns = [trace.exchange(LOOP, calls(t2="two"))]
        assert self.replaces(trace, turns, trace.exchange([user(PAGE)], said(SUMMARY)))

    def test_one_that_read_only_the_final_answer_collects_it(self, trace):
        turns = [trace.exchange(LOOP, said(OTHER_PAGE))]
        assert not self.replaces(trace, turns, trace.exchange([user(OTHER_PAGE)], said(SUMMARY)))

    @pytest.mark.parametrize("has_call", [True, False])
    def test_one_question_and_its_answer_are_no_conversation(self, trace, has_call):
        blocks = said(PAGE, OTHER_PAGE).blocks + (calls(t1="one").blocks if has_call else ())
        turns = [trace.exchange([TASK], Message("assistant", blocks))]
        summary = trace.exchange([user(PAGE)], said(SUMMARY))
        assert self.replaces(trace, turns, summary) == has_call

    @pytest.mark.parametrize(
        ("ask", "is_first", "kept", "expected"),
        [
            ("Summarise.", False, [], True),
            ("Go on.", False, [], False),
            ("Summarise.", True, [], False),
            ("Summarise.", False, [said(SUMMARY)], False),
        ],
    )
    def test_a_window_summarises_itself(self, trace, turns, ask, is_first, kept, expected):
        own = trace.exchange([*LOOP, user(ask)], said(SUMMARY))
        assert self.replaces(trace, [own] if is_first else [*turns, own], own, *kept) == expected


class TestCarriesOn:
    def carries_on(self, trace, turns, *messages):
        text = PromptText(trace.prompt(*messages))
        return continuation.carries_on(turns[-1], list(messages), text)

    @pytest.mark.parametrize(
        ("kept", "expected"),
        [
            (calls(t1="one"), True),
            (results(t1=PAGE), True),
            (results(t2=PAGE), False),
            (calls(t1="two"), False),
        ],
        ids=["the reply", "its result", "another result", "another call"],
    )
    def test_a_trim_keeps_the_reply_or_answers_it(self, trace, kept, expected):
        turns = [trace.exchange([TASK], calls(t1="one"))]
        assert continuation.holds_reply([user("Turns are left out."), kept], turns[0]) == expected

    @pytest.mark.parametrize(
        ("reply", "messages", "expected"),
        [
            ("Act: read", [user("Think: Act: read Seen: a page")], True),
            ("Act: read", [user("Think: Seen: a page")], False),
            ("Act: read", [user("Act: read Seen: a page")], False),
            ("Act: read", [TASK, user("Think: Act: read Seen: a page")], False),
            (" ", [user("Think: Seen: a page")], False),
        ],
    )
    def test_a_scratchpad_grows_by_the_reply(self, trace, reply, messages, expected):
        turns = [trace.exchange([user("Think:")], said(reply))]
        assert self.carries_on(trace, turns, *messages) == expected

    @pytest.mark.parametrize(
        ("retry", "overflowed", "expected"),
        [
            ("pagea pageb pagec paged", True, True),
            ("leafe leaff leafg leafh", True, True),
            ("pagea pageb pagec", True, False),
            ("leaff leafg leafh", True, False),
            ("pagea pageb pagec paged", False, False),
        ],
    )
    def test_a_retry_after_an_overflow_keeps_an_end(self, trace, retry, overflowed, expected):
        turns = [trace.exchange([user(PAGE), user(OTHER_PAGE)], overflowed=overflowed)]
        assert self.carries_on(trace, turns, user(retry)) == expected

    def test_a_retry_after_an_overflow_keeps_the_last_result(self, trace):
        assert self.carries_on(trace, [trace.exchange(LOOP, overflowed=True)], LOOP[-1])

    @pytest.mark.parametrize(
        ("turn_count", "reply", "messages", "expected"),
        [
            pytest.param(2, calls(t2="two"), [TASK, user("Notes")], True, id="task and note"),
            pytest.param(2, calls(t2="two"), [TASK], False, id="the task afresh"),
            pytest.param(2, calls(t2="two"), [user("Notes")], False, id="another task"),
            pytest.param(2, said("Done."), [TASK, user("Notes")], False, id="the loop had ended"),
            pytest.param(1, calls(t2="two"), [TASK, user("Notes")], False, id="a first worker"),
        ],
    )
    def test_code_cuts_a_loop_down(self, trace, turn_count, reply, messages, expected):
        turns = [trace.exchange([TASK], LOOP[1]), trace.exchange(LOOP, reply)][-turn_count:]
        text = PromptText(trace.prompt(*messages))
        assert continuation.cuts_down(turns, messages, text) == expected

"""One case for each rule that tells a side call from a worker or a parent."""

import pytest

from pytest_context.content import Tool
from pytest_context.counting.build_trace import build_trace
from pytest_context.windows.main_window import main_window
from tests.support.exchanges import (
    SortedCalls,
    calls,
    graph,
    named,
    node,
    prose,
    results,
    said,
    user,
)
from tests.support.metering import default_meter

TASK = user("Report on the ships that berthed in March.")
BRIEF, PAGE, ANSWER, ESSAY = prose("brief"), prose("page"), prose("fact"), prose("essay", 26)
AGENT = {"system": ("You work at the port.", "You lead."), "tools": ["act"]}
FORCED = {"tool_choice": {"type": "tool"}}


class Run(SortedCalls):
    def start(self, site=None):
        self.call("lead", [TASK], calls(t1=BRIEF), site, **AGENT)

    def finish(self, result=PAGE, site=None):
        self.call("lead", [TASK, calls(t1=BRIEF), results(t1=result)], said(ANSWER), site, **AGENT)

    def agent(self, site=None):
        self.start(site)
        self.finish(site=site)

    def is_side(self, key="call"):
        conversation = self.link()[key]
        is_linked = conversation.parent or key in self.parents().values()
        return conversation.auxiliary and not is_linked


@pytest.fixture
def run():
    return Run()


@pytest.mark.parametrize("title", ["A list of March berths", "ships that berthed in March"])
def test_a_title_is_a_side_call_even_in_the_words_of_the_task(run, title):
    run.call("call", [TASK], said(title), system="Give a title.")
    run.agent()
    assert run.is_side()


def test_a_closing_classifier_is_not_the_agents_parent(run):
    run.agent()
    run.call("call", [user(f"The agent said: {ANSWER}")], said("done"))
    assert (run.is_side(), run.parents()) == (True, {})


def test_without_an_agent_no_call_is_aside(run):
    run.call("call", [TASK], said("March berths"), system="Give a title.")
    run.call("other", [TASK], said(ESSAY))
    assert not run.is_side()


@pytest.mark.parametrize(("choice", "expected"), [(FORCED, True), ({}, False)])
def test_an_output_schema_is_no_tool_to_choose(run, choice, expected):
    run.call("call", [TASK], calls(t9="March berths"), tools=["act"], **choice)
    run.agent()
    assert run.is_side() == expected


@pytest.mark.parametrize(
    ("site", "agent_site", "expected"),
    [
        (node("vote", graph(), sent=True), None, False),
        (named("writer"), named("researcher"), False),
        (named("status"), None, True),
        (None, named("researcher"), True),
    ],
    ids=["a sent task", "both are named", "it is named", "the agent is named"],
)
def test_the_program_may_say_that_it_has_a_part(run, site, agent_site, expected):
    run.agent(agent_site)
    run.call("call", [user(ANSWER)], said("Done."), site)
    assert run.is_side() == expected


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        ({"system": AGENT["system"][:1]}, True),
        ({"tools": [Tool("search", "", builtin="web_search")], **FORCED}, True),
        ({"tools": [Tool("search", "", builtin="web_search")]}, False),
        ({"system": (AGENT["system"][0], "You research.")}, False),
        ({}, False),
    ],
    ids=["a part of the prompt", "made to search", "free to search", "a role", "no prompt"],
)
def test_a_tools_helper_has_no_role_of_its_own(run, role, expected):
    run.start()
    run.call("call", [user(f"{PAGE} {BRIEF}")], said(ESSAY), **role)
    run.finish(ESSAY)
    assert run.is_side() == expected
    assert run.parents() == ({} if expected else {"call": "lead lead"})


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (prose("w", 25), True),
        (prose("w", 26), False),
        (f'{{"state": "{prose("w", 119)}"}}', True),
        (f'{{"state": "{prose("w", 120)}"}}', False),
        (f"<state>{ESSAY}</state>", True),
        ("", False),
    ],
    ids=["25 words", "26 words", "120 in JSON", "121 in JSON", "in tags", "unknown"],
)
def test_its_reply_is_a_label(run, reply, expected):
    run.agent()
    run.call("call", [user(ANSWER)], said(reply))
    assert run.is_side() == expected


@pytest.mark.parametrize("answer", [prose("west"), "Guam"])
def test_a_call_whose_answer_is_read_is_a_worker(run, answer):
    run.call("call", [user("Where to?")], said(answer))
    run.call("lead", [user(f"Our notes say {answer}")], said(ANSWER), **AGENT)
    assert run.parents() == {"call": "lead"}


@pytest.mark.parametrize("label", ["port", "paged"], ids=["in the system prompt", "later on"])
def test_a_word_may_stand_in_the_agents_window_by_chance(run, label):
    run.call("call", [TASK], said(label), system="Route it.")
    run.agent()
    assert run.is_side()


@pytest.mark.parametrize(
    ("asked", "reply", "expected"),
    [
        ("Is the user still there?", "Yes", True),
        ("Is the user still there?", prose("w", 5), False),
        (f"May the agent call act with {BRIEF}?", "Yes", True),
        (f"See to this: {BRIEF}", "Done", False),
    ],
    ids=["a verdict", "a finding", "a verdict on the call", "briefed by the call"],
)
def test_inside_a_tool_call(run, asked, reply, expected):
    run.start()
    run.call("call", [user(asked)], said(reply))
    run.finish()
    assert run.is_side() == expected


def test_inside_a_tool_call_one_that_inherits_the_history_is_a_worker(run):
    run.start()
    loop = [TASK, calls(t1=BRIEF), results(t1=PAGE)]
    run.call("lead", loop, calls(t2="go"), **AGENT)
    run.call("call", [*loop, user("File this.")], said("Done"))
    run.call("lead", [*loop, calls(t2="go"), results(t2="Saved.")], **AGENT)
    assert run.parents() == {"call": "lead lead lead"}


@pytest.mark.parametrize(
    ("systems", "expected"),
    [(("You check.", "You check."), False), (("Title it.", "Tag it."), True), (("", ""), True)],
)
def test_calls_in_one_role_in_a_row_share_a_job_out(run, systems, expected):
    run.agent()
    for key, system in zip(("call", "other"), systems, strict=True):
        run.call(key, [user(f"{key}: {ANSWER}")], said(f"No{key}"), system=system)
    assert run.is_side() == run.is_side("other") == expected


@pytest.mark.parametrize(
    ("tools", "read"),
    [(["act"], [ANSWER, ESSAY]), ([], [ESSAY])],
    ids=["two agents", "a call that is no agent"],
)
def test_one_that_reads_other_answers_than_one_agents_is_a_parent(run, tools, read):
    run.agent()
    run.call("other", [user(BRIEF)], said(ESSAY), tools=tools)
    run.call("call", [user(*read)], said("Done."), system="Write.")
    assert run.parents()["other"] == "call"


def test_a_classifier_that_is_shown_the_task_has_not_read_the_title(run):
    run.call("title", [TASK], said("ships that berthed in March"), system="Give a title.")
    run.agent()
    run.call("call", [user(TASK.text, ANSWER)], said("done"))
    assert run.is_side()


def test_a_result_that_the_answer_quotes_is_no_tool_traffic(run):
    run.start()
    run.finish(ANSWER)
    run.call("call", [user(ANSWER)], said("done"))
    assert run.is_side()


def test_a_side_call_is_not_the_main_window_though_it_is_as_long_and_later(run):
    run.call("lead", [TASK], said(ANSWER), **AGENT)
    run.call("call", [user(ANSWER)], said("done"))
    trace = build_trace(list(run.link().values()), default_meter())
    assert main_window(trace) is trace.windows[0]


@pytest.mark.parametrize(
    ("system", "asked"),
    [("Give this chat a title.", "{}"), ("", "Classify this chat: {}"), ("", "{}\nIts tags?")],
)
def test_one_that_is_asked_for_a_label_may_be_shown_the_whole_transcript(run, system, asked):
    run.agent()
    shown = f"{TASK.text} {BRIEF} {PAGE} {ANSWER}"
    run.call("call", [user(asked.format(shown))], said("March berths"), system=system)
    assert run.is_side()


def test_a_title_and_tags_under_one_system_prompt_share_no_job_out(run):
    run.agent()
    for key, asked in (("call", "A title for"), ("other", "Three tags for")):
        run.call(key, [user(f"{asked}: {ANSWER}")], said(f"No{key}"), system="You help.")
    assert (run.is_side(), run.is_side("other")) == (True, True)


def test_one_that_reads_the_agents_tool_results_is_its_parent(run):
    run.agent()
    run.call("call", [user(f"{PAGE}\n{ANSWER}")], said("Done."))
    assert run.parents() == {"lead lead": "call"}

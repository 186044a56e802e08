"""Claude Code's sub-agents get their parent and their type from the call that started them."""

import pytest

from pytest_context.content import Block, Message
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.parents import link_windows
from tests.support.exchanges import SortedCalls, results, said, user

TASK, BRIEF = user("Report on the voyage."), "Find the ship."


def launches(**types_by_id):
    arguments = {"description": "Look", "prompt": BRIEF}
    calls = (
        Block(
            "tool_call", str(kind), "Agent", call_id, arguments={**arguments, "subagent_type": kind}
        )
        for call_id, kind in types_by_id.items()
    )
    return Message("assistant", tuple(calls))


class Run(SortedCalls):
    def worker(self, answer, agent_id="", messages=None):
        exchange = self.exchange(messages or [user(BRIEF)], said(answer), system="Work.")
        self.grouper.add_call(exchange, WindowLabel(agent_id=agent_id))

    def workers(self):
        lead, *others = link_windows({window: window.exchanges for window in self.grouper.all})
        return [(each.name, each.started_by) for each in others if each.parent is lead]


@pytest.fixture
def run():
    run = Run()
    run.asked = launches(one="optimist", two="sceptic")
    run.call("lead", [TASK], run.asked)
    return run


def test_the_id_in_a_receipt_says_which_is_which(run):
    run.worker("Done.", "a222")
    run.worker("Done.", "a111")
    receipts = {
        call: f"Async agent launched.\nagentId: {id}"
        for call, id in [("one", "a111"), ("two", "a222")]
    }
    run.call("next", [TASK, run.asked, results(**receipts)])
    assert run.workers() == [("sceptic", ""), ("optimist", "")]


def test_without_ids_the_answer_in_a_result_does(run):
    run.worker("It sank.")
    run.worker("It arrived.")
    run.call("next", [TASK, run.asked, results(one="Report: It arrived.", two="Report: It sank.")])
    assert run.workers() == [("sceptic", "two"), ("optimist", "one")]


def test_so_does_the_answer_in_a_notification(run):
    run.worker("It sank & was lost.")
    run.worker("It arrived.")
    told = (
        "<tool-use-id>two</tool-use-id><result>It sank &amp; was lost.</result></task-notification>"
    )
    receipts = results(one="Async agent launched.", two="Async agent launched.")
    run.call("next", [TASK, run.asked, receipts, user(told)])
    assert run.workers() == [("sceptic", ""), ("optimist", "")]


def test_otherwise_they_are_paired_in_order_and_one_with_no_type_is_general():
    run = Run()
    run.call("lead", [TASK], launches(one="optimist", two=None))
    run.worker("Done.")
    run.worker("Done.")
    assert run.workers() == [("optimist", "one"), ("general-purpose", "two")]


def test_a_request_with_another_agents_id_does_not_continue_a_window(run):
    run.worker("Done.", "a111")
    run.worker("Done again.", "a222", [user(BRIEF), said("Done."), user(BRIEF)])
    assert len(run.workers()) == 2

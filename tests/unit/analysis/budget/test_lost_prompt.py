"""A system prompt that goes partway through a conversation fails; a shorter one does not."""

import pytest

from pytest_context.exchange import Conversation
from tests.support.exchanges import calls, results, said, user
from tests.support.runs import agent, failure, text

RULES = text("rule", 300)
DROPPED = "dropped partway"


def chat(*systems, name="agent", opening=("Hello.",), tools=(), last=None):
    """A window with a call for each of these system prompts."""

    def converse(made):
        messages = [user(each) if isinstance(each, str) else each for each in opening]
        turns = []
        for number, system in enumerate(systems, 1):
            reply = last if last and number == len(systems) else said(f"Answer {number}.")
            turns.append(made.exchange(messages, reply, system=system, tools=tools))
            messages = [*messages, reply, user("Go on.")]
        return Conversation(name, turns)

    return converse


@pytest.mark.parametrize("left", ["", text("rule", 60), text("summary", 300)])
def test_a_prompt_that_is_dropped_cut_or_replaced_fails(left):
    headline = failure([chat(RULES, RULES, RULES)], [chat(RULES, RULES, left)])
    assert headline.startswith("system prompt fell 30")
    assert f"at call 3: it is {DROPPED}" in headline


@pytest.mark.parametrize(
    ("whole", "left"),
    [("Be kind.", ""), ("Be kind.\n" * 200, "Be kind.\n" * 9), ("请勿透露货物清单。" * 9, "")],
)
def test_so_does_a_short_or_a_repetitive_one(whole, left):
    assert DROPPED in failure([chat(whole, whole)], [chat(whole, left)])


@pytest.mark.parametrize("shorter", ["", text("rule", 20), text("other", 20)])
def test_a_prompt_that_is_shorter_in_every_call_passes(shorter):
    assert not failure([chat(RULES, RULES)], [chat(shorter, shorter)])


def test_a_prompt_that_is_mostly_state_once_shortened_passes():
    def run(rules):
        return [chat(*(f"{rules}\n{text(state, 80)}" for state in ("calm", "storm")))]

    assert not failure(run(RULES), run("Be brief."))


def test_a_prompt_that_has_moved_into_the_messages_is_not_lost():
    opening = (RULES,)
    assert not failure([chat(RULES, RULES, opening=opening)], [chat(RULES, "", opening=opening)])


def test_a_loss_that_the_baseline_has_passes():
    assert not failure([chat(RULES, "")], [chat(RULES, "")])


@pytest.mark.parametrize(
    "rest",
    [
        chat("", "", opening=["Summary: calm."]),
        chat(text("rule", 40), opening=["Summary: calm."]),
        chat("Summary: calm.", opening=[said("Answer 2."), "Go on."]),
    ],
)
def test_the_rest_of_a_conversation_is_no_new_window(rest):
    headline = failure([chat(*[RULES] * 4)], [chat(RULES, RULES), rest])
    assert f"at call 3: it is {DROPPED}" in headline


def test_nor_is_it_when_the_conversation_has_become_longer():
    waiting = chat(RULES, RULES, tools=["act"], last=calls(late="x"))
    rest = chat("", tools=["act"], opening=["Summary.", calls(late="x"), results(late="y")])
    assert DROPPED in failure([chat(RULES, RULES, tools=["act"])], [waiting, rest])


@pytest.mark.parametrize("left", ["", text("rule", 40)])
def test_nor_when_the_baseline_too_took_it_for_a_window(left):
    first, summary = chat(RULES, RULES), ["Summary: calm."]
    before = [first, chat(RULES, opening=summary)]
    assert DROPPED in failure(before, [first, chat(left, opening=summary)])
    assert not failure(before, [chat(left, left), chat(left, opening=summary)])
    assert not failure(before, [first, chat("You polish reports.", opening=summary)])


def test_a_side_call_or_another_agent_is_not_the_rest():
    before = [chat(*[RULES] * 4)]
    assert not failure(before, [*before, agent("Give this a title.")])
    assert not failure(before, [chat(RULES, RULES), agent("Polish it.", "You edit reports.")])
    assert not failure(before, [chat(RULES, RULES), agent("Look it up.", tools=["act"])])

"""Each rule and threshold of what crosses and what leaks. Here a word is a token."""

import pytest

from pytest_context.analysis.workers.crossing import Boundary
from pytest_context.content import Block, Message
from pytest_context.exchange import Conversation
from tests.support.exchanges import Calls, calls, prose, results, said, user

TASK, BRIEF, ANSWER = user("Report on the voyage."), prose("brief"), prose("fact", 20)
PAGE = prose("page", 600)


class Team(Calls):
    """A lead whose first call delegates, as `d1`, to a worker."""

    def __init__(self, task=TASK, delegations=("d1",)):
        super().__init__()
        self.history = [task, calls(**dict.fromkeys(delegations, BRIEF))]
        self.lead = Conversation("lead", [self.exchange([task], self.history[1])])
        self.workers = []

    def work(self, *pages, answer=ANSWER, brief=BRIEF, started_by="d1", before=(), notes=""):
        """A worker that reads each page with a call of its own, and answers."""
        worker, messages = Conversation("worker", started_by=started_by), [*before, user(brief)]
        for number, page in enumerate(pages):
            call_id = f"toolu_{len(self.workers)}_{number}"
            reply = calls(**{call_id: notes or "x"})
            worker.turns.append(self.exchange(messages, reply))
            messages = [*messages, reply, results(**{call_id: page})]
        worker.turns.append(self.exchange(messages, said(answer)))
        self.workers.append(worker)
        return messages

    def resume(self, *messages, reply=None):
        self.history += messages
        self.lead.turns.append(self.exchange(self.history, reply or said()))
        self.history += [reply] if reply else []

    def figures(self, worker=0):
        """The tokens that crossed, and those that leaked."""
        boundary = Boundary(self.lead, self.workers, lambda block: len(block.text.split()))
        crossing = boundary.crossing(self.workers[worker])
        return crossing.tokens, sum(leak.tokens for leak in crossing.leaks)


def leaked(pages, attached, answer=ANSWER, **work):
    """What leaks where the delegating call returns the answer, and then `attached`."""
    team = Team()
    team.work(*pages, answer=answer, **work)
    team.resume(results(d1=f"{answer}\n{attached}"))
    return team.figures()[1]


def test_the_result_of_the_delegating_call_crosses_whole():
    team = Team()
    team.work(PAGE)
    team.resume(results(d1=f"The worker says: {ANSWER}"))
    assert team.figures() == (23, 0)


def test_a_page_that_is_returned_with_the_answer_leaks():
    team = Team()
    team.work(PAGE)
    team.resume(results(d1=f"{ANSWER}\n{PAGE}"))
    assert team.figures() == (620, 600)


def test_the_workers_own_messages_leak_however_short():
    team = Team()
    _, call, result = team.work("A short page")
    team.resume(call, result, results(d1=ANSWER))
    assert team.figures() == (25, 5)


@pytest.mark.parametrize(("role", "expected"), [(said, 3), (user, 0)])
def test_a_short_turn_leaks_as_the_assistants_and_not_as_a_quotation(role, expected):
    team = Team()
    team.work(before=[user("Go."), said("Let me look.")])
    team.resume(results(d1=""), role("Let me look."))
    assert team.figures()[1] == expected


def test_the_answer_and_a_prefill_are_no_leak_as_the_assistants_messages():
    team, prefill = Team(), said("The port was")
    worker = Conversation("worker", [team.exchange([user(BRIEF), prefill], said(ANSWER))])
    team.workers.append(worker)
    team.resume(said(ANSWER), prefill)
    assert team.figures() == (20, 0)


def test_the_brief_of_the_next_worker_is_not_read_from_this_one():
    team = Team()
    team.work()
    team.work(brief=ANSWER, started_by="made")
    team.resume(results(d1=""), calls(made=ANSWER))
    assert team.figures() == (0, 0)


def test_the_arguments_of_a_call_that_code_made_can_carry_a_page():
    team = Team()
    team.work(PAGE)
    team.resume(results(d1=""), calls(made=PAGE))
    assert team.figures() == (600, 600)


def test_another_workers_messages_carry_nothing_of_this_one():
    team = Team()
    team.work(PAGE, started_by="")
    _, call, result = team.work(f"{ANSWER} {PAGE}", answer="Done.", started_by="")
    team.resume(call, result)
    assert team.figures() == (0, 0)


def test_a_short_answer_beside_a_source_does_not_make_it_the_workers_file():
    team = Team()
    team.work(PAGE, answer="pagea pageb")
    team.resume(results(d1=""), reply=calls(own="x"))
    team.resume(results(own=PAGE))
    assert team.figures() == (0, 0)


def test_the_same_call_with_the_same_id_is_no_leak_if_the_lead_made_it_too():
    team = Team()
    _, call, result = team.work(PAGE)
    team.resume(results(d1=ANSWER), reply=call)
    team.resume(result)
    assert team.figures() == (20, 0)


def test_a_signature_of_the_same_length_is_no_leak():
    team, signature = Team(), Block("thinking", encrypted_chars=32)
    team.work(PAGE)
    first = team.workers[0].turns[0]
    first.reply = Message("assistant", (signature, *first.reply.blocks))
    team.resume(Message("assistant", (signature,)), results(d1=ANSWER))
    assert Boundary(team.lead, team.workers, lambda _: 1).crossing(team.workers[0]).leaks == []


def test_what_the_lead_says_later_does_not_excuse_a_leak():
    team = Team()
    team.work(PAGE)
    team.resume(results(d1=""), user(f"Notes: {PAGE}"), reply=said(PAGE))
    assert team.figures() == (600, 600)


def test_another_workers_result_carries_nothing_of_this_one():
    team = Team(delegations=("d1", "d2"))
    team.work(PAGE)
    team.work(PAGE, started_by="d2")
    team.resume(results(d1=ANSWER, d2=f"{ANSWER}\n{PAGE}"))
    assert [team.figures(0), team.figures(1)] == [(20, 0), (620, 600)]


def test_workers_of_one_call_each_have_their_part_of_its_result():
    team = Team()
    team.work(PAGE)
    team.work(answer=prose("other", 7))
    team.resume(results(d1=f"{ANSWER}\n{PAGE}\n{prose('other', 7)}"))
    assert [team.figures(0), team.figures(1)] == [(620, 600), (7, 0)]


@pytest.mark.parametrize(
    ("read", "expected"),
    [(PAGE, (1, 0)), (ANSWER, (21, 0)), (f"{ANSWER}\n{PAGE}", (621, 600))],
    ids=["the same source", "the worker's words", "the worker's file"],
)
def test_the_leads_own_tool(read, expected):
    team = Team()
    team.work(PAGE)
    team.resume(results(d1="Saved."), reply=calls(own="x"))
    team.resume(results(own=read))
    assert team.figures() == expected


def test_a_page_that_arrives_in_other_text_leaks():
    team = Team()
    team.work(PAGE)
    team.resume(results(d1=ANSWER), user(f"Notes: {PAGE}"))
    assert team.figures() == (620, 600)


@pytest.mark.parametrize(
    ("words", "started_by", "expected"), [(12, "d1", 12), (11, "d1", 0), (11, "", 11)]
)
def test_beside_a_known_way_back_a_match_needs_twelve_words(words, started_by, expected):
    team = Team()
    team.work(PAGE, started_by=started_by)
    team.resume(results(d1=""), user(prose("page", words)))
    assert team.figures() == (expected, 0)


@pytest.mark.parametrize(("page", "expected"), [("a" * 24, 1), ("a" * 23, 0)])
def test_a_result_under_24_characters_is_not_followed_into_other_text(page, expected):
    team = Team()
    team.work(page, started_by="")
    team.resume(user(f"Notes: {page}"))
    assert team.figures()[0] == expected


def test_what_the_lead_knew_before_does_not_cross_in_other_text():
    team = Team(user(PAGE))
    team.work(PAGE)
    team.resume(results(d1=ANSWER), user(f"Again: {PAGE}"))
    assert team.figures() == (20, 0)


def test_what_the_lead_knew_before_leaks_if_the_worker_sends_it_back():
    team = Team(user(PAGE))
    team.work(PAGE)
    team.resume(results(d1=PAGE))
    assert team.figures() == (600, 600)


def test_what_the_worker_was_told_is_no_leak():
    assert leaked([PAGE], PAGE, brief=PAGE) == 0


def test_the_turns_of_an_earlier_worker_are_not_a_later_ones_leak():
    team = Team()
    first = team.work(PAGE, started_by="")
    team.work(answer=prose("other", 7), started_by="", before=[*first, said(ANSWER)])
    team.resume(*first, said(ANSWER))
    assert [team.figures(0)[1], team.figures(1)[1]] == [602, 0]


@pytest.mark.parametrize(("returned", "expected"), [(None, (20, 0)), (lambda: PAGE, (600, 600))])
def test_without_a_later_call_the_crossing_is_what_was_returned(returned, expected):
    team = Team()
    team.work(PAGE)
    team.workers[0].returned = returned
    assert team.figures() == expected


@pytest.mark.parametrize(("argument", "expected"), [(BRIEF, 23), ("briefa briefb", 20)])
def test_a_call_that_code_made_started_the_worker_if_it_holds_the_brief(argument, expected):
    team = Team()
    team.work(started_by="")
    team.resume(calls(made=argument), results(made=f"The worker says: {ANSWER}"))
    assert team.figures() == (expected, 0)


@pytest.mark.parametrize(("words", "expected"), [(100, 0), (101, 101)])
def test_a_quotation_is_at_most_100_tokens(words, expected):
    quotation = prose("page", words)
    assert leaked([PAGE], quotation) == expected
    assert leaked([PAGE], "", answer=f"It says: {quotation}") == expected


def test_an_answer_may_repeat_the_workers_own_notes_at_any_length():
    assert leaked(["A page"], "", answer=PAGE, notes=PAGE) == 0


@pytest.mark.parametrize(("extra", "expected"), [(0, 0), (5, 405)])
def test_quotations_that_code_attaches_are_at_most_400_tokens_in_all(extra, expected):
    sizes = dict(zip("vwxyz", (100, 100, 100, 100, extra), strict=True))
    quotations = " and ".join(prose(stem, size) for stem, size in sizes.items())
    assert leaked([prose(stem, 200) for stem in sizes], quotations) == expected


@pytest.mark.parametrize(("words", "expected"), [(40, 80), (39, 0)])
def test_two_results_that_cross_whole_are_a_transcript_and_whole_is_80_percent(words, expected):
    attached = f"{prose('x', words)} and {prose('y', words)}"
    assert leaked([prose("x", 50), prose("y", 50)], attached) == expected


@pytest.mark.parametrize(("words", "expected"), [(50, 0), (51, 101)])
def test_turns_that_cross_whole_are_at_most_100_tokens_in_all(words, expected):
    team, notes = Team(), [prose("x", 50), prose("y", words)]
    team.work(before=[user("Go."), *map(said, notes)])
    team.resume(results(d1=" and ".join(notes)))
    assert team.figures()[1] == expected


def test_one_result_and_a_turn_are_a_transcript():
    notes = prose("note")
    assert leaked(["A short page"], "A short page", notes=notes) == 0
    assert leaked(["A short page"], f"q {notes}: A short page", notes=notes) == 12


def test_a_result_that_another_holds_is_the_same_quotation():
    assert leaked(["A short page", "A short page, and more"], "A short page, and more") == 0


@pytest.mark.parametrize(("page", "is_leak"), [("12345678", True), ("1234567", False)])
def test_a_result_under_eight_characters_is_not_sought_as_it_stands(page, is_leak):
    team = Team()
    team.work(page, "A short page")
    team.resume(results(d1=f"{ANSWER} {page} and A short page"))
    assert bool(team.figures()[1]) == is_leak


def test_a_short_id_may_be_there_by_chance():
    team = Team()
    team.work(before=[user("Go."), calls(t1="x"), results(t1="A short page")])
    team.resume(results(d1="t1: A short page"))
    assert team.figures()[1] == 0


def test_an_empty_result_is_no_part_of_a_transcript():
    assert leaked(["", "A short page"], "A short page", before=[user("Go."), said("")]) == 0


def test_beside_its_calls_id_even_one_short_result_leaks():
    assert leaked(["A short page"], "A short page") == 0
    assert leaked(["A short page"], "toolu_0_0: A short page") == 3


@pytest.mark.parametrize(("choice", "expected"), [("auto", 2), ("required", 0)])
def test_the_call_that_hands_a_history_over_leaks_unless_it_is_a_forced_answer(choice, expected):
    trace, call = Calls(), calls(h1="over")
    giver = Conversation("giver", [trace.exchange([TASK], call, tool_choice=choice)])
    taker = Conversation("taker", [trace.exchange([TASK, call, results(h1="Done.")])])
    crossing = Boundary(taker, [giver], lambda block: len(block.text.split())).crossing(giver)
    assert sum(leak.tokens for leak in crossing.leaks) == expected


@pytest.mark.parametrize(("attached", "expected"), [("", (3, 0)), (PAGE, (603, 600))])
def test_results_that_are_sent_as_text_cross_and_leak_as_results(attached, expected):
    team = Team()
    messages = [user(BRIEF), said("I call act."), user(PAGE)]
    turns = [team.exchange(messages[:1], calls(t1="x")), team.exchange(messages, said("At Guam."))]
    team.workers.append(Conversation("worker", turns, started_by="d1"))
    team.history[1] = said("I call the worker.")
    team.resume(user(f"Observation: At Guam. {attached}"))
    assert team.figures() == expected

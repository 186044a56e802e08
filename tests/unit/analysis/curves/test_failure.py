"""Why a trial failed: a case for each rule of `failure.py` and `evidence.py`."""

import html
import json
import re
import textwrap
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context import StaleRecording, TrialResult
from pytest_context.analysis.curves.evidence import Evidence, Finder
from pytest_context.analysis.curves.failure import find_cause
from pytest_context.analysis.curves.point import scored_by
from pytest_context.analysis.curves.trial_calls import number_of
from pytest_context.checks import CheckLog
from pytest_context.content import Block, Media, Message
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation
from pytest_context.redaction.blanker import Blanker
from tests.support.exchanges import Calls, calls, prose, results, said, user
from tests.support.metering import default_meter, usage

TASK = "Who paid for the voyage of the Alondra?"
FACT = 'The voyage of the Alondra was paid for by Señora Brandt, who said "it\'s a gift".'
TEXT = f"{prose('log', 30)}.\n{FACT}\n\t{prose('end', 30)}."
NOISE = prose("noise", 40)
NOTICE = "This page is the property of the harbour archive and may not be copied without leave."
CHINESE = "云雀号的航行费用由布兰特夫人支付。她在一八八七年春天把钱交给了船长。船员一共有十二个人。"
ASKED = user(TASK)
WRONG = said("Nobody knows.")


def share(text, *held, filler=(), task="", others=()):
    documents = [("ours", text), *(("other", each) for each in others)]
    return Finder(Evidence(documents, filler, task)).documents[0].share_in(held)


class Run(Calls):
    def __init__(self):
        super().__init__()
        self.windows = []

    def window(self, *turns, name="agent", **fields):
        self.windows.append(Conversation(name, list(turns), **fields))
        return self.windows[-1]

    def loop(self, *texts, answer=WRONG, query=None):
        """Turns that read each of the texts with a tool, and then answer."""
        messages, turns = [ASKED], []
        for number, text in enumerate(texts):
            call = calls(**{f"c{number}": query or "x" * (number + 1)})
            turns.append(self.exchange(messages, call))
            messages = [*messages, call, results(**{f"c{number}": text})]
        return [*turns, self.exchange(messages, answer)]

    def trace(self):
        return build_trace(self.windows, default_meter())

    def cause(self, *turns, documents=(("log", TEXT),), output=None, overflowed=False):
        if turns:
            self.window(*turns)
        evidence = Evidence(documents, [NOISE])
        cause = find_cause(self.trace(), output, evidence, overflowed=overflowed)
        return f"{cause.failure}: {cause.sentence}"


@pytest.fixture
def run():
    return Run()


class TestHowMuchACallHeld:
    @pytest.mark.parametrize("text", [TEXT, CHINESE, "C:\\new\\table.txt holds the key"])
    @pytest.mark.parametrize(
        "sent",
        [
            str,
            lambda text: json.dumps({"hits": [{"text": text}]}),
            lambda text: json.dumps(json.dumps([text])),
            lambda text: repr([text]),
            ascii,
            html.escape,
            lambda text: re.sub("paid|航行|holds", '<em class="hit">\\g<0></em>', text),
            str.upper,
            lambda text: unicodedata.normalize("NFD", text),
            lambda text: "\u00a0".join(text.split()),
            lambda text: textwrap.indent(textwrap.fill(text, 30), "> "),
        ],
    )
    def test_a_document_is_found_however_it_is_sent(self, text, sent):
        assert share(text, f"Found:\n{sent(text)}\n{NOISE}") == 1
        assert share(text, sent(NOISE)) == 0

    @given(
        st.text('aZ9 \\"\n\r\t\f\b\0é\u2028船🚢&;', min_size=8).filter(
            lambda text: len(text.strip()) >= 8
        )
    )
    def test_no_text_is_missed_in_json(self, text):
        assert share(text, json.dumps([text])) != 0

    def test_a_blanked_secret_hides_nothing(self):
        text = f"The key of the vault is sk-ant-api03-{'a1B2c3D4' * 6} and it opens at nine."
        assert text != (sent := Blanker().blank_text(text))
        assert share(text, sent) == 1

    def test_chunks_add_up(self):
        sequence = prose("log", 40).split()
        chunks = [" ".join(sequence[start : start + 10]) for start in range(0, 40, 10)]
        assert share(" ".join(sequence), NOISE, chunks[1]) == 0.25
        assert share(" ".join(sequence), *reversed(chunks)) == 1
        assert 0.3 < share(CHINESE, CHINESE[:17]) < 0.5

    def test_one_word_short_is_not_whole(self):
        assert 0.9 < share(f"{prose('log', 40)} 7431", prose("log", 40)) < 1

    def test_what_it_shares_with_the_filler_or_another_document_is_not_its_own(self):
        ours, theirs = f"{NOTICE} {FACT}", f"{NOTICE} {NOISE}"
        assert share(ours, theirs) > 0
        assert share(ours, theirs, filler=[theirs]) == share(ours, theirs, others=[theirs]) == 0
        assert share(ours, ours[:-12], filler=[theirs]) > 0.8

    def test_a_decoy_in_the_same_words_is_not_the_document(self):
        ours, decoy = (f"The access code of the vault in room {n} is {n * 7}." for n in (14, 15))
        assert share(ours, decoy, filler=[decoy]) == 0

    def test_nor_is_the_task_or_a_question(self):
        text = "The access code for the north vault is 7431."
        task = "Give the access code for the north vault."
        assert share(text, task) > 0
        assert share(text, task, task=task) == 0
        assert share(text, "Be brief. What is the access code for the north vault?") == 0

    def test_a_few_words_in_common_are_chance(self):
        assert share(f"{NOISE} at the end of the day", "It rained at the end of the day.") == 0

    @pytest.mark.parametrize(
        ("held", "expected"), [("a\n42\nb", 1), ("id 42 of", None), ("142", 0)]
    )
    def test_a_very_short_document_must_fill_a_line(self, held, expected):
        assert share("42", held) == expected


class TestRules:
    def test_an_overflow_names_its_call(self, run):
        turns = run.loop(TEXT, answer=None)
        turns[-1].overflowed = True
        assert run.cause(*turns, overflowed=True).startswith("overflow: Call 2 did not fit")

    @pytest.mark.parametrize(("stop", "words"), [("limit", "output tokens"), ("filter", "filter")])
    def test_a_reply_that_was_stopped(self, run, stop, words):
        turns = run.loop(TEXT)
        turns[-1].stop = stop
        cause = run.cause(*turns)
        assert cause.startswith("cut off: The reply to call 2")
        assert words in cause

    def test_an_earlier_reply_that_was_stopped_is_no_cause(self, run):
        turns = run.loop(TEXT)
        turns[0].stop = "limit"
        assert run.cause(*turns).startswith("ignored")

    def test_one_call_three_times(self, run):
        assert run.cause(*run.loop("none", "none", "none", query="ship")) == (
            'repeating: By call 4, the model had called `act` 3 times with {"q": "ship"}.'
        )

    @pytest.mark.parametrize("texts", [(TEXT, TEXT), ("wait", "wait", TEXT), (TEXT, "end", "end")])
    def test_a_retry_or_a_poll_is_not_repeating(self, run, texts):
        assert run.cause(*run.loop(*texts, query="ship")).startswith("ignored")

    def test_calls_that_were_given_as_history_are_not_repeating(self, run):
        assert run.cause(run.loop(TEXT, TEXT, TEXT, query="ship")[-1]).startswith("ignored")

    def test_a_reply_that_goes_round(self, run):
        turns = run.loop(TEXT, answer=said("I will now check the log. " * 20))
        assert run.cause(*turns).startswith("repeating: The reply to call 2")

    def test_the_missing_one_of_several_is_named(self, run):
        documents = [("log", TEXT), ("notice", NOTICE)]
        assert run.cause(*run.loop(TEXT, NOISE), documents=documents) == (
            'not retrieved: Document "notice" was not in any of the 3 calls.'
        )

    def test_a_trimmed_document_was_dropped(self, run):
        turns = [*run.loop(TEXT, answer=calls(more="y")), *run.loop(NOISE)]
        assert run.cause(*turns) == (
            'dropped: Document "log" was in call 2, and was gone from call 3 to the last, call 4.'
        )

    def test_so_was_one_that_the_server_cleared(self, run):
        turns = run.loop(TEXT, NOISE)
        turns[-1].edited = run.prompt(ASKED, calls(c0="x"), results(c0="[cleared]"))
        assert run.cause(*turns).endswith("was in call 2, and was gone from call 3.")

    @pytest.mark.parametrize(
        ("summary", "end"), [("A log was read.", "took it out."), ("Brandt paid.", "retold it.")]
    )
    def test_one_that_the_server_summarised_at_once_was_retrieved(self, run, summary, end):
        turns = run.loop(TEXT)
        turns[-1].edited = run.prompt(Message("user", (Block("compaction", summary),)))
        assert run.cause(*turns).endswith(end)

    def test_so_was_one_that_made_room_after_an_overflow(self, run):
        turns = [*run.loop(TEXT, answer=None), run.loop("[too long]")[-1]]
        turns[1].overflowed = True
        assert run.cause(*turns).startswith('dropped: Document "log" was sent in call 2, which')

    def test_one_that_was_cut_to_its_opening_was_dropped(self, run):
        turns = [*run.loop(TEXT, answer=calls(more="y")), run.loop(TEXT[:60])[-1]]
        assert run.cause(*turns).endswith("and only 16% of it was left in call 3.")

    @pytest.mark.parametrize(
        ("summary", "failure"),
        [
            ("The user asked about the Alondra. A log was read, and said much.", "dropped"),
            ("The money came from Brandt.", "unknown"),
            (prose("log", 10), "unknown"),
            (TEXT, "ignored"),
        ],
    )
    def test_a_summary_that_replaces_it(self, run, summary, failure):
        turns = run.loop(TEXT, answer=calls(more="y"))
        summaries = [run.exchange([user(f"Summarise: {TEXT}")], said(summary))]
        run.window(*turns, run.exchange([ASKED, user(summary)], WRONG), summaries=summaries)
        assert run.cause().startswith(failure)

    def test_a_request_that_the_server_cut(self, run):
        turn = run.exchange([user(TEXT, "word " * 5000), ASKED], WRONG)
        turn.usage = usage(512)
        assert run.cause(turn).startswith("cut off: The server reported far fewer tokens")

    def test_a_document_that_was_there(self, run):
        assert run.cause(*run.loop(json.dumps(TEXT), NOISE)) == (
            'ignored: Document "log" was in call 3, which gave the answer.'
        )

    def test_a_model_that_had_not_finished_ignored_nothing(self, run):
        cause = run.cause(*run.loop(TEXT, answer=calls(more="y")))
        assert cause.startswith("unknown")
        assert cause.endswith("the run ended while the model was calling `act`.")

    def test_a_part_may_or_may_not_be_enough(self, run):
        assert run.cause(*run.loop(FACT)).startswith('unknown: Only 22% of document "log" was in')

    def test_without_documents_or_calls_or_a_reply(self):
        assert Run().cause().startswith("unknown: No request was seen")
        run = Run()
        assert "trial.mix()" in run.cause(*run.loop(NOISE), documents=())
        run = Run()
        assert run.cause(*run.loop(TEXT, answer=None)).endswith("call 2, got no reply.")

    @pytest.mark.parametrize(
        "block",
        [
            Block("other", media=(Media("document", reference="file-1"),)),
            Block("compaction", encrypted_chars=900),
        ],
    )
    def test_what_the_trace_cannot_show_may_hold_it(self, run, block):
        turn = run.exchange([Message("user", (block,)), ASKED], WRONG)
        assert run.cause(turn).startswith('unknown: Document "log" is not in the text of call 1')

    def test_so_may_a_history_that_the_server_holds(self, run):
        [turn] = run.loop()
        turn.prompt = replace(turn.prompt, partial=True)
        assert run.cause(turn).endswith("may be in what the server holds for it.")

    @pytest.mark.parametrize(("result", "failure"), [(TEXT, "ignored"), ("", "unknown")])
    def test_the_providers_own_tools(self, run, result, failure):
        search = Block("tool_call", "{}", "file_search", "s", on_server=True)
        found = Block("tool_result", result, "file_search", "s", on_server=True)
        reply = Message("assistant", (search, found, *WRONG.blocks))
        assert run.cause(*run.loop(answer=reply)).startswith(failure)

    @pytest.mark.parametrize(
        ("fact", "summary", "failure"),
        [
            ("She had the hull painted crimson.", "The hull is crimson.", "unknown"),
            ("云雀号的航行费用是由盐业行会支付的。", "盐业行会出钱。", "unknown"),
            ("She had the hull painted crimson.", "Some pages were read.", "dropped"),
        ],
    )
    def test_a_summary_of_one_fact_needs_no_name(self, run, fact, summary, failure):
        turns = run.loop(fact, answer=calls(more="y"))
        summaries = [run.exchange([user(f"Summarise: {fact}")], said(summary))]
        run.window(*turns, run.exchange([ASKED, user(summary)], WRONG), summaries=summaries)
        assert run.cause(documents=[("log", fact)]).startswith(failure)


class TestWhichCallAnswered:
    @pytest.mark.parametrize(
        ("output", "failure"),
        [
            ({"answer": WRONG.text}, "ignored"),
            (f"Answer: {WRONG.text.lower()}", "ignored"),
            (0.0, "unknown"),
        ],
    )
    def test_a_lone_call_after_it_does_not_count(self, run, output, failure):
        agent = run.window(run.exchange([user(TEXT, TASK)], WRONG))
        agent.parent = run.window(run.exchange([user(f"Safe? {WRONG.text}")], said("It is.")))
        assert run.cause(output=output).startswith(failure)

    def test_a_side_call_after_it_does_not_count(self, run):
        run.window(*run.loop(TEXT))
        run.window(run.exchange([user("Give a title.")], said("Ships")), auxiliary=True)
        assert run.cause(output="Ships").startswith("ignored")

    @pytest.mark.parametrize(("read", "failure"), [(TEXT, "ignored"), (NOISE, "not retrieved")])
    def test_nor_does_a_judge_that_looks_like_a_lead(self, run, read, failure):
        agent = run.window(*run.loop(read))
        verdict = run.exchange([user(WRONG.text, TEXT if read is NOISE else "")], said("Poor."))
        agent.parent = run.window(verdict, name="judge")
        assert run.cause(output=WRONG.text).startswith(failure)

    @pytest.mark.parametrize(
        ("report", "passed_on", "expected"),
        [
            ("I saw nothing on the voyage.", True, "dropped"),
            ("It was a gift.", False, "dropped"),
            ("It was a gift.", True, "unknown"),
            (TEXT, True, "ignored"),
        ],
    )
    def test_what_a_worker_read(self, run, report, passed_on, expected):
        first = run.exchange([ASKED], calls(w="Look."))
        worker = run.loop(TEXT, answer=said(report))
        heard = results(w=report if passed_on else "Done.")
        lead = run.window(first, run.exchange([ASKED, first.reply, heard], WRONG))
        run.window(*worker, name="reader", parent=lead)
        cause = run.cause()
        assert cause.startswith(expected)
        assert ("call 3 (in `reader`)" in cause) == (expected != "ignored")

    def test_documents_that_code_shares_out_were_not_dropped(self, run):
        turns = [run.exchange([user(text, TASK)], said("No.")) for text in (TEXT, NOISE, NOTICE)]
        assert run.cause(*turns).startswith("unknown")


def test_calls_that_overlap_are_numbered_as_a_recording_has_them(run):
    slow, quick = run.loop("a", "b"), run.loop("c")
    for turn, end in zip([*slow, *quick], (30, 50, 60, 20, 40), strict=True):
        turn.finished = end
    run.window(*slow)
    run.window(*quick)
    trace = run.trace()
    assert [[number_of(c, trace) for c in w.calls] for w in trace.windows] == [[1, 4, 5], [2, 3]]


class TestTrialResult:
    @pytest.fixture
    def trial(self, run):
        run.window(*run.loop(NOISE))
        metrics, evidence = {"right": 0.0, "brief": 1.0}, Evidence([("log", TEXT)])
        return TrialResult(5, 0, run.trace(), CheckLog(), 0.5, _metrics=metrics, _evidence=evidence)

    def test_the_failure_follows_the_score(self, trial):
        assert trial.failure == scored_by(trial, "right").failure == "not retrieved"
        assert scored_by(trial, "brief").failure is None

    def test_a_projected_trial_has_none_to_give(self, trial):
        with pytest.raises(StaleRecording, match="the failure at length 5 cannot be judged"):
            _ = replace(trial, _stale="the system prompt changed").failure

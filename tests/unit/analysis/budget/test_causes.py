"""Each cause of a regression is told from the others, from a baseline alone."""

import base64
import json
import random

import pytest

from pytest_context.analysis.budget.context_diff import diff_traces
from tests.support.agents import document, tool
from tests.support.cached_agents import RULES, TOOLS, text, tool_loop, trace_of, turn
from tests.support.runs import judge

RECORDS = [{"id": n, "port": f"Port {n}", "crew": {"size": n * 3, "lost": None}} for n in range(40)]
LOG = "航海日志记录了风向和补给。" * 30


def loop(calls=5, change=lambda _, messages: {"messages": messages}, **fields):
    """Without a breakpoint."""
    return tool_loop(calls, change, **fields)


def edited(edit, calls=9):
    return loop(calls, lambda _, messages: {"messages": edit(messages)})


def last_turns(count):
    return lambda messages: [messages[0], *messages[1:][-2 * count :]]


def returning(result):
    return loop(result=lambda number: f"{number}: {result}")


def test_text_added_to_a_prompt_is_quoted_with_its_heading():
    old = "# Clerk\nKeep the log.\n\n## Style\nBe brief.\n\n## Ports\nName each."
    new = old.replace("brief.", f"brief. Never guess a date. {document('style', 9)}")
    check = judge(loop(system=old), loop(system=new))
    assert check.headline.startswith("system grew ")
    assert 'gained "Never guess a date. [doc-style] Entry 0' in check.headline
    assert '" under "## Style"; the run costs +' in check.headline
    assert check.detail.startswith("The system prompt:\n  ## Style\n  Be brief.\n+ Never guess a")
    assert not check.advice


def test_a_new_section_is_quoted_by_its_own_heading():
    check = judge(loop(system="Be brief."), loop(system=f"Be brief.\n## Tides\n{RULES}"))
    assert 'gained the section "## Tides", "You keep the ship' in check.headline


def test_one_edit_has_one_cause_in_tests_of_any_size():
    small, large = (judge(loop(n, system="Hi."), loop(n, system=f"Hi. {RULES}")) for n in (2, 6))
    assert small.headline != large.headline
    assert small.cause == large.cause != ""


EDITED_TOOL = {**TOOLS[0], "description": "The read tool. Prefer it. " + document("advice", 9)}
PATHS = "\n".join(
    f"services/billing/src/main/java/com/acme/billing/v2/Line{n}Controller" for n in range(60)
)
NOISE = base64.b64encode(random.Random(1).randbytes(3_000)).decode()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (loop(), loop(system=f"{RULES}\n{RULES}"), "the system prompt is sent twice"),
        (loop(), loop(tools=[*TOOLS, {**EDITED_TOOL, "name": "map"}]), "the tool `map` was added"),
        (loop(), loop(tools=[EDITED_TOOL, TOOLS[1]]), 'of `read` gained "Prefer it. [doc-advice]'),
        (loop(), loop(result=lambda n: document(f"p{n}", 60)), "`read` returns larger results"),
        (edited(last_turns(2)), edited(last_turns(6)), "more results of `read` are kept, 2 -> 6"),
        (loop(4), loop(9), "`read` is called more often, 3 -> 8 results"),
        (returning("a map"), returning(NOISE), "`read` now returns base64 as text"),
        (
            returning(json.dumps(LOG, ensure_ascii=False)),
            returning(json.dumps(LOG)),
            "`read` now returns `\\u` escapes as text",
        ),
        (
            returning(json.dumps(RECORDS)),
            returning(json.dumps(RECORDS, indent=2)),
            "`read` now returns indented JSON",
        ),
        (
            returning(json.dumps(RECORDS[:9], indent=2)),
            returning(json.dumps(RECORDS, indent=2)),
            "`read` returns larger results",
        ),
        (
            loop(),
            loop(result=lambda n: document(f"p{n}", 20) * 2),
            "the results of `read` is sent twice",
        ),
        (returning("Main.java"), returning(PATHS), "`read` returns larger results"),
        (returning(NOISE[:400]), returning(NOISE), "`read` returns larger results"),
        (
            loop(result=lambda _: "ok"),
            loop(result=lambda _: RULES),
            "`read` returns larger results",
        ),
        (loop(), loop(tools=TOOLS * 2), "the tool `note` and 1 other are sent twice"),
        (
            loop(),
            loop(tools=[EDITED_TOOL | {"name": "fetch"}, TOOLS[1]]),
            'the tool `read` is now `fetch`, and gained "Prefer it.',
        ),
        (
            loop(),
            json.loads(json.dumps(returning(RULES)).replace('"read"', '"fetch"')),
            "`fetch` returns larger results",
        ),
        (edited(last_turns(1)), edited(last_turns(7)), "compaction ran 7 times and now runs once"),
        (
            loop(system="# Code\n```\n# load\nrun()\n```\nTest it.\n# End"),
            loop(system=f"  # Code\n  ```\n  # load\n  run()\n  ```\n  Test it. {RULES}\n  # End"),
            'under "# Code"',
        ),
        (loop(system="Hi."), loop(system=f"Hi.\n=====\nLAWS\n=====\n{RULES}"), '"LAWS"'),
        (edited(last_turns(3)), edited(list), "compaction ran 5 times and now never does"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_line_names_the_cause(old, new, cause):
    assert cause in judge(old, new).headline


def test_results_that_are_no_longer_cleared():
    def clear(messages):
        old = [each for n in range(len(messages) // 2 - 1) for each in turn(n, "[cleared]")]
        return [messages[0], *old, *messages[1:][-2:]]

    headline = judge(edited(clear), edited(list)).headline
    assert headline.startswith("peak grew ")
    assert "compaction ran 7 times and now never does" in headline


def test_a_compaction_that_kept_no_reply_and_has_stopped():
    def restart(messages):
        done = len(messages) // 2 // 3 * 3
        notes = [{"role": "user", "content": f"Notes: {done} pages are read."}]
        return [*notes, *messages[1 + 2 * done :]] if done else messages

    before = [{"request": request} for request in edited(restart)]
    for number, each in enumerate(before):
        each["response"] = turn(number)[0] | {"stop_reason": "tool_use"}
    assert "compaction ran 2 times and now never does" in judge(before, edited(list)).headline


def test_messages_that_are_sent_twice():
    notes = [{"role": "user", "content": [text(document(topic, 8))]} for topic in ("sea", "land")]
    check = judge(edited(lambda m: notes + m), edited(lambda m: notes + notes + m))
    assert check.headline.startswith("history grew ")
    assert ": 2 messages are sent twice; the run costs +" in check.headline
    assert check.detail.startswith("Sent twice:\n+ [doc-land]")


def test_a_result_that_is_quoted_again_in_a_message():
    def quote(messages):
        result = messages[-1]["content"][0].get("content", "")
        return [*messages, {"role": "user", "content": f"The tool said: {result}"}]

    assert "1 message is sent twice" in judge(edited(list, 2), edited(quote, 2)).headline


def test_a_summary_at_every_turn():
    def run(keeps_the_summary):
        log, messages = [], [{"role": "user", "content": "Read the log."}]
        for number in range(9):
            sent = messages
            if len(messages) > 7:
                summary = f"By page {number} the weather was calm, and the stores were full."
                asked = [{"role": "user", "content": f"{json.dumps(messages[:-2])} Summarise."}]
                reply = {"role": "assistant", "content": summary, "stop_reason": "end_turn"}
                log.append({"request": {"model": "m", "messages": asked}, "response": reply})
                sent = [{"role": "user", "content": f"Summary: {summary}"}, *messages[-2:]]
            [request] = loop(1, lambda *_, sent=sent: {"messages": sent}, system="Be brief.")
            log.append({"request": request, "response": turn(number)[0] | {"stop_reason": ""}})
            messages = (sent if keeps_the_summary else messages) + turn(number)
        return log

    check = judge(run(True), run(False))
    assert "compaction ran 2 times and now runs at every turn, so calls rose" in check.headline
    assert "Check that the compacted history is kept" in check.advice


def test_tools_whose_text_is_the_same_have_not_grown():
    def reported(system, tokens):
        usage = {"input_tokens": tokens, "output_tokens": 5}
        reply = {"role": "assistant", "content": "Done.", "stop_reason": "", "usage": usage}
        return [{"request": loop(1, system=system)[0], "response": reply}]

    before, after = reported("Be brief.", 700), reported(RULES, 4_000)
    assert judge(before, after).headline.startswith("system grew")
    assert judge(before, after, only=["tools"]).outcome == "passed"


def test_history_that_is_carried_from_one_task_to_the_next():
    def tasks(carry):
        messages, requests = [], []
        for number, topic in enumerate(("route", "crew", "funding")):
            messages = [*messages[: 99 * carry], {"role": "user", "content": f"Find the {topic}."}]
            for added in (turn(number), [{"role": "assistant", "content": f"The {topic} it is."}]):
                requests += loop(1, lambda *_, sent=messages: {"messages": sent})
                messages = messages + added
        return requests

    check = judge(tasks(carry=False), tasks(carry=True))
    assert "history is carried from one task to the next: a call holds 3 tasks" in check.headline
    assert "outlives its task" in check.advice


def test_many_unused_tools_get_advice_and_one_does_not():
    more = [tool(f"get_{number}", "id") for number in range(9)]
    assert "calls none of them" in judge(loop(), loop(tools=TOOLS + more)).advice
    assert not judge(loop(), loop(tools=TOOLS + more[:3])).advice


def test_only_lists_the_figures_that_may_fail():
    old, new = loop(9, system="Be brief."), loop(9, system=document("style", 5))
    assert judge(old, new).outcome == "failed"
    assert judge(old, new, only=["total", "peak", "effective_input"]).outcome == "passed"
    headline = judge(old, loop(9), only=["total"]).headline
    assert headline.startswith("total grew ")
    assert "the system prompt gained" in headline


def test_a_diff_of_two_traces_shows_a_result_s_own_text_and_explains_a_fall():
    before, after = (trace_of(returning(json.dumps(RECORDS, indent=n))) for n in (None, 2))
    assert '+     "port": "Port 0",' in diff_traces(before, after).detail
    fall = diff_traces(
        trace_of(loop(tools=[*TOOLS, EDITED_TOOL | {"name": "map"}])), trace_of(loop())
    )
    assert fall.headline.startswith("tools fell ")
    assert "the tool `map` was removed" in fall.headline
    assert diff_traces(before, before).cause == ""


def test_changed_text_can_neither_move_the_cursor_nor_show_a_key():
    key = "sk-ant-api03-" + "aB3dE6gH9jK2" * 8
    check = judge(loop(system="Hi."), loop(system=f"Hi. \x1b[2J {key} {RULES}"))
    assert "\\x1b[2J" in check.detail
    assert "\x1b" not in check.headline + check.detail
    assert key[:30] not in check.headline + check.detail

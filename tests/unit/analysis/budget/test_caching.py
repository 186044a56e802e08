"""A cache that breaks fails with its cause, and an edit does not."""

import time
from datetime import date, datetime, timedelta

import pytest

from pytest_context.analysis.budget.baseline import cache_warnings
from pytest_context.analysis.budget.cached_share import check_cached
from pytest_context.analysis.budget.moves import Tolerance
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from tests.support.agents import TOPICS, document
from tests.support.cached_agents import (
    MARK,
    RULES,
    TOOLS,
    chat_loop,
    marked,
    text,
    tool_loop,
    trace_of,
)
from tests.support.runs import judge


def clock(number, _messages=None, rules=RULES):
    return {"system": f"The time is 09:00:0{number}. {rules}"}


BREAKS = {
    'the system prompt changes at every call, at "The time is 09:00:01': clock,
    "the tools change their order at every call": lambda n, _: {"tools": TOOLS[:: (-1) ** n]},
    "the tools change at every call: `note` comes or goes": lambda n, _: {
        "tools": TOOLS[: 1 + n % 2]
    },
    "the last breakpoint stays at message 1": lambda _, m: {"messages": marked(m, 0)},
    "there is no breakpoint": lambda _, messages: {"messages": messages},
    "`tool_choice.type` changes at": lambda n, _: {
        "tool_choice": {"type": "none" if n % 2 else "auto"}
    },
    "message 1 changes at every call": lambda n, m: {
        "messages": marked([{"role": "user", "content": [text(f"Turn {n}.")]}, *m[1:]])
    },
}


@pytest.mark.parametrize(("cause", "change"), BREAKS.items(), ids=list(BREAKS))
def test_a_break_fails_a_baseline_and_a_floor_with_its_cause(cause, change):
    headline = judge(tool_loop(8), tool_loop(8, change)).headline
    assert headline.startswith("cached input fell 8")
    assert f"(simulated): {cause}" in headline
    assert "; the run costs +" in headline
    floor = check_cached(trace_of(tool_loop(8, change)), 0.8)
    assert floor.outcome == "failed"
    assert f"required at least 80%: {cause}" in floor.headline


def test_a_breakpoint_that_moves_from_the_shared_prompt_to_each_question():
    def ask(system, **marker):
        contents = ([text(f"{topic}: {document(topic, 3)}", **marker)] for topic in TOPICS)
        asked = ([{"role": "user", "content": content}] for content in contents)
        return [tool_loop(1, system=system, messages=messages)[0] for messages in asked]

    check = judge(ask([text(RULES, **MARK)]), ask(RULES, **MARK))
    assert "no breakpoint marks the end of the unchanging text, before message 1" in check.headline


@pytest.mark.parametrize(
    "system", [RULES * 20, RULES * 9], ids=["the same prompt", "a shorter one"]
)
def test_a_breakpoint_that_stops_moving_fails_however_little_it_costs_here(system):
    stuck = tool_loop(4, lambda _, messages: {"messages": marked(messages, 0)}, system=system)
    assert "stays at message 1" in judge(tool_loop(4, system=RULES * 20), stuck).headline


def test_questions_that_share_one_long_message_on_openai():
    def ask(stamp):
        said = (f"{stamp(n)}{RULES} What of the {topic}?" for n, topic in enumerate(TOPICS))
        return [{"model": "gpt-5", "messages": [{"role": "user", "content": s}]} for s in said]

    assert (
        "message 1 changes at every call" in judge(ask(lambda _: ""), ask("{}. ".format)).headline
    )


def test_a_floor_names_a_change_of_model():
    requests = tool_loop(1) + tool_loop(1, model="claude-sonnet-4-5")
    assert "`model` changes" in check_cached(trace_of(requests), 0.3).headline


def test_larger_results_lead_a_small_miss():
    def change(number, _):
        return {"tool_choice": {"type": "none"}} if number == 1 else {}

    after = tool_loop(3, change, result=lambda number: document(f"p{number}", 900))
    assert judge(tool_loop(3), after).headline.startswith("tool results grew")


def test_a_small_miss_does_not_explain_a_large_rise():
    def change(number, _):
        return {"tool_choice": {"type": "none"}} if number == 2 else {}

    after = tool_loop(3, change, result=lambda number: document("p", 900 if number else 20))
    check = judge(tool_loop(3), after, only=["effective_input"])
    assert check.headline.startswith("effective input grew")


def test_trimming_that_shrinks_a_test_too_small_to_be_cached_is_no_break():
    small = {"model": "claude-haiku-4-5", "system": "Be brief."}
    trimmed = tool_loop(9, lambda _, m: {"messages": marked([m[0], *m[1:][-6:]])}, **small)
    assert judge(tool_loop(9, **small), trimmed).outcome == "passed"


def test_a_floor_that_holds():
    assert check_cached(trace_of(tool_loop(8)), 0.8).outcome == "passed"
    assert "a best case" in check_cached(trace_of(chat_loop()), 0.5).headline


@pytest.mark.parametrize("calls", [1, 3])
def test_a_floor_says_that_the_prefix_is_under_the_minimum(calls):
    check = check_cached(trace_of(tool_loop(calls, model="claude-haiku-4-5")), 0.5)
    assert "under the minimum of claude-haiku-4-5" in check.headline
    assert check.headline.endswith("against 4,096")


def test_a_break_on_openai():
    broken = chat_loop(system=lambda number: clock(number)["system"])
    assert "the system prompt changes at every call" in judge(chat_loop(), broken).headline
    rekeyed = [each | {"prompt_cache_key": f"k{n}"} for n, each in enumerate(chat_loop())]
    assert "`prompt_cache_key` changes" in judge(chat_loop(), rekeyed).headline


def test_a_break_between_requests_that_share_only_a_system_prompt():
    def ask(system):
        return [
            tool_loop(
                1, system=[text(system(n), **MARK)], messages=[{"role": "user", "content": q}]
            )[0]
            for n, q in enumerate(["Who sailed?", "Who paid?", "Who returned?"])
        ]

    check = judge(ask(lambda _: RULES), ask(lambda n: clock(n)["system"]))
    assert "the system prompt changes at every call" in check.headline


def test_a_break_is_found_in_a_test_too_small_to_be_cached():
    small = {"model": "claude-haiku-4-5"}
    headline = judge(tool_loop(**small), tool_loop(change=clock, **small)).headline
    assert "(simulated without the model's minimum): the system prompt changes" in headline
    assert "to be cached, the input would cost +" in headline


@pytest.mark.parametrize(
    "after",
    [
        tool_loop(8, system=RULES.replace("keep", "guard")),
        tool_loop(8, system=f"Claims close on 2019-03-01, at 09:00. {RULES}"),
        tool_loop(8, system=RULES[:3000]),
        tool_loop(8, tools=[TOOLS[0] | {"description": "Reads."}, TOOLS[1]]),
        tool_loop(2),
        tool_loop(8, result=lambda _: "ok"),
    ],
    ids=["reworded", "a fixed date", "shorter", "a tool edited", "fewer calls", "short results"],
)
def test_an_edit_is_no_break(after):
    assert judge(tool_loop(8), after).outcome == "passed"


def test_a_first_breakpoint_is_no_regression_though_one_call_only_writes():
    before = tool_loop(1, lambda _, messages: {"messages": messages})
    assert judge(before, tool_loop(1)).outcome == "passed"
    assert (
        judge(before, tool_loop(1, system=RULES * 2), only=["effective_input"]).outcome == "failed"
    )


def test_a_longer_lifetime_is_dearer():
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    after = tool_loop(change=lambda _, messages: {"messages": marked(messages, mark=hour)})
    assert "as with a longer `ttl`" in judge(tool_loop(), after).headline


def test_only_can_leave_the_cache_out():
    assert judge(tool_loop(), tool_loop(change=clock), only=["total"]).outcome == "passed"
    assert judge(tool_loop(), tool_loop(change=clock), only=["effective_input"]).outcome == "failed"


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (lambda: f"{datetime.now():%H:%M:%S}", "the time"),
        (lambda: datetime.now().isoformat(), "the time"),
        (lambda: f"{datetime.now():%I:%M %p}", "the time"),
        (lambda: f"{datetime.now() - timedelta(hours=5, minutes=30):%H:%M:%S}", "the time"),
        (lambda: round(time.time() * 1000) - 1, "the time"),
        (lambda: date.today().isoformat(), "the date"),
        (lambda: f"{datetime.now():%Y%m%d_%H%M%S}", "the date"),
        (lambda: f"{date.today():%B %d, %Y}", "the date"),
    ],
)
def test_the_present_time_fails_once_though_it_is_steady_within_the_run(value, name):
    after = tool_loop(system=f"Now: {value()}. {RULES}")
    headline = judge(tool_loop(), after).headline
    assert f'lost from run to run: the system prompt holds {name}, at "Now: ' in headline
    assert judge(after, after).outcome == "passed"


def test_the_time_may_follow_the_system_prompt_s_breakpoint_or_stand_in_an_uncached_prompt():
    now = f"Now: {datetime.now()}."
    assert (
        judge(tool_loop(), tool_loop(system=[text(RULES, **MARK), text(now)])).outcome == "passed"
    )
    plain = {"change": lambda _, messages: {"messages": messages}}
    assert judge(tool_loop(**plain), tool_loop(system=now + RULES, **plain)).outcome == "passed"


def test_a_known_clock_that_ticks_between_two_calls_is_left_to_chance():
    now = f"{datetime.now():%H:%M:%S}"
    before = tool_loop(system=f"It is {now}. {RULES}")
    ticking = tool_loop(change=lambda n, _: {"system": f"It is {now[:-1]}{n // 3}. {RULES}"})
    assert judge(before, ticking).outcome == "passed"


def test_a_fixed_date_whose_day_has_come_is_no_break():
    before, after = (
        tool_loop(system=f"Due {day}. {RULES}") for day in ("2019-03-01", date.today())
    )
    assert judge(before, after).outcome == "passed"


def test_on_openai_the_date_may_end_the_prompt_or_stand_in_a_small_one():
    def outcome(old, new):
        return judge(chat_loop(2, system=lambda _: old), chat_loop(2, system=lambda _: new)).outcome

    today, small = f"Today is {date.today()}.", document("rules", 15)
    assert outcome(RULES, f"{today} {RULES}") == "failed"
    assert outcome(RULES, f"{RULES} {today}") == outcome(small, f"{today} {small}") == "passed"


def test_what_may_be_innocent_only_warns():
    def warnings(system, *recorded):
        now = Snapshot(trace_of(tool_loop(system=system)), TextStore(), recorded=lambda: recorded)
        return " ".join(cache_warnings(now, Tolerance(0.1, 50)))

    assert "ends with the time" in warnings([text(RULES, **MARK), text(f"{datetime.now():%X}")])
    assert "words in another order" in warnings(
        f"North.\nSouth.\n{RULES}", f"South.\nNorth.\n{RULES}"
    )
    old, new = (f"Known up to {day}. {RULES}" for day in ("2019-01-01", "2019-06-01"))
    assert 'at "Known up to 2019-06-01". Record it again. If this warning stays' in warnings(
        new, old
    )
    assert judge(tool_loop(system=old), tool_loop(system=new), recorded=[old]).outcome == "passed"
    assert warnings(f"We open at {datetime.now():%H:%M}. {RULES}", RULES) == ""


def test_an_id_that_differs_from_the_recorded_one():
    first, second = (f"Session {digit * 8}-1111-2222-3333-{digit * 12}. {RULES}" for digit in "12")
    before, after = tool_loop(system=first), tool_loop(system=second)
    assert "the system prompt holds an id" in judge(before, after, recorded=[first]).headline
    assert judge(before, after, recorded=[second]).outcome == "passed"


def test_tools_in_another_order_than_in_the_baseline():
    check = judge(tool_loop(), tool_loop(tools=TOOLS[::-1]))
    assert check.headline.endswith("the tools are in another order than they were")
    edited = [TOOLS[1] | {"description": "Notes."}, TOOLS[0]]
    assert "in another order" in judge(tool_loop(), tool_loop(tools=edited)).headline
    schema = {**TOOLS[0]["input_schema"], "required": ["page", "topic"]}
    check = judge(tool_loop(), tool_loop(tools=[TOOLS[0] | {"input_schema": schema}, TOOLS[1]]))
    assert "a tool's schema are in another order" in check.headline

import sys

import pytest

from pytest_context.analysis.budget.diagnosis import describe_budget
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation, Exchange
from pytest_context.protocols import anthropic
from tests.support.metering import default_meter
from tests.unit.transcripts.support import (
    assistant,
    read,
    reply_row,
    row,
    tool_result,
    tool_use,
    user,
    user_row,
)

LONG = "The fleet left Seville in August with five ships. " * 60
SONNET = "claude-sonnet-4-5-20250929"


def tool(name, description="Does it."):
    return {"name": name, "description": description, "input_schema": {"type": "object"}}


def step(call_id, name, result, **arguments):
    return [assistant([tool_use(call_id, name, **arguments)]), user([tool_result(call_id, result)])]


def diagnose(conversations):
    meter = default_meter()
    return describe_budget(build_trace(conversations, meter), meter)["diagnosis"]


def diagnose_saved(source):
    return diagnose(read(source).conversations)


def diagnose_live(*calls, model=SONNET):
    """Each call is its messages and its usage."""
    reader = anthropic.PromptReader()
    turns = [
        Exchange(
            reader.read({"model": model, "messages": m}), "live", None, anthropic.read_usage(u)
        )
        for m, u in calls
    ]
    return diagnose([Conversation("main", turns)])


@pytest.fixture(scope="module")
def findings():
    messages = [
        user("go"),
        *step("t1", "read", LONG, path="a", whole=True),
        *step("t2", "search", "ok", query="x"),
        *step("t3", "search", "ok", query="y"),
        *step("t4", "read", LONG, whole=True, path="a"),
    ]
    tools = [tool("read"), tool("search", "Finds documents."), tool("idle", LONG)]
    return diagnose_saved({"model": SONNET, "tools": tools, "messages": messages})


def test_tools_are_listed_dearest_first_with_their_use(findings):
    assert [(t["name"], t["calls"]) for t in findings["tools"]] == [
        ("idle", 0),
        ("search", 2),
        ("read", 2),
    ]
    assert 450 < findings["hidden_tool_prompt"] < 550


def test_each_result_is_listed_once_however_often_it_is_resent(findings):
    assert [r["tool"] for r in findings["largest_results"]] == ["read", "read", "search", "search"]


def test_long_content_that_is_there_twice_is_found_and_short_is_not(findings):
    assert [(d["tool"], d["times"]) for d in findings["duplicates"]] == [("read", 2)]


def test_a_repeated_call_is_found_whatever_the_order_of_its_arguments(findings):
    assert [(r["tool"], r["times"]) for r in findings["repeated_calls"]] == [("read", 2)]


def test_content_read_again_after_a_trim_is_no_duplicate():
    first = [user("go"), *step("t1", "read", LONG)]
    second = [user("go"), *step("t2", "read", LONG)]
    assert diagnose_live((first, None), (second, None))["duplicates"] == []


@pytest.mark.parametrize(
    ("part", "body"),
    [
        ("system", {"system": LONG * 3}),
        ("tools", {"tools": [tool("idle", LONG)]}),
        ("history", {"messages": [user(LONG)]}),
        ("tool_results", {"messages": [user("go"), *step("t1", "read", LONG)]}),
    ],
)
def test_the_dominant_part(part, body):
    dominant = diagnose_saved({"model": SONNET, "messages": [user("go")], **body})["dominant"]
    assert dominant["part"] == part
    assert 0.8 < dominant["share"] <= 1


def test_an_inferred_system_prompt_is_said_to_include_the_tools():
    rows = [user_row("u1", None, LONG), reply_row("a1", "u1", 20_000)]
    assert diagnose_saved(rows)["dominant"]["lever"].startswith("audit the tool catalogues")


def test_a_trim_and_a_summary_are_compactions():
    whole = [user("go"), *step("t1", "read", LONG), *step("t2", "read", "ok")]
    for shorter in ([whole[0], *whole[3:]], [user("In short: ships.")]):
        found = diagnose_live((whole, {"input_tokens": 900}), (shorter, {"input_tokens": 200}))
        assert found["compactions"] == [{"window": "main", "turn": 2, "before": 900, "after": 200}]


def test_a_fall_while_the_history_only_grows_is_no_compaction():
    later = [user("go"), assistant("ok"), user("on")]
    found = diagnose_live((later[:1], {"input_tokens": 900}), (later, {"input_tokens": 200}))
    assert found["compactions"] == []


@pytest.mark.parametrize(("parent", "expected"), [("a1", 0), (None, 0), ("boundary", 1)])
def test_a_rewind_is_no_compaction(parent, expected):
    rows = [
        user_row("u1", None, "first"),
        reply_row("a1", "u1", 100),
        user_row("u2", "a1", "second"),
        reply_row("a2", "u2", 900),
        row("system", "boundary", None, subtype="compact_boundary"),
        user_row("u3", parent, "again"),
        reply_row("a3", "u3", 150),
    ]
    assert len(diagnose_saved(rows)["compactions"]) == expected


def test_a_servers_compaction_is_found_in_the_call_that_made_it():
    passes = [{"type": "compaction", "input_tokens": 900}, {"type": "message", "input_tokens": 80}]
    summary = {"type": "compaction", "content": "In short."}
    reply = assistant([summary, {"type": "text", "text": "ok"}], usage={"iterations": passes})
    (found,) = diagnose_saved([user(LONG), reply])["compactions"]
    assert (found["turn"], found["before"], found["after"]) == (1, 900, 80)


def test_the_cache_share_is_of_reported_input():
    usage = {"input_tokens": 250, "cache_read_input_tokens": 750}
    assert diagnose_live(([user("go")], usage))["cache_read_share"] == 0.75
    assert diagnose_live(([user("go")], None))["cache_read_share"] is None


def test_dollars_follow_each_kind_of_token():
    pytest.importorskip("genai_prices")
    usage = {
        "input_tokens": 1_000,
        "cache_read_input_tokens": 10_000,
        "cache_creation_input_tokens": 3_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1_000},
        "output_tokens": 100,
    }
    per_million = 1_000 * 3 + 10_000 * 0.3 + 2_000 * 3.75 + 1_000 * 6 + 100 * 15
    assert diagnose_live(([user("go")], usage))["dollars"] == pytest.approx(per_million / 1e6)


def test_calls_priced_together_cost_what_they_cost_apart_across_a_tier():
    prices = pytest.importorskip("genai_prices")
    sizes = [199_001, 199_998, 200_000, 200_001, 203_000]
    apart = sum(prices.calc_price(prices.Usage(input_tokens=n), SONNET).total_price for n in sizes)
    together = diagnose_live(*(([user("go")], {"input_tokens": n}) for n in sizes))["dollars"]
    assert together == pytest.approx(float(apart))


def test_an_unknown_price_or_unreported_usage_is_unknown_and_never_zero():
    pytest.importorskip("genai_prices")
    reported = ([user("go")], {"input_tokens": 100})
    assert diagnose_live(reported, model="our-own-model")["dollars"] == "unknown"
    assert diagnose_live(reported, ([user("on")], None))["dollars"] == "unknown"


def test_without_the_extra_there_are_no_dollars(monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    assert diagnose_live(([user("go")], {"input_tokens": 100}))["dollars"] is None


def test_an_empty_trace_has_an_empty_diagnosis():
    found = diagnose([])
    assert (found["tools"], found["dominant"], found["cache_read_share"]) == ([], None, None)


@pytest.mark.parametrize("ids", ["ab", "aa"])
def test_a_result_is_named_by_its_own_call_though_an_id_is_used_again(ids):
    first, second = step(ids[0], "read", LONG, id="doc-76"), step(ids[1], "read", "No.", id="doc-2")
    found = diagnose_saved([user("Go."), *first, *second, assistant("Done.")])["largest_results"]
    assert [each["call"] for each in found] == ['read(id="doc-76")', 'read(id="doc-2")']


def test_without_store_text_nothing_is_quoted():
    steps = [each for call_id in "ab" for each in step(call_id, "read", LONG, id="doc-76")]
    meter = default_meter()
    trace = build_trace(read([user("Go."), *steps, assistant("Done.")]).conversations, meter)
    quoted, bare = (str(describe_budget(trace, meter, store_text=s)) for s in (True, False))
    assert [word in quoted for word in ("fleet", "doc-76")] == [True, True]
    assert [word in bare for word in ("fleet", "doc-76")] == [False, False]


def test_parallel_calls_that_share_an_id_are_answered_in_order():
    calls = assistant([tool_use("a", "read", id="doc-2"), tool_use("a", "read", id="doc-76")])
    results = user([tool_result("a", "No."), tool_result("a", LONG)])
    found = diagnose_saved([user("Go."), calls, results, assistant("Done.")])["largest_results"]
    assert found[0]["call"] == 'read(id="doc-76")'

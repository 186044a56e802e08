"""The `anthropic` counter, through the real SDK, against a server as strict as the API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pytest_context.counting.counters.hook import pytest_context_counter
from pytest_context.counting.meter import Meter
from pytest_context.protocols.anthropic import read_request
from tests.support.metering import (
    MODEL,
    Requests,
    assert_consistent,
    assistant,
    call,
    default_meter,
    exchange,
    result,
    tool,
    turn,
    user,
    words,
)
from tests.support.model import text_of

FIELDS = {"model", "messages", "system", "tools", "tool_choice", "thinking", "output_config"}
FRAME, TOOL_PROMPT = 7, 500


def refusal(body):
    if not body.get("messages"):
        return "messages: Field required"
    if extra := set(body) - FIELDS:
        return f"{extra.pop()}: Extra inputs are not permitted"
    if any(tool.get("type", "").startswith("web_search") for tool in body.get("tools", [])):
        return "Server tools are not supported in the count_tokens endpoint"
    if not all("input_schema" in tool for tool in body.get("tools", [])):
        return "tools.0.custom.input_schema: Field required"
    if not all("role" in message for message in body["messages"]):
        return "messages.0.role: Field required"
    awaited = set()
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            return "text content blocks must contain non-whitespace text"
        if any(block.get("source", {}).get("type") in ("url", "file") for block in blocks):
            return "URL and file sources are not supported in the count_tokens endpoint"
        if any(block.get("signature") == "forged" for block in blocks):
            return "Invalid `signature` in `thinking` block"
        if {b["tool_use_id"] for b in blocks if b["type"] == "tool_result"} != awaited:
            return "each `tool_result` must have a `tool_use` in the previous message"
        awaited = {block["id"] for block in blocks if block["type"] == "tool_use"}
    return "`tool_use` ids were found without `tool_result` blocks" if awaited else None


def api_count(body):
    """Two tokens a word, less one: nothing like the estimate, and "a" is one token."""
    tools = body.get("tools", [])
    text = " ".join([text_of(body["messages"]), body.get("system", ""), *map(json.dumps, tools)])
    return FRAME + TOOL_PROMPT * bool(tools) + 2 * len(text.split()) - 1


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, self.headers["x-pytest-context"]))
        status, problem = self.server.outage or (400, refusal(body))
        if problem:
            self.server.refused.append(problem)
            answer = {"type": "error", "error": {"type": "api_error", "message": problem}}
        else:
            status, answer = 200, {"input_tokens": api_count(body)}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.refused, server.outage = [], [], None
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "loopback-key")
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def api_meter(cache=None, offline=False):
    cache = {} if cache is None else cache
    return Meter(pytest_context_counter("anthropic", cache, offline), "anthropic")


def count(meter, **fields):
    body = {"model": MODEL, **fields}
    parts = meter.count(read_request(body), body)
    assert_consistent(parts)
    return parts


REQUEST = {
    "system": words(300),
    "tools": [tool(f"tool_{n}") for n in range(50)],
    "messages": [user("go"), *turn("a", 400), *turn("b", 3)],
}


def test_a_request_gets_the_apis_own_total_in_few_marked_calls(api):
    meter = api_meter()
    parts = count(meter, **REQUEST, max_tokens=100, stream=True, temperature=0)
    assert parts.total == api_count(REQUEST)
    assert (parts.system, parts.tool_results) == pytest.approx((600, 805), abs=3)
    assert api.requests == [("/v1/messages/count_tokens", "counter")] * 5
    assert meter.notes == []


def test_saved_counts_serve_an_offline_run(api):
    cache = {}
    live = count(api_meter(cache), **REQUEST)
    api.requests.clear()
    meter = api_meter(json.loads(json.dumps(cache)), offline=True)
    assert count(meter, **REQUEST) == live
    assert (api.requests, meter.notes) == ([], [])
    assert "word" not in json.dumps(cache)


def test_counts_are_kept_by_model(api):
    cache = {}
    api_meter(cache).text("one two", MODEL)
    meter = api_meter(cache, offline=True)
    meter.text("one two", "claude-opus-4-7")
    assert "offline" in meter.notes[0]


def test_fault_9_a_system_prompt_alone_is_sent_with_a_placeholder(api):
    meter = api_meter()
    parts = count(meter, system=words(300))
    assert parts.system == parts.total == 600
    assert (api.refused, meter.notes) == ([], [])


def test_fault_10_a_slice_that_starts_with_a_result_is_never_sent(api):
    meter = api_meter()
    parts = count(meter, messages=[user(result("a", words(400))), assistant("so"), user("on")])
    assert parts.tool_results == 799
    assert api.refused == []
    assert "without its partner" in meter.notes[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [user("go"), assistant(call("a"))]},
        {"messages": [user("go"), assistant(call("a")), user("never mind")]},
        {"messages": [user(" \n ")]},
        {"messages": [{"type": "human", "content": "go"}]},
        {"tools": [{"name": "read", "inputSchema": {}}]},
        {"messages": [user({"type": "image", "source": {"type": "file", "file_id": "f"}})]},
        {"messages": [user("go")], "tools": [{"type": "web_search_20250305", "name": "web"}]},
        {"messages": [user("go")], "mcp_servers": [{"name": "wiki"}]},
        {"messages": [user("go")], "context_management": {"edits": []}},
    ],
)
def test_what_the_api_would_refuse_is_counted_text_by_text(api, fields):
    meter = api_meter()
    assert count(meter, **fields).total > 0
    assert api.refused == []
    assert "counted one by one" in meter.notes[0]


def test_one_refused_request_does_not_end_the_counting(api):
    meter = api_meter()
    thought = {"type": "thinking", "thinking": "hm", "signature": "forged"}
    count(meter, messages=[user("go"), assistant(thought, "so"), user("on")])
    assert "Invalid `signature`" in meter.notes[0]
    assert meter.text(words(10) + "\ud800", MODEL) == 19


def test_a_call_without_usage_is_counted(api):
    (weighed,) = api_meter().weigh([exchange(Requests(system=words(5))(user(words(50))))])
    assert (weighed.source, weighed.parts.system) == ("counted", 9)


def test_a_reported_window_asks_only_about_its_long_new_texts(api):
    requests, messages, exchanges = Requests(system=words(300)), [user("go")], []
    for n in range(10):
        messages += turn(f"c{n}", 200 + n)
        exchanges.append(exchange(requests(*messages), 1100 + 450 * n))
    api_meter().weigh(exchanges)
    assert len(api.requests) == 12


@pytest.mark.parametrize(
    ("trouble", "note"),
    [("offline", "offline"), (401, "401"), (529, "529"), ("no key", "auth"), ("no model", "model")],
)
def test_a_fallback_is_announced_and_never_called_counted(
    api, monkeypatch, tmp_path, trouble, note
):
    if isinstance(trouble, int):
        api.outage = trouble, "not today"
    if trouble == "no key":
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        monkeypatch.setenv("HOME", str(tmp_path))
    cache = {}
    meter = api_meter(cache, offline=trouble == "offline")
    requests = Requests(system=words(300), model="" if trouble == "no model" else MODEL)
    made = exchange(requests(user("go"), *turn("a", 400)))
    (weighed,) = meter.weigh([made])
    assert weighed.source == "estimated"
    assert weighed.parts == default_meter().weigh([made])[0].parts
    (said,) = meter.notes
    assert "fell back to the estimate" in said
    assert note in said
    assert len(api.requests) <= 3
    assert cache == {}


def test_a_projection_does_not_set_an_estimate_against_a_count(api):
    cache, requests = {}, Requests()
    old = requests(user("go"), system=words(1000))
    api_meter(cache).weigh([exchange(old, 2010)])
    meter = api_meter(cache, offline=True)
    new = requests(user("go"), system=words(1010))
    assert meter.weigh([exchange(new, 2010, recorded=old)])[0].context == 2020
    assert "estimated" in meter.notes[0]

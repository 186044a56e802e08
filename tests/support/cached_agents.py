"""Requests for the cache simulator, as plain data. They are loaded as a log, and never sent."""

import warnings

import pytest_context
from tests.support.agents import document, tool

CLAUDE = "claude-sonnet-4-6"
MARK = {"cache_control": {"type": "ephemeral"}}
RULES = "You keep the ship's log. " + document("rules", 100)
TOOLS = [tool("read", "topic", "page"), tool("note", "text")]


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def turn(number, result=None, **arguments):
    use = {"type": "tool_use", "id": f"call{number}", "name": "read"}
    answer = {"type": "tool_result", "tool_use_id": use["id"]}
    return [
        {"role": "assistant", "content": [{**use, "input": arguments or {"page": number}}]},
        {"role": "user", "content": [{**answer, "content": result or document(f"p{number}", 20)}]},
    ]


def marked(messages, at=-1, mark=MARK):
    copy = list(messages)
    *blocks, last = copy[at]["content"]
    copy[at] = {**copy[at], "content": [*blocks, {**last, **mark}]}
    return copy


def tool_loop(calls=5, change=lambda number, messages: {}, *, result=lambda number: None, **fields):
    """A request for each call, with a breakpoint at its end. `change` gives fields of one."""
    messages, requests = [{"role": "user", "content": [text("Read the log.")]}], []
    for number in range(calls):
        body = {"model": CLAUDE, "max_tokens": 9, "system": RULES, "tools": TOOLS}
        requests.append(body | {"messages": marked(messages)} | fields | change(number, messages))
        messages = messages + turn(number, result(number))
    return requests


def chat_loop(calls=4, model="gpt-4.1", system=lambda number: RULES, **fields):
    messages, requests = [{"role": "user", "content": "Tell me of the voyage."}], []
    for number in range(calls):
        opening = {"role": "system", "content": system(number)}
        requests.append({"model": model, "messages": [opening, *messages], **fields})
        reply = {"role": "assistant", "content": document(f"p{number}", 10)}
        messages = [*messages, reply, {"role": "user", "content": f"And after day {number}?"}]
    return requests


def trace_of(requests):
    with warnings.catch_warnings(action="ignore", category=pytest_context.ContextWarning):
        return pytest_context.load([r if "request" in r else {"request": r} for r in requests])

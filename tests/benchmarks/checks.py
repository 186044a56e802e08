"""Every budget check on one window of 2,000 turns, against the same on 200.

Run `python -m tests.benchmarks.checks [AGENT]`, where AGENT is a name in `HISTORIES`. The time is
that of the checks alone: it includes building the trace and simulating the cache. Imports would
flatter the ratio, so a short test pays for them first.
"""

import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import httpx2

from tests.benchmarks.processes import figure_from_test, show_ratios
from tests.support.agents import MODEL, document, tool
from tests.support.cached_agents import MARK, RULES, marked, text

FEW, MANY = 200, 2_000
TASK = "Read every part of the log."
KEPT = 40

TEST = """
import pytest
from tests.benchmarks.checks import time_checks

@pytest.mark.parametrize("turns", {turns})
def test_checks(token_budget, turns):
    time_checks(token_budget, {agent!r}, turns)
"""


def sliding(messages):
    return messages[:1] + messages[1:][-KEPT:]


def compacted(messages):
    if len(messages) < 2 * KEPT:
        return messages
    summary = f"{TASK} So far: {messages[-1]['content'][0]['content']}"
    return [{"role": "user", "content": [text(summary)]}, *messages[-4:]]


def cleared(messages):
    """Each result gives way to a placeholder once it is old."""
    if len(messages) > KEPT + 1:
        old = messages[-KEPT - 1]
        messages[-KEPT - 1] = {**old, "content": [{**old["content"][0], "content": "[cleared]"}]}
    return messages


HISTORIES = {"appending": list, "sliding": sliding, "compacted": compacted, "cleared": cleared}


def answer(request):
    number = request.headers["x-turn"]
    call = {"type": "tool_use", "id": f"call{number}", "name": "read", "input": {"topic": number}}
    usage = {"input_tokens": len(request.content) // 4, "output_tokens": 30}
    reply = {"role": "assistant", "content": [call], "stop_reason": "tool_use", "usage": usage}
    return httpx2.Response(200, json=reply)


def run_agent(edit, turns):
    """A tool loop with a breakpoint on its system prompt, and one that moves with its end.

    It uses no SDK, which would take minutes to prepare so many long requests.
    """
    request = {"model": MODEL, "max_tokens": 200, "tools": [tool("read", "topic")]}
    request["system"] = [text(RULES, **MARK)]
    messages = [{"role": "user", "content": [text(TASK)]}]
    with httpx2.Client(transport=httpx2.MockTransport(answer)) as client:
        for number in range(turns):
            messages = edit(messages)
            (call,) = client.post(
                "http://127.0.0.1/v1/messages",
                json={**request, "messages": marked(messages)},
                headers={"x-turn": str(number)},
            ).json()["content"]
            content = document(f"part{number}", 3)
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": content}
            messages.append({"role": "assistant", "content": [call]})
            messages.append({"role": "user", "content": [result]})


def time_checks(budget, agent, turns):
    """Adds the time to those in the file `times`."""
    run_agent(HISTORIES[agent], turns)
    gc.collect()
    start = time.process_time()
    budget.assert_within(peak=10**6, growth_per_turn=500, effective_input=10**9)
    budget.assert_no_regression()
    budget.assert_well_formed()
    budget.assert_retained(TASK)
    budget.assert_cached(at_least=0.01)
    seconds = time.process_time() - start
    assert [len(window.calls) for window in budget.trace.windows] == [turns]
    with Path("times").open("a") as file:
        print(json.dumps([turns, seconds]), file=file)
    Path("figure").write_text(str(seconds))


def main():
    agent = sys.argv[1] if sys.argv[1:] else "appending"
    test = TEST.format(agent=agent, turns=[10, FEW, FEW, MANY, FEW])
    with tempfile.TemporaryDirectory() as folder:
        figure_from_test(test, folder, "-p", "context", "--context-update=new")
        Path(folder, "times").unlink()
        figure_from_test(test, folder, "-p", "context")
        times = list(map(json.loads, Path(folder, "times").read_text().splitlines()))
    print(f"All budget checks, against a stored baseline. The history is {agent}. CPU time.")
    show_ratios({f"{n:,} turns": min(s for turns, s in times if turns == n) for n in (FEW, MANY)})


if __name__ == "__main__":
    main()

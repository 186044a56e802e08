"""A 200-turn agent on loopback, unobserved, observed and recorded.

It moves a breakpoint to the end of each request, and a check reads the simulated cache.
Only the test's own CPU time counts: not the server's, and not the import of the SDK.
"""

import itertools
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.benchmarks.processes import figure_from_test, show_ratios
from tests.support.model import ScriptedModel, tool_use

ROUNDS = 3
TURNS = 200

AGENT = """
import gc, pathlib, time, tracemalloc
import anthropic, pytest
from tests.support.agents import document, loop

client = anthropic.Anthropic()
client.messages

def move_breakpoint(messages):
    if len(messages) > 1:
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    if len(messages) > 3:
        del messages[-3]["content"][-1]["cache_control"]
    return messages

def work(request):
    budget = request.config.pluginmanager.has_plugin("context")
    budget = budget and request.getfixturevalue("token_budget")
    loop(client, "Read it all.", {"read": document}, edit=move_breakpoint)
    if budget:
        budget.assert_within(peak=1_000_000)
        budget.assert_cached(at_least=0.5)
"""
TIMED = """
@pytest.fixture
def clock(request):
    gc.collect()
    start = time.process_time()
    yield
    pathlib.Path(request.node.name).write_text(str(time.process_time() - start))
    pathlib.Path("figure").write_text("0")

def test_first(clock, request):
    work(request)

def test_later(clock, request):
    work(request)
"""
TESTS = {
    "test_first": "The first test, which pays for the plugin's imports and tables:",
    "test_later": "A later test, on other documents:",
}
SETTINGS = {
    "unobserved": [],
    "observed": ["-p", "context", "--context-mode=live"],
    "recorded": ["-p", "context", "--context-mode=rerecord"],
}


def run_agent(test, turns, folder, options):
    numbers = itertools.count()

    def script(body):
        if len(body["messages"]) >= 2 * turns - 1:
            return "All is read."
        return [tool_use("read", topic=f"part{next(numbers)}")]

    with ScriptedModel(script) as model:
        server = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "scripted-key"}
        return figure_from_test(AGENT + test, folder, *options, **server)


def main():
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for _, (name, options) in itertools.product(range(ROUNDS), SETTINGS.items()):
            run_agent(TIMED, TURNS, folder, options)
            for test in TESTS:
                times[test, name].append(float(Path(folder, test).read_text()))
    print(f"An agent of {TURNS} turns. CPU time, the best of {ROUNDS}.")
    for test, title in TESTS.items():
        print(title)
        show_ratios({name: min(times[test, name]) for name in SETTINGS})


if __name__ == "__main__":
    main()

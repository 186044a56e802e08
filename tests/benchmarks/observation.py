"""A 200-turn agent on loopback, unobserved, observed and recorded.

Only the test's own CPU time counts: not the server's, and not the import of the SDK.
"""

import tempfile

from tests.benchmarks.processes import figure_from_test, show_ratios
from tests.support.agents import reads
from tests.support.model import ScriptedModel

ROUNDS = 3
TURNS = 200

AGENT = """
import gc, pathlib, time, tracemalloc
import anthropic, pytest
from tests.support.agents import document, loop

client = anthropic.Anthropic()
client.messages

def work(request):
    budget = request.config.pluginmanager.has_plugin("context")
    budget = budget and request.getfixturevalue("token_budget")
    loop(client, "Read it all.", {"read": document})
    if budget:
        budget.assert_within(peak=1_000_000)
"""
TIMED = """
@pytest.fixture
def clock():
    start = time.process_time()
    yield
    pathlib.Path("figure").write_text(str(time.process_time() - start))

def test_agent(clock, request):
    work(request)
"""
SETTINGS = {
    "unobserved": [],
    "observed": ["-p", "context", "--context-mode=live"],
    "recorded": ["-p", "context", "--context-mode=rerecord"],
}


def run_agent(test, turns, folder, options):
    with ScriptedModel(reads(turns - 1)) as model:
        server = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "scripted-key"}
        return figure_from_test(AGENT + test, folder, *options, **server)


def main():
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            {name: run_agent(TIMED, TURNS, folder, options) for name, options in SETTINGS.items()}
            for _ in range(ROUNDS)
        ]
    print(f"An agent of {TURNS} turns. CPU time, the best of {ROUNDS}. Target: 1.5x.")
    show_ratios({name: min(times[name] for times in rounds) for name in SETTINGS})


if __name__ == "__main__":
    main()

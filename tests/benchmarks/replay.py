"""A 200-turn agent replayed from our recording, and from vcrpy's cassette of the same run.

vcrpy has its defaults, with the key's header filtered: YAML through libyaml, and requests matched
by method and address alone, which is its fastest way and notices no changed request. Our side
matches every request, counts it, and checks its baseline.

Only the test's own CPU time counts, which includes opening the file, and not the SDK's import.
"""

import tempfile
from pathlib import Path

from tests.benchmarks.processes import figure_from_test, show_ratios
from tests.support.agents import reads
from tests.support.model import ScriptedModel

ROUNDS = 3
TURNS = 200

AGENT = """
import pathlib, time
import anthropic, pytest
from tests.support.agents import document, loop

client = anthropic.Anthropic()
client.messages

@pytest.fixture
def clock():
    start = time.process_time()
    yield
    pathlib.Path("figure").write_text(str(time.process_time() - start))

def agent():
    assert len(loop(client, "Read it all.", {"read": document})) == 2 * %d
"""
OURS = """
def test_agent(clock, request):
    budget = request.getfixturevalue("token_budget")
    agent()
    budget.assert_no_regression()
"""
VCRPY = """
import vcr

def test_agent(clock):
    with vcr.use_cassette("cassette.yaml", filter_headers=["x-api-key"], %s):
        agent()
"""
RECORDS = [
    (VCRPY % 'record_mode="once"', []),
    (OURS, ["-p", "context", "--context-mode=record", "--context-update=new"]),
]
REPLAYS = {
    "vcrpy": (VCRPY % 'record_mode="none"', []),
    "pytest-context": (OURS, ["-p", "context", "--context-mode=replay", "--context-strict"]),
}


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:

        def run(test, options):
            server = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "scripted-key"}
            return figure_from_test(AGENT % TURNS + test, folder, *options, **server)

        for each in RECORDS:
            model.script = reads(TURNS - 1)
            run(*each)
        model.requests.clear()
        rounds = [{name: run(*each) for name, each in REPLAYS.items()} for _ in range(ROUNDS)]
        if model.requests:
            raise SystemExit("a replay called the model")
        theirs = Path(folder, "cassette.yaml").stat().st_size
        ours = sum(path.stat().st_size for path in Path(folder).rglob("__context__/**/*.json"))
    print(f"A replay of {TURNS} turns. CPU time, the best of {ROUNDS}.")
    show_ratios({name: min(times[name] for times in rounds) for name in REPLAYS})
    print("Its files.")
    print(f"  vcrpy: {theirs / 1e6:.2f} MB, 1.00x")
    print(f"  pytest-context, with its baseline: {ours / 1e6:.2f} MB, {ours / theirs:.3f}x")


if __name__ == "__main__":
    main()

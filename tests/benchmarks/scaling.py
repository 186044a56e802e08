"""How memory and a recording grow with an agent's turns."""

import tempfile
from pathlib import Path

from tests.benchmarks.observation import SETTINGS, run_agent

TURNS = (30, 300)

# Imports and other one-off costs would flatter the ratio, so they are paid before tracing starts.
TRACED = """
def test_agent(request, token_budget):
    client.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hi"}])
    token_budget.assert_within(calls=1)
    tracemalloc.start()
    work(request)
    gc.collect()
    pathlib.Path("figure").write_text(str(tracemalloc.get_traced_memory()[0]))
"""


def sizes(turns):
    with tempfile.TemporaryDirectory() as folder:
        memory = run_agent(TRACED, turns, folder, SETTINGS["recorded"])
        return {"memory held": memory, "recording": recording_size(Path(folder))}


def recording_size(folder):
    return sum(path.stat().st_size for path in folder.glob("__context__/**/recording.json"))


def main():
    few, many = map(sizes, TURNS)
    print(f"From {TURNS[0]} to {TURNS[1]} turns.")
    for name in few:
        before, after = few[name] / 1e6, many[name] / 1e6
        print(f"  {name}: {before:.2f} MB to {after:.2f} MB, {after / before:.1f}x")


if __name__ == "__main__":
    main()

"""The same calls by Anthropic's SDK: in the test's process, and in another through the proxy.

CPU time is that of the test's process and the agent's together, without the model's server. The
SDK's import and a first call come before the clocks start.
"""

import json
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.processes import run_tests
from tests.support.model import ScriptedModel

ROUNDS = 5
# The messages in a request, of about 1 kB each, and the number of calls.
SIZES = {"1 kB": (1, 100), "400 kB": (401, 10)}

AGENT = """
import sys, time
import anthropic

def ready(url, messages, calls):
    client = anthropic.Anthropic(base_url=url)
    history = [
        {"role": "assistant" if n % 2 else "user", "content": f"Ship {n} is in port. " * 50}
        for n in range(messages - 1)
    ]

    def ask(number):
        last = {"role": "user", "content": f"Is ship {number} in port? " * 50}
        client.messages.create(model="m", max_tokens=9, messages=[*history, last])

    def work():
        for number in range(calls):
            ask(number)

    ask(calls)
    return work

if __name__ == "__main__":
    for url, messages, calls in map(str.split, sys.stdin):
        work = ready(url, int(messages), int(calls))
        input("ready\\n")
        start = time.process_time()
        work()
        print(time.process_time() - start, flush=True)
"""
TESTS = (
    f"SIZES, ROUNDS = {SIZES}, {ROUNDS}"
    + """
import gc, json, pathlib, subprocess, sys, time
import agent, pytest

TIMES = {size: {"tapped": [], "proxied": []} for size in SIZES}

@pytest.fixture(scope="session")
def tell_agent():
    def tell(*words):
        print(*words, file=process.stdin, flush=True)
        return process.stdout.readline()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "agent.py"], **pipes) as process:
        yield tell
    pathlib.Path("times.json").write_text(json.dumps(TIMES))

@pytest.mark.parametrize("route", ["tapped", "proxied"])
@pytest.mark.parametrize("round", range(ROUNDS))
@pytest.mark.parametrize("size", SIZES)
def test_calls(size, round, route, token_budget, tell_agent, request):
    messages, calls = SIZES[size]
    if route == "tapped":
        work = agent.ready(None, messages, calls)
    else:
        url = request.getfixturevalue("context_proxy").env["ANTHROPIC_BASE_URL"]
        tell_agent(url, messages, calls)
        work = tell_agent
    gc.collect()
    cpu, wall = time.process_time(), time.perf_counter()
    elsewhere = float(work() or 0)
    cpu, wall = time.process_time() - cpu + elsewhere, time.perf_counter() - wall
    TIMES[size][route].append({"CPU": cpu / calls, "wall": wall / calls})
    assert len(token_budget.trace.calls) == calls + 1
"""
)


def show(mode, times):
    for size, routes in times.items():
        for clock in ("CPU", "wall"):
            tapped, proxied = (median(each[clock] for each in routes[name]) for name in routes)
            print(
                f"  {mode}, {size}, {clock}: {proxied * 1e3:.1f} ms against "
                f"{tapped * 1e3:.1f} ms, {proxied / tapped:.2f}x"
            )


def main():
    print(f"A call through the proxy, against one tapped in the process. The median of {ROUNDS}.")
    with ScriptedModel(lambda _: "Valdivia.") as model, tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.py").write_text(AGENT)
        server = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "scripted-key"}
        for mode in ("record", "replay"):
            run_tests(TESTS, folder, "-p", "context", f"--context-mode={mode}", **server)
            show(mode, json.loads(Path(folder, "times.json").read_text()))


if __name__ == "__main__":
    main()

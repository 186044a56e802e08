"""`--context-plan` against what the record run that follows it spends, on the scripted model."""

import contextlib
import io
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.support import preloaded  # noqa: F401
from tests.support.model import ScriptedModel, obliging

LATENCY = 0.25

TESTS = """
import anthropic
from pytest_context import Document, fillers, scorers
from tests.support.agents import MODEL, answer, loop

SYSTEM = "Be brief."
COPIES = 2
TOOLS = ["search"]
PROSE = [d.text for d in fillers.neutral().documents(8, unit="documents", seed=9, count=len)]
client = anthropic.Anthropic()

def agent(trial):
    found = "\\n".join(d.text for d in trial.mix([Document("a", "Valdivia.")], position="start"))
    tools = dict.fromkeys(TOOLS, lambda topic: found * COPIES)
    return answer(loop(client, "Which port?", tools, system=SYSTEM))

def test_ports(sweep):
    judge = scorers.rubric("It names a port.", model=MODEL)
    sweep(agent, score=judge, lengths=[0, 10, 25, 50], repeats=2, concurrency=2, seed=1)
"""
CHANGES = {
    "one word of the prompt": ("Be brief.", "Be terse."),
    "eight paragraphs in the prompt": ("system=SYSTEM", "system=SYSTEM + ' '.join(PROSE)"),
    "ten more tools": ('["search"]', '["search", *(f"tool_{n}" for n in range(10))]'),
    "tool results doubled": ("COPIES = 2", "COPIES = 4"),
    "tool results halved": ("COPIES = 2", "COPIES = 1"),
    "another rubric": ("It names a port.", "It names one port, and says which document does."),
}


def slow(body):
    time.sleep(LATENCY)
    return obliging(body)


def run(file, *options):
    sys.modules.pop(file.stem, None)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main([str(file), "-p", "context", "-p", "no:cacheprovider", *options])
    assert status == 0, output.getvalue()
    return " ".join(output.getvalue().split())


def figure(pattern, text):
    return float(re.search(pattern, text)[1].replace(",", ""))


def compare(name, file, model):
    plan = run(file, "--context-plan")
    model.requests.clear()
    record = run(file, "--context-mode=record")
    tokens, spent = figure(r"([\d,]+) tokens", plan), figure(r"spent: ([\d,]+)", record)
    calls = f"{figure(r'([0-9,]+) calls', plan):.0f} of {len(model.requests)} calls"
    line = f"{name:32} {calls}, {tokens:7,.0f} of {spent:7,.0f} tokens ({tokens / spent - 1:+.1%})"
    if "at least" not in plan:
        seconds, took = figure(r"and ([\d.]+) s\.", plan), figure(r"passed in ([\d.]+)s", record)
        line += f", {seconds:.1f} of {took:.1f} s"
    print(line)


def main():
    sys.dont_write_bytecode = True
    with ScriptedModel(slow) as model:
        os.environ.update(ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY="scripted-key")
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        for number, (name, (old, new)) in enumerate(CHANGES.items()):
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "test_ports.py")
                file.write_text(TESTS)
                if number:
                    run(file, "--context-mode=record")
                else:
                    compare("no recording (a lower bound)", file, model)
                file.write_text(TESTS.replace(old, new))
                compare(name, file, model)


if __name__ == "__main__":
    main()

"""A sweep to plan, and the figures of a plan and of the record run that follows it."""

import re

import pytest

# An in-process run would import it again each time.
import pytest_context.plugin.plan  # noqa: F401

SWEEP = """
from pytest_context import scorers

LENGTHS = [0, 2, 4, 8]
OPTIONS = {}
COPIES = 1

def agent(trial):
    found = "\\n".join(document.text for document in trial.mix([]))
    tools = {"read": lambda topic: "Found: " + found * COPIES}
    return answer(loop(client, f"Research the {trial.case or 'route'}.", tools, system=SYSTEM))

def run(sweep, system=agent, score=bool):
    return sweep(system, score=score, lengths=LENGTHS, seed=1, **OPTIONS)

"""
ONE_SWEEP = SWEEP + "def test_it(sweep):\n    run(sweep).assert_score(0.5)\n"
PROMPT = ("one topic", "one topic, and do it with care")


def plan(project, *options):
    """Its text on one line, once it is seen to have called nothing and written nothing."""
    before, sent = project.files(), len(project.model.requests)
    result = project.run("--context-plan", *options)
    assert (result.ret, project.files(), len(project.model.requests)) == (0, before, sent)
    assert not {"passed", "failed", "errors"} & set(result.parseoutcomes())
    lines = result.stdout.str().partition("context plan")[2].splitlines()
    assert max(map(len, lines)) <= 80
    text = " ".join(" ".join(lines).split())
    assert "Nothing was judged" in text
    return text


def figures(text):
    found = re.search(r"would spend (about|at least) ([\d,]+) calls?(?:,| and) ([\d,]+) tok", text)
    return found[1], int(found[2].replace(",", "")), int(found[3].replace(",", ""))


def spend(project, *options):
    project.model.requests.clear()
    output = project.run("--context-mode=record", *options).stdout.str()
    tokens = re.search(r"live tokens spent: ([\d,]+)", output)[1]
    return len(project.model.requests), int(tokens.replace(",", ""))


def assert_forecast(project, *options):
    text = plan(project, *options)
    calls, tokens = spend(project, *options)
    assert figures(text) == ("about", calls, pytest.approx(tokens, rel=0.05))
    return text

"""The tests with which baf3599 wrote the files beside this one. Never edit either.

It ran with `--context-model=gpt-5`, against a scripted model. It recorded with `RECORDED` in place
of `NOTES` in the projected tests, and then wrote the baselines in a replay.
"""

import openai
import pytest

from pytest_context import fillers

NOTES = 12
RECORDED = 24
GROWTH = 1
FIELD = {"type": "string", "description": "One word."}
SCHEMA = {"type": "object", "properties": dict.fromkeys("abcdefghijkl", FIELD)}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
SPANISH = "La tripulación esperó durante semanas un viento favorable en la bahía. "


def notes(number):
    return SPANISH * round(number * GROWTH)


def ask(text, source="reported", **request):
    """A stream has no usage unless that is asked for, so its figures are estimated."""
    messages = [{"role": "user", "content": text}] if isinstance(text, str) else text
    with openai.OpenAI() as client:
        request = {"model": "gpt-5", "messages": messages, **request}
        if source != "estimated":
            return client.chat.completions.create(**request).choices[0].message.content
        chunks = client.chat.completions.create(stream=True, **request)
        return "".join(chunk.choices[0].delta.content for chunk in chunks)


def size(source):
    return NOTES if source == "projected" else 12


SOURCES = pytest.mark.parametrize("source", ["reported", "estimated", "projected"])


@SOURCES
def test_budget(token_budget, source):
    ask("Review the plan for the voyage. " * 80 + notes(6 * size(source)), source, tools=TOOLS)
    token_budget.assert_no_regression()


@SOURCES
def test_workers(orchestrated_system, source):
    def team():
        found = [ask(f"{topic}: {notes(size(source))}", source) for topic in ("Crew", "Route")]
        ask("\n".join(["Write up:", *found]), source)

    orchestrated_system(team).assert_no_regression(slack=0)


@SOURCES
@pytest.mark.sweep(lengths=[0, 1, 2, 3], seed=1, deterministic=True)
def test_curve(sweep, source):
    def system(trial):
        return bool(ask("\n".join(["Ahoy", notes(size(source)), *map(str, trial.filler)]), source))

    sweep(system).assert_no_regression(quality=False)


@pytest.mark.parametrize("filler", ["neutral", "trajectory"])
@pytest.mark.sweep(lengths=[0, 100, 200, 300], unit="tokens", seed=1, deterministic=True)
def test_lengths_in_tokens(sweep, filler):
    def system(trial):
        return bool(ask("\n".join(["Ahoy", notes(12), *map(str, trial.filler)])))

    sweep(system, filler=getattr(fillers, filler)()).assert_no_regression()


@pytest.mark.sweep(seed=1)
def test_shrink(sweep):
    def system(trial):
        return "bahía" not in ask(" ".join(["Ahoy", *map(str, trial.filler)]))

    filler = fillers.corpus([SPANISH * 6])
    assert sweep.shrink(system, length=1, below=0.5, filler=filler, repeats=1).cause == "content"

"""Whatever a server has accepted from an agent opens again as a recording."""

import pytest

from tests.support import preloaded  # noqa: F401

POST = """
import os

import httpx


def post(path, **body):
    httpx.post(os.environ["OPENAI_BASE_URL"] + path, json={"model": "gpt-4o", **body})
"""
MORE_TURNS = """
WORDS, TURNS = "", 2


def test_it(token_budget, tmp_path):
    tools = [
        {"type": "function", "name": "wait", "description": None, "parameters": {}},
        {"type": "function", "name": "list", "description": f"In {tmp_path}/a", "parameters": {}},
    ]
    history = []
    for turn in range(TURNS):
        history += [{"role": "user", "content": f"Question {turn}. {WORDS}"}]
        post("/responses", input=history, tools=tools)
        history += [{"role": "assistant", "content": "Yes."}]
"""


@pytest.mark.parametrize("stream", [0, ""])
def test_a_field_of_an_unusual_type_replays(project, stream):
    body = {"stream": stream, "messages": [{"role": "user", "content": "Hi"}]}
    call = f'post("/chat/completions", **{body})'
    project.write(f"{POST}\n\ndef test_it(token_budget):\n    {call}\n")
    project.record()
    project.run("--context-mode=replay", "--context-strict").assert_outcomes(passed=1)


def test_a_stopped_replay_is_measured_after_its_folder_has_moved(project):
    project.model.script = lambda body: "Yes."
    project.write(POST + MORE_TURNS)
    project.record("--basetemp=first")
    project.change('WORDS, TURNS = "", 2', 'WORDS, TURNS = "More. " * 80, 3')
    result = project.run("--context-mode=replay", "--basetemp=second")
    result.stdout.fnmatch_lines(["E *history grew * then this test cannot be replayed*"])

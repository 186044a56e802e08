"""The replay of an agent that has changed, against the replay of the one that was recorded.

The agent reads one document a turn, and its test ends in `assert_no_regression()`. Only that test's
CPU time counts, from its set-up to its report. Every run is in this process, after the recording,
so no run pays for an import.

Arguments name other agents to measure: `streamed`, OpenAI's `chat` and `responses`, and `separate`,
which sends each document in a window of its own.
"""

import contextlib
import gc
import io
import json
import os
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass, field, replace
from pathlib import Path

import anthropic
import openai
import pytest

from tests.benchmarks.processes import show_ratios
from tests.support.agents import MODEL, document, reads, tool
from tests.support.model import ScriptedModel

ROUNDS = 3
TEST = """
def test_agent(agent, token_budget):
    agent.run()
    token_budget.assert_no_regression()
"""


@dataclass(frozen=True)
class Agent:
    api: str
    url: str
    documents: dict[str, str] = field(repr=False)
    system: str = "You research an archive. Read each part in turn, and be brief."
    task: str = "Read the whole archive, and say what is settled."
    description: str = "Read one part of the archive."

    def run(self):
        AGENTS[self.api](self)

    @property
    def schema(self):
        return tool("read", "topic")["input_schema"]


def on_messages(agent, *, streamed=False):
    client = anthropic.Anthropic(base_url=agent.url, api_key="scripted-key")
    tools = [{"name": "read", "description": agent.description, "input_schema": agent.schema}]
    messages = [{"role": "user", "content": agent.task}]
    request = {"model": MODEL, "max_tokens": 200, "system": agent.system, "tools": tools}
    while True:
        if streamed:
            with client.messages.stream(messages=messages, **request) as stream:
                [block] = stream.get_final_message().content
        else:
            [block] = client.messages.create(messages=messages, **request).content
        if block.type != "tool_use":
            return
        text = agent.documents[block.input["topic"]]
        result = {"type": "tool_result", "tool_use_id": block.id, "content": text}
        messages.append({"role": "assistant", "content": [block.to_dict()]})
        messages.append({"role": "user", "content": [result]})


def on_chat(agent):
    client = openai.OpenAI(base_url=f"{agent.url}/v1", api_key="scripted-key")
    function = {"name": "read", "description": agent.description, "parameters": agent.schema}
    request = {"model": "gpt-5", "tools": [{"type": "function", "function": function}]}
    messages = [{"role": "system", "content": agent.system}]
    messages.append({"role": "user", "content": agent.task})
    while True:
        reply = client.chat.completions.create(messages=messages, **request).choices[0].message
        if not reply.tool_calls:
            return
        [call] = reply.tool_calls
        text = agent.documents[json.loads(call.function.arguments)["topic"]]
        messages += [reply.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": text}]


def on_responses(agent):
    client = openai.OpenAI(base_url=f"{agent.url}/v1", api_key="scripted-key")
    function = {"name": "read", "description": agent.description, "parameters": agent.schema}
    request = {"model": "gpt-5", "tools": [{"type": "function", **function}]}
    items = [{"role": "user", "content": agent.task}]
    while True:
        [call] = client.responses.create(instructions=agent.system, input=items, **request).output
        if call.type != "function_call":
            return
        text = agent.documents[json.loads(call.arguments)["topic"]]
        result = {"type": "function_call_output", "call_id": call.call_id, "output": text}
        items += [call.to_dict(), result]


def one_by_one(agent):
    """A question about each document, in a window of its own."""
    client = anthropic.Anthropic(base_url=agent.url, api_key="scripted-key")
    tools = [{"name": "read", "description": agent.description, "input_schema": agent.schema}]
    request = {"model": MODEL, "max_tokens": 200, "system": agent.system, "tools": tools}
    for text in agent.documents.values():
        messages = [{"role": "user", "content": f"{text}\n\n{agent.task}"}]
        client.messages.create(messages=messages, **request)


AGENTS = {
    "messages": on_messages,
    "streamed": lambda agent: on_messages(agent, streamed=True),
    "chat": on_chat,
    "responses": on_responses,
    "separate": one_by_one,
}


def documents(calls, tokens):
    """Those that bring the last call to this size, at the scripted model's four characters each."""
    size = 4 * tokens // (calls - 1)
    topics = (f"part{number}" for number in range(calls - 1))
    return {topic: document(topic, size // 40)[:size] for topic in topics}


def changes(agent):
    """Each changed agent, and whether its test passes."""

    def with_results(edit):
        return replace(agent, documents={k: edit(text) for k, text in agent.documents.items()})

    return {
        "unchanged": (agent, True),
        "system prompt edited": (replace(agent, system=f"{agent.system} Cite sources."), True),
        "tool's description edited": (replace(agent, description="Fetch a part by topic."), True),
        "first message edited": (replace(agent, task="Read it all. What is settled?"), True),
        "every result edited": (with_results(lambda text: text.replace("lists", "names")), True),
        "every result a quarter longer": (
            with_results(lambda text: f"{text}\nSummary: {text[: len(text) // 4]}"),
            False,
        ),
    }


class Timer:
    """A plugin that gives the test its agent, and times it."""

    def __init__(self, agent):
        self._agent = agent

    @pytest.fixture
    def agent(self):
        return self._agent

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self):
        gc.collect()
        start = time.process_time()
        result = yield
        self.seconds = time.process_time() - start
        return result


def run_test(agent, passes, *options):
    """The CPU seconds of the test in the current folder."""
    timer = Timer(agent)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main(["-q", "-p", "context", "-p", "no:cacheprovider", *options], [timer])
    if status != (0 if passes else 1) or not (passes or "(projected)" in output.getvalue()):
        raise SystemExit(output.getvalue())
    return timer.seconds


@contextlib.contextmanager
def recorded(api, texts):
    """An agent that reads these texts, in a folder that has its recording and its baseline."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("test_benchmark.py").write_text(TEST)
        script = (lambda _: "It is settled.") if api == "separate" else reads(len(texts))
        with ScriptedModel(script) as model:
            agent = Agent(api, model.url, texts)
            run_test(agent, True, "--context-mode=record", "--context-update=new")
        model.requests.clear()
        yield agent
    del sys.modules["test_benchmark"]


def peak_megabytes(agent, passes):
    tracemalloc.start()
    run_test(agent, passes)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def compare(api, calls, tokens, *, with_memory=False):
    with recorded(api, documents(calls, tokens)) as agent:
        agents = changes(agent)
        rounds = [{name: run_test(*agents[name]) for name in agents} for _ in range(ROUNDS)]
        weighed = ["unchanged", "every result edited"] if with_memory else []
        peaks = {name: peak_megabytes(*agents[name]) for name in weighed}
    print(f"{calls} calls to {tokens:,} tokens, on `{api}`. CPU time, the best of {ROUNDS}.")
    show_ratios({name: min(times[name] for times in rounds) for name in agents})
    for name, peak in peaks.items():
        print(f"  peak memory, {name}: {peak:.0f} MB, {peak / peaks['unchanged']:.2f}x")


def main():
    for api in sys.argv[1:] or ["messages"]:
        compare(api, 100, 100_000)
        compare(api, 11, 1_000_000, with_memory=True)


if __name__ == "__main__":
    main()

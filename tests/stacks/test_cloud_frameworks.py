"""Frameworks on Bedrock and Gemini: each call counts once, and replays exactly with no key."""

import langchain_aws  # noqa: F401
import litellm  # noqa: F401
import pytest

from tests.support.cloud_agents import hide_credentials
from tests.support.model import tool_use

SHARED = '''
import asyncio, json, os
import pytest

URL, CLAUDE = os.environ["ANTHROPIC_BASE_URL"], "us.anthropic.claude-sonnet-4-6"

def read(page: int) -> str:
    """Read a page."""
    return "The harbour master wrote it down. " * 200

def judge(token_budget):
    [window] = token_budget.trace.windows
    assert len(window.calls) == 3
    token_budget.assert_well_formed()
    token_budget.assert_no_regression()
'''
LANGCHAIN = """
from langchain_aws import ChatBedrockConverse
from langchain_core.tools import tool

reader = tool(read)
chat = ChatBedrockConverse(model=CLAUDE, region_name="us-east-1", endpoint_url=URL)

@pytest.mark.parametrize("stream", [False, True])
def test_it(token_budget, stream):
    model, messages = chat.bind_tools([reader]), [("user", "Go.")]
    while True:
        first, *rest = model.stream(messages) if stream else [model.invoke(messages)]
        reply = sum(rest, first)
        if not reply.tool_calls:
            return judge(token_budget)
        messages += [reply, *map(reader.invoke, reply.tool_calls)]
"""
LITELLM = """
import litellm

SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]

async def streamed(**request):
    chunks = await litellm.acompletion(stream=True, **request)
    return litellm.stream_chunk_builder([chunk async for chunk in chunks])

@pytest.mark.parametrize("stream", [False, True])
def test_it(token_budget, stream):
    messages = [{"role": "user", "content": "Go."}]
    request = dict(messages=messages, tools=TOOLS, api_base=URL, **MODEL)

    async def run():
        while True:
            reply = await streamed(**request) if stream else litellm.completion(**request)
            messages.append(reply.choices[0].message.model_dump())
            if not messages[-1]["tool_calls"]:
                return
            [call] = messages[-1]["tool_calls"]
            result = read(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    asyncio.run(run())
    judge(token_budget)
"""
AGENTS = {
    "langchain-aws": LANGCHAIN,
    "litellm on bedrock": f"{LITELLM}\nMODEL = dict(model='bedrock/' + CLAUDE)",
    "litellm on gemini": f"{LITELLM}\nMODEL = dict(model='gemini/gemini-3-pro-preview')",
}


def reader(body):
    turns = sum(message["role"] == "assistant" for message in body["messages"])
    return "The berth is in the west." if turns == 2 else [tool_use("read", page=turns)]


@pytest.mark.parametrize("name", AGENTS)
def test_record_replay_and_a_bloated_result(name, project, monkeypatch, tmp_path):
    hide_credentials(monkeypatch, tmp_path)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    project.model.script = reader
    project.pytester.makepyfile(test_agent=SHARED + AGENTS[name])
    with monkeypatch.context() as keyed:
        for variable in ("GEMINI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            keyed.setenv(variable, "a-credential-of-this-test")
        project.run("--context-mode=record", "--context-update=new").assert_outcomes(passed=2)
    # LiteLLM would still have the credentials of this process.
    project.run("--context-strict", subprocess=True).assert_outcomes(passed=2)
    project.change("* 200", "* 2000")
    result = project.run()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*tool results grew * `read` returns larger results*"])
    assert len(project.model.requests) == 6

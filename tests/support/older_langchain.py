"""LangChain 1's spellings on LangChain 0.3, so that the same graphs run on the oldest versions.

Only what builds a graph or reads an answer is added. The plugin uses none of it.
"""

import sys
from itertools import pairwise
from types import SimpleNamespace

import langchain.agents
import pytest
from langchain_core.messages import BaseMessage
from langgraph.checkpoint import memory
from langgraph.graph import StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.pregel.write import ChannelWrite


def create_agent(model, tools=(), *, system_prompt=None, name=None, **options):
    agent = create_react_agent(model, list(tools), state_modifier=system_prompt, **options)
    agent.name = name or agent.name
    return agent


def add_sequence(graph, steps):
    named = [step if isinstance(step, tuple) else (step.__name__, step) for step in steps]
    for name, step in named:
        graph.add_node(name, step)
    for (first, _), (second, _) in pairwise(named):
        graph.add_edge(first, second)
    return graph


def text_of(message):
    content = message.content
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def install():
    construct = StateGraph.__init__

    def with_output_schema(graph, *args, output_schema=None, **options):
        construct(graph, *args, **{"output": output_schema, **options})

    # A node may now return nothing.
    write = ChannelWrite.do_write
    ChannelWrite.do_write = staticmethod(
        lambda config, writes, _required=None: write(config, writes)
    )
    StateGraph.__init__ = with_output_schema
    StateGraph.add_sequence = add_sequence
    BaseMessage.text = property(text_of)
    memory.InMemorySaver = memory.MemorySaver
    langchain.agents.create_agent = create_agent
    sys.modules["langchain.agents.middleware"] = SimpleNamespace(
        SummarizationMiddleware=lambda *_, **__: pytest.skip("middleware needs LangChain 1")
    )

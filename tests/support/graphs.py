"""The ways in which LangGraph users build workers."""

import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import anthropic
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from tests.support.agents import MODEL, TOPICS, ask, document

TASK = {"messages": [("user", "Report on the voyage, its route, its crew and its funding.")]}


class Findings(TypedDict, total=False):
    topic: str
    messages: list
    findings: Annotated[list, operator.add]
    report: str


@tool
def read(topic: str) -> str:
    """Read the document on a topic."""
    return document(topic)


def chat():
    return ChatAnthropic(model=MODEL)


def researcher(**options):
    return create_agent(chat(), [read], system_prompt="You research one topic.", **options)


def research(topic):
    return researcher().invoke({"messages": [("user", f"Research the {topic}.")]})["messages"]


def write(state):
    notes = "\n\n".join(state["findings"])
    return {"report": chat().invoke([("system", "Write the report."), ("user", notes)]).text}


def fan_out(worker, writer=write):
    graph = StateGraph(Findings).add_node("worker", worker).add_node("writer", writer)
    graph.add_conditional_edges(START, lambda _: [Send("worker", {"topic": t}) for t in TOPICS])
    return graph.add_edge("worker", "writer").compile()


def invoked_in_a_node(render=lambda messages: messages[-1].text, writer=write):
    return fan_out(lambda state: {"findings": [render(research(state["topic"]))]}, writer)


def sent_subgraphs():
    def think(state):
        return {"findings": [chat().invoke(f"Research the {state['topic']}.").text]}

    class Output(TypedDict):
        findings: list

    inner = StateGraph(Findings, output_schema=Output).add_node(think).add_edge(START, "think")
    return fan_out(inner.compile())


def plain_nodes():
    return fan_out(lambda s: {"findings": [chat().invoke(f"Research the {s['topic']}.").text]})


def raw_sdk_nodes():
    client = anthropic.Anthropic()
    return fan_out(lambda s: {"findings": [ask(client, f"Research the {s['topic']}.")]})


def own_pool_in_a_node():
    def worker(_):
        with ThreadPoolExecutor(3) as pool:
            return {"findings": [messages[-1].text for messages in pool.map(research, TOPICS)]}

    graph = StateGraph(Findings).add_sequence([worker, ("writer", write)])
    return graph.add_edge(START, "worker").compile()


def inside_a_tool(render=lambda messages: messages[-1].text):
    @tool
    def delegate(topic: str) -> str:
        """Hand a topic to a researcher."""
        return render(researcher(name="worker").invoke({"messages": [("user", topic)]})["messages"])

    return create_agent(chat(), [delegate], system_prompt="You lead.", name="lead")


def sharing_messages():
    """LangGraph's default: a subgraph with the parent's `messages` key."""

    def lead(state):
        return {"messages": [chat().invoke([("system", "Write the report."), *state["messages"]])]}

    def brief(_):
        return {"messages": [("user", "Research the route.")]}

    steps = [brief, ("worker", researcher()), ("close", lambda _: {"messages": ["Go on."]}), lead]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "brief").compile()

"""The loop that every role runs, as a LangGraph graph: think, call tools, think again."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, TypedDict

from langchain_core.runnables.config import ContextThreadPoolExecutor
from langgraph.graph import END, START, StateGraph

from magallanes.caching import with_breakpoints
from magallanes.messages import Block, Message, ToolError, blocks_of, text_of
from magallanes.model import Model
from magallanes.plan import Ask, Plan
from magallanes.tools import Tool

MAX_STEPS = 100


class State(TypedDict):
    messages: list[Message]
    done: bool


@dataclass
class Agent:
    """One conversation. `plan` is followed only if the model cannot choose its tools."""

    name: str
    model: Model
    system: str
    tools: list[Tool]
    plan: Plan
    compact: Callable[[list[Message]], list[Message]] = list

    def __post_init__(self) -> None:
        self._call_numbers = count(1)

    def run(self, request: str) -> list[Message]:
        graph = StateGraph(State)
        graph.add_node("model", self._choose if self.model.chooses_tools else self._follow_plan)
        graph.add_node("tools", self._act)
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", next_node)
        graph.add_edge("tools", "model")
        start = State(messages=[{"role": "user", "content": request}], done=False)
        end = graph.compile(name=self.name).invoke(start, {"recursion_limit": MAX_STEPS})
        return list(end["messages"])

    def _choose(self, state: State) -> State:
        messages = self.compact(state["messages"])
        reply = self._call_model(messages, max_tokens=4096)
        return State(messages=[*messages, reply], done=not blocks_of(reply, "tool_use"))

    def _follow_plan(self, state: State) -> State:
        messages = state["messages"]
        try:
            step = self.plan.send(text_of(messages[-1])) if len(messages) > 1 else next(self.plan)
        except StopIteration as finished:
            last_word = {"role": "assistant", "content": finished.value}
            return State(messages=[*messages, last_word], done=True)
        if isinstance(step, Ask):
            messages = [*self.compact(messages), {"role": "user", "content": step.question}]
            reply = self._finish_sentence(messages, step.opening)
        else:
            # Numbered, not random: the same run sends the same requests.
            calls = [
                {
                    "type": "tool_use",
                    "id": f"{self.name}_{next(self._call_numbers)}",
                    "name": call.tool,
                    "input": call.arguments,
                }
                for call in step
            ]
            reply = {"role": "assistant", "content": calls}
        return State(messages=[*messages, reply], done=False)

    def _finish_sentence(self, messages: list[Message], opening: str) -> Message:
        """Left to itself, a small model echoes the question, or rambles on after its answer."""
        begun = [*messages, {"role": "assistant", "content": opening}]
        reply = self._call_model(begun, max_tokens=8, stop_sequences=[".", ",", "[", "\n"])
        return {"role": "assistant", "content": f"{opening} {text_of(reply)}"}

    def _call_model(self, messages: list[Message], **limits: Any) -> Message:
        prompt: dict[str, Any] = {"system": self.system, "messages": messages}
        reply = self.model.client.messages.create(
            model=self.model.name,
            tools=[tool.definition() for tool in self.tools],
            **(with_breakpoints(**prompt) if self.model.caches else prompt),
            **limits,
        )
        return {"role": "assistant", "content": [block.to_dict() for block in reply.content]}

    def _act(self, state: State) -> State:
        messages = state["messages"]
        with ContextThreadPoolExecutor() as pool:
            results = list(pool.map(self._run_tool, blocks_of(messages[-1], "tool_use")))
        return State(messages=[*messages, {"role": "user", "content": results}], done=False)

    def _run_tool(self, call: Block) -> Block:
        result = {"type": "tool_result", "tool_use_id": call["id"]}
        try:
            tool = self._tool_for(call)
            return {**result, "content": tool.run(**call["input"])}
        except ToolError as error:
            return {**result, "content": str(error), "is_error": True}

    def _tool_for(self, call: Block) -> Tool:
        for tool in self.tools:
            if tool.name == call["name"] and tool.parameters.keys() == call["input"].keys():
                return tool
        raise ToolError(f"There is no tool {call['name']} with those parameters.")


def next_node(state: State) -> str:
    if state["done"]:
        return END
    return "tools" if blocks_of(state["messages"][-1], "tool_use") else "model"

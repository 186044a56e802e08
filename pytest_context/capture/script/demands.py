"""What a request offers to the model, and what form it requires of the reply.

Many frameworks take the final answer as a call of a tool of their own, which we call the answer
tool. The first rule that fits says which it is.

1. The tool that the request forces by name, or the only one where it forces any.
2. A framework's own, known by its name or, for Strands, by its description.
3. Where some tool is forced: the last whose name begins with a capital, as a class's does.

Example: LangChain offers `search` and `Report`, and forces any tool. The answer tool is `Report`.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pytest_context.content import Json, Prompt, Tool
from pytest_context.protocols.blocks import definition_of
from pytest_context.protocols.fields import FORMAT_FIELDS, read_format

# smolagents, Pydantic AI, the Claude Agent SDK, LangChain, LiteLLM and Google's ADK.
_ANSWER_TOOL = re.compile(
    r"final_answer|final_result.*|StructuredOutput|response_format.*|json_tool_call"
    r"|set_model_response"
)

_STRANDS_ANSWER_TOOL = "This StructuredOutputTool should only be invoked"


@dataclass(frozen=True)
class Demands:
    # Those that the reply may call.
    tools: tuple[Tool, ...]
    must_call: bool
    # What the text of the reply must be JSON for, if anything.
    schema: Json | None

    def tool_named(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if name in (tool.name, tool.full_name)), None)

    @property
    def answer_tool(self) -> Tool | None:
        if self.must_call and len(self.tools) == 1:
            return self.tools[0]
        known = (tool for tool in self.tools if is_known_answer_tool(tool))
        classes = [tool for tool in self.tools if self.must_call and tool.name[:1].isupper()]
        return next(known, classes[-1] if classes else None)


def read_demands(prompt: Prompt) -> Demands:
    offered = dict.fromkeys((*prompt.tools, *prompt.declared_tools))
    # The heading of a namespace cannot be called.
    tools = tuple(tool for tool in offered if tool.builtin or definition_of(tool))
    mode, names = _read_choice(prompt.settings)
    if mode == "none" or names:
        tools = tuple(tool for tool in tools if tool.name in names)
    must_call = bool(tools) and mode != "auto"
    return Demands(tools, must_call, _read_schema(prompt.settings))


def parameters_of(tool: Tool) -> Json:
    schema: Json = definition_of(tool).get("parameters", {})
    return {"type": "object"} | schema


def is_known_answer_tool(tool: Tool) -> bool:
    return bool(_ANSWER_TOOL.fullmatch(tool.name)) or _STRANDS_ANSWER_TOOL in tool.text


def _read_choice(settings: Mapping[str, Any]) -> tuple[str, list[str]]:
    """Anthropic's and OpenAI's `tool_choice`, as a mode and the tools that it is limited to."""
    choice = settings.get("tool_choice") or settings.get("function_call") or "auto"
    if not isinstance(choice, dict):
        return str(choice), []
    choice = choice.get("allowed_tools") or choice
    named = ((each.get("function") or each).get("name") for each in choice.get("tools", [choice]))
    return choice.get("mode") or choice.get("type") or "tool", list(filter(None, named))


def _read_schema(settings: Mapping[str, Any]) -> Json | None:
    if schemas := read_format(settings)[0]:
        schema: Json = json.loads(schemas[0])
        return schema
    formats = json.dumps([settings.get(name) for name in FORMAT_FIELDS], default=str)
    return {"type": "object"} if '"json_object"' in formats else None

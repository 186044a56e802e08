"""What a model read and said, as `Call.request` and `Call.reply` give it to users."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from pytest_context import content


@dataclass(frozen=True, slots=True)
class Tool:
    """`text` is the whole definition as JSON, and is empty for a tool of the provider's own."""

    name: str
    text: str = field(repr=False)

    def __str__(self) -> str:
        return f"[tool {self.name}]\n{self.text}".rstrip()


@dataclass(frozen=True, slots=True)
class Block:
    """One piece of a message. The `text` of a tool call is its `arguments` as JSON."""

    kind: str
    text: str
    tool: str = ""
    call_id: str = ""
    arguments: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)
    # The kind of each image, document or sound that it holds.
    media: tuple[str, ...] = ()

    def __str__(self) -> str:
        heading = _HEADINGS.get(self.kind, "").format(self.tool)
        return "\n".join(filter(None, [heading, self.text, *(f"[{kind}]" for kind in self.media)]))


_HEADINGS = {
    "tool_call": "[call of {}]",
    "tool_result": "[result of {}]",
    "thinking": "[thinking]",
    "compaction": "[summary]",
}


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        """Its prose, without tool calls, results or thinking."""
        return "\n".join(block.text for block in self.blocks if block.kind == "text" and block.text)

    @property
    def tool_calls(self) -> tuple[Block, ...]:
        return tuple(block for block in self.blocks if block.kind == "tool_call")

    def __str__(self) -> str:
        return "\n".join(filter(None, map(str, self.blocks)))


@dataclass(frozen=True, slots=True)
class Request:
    model: str
    system: str = field(repr=False)
    tools: tuple[Tool, ...] = field(repr=False)
    messages: tuple[Message, ...] = field(repr=False)

    def __str__(self) -> str:
        system = [f"[system]\n{self.system}"] if self.system else []
        messages = (f"[{message.role}]\n{message}" for message in self.messages)
        return "\n\n".join([*map(str, self.tools), *system, *messages])


def view_request(prompt: content.Prompt) -> Request:
    return Request(
        prompt.model,
        "\n".join(prompt.system),
        tuple(Tool(tool.full_name, tool.text) for tool in prompt.tools),
        tuple(map(view_message, prompt.history.messages())),
    )


def view_message(message: content.Message) -> Message:
    return Message(message.role, tuple(map(_view_block, message.blocks)))


def _view_block(block: content.Block) -> Block:
    # A copy, since the original is still to be counted and recorded.
    arguments = None if block.arguments is None else MappingProxyType(deepcopy({**block.arguments}))
    media = tuple(each.kind for each in block.media)
    return Block(block.kind, block.text, block.tool, block.call_id, arguments, media)

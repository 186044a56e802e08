"""Messages, in the plain form that the Anthropic API takes."""

from typing import Any

Message = dict[str, Any]
Block = dict[str, Any]


class ToolError(Exception):
    """A mistake in a tool call. The model is told, and may try again."""


def blocks(message: Message) -> list[Block]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def blocks_of(message: Message, kind: str) -> list[Block]:
    return [block for block in blocks(message) if block["type"] == kind]


def text_of(message: Message) -> str:
    """The message's tool results and text, one after another."""
    results = [block["content"] for block in blocks_of(message, "tool_result")]
    return "\n".join([*results, *(block["text"] for block in blocks_of(message, "text"))]).strip()

"""Keeps the orchestrator's thread short."""

import json

from magallanes.messages import Message, blocks

THINKING = ("thinking", "redacted_thinking")


def size(messages: list[Message]) -> int:
    return sum(len(json.dumps(message)) for message in messages)


def compact(messages: list[Message], *, opening: str, limit: int) -> list[Message]:
    """Past `limit` characters, start again from `opening` and the latest turns that fit in half."""
    if size(messages) <= limit:
        return messages
    latest: list[Message] = []
    for start in reversed(range(1, len(messages))):
        if size(messages[start:]) > limit // 2:
            break
        # A cut anywhere else could part a tool result from its call.
        if messages[start]["role"] == "assistant":
            latest = messages[start:]
    return [{"role": "user", "content": opening}, *without_thinking(latest)]


def without_thinking(messages: list[Message]) -> list[Message]:
    """The API binds a thinking block to the messages before it, and those have changed."""
    kept = [
        {**message, "content": [b for b in blocks(message) if b["type"] not in THINKING]}
        for message in messages
    ]
    return [message for message in kept if message["content"]]

"""Hands the tool calls of `fillers.trajectory()` to a LangChain model in a form that it reads.

`trial.messages` has Anthropic's blocks, and other providers' integrations drop those or send them
on to be refused. So they become LangChain's own calls and results, as they enter such a model.
Nothing that the agent wrote is changed, and neither is its state.

A model gets the blocks as they are if it is an integration for Anthropic or Bedrock, which reads
them, or no integration at all, such as a fake.

Example: `ChatOpenAI` is given a user's message that holds a `tool_result` of the filler, and reads
a `ToolMessage`. A `tool_result` that the agent wrote itself stays as it is.
"""

import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from pytest_context.protocols.filler_calls import filler_ids, id_in

_READS_BLOCKS = re.compile(r"anthropic|bedrock", re.IGNORECASE)


def translating_filler(convert_input: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(convert_input)
    def _convert_input(model: object, *args: Any, **kwargs: Any) -> Any:
        prompt = convert_input(model, *args, **kwargs)
        messages = getattr(prompt, "messages", ())
        ids = filler_ids(block for message in messages for block in _blocks(message))
        if not ids or not _needs_translation(type(model)):
            return prompt
        translated = [each for message in messages for each in _translated(message, ids)]
        return prompt.model_copy(update={"messages": translated})

    return _convert_input


def _needs_translation(model: type) -> bool:
    integrations = [
        f"{each.__module__}.{each.__name__}"
        for each in model.__mro__
        if each.__module__.startswith("langchain_")
        and not each.__module__.startswith("langchain_core")
    ]
    return bool(integrations) and not any(map(_READS_BLOCKS.search, integrations))


def _blocks(message: Any) -> list[Any]:
    return message.content if isinstance(message.content, list) else []


def _translated(message: Any, ids: set[str]) -> Iterator[Any]:
    """The agent may have merged a message of the filler with one of its own."""
    from langchain_core.messages import ToolMessage

    ours = [block for block in _blocks(message) if id_in(block) in ids]
    rest = [block for block in _blocks(message) if id_in(block) not in ids]
    kinds = {block["type"] for block in ours}
    if message.type == "ai" and kinds == {"tool_use"}:
        parsed = {call["id"] for call in message.tool_calls}
        calls = [
            {"type": "tool_call", "id": call["id"], "name": call["name"], "args": call["input"]}
            for call in ours
            if call["id"] not in parsed
        ]
        yield message.model_copy(
            update={"content": rest or "", "tool_calls": [*calls, *message.tool_calls]}
        )
    elif message.type == "human" and kinds == {"tool_result"}:
        for result in ours:
            yield ToolMessage(result.get("content") or "", tool_call_id=id_in(result))
        if rest:
            yield message.model_copy(update={"content": rest})
    else:
        yield message

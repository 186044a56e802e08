"""The text of an agent's answer, whatever object it comes in."""

from collections.abc import Mapping
from typing import Any

from pytest_context.errors import UsageError
from pytest_context.validation import field_of

_ASSISTANT = ("assistant", "ai", "AIMessageChunk")
_TEXT_BLOCKS = ("text", "output_text")


def answer_text(output: Any) -> str:
    """What the agent finally said, without its thinking, its tool calls or what it read."""
    __tracebackhide__ = True
    if isinstance(output, str):
        return output
    if _speaker(output) is not None:
        return _said(output)
    if (messages := field_of(output, "messages")) and isinstance(messages, list | tuple):
        return _said(messages[-1])
    if isinstance(output, list) and output:
        if _speaker(output[-1]) is not None:
            return _said(output[-1])
        if all(field_of(block, "type") for block in output):
            return _prose(output)
    if choices := field_of(output, "choices"):
        return _said(field_of(choices[0], "message"))
    # OpenAI's Response, then the results of pydantic-ai and of LangChain's AgentExecutor.
    for name in ("output_text", "output"):
        if isinstance(text := field_of(output, name), str):
            return text
    raise _unreadable(output)


def _speaker(message: Any) -> str | None:
    if isinstance(message, tuple):
        pair = len(message) == 2 and message[0] in (*_ASSISTANT, "user", "human", "system")
        return str(message[0]) if pair else None
    if role := field_of(message, "role"):
        return str(role)
    kind = field_of(message, "type")
    return str(kind) if kind in (*_ASSISTANT, "human", "tool", "system") else None


def _said(message: Any) -> str:
    __tracebackhide__ = True
    if isinstance(message, str):
        return message
    speaker = _speaker(message)
    if speaker is None:
        raise _unreadable(message)
    if speaker not in _ASSISTANT:
        raise UsageError(
            f"there is no answer to score: the system's last message is a {speaker} message, "
            "not the assistant's. Return the text that is to be scored"
        )
    content = message[1] if isinstance(message, tuple) else field_of(message, "content")
    return content if isinstance(content, str) else _prose(content or [])


def _prose(blocks: Any) -> str:
    """Text blocks that touch are one passage: the API splits a sentence at each citation."""
    pieces = []
    for block in blocks:
        if isinstance(block, str):
            pieces.append(block)
        else:
            pieces.append(
                field_of(block, "text") if field_of(block, "type") in _TEXT_BLOCKS else "\n"
            )
    return "".join(pieces).strip("\n")


def _unreadable(output: object) -> UsageError:
    what = "None" if output is None else f"a value of type {type(output).__name__}"
    if isinstance(output, Mapping):
        what += f" with the keys {[*output][:8]}"
    return UsageError(
        f"cannot score {what}: the system must return a string, a model's message, "
        "or a state whose `messages` end with the answer"
    )

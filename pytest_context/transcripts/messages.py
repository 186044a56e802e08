"""Lists of messages in Anthropic's, OpenAI's or LangChain's format, or a mixture of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_context.content import Json, Message
from pytest_context.exchange import Usage
from pytest_context.protocols import anthropic, langchain, openai
from pytest_context.protocols.event_streams import fold_stream
from pytest_context.protocols.registry import PROTOCOLS, protocol_of_response
from pytest_context.transcripts.source import SHAPE_ERRORS, Malformed, as_data, explain
from pytest_context.wording import excerpt

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_BODY_FIELDS = ("content", "tool_calls", "function_call", "refusal", "audio", "tool_call_id")
_ITEM_TYPES = ("reasoning", "item_reference", "compaction", "mcp_list_tools")
# These need no id.
_BARE_ITEM_TYPES = ("additional_tools", "agent_message", "compaction_trigger")
_ITEM_ENDINGS = ("_call", "_call_output", "_search_output", "_request", "_response")
# Tool traffic of other libraries, which would pass for history if it were read as unknown blocks.
_FOREIGN_BLOCKS = ("tool-call", "tool-result", "toolCall", "toolResult", "tool_call_response")

Validator = Callable[[object], bool]


@dataclass(frozen=True, slots=True)
class Entry:
    """A message, with what is known of the call that wrote it."""

    message: Message
    usage: Usage | None = None
    model: str = ""
    id: str = ""


class BadMessage(Malformed):
    def __init__(self, index: int, cause: Exception) -> None:
        super().__init__(f"message {index + 1}: {explain(cause)}")
        self.index = index
        self.cause = cause


def is_message(item: object) -> bool:
    if langchain.is_message(item):
        return True
    data = as_data(item)
    if not isinstance(data, dict):
        return False
    if data.get("type") in _BARE_ITEM_TYPES or "encrypted_content" in data:
        return True
    if "role" in data:
        return data["role"] in _ROLES and "parts" not in data and _has_body(data)
    kind = str(data.get("type"))
    identified = any(key in data for key in ("id", "call_id", "summary", "approval_request_id"))
    return identified and (kind in _ITEM_TYPES or kind.endswith(_ITEM_ENDINGS))


def _has_body(data: Json) -> bool:
    return any(key in data for key in _BODY_FIELDS) or data.keys() <= {"role", "name"}


def is_item(item: object) -> bool:
    """Whether it may stand in the `input` of a request, which keeps gaining types of item."""
    data = as_data(item)
    is_typed = isinstance(data, dict) and data.get("type") not in (None, "message")
    return is_typed or is_message(item)


def read_entries(messages: Sequence[Any], is_valid: Validator = is_message) -> list[Entry]:
    entries: list[Entry] = []
    for start, group in _turns(messages, is_valid):
        try:
            entries += _read_turn(group)
        except SHAPE_ERRORS as error:
            raise BadMessage(start, error) from None
    return entries


def _turns(messages: Sequence[Any], is_valid: Validator) -> Iterator[tuple[int, list[Any]]]:
    """The messages one by one, except that the output items of one response stay together."""
    group: list[Any] = []
    for index, raw in enumerate(messages):
        try:
            item = _checked(raw, is_valid)
        except SHAPE_ERRORS as error:
            raise BadMessage(index, error) from None
        if group and not (_is_output(item) and _is_output(group[-1])):
            yield index - len(group), group
            group = []
        group.append(item)
    if group:
        yield len(messages) - len(group), group


def _is_output(item: Any) -> bool:
    if langchain.is_message(item):
        return False
    return item.get("role", "assistant") == "assistant" and "usage" not in item


def _checked(raw: Any, is_valid: Validator) -> Any:
    if langchain.is_message(raw):
        return raw
    item = as_data(raw)
    if not isinstance(item, dict):
        raise Malformed(f"expected a message, found {excerpt(repr(item), 40)}")
    if not is_valid(item):
        raise Malformed(_why_not_a_message(item))
    content = item.get("content")
    if isinstance(content, int | float):
        raise Malformed("its content is neither text nor a list of blocks")
    item = dict(item)
    for key in ("content", "tool_calls"):
        if isinstance(item.get(key), list | tuple):
            item[key] = [as_data(part) for part in item[key]]
    if "role" in item and item["role"] not in ("tool", "function"):
        _check_blocks(item.get("content"))
    return item


def _why_not_a_message(item: Json) -> str:
    if "role" not in item:
        return "it has no role"
    if item["role"] not in _ROLES:
        return f"its role is {excerpt(str(item['role']), 30)}, not one of {', '.join(_ROLES)}"
    return "it has no content"


def _check_blocks(content: object) -> None:
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block.get("type") in (None, *_FOREIGN_BLOCKS):
            raise Malformed("a block of its content is in neither Anthropic's nor OpenAI's format")


def _read_turn(group: list[Any]) -> list[Entry]:
    first = group[0]
    if langchain.is_message(first):
        message = anthropic.read_message(langchain.translate_message(first))
        identifier, model = langchain.read_identity(first)
        return [Entry(message, langchain.read_usage(first), model, identifier)]
    # OpenAI's translation leaves Anthropic's blocks as they are, so it serves for both.
    messages = [anthropic.read_message(raw) for raw in openai.translate_messages(group)]
    return [_described(messages[0], first), *map(Entry, messages[1:])]


def unstreamed(response: object) -> object:
    """A response that was saved as the text of its event stream, as one body."""
    if not isinstance(response, str):
        return as_data(response)
    folds = (fold_stream(protocol, "", response.encode()) for protocol in PROTOCOLS)
    return next((f.body for f in folds if f.complete or f.body.get("error")), None)


def read_response(response: object) -> Entry | None:
    """The reply in a saved response, or in a lone message that was saved in its place."""
    if not isinstance(response, dict):
        return None
    if protocol := protocol_of_response(response):
        message, usage = protocol.read_response(
            {**response, "usage": as_data(response.get("usage"))}
        )
        return _described(message, response, usage)
    if response.get("choices"):
        raise Malformed("its response has no message")
    if response.get("role") != "assistant":
        return None
    entry = _read_turn([response])[0]
    return _described(entry.message, response, entry.usage)


def _described(message: Message, response: Json, usage: Usage | None = None) -> Entry:
    # A gateway may save one provider's usage beside the other's message.
    saved = openai.read_either_usage(as_data(response.get("usage")))
    usage = replace(saved, terms=usage.terms) if saved and usage else saved or usage
    return Entry(message, usage, str(response.get("model") or ""), str(response.get("id") or ""))

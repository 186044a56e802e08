"""Where the conventions keep the request and the reply of a call.

A span may hold its request more than once. The first copy is read, unless a later one is whole
where it is cut, or has more messages: an SDK keeps only 128 attributes of a span by default.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from pytest_context.content import Json
from pytest_context.transcripts.source import SHAPE_ERRORS
from pytest_context.transcripts.spans.messages import (
    Request,
    read_reply,
    read_request,
    read_system,
    read_tools,
)
from pytest_context.transcripts.spans.span import Event, Span, decoded, first_of, indexed

_Read = TypeVar("_Read")

_REQUESTS = (
    *("gen_ai.input.messages", "ai.prompt.messages", "gcp.vertex.agent.llm_request"),
    *("langfuse.observation.input", "input.value", "request_data", "gen_ai.prompt"),
)
_REPLIES = (
    *("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "langfuse.observation.output"),
    *("output.value", "response_data", "gen_ai.completion", "ai.response.toolCalls"),
    "ai.response.text",
)
_TOOLS = ("gen_ai.tool.definitions", "ai.prompt.tools", "gen_ai.request.tools")
_SETTINGS = ("llm.invocation_parameters", "langfuse.observation.model.parameters")
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}


def find_request(span: Span) -> Request:
    fields = _fields(span)
    copies = list(_readable(read_request, _saved_requests(span, fields)))
    best = max(copies, key=lambda each: (not each.is_cut, len(each.messages)), default=Request())
    settings = [each for name in _SETTINGS if isinstance(each := decoded(fields.get(name)), dict)]
    systems = [
        fields.get("gen_ai.system_instructions"),
        *(each.get("instructions") for each in settings),
    ]
    best.system = (
        best.system
        or next(_readable(read_system, systems), None)
        or next((each.system for each in copies if each.system), None)
    )
    listings = [*_saved_tools(fields), *(each.get("tools") for each in settings)]
    tools = [*_readable(read_tools, listings), *(each.tools for each in copies if each.tools)]
    best.tools = max(tools, key=len, default=None)
    return best


def find_reply(span: Span) -> Json | None:
    fields = _fields(span)
    choices = (event.fields for event in _events(span) if event.name == "gen_ai.choice")
    saved = [
        [_openinference_message(each) for each in indexed(fields, "llm.output_messages")],
        [_indexed_message(each) for each in _only_indexed(fields, "gen_ai.completion")[:1]],
        *(choice.get("message") for choice in choices),
        *map(fields.get, _REPLIES),
    ]
    return next(_readable(read_reply, saved), None)


def _readable(read: Callable[[Any], _Read | None], saved: list[Any]) -> Iterator[_Read]:
    """A program may put anything in a span. What cannot be read counts as left out."""
    for value in filter(None, saved):
        with suppress(*SHAPE_ERRORS):
            if found := read(value):
                yield found


def _events(span: Span) -> list[Event]:
    """Earlier versions of pydantic-ai keep theirs in an attribute."""
    listed = decoded(span.first("events"))
    kept = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return span.events or [Event(str(each.get("event.name")), each) for each in kept]


def _fields(span: Span) -> Json:
    """The convention lets an event hold the attributes that have content."""
    details = (event.fields for event in span.events if event.name not in _MESSAGE_EVENTS)
    return {k: v for fields in details for k, v in fields.items()} | span.attributes


def _saved_requests(span: Span, fields: Json) -> list[Any]:
    # Numbered messages that were dropped from the end leave no gap, so this one stands for them.
    lost: list[Json] = [{}] if span.lost_attributes else []
    return [
        [*map(_openinference_message, indexed(fields, "llm.input_messages")), *lost],
        [*map(_indexed_message, _only_indexed(fields, "gen_ai.prompt")), *lost],
        [{"role": _MESSAGE_EVENTS[n], **f} for n, f in _events(span) if n in _MESSAGE_EVENTS],
        *map(fields.get, _REQUESTS),
    ]


def _saved_tools(fields: Json) -> list[Any]:
    parameters = decoded(fields.get("model_request_parameters"))
    own = parameters if isinstance(parameters, dict) else {}
    return [
        *map(fields.get, _TOOLS),
        [each.get("tool.json_schema") for each in indexed(fields, "llm.tools")],
        indexed(fields, "llm.request.functions"),
        [*(own.get("function_tools") or ()), *(own.get("output_tools") or ())],
    ]


def _only_indexed(fields: Json, name: str) -> list[Json]:
    """Under its bare name the same attribute holds a whole payload, which is read as one."""
    return [] if name in fields else indexed(fields, name)


def _indexed_message(fields: Json) -> Json:
    """`gen_ai.prompt.N.*` or `gen_ai.completion.N.*`."""
    calls = [_call(each, "") for each in indexed(fields, "tool_calls")]
    return {**fields, "tool_calls": calls} if fields else {}


def _openinference_message(fields: Json) -> Json:
    if not fields:
        return {}
    message = {name.removeprefix("message."): value for name, value in fields.items()}
    message["tool_calls"] = [_call(each, "tool_call.") for each in indexed(message, "tool_calls")]
    if parts := indexed(message, "contents"):
        message["parts"] = [_openinference_part(part) for part in parts]
    return message


def _openinference_part(fields: Json) -> Json:
    kind = fields.get("message_content.type")
    if kind == "tool_use":
        return {"type": kind, **_call(fields, "tool_call.")}
    if kind in ("image", "audio"):
        return {"type": "blob"}
    text = {"text": fields["message_content.text"]} if "message_content.text" in fields else {}
    return {"type": "reasoning" if kind == "reasoning" else "text", **text}


def _call(fields: Json, prefix: str) -> Json:
    return {
        name: first_of(fields, f"{prefix}{name}", f"{prefix}function.{name}")
        for name in ("id", "name", "arguments")
    }

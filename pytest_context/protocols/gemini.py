"""Translates Gemini's requests, contents and usage into Anthropic's format.

The API takes each field in camel case or in snake case, and a lone item in the place of a list.

A function call may have no id, or one that a framework makes up afresh on each run. So:

1. A call's id is a checksum of its name and arguments.
2. A result answers the waiting call that was sent with its id, or else the first with its name.

Example: [read(a), read(b)] is followed by two results named `read`. The first answers `read(a)`.
"""

import re
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pytest_context.content import MALFORMED, Json, Message
from pytest_context.exchange import Charge, Usage
from pytest_context.protocols import anthropic
from pytest_context.protocols.fields import OWN_OPTIONS, as_text, extra_content, with_rest
from pytest_context.protocols.wire import (
    Thread,
    without_nulls,
)

_TEXT_SUBTYPE = re.compile(r"\b(json|jsonl|ndjson|xml|yaml|javascript|typescript|python|rtf|sql)\b")
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# The model reads none of these, at the top of a request or in its `generationConfig`.
_OPTIONS = (
    *("safety_settings", "labels", "cached_content", "model_armor_config", "retrieval_config"),
    *("response_mime_type", "response_modalities", "thinking_config", "media_resolution"),
    *("speech_config", "image_config", "routing_config", "model_selection_config"),
)
# A result must be an object, so frameworks put a tool's value under one of these.
_WRAPPERS = ("result", "output", "content", "return_value", "response", "error")
_SCHEMA_LISTS = ("items", "anyOf", "additionalProperties")
_SCHEMA_MAPS = ("properties", "$defs")


@lru_cache(maxsize=512)
def _snake(name: str) -> str:
    return _CAPITAL.sub("_", name).lower()


def _fields(holder: Mapping[str, Any] | None) -> Json:
    """A copy, in snake case."""
    return {_snake(name): value for name, value in (holder or {}).items() if value is not None}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def translate_request(body: Json) -> Json:
    rest = _fields(body)
    rest |= _fields(rest.pop("generation_config", None))
    rest |= _fields(rest.pop("tool_config", None))
    system = rest.pop("system_instruction", None)
    translated = {
        "system": _Calls().content(system)["content"] if isinstance(system, dict) else system,
        "tools": [tool for each in _listed(rest.pop("tools", None)) for tool in _tools(each)],
        "messages": _messages(_listed(rest.pop("contents", None))),
        "tool_choice": _tool_choice(_fields(rest.pop("function_calling_config", None))),
        "output_config": _output_config(rest),
        OWN_OPTIONS: {name: rest.pop(name) for name in _OPTIONS if name in rest},
        anthropic.API_FIELD: "gemini",
    }
    return rest | without_nulls(translated)


def _tools(entry: Json) -> Iterator[Json]:
    kinds = _fields(entry)
    for rest in map(_fields, _listed(kinds.pop("function_declarations", None))):
        schema = rest.pop("parameters_json_schema", None) or _schema(rest.pop("parameters", {}))
        tool = {name: rest.pop(name, None) for name in ("name", "description")}
        yield with_rest({**tool, "input_schema": schema}, rest)
    for kind, settings in kinds.items():
        yield with_rest({"type": kind, "name": kind}, {kind: settings})


def _schema(schema: Any) -> Any:
    """Gemini's own kind of schema as a JSON Schema."""
    if not isinstance(schema, dict):
        return list(map(_schema, schema)) if isinstance(schema, list) else schema
    result = {}
    for given, value in schema.items():
        name = re.sub("_([a-z])", lambda found: found[1].upper(), given)
        name = f"${name}" if name in ("ref", "defs") else name
        if name == "type" and isinstance(value, str):
            value = value.lower()
        elif name == "$ref":
            value = str(value).replace("#/defs/", "#/$defs/")
        elif name in _SCHEMA_LISTS:
            value = _schema(value)
        elif name in _SCHEMA_MAPS and isinstance(value, dict):
            value = {key: _schema(each) for key, each in value.items()}
        elif name.startswith(("min", "max")) and str(value).isdecimal():
            # Protocol buffers write a long integer as text.
            value = int(value)
        result[name] = value
    return result


def _tool_choice(config: Json) -> Json | None:
    mode, names = str(config.get("mode")).lower(), _listed(config.get("allowed_function_names"))
    if mode == "any" and len(names) == 1:
        return {"type": "tool", "name": names[0]}
    kind = mode if mode in ("any", "none") else "auto"
    allowed = {"tools": [{"name": name} for name in names]} if names else {}
    return {"type": kind, **allowed} if config else None


def _output_config(rest: Json) -> Json | None:
    schema = rest.pop("response_json_schema", None) or _schema(rest.pop("response_schema", None))
    if schema:
        return {"format": {"type": "json_schema", "schema": schema}}
    is_json = rest.get("response_mime_type") == "application/json"
    return {"format": {"type": "json_object"}} if is_json else None


def _messages(contents: list[Json]) -> list[Json]:
    """An SDK's chat keeps each chunk of a streamed reply as a message. They become one again."""
    calls = _Calls()
    messages: list[Json] = []
    for message in map(calls.content, contents):
        if messages and messages[-1]["role"] == message["role"] == "assistant":
            messages[-1]["content"] += message["content"]
        else:
            messages.append(message)
    for message in messages:
        if message["role"] == "assistant":
            message["content"] = _joined(message["content"])
    return messages


def _joined(blocks: list[Json]) -> list[Json]:
    """The thinking, as one block, and then the rest with neighbouring texts joined."""
    thoughts = [block for block in blocks if block["type"] == "thinking"]
    whole = {name: "".join(t.get(name, "") for t in thoughts) for name in ("thinking", "signature")}
    joined: list[Json] = [{"type": "thinking", **whole}] if thoughts else []
    for block in blocks:
        if joined and joined[-1]["type"] == block["type"] == "text":
            joined[-1] = {"type": "text", "text": joined[-1]["text"] + block["text"]}
        elif block["type"] != "thinking":
            joined.append(block)
    return joined


class _Call(NamedTuple):
    sent_id: object
    name: object
    id: str
    # Among the calls of its turn, from 1.
    number: int = 0


class _Calls:
    """Reads the contents of one request in order, and gives each call and result its id."""

    def __init__(self) -> None:
        # The calls of the latest turn that have no result yet.
        self._waiting: list[_Call] = []
        self._is_answering = False

    def content(self, content: Json) -> Json:
        rest = dict(content)
        blocks = [block for part in _listed(rest.pop("parts", None)) for block in self._part(part)]
        role = "assistant" if rest.get("role") == "model" else "user"
        return {"role": role, "content": blocks + extra_content(rest)}

    def add(self, call: Json) -> _Call:
        said = as_text([call.get("name"), call.get("args") or {}])
        # A longer id would be taken for proof that two windows hold the very same call.
        ours = f"{zlib.crc32(said.encode(errors='replace')):08x}"[:7]
        if self._is_answering:
            self._waiting, self._is_answering = [], False
        self._waiting.append(_Call(call.get("id"), call.get("name"), ours, len(self._waiting) + 1))
        return self._waiting[-1]

    def answered_by(self, result: Json) -> _Call:
        self._is_answering, sent, name = True, result.get("id"), result.get("name")
        by_id = [call for call in self._waiting if sent and call.sent_id == sent]
        for call in by_id or [call for call in self._waiting if call.name == name]:
            self._waiting.remove(call)
            return call
        return _Call(sent, name, str(name))

    def _part(self, part: Json) -> Iterator[Json]:
        rest = _fields(part)
        if signature := rest.pop("thought_signature", None):
            yield {"type": "thinking", "signature": as_text(signature)}
        if text := as_text(rest.pop("text", "")):
            kind = "thinking" if rest.get("thought") else "text"
            yield {"type": kind, kind: text}
        if call := _fields(rest.pop("function_call", None)):
            head = {"type": "tool_use", "id": self.add(call).id, "name": call.pop("name", "")}
            yield with_rest({**head, "input": call.pop("args", None)}, call)
        if result := _fields(rest.pop("function_response", None)):
            yield self._result(result)
        for name in ("inline_data", "file_data"):
            if media := _fields(rest.pop(name, None)):
                yield _media(media)
        rest.pop("media_resolution", None)
        yield from extra_content(rest)

    def _result(self, rest: Json) -> Json:
        head = {"type": "tool_result", "tool_use_id": self.answered_by(rest).id}
        value = rest.pop("response", None) or ""
        is_error = isinstance(value, dict) and bool(value.get("error"))
        if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _WRAPPERS:
            [value] = value.values()
        parts = [block for part in _listed(rest.pop("parts", None)) for block in self._part(part)]
        return with_rest({**head, "content": [as_text(value), *parts], "is_error": is_error}, rest)


def _media(rest: Json) -> Json:
    kind, _, subtype = str(rest.get("mime_type")).partition("/")
    kind = "text" if kind == "application" and _TEXT_SUBTYPE.search(subtype) else kind
    source = {"data": rest.pop("data", None), "url": rest.pop("file_uri", None)}
    return with_rest(anthropic.media_block(kind, source), rest)


def with_steady_ids(body: Json) -> Json:
    """The body with numbers in the place of any ids, so that it is the same on each run."""
    calls = _Calls()

    def steady(part: Json) -> Json:
        for name, value in part.items():
            if value and _snake(name) in ("function_call", "function_response"):
                is_call = _snake(name) == "function_call"
                number = (calls.add(value) if is_call else calls.answered_by(value)).number
                return {**part, name: {**value, "id": str(number)}} if value.get("id") else part
        return part

    try:
        contents = [{**c, "parts": list(map(steady, c["parts"]))} for c in body["contents"]]
    except MALFORMED:
        return body
    return {**body, "contents": contents}


def thread_of(body: Json) -> Thread | None:
    """A context cache holds a start of the request that we cannot see."""
    name = _fields(body).get("cached_content")
    return Thread("cachedContent", str(name)) if name else None


def read_reply_items(items: list[Json], body: Json) -> tuple[Message, Usage | None]:
    """The reply that these contents of a response make, and its usage."""
    content = [block for message in _messages(items) for block in message["content"]]
    reply = anthropic.read_message({"role": "assistant", "content": content})
    return reply, _read_usage(_fields(_fields(body).get("usage_metadata")))


def _read_usage(raw: Json) -> Usage | None:
    """The prompt includes what was cached. What Google's own tools fetched is billed beside it."""
    names = ("prompt", "cached_content", "tool_use_prompt", "candidates", "thoughts", "total")
    prompt, cached, fetched, said, thought, total = (
        int(raw.get(f"{name}_token_count") or 0) for name in names
    )
    if not (prompt or said):
        return None
    # Some models count their thinking among the candidates, and then not again in the total.
    output = said if total == prompt + fetched + said else said + thought
    charges = [Charge(prompt, output, cache_read=cached)]
    charges += [Charge(fetched, 0)] if fetched else []
    return Usage(prompt, tuple(charges), thought, itemised=bool(fetched))

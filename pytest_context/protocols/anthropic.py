"""Reads requests, messages and usage in Anthropic's format, into which others are translated."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pytest_context.content import MALFORMED, History, Json, Message, Prompt, Tool
from pytest_context.exchange import Charge, Terms, Usage
from pytest_context.protocols.blocks import read_content
from pytest_context.protocols.blocks import read_system as read_system
from pytest_context.protocols.blocks import read_tools as read_tools
from pytest_context.protocols.caching import CachingReader
from pytest_context.protocols.fields import extra_content, settings_text
from pytest_context.protocols.server_state import continued
from pytest_context.protocols.wire import (
    WireProtocol,
)
from pytest_context.sequences import identical_start

# In a request that has been put into this format: the name of the protocol that it was sent in.
API_FIELD = "(api)"
CONTENT_FIELDS = ("model", "system", "tools", "messages", API_FIELD)

_TERMS = ("service_tier", "speed", "inference_geo")


def read_request(body: Mapping[str, Any]) -> Prompt:
    """A request body that stands alone. A series of them goes through a `PromptReader`."""
    return PromptReader().read(body)


class PromptReader:
    """Reads the requests of one trace, parsing each message once however often it is resent."""

    def __init__(self) -> None:
        self._root = History()
        self._caching = CachingReader()
        self._last_step: dict[History, tuple[Json, History]] = {}
        # The last request's messages, and the history before each and after the last.
        self._last_read: tuple[list[Json], list[History]] = ([], [self._root])
        self._last_tools: tuple[object, tuple[Tool, ...]] = (None, ())

    def read(self, body: Mapping[str, Any]) -> Prompt:
        raw_tools = (body.get("tools"), body.get("mcp_servers"))
        known_raw, tools = self._last_tools
        if raw_tools != known_raw:
            tools = read_tools(body.get("tools") or ()) + _remote_tools(body)
            self._last_tools = raw_tools, tools
        settings = {key: value for key, value in body.items() if key not in CONTENT_FIELDS}
        messages = _not_cleared(body.get("messages") or [])
        return Prompt(
            model=str(body.get("model") or ""),
            history=self._history(messages),
            system=read_system(body.get("system")),
            declared_tools=tools,
            settings=settings,
            extra=settings_text(settings),
            api=body.get(API_FIELD, ""),
            caching=self._caching.read(body, messages),
        )

    def read_sent(self, protocol: WireProtocol, body: Json) -> Prompt:
        """A request that an agent has sent, in that protocol's own format."""
        try:
            return self.read(protocol.to_messages_request(body))
        except MALFORMED:
            # It is for the provider to refuse a malformed request, so it is weighed as one text.
            whole = [{"role": "user", "content": json.dumps(body, sort_keys=True, default=str)}]
            return self.read({"model": body.get("model"), "messages": whole})

    def _history(self, messages: list[Json]) -> History:
        known, histories = self._last_read
        resent = identical_start(known, messages)
        history, histories = histories[resent], histories[: resent + 1]
        for raw in messages[resent:]:
            step = self._last_step.get(history)
            if step is None or step[0] != raw:
                step = raw, continued(history, _read_sent_message(raw))
                self._last_step[history] = step
            history = step[1]
            histories.append(history)
        self._last_read = messages, histories
        return history


def _not_cleared(messages: list[Json]) -> list[Json]:
    """A message with `clear_at` is read only until the user next speaks."""
    return [
        raw
        for index, raw in enumerate(messages)
        if not (raw.get("clear_at") and any(m.get("role") == "user" for m in messages[index + 1 :]))
    ]


def _remote_tools(body: Mapping[str, Any]) -> tuple[Tool, ...]:
    """MCP servers whose tools the provider fetches, unless a toolset already stands for them."""
    declared = {tool.get("mcp_server_name") for tool in body.get("tools") or ()}
    names = (server.get("name") for server in body.get("mcp_servers") or ())
    return tuple(Tool(str(n), "", builtin="mcp_toolset") for n in names if n not in declared)


def read_message(raw: Mapping[str, Any]) -> Message:
    """A reply or a saved message. Its other fields, such as `usage`, were never sent."""
    return Message(str(raw.get("role") or "user"), read_content(raw.get("content")))


def _read_sent_message(raw: Mapping[str, Any]) -> Message:
    message = read_message(raw)
    rest = {name: value for name, value in raw.items() if name != "content"}
    return Message(message.role, message.blocks + read_content(extra_content(rest)))


def media_block(kind: str, source: Json) -> Json:
    """For a translation: a file, by the first half of its media type, and its `data` or `url`."""
    # Google's SDK writes base64 in its URL-safe alphabet.
    data = str(source["data"] or "").replace("-", "+").replace("_", "/")
    if kind == "text" and data:
        with suppress(ValueError):
            text = base64.b64decode(f"{data}==").decode(errors="replace")
            return {"type": "document", "source": {"type": "text", "data": text}}
    kind = {"image": "image", "audio": "audio", "video": "audio"}.get(kind, "document")
    return {"type": kind, "source": {**source, "data": data}}


def read_usage(raw: Mapping[str, Any] | None) -> Usage | None:
    """The `usage` of a response."""
    if not raw:
        return None
    thinking = (raw.get("output_tokens_details") or {}).get("thinking_tokens") or 0
    iterations = raw.get("iterations") or []
    own = [i for i in iterations if i.get("type") in ("message", "fallback_message")]
    charges = tuple(_read_charge(entry) for entry in iterations or [raw])
    return Usage(
        context=_read_charge(own[-1] if own else raw).input_tokens,
        charges=charges,
        thinking_tokens=thinking,
        itemised=bool(own),
        terms=Terms(*(str(raw.get(name) or "") for name in _TERMS)),
    )


def _read_charge(raw: Mapping[str, Any]) -> Charge:
    cache_read = int(raw.get("cache_read_input_tokens") or 0)
    cache_write = int(raw.get("cache_creation_input_tokens") or 0)
    return Charge(
        input_tokens=int(raw.get("input_tokens") or 0) + cache_read + cache_write,
        output_tokens=int(raw.get("output_tokens") or 0),
        cache_read=cache_read,
        cache_write=cache_write,
        cache_write_long=int(
            (raw.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        ),
        model=str(raw.get("model") or ""),
    )

"""The credentials in an HTTP request's headers and settings, and in a reply that repeats them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

from pytest_context.content import Json
from pytest_context.protocols.registry import CONVERSATION_FIELDS, SDKS
from pytest_context.protocols.responses import Reply
from pytest_context.protocols.wire import WireProtocol
from pytest_context.redaction.blanker import Blanker
from pytest_context.redaction.clues import names_a_credential
from pytest_context.redaction.json_strings import map_strings
from pytest_context.redaction.marks import REDACTED, mark_for, without_padding

_CREDENTIAL_HEADERS = sorted({name for sdk in SDKS for name in sdk.credential_headers})
# A shorter key is a stand-in such as "local", which may well be a word of the prompt.
_SHORTEST_CREDENTIAL = 16
_AWS_SIGNATURE = re.compile(r"AWS4-\S+ Credential=([^/]+)/")
_REMOTE_FIELDS = ("authorization_token", "authorization", "headers", "url", "server_url")
_SCHEMA_FIELDS = ("properties", "$defs", "input_examples")
_CREDENTIAL_PATH = re.compile(
    r"(auth|credential|secret)\w*\.(key|value)$|connection_?string$", re.IGNORECASE
)


def credentials_in(headers: Mapping[str, str]) -> tuple[str, ...]:
    values = (_credential(headers.get(name, "")) for name in _CREDENTIAL_HEADERS)
    return tuple(value for value in values if len(value) >= _SHORTEST_CREDENTIAL)


def with_query_key(headers: Mapping[str, str], query: str) -> Mapping[str, str]:
    """Gemini takes a key in the query too, and a reply that repeats it has to be blanked."""
    keys = parse_qs(query).get("key")
    return {"x-goog-api-key": keys[0], **headers} if keys else headers


def _credential(header: str) -> str:
    """AWS signs each request anew. What lasts is the id of its key."""
    signed = _AWS_SIGNATURE.match(header)
    return signed[1] if signed else re.sub(r"(?i)^bearer +", "", header)


def blank_credential_fields(body: Json) -> Json:
    """The body with the credentials among its settings blanked, whatever their values look like.

    1. A remote tool's entry loses its token, its headers and its URL.
    2. At any depth, so does a text under a credential's name, such as `api_key`, and the `key` or
       `value` of an `authentication`.
    3. The conversation and the schemas are left, since a model reads them: a tool may well have a
       parameter called `password`.
    """
    blanked = {
        name: value if name in CONVERSATION_FIELDS else _blank_setting(value, name, "")
        for name, value in body.items()
    }
    tools = _dictionaries(blanked.get("tools"))
    for remote in (*_dictionaries(blanked.get("mcp_servers")), *tools, *_gemini_servers(tools)):
        remote.update({name: REDACTED for name in _REMOTE_FIELDS if name in remote})
    return blanked


def _gemini_servers(tools: list[Json]) -> list[Json]:
    """The settings of each MCP server's transport, which hold its URL and headers."""
    lists = (tool.get("mcpServers") or tool.get("mcp_servers") for tool in tools)
    servers = (server for each in lists for server in _dictionaries(each))
    return [transport for server in servers for transport in _dictionaries([*server.values()])]


def repeated_fields(body: Json) -> set[str]:
    """The names of a remote tool's credentials, which OpenAI's reply repeats with its `tools`."""
    tools = _dictionaries(body.get("tools"))
    return {name for tool in tools for name in ("authorization", "server_url") if name in tool}


def blank_reply(protocol: WireProtocol | None, reply: Reply, blanker: Blanker) -> Reply:
    """The reply as it will read when it is sent back, so that its window is seen to go on."""
    body = map_strings(reply.body, blanker.blank)
    if protocol and body is not reply.body:
        reply = replace(reply, body=body, message=protocol.read_response(body)[0])
    return replace(reply, error=blanker.blank_text(reply.error))


def _blank_setting(value: Any, name: str, parent: str) -> Any:
    if name in _SCHEMA_FIELDS:
        return value
    if isinstance(value, dict):
        return {key: _blank_setting(item, key, name) for key, item in value.items()}
    if isinstance(value, list):
        return [_blank_setting(item, name, parent) for item in value]
    if not isinstance(value, str) or not value or without_padding(value) == REDACTED:
        return value
    is_credential = names_a_credential(name) or _CREDENTIAL_PATH.search(f"{parent}.{name}")
    return mark_for(value) if is_credential else value


def _dictionaries(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

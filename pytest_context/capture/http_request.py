"""An outgoing HTTP request, reduced to what we may keep of it."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_context.capture.body_cache import BodyReader
from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.registry import SDKS, identify
from pytest_context.protocols.wire import WireProtocol
from pytest_context.redaction import REDACTED

_OUR_HEADER = "x-pytest-context"
_CREDENTIAL_HEADERS = sorted({name for sdk in SDKS for name in sdk.credential_headers})
# A shorter key is a stand-in such as "local", which may well be a word of the prompt.
_SHORTEST_CREDENTIAL = 16
_CREDENTIAL_FIELDS = ("authorization_token", "authorization", "headers")
# These identify the caller, and change nothing that the model reads.
_CALLER_FIELDS = ("metadata", "user", "safety_identifier", "prompt_cache_key")


@dataclass(frozen=True)
class HttpRequest:
    # None for a request to a provider that is not a model call.
    protocol: WireProtocol | None
    body: Json
    in_process: bool
    credentials: tuple[str, ...] = ()


def read_http_request(
    method: str,
    path: str,
    headers: Mapping[str, str],
    content: bytes,
    in_process: bool,
    bodies: BodyReader,
) -> HttpRequest | None:
    """The request without its credentials, or None if it is not one that we observe."""
    endpoint = identify(method, path, headers.get("user-agent", ""))
    if endpoint is None or _OUR_HEADER in headers:
        return None
    values = (headers.get(name, "").removeprefix("Bearer ") for name in _CREDENTIAL_HEADERS)
    credentials = tuple(value for value in values if len(value) >= _SHORTEST_CREDENTIAL)
    try:
        body = bodies.read(content.decode(), credentials)
    except MALFORMED:
        body = None
    body = body if isinstance(body, dict) else {}
    if endpoint.protocol and not endpoint.protocol.is_request(body):
        return None
    for name in _CALLER_FIELDS:
        body.pop(name, None)
    for remote in _dictionaries(body.get("mcp_servers")) + _dictionaries(body.get("tools")):
        _blank_credentials(remote)
    return HttpRequest(endpoint.protocol, {**body, **endpoint.implied}, in_process, credentials)


def _dictionaries(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _blank_credentials(remote: Json) -> None:
    """An MCP server's entry carries its token, and its URL may."""
    for name in (*_CREDENTIAL_FIELDS, "url", "server_url"):
        if name in remote:
            remote[name] = REDACTED

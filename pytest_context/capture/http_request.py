"""An outgoing HTTP request, reduced to what we may keep of it."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.credentials import blank_credential_fields, credentials_in
from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.registry import identify
from pytest_context.protocols.wire import WireProtocol

_OUR_HEADER = "x-pytest-context"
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
    credentials = credentials_in(headers)
    try:
        body = bodies.read(content.decode(), credentials)
    except MALFORMED:
        body = None
    body = body if isinstance(body, dict) else {}
    if endpoint.protocol and not endpoint.protocol.is_request(body):
        return None
    for name in _CALLER_FIELDS:
        body.pop(name, None)
    body = blank_credential_fields({**body, **endpoint.implied})
    return HttpRequest(endpoint.protocol, body, in_process, credentials)

"""An outgoing HTTP request, reduced to what we may keep of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.proxy.addresses import split_path
from pytest_context.content import MALFORMED, Json
from pytest_context.protocols.credentials import blank_credential_fields, credentials_in
from pytest_context.protocols.registry import Endpoint, identify
from pytest_context.protocols.unmeasured import is_model_request
from pytest_context.protocols.wire import OUR_HEADER, WireProtocol
from pytest_context.windows.call_site import WindowLabel

# These identify the caller, and change nothing that the model reads.
_CALLER_FIELDS = ("metadata", "user", "safety_identifier", "prompt_cache_key")


@dataclass(frozen=True)
class HttpRequest:
    # None for a request to a provider that is not a model call.
    protocol: WireProtocol | None
    body: Json
    in_process: bool
    credentials: tuple[str, ...] = field(default=(), repr=False)
    # For a model call that we cannot read: its method and path.
    unmeasured: str = ""
    # It separates OpenAI's caches. It may name a user, so it is not in `body`.
    cache_key: str = field(default="", repr=False)
    # For a request of another process, whose call site cannot say which window it is in.
    label: WindowLabel | None = None
    # True if it goes to a web application in this process, which may be the agent's own service.
    to_application: bool = False
    # Where a replayed reply can be held back: takes the function that waits for its turn.
    hold_reply: Callable[[Callable[[], None]], None] | None = field(default=None, repr=False)

    @property
    def stays_here(self) -> bool:
        """True if it reaches no provider. An application's own calls are requests of their own."""
        return self.in_process or self.to_application


def read_http_request(
    method: str,
    path: str,
    headers: Mapping[str, str],
    content: bytes | None,
    in_process: bool,
    bodies: BodyReader,
    *,
    is_api: bool = False,
) -> HttpRequest | None:
    """The request without its credentials, or None if it is not one that we observe.

    `content` is None for a body that is streamed. A path that leads to the proxy is left to it.
    `is_api` says that it goes to a provider's API, even if no SDK that we know has sent it.
    """
    if OUR_HEADER in headers or split_path(path)[0]:
        return None
    path = path.removesuffix("/")

    def read(endpoint: Endpoint, unmeasured: str = "") -> HttpRequest:
        credentials = credentials_in(headers)
        sent = _read_body(content or b"", credentials, bodies)
        kept = {name: value for name, value in sent.items() if name not in _CALLER_FIELDS}
        body = blank_credential_fields({**kept, **endpoint.implied})
        cache_key = str(sent.get("prompt_cache_key") or "")
        return HttpRequest(endpoint.protocol, body, in_process, credentials, unmeasured, cache_key)

    endpoint = identify(method, path, headers.get("user-agent", ""))
    is_unreadable = False
    if endpoint and endpoint.protocol:
        request = read(endpoint)
        if endpoint.protocol.is_request(request.body):
            return request
        endpoint, is_unreadable = None, content is None or "content-encoding" in headers
    if is_unreadable or (method == "POST" and is_model_request(path, content or b"")):
        return read(Endpoint(None, {"path": f"POST {path}"}), unmeasured=f"POST {path}")
    if is_api and not endpoint:
        endpoint = Endpoint(None, {"path": f"{method} {path}"})
    return read(endpoint) if endpoint else None


def _read_body(content: bytes, credentials: tuple[str, ...], bodies: BodyReader) -> Json:
    try:
        body = bodies.read(content.decode(), credentials)
    except MALFORMED:
        return {}
    return body if isinstance(body, dict) else {}

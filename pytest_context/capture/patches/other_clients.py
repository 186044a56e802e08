"""Watches the clients that are not httpx. Of their model calls, only botocore's are measured.

Each of the rest is patched where it has the whole request and has not yet connected, so that a
replay refuses the call even on a machine with no network.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from inspect import signature
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.http_request import read_http_request
from pytest_context.capture.patches.botocore_session import observe_botocore
from pytest_context.capture.patches.google_genai import prefer_httpx
from pytest_context.capture.patches.patcher import Patches
from pytest_context.protocols.unmeasured import is_model_socket

if TYPE_CHECKING:
    from pytest_context.capture.patches.httpx_transport import Intercept

_WEBSOCKETS_CLIENTS = ("websockets.sync.client", "websockets.asyncio.client")

_is_seen: ContextVar[bool] = ContextVar("pytest_context_seen", default=False)


@contextmanager
def already_seen() -> Iterator[None]:
    """For a client that hands its request to another, as httpx may to aiohttp."""
    token = _is_seen.set(True)
    try:
        yield
    finally:
        _is_seen.reset(token)


def watch_other_clients(
    patches: Patches, intercept: Intercept, pass_unread: Callable[[str], None]
) -> None:
    """`pass_unread` is told of each model request before it is sent, and may refuse it."""
    observe_botocore(patches, intercept, already_seen)
    prefer_httpx(patches)
    watcher = _Watcher(pass_unread)

    def patch(module: str, owner: str, name: str, wrap: Callable[[Any], object]) -> None:
        def replace(imported: ModuleType) -> None:
            patches.replace(getattr(imported, owner) if owner else imported, name, wrap)

        patches.when_imported(module, replace)

    # requests and botocore are built on urllib3, and urllib and httplib2 on http.client.
    patch("urllib3", "HTTPConnectionPool", "urlopen", partial(watcher.http, "urllib3"))
    patch("http.client", "HTTPConnection", "request", partial(watcher.http, "http.client"))
    patch("aiohttp", "ClientSession", "_request", watcher.aiohttp)
    patch("aiohttp", "ClientSession", "ws_connect", watcher.websocket)
    patch("websocket", "WebSocket", "connect", watcher.websocket)
    for module in _WEBSOCKETS_CLIENTS:
        patch(module, "", "parse_uri", watcher.websocket)


class _Watcher:
    """Each method wraps one client's function."""

    def __init__(self, pass_unread: Callable[[str], None]) -> None:
        self._pass_unread = pass_unread
        self._bodies = BodyReader()

    def http(self, client: str, send: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(send)
        def watched(
            connection: object, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any
        ) -> Any:
            __tracebackhide__ = True
            self._inspect(client, method, url, body, args[0] if args else kwargs.get("headers"))
            with already_seen():
                return send(connection, method, url, body, *args, **kwargs)

        return watched

    def aiohttp(self, send: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(send)
        async def watched(session: object, method: str, str_or_url: object, **options: Any) -> Any:
            __tracebackhide__ = True
            given = options.get("json")
            body = options.get("data") if given is None else json.dumps(given, default=str)
            if isinstance(body, sys.modules["aiohttp"].BytesPayload):
                body = body.decode(errors="replace")
            self._inspect("aiohttp", method, str(str_or_url), body, options.get("headers"))
            return await send(session, method, str_or_url, **options)

        return watched

    def websocket(self, connect: Callable[..., Any]) -> Callable[..., Any]:
        parameters = signature(connect)

        @wraps(connect)
        def watched(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            given = parameters.bind(*args, **kwargs).arguments
            path = urlsplit(str(given.get("url") or given.get("uri"))).path
            if is_model_socket(path):
                self._pass_unread(f"a websocket to {path}")
            return connect(*args, **kwargs)

        return watched

    def _inspect(self, client: str, method: str, url: str, body: object, headers: object) -> None:
        __tracebackhide__ = True
        if _is_seen.get() or method.upper() != "POST":
            return
        path = "/" + urlsplit(url).path.removeprefix("/")
        given = headers.items() if isinstance(headers, Mapping) else ()
        request = read_http_request(
            "POST",
            path,
            {str(name).lower(): str(value) for name, value in given},
            _content_of(body),
            False,
            self._bodies,
        )
        if request and (request.protocol or request.unmeasured):
            self._pass_unread(f"POST {path} through {client}")


def _content_of(body: object) -> bytes | None:
    """None for a file or an iterator, which reading would use up."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body) if isinstance(body, bytes | bytearray) else None

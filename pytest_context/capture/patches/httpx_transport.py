"""Wraps whichever transport an httpx client picks, and copies each response as it passes."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.http_request import HttpRequest, read_http_request
from pytest_context.capture.patches.other_clients import already_seen
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.proxy.addresses import split_path
from pytest_context.errors import ContextError
from pytest_context.protocols.credentials import with_query_key
from pytest_context.protocols.registry import SDKS
from pytest_context.protocols.responses import Response
from pytest_context.protocols.wire import OUR_HEADER

if TYPE_CHECKING:
    from pytest_context.capture.pending_response import PendingResponse
    from pytest_context.capture.scope import Scope

_IN_PROCESS = ("MockTransport", "ASGITransport", "WSGITransport")
_APPLICATIONS = ("ASGITransport", "WSGITransport", "_TestClientTransport")


class Intercept(Protocol):
    def __call__(self, request: HttpRequest, scope: Scope | None = None) -> PendingResponse | None:
        """Begin a call in `scope`, by default the calling code's. None lets it pass unobserved."""


def observe_http(patches: Patches, intercept: Intercept) -> None:
    bodies = BodyReader()

    def patch(httpx: ModuleType) -> None:
        def observed(
            pick: Callable[[object, object], object],
        ) -> Callable[..., _ObservingTransport]:
            return lambda client, url: _ObservingTransport(
                httpx, pick(client, url), intercept, bodies
            )

        for client in (httpx.Client, httpx.AsyncClient):
            patches.replace(client, "_transport_for_url", observed)

    for name in ("httpx", "httpx2"):
        patches.when_imported(name, patch)


class _ObservingTransport:
    def __init__(
        self, httpx: ModuleType, transport: Any, intercept: Intercept, bodies: BodyReader
    ) -> None:
        self._bodies = bodies
        self._httpx = httpx
        self._transport = transport
        self._intercept = intercept
        # The client's own, where one set of our patches lies over another.
        is_ours = isinstance(transport, _ObservingTransport)
        self._innermost: object = transport._innermost if is_ours else transport

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)

    def handle_request(self, request: Any) -> Any:
        __tracebackhide__ = True
        seen = self._read(request)
        pending = self._start_call(seen) if seen else None
        if pending and pending.replayed:
            return self._replay(pending.replayed)
        with _going_out(request, seen, pending):
            response = self._transport.handle_request(request)
        return self._tee(response, pending) if pending else response

    async def handle_async_request(self, request: Any) -> Any:
        __tracebackhide__ = True
        seen = self._read(request)
        pending = self._start_call(seen) if seen else None
        if pending and pending.replayed:
            return self._replay(pending.replayed)
        with _going_out(request, seen, pending):
            response = await self._transport.handle_async_request(request)
        return self._tee(response, pending) if pending else response

    def _read(self, request: Any) -> HttpRequest | None:
        try:
            content = request.content
        except self._httpx.RequestNotRead:
            content = None
        seen = read_http_request(
            request.method,
            split_path(request.url.path)[1],
            with_query_key(request.headers, request.url.query.decode()),
            content,
            self._is_in_process(),
            self._bodies,
        )
        if seen is None or type(self._innermost).__name__ not in _APPLICATIONS:
            return seen
        # An application in this process is no model, and its own calls will be seen.
        return None if seen.unmeasured else replace(seen, to_application=True)

    def _start_call(self, seen: HttpRequest) -> PendingResponse | None:
        __tracebackhide__ = True
        try:
            return self._intercept(seen)
        except ContextError as error:
            raise _unwrappable(error) from None

    def _is_in_process(self) -> bool:
        fakes = tuple(getattr(self._httpx, name) for name in _IN_PROCESS)
        wrapped = getattr(self._innermost, "__dict__", {}).values()
        return any(isinstance(transport, fakes) for transport in (self._innermost, *wrapped))

    def _replay(self, response: Response) -> Any:
        return self._httpx.Response(
            response.status,
            headers={"content-type": response.content_type},
            stream=self._httpx.ByteStream(response.content),
        )

    def _tee(self, response: Any, pending: PendingResponse) -> Any:
        content_type = response.headers.get("content-type", "")
        if response.is_stream_consumed:
            pending.open(response.status_code, content_type, bytes)
            pending.receive(response.content)
            pending.finish(ended=True)
        else:
            encoding = response.headers.get("content-encoding", "")
            pending.open(response.status_code, content_type, partial(self._decompress, encoding))
            response.stream = _tee_class(self._httpx)(response.stream, pending)
        return response

    def _decompress(self, encoding: str, raw: bytes) -> bytes:
        if not encoding:
            return raw
        headers = {"content-encoding": encoding}
        try:
            return bytes(self._httpx.Response(200, headers=headers, content=raw).content)
        except self._httpx.DecodingError:
            return b""


@contextmanager
def _going_out(
    request: Any, seen: HttpRequest | None, pending: PendingResponse | None
) -> Iterator[None]:
    """Neither a client beneath httpx nor the proxy is to count the call again."""
    is_marked = seen is not None and bool(split_path(request.url.path)[0])
    if is_marked:
        request.headers[OUR_HEADER] = "seen"
    try:
        with already_seen(), pending.awaiting_response() if pending else nullcontext():
            yield
    finally:
        if is_marked:
            del request.headers[OUR_HEADER]


class _Tee:
    def __init__(self, stream: Any, pending: PendingResponse) -> None:
        self._stream = stream
        self._pending = pending

    def __iter__(self) -> Iterator[bytes]:
        return self._pending.passing(self._stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._pending.awaiting_response():
            async for chunk in self._stream:
                self._pending.receive(chunk)
                yield chunk
                self._pending.await_more()
        self._pending.finish(ended=True)

    def close(self) -> None:
        self._pending.finish(ended=False)
        self._stream.close()

    async def aclose(self) -> None:
        self._pending.finish(ended=False)
        await self._stream.aclose()


@cache
def _tee_class(httpx: ModuleType) -> type[_Tee]:
    return type("Tee", (_Tee, httpx.SyncByteStream, httpx.AsyncByteStream), {})


def _unwrappable(error: ContextError) -> ContextError:
    """`error` as one of the SDKs' own too, which they neither retry nor wrap."""
    bases = [getattr(sys.modules.get(sdk.module), sdk.error_class, None) for sdk in SDKS]
    kind = type(error)
    combined: type[ContextError] = type(
        kind.__name__, (kind, *filter(None, bases)), {"__module__": kind.__module__}
    )
    return combined(*error.args)

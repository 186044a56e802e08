"""Wraps botocore's HTTP session for Bedrock's models, and copies each response as it passes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial, wraps
from io import BytesIO
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.http_request import HttpRequest, read_http_request
from pytest_context.capture.patches.patcher import Patches
from pytest_context.protocols.anthropic_messages import MESSAGES
from pytest_context.protocols.converse import error_headers
from pytest_context.protocols.responses import Response

if TYPE_CHECKING:
    from pytest_context.capture.patches.httpx_transport import Intercept
    from pytest_context.capture.pending_response import PendingResponse


def observe_botocore(
    patches: Patches, intercept: Intercept, already_seen: Callable[[], AbstractContextManager[None]]
) -> None:
    """A request goes out within `already_seen`, so that urllib3 does not report it again."""
    bodies = BodyReader()

    def observed(send: Callable[[object, Any], Any]) -> Callable[[object, Any], Any]:
        @wraps(send)
        def observing(session: object, request: Any) -> Any:
            __tracebackhide__ = True
            seen = read_aws_request(request, bodies)
            if seen is None:
                return send(session, request)
            pending = intercept(seen)
            if pending and pending.replayed:
                return _replay(request.url, pending.replayed)
            with already_seen():
                return _tee(partial(send, session, request), pending)

        return observing

    def patch(module: ModuleType) -> None:
        patches.replace(module.URLLib3Session, "send", observed)

    patches.when_imported("botocore.httpsession", patch)


def read_aws_request(request: Any, bodies: BodyReader) -> HttpRequest | None:
    """None unless it is for a model. The same session serves all of AWS."""
    path = unquote(urlsplit(request.url).path)
    if request.method != "POST" or "/model/" not in path:
        return None
    headers = {name.lower(): _text(value) for name, value in request.headers.items()}
    body = request.body
    content = body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else None
    seen = read_http_request("POST", path, headers, content, False, bodies)
    if seen and seen.protocol is MESSAGES and "anthropic_version" not in seen.body:
        # `invoke_model` takes each maker's own format, and several have `messages`.
        named = f"POST {path}"
        return replace(seen, protocol=None, body={**seen.body, "path": named}, unmeasured=named)
    return seen


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _replay(url: str, response: Response) -> Any:
    headers = {"content-type": response.content_type, **error_headers(response.status)}
    kind = sys.modules["botocore.awsrequest"].AWSResponse
    return kind(url, response.status, headers, _unread(response.content))


def _unread(content: bytes) -> Any:
    return sys.modules["urllib3"].HTTPResponse(BytesIO(content), preload_content=False)


def _tee(send: Callable[[], Any], pending: PendingResponse | None) -> Any:
    __tracebackhide__ = True
    if pending is None:
        return send()
    with pending.awaiting_response():
        response = send()
        content_type = response.headers.get("content-type", "")
        pending.open(response.status_code, content_type, bytes)
        if response.status_code < 300 and "eventstream" in content_type:
            response.raw = _Tee(response.raw, pending)
            return response
        content = response.content
    # `invoke_model` leaves its caller to read the body.
    response.raw = _unread(content)
    pending.receive(content)
    pending.finish(ended=True)
    return response


class _Tee:
    def __init__(self, raw: Any, pending: PendingResponse) -> None:
        self._raw = raw
        self._pending = pending

    def __getattr__(self, name: str) -> object:
        return getattr(self._raw, name)

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        return self._pending.passing(self._raw.stream(*args, **kwargs))

    def close(self) -> None:
        self._pending.finish(ended=False)
        self._raw.close()

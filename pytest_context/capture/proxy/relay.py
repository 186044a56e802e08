"""Decides what becomes of a request to the proxy.

1. One that this process has already accounted for is forwarded, and not counted again.
2. One whose test or trial has ended is refused, so that it is neither paid for nor counted in
   the next.
3. Any other goes to its owner's observation, which replays it, refuses it or lets it out.
4. One that is nothing to observe, such as a health check, is forwarded unless the test is offline.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from http.client import HTTPException
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import unquote

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.excluded import exclusion
from pytest_context.capture.failures import STOPS
from pytest_context.capture.http_request import HttpRequest, read_http_request
from pytest_context.capture.pending_response import PendingResponse
from pytest_context.capture.proxy.client import Client
from pytest_context.capture.proxy.incoming import Incoming, Refusal, decompressed
from pytest_context.capture.proxy.routes import Owner, Route
from pytest_context.capture.proxy.upstream import (
    BROKEN_CONNECTION,
    Upstream,
    chunks_of,
    headers_of,
)
from pytest_context.protocols.credentials import with_query_key
from pytest_context.protocols.wire import OUR_HEADER
from pytest_context.windows.call_site import label_of

if TYPE_CHECKING:
    from pytest_context.capture.observation import Observation

Wait: TypeAlias = Callable[[], None]

_END_OF_EVENT = b"\n\n"
_SUB_AGENT_HEADER = "x-claude-code-agent-id"


class Relay:
    """`running` gives the observation that owns a call made now."""

    def __init__(self, running: Callable[[], Observation | None], *, is_offline: bool) -> None:
        self._running = running
        self._is_offline = is_offline
        self._bodies = BodyReader()

    def handle(self, route: Route, request: Incoming, client: Client) -> None:
        pending, waits = None, list[Wait]()
        if self._is_offline or OUR_HEADER not in request.headers:
            pending = self._begin(route.owner, request, waits)
        if pending and pending.replayed:
            for wait in waits:
                wait()
            client.answer(pending.replayed)
        else:
            _forward(route, request, client, pending)

    def _begin(
        self, owner: Owner | None, request: Incoming, waits: list[Wait]
    ) -> PendingResponse | None:
        if owner is None or owner.has_ended:
            raise Refusal(
                "this URL was given to a test or a trial that has ended. Start a service that "
                "tests share in a fixture of a wider scope, which asks for context_proxy"
            )
        observation = owner.observation.current if owner.observation else self._running()
        if observation is None:
            raise Refusal("no test that uses context_proxy is running")
        seen = self._read(owner, request, waits)
        pending = _intercept(observation, owner, seen) if seen else None
        if (self._is_offline or observation.is_offline) and not (pending and pending.replayed):
            if pending:
                pending.finish(ended=False)
            raise Refusal(
                f"{request.method} {request.path} has no recorded answer, and nothing is "
                "forwarded during a replay or a script"
            )
        return pending

    def _read(self, owner: Owner, request: Incoming, waits: list[Wait]) -> HttpRequest | None:
        method, headers = request.method, dict(request.headers)
        content = decompressed(request.body, headers.get("content-encoding", ""))
        if content is not None:
            headers.pop("content-encoding", None)
        headers = dict(with_query_key(headers, request.target.partition("?")[2]))
        # Whatever else Claude Code posts is its own bookkeeping, and differs from run to run.
        is_api = method == "POST" and not headers.get("user-agent", "").startswith("claude-")
        path = unquote(request.path)
        seen = read_http_request(method, path, headers, content, False, self._bodies, is_api=is_api)
        label = replace(label_of(owner.site), agent_id=headers.get(_SUB_AGENT_HEADER, ""))
        return seen and replace(seen, label=label, hold_reply=waits.append)


def _intercept(observation: Observation, owner: Owner, seen: HttpRequest) -> PendingResponse | None:
    """The agent only gets an HTTP error, so its scope keeps the exception for the test."""
    exclusion.set(owner.exclusion)
    try:
        return observation.intercept(seen, owner.scope)
    except STOPS as remembered:
        raise Refusal(str(remembered) or "the trial no longer fits its recording") from None
    except Exception as error:
        (owner.scope or observation.scope).failures.halt(error)
        raise Refusal(str(error)) from None


def _forward(route: Route, request: Incoming, client: Client, call: PendingResponse | None) -> None:
    pending = call or PendingResponse(None, lambda *_: None)
    with closing(Upstream(route.provider)) as upstream:
        client.on_hang_up(upstream.abandon)
        try:
            with pending.awaiting_response():
                _pass_on(upstream, request, client, pending, is_observed=call is not None)
        except BROKEN_CONNECTION as error:
            # A response that has begun is left without its end, as the provider left ours.
            if not client.has_response:
                reason = f"{type(error).__name__}: {error}"
                raise Refusal(f"no answer from {route.variable}: {reason}", 502) from None


def _pass_on(
    upstream: Upstream,
    request: Incoming,
    client: Client,
    pending: PendingResponse,
    *,
    is_observed: bool,
) -> None:
    """The call is accounted for before its end goes out, or the next one could overtake it."""
    try:
        response = upstream.send(request.method, request.target, request.headers, request.body)
        if is_observed and request.method == "POST" and response.getheader("location"):
            # The client would follow it, to where no call is seen.
            raise HTTPException("it redirects the call: set the variable to the final address")
        pending.open(response.status, response.getheader("content-type", ""), bytes)
        client.start(response.status, headers_of(response))
        pending.await_more()
        for chunk in _copied(chunks_of(response), pending):
            client.write(chunk)
            pending.await_more()
    except BROKEN_CONNECTION:
        if not upstream.is_abandoned:
            raise
    pending.finish(ended=not upstream.is_abandoned)
    if client.has_response:
        client.end()


def _copied(chunks: Iterator[bytes], pending: PendingResponse) -> Iterator[bytes]:
    """`pending` gets whole events, so that it knows the last one however the network cuts it."""
    held = bytearray()
    try:
        for chunk in chunks:
            searched = max(0, len(held) - 1)
            held += chunk
            if (end := held.rfind(_END_OF_EVENT, searched)) >= 0:
                pending.receive(bytes(held[: end + len(_END_OF_EVENT)]))
                del held[: end + len(_END_OF_EVENT)]
            yield chunk
    finally:
        pending.receive(bytes(held))

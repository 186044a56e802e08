"""Calls that the provider answers later (`background=True`), when the agent asks for the result."""

from collections.abc import Callable
from typing import Generic, TypeVar

from pytest_context.content import Json
from pytest_context.protocols.responses import Reply, Response, read_reply
from pytest_context.protocols.wire import WireProtocol

_Call = TypeVar("_Call")


class BackgroundCalls(Generic[_Call]):
    def __init__(self) -> None:
        # By the id of their response.
        self.running: dict[str, tuple[WireProtocol | None, _Call]] = {}

    def add_if_running(
        self, call: _Call, protocol: WireProtocol | None, request: Json, reply: Reply
    ) -> bool:
        is_running = bool(request.get("background")) and not _has_ended(reply)
        if is_running:
            self.running[str(reply.body.get("id"))] = protocol, call
        return is_running

    def ended_by(self, path: str, response: Callable[[], Response]) -> tuple[_Call, Reply] | None:
        """The call whose final reply another request has fetched, if it has.

        Its `response` is read only if its `path` names a running call.
        """
        for name in self.running.keys() & path.split("/"):
            reply = read_reply(self.running[name][0], response())
            if reply.body.get("id") == name and _has_ended(reply):
                return self.running.pop(name)[1], reply
        return None


def _has_ended(reply: Reply) -> bool:
    return reply.body.get("status") not in ("queued", "in_progress")

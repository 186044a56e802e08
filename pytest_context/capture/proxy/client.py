"""The proxy's side of one connection from an agent."""

import json
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.client import responses

from pytest_context.capture.proxy.incoming import Refusal
from pytest_context.protocols.responses import Response

_NEVER_A_BODY = (204, 304)


class Client:
    """Each connection carries one request. Writing to a client that has hung up does nothing."""

    def __init__(self, connection: socket.socket, method: str) -> None:
        self.has_response = False
        self._connection = connection
        self._has_body = method != "HEAD"

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        """The server closes every connection in the end, so `callback` is always called."""

        def watch() -> None:
            with suppress(OSError):
                while self._connection.recv(1024):
                    pass
            callback()

        threading.Thread(target=watch, name="context_proxy hang-up", daemon=True).start()

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        """The body is always chunked, so that a client can tell one that was cut short."""
        self.has_response = True
        self._has_body = self._has_body and status not in _NEVER_A_BODY
        framing = [("transfer-encoding", "chunked")] if self._has_body else []
        lines = [f"HTTP/1.1 {status} {responses.get(status, '')}"]
        lines += [
            f"{name}: {value}" for name, value in (*headers, *framing, ("connection", "close"))
        ]
        self._send("\r\n".join([*lines, "", ""]).encode("latin-1"))

    def write(self, chunk: bytes) -> None:
        if chunk and self._has_body:
            self._send(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def end(self) -> None:
        if self._has_body:
            self._send(b"0\r\n\r\n")

    def answer(self, response: Response, *headers: tuple[str, str]) -> None:
        self.start(response.status, [("content-type", response.content_type), *headers])
        self.write(response.content)
        self.end()

    def refuse(self, refusal: Refusal) -> None:
        """In a shape that each provider's SDK reads. Only an outage is worth trying again."""
        is_outage = refusal.status >= 500
        kind = "api_error" if is_outage else "invalid_request_error"
        error = {"type": kind, "message": f"pytest-context: {refusal}"}
        body = json.dumps({"type": "error", "error": error}).encode()
        retry = "x-should-retry", str(is_outage).lower()
        self.answer(Response(refusal.status, "application/json", body), retry)

    def _send(self, data: bytes) -> None:
        with suppress(OSError):
            self._connection.sendall(data)

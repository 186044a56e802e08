"""Listens on loopback, and lets in only the requests that carry a token of ours."""

from __future__ import annotations

import contextvars
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from pytest_context.capture.proxy.addresses import split_path
from pytest_context.capture.proxy.client import Client
from pytest_context.capture.proxy.incoming import Incoming, Refusal, read_body
from pytest_context.capture.proxy.relay import Relay
from pytest_context.capture.proxy.routes import Routes

HOST = "127.0.0.1"

_SECONDS_TO_NOTICE_A_STOP = 0.05


class ProxyServer(ThreadingTCPServer):
    daemon_threads = True
    # A sweep's trials may all connect at once.
    request_queue_size = socket.SOMAXCONN

    def __init__(self, routes: Routes, relay: Relay) -> None:
        super().__init__((HOST, 0), _Handler)
        self.routes = routes
        self.relay = relay
        self.origin = f"http://{HOST}:{self.server_address[1]}"
        self._connections: set[socket.socket] = set()
        arguments = (_SECONDS_TO_NOTICE_A_STOP,)
        threading.Thread(None, self.serve_forever, "context_proxy", arguments, daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self._connections):
            _hang_up(connection)

    def finish_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        try:
            # Our patches carried into this thread the trial and the window that started the server.
            with suppress(ConnectionError):
                contextvars.Context().run(_Handler, request, client_address, self)
        finally:
            self._connections.discard(request)
            _hang_up(request)


class _Handler(BaseHTTPRequestHandler):
    server: ProxyServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.close_connection = True
        client = Client(self.connection, self.command)
        try:
            self._relay(client)
        except Refusal as refusal:
            client.refuse(refusal)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def _relay(self, client: Client) -> None:
        headers = {name.lower(): ", ".join(self.headers.get_all(name, ())) for name in self.headers}
        token, target = split_path(self.path)
        # Before any refusal: a client that is still sending would get a reset in its place.
        body = read_body(self.rfile, headers)
        request = Incoming(self.command, "/" + target.removeprefix("/"), headers, body)
        route = self.server.routes.find(token)
        if route is None or not route.leads_to(request.path):
            raise Refusal("this path is not under a base URL that context_proxy gave out", 404)
        if headers.get("upgrade", "").lower() == "websocket":
            raise Refusal("context_proxy does not carry websockets: have the agent use HTTP")
        self.server.relay.handle(route, request, client)

    def log_message(self, format: str, *args: Any) -> None:
        """A line of the log would show the token, and any key in the query."""


def _hang_up(connection: socket.socket) -> None:
    """Closing alone would not wake a thread that is reading from it."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)

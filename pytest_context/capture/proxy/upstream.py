"""One request to a provider, and its response as it arrives."""

import socket
import ssl
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from http.client import HTTPException, HTTPResponse, IncompleteRead
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from pytest_context.capture.patches.other_clients import already_seen
from pytest_context.capture.proxy import HTTPConnection, HTTPSConnection
from pytest_context.capture.proxy.incoming import COMPRESSIONS, GZIP_OR_DEFLATE
from pytest_context.protocols.wire import OUR_HEADER

# What can go wrong between us and a provider.
BROKEN_CONNECTION = (OSError, HTTPException, zlib.error)

# They describe one connection, so each side of the proxy has its own.
_CONNECTION_HEADERS = frozenset(
    {"connection", "content-length", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
)
_NOT_SENT = _CONNECTION_HEADERS | {"expect", "host", "proxy-authorization", OUR_HEADER}
_NOT_RETURNED = _CONNECTION_HEADERS | {"alt-svc", "content-encoding"}
_SECONDS_TO_CONNECT = 30
_READ_SIZE = 2**16


class Upstream:
    """Only connecting has a time limit. After that the client decides how long to wait."""

    def __init__(self, provider: str) -> None:
        self.is_abandoned = False
        self._provider = urlsplit(provider)
        self._socket: socket.socket | None = None
        self._open: list[HTTPConnection | HTTPResponse] = []

    def send(self, method: str, target: str, given: Mapping[str, str], body: bytes) -> HTTPResponse:
        headers = {name: value for name, value in given.items() if name not in _NOT_SENT}
        headers |= {"accept-encoding": "identity", **_basic_auth("authorization", self._provider)}
        connection, gateway = self._connection()
        self._open.append(connection)
        if gateway:
            target = f"http://{_address(self._provider)}{target}"
            headers |= _basic_auth("proxy-authorization", gateway)
        connection.connect()
        self._socket = connection.sock
        connection.sock.settimeout(None)
        if self.is_abandoned:
            raise ConnectionAbortedError
        with already_seen():
            connection.request(method, target, body or None, headers)
        response = connection.getresponse()
        self._open.append(response)
        return response

    def abandon(self) -> None:
        """From another thread: hang up, so that the provider stops and our read returns."""
        self.is_abandoned = True
        if self._socket:
            with suppress(OSError):
                # Not the TLS socket's own method, which would unwrap it under its reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        for each in self._open:
            each.close()

    def _connection(self) -> tuple[HTTPConnection, SplitResult | None]:
        """The connection, and the gateway that is to be asked for a plain HTTP provider."""
        provider, gateway = self._provider, _gateway_to(self._provider)
        address = _address(gateway or provider)
        if provider.scheme == "http":
            return HTTPConnection(address, timeout=_SECONDS_TO_CONNECT), gateway
        verifying = _verifying_context(ssl.get_default_verify_paths())
        connection = HTTPSConnection(address, timeout=_SECONDS_TO_CONNECT, context=verifying)
        if gateway:
            credentials = _basic_auth("proxy-authorization", gateway)
            connection.set_tunnel(_address(provider), headers=credentials)
        return connection, None


def headers_of(response: HTTPResponse) -> list[tuple[str, str]]:
    """Those that still hold for the response as the client gets it."""
    return [each for each in response.getheaders() if each[0].lower() not in _NOT_RETURNED]


def chunks_of(response: HTTPResponse) -> Iterator[bytes]:
    """The body, piece by piece as it arrives. A gateway may compress it without being asked."""
    encoding = response.getheader("content-encoding", "identity").lower()
    if encoding not in ("identity", *COMPRESSIONS):
        raise HTTPException(f"the response is compressed with {encoding}, which was not accepted")
    decompress = zlib.decompressobj(GZIP_OR_DEFLATE).decompress
    while chunk := response.read1(_READ_SIZE):
        yield chunk if encoding == "identity" else decompress(chunk)
    if response.length:
        raise IncompleteRead(b"", response.length)


@cache
def _verifying_context(_authorities: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """One for each place that the authorities are read from, since reading them is slow."""
    return ssl.create_default_context()


def _gateway_to(provider: SplitResult) -> SplitResult | None:
    """The network's own proxy, as HTTPS_PROXY, HTTP_PROXY and NO_PROXY give it."""
    url = getproxies().get(provider.scheme)
    if not url or proxy_bypass(_address(provider)):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


def _address(url: SplitResult) -> str:
    return url.netloc.rpartition("@")[2]


def _basic_auth(header: str, url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    pair = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return {header: f"Basic {b64encode(pair.encode()).decode()}"}

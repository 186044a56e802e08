"""What the proxy does on the wire: who may use it, where it forwards to, and how a call ends."""

import gzip
import json
import socket
import ssl
import threading
import zlib
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, IncompleteRead
from ipaddress import ip_address
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
import vcr
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pytest_context.capture.observation import Observation
from pytest_context.capture.proxy.environment import Proxy
from pytest_context.capture.proxy.incoming import LARGEST_BODY
from pytest_context.capture.proxy.routes import Owner
from pytest_context.extensions import extensions
from pytest_context.storage.paths import TestFolder as Folder
from tests.support import replies
from tests.support.model import Raw, ScriptedModel

ASK = {"model": "claude-test", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello."}]}
BODY = json.dumps(ASK).encode()
STREAMED = json.dumps({**ASK, "stream": True}).encode()
TEXT = [{"type": "text", "text": "Good morning."}]
REPLY = replies.for_path("/v1/messages")("msg_1", ASK, TEXT, 12, 3)
EVENTS = replies.for_path("/v1/messages")("msg_1", {**ASK, "stream": True}, TEXT, 12, 3).encode()
FIRST_EVENT = EVENTS[: EVENTS.index(b"\n\n") + 2]
# Only a test that is failing waits this long.
PATIENCE = 20


class Client:
    """An agent's view of a proxy that leads to one provider."""

    def __init__(self, stack, provider, folder, mode):
        self.observation = Observation(
            mode=mode,
            folder=Folder.beside(folder / "test_it.py", "test_it", "default"),
            meter=extensions().meter(),
            normalise=lambda body: body,
            record_command="pytest",
        )
        self.scope = self.observation.scope
        self.proxy = Proxy(lambda: self.observation, is_offline=False)
        stack.callback(self.proxy.stop)
        self.env = self.proxy.variables(Owner(self.observation), {"ANTHROPIC_BASE_URL": provider})
        self.url = urlsplit(self.env["ANTHROPIC_BASE_URL"])
        self._stack = stack

    def start(self, body=BODY, headers=(), path="/v1/messages", method="POST", base=None):
        connection = HTTPConnection(self.url.netloc, timeout=PATIENCE)
        self._stack.enter_context(closing(connection))
        base = self.url.path if base is None else base
        connection.request(method, base + path, body, dict(headers))
        return connection

    def send(self, *arguments, **options):
        return self._stack.enter_context(self.start(*arguments, **options).getresponse())

    @property
    def turns(self):
        return [turn for window in self.scope.conversations() for turn in window.turns]


@pytest.fixture
def connect(tmp_path, monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with ExitStack() as stack:
        yield lambda provider, mode="live": Client(stack, provider, tmp_path, mode)


@pytest.fixture
def serve():
    """Starts a server whose `handle(handler)` is called once it has read a request's head."""

    def serve(handle):
        class Handler(StreamRequestHandler):
            def handle(self):
                self.head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
                handle(self)

        server = stack.enter_context(ThreadingTCPServer(("127.0.0.1", 0), Handler))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        stack.callback(server.shutdown)
        return f"127.0.0.1:{server.server_address[1]}"

    with ExitStack() as stack:
        yield serve


def answering(heads, response=None):
    body = json.dumps(REPLY).encode()
    whole = b"HTTP/1.1 200 OK\r\nrequest-id: 7\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)

    def handle(handler):
        heads.append(handler.head)
        handler.rfile.read(len(BODY))
        handler.wfile.write(response or whole)

    return handle


def message_of(response):
    return json.load(response)["error"]["message"]


def test_it_listens_on_loopback_behind_a_token_of_its_own(connect, model):
    first, second = connect(model.url), connect(model.url)
    assert first.proxy._server.socket.getsockname()[0] == "127.0.0.1"
    assert first.url.path != second.url.path
    for base in ("", second.url.path, first.url.path[:-1], first.url.path + "0", model.url):
        assert first.send(base=base).status == 404
    assert model.requests == []
    assert first.send().status == 200


def test_it_forwards_only_under_the_configured_url(connect, model):
    client = connect(f"{model.url}/gateway/")
    token = client.url.path.removesuffix("/gateway")
    for path in ("/v1", "/gateways/v1", "/gateway/../v1", "/gateway/%2e%2e/v1"):
        assert client.send(base=token, path=f"{path}/messages").status == 404
    with ScriptedModel() as other:
        assert client.send(headers={"host": urlsplit(other.url).netloc}).status == 200
    assert (len(model.requests), other.requests) == (1, [])


def test_the_provider_gets_the_clients_request_and_nothing_of_ours(connect, serve):
    heads = []
    address = serve(answering(heads))
    client = connect(f"http://ann:se%3Acret@{address}/base")
    response = client.send(path="/v1/messages?beta=true", headers={"X-Api-Key": "key"})
    assert (json.load(response), response.getheader("request-id")) == (REPLY, "7")
    assert "cret" not in client.url.geturl()
    assert sorted(heads[0].splitlines()) == [
        f"Content-Length: {len(BODY)}",
        f"Host: {address}",
        "POST /base/v1/messages?beta=true HTTP/1.1",
        "accept-encoding: identity",
        "authorization: Basic YW5uOnNlOmNyZXQ=",
        "x-api-key: key",
    ]
    client.send(headers={"x-pytest-context": "seen"}).read()
    assert ("pytest" in heads[1], len(client.turns)) == (False, 1)


def test_a_redirect_is_not_handed_to_the_client_to_follow(connect, model):
    model.script = lambda body: Raw("", 307, headers={"location": f"{model.url}/v2/messages"})
    response = connect(model.url).send()
    assert (response.status, response.getheader("location")) == (502, None)
    assert "redirects" in message_of(response)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ([BODY[:9], BODY[9:]], {}),
        (gzip.compress(BODY), {"content-encoding": "gzip"}),
        ([gzip.compress(BODY)[:9], gzip.compress(BODY)[9:]], {"content-encoding": "gzip"}),
    ],
    ids=["chunked", "compressed", "both"],
)
def test_a_chunked_or_compressed_request_is_measured(connect, model, body, headers):
    client = connect(model.url)
    assert json.load(client.send(body, headers))["content"][0]["text"] == "Hello."
    assert (model.requests, client.turns[0].prompt.texts()) == ([ASK], ["Hello."])


def test_a_request_in_an_unknown_compression_is_a_gap(connect, serve):
    client = connect(f"http://{serve(answering([]))}")
    assert client.send(headers={"content-encoding": "zstd"}).status == 200
    assert "could not be measured" in client.observation.gap(0).headline


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (b"", {"content-length": "-1"}, "not a number"),
        (b"", {"content-length": str(LARGEST_BODY + 1)}, "over the limit of 128 MB"),
        (b"zz\r\n", {"transfer-encoding": "chunked"}, "not validly chunked"),
        (BODY, {"content-encoding": "gzip"}, "not valid gzip"),
        (b"", {"upgrade": "websocket"}, "websockets"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(connect, model, body, headers, cause):
    response = connect(model.url).send(body, headers)
    assert (response.status, response.getheader("x-should-retry")) == (400, "false")
    assert (cause in message_of(response), model.requests) == (True, [])


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_each_piece_of_a_stream_is_passed_on_before_the_next_is_sent(connect, model, encoding):
    was_read = threading.Semaphore(0)
    pieces = [EVENTS[start : start + 211] for start in range(0, len(EVENTS) - 3, 211)]
    pieces[-1:] = [EVENTS[211 * (len(pieces) - 1) : -3], EVENTS[-3:]]

    def stream():
        compressor = zlib.compressobj(wbits=31)
        for piece in pieces:
            packed = compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)
            yield packed if encoding == "gzip" else piece
            was_read.acquire(timeout=2 * PATIENCE)

    model.script = lambda body: Raw(
        stream(), 200, "text/event-stream", {"content-encoding": encoding}
    )
    client = connect(model.url)
    response = client.send(STREAMED)
    for number, piece in enumerate(pieces):
        was_read.release() if number else None
        assert response.read(len(piece)) == piece
    # The provider has not ended its response, and the call is already in the accounts.
    assert client.observation.spend.tokens == 15
    was_read.release()
    assert response.read() == b""


@pytest.mark.parametrize("sent", [b"", FIRST_EVENT], ids=["before the reply", "in mid-stream"])
def test_a_client_that_hangs_up_ends_the_providers_call(connect, serve, capfd, sent):
    asked, hung_up = threading.Event(), threading.Event()

    def stall(handler):
        if sent:
            handler.wfile.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + sent
            )
        asked.set()
        handler.rfile.read()
        hung_up.set()

    client = connect(f"http://{serve(stall)}")
    connection = client.start(STREAMED)
    assert asked.wait(PATIENCE)
    if sent:
        with connection.getresponse() as response:
            assert response.read(len(sent)) == sent
    connection.close()
    assert hung_up.wait(PATIENCE)
    client.scope.wait_for_calls()
    assert (len(client.turns), client.scope.failures.outage()) == (1, None)
    assert capfd.readouterr().err == ""


def test_stopping_the_proxy_ends_a_call_in_flight(connect, serve):
    asked, hung_up = threading.Event(), threading.Event()
    client = connect(f"http://{serve(lambda h: (asked.set(), h.rfile.read(), hung_up.set()))}")
    client.start()
    assert asked.wait(PATIENCE)
    client.proxy.stop()
    assert hung_up.wait(PATIENCE)


@pytest.mark.parametrize(
    "rest",
    [b"content-length: 9999\r\n\r\n{", b"transfer-encoding: chunked\r\n\r\n1\r\n{\r\n"],
)
def test_a_response_that_is_cut_short_reaches_the_client_cut_short(connect, serve, rest):
    client = connect(f"http://{serve(answering([], b'HTTP/1.1 200 OK' + bytes([13, 10]) + rest))}")
    with pytest.raises(IncompleteRead):
        client.send().read()
    assert "IncompleteRead" in str(client.scope.failures.outage())


def test_a_providers_error_passes_as_it_is(connect, model):
    model.script = lambda body: Raw(
        {"error": {"message": "Slow down."}}, 429, headers={"retry-after": "3"}
    )
    response = connect(model.url).send()
    assert (response.status, response.getheader("retry-after")) == (429, "3")
    assert message_of(response) == "Slow down."


def test_a_path_that_is_no_model_call_is_forwarded_unless_the_test_is_offline(connect, model):
    assert connect(model.url).send(None, path="/health", method="GET").status == 200
    offline = connect(model.url, "replay")
    response = offline.send(None, path="/health", method="GET")
    assert (response.status, len(model.requests)) == (400, 1)
    assert offline.scope.failures.halted is None


def test_a_post_that_is_no_model_call_is_recorded_and_replayed(connect, model):
    model.script = lambda body: Raw({"embedding": [0.5], "key": "key-in-the-query-string"})
    request = b'{"input": "Hello."}', {}, "/v1/embeddings?key=key-in-the-query-string"
    recording = connect(model.url, "record")
    recording.send(*request).read()
    recording.observation.conclude(completed=True)
    assert "key-in-the" not in recording.observation.folder.recording.read_text()
    assert json.load(connect(model.url, "replay").send(*request))["embedding"] == [0.5]
    assert len(model.requests) == 1


@pytest.fixture
def tls_provider(tmp_path):
    """A provider with a certificate of its own making, and the file that holds that."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=provider")
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "provider.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    provider = ScriptedModel()
    provider._server.socket = context.wrap_socket(provider._server.socket, server_side=True)
    provider.url = provider.url.replace("http", "https")
    with provider:
        yield provider, str(file)


def test_tls_is_verified(connect, tls_provider, monkeypatch):
    provider, certificate = tls_provider
    assert "CERTIFICATE_VERIFY_FAILED" in message_of(connect(provider.url).send())
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    by_another_name = connect(provider.url.replace("127.0.0.1", "localhost"))
    assert "Hostname mismatch" in message_of(by_another_name.send())
    assert provider.requests == []
    assert b"message_stop" in connect(provider.url).send(STREAMED).read()


def test_a_cassette_for_a_tools_http_leaves_the_proxy_alone(
    connect, tls_provider, monkeypatch, tmp_path
):
    provider, certificate = tls_provider
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    with vcr.use_cassette(tmp_path / "tool.yaml") as cassette:
        assert json.load(connect(provider.url).send())["role"] == "assistant"
    assert len(cassette) == 0


def test_the_networks_own_proxy_is_used_for_the_provider_alone(
    connect, serve, tls_provider, monkeypatch
):
    provider, certificate = tls_provider
    heads = []

    def tunnel(handler):
        def copy(source, target):
            # Either end may reset its connection once the reply is through.
            with suppress(ConnectionError):
                while data := source.recv(4096):
                    target.sendall(data)

        heads.append(handler.head)
        with socket.create_connection(provider._server.server_address) as inner:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(inner, handler.connection), daemon=True).start()
            copy(handler.connection, inner)
            inner.shutdown(socket.SHUT_RDWR)

    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    monkeypatch.setenv("HTTPS_PROXY", f"http://{serve(tunnel)}")
    monkeypatch.setenv("HTTP_PROXY", f"http://{serve(answering(heads))}")
    monkeypatch.setenv("NO_PROXY", "localhost")
    secure, plain = connect(provider.url), connect(provider.url.replace("https", "http"))
    assert (json.load(secure.send())["role"], json.load(plain.send())) == ("assistant", REPLY)
    address = urlsplit(provider.url).netloc
    assert [head.split()[:2] for head in heads] == [
        ["CONNECT", address],
        ["POST", f"http://{address}/v1/messages"],
    ]
    assert secure.env["NO_PROXY"] == "localhost,127.0.0.1"

"""One HTTP call, from its request to the last byte of its response."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pytest_context.protocols.event_streams import ends_with_whole_event
from pytest_context.protocols.responses import Reply, Response, read_reply
from pytest_context.protocols.wire import WireProtocol

# The response is None where none arrived.
OnFinish = Callable[[Response | None, Reply, float], None]

# A stream that nobody has read for this long was abandoned.
_IDLE_SECONDS = 0.25


class PendingResponse:
    """Collects a response as it passes, and calls `on_finish` with it exactly once."""

    def __init__(
        self, protocol: WireProtocol | None, on_finish: OnFinish, replayed: Response | None = None
    ) -> None:
        self.replayed = replayed
        self.status = 0
        self._protocol = protocol
        self._last_events = protocol.last_events if protocol else ()
        self._on_finish: OnFinish | None = on_finish
        self._content_type = ""
        self._decompress: Callable[[bytes], bytes] = bytes
        self._chunks: list[bytes] = []
        self._started = time.perf_counter()
        self._lock = threading.Lock()
        self._finished = threading.Event()
        # The thread that reads the response, and whether it is waiting for the provider.
        self._thread = threading.current_thread()
        self._is_blocked = True

    def open(self, status: int, content_type: str, decompress: Callable[[bytes], bytes]) -> None:
        self.status, self._content_type, self._decompress = status, content_type, decompress
        self._is_blocked = False

    def receive(self, chunk: bytes) -> None:
        self._is_blocked = False
        self._chunks.append(chunk)
        # An agent may act on the last event without ever closing the stream.
        if any(event in chunk for event in self._last_events):
            response, reply = self._so_far()
            is_whole = ends_with_whole_event(response.content_type, response.content)
            if reply.complete and is_whole:
                self._notify(response, reply)

    def passing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The chunks of the response, each received as its reader takes it."""
        with self.awaiting_response():
            for chunk in chunks:
                self.receive(chunk)
                yield chunk
                self.await_more()
        self.finish(ended=True)

    def await_more(self) -> None:
        self._thread, self._is_blocked = threading.current_thread(), True

    def wait(self, deadline: float) -> None:
        """Return once it has finished, or no other thread is reading it, or at the `deadline`."""
        received = -1
        while self._thread is not threading.current_thread() and self._thread.is_alive():
            is_idle = not self._is_blocked and received == len(self._chunks)
            received = len(self._chunks)
            if is_idle or time.monotonic() > deadline or self._finished.wait(_IDLE_SECONDS):
                return

    @contextmanager
    def awaiting_response(self) -> Iterator[None]:
        self.await_more()
        try:
            yield
        except Exception as error:
            self._notify(None, Reply(error=f"{type(error).__name__}: {error}"))
            raise
        except BaseException:
            self.finish(ended=False)
            raise

    def finish(self, *, ended: bool) -> None:
        """Finish, because the server `ended` the response or the agent stopped reading it."""
        if self._on_finish is None:
            return
        if not self.status:
            self._notify(None, Reply(complete=False))
            return
        response, reply = self._so_far()
        if ended and not reply.complete:
            reply = Reply(usage=reply.usage, error="the response was cut short")
        self._notify(response, reply)

    def reply_so_far(self) -> Reply:
        return self._so_far()[1] if self.status else Reply(complete=False)

    def _so_far(self) -> tuple[Response, Reply]:
        content = self._decompress(b"".join(self._chunks))
        response = Response(self.status, self._content_type, content)
        return response, read_reply(self._protocol, response)

    def _notify(self, response: Response | None, reply: Reply) -> None:
        with self._lock:
            on_finish, self._on_finish = self._on_finish, None
        if on_finish:
            try:
                on_finish(response, reply, time.perf_counter() - self._started)
            finally:
                self._finished.set()

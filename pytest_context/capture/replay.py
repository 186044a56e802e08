"""Records calls, and finds the recorded one that answers a request: itself, or its counterpart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pytest_context.capture import request_diff
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.recorded_windows import regroup
from pytest_context.content import Json, Prompt
from pytest_context.exchange import Exchange
from pytest_context.protocols.registry import (
    name_of,
    protocol_named,
)
from pytest_context.protocols.responses import Reply, Response, read_reply
from pytest_context.protocols.server_state import after_server_edits
from pytest_context.protocols.wire import WireProtocol
from pytest_context.storage.recording import RecordedCall, Recording, digest
from pytest_context.windows.grouping import OpenWindow
from pytest_context.wording import counted, excerpt, plain

# Below this, in both its messages and its role, a window with another label is a new one.
_LEAST_RESEMBLANCE = 0.3


class NoCounterpart(Exception):
    """Nothing recorded answers the request. The message says why."""


@dataclass(frozen=True)
class Match:
    call: RecordedCall
    # For a request that has to be measured anew: what it was, and the first difference.
    recorded: Prompt | None = None
    change: str = ""


class Replayer:
    def __init__(
        self,
        recording: Recording,
        normalise: Callable[[Json], Json],
        read: Callable[[WireProtocol, Json], Prompt],
    ) -> None:
        self.changes: list[str] = []
        # The number of the recorded window that each of this run's windows stands for.
        self.windows: dict[OpenWindow, int] = {}
        self._normalise = normalise
        self._read = read
        self._unused = dict(enumerate(recording.calls))
        # The position of the recorded call that answered each window's first.
        self._first_calls: dict[OpenWindow, int] = {}
        self._index(recording)

    def _index(self, recording: Recording) -> None:
        """Look up requests in this recording, which has the same calls as any before it."""
        self.recording = recording
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        # Read only once a request has changed.
        self._bodies: dict[int, Json] = {}
        self._prompts: dict[int, Prompt] = {}
        for index, body in recording.bodies():
            call = recording.calls[index]
            self._by_key[digest([call.api, self._normalise(body)])].append(index)

    @property
    def unused(self) -> int:
        return len(self._unused)

    def answer(
        self, call: ObservedCall, windows: list[OpenWindow]
    ) -> tuple[Response, Reply, float]:
        """The recorded response, what it says, and how long it took."""
        protocol, body, exchange = call.http.protocol, call.request.body, call.exchange
        # Earlier releases recorded `responses.compact` as a request that is not a turn.
        if "path" in body and self._exact(None, self._normalise(call.http.body)):
            match = self._side_call(call.http.body)
        elif protocol and call.window:
            match = self._turn(protocol, body, exchange.prompt, call.window, windows)
        else:
            match = self._side_call(body)
        if match.change:
            self.changes.append(match.change)
        response = _response_of(match.call)
        reply = read_reply(protocol, response)
        if match.recorded:
            edited = after_server_edits(match.recorded, reply.message, reply.body)
            exchange.recorded = edited or match.recorded
        return response, reply, match.call.seconds

    def explain(self, miss: NoCounterpart) -> str:
        why = f"cannot be replayed: {miss}" if self.recording.calls else "has no recording"
        return f"{why}\nBefore that, {self.changes[0]}" if self.changes else why

    def _side_call(self, body: Json) -> Match:
        """The answer to a request that is not a turn, such as the agent's own token count."""
        exact = self._exact(None, self._normalise(body))
        if exact:
            return Match(self._unused.pop(exact[0]))
        for index, call in self._unused.items():
            if call.request["fields"].get("path") == body["path"] == "count_tokens":
                return Match(self._unused.pop(index), change="a count_tokens request has changed")
        raise NoCounterpart(f"this request to {plain(body['path'])} was not recorded")

    def _turn(
        self,
        protocol: WireProtocol,
        body: Json,
        prompt: Prompt,
        window: OpenWindow,
        others: list[OpenWindow],
    ) -> Match:
        normalised = self._normalise(body)
        is_normalised = normalised is not body
        exact = self._exact(protocol, normalised)
        if exact:
            index = min(exact, key=lambda index: self._unsuitability(index, window))
            self._pair(window, index)
            return self._same(index, prompt, is_normalised)
        if window not in self.windows:
            self._pair(window, self._counterpart(prompt, window))
        indices = self._regrouped[self._first_calls[window]]
        index = next((index for index in indices if index in self._unused), -1)
        if index < 0:
            raise NoCounterpart(
                f"window `{plain(window.name)}` makes call {len(window.exchanges) + 1}, "
                f"and {len(indices)} {'was' if len(indices) == 1 else 'were'} recorded"
            )
        recorded = self._prompt(index)
        _require_same_kind(self._unused[index].api, recorded, protocol.name, prompt)
        _require_called_tools(protocol, self._unused[index], recorded, prompt)
        old, new, old_body = recorded, prompt, self._normalise(self._bodies[index])
        if is_normalised:
            old, new = self._read(protocol, old_body), self._read(protocol, normalised)
        replies = _replies(other for other in others if other is not window)
        is_reordered = request_diff.differs_in_completion_order(old, new, replies)
        if is_reordered and request_diff.holds_the_same(old_body, normalised):
            return self._same(index, prompt, is_normalised)
        place = f"call {len(window.exchanges) + 1} of `{plain(window.name)}`"
        change = f"in {place}, {request_diff.first_difference(old, new, old_body, normalised)}"
        return Match(self._unused.pop(index), recorded, change)

    @cached_property
    def _regrouped(self) -> dict[int, list[int]]:
        """For each turn's position, those of its window. Only a changed request needs them."""
        exchanges = {}
        for index, call in enumerate(self.recording.calls):
            if protocol := protocol_named(call.api):
                reply = read_reply(protocol, _response_of(call))
                exchange = Exchange(self._prompt(index), "replayed", reply.message)
                exchange.started, exchange.finished = 2 * index, 2 * index + 1
                exchange.overflowed = reply.overflowed
                exchange.rejected = bool(reply.error) and not reply.overflowed
                exchanges[index] = exchange
        windows = regroup(self.recording.calls, exchanges)
        return {index: window for window in windows for index in window}

    def _pair(self, window: OpenWindow, index: int) -> None:
        self._first_calls.setdefault(window, index)
        self.windows.setdefault(window, self.recording.calls[index].window)

    def _same(self, index: int, prompt: Prompt, is_normalised: bool) -> Match:
        """What a normaliser hides is no change, but its size still counts."""
        call = self._unused.pop(index)
        if is_normalised and request_diff.differs_in_size(self._prompt(index), prompt):
            return Match(call, self._prompt(index))
        return Match(call)

    def _exact(self, protocol: WireProtocol | None, normalised: Json) -> list[int]:
        key = digest([name_of(protocol), normalised])
        return [i for i in self._by_key.get(key, ()) if i in self._unused]

    def _unsuitability(self, index: int, window: OpenWindow) -> tuple[bool, bool, bool]:
        """Ranks calls with identical requests, so that each window gets its own replies."""
        call = self._unused[index]
        return (
            call.window != self.windows.get(window),
            call.label != window.label.key,
            call.started_by != window.label.started_by,
        )

    def _counterpart(self, prompt: Prompt, window: OpenWindow) -> int:
        """The first call of the window that a new one stands for: by label, tool call, likeness."""
        taken = {self._regrouped[index][0] for index in self._first_calls.values()}
        firsts = [index for index, indices in self._regrouped.items() if index == indices[0]]

        def fit(first: int) -> tuple[bool, bool, float, float]:
            call = self.recording.calls[first]
            said, role = request_diff.resemblance(self._prompt(first), prompt)
            same_start = bool(call.started_by) and call.started_by == window.label.started_by
            return call.label == window.label.key, same_start, said + role, max(said, role)

        best = max((first for first in firsts if first not in taken), key=fit, default=None)
        if best is not None:
            same_label, same_start, _, resemblance = fit(best)
            is_labelled_alike = same_start or (same_label and bool(window.label.key))
            if len(firsts) == 1 or is_labelled_alike or resemblance >= _LEAST_RESEMBLANCE:
                return best
        raise NoCounterpart(
            f"window `{plain(window.name)}`, at {excerpt(prompt.history.message.text, 50)}, "
            f"has no counterpart among the {counted(len(firsts), 'window')} recorded"
        )

    def _prompt(self, index: int) -> Prompt:
        if index not in self._prompts:
            for position, body in self.recording.bodies(self.recording.calls[index].window):
                self._bodies[position] = body
                self._prompts[position] = self._read_recorded(self.recording.calls[position], body)
        return self._prompts[index]

    def _read_recorded(self, call: RecordedCall, body: Json) -> Prompt:
        protocol = protocol_named(call.api)
        if protocol is None:
            raise NoCounterpart(f"it was recorded with an unknown API, {excerpt(call.api, 30)}")
        return self._read(protocol, body)


def _response_of(call: RecordedCall) -> Response:
    return Response(call.status, call.content_type, call.content)


def _replies(windows: Iterator[OpenWindow]) -> Iterator[str]:
    for window in windows:
        if window.exchanges and window.last.reply:
            blocks = window.last.reply.blocks
            yield "\n".join(block.text for block in blocks if block.kind != "extra")


def _require_same_kind(old_api: str, old: Prompt, new_api: str, new: Prompt) -> None:
    for name, was, now in (
        ("model", old.model, new.model),
        ("API", old_api, new_api),
        ("stream", bool(old.settings.get("stream")), bool(new.settings.get("stream"))),
    ):
        if was != now:
            raise NoCounterpart(plain(f"the call was recorded with {name}={was}, and has {now}"))


def _require_called_tools(
    protocol: WireProtocol, call: RecordedCall, old: Prompt, new: Prompt
) -> None:
    """The agent would answer with an error, and that would be measured in place of a result."""
    gone = {tool.name for tool in old.declared_tools} - {tool.name for tool in new.declared_tools}
    if not gone:
        return
    reply = read_reply(protocol, _response_of(call)).message
    for block in reply.tool_calls if reply else ():
        if block.tool in gone:
            raise NoCounterpart(
                f"the recorded reply calls `{plain(block.tool)}`, which is not offered"
            )

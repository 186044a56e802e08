"""Finds the recorded call that answers a request: itself, or its counterpart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_context.capture import request_diff
from pytest_context.capture.claude_code_replay import ClaudeCodeReplay
from pytest_context.capture.completion_order import CompletionOrder
from pytest_context.capture.counterparts import Counterparts
from pytest_context.capture.fitted_reply import FittedReply, Unfit, fit_reply
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.recorded_windows import RecordedWindows, regroup
from pytest_context.capture.relabelling import Relabeller
from pytest_context.capture.resent_items import ResentItems
from pytest_context.content import Json, Prompt
from pytest_context.exchange import Exchange
from pytest_context.protocols.claude_code import variation
from pytest_context.protocols.registry import (
    name_of,
    protocol_named,
)
from pytest_context.protocols.responses import Reply, Response, read_reply, recorded_response
from pytest_context.protocols.server_state import after_server_edits
from pytest_context.protocols.wire import WireProtocol
from pytest_context.storage.recording import ADAPTED, RecordedCall, Recording, digest
from pytest_context.windows.call_site import EXCLUDED_KEY
from pytest_context.windows.grouping import OpenWindow
from pytest_context.wording import counted, excerpt, plain

_CARRIED = "the history is now carried over from the task before"
_NOT_CARRIED = "the history is no longer carried over from the task before"
_NOT_COMPACTED = "the history is no longer compacted"


class NoCounterpart(Exception):
    """Nothing recorded answers the request. The message says why.

    `nearest` is the recorded call to compare the request with: the one that would have answered but
    for its model or API, or else the last of its window, if it has a window.
    """

    def __init__(self, reason: str, nearest: Exchange | None = None) -> None:
        super().__init__(reason)
        self.nearest = nearest


@dataclass(frozen=True)
class Match:
    call: RecordedCall
    # For a request that has to be measured anew: what it was, and the first difference.
    recorded: Prompt | None = None
    change: str = ""
    # For a changed turn: the reply to give in the place of the recorded one.
    fitted: FittedReply | None = None
    # For an unchanged turn, if it is not quite the recorded one.
    response: Response | None = None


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
        self._users_normalise = normalise
        self._as_stored = recording
        self._read = read
        self._unused = dict(enumerate(recording.calls))
        # The position of the recorded call that answered each window's latest.
        self._latest: dict[OpenWindow, int] = {}
        self._relabeller = Relabeller()
        self._completion_order = CompletionOrder()
        self._digests = ResentItems(digest)
        self._index(recording)

    def _normalise(self, body: Json) -> Json:
        return variation.normalised(self._users_normalise(body))

    def _key(self, api: str, normalised: Json) -> str:
        return digest([api, *self._digests.split(normalised)])

    def _index(self, recording: Recording) -> None:
        """Look up requests in this recording, which has the same calls as any before it."""
        self.recording = recording
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        # Read only once a request has changed.
        self._bodies: dict[int, Json] = {}
        self._prompts: dict[int, Prompt] = {}
        self._normalised_prompts: dict[int, Prompt] = {}
        self._answers: dict[int, tuple[Response, Reply]] = {}
        self._search: Counterparts | None = None
        for index, body in recording.bodies():
            call = recording.calls[index]
            self._by_key[self._key(call.api, self._normalise(body))].append(index)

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
            exchange.recorded_span = self._span(call.window)
            if variation.is_claude_code(body):
                match = self._for_claude_code(match, call, self._latest[call.window])
        else:
            match = self._side_call(body)
        if match.change:
            self.changes.append(match.change)
        if match.fitted:
            exchange.recorded = match.fitted.recorded
            return match.fitted.response, match.fitted.reply, match.call.seconds
        response = match.response or recorded_response(match.call)
        reply = read_reply(protocol, response)
        if match.recorded:
            edited = after_server_edits(match.recorded, reply.message, reply.body)
            exchange.recorded = edited or match.recorded
        return response, reply, match.call.seconds

    def _for_claude_code(self, match: Match, call: ObservedCall, index: int) -> Match:
        recorded = match.fitted.response if match.fitted else recorded_response(match.call)
        response = self._claude_code.adapt(index, call, recorded)
        if not match.fitted:
            return replace(match, response=response)
        # A reply that was unfolded may not state the usage that it was recorded with.
        reply = replace(read_reply(call.http.protocol, response), usage=match.fitted.reply.usage)
        return replace(match, fitted=replace(match.fitted, response=response, reply=reply))

    @cached_property
    def _claude_code(self) -> ClaudeCodeReplay:
        return ClaudeCodeReplay(self._as_stored)

    def _span(self, window: OpenWindow) -> tuple[float, float]:
        """That of the call that has just answered it. A window's calls stay in their order."""
        started, finished = self.recording.span(self._latest[window])
        earliest = window.last.span[1] if window.exchanges else started
        return max(started, earliest), max(finished, earliest)

    def recorded_so_far(self, miss: NoCounterpart) -> Json:
        """The recording as far as the replay has come. A summary may have been taken from later."""
        turns = [index for index in self._latest.values() if index not in self._regrouped.summaries]
        nearest = miss.nearest.started // 2 if miss.nearest else 0
        return {**self.recording.document(stop=max([nearest, *turns]) + 1), ADAPTED: True}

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
        users = self._users_normalise(body)
        normalised = variation.normalised(users)
        # What Claude Code says of its machine is not the agent's doing, whatever its size.
        is_normalised = users is not body
        exact = self._exact(protocol, normalised)
        if exact:
            index = min(exact, key=lambda index: self._unsuitability(index, window))
            self._pair(window, index)
            return self._same(index, prompt, is_normalised)
        asked = prompt if normalised is body else self._read(protocol, normalised)
        index, fitted = self._counterpart(protocol, prompt, asked, window)
        self._pair(window, index)
        old, old_body = self._normalised_prompt(index), self._normalise(self._bodies[index])
        replies = _replies(other for other in others if other is not window)
        is_reordered = self._completion_order.differs(old, asked, replies)
        if is_reordered and self._completion_order.holds_the_same(old_body, normalised):
            return self._same(index, prompt, is_normalised)
        place = f"call {len(window.exchanges) + 1} of `{plain(window.name)}`"
        change = "; ".join(fitted.changes)
        # Quoting a change redacts both texts whole. Only the first is shown, and a judge's.
        if not change and (not self.changes or window.label.key == EXCLUDED_KEY):
            change = request_diff.first_difference(old, asked, old_body, normalised)
        change = change or "the request has changed"
        return Match(self._unused.pop(index), change=f"in {place}, {change}", fitted=fitted)

    def _counterpart(
        self, protocol: WireProtocol, prompt: Prompt, asked: Prompt, window: OpenWindow
    ) -> tuple[int, FittedReply]:
        """The call that answers a changed request, which reads as `asked` once normalised."""
        calls = self.recording.calls
        search = self._search = self._search or Counterparts(
            calls, self._regrouped, self._unused, self._normalised_prompt
        )
        index, changes = self._next_call(search, prompt, asked, window)
        while True:
            recorded = self._prompt(index)
            if reason := _other_kind(calls[index].api, recorded, protocol.name, prompt):
                raise NoCounterpart(reason, self._exchange(index))
            response, reply = self._answer(index)
            try:
                fitted = fit_reply(protocol, response, reply, recorded, prompt, self._relabeller)
            except Unfit as unfit:
                raise NoCounterpart(str(unfit), self._last_of_window(index)) from None
            changes = list(dict.fromkeys([*changes, *fitted.changes]))
            if not fitted.is_passed_over:
                return index, replace(fitted, changes=tuple(changes))
            del self._unused[index]
            if (following := search.following(index, asked)) is None:
                reason = f"{changes[-1]}, and window `{plain(window.name)}` has no later reply"
                raise NoCounterpart(reason, self._last_of_window(index))
            index = following

    def _next_call(
        self, search: Counterparts, prompt: Prompt, asked: Prompt, window: OpenWindow
    ) -> tuple[int, list[str]]:
        """Its position, and in words any change to the shape of the conversation."""
        windows, name = self._regrouped, plain(window.name)
        latest = self._latest.get(window)
        if latest is None:
            if (index := search.first(asked, window.label)) is None:
                last = prompt.history.message
                said = last.text or " ".join(block.text for block in last.blocks)
                raise NoCounterpart(
                    f"window `{name}`, whose last message is {excerpt(said, 50)}, "
                    f"has no counterpart among the {counted(len(windows.all), 'window')} recorded"
                )
            was_carried = self._prompt(index).history.length > prompt.history.length
            return index, [_NOT_CARRIED] if was_carried and index != windows.of[index][0] else []
        if (index := search.following(latest, asked)) is not None:
            passed = (i for i in windows.summaries if latest < i < index and i in self._unused)
            return index, [_NOT_COMPACTED] if any(i in windows.of[index] for i in passed) else []
        if (index := search.next_task(asked, window.label)) is not None:
            return index, [_CARRIED]
        recorded = len(windows.of[latest])
        raise NoCounterpart(
            f"window `{name}` makes call {len(window.exchanges) + 1}, "
            f"and {recorded} {'was' if recorded == 1 else 'were'} recorded",
            self._last_of_window(latest),
        )

    @cached_property
    def _regrouped(self) -> RecordedWindows:
        """Only a changed request needs them."""
        calls = self.recording.calls
        turns = (index for index, call in enumerate(calls) if protocol_named(call.api))
        return regroup(calls, {index: self._exchange(index) for index in turns})

    def _exchange(self, index: int) -> Exchange:
        call, prompt = self.recording.calls[index], self._prompt(index)
        _, reply = self._answer(index)
        exchange = Exchange(prompt, "replayed", reply.message, reply.usage, seconds=call.seconds)
        exchange.started, exchange.finished = 2 * index, 2 * index + 1
        exchange.edited = after_server_edits(prompt, reply.message, reply.body)
        exchange.overflowed = reply.overflowed
        exchange.rejected = bool(reply.error) and not reply.overflowed
        return exchange

    def _answer(self, index: int) -> tuple[Response, Reply]:
        if index not in self._answers:
            call = self.recording.calls[index]
            response = recorded_response(call)
            self._answers[index] = response, read_reply(protocol_named(call.api), response)
        return self._answers[index]

    def _last_of_window(self, index: int) -> Exchange:
        return self._exchange(self._regrouped.of[index][-1])

    def _pair(self, window: OpenWindow, index: int) -> None:
        self._latest[window] = index
        self.windows.setdefault(window, self.recording.calls[index].window)

    def _same(self, index: int, prompt: Prompt, is_normalised: bool) -> Match:
        """What a normaliser hides is no change, but its size still counts."""
        call = self._unused.pop(index)
        if is_normalised and request_diff.differs_in_size(self._prompt(index), prompt):
            return Match(call, self._prompt(index))
        return Match(call)

    def _exact(self, protocol: WireProtocol | None, normalised: Json) -> list[int]:
        key = self._key(name_of(protocol), normalised)
        return [i for i in self._by_key.get(key, ()) if i in self._unused]

    def _unsuitability(self, index: int, window: OpenWindow) -> tuple[bool, bool, bool]:
        """Ranks calls with identical requests, so that each window gets its own replies."""
        call = self._unused[index]
        return (
            call.window != self.windows.get(window),
            call.label != window.label.key,
            call.started_by != window.label.started_by,
        )

    def _normalised_prompt(self, index: int) -> Prompt:
        if index not in self._normalised_prompts:
            prompt, body = self._prompt(index), self._bodies[index]
            if (normalised := self._normalise(body)) is not body:
                prompt = self._read_recorded(self.recording.calls[index], normalised)
            self._normalised_prompts[index] = prompt
        return self._normalised_prompts[index]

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
        # A link is stored only where what it leads to was never seen.
        thread = protocol.thread_of(body)
        return replace(self._read(protocol, body), partial=bool(thread and thread.previous_id))


def _replies(windows: Iterator[OpenWindow]) -> Iterator[str]:
    for window in windows:
        if window.exchanges and window.last.reply:
            blocks = window.last.reply.blocks
            yield "\n".join(block.text for block in blocks if block.kind != "extra")


def _other_kind(old_api: str, old: Prompt, new_api: str, new: Prompt) -> str:
    for name, was, now in (("model", old.model, new.model), ("API", old_api, new_api)):
        if was != now:
            return plain(f"the call was recorded with {name}={was}, and has {now}")
    return ""

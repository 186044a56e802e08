"""Replays a recording as if it had been made today: in today's folders, with today's secrets."""

from collections.abc import Callable
from dataclasses import replace

from pytest_context.capture.folders import Folders
from pytest_context.capture.former_secrets import FormerSecrets
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.relocation import Relocation
from pytest_context.capture.replay import NoCounterpart, Replayer
from pytest_context.content import Json, Prompt
from pytest_context.protocols.converse import CONVERSE
from pytest_context.protocols.credentials import blank_credential_fields
from pytest_context.protocols.gemini_generate import GENERATE_CONTENT
from pytest_context.protocols.registry import identify, name_of
from pytest_context.protocols.responses import Reply, Response, read_reply
from pytest_context.protocols.rewriting import rewrite_response
from pytest_context.protocols.wire import WireProtocol
from pytest_context.redaction.blanker import Blanker, secrets_taken_from
from pytest_context.redaction.json_strings import map_strings
from pytest_context.redaction.marks import REDACTED, restore_numbered, without_padding
from pytest_context.storage.recording import RecordedCall, Recording
from pytest_context.windows.grouping import OpenWindow

_ONCE_UNREAD = (GENERATE_CONTENT, CONVERSE)


class AdaptedReplayer(Replayer):
    """Secrets and folders may come into being during a test, so it adapts before each call.

    1. The recorded requests are blanked as today's are, since an earlier release blanked less.
    2. Their paths move to today's folders.
    3. `former_secrets` mends what an earlier release stored in the places of today's secrets.
    4. Marks of any size match. As with a user's normaliser, a change of size still counts.
    5. A reply gets today's paths, and today's secrets where it repeated those of its request.
    """

    def __init__(
        self,
        recording: Recording,
        normalise: Callable[[Json], Json],
        read: Callable[[WireProtocol, Json], Prompt],
        folders: Callable[[], Folders],
    ) -> None:
        recording.calls = list(map(_as_read_today, recording.calls))
        self._stored, self._folders = recording, folders
        self._relocation = Relocation(recording)
        self._blanker: Blanker | None = None
        self._has_marks = _has_marks(recording)
        self._former = FormerSecrets()
        super().__init__(recording, lambda body: normalise(self._without_sizes(body)), read)

    def answer(
        self, call: ObservedCall, windows: list[OpenWindow]
    ) -> tuple[Response, Reply, float]:
        self._adapt_to(call)
        try:
            response, reply, seconds = super().answer(call, windows)
        except NoCounterpart as miss:
            protocol, recorded = call.http.protocol, {each.api for each in self.recording.calls}
            if miss.nearest or name_of(protocol) in recorded or protocol not in _ONCE_UNREAD:
                raise
            raise NoCounterpart(
                f"it calls the `{name_of(protocol)}` API, on which no call was recorded. "
                "Earlier releases left such calls out of a recording"
            ) from None
        if self._has_marks or self._relocation.is_needed:
            sent = secrets_taken_from(call.request.body)

            def renew(text: str, _field: str) -> str:
                return restore_numbered(self._former.renew(self._relocation.move(text)), sent)

            response = rewrite_response(response, renew)
            # A reply that was unfolded may not state the usage that it was recorded with.
            reply = replace(read_reply(call.http.protocol, response), usage=reply.usage)
        return response, reply, seconds

    def _adapt_to(self, call: ObservedCall) -> None:
        blanker = (self._blanker or Blanker()).updated(call.http.credentials)
        has_new_paths = self._relocation.learn(call.request.body, self._folders())
        if has_new_paths or blanker is not self._blanker:
            self._blanker = blanker
            self._rewrite_requests(blanker)
        if self._former.learn(call.request.body, self.recording):
            self._rewrite_requests(blanker)

    def _rewrite_requests(self, blanker: Blanker) -> None:
        def adapt(text: str, field: str) -> str:
            text = self._relocation.move_in_request(blanker.blank(text, field))
            return self._former.texts.get(text, text)

        adapted = self._stored.with_requests(
            lambda part: blank_credential_fields(map_strings(part, adapt))
        )
        if vars(adapted) != vars(self.recording):
            self._has_marks = _has_marks(adapted)
            self._index(adapted)

    def _without_sizes(self, body: Json) -> Json:
        return map_strings(body, lambda text, _: without_padding(text)) if self._has_marks else body


def _as_read_today(call: RecordedCall) -> RecordedCall:
    """Before Gemini and Converse were read, an excluded call of either was kept under its path."""
    if call.api != name_of(None):
        return call
    fields = dict(call.request["fields"])
    method, _, path = str(fields.pop("path", "")).partition(" ")
    endpoint = identify(method, path, "")
    if not (endpoint and endpoint.protocol and endpoint.protocol in _ONCE_UNREAD):
        return call
    fields = endpoint.protocol.steadied(fields | endpoint.implied)
    return replace(call, api=endpoint.protocol.name, request={**call.request, "fields": fields})


def _has_marks(recording: Recording) -> bool:
    return any(REDACTED in text for text in recording.texts())

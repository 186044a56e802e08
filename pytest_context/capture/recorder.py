"""Adds each finished call to a recording, without its secrets."""

from bisect import bisect
from collections.abc import Callable
from functools import cache

from pytest_context.capture.folders import Folders, find_mentions
from pytest_context.capture.observed_call import ObservedCall
from pytest_context.protocols.credentials import repeated_fields
from pytest_context.protocols.packing import pack_stream
from pytest_context.protocols.registry import CONVERSATION_FIELDS, SHARED_FIELDS, name_of
from pytest_context.protocols.responses import Response
from pytest_context.protocols.rewriting import rewrite_response
from pytest_context.redaction.blanker import Blanker, secrets_taken_from
from pytest_context.redaction.json_strings import strings_in
from pytest_context.redaction.marks import REDACTED, numbered_mark
from pytest_context.storage.recording import Recording

_SIDE_WINDOW = -1


class Recorder:
    def __init__(self, recording: Recording, folders: Callable[[], Folders]) -> None:
        self._recording = recording
        self._folders = folders
        self._finishes: list[int] = []

    def add(self, call: ObservedCall, response: Response, blanker: Blanker) -> None:
        sent = cache(lambda: secrets_taken_from(call.request.body))
        repeated, said = repeated_fields(call.request.body), []

        def blank(text: str, field: str) -> str:
            if field in repeated:
                return REDACTED
            said.append(text)
            if blanker.blank(text, field) == text:
                return text
            return blanker.blank_text(text, field, lambda secret: numbered_mark(secret, sent()))

        blanked = rewrite_response(response, blank)
        new = self._recording.add(
            api=name_of(call.http.protocol),
            window=call.window.number if call.window else _SIDE_WINDOW,
            label=call.label.key,
            started_by=call.label.started_by,
            body=call.request.body,
            list_fields=CONVERSATION_FIELDS,
            shared_fields=SHARED_FIELDS,
            status=response.status,
            content_type=response.content_type,
            content=blanked.content,
            stream=pack_stream(blanked, self._recording.store),
            seconds=round(call.exchange.seconds, 3),
        )
        if running := len(self._finishes) - bisect(self._finishes, call.exchange.started):
            self._recording.overlaps[len(self._finishes)] = running
        self._finishes.append(call.exchange.finished)
        self._note_folders("\n".join({*said, *strings_in(new)}))

    def _note_folders(self, text: str) -> None:
        today = self._folders()
        kinds = {today.checkout: "checkout", today.temporary: "temporary"}
        for mention in find_mentions(text, kinds):
            self._recording.folders[kinds[mention.folder]] = mention.folder

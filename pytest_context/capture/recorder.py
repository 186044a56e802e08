"""Adds each finished call to a recording, without its credentials."""

from pytest_context.capture.observed_call import ObservedCall
from pytest_context.protocols.registry import CONVERSATION_FIELDS, SHARED_FIELDS, name_of
from pytest_context.protocols.responses import Response
from pytest_context.redaction import redact
from pytest_context.storage.recording import Recording

_SIDE_WINDOW = -1


class Recorder:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def add(self, call: ObservedCall, response: Response) -> None:
        text = response.content.decode(errors="surrogateescape")
        self._recording.add(
            api=name_of(call.http.protocol),
            window=call.window.number if call.window else _SIDE_WINDOW,
            label=call.label.key,
            started_by=call.label.started_by,
            body=call.request.body,
            list_fields=CONVERSATION_FIELDS,
            shared_fields=SHARED_FIELDS,
            status=response.status,
            content_type=response.content_type,
            content=redact(text, call.http.credentials).encode(errors="surrogateescape"),
            seconds=round(call.exchange.seconds, 3),
        )

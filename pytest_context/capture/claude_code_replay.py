"""What a replay of Claude Code needs beyond its normalised requests: names, and order."""

import json
from functools import partial

from pytest_context.capture.observed_call import ObservedCall
from pytest_context.capture.reply_order import ReplyOrder
from pytest_context.protocols.claude_code.variation import Renaming, is_claude_code, names_in
from pytest_context.protocols.responses import Response
from pytest_context.protocols.rewriting import rewrite_response
from pytest_context.storage.recording import Recording


class ClaudeCodeReplay:
    def __init__(self, recording: Recording) -> None:
        bodies = recording.bodies()
        self._names = {index: names_in(body) for index, body in bodies if is_claude_code(body)}
        self._order = ReplyOrder(recording, list(self._names))

    def adapt(self, index: int, call: ObservedCall, response: Response) -> Response:
        """The response of that recorded call, with the ids and paths of today's request."""
        if index not in self._names:
            return response
        if call.http.hold_reply:
            call.http.hold_reply(partial(self._order.wait, index))
        today = {number: name for name, number in names_in(call.request.body).items()}
        moves = {
            old: today[number] for old, number in self._names[index].items() if number in today
        }
        as_text = Renaming(moves)
        as_json = Renaming({json.dumps(a)[1:-1]: json.dumps(b)[1:-1] for a, b in moves.items()})
        # A stream has a tool call's arguments as JSON, where a path's backslashes are doubled.
        return rewrite_response(
            response, lambda text, _: (as_json if text.startswith("{") else as_text).apply(text)
        )

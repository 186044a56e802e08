"""Gives out the replies of a replay in the order in which they came when it was recorded.

Claude Code tells a lead of a sub-agent's end in its next request, whichever that is. Replies that
all came at once would change those requests, and their number.

1. A reply waits for each reply that came before it, and for each request that had been made by
   then.
2. After a reply to a call that ran beside its own, it waits a moment more, for the agent to act.
3. It waits no longer than its call took when it was recorded, and five seconds. After that the
   run has changed, and no reply waits again.

Example: a lead was answered while its worker was still waiting. In the replay the worker's reply
is held back until the lead has asked, and has been answered.
"""

import threading
import time

from pytest_context.storage.recording import Recording

_GRACE_SECONDS = 5
_SECONDS_TO_ACT = 0.25


class ReplyOrder:
    """A recorded call goes by its position. Only the `calls` that are given take part."""

    def __init__(self, recording: Recording, calls: list[int]) -> None:
        self._recording = recording
        self._unasked = set(calls)
        self._unanswered = set(calls)
        self._is_abandoned = False
        self._changed = threading.Condition()

    def wait(self, index: int) -> None:
        """Return when it is the turn of this call, whose request has just arrived."""
        patience = self._recording.calls[index].seconds + _GRACE_SECONDS
        with self._changed:
            self._unasked.discard(index)
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self._is_due(index), patience):
                self._is_abandoned = True
        if index in self._recording.overlaps and not self._is_abandoned:
            time.sleep(_SECONDS_TO_ACT)
        with self._changed:
            self._unanswered.discard(index)
            self._changed.notify_all()

    def _is_due(self, index: int) -> bool:
        is_first = min(self._unanswered, default=index) >= index
        all_asked = all(self._recording.span(each)[0] > index for each in self._unasked)
        return self._is_abandoned or (is_first and all_asked)

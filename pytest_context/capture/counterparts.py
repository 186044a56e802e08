"""Chooses the recorded call that a changed request stands for.

A task begins at a window's first call, and at each later one that ends with the user's own words.

1. A new window stands for the recorded one that is most like it, of those that none stands for: by
   label, by the tool call that started it, and then by its messages and its role. If its request
   ends as a later task of some window did, that task is a candidate too: the history was carried
   then, and is not now.
2. A window goes on to the next call of the recorded one. It passes over a call that summarised the
   conversation, unless the request asks for a summary too.
3. A window that has used up its calls goes on to an unused task whose request ended with the same
   message: the history is carried now, and was not then.

Example: [task 1] and [task 2] were recorded as two windows. The agent now sends [task 1], and then
[task 1, answer, task 2]. That is one window, whose second call gets the reply to [task 2].
"""

from collections.abc import Callable, Container, Sequence

from pytest_context.capture.recorded_windows import RecordedWindows
from pytest_context.capture.request_diff import resemblance
from pytest_context.content import Block, Prompt
from pytest_context.storage.recording import RecordedCall
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.continuation import asks_for_summary
from pytest_context.windows.text_matching import likeness

# Below this, in both its messages and its role, a window with another label is a new one.
_LEAST_RESEMBLANCE = 0.3


class Counterparts:
    """The choices for one request. A recorded call goes by its position."""

    def __init__(
        self,
        prompt: Prompt,
        label: WindowLabel,
        calls: Sequence[RecordedCall],
        windows: RecordedWindows,
        unused: Container[int],
        prompt_at: Callable[[int], Prompt],
    ) -> None:
        self._prompt, self._label = prompt, label
        self._calls, self._windows, self._unused = calls, windows, unused
        self._prompt_at = prompt_at

    def first(self) -> int | None:
        """Rule 1."""
        untouched = [w[0] for w in self._windows.all if all(i in self._unused for i in w)]
        best = max(sorted({*untouched, *self._same_tasks()}), key=self._fit, default=None)
        if best is None:
            return None
        same_label, same_start, *_ = self._fit(best)
        is_labelled_alike = same_start or (same_label and bool(self._label.key))
        is_alike = max(resemblance(self._prompt_at(best), self._prompt)) >= _LEAST_RESEMBLANCE
        return best if len(self._windows.all) == 1 or is_labelled_alike or is_alike else None

    def following(self, latest: int) -> int | None:
        """Rule 2, for a window whose `latest` answer came from that call."""
        later = (i for i in self._windows.of[latest] if i > latest and i in self._unused)
        return next((index for index in later if not self._is_spare_summary(index)), None)

    def next_task(self) -> int | None:
        """Rule 3. Of tasks that are worded alike, the earliest comes first."""
        return max(self._same_tasks(), key=lambda index: self._fit(index)[:3], default=None)

    def _fit(self, index: int) -> tuple[bool, bool, float, float]:
        call, recorded = self._calls[index], self._prompt_at(index)
        said, role = resemblance(recorded, self._prompt)
        same_start = bool(call.started_by) and call.started_by == self._label.started_by
        asked = 1.0 if _ending(recorded) == _ending(self._prompt) else said
        return call.label == self._label.key, same_start, asked + role, said

    def _same_tasks(self) -> list[int]:
        """The unused calls that begin a task, in a like role, with the request's last message."""
        ending = _ending(self._prompt)
        is_users_own = all(block.kind != "tool_result" for block in ending)
        starts = (i for w in self._windows.all for i in (w if is_users_own else w[:1]))
        return [
            index
            for index in sorted(starts)
            if index in self._unused
            and _ending(self._prompt_at(index)) == ending
            and resemblance(self._prompt_at(index), self._prompt)[1] >= _LEAST_RESEMBLANCE
        ]

    def _is_spare_summary(self, index: int) -> bool:
        if index not in self._windows.summaries or asks_for_summary(self._prompt):
            return False
        was, now = (each.history.message.text for each in (self._prompt_at(index), self._prompt))
        return likeness(was, now) < _LEAST_RESEMBLANCE


def _ending(prompt: Prompt) -> list[Block]:
    return [block for block in prompt.history.message.blocks if block.kind != "extra"]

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

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cached_property

from pytest_context.capture.recorded_windows import RecordedWindows
from pytest_context.capture.resemblance import Resemblance
from pytest_context.content import Block, Prompt
from pytest_context.storage.recording import RecordedCall
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.continuation import asks_for_summary
from pytest_context.windows.text_matching import likeness

# Below this, in both its messages and its role, a window with another label is a new one.
_LEAST_RESEMBLANCE = 0.3


class Counterparts:
    """The choices in one recording, whose calls go by their positions. `unused` shrinks."""

    def __init__(
        self,
        calls: Sequence[RecordedCall],
        windows: RecordedWindows,
        unused: Container[int],
        prompt_at: Callable[[int], Prompt],
    ) -> None:
        self._calls, self._windows, self._unused = calls, windows, unused
        self._prompt_at = prompt_at
        self._resemblance = Resemblance()
        self._untouched = windows.all

    def first(self, prompt: Prompt, label: WindowLabel) -> int | None:
        """Rule 1."""
        self._untouched = [w for w in self._untouched if all(map(self._unused.__contains__, w))]
        starts = {*(window[0] for window in self._untouched), *self._same_tasks(prompt)}
        best = self._best(sorted(starts), prompt, label, then_by_messages=True)
        if best is None or len(self._windows.all) == 1:
            return best
        same_label, same_start = self._fit_of_label(best, label)
        if same_start or (same_label and label.key):
            return best
        measures = self._resemblance.of_roles, self._resemblance.of_messages
        is_alike = any(of(self._prompt_at(best), prompt) >= _LEAST_RESEMBLANCE for of in measures)
        return best if is_alike else None

    def following(self, latest: int, prompt: Prompt) -> int | None:
        """Rule 2, for a window whose `latest` answer came from that call."""
        window = self._windows.of[latest]
        later = (i for i in window[bisect(window, latest) :] if i in self._unused)
        return next((index for index in later if not self._is_spare_summary(index, prompt)), None)

    def next_task(self, prompt: Prompt, label: WindowLabel) -> int | None:
        """Rule 3. Of tasks that are worded alike, the earliest comes first."""
        return self._best(self._same_tasks(prompt), prompt, label, then_by_messages=False)

    def _best(
        self, starts: list[int], prompt: Prompt, label: WindowLabel, *, then_by_messages: bool
    ) -> int | None:
        """The earliest of those that fit best: by label, and then by what is asked and the role."""
        by_label = {index: self._fit_of_label(index, label) for index in starts}
        closest = max(by_label.values(), default=None)
        starts = [index for index in starts if by_label[index] == closest]
        if len(starts) < 2:
            return next(iter(starts), None)
        ends_alike = set(self._by_ending.get(_ending(prompt), ()))
        best, best_fit = None, (-1.0, -1.0)
        for index in starts:
            recorded = self._prompt_at(index)
            role = self._resemblance.of_roles(recorded, prompt)
            # The messages may be long, so they are read only if they could make it the best.
            if (1.0 + role, float(then_by_messages)) > best_fit:
                said = self._resemblance.of_messages(recorded, prompt)
                fit = (1.0 if index in ends_alike else said) + role, said * then_by_messages
                if fit > best_fit:
                    best, best_fit = index, fit
        return best

    def _fit_of_label(self, index: int, label: WindowLabel) -> tuple[bool, bool]:
        call = self._calls[index]
        same_start = bool(call.started_by) and call.started_by == label.started_by
        return call.label == label.key, same_start

    @cached_property
    def _by_ending(self) -> dict[tuple[Block, ...], list[int]]:
        calls: defaultdict[tuple[Block, ...], list[int]] = defaultdict(list)
        for index in sorted(self._windows.of):
            calls[_ending(self._prompt_at(index))].append(index)
        return calls

    def _same_tasks(self, prompt: Prompt) -> list[int]:
        """The unused calls that begin a task, in a like role, with the request's last message."""
        ending = _ending(prompt)
        is_users_own = all(block.kind != "tool_result" for block in ending)
        return [
            index
            for index in self._by_ending.get(ending, ())
            if index in self._unused
            and (is_users_own or index == self._windows.of[index][0])
            and self._resemblance.of_roles(self._prompt_at(index), prompt) >= _LEAST_RESEMBLANCE
        ]

    def _is_spare_summary(self, index: int, prompt: Prompt) -> bool:
        if index not in self._windows.summaries or asks_for_summary(prompt):
            return False
        was, now = (each.history.message.text for each in (self._prompt_at(index), prompt))
        return likeness(was, now) < _LEAST_RESEMBLANCE


def _ending(prompt: Prompt) -> tuple[Block, ...]:
    return tuple(block for block in prompt.history.message.blocks if block.kind != "extra")

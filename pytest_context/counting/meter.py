"""The meter: a counter's figures for text, turned into weighed calls."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

from pytest_context.content import Block, Prompt
from pytest_context.counting.counters.estimate import Estimator
from pytest_context.counting.counters.optional_methods import RemoteCounter, SkimmingCounter
from pytest_context.counting.models import ProfileOf, former_profile_of, profile_of
from pytest_context.counting.prices import PriceList
from pytest_context.counting.request_counter import RequestCounter
from pytest_context.counting.window_meter import RequestCounters, WindowMeter
from pytest_context.exchange import Exchange
from pytest_context.hooks import Counter
from pytest_context.protocols.claude_code.spills import SpillNotes
from pytest_context.trace import Call, Parts, was_cut

_WINDOWS_REMEMBERED = 256
# An exchange is filled in while its call runs. These are what its figures depend on.
_state = attrgetter("prompt", "origin", "reply", "usage", "edited", "recorded", "refused")


@dataclass(slots=True)
class _Progress:
    """How far a window has been weighed."""

    meter: WindowMeter
    weighed: list[tuple[Exchange, object]] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)


class Meter:
    """Safe to share among threads. It remembers what it has counted for as long as it lives."""

    def __init__(
        self,
        counter: Counter,
        name: str,
        prices: PriceList | None = None,
        profile_of: ProfileOf = profile_of,
    ) -> None:
        self.name = name
        self.prices = prices or PriceList()
        self._counter = counter
        self._profile_of = profile_of
        self._remote = counter if isinstance(counter, RemoteCounter) else None
        self._counters: dict[str, RequestCounters] = {}
        self._progress: dict[Exchange, _Progress] = {}
        self._lock = threading.Lock()
        self._projected = False
        self._cut: list[str] = []
        self._spills = SpillNotes()

    @property
    def notes(self) -> list[str]:
        """What the user must be told about these figures, such as a fallback to the estimate."""
        notes = self._cut + self._spills.notes
        if self._remote is None:
            return notes
        projected = ["text that differs from the recording is estimated, not counted by the API"]
        return notes + self._remote.notes() + (projected if self._projected else [])

    @cached_property
    def former(self) -> "Meter":
        """This meter without what it knows of OpenAI's models, as the first release had it."""
        is_estimate = type(self._counter) is Estimator
        counter = Estimator(former_profile_of) if is_estimate else self._counter
        return Meter(counter, self.name, self.prices, former_profile_of)

    def text(self, text: str, model: str) -> int:
        """The tokens of a plain text."""
        return self._counters_for(model).counting.text(text)[0]

    def block(self, block: Block, model: str) -> int:
        """The tokens of one block of a message."""
        return self._counters_for(model).counting.block(block).size

    def offline_counter(self, model: str) -> RequestCounter:
        """For sizes that no recording has asked a counting API about."""
        return self._counters_for(model).projecting

    def count(self, prompt: Prompt, body: Mapping[str, Any]) -> Parts:
        """The parts of a request that is not sent. `prompt` was read from the Messages `body`."""
        total = self._remote.count_request(prompt, body) if self._remote else None
        meter = self._window_meter()
        return meter.count(prompt)[0] if total is None else meter.split(prompt, total)

    def weigh(self, exchanges: Sequence[Exchange]) -> list[Call]:
        """One call for each of a window's exchanges, which are given in order."""
        if not exchanges:
            return []
        current = list(zip(exchanges, map(_state, exchanges), strict=True))
        # Taken out while in use, so another thread weighing this window starts its own.
        with self._lock:
            progress = self._progress.pop(exchanges[0], None)
        if progress is None or progress.weighed != current[: len(progress.weighed)]:
            progress = _Progress(self._window_meter())
        for exchange, _ in current[len(progress.weighed) :]:
            call = progress.meter.weigh(exchange)
            progress.calls.append(call)
            if was_cut(call) and exchange.usage and not self._cut:
                self._cut = [_cut_note(exchange.usage.context, call.context)]
            self._spills.review(exchange.prompt)
            if exchange.recorded:
                self._projected = True
        progress.weighed = list(current)
        calls = list(progress.calls)
        with self._lock:
            self._progress[exchanges[0]] = progress
            if len(self._progress) > _WINDOWS_REMEMBERED:
                del self._progress[next(iter(self._progress))]
        return calls

    def _window_meter(self) -> WindowMeter:
        return WindowMeter(self._counters_for, counts=self._counter.source == "counted")

    def _counters_for(self, model: str) -> RequestCounters:
        return self._counters.get(model) or self._counters.setdefault(
            model, self._new_counters(model)
        )

    def _new_counters(self, model: str) -> RequestCounters:
        using = partial(RequestCounter, model, profile_of=self._profile_of)
        if remote := self._remote:
            splitting = using(remote.count_if_long, remote.count_each)
            # A projection is made offline, and its two sides must come from one counter.
            estimating = using(Estimator(self._profile_of).count)
            return RequestCounters(
                using(self._counter.count, remote.count_each),
                splitting,
                splitting,
                estimating,
            )
        counter = self._counter
        request_counter = using(counter.count)
        skimming = (
            using(counter.count_by_length)
            if isinstance(counter, SkimmingCounter)
            else request_counter
        )
        return RequestCounters(request_counter, request_counter, skimming, request_counter)


def _cut_note(reported: int, sent: int) -> str:
    return (
        f"the server reported {reported:,} tokens for a request of about {sent:,}, so it has "
        "probably cut the request to fit its window. The figures are for what was sent"
    )

"""What one test's calls to a provider have spent."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from pytest_context.counting.meter import Meter
from pytest_context.exchange import Exchange

if TYPE_CHECKING:
    from pytest_context.capture.spend_cap import SpendCap


class LiveSpend:
    """Safe to share among threads. The tokens also count towards the whole run's `cap`."""

    def __init__(self, meter: Meter, cap: SpendCap | None) -> None:
        self.tokens = 0
        # Model requests that reached a provider, and whose tokens are not in `tokens`.
        self.unmeasured_calls = 0
        self._meter = meter
        self._cap = cap
        self._lock = threading.Lock()

    def require_room(self) -> None:
        """Raise if the run may spend no more."""
        __tracebackhide__ = True
        if self._cap:
            self._cap.require_room()

    def add(self, exchange: Exchange) -> None:
        """For a live call that has ended. One without a final usage is weighed."""
        usage = exchange.usage
        billed = usage if usage and usage.final else self._meter.weigh([exchange])[0]
        tokens = billed.input_tokens + billed.output_tokens
        with self._lock:
            self.tokens += tokens
        if self._cap:
            self._cap.add(tokens)

    def add_unmeasured(self) -> None:
        with self._lock:
            self.unmeasured_calls += 1

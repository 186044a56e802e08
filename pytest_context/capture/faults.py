"""What went wrong in a scope, remembered in case the agent swallows it."""

from __future__ import annotations

from typing import TypeVar

from pytest_context.capture.lanes import Lane
from pytest_context.content import History
from pytest_context.errors import ProviderOutage
from pytest_context.exchange import Exchange
from pytest_context.formats.replies import Reply, Response
from pytest_context.wording import excerpt

Halt = TypeVar("Halt", bound=BaseException)

# Refusals that say nothing about the request: the key, the quota, the provider's load.
_OUTAGE_STATUSES = (401, 402, 403, 408, 409, 429)
# An agent that swallows this many refusals in a row would loop for ever.
_PATIENCE = 25


class Diverged(BaseException):
    """A trial no longer fits its recording, and must run live from its start."""


class Unheeded(BaseException):
    """Gets past an agent's `except Exception` when it keeps calling after it was halted."""


class Faults:
    def __init__(self) -> None:
        self.halted: BaseException | None = None
        self._refusals = 0
        # By the conversation sent, so that a fallback to another model mends an outage too.
        self._outages: dict[tuple[History, tuple[str, ...]], list[tuple[Exchange, str]]] = {}
        self._overflowing: set[Lane] = set()

    @property
    def overflowed(self) -> bool:
        """Whether some window ended on a context overflow."""
        return bool(self._overflowing)

    def halt(self, error: Halt) -> Halt:
        self.halted = self.halted or error
        return error

    def raise_if_halted(self) -> None:
        __tracebackhide__ = True
        if self.halted:
            self._refusals += 1
            raise Unheeded if self._refusals > _PATIENCE else self.halted

    def raise_swallowed(self) -> None:
        """Refuse to have a run judged that was cut short. A mock's outage is the test's own."""
        __tracebackhide__ = True
        if fault := self.halted or self.outage(in_process_too=False):
            raise fault

    def review(
        self, exchange: Exchange, lane: Lane | None, response: Response | None, reply: Reply
    ) -> bool:
        """Note how a call ended, and return whether that was an outage."""
        key = exchange.prompt.history, exchange.prompt.system
        is_refusal = response is not None and 300 <= response.status < 500
        is_own_fault = is_refusal and response and response.status not in _OUTAGE_STATUSES
        if reply.error and not reply.overflowed and not is_own_fault:
            self._outages.setdefault(key, []).append((exchange, reply.error))
            return True
        failures = self._outages.pop(key, [])
        if unmended := [each for each in failures if each[0].finished > exchange.started]:
            self._outages[key] = unmended
        if lane and reply.overflowed:
            self._overflowing.add(lane)
        elif lane and not reply.error:
            self._overflowing.discard(lane)
        return False

    def outage(self, *, in_process_too: bool = True) -> ProviderOutage | None:
        for failures in list(self._outages.values()):
            exchange, error = failures[-1]
            if in_process_too or exchange.origin != "in-process":
                return ProviderOutage(
                    f"a model call failed with {excerpt(error, 160)}, no retry mended it, and "
                    "the agent carried on: its result cannot be judged"
                )
        return None

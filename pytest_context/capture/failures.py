"""What went wrong in a scope, remembered in case the agent swallows it.

1. A call that we refuse halts the scope. Each later call is refused, and so is any verdict.
2. A call that fails is an outage, unless the provider found fault with the request itself. An
   outage is no turn, and is not recorded.
3. It is mended by a later call with the same conversation, to any model. One that is never mended
   is raised before any verdict, since the agent went on without a reply.

Example: a call gets a 429, and the SDK's retry gets a reply, so the run is judged. Had the agent
caught the error and answered "I don't know", the test would end in `ProviderOutage`.
"""

from __future__ import annotations

import re
import threading
from contextvars import ContextVar

from pytest_context.content import History
from pytest_context.errors import LimitReached, MissingRecording, ProviderOutage
from pytest_context.exchange import Exchange
from pytest_context.protocols.responses import Reply, Response
from pytest_context.windows.grouping import OpenWindow
from pytest_context.wording import excerpt

# Refusals that say nothing about the request: the key, the quota, the provider's load.
_OUTAGE_STATUSES = (401, 402, 403, 408, 409, 429)
# These come as a 400: Anthropic's empty account, Gemini's bad key or region, Bedrock's quota.
_ACCOUNT_FAULT = re.compile(
    r"credit balance|usage limits?\b|API_KEY_INVALID|API key (not valid|expired)"
    r"|FAILED_PRECONDITION|service quota",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(r"\d[\d:./T-]{4,}")

# True in a thread that the agent started itself, and not through an executor.
in_bare_thread: ContextVar[bool] = ContextVar("pytest_context_bare_thread", default=False)


class Diverged(BaseException):
    """A trial no longer fits its recording, and must run live from its start."""


class ForcedStop(BaseException):
    """Gets past an agent's `except Exception` and its retries. The test gets the real error."""


# The exceptions with which we refuse a call. Trying it again cannot help.
STOPS = (ForcedStop, Diverged, MissingRecording, LimitReached)


class Failures:
    def __init__(self) -> None:
        self.halted: BaseException | None = None
        self._told: set[threading.Thread] = set()
        # By the conversation sent, so that a fallback to another model mends an outage too.
        self._outages: dict[tuple[History, str], list[tuple[Exchange, str]]] = {}
        self._overflowing: set[OpenWindow] = set()

    @property
    def overflowed(self) -> bool:
        """Whether some window ended on a context overflow."""
        return bool(self._overflowing)

    def halt(self, error: BaseException) -> BaseException:
        """Remember why the agent must stop, and return the exception that will stop it."""
        self.halted = self.halted or error
        thread = threading.current_thread()
        if in_bare_thread.get() and thread not in self._told:
            # Its `except Exception` may be what wakes another thread, which would wait for ever.
            self._told.add(thread)
            return self.halted
        return ForcedStop(str(self.halted))

    def raise_if_halted(self) -> None:
        __tracebackhide__ = True
        if self.halted:
            raise self.halt(self.halted)

    def raise_swallowed(self) -> None:
        """Refuse to have a run judged that was cut short. A mock's outage is the test's own."""
        __tracebackhide__ = True
        if fault := self.halted or self.outage(in_process_too=False):
            raise fault

    def review(
        self, exchange: Exchange, window: OpenWindow | None, response: Response | None, reply: Reply
    ) -> bool:
        """Note how a call ended, and return whether that was an outage."""
        status = response.status if response else 0
        is_own_fault = 300 <= status < 500 and status not in _OUTAGE_STATUSES
        is_outage = not is_own_fault or bool(_ACCOUNT_FAULT.search(reply.error))
        # An unknown model is refused on every run, so that is recorded, but it is no answer.
        if reply.error and not reply.overflowed and (is_outage or (window and status == 404)):
            self._outages.setdefault(_sent(exchange), []).append((exchange, reply.error))
            return is_outage
        if self._outages:
            self._mend(exchange)
        if window and reply.overflowed:
            self._overflowing.add(window)
        elif window and not reply.error:
            self._overflowing.discard(window)
        return False

    def _mend(self, exchange: Exchange) -> None:
        failures = self._outages.pop(_sent(exchange), [])
        if unmended := [each for each in failures if each[0].finished > exchange.started]:
            self._outages[_sent(exchange)] = unmended

    def outage(self, *, in_process_too: bool = True) -> ProviderOutage | None:
        for failures in list(self._outages.values()):
            exchange, error = failures[-1]
            if in_process_too or exchange.origin != "in-process":
                return ProviderOutage(
                    f"a model call failed with {excerpt(error, 160)}, and the agent carried on "
                    "without a reply, so its result cannot be judged. "
                    "Run the test again once the provider answers"
                )
        return None


def _sent(exchange: Exchange) -> tuple[History, str]:
    """What a retry has in common with the call that failed, even if it builds its prompt again."""
    return exchange.prompt.history, _TIMESTAMP.sub("", "\n".join(exchange.prompt.system))

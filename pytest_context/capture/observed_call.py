"""One HTTP request of a scope, with all that is known of it when it starts."""

from dataclasses import dataclass

from pytest_context.capture.http_request import HttpRequest
from pytest_context.exchange import Exchange
from pytest_context.protocols.server_state import WholeRequest
from pytest_context.windows.call_site import WindowLabel
from pytest_context.windows.grouping import OpenWindow


@dataclass(frozen=True)
class ObservedCall:
    http: HttpRequest
    request: WholeRequest
    label: WindowLabel
    # None for a request that is not a turn, such as the agent's own token count.
    window: OpenWindow | None
    exchange: Exchange

"""Requests that the provider refused as invalid, which count unless a retry stands for them."""

from collections.abc import Iterator

from pytest_context.exchange import Exchange
from pytest_context.windows.grouping import OpenWindow


class RejectedCalls:
    """They are kept from the grouper, so that a retry continues the window's last real turn."""

    def __init__(self) -> None:
        self._standing: dict[object, tuple[OpenWindow, Exchange]] = {}

    def __iter__(self) -> Iterator[tuple[OpenWindow, Exchange]]:
        return iter(list(self._standing.values()))

    def review(self, window: OpenWindow, exchange: Exchange) -> None:
        """For each call that has ended. A retry sends the same content, with any settings."""
        if exchange.rejected:
            self._standing[_content(exchange)] = window, exchange
        elif self._standing and (exchange.reply or exchange.overflowed):
            self._standing.pop(_content(exchange), None)


def without_retried(calls: list[Exchange]) -> list[Exchange]:
    """The same for saved calls, in order: without each rejected request that was sent again."""
    sent_later, kept = set(), []
    for exchange in reversed(calls):
        content = _content(exchange)
        if not (exchange.rejected and content in sent_later):
            kept.append(exchange)
        if exchange.reply or exchange.refused:
            sent_later.add(content)
    return kept[::-1]


def _content(exchange: Exchange) -> object:
    return exchange.prompt.history, exchange.prompt.role

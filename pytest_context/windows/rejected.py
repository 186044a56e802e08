"""Requests that the provider refused as invalid, which count unless a retry stands for them."""

from collections.abc import Iterator

from pytest_context.exchange import Exchange
from pytest_context.windows.grouping import OpenWindow


class Refusals:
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


def _content(exchange: Exchange) -> object:
    return exchange.prompt.history, exchange.prompt.role

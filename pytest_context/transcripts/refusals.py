"""Saved requests that the provider refused."""

from pytest_context.exchange import Exchange
from pytest_context.protocols.responses import Reply, take_reply


def take_answer(exchange: Exchange, reply: Reply) -> None:
    """For a call that met no outage, so that any error is a refusal."""
    take_reply(exchange, reply)
    exchange.rejected = bool(reply.error) and not reply.overflowed


def without_retried(calls: list[Exchange]) -> list[Exchange]:
    """Without each rejected request that was sent again."""
    sent_later, kept = set(), []
    for exchange in reversed(calls):
        content = exchange.prompt.history, exchange.prompt.role
        if not (exchange.rejected and content in sent_later):
            kept.append(exchange)
        if exchange.reply or exchange.refused:
            sent_later.add(content)
    return kept[::-1]

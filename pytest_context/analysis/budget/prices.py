"""What calls cost in dollars, by the price list that genai-prices ships with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from pytest_context.exchange import Charge
from pytest_context.trace import Call, exchange_of

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

# A price changes with a call's input only at multiples of this, such as 128,000 or 200,000.
_TIER_STEP = 8_000
_ROUTING_PREFIXES = ("litellm_proxy/", "anthropic/", "openai/", "bedrock/", "vertex_ai/")


def price(calls: Sequence[Call]) -> float | Literal["unknown"] | None:
    """None without the `prices` extra, and "unknown" if any call's usage or price is."""
    if find_spec("genai_prices") is None:
        return None
    # Pricing is slow, and linear within a tier, so calls that are alike are priced as their mean.
    alike: dict[tuple[str, int, bool], list[Charge]] = defaultdict(list)
    for call in calls:
        exchange = exchange_of(call)
        if exchange.refused:
            continue
        if exchange.usage is None or not exchange.usage.final or call.source != "reported":
            return "unknown"
        for charge in exchange.usage.charges:
            steps, rest = divmod(charge.input_tokens, _TIER_STEP)
            alike[charge.model or call.model, steps, rest == 0].append(charge)
    total = 0.0
    for (model, _, _), charges in alike.items():
        dollars = _price_alike(model, charges)
        if dollars is None:
            return "unknown"
        total += dollars
    return total or "unknown"


def _price_alike(model: str, charges: list[Charge]) -> float | None:
    from genai_prices import Usage

    count = len(charges)
    for prefix in _ROUTING_PREFIXES:
        model = model.removeprefix(prefix)
    provider = "aws" if "anthropic." in model else "google" if "@" in model else None
    try:
        mean = Usage(
            input_tokens=sum(charge.input_tokens for charge in charges) / count,
            output_tokens=sum(charge.output_tokens for charge in charges) / count,
            cache_read_tokens=sum(charge.cache_read for charge in charges) / count,
            cache_write_tokens=sum(charge.cache_write for charge in charges) / count,
            cache_write_1h_tokens=sum(charge.cache_write_1h for charge in charges) / count,
        )
        dollars = float(_bundled_prices().calc(mean, model, provider, None, None).total_price)
    except (LookupError, ValueError):
        return None
    # The list holds some models without a price.
    is_unpriced = dollars == 0 and any(charge.input_tokens for charge in charges)
    return None if is_unpriced else dollars * count


@cache
def _bundled_prices() -> DataSnapshot:
    """Our own snapshot: the library's shared one changes if the user's code downloads prices."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    return DataSnapshot(providers=providers, from_auto_update=False)

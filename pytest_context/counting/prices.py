"""What a model charges in dollars: by the ini key `context_prices`, or else by genai-prices."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from pytest_context.counting.cache.rules import CacheRules
from pytest_context.errors import UsageError
from pytest_context.exchange import Charge, Terms
from pytest_context.wording import excerpt

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo

# For each kind of token: dollars a million, by the size of input above which that price holds.
_Rates: TypeAlias = Mapping[str, Mapping[int, float]]

_KINDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_ROUTING_PREFIXES = ("litellm_proxy/", "anthropic/", "openai/", "bedrock/", "vertex_ai/")
# Bedrock puts the maker before a dot, as in `us.amazon.nova-pro-v1:0`.
_BEDROCK_ID = re.compile(r"anthropic\.|(^|/)[a-z-]+\.[a-z]")
_PRICE = re.compile(r"(\w+)=\$?(\S+?),?")
_BATCH, _US_ONLY, _FAST = 0.5, 1.1, 2


class PriceList:
    """`lines` are those of `context_prices`, such as `my-model input=3 output=15`."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        __tracebackhide__ = True
        self._own = dict(map(_read_line, lines))
        # Asked for at each call, and a package that is absent is slow to look for.
        self._has_extra = cache(has_prices_extra)

    @property
    def is_available(self) -> bool:
        return bool(self._own) or self._has_extra()

    def dollars(self, charge: Charge, model: str, terms: Terms, rules: CacheRules) -> float | None:
        """One pass of a model, at the rates for its own size. None if they are not known."""
        factor = _US_ONLY if terms.region == "us" else 1
        factor *= _BATCH if terms.service_tier == "batch" else 1
        if rates := self._own.get(model):
            factor *= _FAST if terms.speed == "fast" else 1
        elif not (rates := _listed_rates(model, terms) if self._has_extra() else None):
            return None
        price = {
            kind: tiers[max(above for above in tiers if charge.input_tokens > above)]
            for kind, tiers in rates.items()
        }
        # A list that names no price for the cache gives no discount. The user's follows the rules.
        read, write = (rules.read, rules.write) if model in self._own else (1, 1)
        short = charge.cache_write - charge.cache_write_long
        total = (
            max(0, charge.input_tokens - charge.cache_read - charge.cache_write) * price["input"]
            + charge.output_tokens * price.get("output", 0)
            + charge.cache_read * price.get("cache_read", read * price["input"])
            + short * price.get("cache_write", write * price["input"])
            + charge.cache_write_long
            * price.get("cache_write_1h", rules.long_write * price["input"])
        )
        return factor * total / 1e6


def has_prices_extra() -> bool:
    return find_spec("genai_prices") is not None


def _read_line(line: str) -> tuple[str, _Rates]:
    __tracebackhide__ = True
    model, *words = line.split()
    rates = {}
    for word in words:
        found = _PRICE.fullmatch(word)
        try:
            amount = float(found[2]) if found and found[1] in _KINDS else math.nan
        except ValueError:
            amount = math.nan
        if not (found and 0 <= amount < math.inf):
            break
        rates[found[1]] = {-1: amount}
    if len(rates) < len(words) or not {"input", "output"} <= rates.keys():
        raise UsageError(
            f"context_prices cannot read {excerpt(line)}: write dollars per million tokens, as in "
            f"`my-model input=3 output=15`. It may also give {', '.join(_KINDS[2:])}"
        )
    return model.removesuffix(":"), rates


def listed_window(model: str) -> int | None:
    """The most tokens that the model reads, if genai-prices is there and knows."""
    listed = _listed(model) if has_prices_extra() else None
    return listed.context_window if listed else None


@lru_cache(maxsize=256)
def _listed(model: str) -> ModelInfo | None:
    for prefix in _ROUTING_PREFIXES:
        model = model.removeprefix(prefix)
    provider = "aws" if _BEDROCK_ID.search(model) else "google" if "@" in model else None
    try:
        return _bundled_prices().find_provider_model(model, None, provider, None)[1]
    except LookupError:
        return None


@lru_cache(maxsize=256)
def _listed_rates(model: str, terms: Terms) -> _Rates | None:
    if (listed := _listed(model)) is None:
        return None
    context: Any = {"speed": terms.speed, "service_tier": terms.service_tier}
    prices = listed.get_prices(datetime.now(UTC), context)
    found = {kind: getattr(prices, f"{kind}_mtok") for kind in _KINDS}
    # The list holds some models without a price.
    if not found["input"]:
        return None
    return {kind: _by_size(price) for kind, price in found.items() if price is not None}


def _by_size(price: Any) -> dict[int, float]:
    tiers = {tier.start: float(tier.price) for tier in getattr(price, "tiers", ())}
    return {-1: float(getattr(price, "base", price)), **tiers}


@cache
def _bundled_prices() -> DataSnapshot:
    """Our own snapshot: the library's shared one changes if the user's code downloads prices."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    return DataSnapshot(providers=providers, from_auto_update=False)

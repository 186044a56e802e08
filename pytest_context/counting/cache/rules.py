"""How each model's prompt cache works.

The first entry of the data file whose pattern is in the model's name decides. An entry with an
`api` holds only there. A model that none names, such as a deployment or a local one, gets the rules
of the API that it is called on.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from pytest_context.counting.models import data_file


@dataclass(frozen=True, slots=True)
class CacheRules:
    # "at the end" is at any markers too, and "any prefix" ignores them.
    caches: Literal["at markers", "at the end", "any prefix", "never"]
    minimum: int
    # Prices, against that of plain input.
    read: float
    write: float
    long_write: float = 1
    long_lifetime: str = ""
    # How many positions are searched from a breakpoint, its own being the first.
    lookback: int = 1
    # The tokens after the last block, which no breakpoint covers.
    tail: int = 0
    # A read is a multiple of this.
    step: int = 1
    # By section, the request's fields whose change loses the cache from there on.
    settings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    defaults: Mapping[str, str] = field(default_factory=dict)


@lru_cache(maxsize=256)
def rules_of(model: str, api: str) -> CacheRules:
    data, name = data_file("cache_rules"), re.sub(r"[._ ]", "-", model.lower())
    by_api = {"kind": data["apis"].get(api, "anthropic")}
    entries = (each for each in data["models"] if each.get("api", api) == api)
    entry = next((each for each in entries if re.search(each["name"], name)), by_api)
    own = {key: value for key, value in entry.items() if key not in ("name", "api", "kind")}
    return CacheRules(**data["kinds"][entry["kind"]] | own)

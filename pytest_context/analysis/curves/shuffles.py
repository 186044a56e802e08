"""What chance alone does to a fall: old and new scores, dealt out again at random.

Every draw is seeded, and every pool is sorted, so the order of trials and cases changes nothing.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from math import comb
from operator import add, itemgetter
from typing import TypeAlias

# The old and the new scores of one case at one length.
Pair: TypeAlias = tuple[Sequence[float], Sequence[float]]

SHUFFLES = 1999


def shuffled_falls(pairs: Sequence[Pair], place: int) -> list[float]:
    """The mean fall of the cases at one length, in each shuffle. No score leaves its case.

    The shuffles of each `place` are independent of the others'.
    """
    generator, totals = random.Random(place), [0.0] * SHUFFLES
    for pool, hand in sorted((sorted([*old, *new]), len(new)) for old, new in pairs):
        if pool[0] == pool[-1]:
            continue
        if len(pairs) == 1:
            sums = [sum(deal(pool)) for deal in _deals(len(pool), hand, place)]
        else:
            sums = _sums_of_hands(pool, hand, generator)
        rest = len(pool) - hand
        offset, scale = sum(pool) / rest, 1 / rest + 1 / hand
        totals = list(map(add, totals, [(offset - each * scale) / len(pairs) for each in sums]))
    return totals


def _sums_of_hands(pool: Sequence[float], hand: int, generator: random.Random) -> list[float]:
    """A case has few scores, as a rule, and to choose among all its hands is much the quicker."""
    if comb(len(pool), hand) <= SHUFFLES:
        return generator.choices([sum(each) for each in combinations(pool, hand)], k=SHUFFLES)
    return [sum(generator.sample(pool, hand)) for _ in range(SHUFFLES)]


@lru_cache(maxsize=32)
def _deals(size: int, hand: int, place: int) -> list[Callable[[list[float]], Sequence[float]]]:
    """Ways to pick `hand` scores of `size`: fixed, and independent for each `place`."""
    generator = random.Random(place)
    return [itemgetter(*generator.sample(range(size), hand)) for _ in range(SHUFFLES)]

"""Which stored windows each window of this run is held to.

Windows are first paired one to one, the most alike first, and the nearest in size among equals:

1. Those that have the same name, unless it is only `agent` or `worker`.
2. Any that are alike enough. The role counts most; the brief and the content count too.
3. Those that are both `agent`, or both `worker`, however unlike they are.

Then:

4. Stored windows of one role are interchangeable if they would fit each other's partners about as
   well as their own. They share a worst case.
5. A further window of a known role is held to the stored ones of that role that it is most like.
6. Any other window is new.

Example: three researchers were briefed on the crew, the route and the funding. Today's briefs name
the crew, the weather and the cargo. The first is held to its own past, and the other two to the
worse of the other two, by rules 3 and 4.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations, product
from typing import NamedTuple

from pytest_context.analysis.budget.likeness import Terms, share_held
from pytest_context.analysis.budget.measures import UNNAMED


class Texts(NamedTuple):
    """The terms of a window's texts. A baseline keeps a sample of each."""

    # The tool names and the system prompt, as far as all the windows of its role share them.
    role: Terms
    # The rest of its system prompt.
    system: Terms
    brief: Terms
    content: Terms


_ROLE_WEIGHT = 3
_SIZE_EXPONENT = 0.15
# A smaller share of a sample turns up by chance. Replies vary, so content has to be mostly there.
_LEAST_SHARE, _LEAST_CONTENT = 0.25, 0.5
_ALIKE = 0.75
# A smaller difference in likeness does not tell two windows apart.
_MARGIN = 0.4


@dataclass(frozen=True)
class Traits:
    name: str
    # The same for the windows of one role, within one run.
    role: str
    texts: Texts
    brief_size: int
    fixed: int
    peak: int


class Pairing(NamedTuple):
    old: list[str]
    new: list[str]
    # True for rules 5 and 6. By rule 6, `old` is empty.
    is_added: bool = False


def pair(old: Mapping[str, Traits], new: Mapping[str, Traits]) -> list[Pairing]:
    """Each key of `new` is in one pairing."""
    likeness = {(o, n): _likeness(old[o], new[n]) for o, n in product(old, new)}
    partners = _partners(old, new, likeness)
    pairings = [
        Pairing(keys, [partners[key] for key in keys if key in partners])
        for keys in _interchangeable(old, partners, likeness)
    ]
    former_roles = {(new[n].role, old[o].role) for o, n in partners.items()}
    for n in sorted(new.keys() - partners.values()):
        has_role = new[n].texts.role or new[n].name not in UNNAMED
        peers = [o for o in old if has_role and (new[n].role, old[o].role) in former_roles]
        best = max((likeness[o, n] for o in peers), default=0)
        pairings.append(Pairing([o for o in peers if best - likeness[o, n] < _MARGIN], [n], True))
    return [pairing for pairing in pairings if pairing.new]


def _likeness(old: Traits, new: Traits) -> float:
    role, system, brief, content = map(share_held, old.texts, new.texts)
    total = content if content >= _LEAST_CONTENT else 0
    if system >= _LEAST_SHARE:
        total += system
    if brief >= _LEAST_SHARE:
        total += brief * _nearness(old.brief_size, new.brief_size)
    if role >= _LEAST_SHARE:
        total += _ROLE_WEIGHT * role * _nearness(old.fixed, new.fixed)
    return total


def _nearness(size: int, other: int) -> float:
    """A long text holds some of any sample, so one that is 100 times as long counts for half."""
    return math.pow((min(size, other) + 1) / (max(size, other) + 1), _SIZE_EXPONENT)


def _partners(
    old: Mapping[str, Traits], new: Mapping[str, Traits], likeness: Mapping[tuple[str, str], float]
) -> dict[str, str]:
    """Rules 1 to 3."""
    candidates = []
    for (o, n), alike in likeness.items():
        was, now = old[o], new[n]
        is_namesake = was.name == now.name
        if is_namesake or alike >= _ALIKE:
            is_named = is_namesake and now.name not in UNNAMED
            gaps = abs(was.fixed - now.fixed), abs(was.peak - now.peak)
            candidates.append((not is_named, -alike, not is_namesake, gaps, o, n))
    return one_to_one((o, n) for *_, o, n in sorted(candidates))


def one_to_one(best_first: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each old key's new one: a pair is taken if neither of them has been."""
    partners: dict[str, str] = {}
    taken = set()
    for o, n in best_first:
        if o not in partners and n not in taken:
            partners[o] = n
            taken.add(n)
    return partners


def _interchangeable(
    old: Mapping[str, Traits],
    partners: Mapping[str, str],
    likeness: Mapping[tuple[str, str], float],
) -> list[list[str]]:
    """The stored windows in groups, by rule 4."""

    def loss(own: str, other: str) -> float:
        partner = partners.get(own)
        return likeness[own, partner] - likeness[other, partner] if partner else 0

    groups = {key: [key] for key in old}
    for first, second in permutations(old, 2):
        are_peers = old[first].role == old[second].role and groups[first] is not groups[second]
        if are_peers and first in partners and loss(first, second) + loss(second, first) < _MARGIN:
            merged = sorted(groups[first] + groups[second])
            groups |= dict.fromkeys(merged, merged)
    return [group for key, group in groups.items() if key == group[0]]

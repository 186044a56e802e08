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
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from heapq import merge
from itertools import groupby
from typing import NamedTuple, TypeAlias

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


# By a stored window, and then by one of this run.
_Likeness: TypeAlias = Mapping[str, Mapping[str, float]]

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
    likeness = _likeness_of_all(old, new)
    partners = _partners(old, new, likeness)
    pairings = [
        Pairing(keys, [partners[key] for key in keys if key in partners])
        for keys in _interchangeable(old, partners, likeness)
    ]
    former_roles = {(new[n].role, old[o].role) for o, n in partners.items()}
    for n in sorted(new.keys() - partners.values()):
        has_role = new[n].texts.role or new[n].name not in UNNAMED
        peers = [o for o in old if has_role and (new[n].role, old[o].role) in former_roles]
        best = max((likeness[o][n] for o in peers), default=0)
        pairings.append(Pairing([o for o in peers if best - likeness[o][n] < _MARGIN], [n], True))
    return [pairing for pairing in pairings if pairing.new]


def _likeness_of_all(old: Mapping[str, Traits], new: Mapping[str, Traits]) -> _Likeness:
    """Most pairs have only their role in common, and that is worked out once for each role."""
    holders: defaultdict[int, list[str]] = defaultdict(list)
    sought = frozenset().union(*map(_own_terms, old.values()))
    for n, now in new.items():
        for term in _own_terms(now) & sought:
            holders[term].append(n)

    @cache
    def by_role(role: Terms, fixed: int) -> dict[str, float]:
        bare = Traits("", "", Texts(role, frozenset(), frozenset(), frozenset()), 0, fixed, 0)
        return {n: _likeness(bare, now) for n, now in new.items()}

    @cache
    def row(was: Traits) -> dict[str, float]:
        near = {n for term in _own_terms(was) for n in holders[term]}
        return by_role(was.texts.role, was.fixed) | {n: _likeness(was, new[n]) for n in near}

    return {o: row(replace(was, peak=0)) for o, was in old.items()}


def _own_terms(traits: Traits) -> Terms:
    return traits.texts.system | traits.texts.brief | traits.texts.content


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
    old: Mapping[str, Traits], new: Mapping[str, Traits], likeness: _Likeness
) -> dict[str, str]:
    """Rules 1 to 3. A stored window's next choice is worked out only once it is needed."""
    partners: dict[str, str] = {}
    taken = set()
    namesakes = defaultdict(list)
    for n, now in new.items():
        namesakes[now.name].append(n)

    def choices(o: str) -> Iterator[tuple[bool, float, bool, tuple[int, int], str, str]]:
        was, row = old[o], likeness[o]
        named = [] if was.name in UNNAMED else namesakes[was.name]
        for is_named, keys in ((True, named), (False, list(new))):
            for alike, equals in groupby(
                sorted(keys, key=row.__getitem__, reverse=True), row.__getitem__
            ):
                ranked = [
                    (not is_named, -alike, was.name != new[n].name, _gaps(was, new[n]), o, n)
                    for n in equals
                    if n not in taken and (was.name == new[n].name or alike >= _ALIKE)
                ]
                for choice in sorted(ranked):
                    yield choice
                    if o in partners:
                        return

    for *_, o, n in merge(*map(choices, old)):
        if n not in taken:
            partners[o] = n
            taken.add(n)
    return partners


def _gaps(old: Traits, new: Traits) -> tuple[int, int]:
    return abs(old.fixed - new.fixed), abs(old.peak - new.peak)


def _interchangeable(
    old: Mapping[str, Traits],
    partners: Mapping[str, str],
    likeness: _Likeness,
) -> list[list[str]]:
    """The stored windows in groups, by rule 4."""
    groups = {key: [key] for key in old}
    roles = defaultdict(list)
    for key, was in old.items():
        roles[was.role].append((key, likeness[key], partners.get(key)))
    for first, partner in partners.items():
        own = likeness[first]
        for second, other, its_partner in roles[old[first].role]:
            loss = own[partner] - other[partner]
            if its_partner:
                loss += other[its_partner] - own[its_partner]
            if loss < _MARGIN and groups[first] is not groups[second]:
                merged = sorted(groups[first] + groups[second])
                groups |= dict.fromkeys(merged, merged)
    return [group for key, group in groups.items() if key == group[0]]

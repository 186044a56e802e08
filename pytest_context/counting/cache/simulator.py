"""What each call would read from a prompt cache and write to it, if the cache began empty.

Nothing expires. For each request, in order of start:

1. From each breakpoint, look back for an entry that an earlier request wrote. The longest is read.
2. Each later breakpoint writes an entry, if its prefix reaches the model's minimum.
3. A model that caches any prefix reads the longest that it shares with an earlier request, rounded
   down to its step, if that reaches the minimum.
4. An entry is there only once the call that wrote it has ended, except for that call's own window.

Example: a request of 2,000 tokens has a breakpoint on its last block, and writes 1,997. The next
adds 500 and moves the breakpoint to its own end. It reads 1,997, and writes 500.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping
from heapq import heappop, heappush
from typing import NamedTuple

from pytest_context.counting.cache.difference import first_difference
from pytest_context.counting.cache.prefixes import Position, Prefixes
from pytest_context.trace import Call, exchange_of

# Where any prefix is cached, a request is compared with this many of the latest ones, and with
# the latest that opens with the same characters.
_RECENT, _OPENING_CHARACTERS = 8, 200


class CacheUse(NamedTuple):
    read: int = 0
    written: int = 0
    # The part of `written` that has the long lifetime.
    written_long: int = 0


def simulate(
    requests: Iterable[Prefixes],
    previous: Mapping[Call, Call],
    *,
    overlaps: bool = True,
    minimum: bool = True,
) -> dict[Call, CacheUse]:
    """`previous` gives the call before each in its window.

    Without `overlaps`, the calls are taken one at a time. Without `minimum`, a prefix of any size
    is cached.
    """
    cache, uses = _Cache(minimum), {}
    running: list[tuple[float, int, Call]] = []
    unstored: dict[Call, tuple[Prefixes, dict[Hashable, int]]] = {}
    by_call: dict[Call, Prefixes] = {}
    for number, request in enumerate(sorted(requests, key=lambda r: exchange_of(r.call).span)):
        call = request.call
        started, finished = exchange_of(call).span
        before = previous.get(call)
        ended = [before] if before else []
        while running and (running[0][0] <= started or not overlaps):
            ended.append(heappop(running)[2])
        for each in filter(unstored.__contains__, ended):
            cache.store(*unstored.pop(each))
        uses[call], entries = cache.use(request, by_call.get(before) if before else None)
        by_call[call], unstored[call] = request, (request, entries)
        heappush(running, (finished, number, call))
    return uses


class _Cache:
    def __init__(self, has_minimum: bool) -> None:
        self._has_minimum = has_minimum
        self._sizes: dict[Hashable, int] = {}
        self._recent: dict[Hashable, deque[Prefixes]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self._by_opening: dict[Hashable, Prefixes] = {}

    def store(self, request: Prefixes, entries: Mapping[Hashable, int]) -> None:
        self._sizes.update(entries)
        if request.rules.caches == "any prefix":
            self._recent[request.cache].append(request)
            self._by_opening[_opening_of(request)] = request

    def use(
        self, request: Prefixes, previous: Prefixes | None
    ) -> tuple[CacheUse, dict[Hashable, int]]:
        """What it reads and writes, and the entries that it leaves."""
        least = request.rules.minimum if self._has_minimum else 1
        if request.rules.caches == "any prefix":
            shared = self._longest_shared(request, previous)
            step = request.rules.step if self._has_minimum else 1
            return CacheUse(shared - shared % step if shared >= least else 0), {}
        found = self._longest_entry(request)
        read = min(self._sizes[request.key(found)], request.total) if found else 0
        cached = long = read
        entries = {}
        for position, is_long in request.breakpoints.items():
            size = request.size(position)
            if size >= least and (found is None or position > found):
                cached = entries[request.key(position)] = max(size, cached)
                long = cached if is_long else long
        return CacheUse(read, cached - read, long - read), entries

    def _longest_entry(self, request: Prefixes) -> Position | None:
        searches = [request.searched_from(each) for each in request.breakpoints]
        if searches and not request.is_explicit:
            searches.append(iter([request.opening]))
        hits = (
            next((at for at in each if request.key(at) in self._sizes), None) for each in searches
        )
        return max(filter(None, hits), default=None)

    def _longest_shared(self, request: Prefixes, previous: Prefixes | None) -> int:
        alike = self._by_opening.get(_opening_of(request))
        longest = 0
        for earlier in filter(None, [previous, alike, *self._recent[request.cache]]):
            if (most := min(earlier.total, request.total)) > longest:
                difference = first_difference(earlier, request)
                longest = max(longest, min(difference.shared, most) if difference else most)
        return longest


def _opening_of(request: Prefixes) -> Hashable:
    opening = request.first_message.text[:_OPENING_CHARACTERS]
    return request.cache, request.key(request.opening), opening

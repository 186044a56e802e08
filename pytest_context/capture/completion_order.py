"""Tells a request whose parts only arrived in another order from one that has changed.

Tools and workers that run side by side finish in any order. A request is still the recorded one if
each of its fields has the same characters in all, no cache mark has moved, and one rule fits:

1. It has the same tool results, in another order.
2. It has the same words, and each line that has changed holds another window's reply.
3. It has the same words, and those that only one other window's reply has are in another order.

Any other reordering, such as moving a document, is a real change to the prompt.

Example: two workers replied "Route found." and "Crew listed.". Their lead was sent both on one
line, and is now sent them the other way round. It has not changed, by rule 3.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain

from pytest_context.content import Block, Json, Prompt
from pytest_context.protocols.caching import MARKERS
from pytest_context.sequences import common_ends
from pytest_context.windows.text_matching import spaced, words

_MARKERS = frozenset(MARKERS)


class CompletionOrder:
    """Every call of a changed agent is asked about, so it remembers each text that it has read."""

    def __init__(self) -> None:
        # A sum of hashes stands for a collection in any order, and adds up over texts.
        self._characters = cache(lambda text: sum(map(hash, text)))
        self._words = cache(lambda text: sum(map(hash, words(text))))
        self._authors_in = lru_cache(maxsize=1)(_author_finder)

    def differs(self, old: Prompt, new: Prompt, replies: Iterable[str]) -> bool:
        """Whether one of the rules fits. `replies` has the latest of each other window."""
        if (old.declared_tools, old.settings) != (new.declared_tools, new.settings):
            return False
        before, after = old.texts(), new.texts()
        if not _may_be_rearranged("\n".join(before), "\n".join(after)):
            return False
        if old.system == new.system and _results_sorted(old) == _results_sorted(new):
            return old.history.blocks() != new.history.blocks()
        replies = list(replies)
        rules = _only_replies_moved, self._own_words_moved
        if not any(rule(before, after, replies) for rule in rules):
            return False
        # A line break that joins two texts counts as one within a text does.
        was, now = ([*texts, "\n" * len(texts)] for texts in _unshared(before, after))
        return _add_up_alike(self._characters, was, now) and _add_up_alike(self._words, was, now)

    def holds_the_same(self, old_body: Json, new_body: Json) -> bool:
        """Whether each field has the same characters in all, and the cache marks have not moved."""
        before, after = _values(old_body), _values(new_body)
        return before.keys() == after.keys() and all(
            _add_up_alike(self._characters, *_unshared(values, after[field]))
            for field, values in before.items()
            if values != after[field]
        )

    def _own_words_moved(
        self, old: Sequence[str], new: Sequence[str], replies: Sequence[str]
    ) -> bool:
        if len(replies) < 2:
            return False
        authors_in, (start, end) = self._authors_in(tuple(replies)), common_ends(old, new)
        was, now = (map(authors_in, texts[start : len(texts) - end]) for texts in (old, new))
        return list(chain(*was)) != list(chain(*now))


def _may_be_rearranged(old: str, new: str) -> bool:
    """A quick test that nearly every edit fails: the same length, and the same sum of bytes."""

    def sum_of_bytes(text: str) -> int:
        # The low half of Adler's checksum is that sum, taken far faster than Python can add.
        return zlib.adler32(text.encode(errors="surrogatepass")) & 0xFFFF

    return len(old) == len(new) and sum_of_bytes(old) == sum_of_bytes(new)


def _results_sorted(prompt: Prompt) -> tuple[list[Block], list[Block]]:
    blocks = prompt.history.blocks()
    results = sorted((b for b in blocks if b.kind == "tool_result"), key=lambda b: b.call_id)
    return [block for block in blocks if block.kind != "tool_result"], results


def _only_replies_moved(old: Sequence[str], new: Sequence[str], replies: Sequence[str]) -> bool:
    """Rule 2 is for replies as short as yes or no, which have no word of their own."""
    said = [each for each in map(spaced, replies) if not each.isspace()]
    if not said:
        return False
    lines = zip("\n".join(old).splitlines(), "\n".join(new).splitlines(), strict=False)
    moved = 0
    for line in (spaced(now) for was, now in lines if was != now):
        if not any(reply in line for reply in said):
            return False
        moved += 1
    return moved > 1


def _author_finder(replies: Sequence[str]) -> Callable[[str], list[int]]:
    """Given a text: for each word of it that only one of the replies has, which reply that is."""
    authors: dict[str, int | None] = {}
    for author, reply in enumerate(replies):
        for word in set(words(reply)):
            authors[word] = None if word in authors else author
    return cache(lambda text: [each for each in map(authors.get, words(text)) if each is not None])


def _unshared(old: Sequence[str], new: Sequence[str]) -> tuple[list[str], list[str]]:
    """The texts of each that the other lacks, or has less often."""
    before, after = Counter(old), Counter(new)
    return list((before - after).elements()), list((after - before).elements())


def _add_up_alike(measure: Callable[[str], int], old: Sequence[str], new: Sequence[str]) -> bool:
    return sum(map(measure, old)) == sum(map(measure, new))


def _values(body: Json) -> Mapping[tuple[object, ...], list[str]]:
    """Its plain values, by the names on the way to them. A cache mark also goes by its position."""
    values: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)

    def add(value: object, names: tuple[str, ...], position: tuple[int, ...]) -> None:
        if isinstance(value, dict) and value:
            for name, inner in value.items():
                add(inner, (*names, name), position)
        elif isinstance(value, list) and value:
            for index, inner in enumerate(value):
                add(inner, names, position or (index,))
        else:
            values[names, () if _MARKERS.isdisjoint(names) else position].append(str(value))

    add(body, (), ())
    return values

"""Finding one text inside another, through whatever quoting, escaping and spacing."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TypeAlias, TypeVar

Phrase: TypeAlias = tuple[str, ...]
Key = TypeVar("Key")

# Long enough that two texts seldom share one by chance, short enough to survive light editing.
PHRASE_WORDS = 5
# Characters below which an id or a text may turn up anywhere by chance.
DISTINCTIVE_LENGTH = 8

# Scripts without spaces are taken a character at a time, and long runs in lengths.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Slow to compile, so that is left to its first use.
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]{{1,24}}"
# A passage keeps the list marker before it, and the punctuation and citations after it.
_OPENING = re.compile(r"(?:^ *(?:[-*•#]+|\d+[.)]) +)?[\[(*]*\Z", re.MULTILINE)
_CLOSING = re.compile(r"(?:[.!?:)\]*]| ?\[[^\]\n]{1,60}\])+")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")


def unescape(text: str) -> str:
    """Undo what JSON and `repr` do to a text, however many times they were applied."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2]
        return chr(int(code, 16)) if code else "\n"

    if "\\" not in text:
        return text
    paired = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return paired.decode("utf-16", "replace")


def words(text: str) -> list[str]:
    return re.findall(_WORD, unescape(text))


def spaced(text: str) -> str:
    """The words alone, in a form where `in` finds whole words only."""
    return f" {' '.join(words(text))} "


def vocabulary(text: str) -> frozenset[str]:
    """Its distinct words. Interned, since many such sets may be kept and compared."""
    # Splitting at spaces is much the faster, and leaves little of a long text to be searched.
    return frozenset(map(sys.intern, words(" ".join(set(text.split())))))


def overlap(ours: frozenset[str], theirs: frozenset[str]) -> float:
    """The share of their words that two vocabularies have in common, from 0 to 1."""
    shared = len(ours & theirs)
    return shared / (len(ours) + len(theirs) - shared) if ours or theirs else 1.0


def likeness(first: str, second: str) -> float:
    return overlap(vocabulary(first), vocabulary(second))


def phrases(sequence: Sequence[str], size: int = PHRASE_WORDS) -> Iterator[Phrase]:
    return zip(*(sequence[start:] for start in range(size)), strict=False)


def carve(text: str, wholes: Mapping[Key, str]) -> tuple[dict[Key, str], str]:
    """The passage of `text` that each of `wholes` is, under the same key, and the rest.

    The longest are placed first, and no two overlap.
    """
    text = unescape(text)
    found = list(re.finditer(_WORD, text))
    unclaimed = f" {' '.join(word[0] for word in found)} "
    spans: dict[Key, tuple[int, int]] = {}
    spaced_wholes = {key: spaced(whole) for key, whole in wholes.items()}
    for key, sought in sorted(spaced_wholes.items(), key=lambda each: -len(each[1])):
        at = -1 if sought.isspace() else unclaimed.find(sought)
        if at >= 0:
            first = unclaimed.count(" ", 0, at)
            spans[key] = found[first].start(), found[first + sought.count(" ") - 2].end()
            claimed = re.sub(r"\S", "-", sought)
            unclaimed = unclaimed[:at] + claimed + unclaimed[at + len(sought) :]
    edges = [0, *(edge for span in sorted(spans.values()) for edge in span), len(text)]
    rest = "\n".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return {key: text[start:end] for key, (start, end) in spans.items()}, rest


class PhraseIndex:
    """The phrases of some texts. Each can be found as often as the texts hold it, and no more."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._by_size: defaultdict[int, Counter[Phrase]] = defaultdict(Counter)
        for text in texts:
            self.add(text)

    def add(self, text: str) -> "PhraseIndex":
        if sequence := words(text):
            size = min(len(sequence), PHRASE_WORDS)
            self._by_size[size].update(phrases(sequence, size))
        return self

    def merge(self, other: "PhraseIndex") -> "PhraseIndex":
        for size, index in other._by_size.items():
            self._by_size[size].update(index)
        return self

    def include(self, text: str) -> "PhraseIndex":
        """Add the phrases of a text that may repeat the others, without counting them twice."""
        for size, index in PhraseIndex([text])._by_size.items():
            self._by_size[size] |= index
        return self

    def discard(self, texts: Iterable[str]) -> "PhraseIndex":
        """Leave out every phrase that these texts hold too."""
        for sequence in map(words, texts):
            for size, index in self._by_size.items():
                for phrase in index.keys() & phrases(sequence, size):
                    del index[phrase]
        return self

    def take(self, text: str) -> list[str]:
        """The passages of `text` that are made of indexed phrases, which are thereby used up."""
        return self._split(text)[0]

    def without(self, text: str) -> str:
        """What `take` leaves of `text`."""
        return "\n".join(self._split(text)[1])

    def _split(self, text: str) -> tuple[list[str], list[str]]:
        text = unescape(text)
        # Not `finditer`: on a leaked transcript, its matches keep the garbage collector busy.
        pieces = re.split(f"({_WORD})", text)
        sequence, edges = pieces[1::2], list(accumulate(map(len, pieces)))
        covered = [False] * len(sequence)
        for size, index in sorted(self._by_size.items(), reverse=True):
            for start, phrase in enumerate(phrases(sequence, size)):
                if index.get(phrase, 0) > 0 and not all(covered[start : start + size]):
                    index[phrase] -= 1
                    covered[start : start + size] = [True] * size
        taken, left, end = [], [], 0
        for first, last in _runs(covered):
            start, stop = edges[2 * first], edges[2 * last + 1]
            if opening := _OPENING.search(text, max(end, start - 12), start):
                start = opening.start()
            left.append(text[end:start])
            closing = _CLOSING.match(text, stop)
            end = closing.end() if closing else stop
            taken.append(text[start:end])
        return taken, [*left, text[end:]]


def _runs(flags: Sequence[bool]) -> Iterator[tuple[int, int]]:
    start = None
    for index, flag in enumerate([*flags, False]):
        if flag and start is None:
            start = index
        elif not flag and start is not None:
            yield start, index - 1
            start = None

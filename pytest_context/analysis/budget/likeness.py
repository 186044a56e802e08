"""What a text is known by in a later run, in any language, without keeping the text.

1. `steady` blanks what varies from run to run: dates, times, ids and folders.
2. `terms_of` hashes each word, and each phrase of three words. Where a script may have no spaces,
   every two adjacent characters count as a word.
3. `rarest` picks a few terms of each text that the fewest of the other texts have. A baseline
   stores them, and a later text that holds most of them is probably the same one, however it grew.

Example: of "Research the crew" and "Research the route", the first is known by "crew" and
"research the crew". "Find out who the crew were" holds half of those, and none of the other's.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from heapq import nsmallest
from pathlib import Path
from typing import TypeAlias
from zlib import crc32

from pytest_context.redaction import redact

Terms: TypeAlias = frozenset[int]

_SAMPLE_SIZE = 16
# A term is six hexadecimal digits. Its top bit marks a phrase, so that words sort first.
_DIGITS, _PHRASE = 6, 0x800000
# The scripts from U+0800 on include all those that are written without spaces.
_RUN = re.compile(r"([^\W\u0800-\U0010ffff]+)|([\u0800-\u1fff\u2e80-\u2fff\u3040-\U0010ffff]+)")

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M|Z|[+-]\d\d:?\d\d)?"
_VARYING = re.compile(
    "|".join(
        f"(?<![A-Za-z0-9])(?P<{name}>{'|'.join(forms)})(?![A-Za-z0-9])"
        for name, forms in {
            "folder": (
                r"(?<![./\\:_-])(?:[A-Z]:)?[/\\](?:[\w.~-]+[/\\]+){0,9}?"
                r"(?:pytest-of-[\w.-]+[/\\]+pytest-\d+(?:[/\\]+popen-gw\d+)?[/\\]+[\w-]+|tmp\w{8})",
                r"(?<![./\\:_-])/tmp/[\w.-]+(?=/)",
            ),
            "date": (
                rf"\d{{4}}[-/]\d\d[-/]\d\d(?:[T ]{_CLOCK})?",
                r"\d\d?[/.]\d\d?[/.]\d{4}",
                r"\d{4}年\d\d?月\d\d?日",
                rf"{_WEEKDAY}(?:{_MONTH} \d\d?|\d\d? {_MONTH}),? \d{{4}}",
            ),
            "time": (_CLOCK,),
            "id": (
                r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
                r"(?=[a-f]{0,7}\d)[0-9a-f]{8,}(?:\.\d+)?",
                r"(?<=_)(?=[A-Za-z]{0,30}\d)[A-Za-z0-9]{16,}",
            ),
        }.items()
    )
)


def steady(text: str) -> str:
    """The text without credentials, and with `[date]` and the like for what varies between runs."""
    # The working folder may have been deleted.
    with suppress(OSError):
        if (here := Path.cwd()).name:
            text = re.sub(rf"(?<!\w){re.escape(str(here))}(?![\w-])", "[folder]", text)
    return _VARYING.sub(lambda found: f"[{found.lastgroup}]", redact(text))


def varying_values(text: str) -> Iterator[re.Match[str]]:
    """The dates, times and ids in a text. A temporary folder varies only under test."""
    return (found for found in _VARYING.finditer(text) if found.lastgroup != "folder")


@lru_cache(maxsize=64)
def terms_of(text: str) -> Terms:
    words: list[str] = []
    for word, run in _RUN.findall(text.casefold()):
        words += [word] if word else [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    phrases = set(map(" ".join, zip(words, words[1:], words[2:], strict=False)))
    return frozenset([*map(_hash, set(words)), *(_hash(phrase) | _PHRASE for phrase in phrases)])


def _hash(term: str) -> int:
    return crc32(term.encode(errors="replace")) % _PHRASE


def words_among(terms: Terms) -> Terms:
    return frozenset(term for term in terms if term < _PHRASE)


def share_held(sought: Terms, terms: Terms) -> float:
    """The share of `sought` that is among `terms`: 0 if nothing is sought."""
    return len(sought & terms) / len(sought) if sought else 0.0


def rarest(texts: Iterable[Terms]) -> dict[Terms, Terms]:
    """For each distinct text, a sample of the terms that it shares with the fewest others."""
    distinct = set(texts)
    holders = Counter(term for terms in distinct for term in terms)
    samples = {}
    for terms in distinct:
        fewest = min(map(holders.__getitem__, terms), default=0)
        rare = (term for term in terms if holders[term] == fewest)
        samples[terms] = frozenset(nsmallest(_SAMPLE_SIZE, rare))
    return samples


def to_text(terms: Terms) -> str:
    return "".join(f"{term:0{_DIGITS}x}" for term in sorted(terms))


def from_text(text: str) -> Terms:
    return frozenset(int(text[at : at + _DIGITS], 16) for at in range(0, len(text), _DIGITS))

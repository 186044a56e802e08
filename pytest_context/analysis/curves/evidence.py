"""How much of a document that was given to `trial.mix` a model call held.

Texts are compared word by word, so quoting, escapes, spacing, case, highlighting and blanked
secrets make no difference. The first rule that fits decides.

1. All of it, if its words are there in a row. One of under 8 bytes, such as "42", may turn up by
   chance, so it must fill a line. Anywhere else, there is no telling.
2. The share of its words that are there in passages. A passage has 8 words in a row, or half of a
   shorter document. It must have a phrase of 5 words that is the document's own: one that is not
   in the filler, in another of the documents, in the task or in a question.

Example: every document opens with the same notice. A call that holds only filler holds none of
ours. One that holds the second of our four chunks holds 25% of it.
"""

from __future__ import annotations

import html
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from pytest_context.redaction import REDACTED, redact
from pytest_context.redaction.marks import without_padding
from pytest_context.windows.text_matching import (
    DISTINCTIVE_LENGTH,
    PHRASE_WORDS,
    Phrase,
    phrases,
    unescape,
    words,
)

PASSAGE_WORDS = 8
# In bytes. A shorter word is mostly grammar, or one character of a script without spaces.
_SHORTEST_TERM = 4
_LONGEST_QUESTION = 400
_ONE_FACT_WORDS = 40
# Those that `unescape` leaves. A PDF's text has a form feed between its pages.
_OTHER_ESCAPES = re.compile(r"\\(?:[bf]|U[0-9a-f]{8})")
# A search engine puts these around the words that it matched.
_HIGHLIGHTS = re.compile(r"</?(?:b|i|em|mark|strong|span)(?: [^<>]{0,200})?>")
_QUESTION_MARK = re.compile("[?\uff1f]")
_SENTENCE_END = re.compile("[.!]\\s|[\n\u3002]")


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a trial needed, and the texts that may be mistaken for it."""

    # The id and the text of each document that was given to `trial.mix`.
    documents: Sequence[tuple[str, str]] = ()
    filler: Sequence[str] = ()
    task: str = ""
    # Whether the system looked into a list that `trial.mix` returned.
    is_mix_read: bool = False


class Finder:
    """Looks for one trial's documents. It goes over each text once, however many calls hold it."""

    def __init__(self, evidence: Evidence) -> None:
        self.task, self.filler = redact(evidence.task), evidence.filler
        self.read = cache(self._read)
        self.asked_in = cache(_question_phrases)
        self.documents = [Sought(self, id, text) for id, text in evidence.documents if text.strip()]

    def is_own(self, phrase: Phrase, document: Sought) -> bool:
        """A document that holds another, such as its key passage, takes nothing from it."""
        return phrase not in self._common and all(
            other.spaced in document.spaced or document.spaced in other.spaced
            for other in self._owners[phrase]
        )

    @cached_property
    def _owners(self) -> dict[Phrase, list[Sought]]:
        owners = defaultdict(list)
        for document in self.documents:
            for phrase in document.phrases:
                owners[phrase].append(document)
        return dict(owners)

    @cached_property
    def _common(self) -> set[Phrase]:
        others = (self.task, *self.filler)
        return {phrase for text in others for phrase in self._read(text).phrases}

    def _read(self, text: str) -> _Reading:
        sequence = comparable_words(text)
        return _Reading(spaced(sequence), self._owners.keys() & phrases(sequence))


class _Reading(NamedTuple):
    """A text's words, and the phrases that it shares with any of the documents."""

    spaced: str
    phrases: set[Phrase]


class Sought:
    """One document."""

    def __init__(self, finder: Finder, id: str, text: str) -> None:
        self.id = id
        self._finder = finder
        self._text = text.strip()
        self._is_copied_in = cache(self._has_copy)
        self._is_whole_in = cache(lambda held: self.spaced in finder.read(held).spaced)

    @cached_property
    def words(self) -> list[str]:
        return comparable_words(self._blanked)

    @cached_property
    def spaced(self) -> str:
        return spaced(self.words)

    @cached_property
    def phrases(self) -> set[Phrase]:
        return set(phrases(self.words))

    def share_in(self, texts: Sequence[str]) -> float | None:
        """From 0 to 1, or None if there is no telling."""
        is_short = _size(self._text) < DISTINCTIVE_LENGTH
        if not is_short and any(map(self._is_copied_in, texts)):
            return 1.0
        if not self.words:
            return None
        if holders := list(filter(self._is_whole_in, texts)):
            lines = (line for text in holders for line in unescape(text).split("\n"))
            return 1.0 if not is_short or self.words in map(comparable_words, lines) else None
        return self._share_in_passages(texts)

    def terms_in(self, texts: Iterable[str], *, only_names: bool) -> set[str]:
        """Its words that these texts have too: all that may carry a fact, or names and numbers."""
        find = _names if only_names else _terms
        return find(self._blanked) & {term for text in texts for term in find(text)}

    def terms_in_summaries(self, texts: Sequence[str]) -> set[str]:
        """A summary shares some word with any long document, so only a name or a number tells.

        A short one is a single fact, and each word tells that the filler does not have too.
        """
        terms = self.terms_in(texts, only_names=True)
        if len(self.words) <= _ONE_FACT_WORDS and (
            shared := self.terms_in(texts, only_names=False)
        ):
            terms |= shared - self.terms_in(self._finder.filler, only_names=False)
        return terms

    def terms_given(self, texts: Iterable[str]) -> set[str]:
        """The terms that a model could write without reading it, having been told these texts."""
        return _terms(" ".join([self.id, self._finder.task, *texts]))

    @cached_property
    def _blanked(self) -> str:
        return redact(self._text)

    @cached_property
    def _spellings(self) -> set[str]:
        """Those that are usual, which spare a long request the reading of its words."""
        in_json = (json.dumps(self._text, ensure_ascii=each)[1:-1] for each in (True, False))
        return {self._text, *in_json, repr(self._text)[1:-1]}

    @cached_property
    def _own_phrases(self) -> set[Phrase]:
        """If it has none, any passage of it may be from it."""
        return {each for each in self.phrases if self._finder.is_own(each, self)} or self.phrases

    def _has_copy(self, text: str) -> bool:
        return any(spelling in text for spelling in self._spellings)

    def _share_in_passages(self, texts: Sequence[str]) -> float:
        shared = {text: self.phrases & self._finder.read(text).phrases for text in texts}
        holders = [text for text in shared if shared[text]]
        if not holders:
            return 0.0
        found = set[Phrase]().union(*shared.values())
        own = (found & self._own_phrases).difference(*map(self._finder.asked_in, holders))
        is_covered, is_own = [False] * len(self.words), [False] * len(self.words)
        for start, phrase in enumerate(phrases(self.words)):
            if phrase in found:
                is_covered[start : start + PHRASE_WORDS] = [True] * PHRASE_WORDS
                is_own[start] = phrase in own
        shortest, held = min(PASSAGE_WORDS, len(self.words) / 2), 0
        for covered, run in groupby(zip(is_covered, is_own, strict=True), lambda word: word[0]):
            owned = [word[1] for word in run]
            held += len(owned) if covered and len(owned) >= shortest and any(owned) else 0
        return held / len(self.words)


def _comparable(text: str) -> str:
    text = without_padding(text) if REDACTED in text else text
    text = _OTHER_ESCAPES.sub(" ", text) if "\\" in text else text
    return unicodedata.normalize("NFKC", _HIGHLIGHTS.sub("", html.unescape(unescape(text))))


def has_words_of(text: str, part: str) -> bool:
    wanted = comparable_words(part)
    return bool(wanted) and spaced(wanted) in spaced(comparable_words(text))


def comparable_words(text: str) -> list[str]:
    return words(_comparable(text).casefold())


def spaced(sequence: Sequence[str]) -> str:
    return f" {' '.join(sequence)} "


def questions_in(text: str) -> list[str]:
    """A question often borrows the words of the sentence that answers it."""
    *pieces, _ = _QUESTION_MARK.split(unescape(text))
    return [_SENTENCE_END.split(piece[-_LONGEST_QUESTION:])[-1] for piece in pieces]


def _question_phrases(text: str) -> set[Phrase]:
    return {phrase for each in questions_in(text) for phrase in phrases(comparable_words(each))}


def _terms(text: str) -> set[str]:
    """Its numbers and longer words. In a script without spaces, each two characters in a row."""
    sequence = comparable_words(text)
    pairs = (a + b for a, b in pairwise(sequence) if len(a + b) == 2 and not (a + b).isascii())
    return {*pairs, *(word for word in sequence if _is_number(word) or _is_long(word))}


def _names(text: str) -> set[str]:
    found = words(_comparable(text))
    return {w.casefold() for w in found if _is_number(w) or (w[0].isupper() and _is_long(w))}


def _is_number(word: str) -> bool:
    """One digit is more often a count or the marker of a list."""
    return len(word) > 1 and any(map(str.isdigit, word))


def _is_long(word: str) -> bool:
    return _size(word) >= _SHORTEST_TERM


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))

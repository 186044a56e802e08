"""The offline estimate of a text's tokens.

A text is cut into words and the gaps between them. Common ones are looked up; the others are
priced by their pairs of adjacent characters, and by their script. Everything works on bytes and
code units, in whole numbers, so that it is fast and owes nothing to a Python version's Unicode
tables.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import filterfalse, repeat
from string import ascii_letters, ascii_uppercase
from typing import Any

from pytest_context.counting.models import (
    CLAUDE_TOKENIZERS,
    ProfileOf,
    Tokenizer,
    data_file,
    profile_of,
)

# A weight is one byte, in these fractions of a token. Pair weights may be negative.
PAIR_UNIT, PAIR_ZERO, PAGE_UNIT, RUN_UNIT = 64, 96, 50, 1000

# Characters. A longer text is sampled.
_READ_WHOLE, _SLICES = 65_536, 64
_BYTES_PER_TOKEN = {"3.0": 3.5, "4.7": 2.7, "o200k": 4.0}
_RUN = re.compile(r"(.)\1{7,}")
# The apostrophe of an English contraction is part of the ending's token.
_CONTRACTION = re.compile(rb"'(?<=[A-Za-z]')(?=(?:[stmd]|re|ve|ll)\b)")
# Curly quotes and the long dash cost about what the plain marks do, and are no part of a word.
_TYPOGRAPHY = tuple(zip("\u2018\u2019\u201c\u201d\u2014", "''\"\"-", strict=True))

_LETTERS = ascii_letters.encode() + bytes(range(128, 256))
_OTHERS = bytes(sorted(set(range(256)) - set(_LETTERS)))
_ONLY_WORDS = bytes.maketrans(_OTHERS, b" " * len(_OTHERS))
# A gap has no letters, so letters can stand for its whitespace while it is split on spaces.
_ONLY_GAPS = bytes.maketrans(
    _LETTERS + b" \n\t\r\v\f123456789", b" " * len(_LETTERS) + b"sntrvv000000000"
)


class Estimated(float):
    """A figure that a counter which normally counts could only estimate."""


class Estimator:
    source = "estimated"

    def __init__(self, profile_of: ProfileOf = profile_of) -> None:
        self._profile_of = profile_of

    def count(self, text: str, model: str) -> float:
        if len(text) > _READ_WHOLE:
            return self.count(_sample(text), model) * len(text) / _READ_WHOLE
        word_table, gap_table = _token_tables(self._profile_of(model).tokenizer)
        words, gaps = cut(text)
        return word_table.total(words) + gap_table.total(gaps)

    def count_by_length(self, text: str, model: str) -> float:
        size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
        return size / _BYTES_PER_TOKEN[self._profile_of(model).tokenizer]


def _sample(text: str) -> str:
    """Slices spread evenly over the text."""
    width = _READ_WHOLE // _SLICES
    starts = ((len(text) - width) * (2 * i + 1) // (2 * _SLICES) for i in range(_SLICES))
    return "".join(text[start : start + width] for start in starts)


def cut(text: str) -> tuple[list[bytes], list[bytes]]:
    """The words and the gaps. Up to three digits make one token, and are left as one digit."""
    if not text.isascii():
        for mark, plain in _TYPOGRAPHY:
            text = text.replace(mark, plain)
    data = _CONTRACTION.sub(b" ", text.encode("utf-8", "replace"))
    gaps = data.translate(_ONLY_GAPS).replace(b"000", b"1").replace(b"00", b"0")
    # Lone spaces are free, and most of the gaps.
    return data.translate(_ONLY_WORDS).split(), gaps.replace(b" s ", b" ").split()


class Alphabet:
    """Sorts bytes into sixteen classes, so that a pair of neighbours fits in one byte."""

    def __init__(self, *groups: bytes) -> None:
        self._classes = bytes(
            next((number for number, group in enumerate(groups) if byte in group), 15)
            for byte in range(256)
        )

    def pairs(self, data: bytes) -> bytes:
        """For each byte, its class and the class before it. Class 0 stands at both ends."""
        classes = int.from_bytes(data.translate(self._classes))
        return (classes << 8 | classes << 4).to_bytes(len(data) + 1)


WORD_ALPHABET = Alphabet(
    *(b" ", b"a", b"e", b"i", b"o", b"uy", b"n", b"rl", b"s", b"t", b"cdp", b"bfgm", b"hkvw"),
    *(b"jqxz", ascii_uppercase.encode()),
)
GAP_ALPHABET = Alphabet(
    *(b" ", b"s", b"n", b"tr", b"01", b'"', b"'`", b",;", b":", b".", b"([{", b")]}", b"-=_*#"),
    *(b"/<>", b"\\"),
)


def pages(text: str) -> bytes:
    """For each UTF-16 code unit, its block of 256, which tells one script from another."""
    return text.encode("utf-16-be")[::2]


class TokenTable:
    """What words, or gaps, cost under one tokenizer.

    The `known` costs are in the weights' `unit`. A character with a price of its own pays that
    beside its page's.
    """

    def __init__(
        self, alphabet: Alphabet, known: Mapping[bytes, int], weights: Mapping[str, Any]
    ) -> None:
        self._alphabet = alphabet
        self._known = known
        self._pairs = bytes.fromhex(weights["pairs"])
        self._pages = bytes.fromhex(weights["pages"])
        self._runs: Mapping[str, int] = weights["runs"]
        self._unit: int = weights.get("unit", 1)
        self._characters = {
            character: int(price)
            for price, characters in weights.get("characters", {}).items()
            for character in characters
        }

    def total(self, pieces: Sequence[bytes]) -> float:
        tokens = sum(map(self._known.get, pieces, repeat(0))) / self._unit
        unknown = b" ".join(filterfalse(self._known.__contains__, pieces))
        if not unknown:
            return tokens
        rest, run_tokens = without_runs(unknown.decode(), self._runs)
        pairs = self._alphabet.pairs(rest.encode())
        priced = (sum(pairs.translate(self._pairs)) - PAIR_ZERO * len(pairs)) / PAIR_UNIT
        if not rest.isascii():
            priced += sum(pages(rest).translate(self._pages)) / PAGE_UNIT
            if self._characters:
                priced += sum(map(self._characters.get, rest, repeat(0))) / PAGE_UNIT
        return tokens + run_tokens + max(priced, 1)


def without_runs(text: str, rates: Mapping[str, int]) -> tuple[str, float]:
    """The text with long runs of one character cut to two, and the tokens of what was cut."""
    cut_out = 0

    def shorten(run: re.Match[str]) -> str:
        nonlocal cut_out
        if run[1] not in rates:
            return run[0]
        cut_out += rates[run[1]] * (len(run[0]) - 2)
        return run[1] * 2

    return _RUN.sub(shorten, text), cut_out / RUN_UNIT


@cache
def _token_tables(tokenizer: Tokenizer) -> tuple[TokenTable, TokenTable]:
    is_claude = tokenizer in CLAUDE_TOKENIZERS
    name, column = ("text", CLAUDE_TOKENIZERS.index(tokenizer)) if is_claude else (tokenizer, 0)

    def read(kind: str, alphabet: Alphabet) -> TokenTable:
        table = data_file(name)[kind]
        known: dict[bytes, int] = {}
        for costs, lines in table["known"].items():
            known |= dict.fromkeys(" ".join(lines).encode().split(), int(costs.split()[column]))
        return TokenTable(alphabet, known, table[tokenizer])

    return read("words", WORD_ALPHABET), read("gaps", GAP_ALPHABET)

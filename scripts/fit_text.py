"""Fit the estimate's word and gap prices to ctok's counts, and write counting/data/text.json.

    python scripts/fit_text.py ../shared/data

Needs Python 3.12, ctok, NumPy and SciPy, and gettext catalogues for text in other languages.
"""

import re
import statistics
from functools import cache, partial

import corpus
import ctok
import text_prices

from pytest_context.counting.counters.ctok import CtokCounter
from pytest_context.counting.models import CLAUDE_TOKENIZERS

CREDIT = (
    "Written by scripts/fit_text.py. Costs were measured with ctok 1.3.0, and most words are "
    "those of its vocabulary (MIT licence, Copyright (c) 2026 Sander Land)."
)
COUNTER = CtokCounter()


@cache
def tokens(text, tokenizer):
    return COUNTER.count(text, f"claude-{tokenizer}")


def known_words(samples):
    """Every word that is one token in either tokenizer, and the corpus's other common ones."""
    words = set()
    for tokenizer in CLAUDE_TOKENIZERS:
        for piece in ctok.pieces(tokenizer):
            if whole := re.fullmatch(r"(⟨shift⟩|⟨caps⟩)?⟨bow⟩([^⟨]+)⟨eow⟩", piece):
                recase = {"⟨shift⟩": str.capitalize, "⟨caps⟩": str.upper, None: str}[whole[1]]
                words.add(recase(whole[2]))
    return {
        word.encode(): tuple(tokens(word, tokenizer) for tokenizer in CLAUDE_TOKENIZERS)
        for word in words | text_prices.common_words(samples)
        if word.isalpha()
    }


def known_gaps(samples):
    """The common gaps, each at the median of what it adds between real neighbours."""

    def cost(found, tokenizer):
        return statistics.median_high(
            tokens(a + gap + b, tokenizer) - tokens(a, tokenizer) - tokens(b, tokenizer)
            for a, gap, b in found[:: max(1, len(found) // 7)]
        )

    # A single space is part of the word after it.
    return {b"s": (0, 0)} | {
        gap: tuple(cost(found, tokenizer) for tokenizer in CLAUDE_TOKENIZERS)
        for gap, found in text_prices.common_gaps(samples).items()
    }


def main():
    samples = corpus.collect(*corpus.folders(__doc__))
    known = {"words": known_words(samples), "gaps": known_gaps(samples)}
    document = {kind: {"known": text_prices.by_cost(pieces)} for kind, pieces in known.items()}
    for column, tokenizer in enumerate(CLAUDE_TOKENIZERS):
        costs = {kind: {p: each[column] for p, each in known[kind].items()} for kind in known}
        weights, _ = text_prices.fit(samples, costs, partial(tokens, tokenizer=tokenizer))
        for kind in known:
            document[kind][tokenizer] = weights[kind]
    text_prices.write("text", {"credit": CREDIT, **document}, samples, known)


if __name__ == "__main__":
    main()

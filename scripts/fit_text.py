"""Fit the estimate's word and gap prices to ctok's counts, and write counting/data/text.json.

    python scripts/fit_text.py ../shared/data

Needs Python 3.12, ctok, NumPy and SciPy, and gettext catalogues for text in other languages.
"""

import argparse
import json
import re
import statistics
import string
import textwrap
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import corpus
import ctok
import numpy as np
from scipy.optimize import lsq_linear

from pytest_context.counting.counters import estimate
from pytest_context.counting.counters.ctok import CtokCounter
from pytest_context.counting.models import TOKENIZERS

OUTPUT = Path(estimate.__file__).parent / "data" / "text.json"
CREDIT = (
    "Written by scripts/fit_text.py. Costs were measured with ctok 1.3.0, and most words are "
    "those of its vocabulary (MIT licence, Copyright (c) 2026 Sander Land)."
)
ALPHABETS = {"words": estimate.WORD_ALPHABET, "gaps": estimate.GAP_ALPHABET}
GAP_IN_CONTEXT = re.compile(r"([A-Za-z]+)([\x00-@\[-`{-\x7f]+)(?=([A-Za-z]+))")
COUNTER = CtokCounter()


@cache
def tokens(text, tokenizer):
    return COUNTER.count(text, f"claude-{tokenizer}")


def known_words(samples):
    """Every word that is one token in either tokenizer, and the corpus's other common ones."""
    words = set()
    for tokenizer in TOKENIZERS:
        for piece in ctok.pieces(tokenizer):
            if whole := re.fullmatch(r"(⟨shift⟩|⟨caps⟩)?⟨bow⟩([^⟨]+)⟨eow⟩", piece):
                recase = {"⟨shift⟩": str.capitalize, "⟨caps⟩": str.upper, None: str}[whole[1]]
                words.add(recase(whole[2]))
    kinds = defaultdict(set)
    for kind, texts in samples.items():
        if kind not in corpus.SYNTHETIC and kind != "any script":
            for word in estimate.cut(" ".join(texts))[0]:
                kinds[word.decode()].add(kind)
    # A word of one source alone could be somebody's name.
    words |= {word for word, found in kinds.items() if len(found) >= 3 and word.isascii()}
    words |= {a + b for a in string.ascii_letters for b in ["", *string.ascii_lowercase]}
    return {
        word.encode(): tuple(tokens(word, tokenizer) for tokenizer in TOKENIZERS)
        for word in words
        if word.isalpha()
    }


def known_gaps(samples):
    """The common gaps, each at the median of what it adds between real neighbours."""
    contexts = defaultdict(list)
    for texts in samples.values():
        for text in texts:
            for before, gap, after in GAP_IN_CONTEXT.findall(text):
                for key in estimate.cut(before + gap + after)[1]:
                    contexts[key].append((before, gap, after))

    def cost(found, tokenizer):
        return statistics.median_high(
            tokens(a + gap + b, tokenizer) - tokens(a, tokenizer) - tokens(b, tokenizer)
            for a, gap, b in found[:: max(1, len(found) // 7)]
        )

    # A single space is part of the word after it.
    return {b"s": (0, 0)} | {
        gap: tuple(cost(found, tokenizer) for tokenizer in TOKENIZERS)
        for gap, found in contexts.items()
        if len(found) >= 3 and len(gap) <= 40
    }


def run_rates(tokenizer):
    """Thousandths of a token for each character of a long run, by kind and character."""

    def rate(character):
        extra = tokens(f"a {character * 1024} a", tokenizer) - 3
        return round(extra * estimate.RUN_UNIT / 1024)

    words = [*string.ascii_letters, *map(chr, range(0xA0, 0x100)), *"─━═█░▒▓■…•"]
    gaps = string.punctuation + " \n\t\r\0"
    return {
        "words": {character: rate(character) for character in words},
        "gaps": {estimate.cut(character)[1][0].decode(): rate(character) for character in gaps},
    }


def features(text, known, rates, column):
    """The tokens that need no fitting, and the counts of word pairs, gap pairs and pages."""
    settled, counts = 0, np.zeros((3, 256))
    for row, (kind, pieces) in enumerate(zip(ALPHABETS, estimate.cut(text), strict=True)):
        settled += sum(known[kind][piece][column] for piece in pieces if piece in known[kind])
        unknown = b" ".join(piece for piece in pieces if piece not in known[kind]).decode()
        if unknown:
            rest, run_tokens = estimate.without_runs(unknown, rates[kind])
            settled += run_tokens
            for pair, number in Counter(ALPHABETS[kind].pairs(rest.encode())).items():
                counts[row, pair] += number
            for page, number in Counter(estimate.pages(rest)).items():
                counts[2, page] += number
    return settled, counts.ravel()


def fit(samples, known, tokenizer):
    """Least squares on relative error, drawn gently towards a plain price a character."""
    rates = run_rates(tokenizer)
    texts = [text for found in samples.values() for text in found]
    rows = [features(text, known, rates, TOKENIZERS.index(tokenizer)) for text in texts]
    truth = np.array([tokens(text, tokenizer) for text in texts], float)
    weight = 1 / np.sqrt(truth + 20)
    matrix = np.array([counts for _, counts in rows]) * weight[:, None]
    target = (truth - [settled for settled, _ in rows]) * weight

    unit = np.repeat([estimate.PAIR_UNIT, estimate.PAIR_UNIT, estimate.PAGE_UNIT], 256)
    zero = np.repeat([estimate.PAIR_ZERO, estimate.PAIR_ZERO, 0], 256)
    prior = np.repeat([0.35, 0.5, 2.0], 256)
    low, high = np.repeat([-0.5, -0.5, 0.0], 256), (255 - zero) / unit
    # Pages alone price what is not ASCII: bytes within such a character, and page 0, are free.
    for index in (255, 512):
        low[index], high[index] = 0, 1e-9
    pull = np.repeat([0.5, 0.5, 0.05], 256)
    gram = matrix.T @ matrix + np.diag(pull**2)
    root = np.linalg.cholesky(gram)
    aim = np.linalg.solve(root, matrix.T @ target + pull**2 * prior)
    solved = lsq_linear(root.T, aim, bounds=(low, high)).x
    table = np.rint(solved * unit + zero).astype(np.uint8).reshape(3, 256)
    return {
        "words": {"pairs": hexed(table[0]), "pages": hexed(table[2]), "runs": rates["words"]},
        "gaps": {"pairs": hexed(table[1]), "pages": "", "runs": rates["gaps"]},
    }


def hexed(weights):
    return weights.tobytes().hex()


def by_cost(known):
    groups = defaultdict(list)
    for piece, costs in sorted(known.items()):
        groups[" ".join(map(str, costs))].append(piece.decode())
    wrapper = textwrap.TextWrapper(2000, break_long_words=False, break_on_hyphens=False)
    return {costs: wrapper.wrap(" ".join(pieces)) for costs, pieces in groups.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"))
    arguments = parser.parse_args()
    samples = corpus.collect(arguments.data, arguments.locales)
    known = {"words": known_words(samples), "gaps": known_gaps(samples)}
    document = {kind: {"known": by_cost(pieces)} for kind, pieces in known.items()}
    for tokenizer in TOKENIZERS:
        for kind, weights in fit(samples, known, tokenizer).items():
            document[kind][tokenizer] = weights
    text = json.dumps({"credit": CREDIT, **document}, indent=1, sort_keys=True, ensure_ascii=False)
    OUTPUT.write_text(text + "\n", "utf-8")
    print(f"{sum(map(len, samples.values())):,} samples of {len(samples)} kinds of text")
    print(f"{len(known['words']):,} words and {len(known['gaps']):,} gaps in {OUTPUT.name}")


if __name__ == "__main__":
    main()

"""What the fits of every tokenizer share. `tokens` is always a function that counts a text."""

import json
import re
import string
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import corpus
import numpy as np
from scipy.optimize import lsq_linear

from pytest_context.counting import models
from pytest_context.counting.counters import estimate

ALPHABETS = {"words": estimate.WORD_ALPHABET, "gaps": estimate.GAP_ALPHABET}
GAP_IN_CONTEXT = re.compile(r"([A-Za-z]+)([\x00-@\[-`{-\x7f]+)(?=([A-Za-z]+))")


def common_words(samples):
    """The ASCII words of several kinds of text, and all those of one or two letters."""
    kinds = defaultdict(set)
    for kind, texts in samples.items():
        if kind not in corpus.SYNTHETIC and kind != "any script":
            for word in estimate.cut(" ".join(texts))[0]:
                kinds[word.decode()].add(kind)
    # A word of one source alone could be somebody's name.
    words = {word for word, found in kinds.items() if len(found) >= 3 and word.isascii()}
    return words | {a + b for a in string.ascii_letters for b in ["", *string.ascii_lowercase]}


def common_gaps(samples):
    """Each with the places where it stands: the word before, its own text, and the word after."""
    contexts = defaultdict(list)
    for texts in samples.values():
        for text in texts:
            for before, gap, after in GAP_IN_CONTEXT.findall(text):
                for key in estimate.cut(before + gap + after)[1]:
                    contexts[key].append((before, gap, after))
    return {gap: found for gap, found in contexts.items() if len(found) >= 3 and len(gap) <= 40}


def run_rates(tokens):
    """Thousandths of a token for each character of a long run, by kind and character."""

    def rate(character):
        extra = tokens(f"a {character * 1024} a") - 3
        return round(extra * estimate.RUN_UNIT / 1024)

    words = [*string.ascii_letters, *map(chr, range(0xA0, 0x100)), *"─━═█░▒▓■…•"]
    gaps = string.punctuation + " \n\t\r\0"
    return {
        "words": {character: rate(character) for character in words},
        "gaps": {estimate.cut(character)[1][0].decode(): rate(character) for character in gaps},
    }


def features(text, known, rates, groups):
    """The tokens that need no fitting, and counts of word pairs, gap pairs, pages and groups."""
    settled, counts = 0, Counter()
    for row, (kind, pieces) in enumerate(zip(ALPHABETS, estimate.cut(text), strict=True)):
        settled += sum(known[kind][piece] for piece in pieces if piece in known[kind])
        unknown = b" ".join(piece for piece in pieces if piece not in known[kind]).decode()
        if unknown:
            rest, run_tokens = estimate.without_runs(unknown, rates[kind])
            settled += run_tokens
            counts.update(256 * row + pair for pair in ALPHABETS[kind].pairs(rest.encode()))
            counts.update(512 + page for page in estimate.pages(rest))
            counts.update(768 + groups[character] for character in rest if character in groups)
    return settled, counts


def fit(samples, known, tokens, groups=None, group_priors=()):
    """Least squares on relative error, drawn gently towards a plain price a character.

    `groups` numbers the characters that share a price of their own, and `group_priors` has a first
    guess for each number. Returns the weights of words and of gaps, and the prices of the groups.
    """
    rates, size = run_rates(tokens), 768 + len(group_priors)
    gram, moment = np.zeros((size, size)), np.zeros(size)
    for text in (text for found in samples.values() for text in found):
        settled, counts = features(text, known, rates, groups or {})
        used, numbers = list(counts), np.array(list(counts.values()), float)
        weight = 1 / (tokens(text) + 20)
        gram[np.ix_(used, used)] += np.outer(numbers, numbers) * weight
        moment[used] += numbers * (tokens(text) - settled) * weight

    def by_feature(word_pairs, gap_pairs, pages, groups):
        return np.repeat([word_pairs, gap_pairs, pages, groups], [256, 256, 256, size - 768])

    unit = by_feature(*[estimate.PAIR_UNIT] * 2, *[estimate.PAGE_UNIT] * 2)
    zero = by_feature(estimate.PAIR_ZERO, estimate.PAIR_ZERO, 0, 0)
    prior, pull = by_feature(0.35, 0.5, 2.0, 0), by_feature(0.5, 0.5, 0.05, 0.5) ** 2
    prior[768:] = group_priors
    low, high = by_feature(-0.5, -0.5, 0.0, -3.0), (255 - zero) / unit
    # Pairs do not price what is not ASCII: bytes within such a character, and page 0, are free.
    for index in (255, 512):
        low[index], high[index] = 0, 1e-9
    root = np.linalg.cholesky(gram + np.diag(pull))
    aim = np.linalg.solve(root, moment + pull * prior)
    solved = np.rint(lsq_linear(root.T, aim, bounds=(low, high)).x * unit + zero)
    words, gaps, pages = (
        row.tobytes().hex() for row in solved[:768].astype(np.uint8).reshape(3, 256)
    )
    weights = {
        "words": {"pairs": words, "pages": pages, "runs": rates["words"]},
        "gaps": {"pairs": gaps, "pages": "", "runs": rates["gaps"]},
    }
    return weights, solved[768:].astype(int).tolist()


def by_cost(known):
    """`known` gives each piece a tuple of costs, one for each tokenizer of the file."""
    groups = defaultdict(list)
    for piece, costs in sorted(known.items()):
        groups[" ".join(map(str, costs))].append(piece.decode())
    wrapper = textwrap.TextWrapper(2000, break_long_words=False, break_on_hyphens=False)
    return {costs: wrapper.wrap(" ".join(pieces)) for costs, pieces in groups.items()}


def write(name, document, samples, known):
    path = Path(models.__file__).parent / "data" / f"{name}.json"
    text = json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False)
    path.write_text(text + "\n", "utf-8")
    print(f"{sum(map(len, samples.values())):,} samples of {len(samples)} kinds of text")
    print(f"{len(known['words']):,} words and {len(known['gaps']):,} gaps in {path.name}")

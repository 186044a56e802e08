"""Fit the estimate's prices to OpenAI's `o200k_base`, and write counting/data/o200k.json.

    python scripts/fit_o200k.py ../shared/data

Needs the `fit` dependency group, and gettext catalogues for text in other languages.
"""

import statistics
from collections import Counter, defaultdict

import corpus
import o200k
import text_prices

from pytest_context.counting.counters import estimate

CREDIT = (
    "Written by scripts/fit_o200k.py. Costs were measured with tiktoken, and most words are those "
    "of its o200k_base vocabulary (MIT licence, Copyright (c) 2022 OpenAI, Shantanu Jain)."
)
# These hold real calls to OpenAI's models, on which the estimate is judged.
EXCLUDED_TRANSCRIPTS = ("langchain", "otel")
# More words make the table larger and slower to load, and gain little.
WORDS = 60_000
LEAST_PRICE = estimate.PAGE_UNIT // 10
HAN, HANGUL = range(0x4E00, 0xA000), range(0xAC00, 0xD800)
# A gap costs a token before some words and none before others, so its price is in eighths.
UNITS = {"words": 1, "gaps": 8}


def known_words(samples):
    """The commonest words that are one token, and the corpus's other common ones."""
    spaced = (token[1:] for token in o200k.vocabulary() if token.startswith(" "))
    words = [word for word in spaced if estimate.cut(word) == ([word.encode()], [])][:WORDS]
    return {
        word.encode(): o200k.count(f" {word}")
        for word in {*words, *text_prices.common_words(samples)}
    }


def known_gaps(samples):
    """The common gaps, each at the mean of what it adds between real neighbours."""

    def cost(found):
        return statistics.fmean(
            o200k.count(f" {a}{gap}{b}") - o200k.count(f" {a} {b}")
            for a, gap, b in found[:: max(1, len(found) // 500)]
        )

    gaps = text_prices.common_gaps(samples)
    return {b"s": 0} | {gap: round(cost(gaps[gap]) * UNITS["gaps"]) for gap in gaps}


def character_groups():
    """Numbers the characters beyond ASCII that are tokens, and guesses a price for each number.

    A script may share its page with one that costs five times as much, as Thai does with Lao. So
    characters are grouped by their block, and by how many tokens hold them.
    """
    tokens = o200k.vocabulary()
    uses = Counter(character for token in tokens for character in set(token))
    singles = (token for token in tokens if len(token) == 1 and not token.isascii())
    keys = {each: (block_of(each), uses[each].bit_length()) for each in singles}
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
    # The more tokens hold a character, the less of a token it is. Its page is paid for apart.
    priors = [1.1 - 0.08 * bits - page_guess(block) for block, bits in numbers]
    return {character: numbers[key] for character, key in keys.items()}, priors


def block_of(character):
    """Where its half of a page starts. Han characters are one block, and so is Hangul."""
    code = ord(character)
    return next((block.start for block in (HAN, HANGUL) if code in block), code & ~0x7F)


def page_guess(block):
    """Accented Latin is cheap, and a character beyond 0xFFFF pays for two pages."""
    return 0.5 if block == 0x80 else 4 if block > 0xFFFF else 2


def by_price(fitted, page_prices):
    """No character is left free, or a text of it could grow unseen."""
    # These share the free page of ASCII, and cost a token for each of their two bytes.
    unseen = dict.fromkeys(map(chr, range(0x80, 0x100)), 2 * estimate.PAGE_UNIT)
    characters = defaultdict(str)
    for character, price in sorted((unseen | fitted).items()):
        paid = sum(estimate.pages(character).translate(page_prices))
        characters[max(price, LEAST_PRICE - paid)] += character
    return characters


def main():
    data, locales = corpus.folders(__doc__)
    samples = corpus.collect(data, locales, EXCLUDED_TRANSCRIPTS)
    known = {"words": known_words(samples), "gaps": known_gaps(samples)}
    samples = corpus.every_language(locales) | samples
    costs = {kind: {p: n / UNITS[kind] for p, n in known[kind].items()} for kind in known}
    groups, priors = character_groups()
    weights, prices = text_prices.fit(samples, costs, o200k.count, groups, priors)
    fitted = {character: prices[number] for character, number in groups.items()}
    weights["words"]["characters"] = by_price(fitted, bytes.fromhex(weights["words"]["pages"]))
    document = {
        kind: {
            "known": text_prices.by_cost({piece: (cost,) for piece, cost in known[kind].items()}),
            "o200k": weights[kind] | {"unit": UNITS[kind]},
        }
        for kind in known
    }
    text_prices.write("o200k", {"credit": CREDIT, **document}, samples, known)


if __name__ == "__main__":
    main()

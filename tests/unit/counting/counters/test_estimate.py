import base64
import json
import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.counting.counters import estimate
from pytest_context.counting.counters.estimate import Estimator

MODELS = ("claude-sonnet-4-5", "claude-opus-4-7")
count = Estimator().count
rng = random.Random(7)

TEXTS = {
    "one letter": "a" * 5000,
    "another letter": "x" * 200_000,
    "an accented letter": "é" * 2000,
    "spaces": (" " * 79 + "\n") * 50,
    "a rule": "-" * 3000,
    "english": "I don't think it's the route that we're after, so the crew will wait for funding.",
    "german": "Die Besatzung wartete wochenlang auf günstigen Wind, während die Vorräte "
    "allmählich verdarben und die Unzufriedenheit unter den Offizieren immer größer wurde.",
    "italian": "L'equipaggio attese per settimane un vento favorevole, mentre le provviste si "
    "guastavano lentamente e il malcontento degli ufficiali continuava a crescere.",
    "spanish": "La tripulación esperó durante semanas un viento favorable, mientras los víveres "
    "se echaban a perder y el descontento de los oficiales no dejaba de crecer.",
    "uuids": "\n".join(str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(100)),
    "base64": base64.b64encode(rng.randbytes(3000)).decode(),
    "emoji": "Shipped 🚀🎉 all green ✅ thanks 🙏🏽 👨‍👩‍👧 🇪🇸 🔥🐛 " * 20,
    "code": "def mean_rise(calls):\n    steps = [b.size - a.size for a, b in pairwise(calls)]\n"
    "    return sum(s for s in steps if s >= 0) / max(1, len(steps))\n",
    "mixed whitespace": "".join(rng.choices([" ", "  ", "\t", "\n", " \n"], k=2000)),
    "json": json.dumps([{"id": n, "userName": f"u{n}", "tags": [None, 1.5]} for n in range(99)]),
}
# By ctok 1.3.0, for each of MODELS.
COUNTED = {
    "one letter": [1668, 5000],
    "another letter": [25002, 200000],
    "an accented letter": [1001, 1001],
    "spaces": [299, 299],
    "a rule": [48, 501],
    "english": [21, 24],
    "german": [51, 67],
    "italian": [45, 58],
    "spanish": [41, 55],
    "uuids": [2521, 2707],
    "base64": [3478, 3814],
    "emoji": [1000, 1080],
    "code": [55, 66],
    "mixed whitespace": [1656, 1656],
    "json": [2476, 2872],
}
# By tiktoken's o200k_base, in the order of TEXTS.
O200K = [625, 25000, 2000, 100, 47, 18, 38, 37, 35, 2374, 2729, 601, 49, 739, 2477]


@pytest.mark.parametrize(("kind", "counted"), [*zip(TEXTS, O200K, strict=True)])
def test_no_kind_of_text_is_a_blind_spot_for_openais_models(kind, counted):
    assert count(TEXTS[kind], "gpt-5") == pytest.approx(counted, rel=0.2)


@pytest.mark.parametrize("kind", TEXTS)
def test_no_kind_of_text_is_a_blind_spot(kind):
    assert [count(TEXTS[kind], model) for model in MODELS] == pytest.approx(COUNTED[kind], rel=0.15)


def test_the_estimate_is_the_same_on_every_python():
    # Unicode 15 and 16 gave meanings to some of these, which Python 3.11 does not know.
    text = "".join(map(chr, range(0, 0x32400, 7)))
    assert [round(count(text, model), 3) for model in MODELS] == [70844.074, 70421.702]


def test_no_character_is_free_for_openais_models():
    pairs = (chr(code) + chr(code + 1) for code in range(0x80, 0x3100))
    assert [pair for pair in pairs if count(pair * 50, "gpt-5") < 5] == []


def test_a_very_long_text_is_sampled_without_bias(monkeypatch):
    kinds = [text[:400] for text in TEXTS.values()]
    text = "\n".join(random.Random(1).choices(kinds, k=2000))
    sampled = count(text, MODELS[0])
    monkeypatch.setattr(estimate, "_READ_WHOLE", len(text))
    assert sampled == pytest.approx(count(text, MODELS[0]), rel=0.08)


@given(st.text(st.characters(exclude_categories=())), st.sampled_from([*MODELS, "gpt-5"]))
def test_any_text_has_a_size_in_proportion(text, model):
    assert bool(text.strip()) <= count(text, model) <= 6 * len(text)

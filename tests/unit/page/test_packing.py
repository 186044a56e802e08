"""What the page keeps of a run that does not fit, and how it stores text."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.report.page import packing
from pytest_context.report.page.packing import Entry, pack, pieces_of
from tests.unit.report import samples


def prose(seed, sentences):
    choose = random.Random(seed).randrange
    return " ".join(
        f"On day {choose(10**6)} the ship sailed {choose(99)} leagues." for _ in range(sentences)
    )


def trace(*keys, changed=()):
    change = {"change": {"diff": "", "added": []}}
    return {"blocks": [{"text": key, **(change if key in changed else {})} for key in keys]}


def entry(texts=(), *, failed=False, changed=(), row="row", article="article"):
    data = {"texts": dict(texts), "trace": trace(*texts, changed=changed), "trials": []}
    return Entry(row, article, failed, [], data)


def unpack(entries):
    packed = pack(entries, "frame")
    data = json.loads(packed.data)
    texts = {
        key: ("".join(data["pieces"][place] for place in places), bool(is_whole))
        for key, (is_whole, *places) in data["texts"].items()
    }
    return packed, data, texts


def size_of(packed):
    return len("\n".join([*packed.rows, *packed.articles, packed.data]).encode())


@pytest.fixture
def small_page(monkeypatch):
    monkeypatch.setattr(packing, "LIMIT", 200_000)


@given(st.text(alphabet="ab. \n\\n\r\N{IDEOGRAPHIC FULL STOP}"), st.integers(1, 300))
def test_pieces_join_up_to_the_text(unit, times):
    pieces = list(pieces_of(unit * times))
    assert "".join(pieces) == unit * times
    assert all(pieces)


@pytest.mark.parametrize("unit", ["x", "\n", "\\n"])
def test_no_piece_is_much_longer_than_two_thousand_characters(unit):
    assert max(map(len, pieces_of(unit * 50_000))) < 3_000


def test_a_text_that_many_tests_read_is_stored_once():
    manual = prose(1, 2_000)
    packed, data, texts = unpack([entry({"manual": manual}) for _ in range(200)])
    assert texts == {"manual": (manual, True)}
    assert len(data["traces"]) == 1
    assert size_of(packed) < 1.2 * len(manual)


@pytest.mark.parametrize("join", ["\n".join, json.dumps])
def test_documents_that_prompts_hold_in_different_orders_are_stored_about_once(join):
    documents = [prose(seed, 200) for seed in range(10)]
    prompts = {str(n): join(random.Random(n).sample(documents, 10)) for n in range(20)}
    packed, _, texts = unpack([entry(prompts)])
    assert {key: text for key, (text, _) in texts.items()} == prompts
    assert size_of(packed) < 0.2 * sum(map(len, prompts.values()))


def test_the_changed_block_is_whole_before_any_other_text_is_kept(small_page):
    texts = {"large": prose(1, 9_000), "cause": prose(2, 3_000)}
    _, _, kept = unpack([entry(texts, failed=True, changed=["cause"])])
    assert kept["cause"] == (texts["cause"], True)
    start, is_whole = kept["large"]
    assert not is_whole
    assert len(start) > 30_000
    assert texts["large"].startswith(start)


def test_failures_are_whole_and_the_other_tests_share_what_is_left(small_page):
    failed = entry({"failed": prose(0, 2_000)}, failed=True)
    passed = [entry({f"passed{n}": prose(n, 2_000)}) for n in range(1, 21)]
    _, _, kept = unpack([failed, *passed])
    assert kept.pop("failed")[1]
    assert min(len(text) for text, _ in kept.values()) >= 2_000
    assert len(kept) == 20


def test_a_failed_trial_of_a_test_that_passed_comes_before_the_other_trials(small_page):
    def trial(key, failure):
        known = {"failure": failure, "score": 0 if failure else 1, "peak": 1}
        return known | {"reason": "", "output": "", "trace": trace(key)}

    curve = samples.curve(points=[samples.point(0, 1.0), samples.point(9, 0.0)])
    texts = {"good": prose(1, 3_500), "bad": prose(2, 3_500)}
    trials = [[[trial("good", None)], [trial("bad", "ignored")]]]
    _, _, kept = unpack(
        [Entry("", "", False, [curve], {"texts": texts, "trace": None, "trials": trials})]
    )
    assert (kept["bad"][1], kept["good"][1]) == (True, False)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: entry({str(n): "語<" * 2_000 + str(n)}),
        lambda n: entry({f"{n}-{k}": f"{n} {k}" for k in range(30)}),
        lambda n: entry(row="語" * 300),
        lambda n: entry(article="語" * 3_000),
    ],
)
def test_the_page_stays_under_its_limit_whatever_is_large(small_page, make):
    packed, data, _ = unpack(map(make, range(600)))
    assert 0.15 * packing.LIMIT < size_of(packed) <= packing.LIMIT
    assert len(data["tests"]) == len(packed.articles) <= len(packed.rows)


def test_a_trace_that_has_no_room_is_told_from_none(small_page):
    large = entry({str(n): "" for n in range(20_000)})
    _, data, _ = unpack([large, Entry("row", "article", False, [], None)])
    assert [test["trace"] for test in data["tests"]] == [-1, None]


def test_no_text_can_end_the_script_element():
    packed, _, texts = unpack([entry({"key": "</script><!--"})])
    assert "<" not in packed.data
    assert texts["key"] == ("</script><!--", True)

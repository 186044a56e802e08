"""The effective lengths that RULER and NoLiMa publish, recomputed from their scores."""

import json

import pytest

from pytest_context import Curve


@pytest.fixture
def published(shared_data):
    rows = json.loads((shared_data / "published_curves.json").read_text(encoding="utf-8"))
    return lambda benchmark: [row for row in rows if row["benchmark"] == benchmark]


def curve_of(row, **base):
    scores = dict(zip(row["lengths"], row["scores"], strict=True))
    return Curve.from_scores({0: base["base"], **scores} if base else scores)


def as_published(elbow, lengths):
    if not elbow.last_good:
        return f"<{lengths[0] // 1000}K"
    return f"{'>' if elbow.last_good == 128_000 else ''}{elbow.last_good // 1000}K"


def misses(rows, locate):
    return [
        row["model"]
        for row in rows
        if as_published(locate(row), row["lengths"]) != row["recomputed_effective_length"]
    ]


def test_nolima_keeps_85_percent_of_its_base(published):
    rows = published("NoLiMa")
    assert len(rows) == 23
    assert misses(rows, lambda row: curve_of(row, base=row["base"]).locate_elbow(keep=0.85)) == []


def test_ruler_stays_above_its_floor(published):
    rows = published("RULER")
    assert len(rows) == 44
    # RULER asks for more than 0.856 of scores with three decimals, and a floor is inclusive.
    assert misses(rows, lambda row: curve_of(row).locate_elbow(floor=0.857)) == []
    assert misses(rows, lambda row: curve_of(row).locate_elbow(floor=0.856)) == ["Qwen3-32B (32B)"]

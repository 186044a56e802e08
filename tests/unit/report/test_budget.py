import re

import pytest

from pytest_context.report.sections.budget import render_budget
from tests.unit.report.samples import budget, content, diagnosis, turn, window


def words_of(data):
    return " ".join(" ".join(render_budget(data)).split())


def test_each_turn_is_split_four_ways():
    data = budget([window(turns=[turn(300, 600, system=300, tools=600)])])
    assert "1 300 600 300 600 1,800 SSStttttthhhRRRRRR" in words_of(data)


def test_a_long_window_keeps_its_first_last_and_peak_turns():
    turns = [turn(70_000 if number == 133 else number) for number in range(1, 201)]
    data = budget([window(turns=turns)])
    assert len(render_budget(data)) < 60
    for expected in ("1 300 600 1 0", "133 300 600 70,000", "200 300 600 200", "12 of 200 turns"):
        assert expected in words_of(data)


def test_many_windows_keep_the_main_and_the_largest():
    windows = [window(f"w{n}", [turn(90_000 if n == 37 else 10 + n)] * 200) for n in range(50)]
    windows[0]["parent"] = "w1"
    data = budget(windows)
    assert len(render_budget(data)) < 120
    for expected in ("Window w1 ", "Window w37 ", "Not shown: 40 smaller windows"):
        assert expected in words_of(data)


def test_every_figure_says_where_it_came_from():
    turns = [turn(), turn(), turn(source="projected"), turn(5_000, upper_bound=True)]
    words = words_of(budget([window(turns=turns, inferred=250)], source="projected"))
    assert "Totals are projected from a stale recording or reported by the provider." in words
    assert "The split into parts is estimated." in words
    assert "reported for turns 1-2, 4; projected for turn 3." in words
    assert "peaks at <=5,900" in words
    assert "<= marks an upper bound" in words
    assert "250 of the system tokens are inferred" in words
    assert "Largest part: tool results" in words


def test_a_long_excerpt_keeps_its_start():
    long = content(excerpt=f'"It starts {"and goes on " * 9}to the end"')
    data = budget(diagnosis=diagnosis(largest_results=[long]))
    assert re.search(r'read "It starts [a-z ]+\.\.\." 1,200', words_of(data))


def test_a_result_is_named_by_its_call_and_needs_no_excerpt():
    named = content(call='read(id="doc-76")')
    words = words_of(budget(diagnosis=diagnosis(largest_results=[named])))
    assert 'read(id="doc-76") "The fleet left..." 1,200' in words
    bare = diagnosis(largest_results=[content(excerpt="")], duplicates=[], repeated_calls=[])
    assert "excerpt" not in words_of(budget(diagnosis=bare))


def test_the_diagnosis_is_complete():
    words = words_of(budget())
    for expected in (
        "Largest part: tool results (89% of the peak context)",
        "Risk: distraction, poisoning",
        "To fix: compress them",
        "Compactions: agent at turn 4 (9,000 -> 2,000)",
        "Read from cache: 42%",
        "search 140 2",
        "hidden tool prompt takes 300",
        "Offered but never used: write_section (90 tokens).",
        'read "The fleet left..." 1,200',
        'read "The fleet left..." 2 1,200',
        'search {"query": "crew"} 3 12',
    ):
        assert expected in words


@pytest.mark.parametrize(
    ("dollars", "shown"),
    [
        ("unknown", "unknown"),
        (0.00002, "under $0.0001"),
        (0.0612, "$0.0612"),
        (1234.5, "$1,234.50"),
    ],
)
def test_a_cost_is_never_rounded_to_nothing(dollars, shown):
    assert f"Cost: {shown}" in words_of(budget(diagnosis=diagnosis(dollars=dollars)))


def test_without_prices_there_is_no_cost():
    assert "Cost" not in words_of(budget(diagnosis=diagnosis(dollars=None)))


def test_a_catalogue_shows_what_to_drop_first_and_what_that_saves():
    tools = [{"name": f"tool{n}", "tokens": 300 - 10 * n, "calls": 0} for n in range(30)]
    catalogue = budget(
        [window(turns=[turn(0, system=0, tools=4_950, source="estimated")])],
        source="estimated",
        diagnosis=diagnosis(tools=tools),
    )
    words = words_of(catalogue)
    assert "30 tools: 4,950 tokens on every call (estimated" in words
    assert "tool1 290 590 12% 4,360" in words
    assert "Not shown: 10 smaller tools, with 550 tokens." in words
    assert "Drop first: tool0, tool1, tool2, tool3, tool4, unless" in words
    assert "saves 1,400 tokens a call (28%)" in words
    assert "never used" not in words


def test_a_budget_without_calls_says_so():
    assert "No model call was seen." in words_of(budget(calls=0) | {"windows": []})

"""A test's row of figures."""

import pytest

from pytest_context.report.sections.overview import cells_of, figures_of, notes_of
from tests.unit.report.samples import case, check, curve, footprint, orchestration, spend


def measured(old_tokens=None, tokens=1_000, **fields):
    return spend(tokens, old_tokens, footprint=footprint(**fields))


def compared(outcome, *changes):
    listed = [dict(zip(("figure", "old", "new", "over"), each, strict=True)) for each in changes]
    return check(outcome, name="assert_no_regression", changes=listed)


def notes(*tests):
    return " ".join(f"{note.tag} {note.text}" for note in notes_of(tests))


def test_a_row_has_every_figure():
    test = case(spend=measured(800), checks=[compared("passed")])
    assert cells_of(test) == ["85,000", "42%", "900", "4,400", "90%", "$0.6000", "+25%"]
    assert figures_of(test)[:6] == (85_000, 0.425, 900, 4_400, 0.9, 0.6)


def test_what_is_unknown_is_never_zero():
    unknown = measured(model_window=None, cache_sources=[], dollars=None, growth_per_turn=None)
    assert cells_of(case(spend=unknown)) == ["85,000", "?", "900", "-", "?", "?", "-"]
    assert "unknown for sonnet" in notes(case(spend=unknown))
    assert cells_of(case()) == ["-"] * 7


@pytest.mark.parametrize(
    ("fields", "peak", "words"),
    [
        ({"sources": ["estimated", "reported"]}, "~85,000", "provider or estimated (~)"),
        ({"sources": ["projected"]}, "~85,000", "projected from a stale recording (~)"),
        ({"upper_bound": True}, "<=85,000", "upper bound"),
        ({"cache_sources": ["reported"]}, "85,000", "cache, as the provider reported it"),
        ({"windows": 3}, "85,000", "the one that had the peak"),
    ],
)
def test_a_figure_says_where_it_came_from(fields, peak, words):
    test = case(spend=measured(**fields))
    assert (cells_of(test)[0], words in notes(test)) == (peak, True)


def test_scripted_rows_are_named_where_the_mark_would_not_tell_them():
    scripted = case("f.py::test_a", origins=["scripted"], spend=measured(sources=["estimated"]))
    stale = case("f.py::test_b", spend=measured(sources=["projected"]))
    assert "scripted in the rows with ~" in notes(scripted, case(spend=measured()))
    assert "scripted in test_a." in notes(scripted, stale)


def test_shared_runs_add_up_and_the_largest_gives_the_peak():
    small = measured(peak=500, model="haiku", input_tokens=200_000, cache_read=0, dollars=0.1)
    figures = figures_of(case(spend=small, shared_spend={"research": measured(window="lead")}))
    assert (figures.peak, figures.window, figures.model) == (85_000, "lead", "sonnet")
    assert (figures.cache_share, figures.dollars) == (0.72, pytest.approx(0.7))


def test_observed_trials_count_once_and_a_loaded_run_has_a_row():
    swept = curve(footprint=footprint())
    assert figures_of(case(spend=measured(), curves=[swept])).dollars == 0.6
    assert figures_of(case(orchestrations=[orchestration(footprint=footprint())])).peak == 85_000


def test_a_fixed_cost_that_was_not_seen_is_not_given_as_measured():
    assert cells_of(case(spend=measured(fixed=None)))[2] == "?"
    assert cells_of(case(spend=measured(fixed_is_inferred=True)))[2] == "<=900"


@pytest.mark.parametrize(("share", "is_told"), [(0.9, True), (0.425, False)])
def test_a_nearly_full_worker_does_not_hide_behind_a_larger_context(share, is_told):
    test = case(spend=measured(fullest={"window": "reader", "model": "haiku", "share": share}))
    assert ("for reader on haiku in test_budget" in notes(test)) == is_told


@pytest.mark.parametrize(
    ("old_tokens", "checks", "shown"),
    [
        (None, [], "-"),
        (None, [compared("failed")], "-"),
        (None, [compared("passed")], "new"),
        (1_000, [compared("passed")], "0%"),
        (996, [compared("passed", ("system", 10, 14, False))], "+0.4%"),
        (2_000, [compared("passed")], "-50%"),
        (1_000, [compared("failed")], "changed"),
        (
            999,
            [compared("failed", ("peak", 900, 999, True), ("system", 200, 280, True))],
            "system +40%",
        ),
        (999, [compared("failed", ("history", 2, 9, False), ("tools", 0, 80, True))], "tools +80"),
        (1_000, [compared("failed", ("effective_input", 200, 820, True))], "eff.input +310%"),
        (500, [compared("passed", ("tool_results in `a`", 100, 600, True))], "results +500%"),
        (1_000, [compared("failed", ("score at 50 documents", 0.9, 0.4, True))], "score -0.50"),
        (1_000, [compared("passed", ("score at 50 documents", 0.9, 0.83, False))], "score -0.07"),
        (1_000, [compared("passed", ("score at 50 documents", 0.9, 0.9, False))], "0%"),
    ],
)
def test_the_change_is_the_figure_that_matters(old_tokens, checks, shown):
    assert cells_of(case(spend=measured(old_tokens), checks=checks))[-1] == shown

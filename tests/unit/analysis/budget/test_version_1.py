"""Which entry of a version 1 baseline a window is held to."""

from pytest_context.analysis.budget.version_1 import counterparts

SMALL, LARGE = {"system": 20, "history": 30}, {"system": 900, "history": 4_000}


def held_to(old, new):
    return {each.title: each.before for each in counterparts(old, new)}


def test_windows_that_are_now_titled_otherwise_are_paired_by_their_figures():
    grown = {"system": 300, "history": 30}
    new = {"agent (Give a title)": grown, "agent (You research)": LARGE}
    assert held_to({"agent": SMALL, "worker": LARGE}, new) == {
        "agent (Give a title)": SMALL,
        "agent (You research)": LARGE,
    }


def test_a_window_with_the_same_first_words_keeps_its_own_entry_however_it_has_grown():
    old = {"agent (Give a title)": SMALL, "worker": LARGE}
    new = {"agent (Give a title)": LARGE, "agent (You research)": SMALL}
    assert held_to(old, new)["agent (Give a title)"] == SMALL


def test_a_renamed_window_is_held_to_the_worst_that_have_gone():
    assert held_to({"router": SMALL, "writer": LARGE}, {"author": SMALL}) == {"author": LARGE}

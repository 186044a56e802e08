"""Each rule by which a reported total is split. Here a word is a token, and framing is free."""

from dataclasses import fields, replace

import pytest

from pytest_context.counting.models import Framing
from pytest_context.counting.pieces import Piece, share
from pytest_context.counting.request_counter import RequestCounter
from pytest_context.counting.running_totals import KnownSizes, RunningTotals
from pytest_context.counting.usage_split import UsageSplitter
from tests.support.exchanges import Calls, calls, results, user

NO_FRAMING = Framing(**{field.name: 0 for field in fields(Framing)})


def text(tokens):
    return "word " * tokens


TASK = user(text(200))
# A call is counted as its tool's name, its argument's name and the argument: 50.
LOOP = [TASK, calls(t1=text(48)), results(t1=text(450))]


@pytest.fixture
def split():
    counter = RequestCounter("m", lambda text, model: len(text.split()), framing=NO_FRAMING)
    known, trace = KnownSizes(), Calls()
    totals = (RunningTotals(counter, known, keeps_thinking=True) for _ in range(2))
    splitter = UsageSplitter(*totals, known, counts=False)

    def split(total, messages, system=800, *, partial=False):
        prompt = replace(trace.prompt(*messages, system=text(system)), partial=partial)
        parts = splitter.split(prompt, total)
        return parts.system, parts.history, parts.tool_results

    return split


def test_old_content_keeps_its_figures_and_new_content_shares_the_rest(split):
    assert split(1000, [TASK]) == (800, 200, 0)
    assert split(1550, LOOP) == (800, 255, 495)


def test_an_edited_system_prompt_starts_from_its_old_figure(split):
    assert split(1100, [TASK]) == (880, 220, 0)
    assert split(1700, LOOP, system=900) == (980, 270, 450)


def test_a_total_under_the_fixed_figures_sizes_them_afresh(split):
    split(1000, [TASK])
    assert split(500, [TASK]) == (300, 200, 0)


@pytest.mark.parametrize(("total", "expected"), [(1100, (800, 210, 90)), (1080, (800, 100, 180))])
def test_under_a_fifth_of_its_count_for_new_text_sizes_the_messages_afresh(split, total, expected):
    split(1000, [TASK])
    assert split(total, LOOP) == expected


def test_what_a_transcript_leaves_out_is_inferred(split):
    assert split(1000, [TASK], system=0, partial=True) == (800, 200, 0)


@pytest.mark.parametrize(("rise", "inferred"), [(690, 800), (691, 991)])
def test_new_messages_explain_a_rise_to_within_30_percent_and_40_tokens(split, rise, inferred):
    split(1000, [TASK], system=0, partial=True)
    assert split(1000 + rise, LOOP, system=0, partial=True)[0] == inferred


@pytest.mark.parametrize(("total", "inferred"), [(1300, 800), (500, 0)])
def test_what_is_inferred_stays_while_it_fits(split, total, inferred):
    split(1000, [TASK], system=0, partial=True)
    assert split(total, LOOP, system=0, partial=True)[0] == inferred


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        pytest.param(500, [200, 100, 100, 100], id="a rise goes to the guess"),
        pytest.param(350, [50, 100, 100, 100], id="first the guess"),
        pytest.param(285, [0, 85, 100, 100], id="then text, by its error"),
        pytest.param(185, [0, 85, 0, 100], id="then framing"),
        pytest.param(110, [0, 10, 0, 100], id="then text again"),
        pytest.param(60, [0, 0, 0, 60], id="last what was reported"),
    ],
)
def test_the_least_certain_sizes_are_adjusted_first(total, expected):
    kinds = "guessed", "text", "frame", "reported"
    assert share(total, [Piece("history", **{kind: 100}) for kind in kinds], 0.15) == expected


@pytest.mark.parametrize(("total", "expected"), [(225, [115, 110]), (400, [200, 200])])
def test_without_a_guess_a_rise_goes_to_text_then_framing_then_text(total, expected):
    assert share(total, [Piece("history", text=100), Piece("history", frame=100)], 0.15) == expected

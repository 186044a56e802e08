"""The output tokens of Claude Code's `stream-json`, which its result rows give."""

import pytest

from pytest_context import UsageError
from tests.unit.transcripts.support import assistant, read, save


def call(number, text="Done.", agent=None):
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = assistant(text, id=f"m{number}", model="claude-x", usage=usage)
    return {"type": "assistant", "message": message, "parent_tool_use_id": agent}


def result(calls, output, session="s", **models):
    usage = {"input_tokens": 100 * calls, "output_tokens": output}
    used = {
        name.replace("_", "-"): {"inputTokens": tokens[0], "outputTokens": tokens[1]}
        for name, tokens in models.items()
    }
    return {"type": "result", "session_id": session, "usage": usage, "modelUsage": used}


def outputs(*sources):
    return [[turn.usage.output_tokens for turn in c.turns] for c in read(*sources).conversations]


def test_calls_share_the_result_by_the_length_of_their_replies():
    assert outputs([call(1, "x" * 99), call(2, "x" * 299), result(2, 402)]) == [[101, 301]]


def test_sub_agents_get_what_the_models_total_has_beyond_that():
    rows = [call(1), call(2, agent="t1"), call(3), result(2, 900, claude_x=(300, 1_500))]
    assert outputs(rows) == [[450, 450], [600]]


@pytest.mark.parametrize("second", [result(1, 70), result(2, 120)], ids=["its own", "cumulative"])
def test_each_result_covers_the_calls_since_the_last(second):
    assert outputs([call(1), result(1, 50), call(2), second]) == [[50, 70]]


def test_each_session_in_a_file_has_its_own_totals():
    first = [call(1), call(2, agent="t1"), result(1, 10, claude_x=(200, 30))]
    second = [call(3), call(4, agent="t2"), result(1, 10, "other", claude_x=(200, 50))]
    assert outputs(first + second) == [[10, 10], [20], [40]]


def test_a_model_that_wrote_no_row_is_a_charge_of_the_last_call():
    rows = [call(1), result(1, 50, claude_x=(100, 50), claude_small=(700, 9))]
    usage = read(rows).conversations[0].turns[0].usage
    assert (usage.context, usage.input_tokens, usage.output_tokens) == (100, 800, 59)
    assert usage.charges[1].model == "claude-small"


def test_a_logged_model_under_another_name_counts_once():
    usage = read([call(1), result(1, 50, gateway_alias=(100, 50))]).conversations[0].turns[0].usage
    assert (usage.input_tokens, usage.output_tokens) == (100, 50)


def test_two_copies_count_once(tmp_path):
    rows = [call(1), result(1, 50, claude_x=(100, 50), claude_small=(700, 9))]
    assert outputs(save(tmp_path / "a", rows), save(tmp_path / "b", rows)) == [[59]]


def test_a_result_without_figures_lowers_nothing():
    assert outputs([call(1), result(0, 0), {"type": "result"}]) == [[1]]


def test_output_that_was_cut_before_its_result_is_said_to_be_too_low():
    assert read([call(1), result(1, 50)]).warnings == []
    assert "last 1 call, so the output" in read([call(1), result(1, 50), call(2)]).warnings[0]


def test_a_bad_result_names_its_row():
    with pytest.raises(UsageError, match=r"row 2: .*wrong type"):
        read([call(1), result(1, "many")])

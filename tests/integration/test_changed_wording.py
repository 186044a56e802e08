"""Of a replay's changes, only those that can be shown are quoted."""

import anthropic
import pytest

from pytest_context.capture import request_diff
from pytest_context.capture.excluded import excluded_as
from pytest_context.errors import StaleRecording
from tests.support.agents import ask, document, loop, reads


def test_a_change_that_every_call_repeats_is_quoted_once(model, observe, monkeypatch):
    model.script = reads(5)
    with observe("record"):
        loop(anthropic.Anthropic(), "Read.", {"read": document}, system="Be brief.")
    quoted, quote = [], request_diff.first_difference
    monkeypatch.setattr(request_diff, "first_difference", lambda *a: quoted.append(a) or quote(*a))
    with observe("replay") as seen:
        loop(anthropic.Anthropic(), "Read.", {"read": document}, system="Be long.")
    assert (len(seen.scope.changes), len(quoted)) == (6, 1)
    assert seen.scope.changes[0].endswith('read "Be brief." and now reads "Be long."')


def test_a_judge_is_told_its_own_change_after_the_agents(model, observe):
    def run(word):
        ask(anthropic.Anthropic(), f"Say {word}.")
        with excluded_as("judge"):
            ask(anthropic.Anthropic(), f"Rate {word}.")

    with observe("record"):
        run("this")
    with observe("replay"), pytest.raises(StaleRecording, match='now reads "Rate that'):
        run("that")

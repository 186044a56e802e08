import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest_context import ContextRegression, assert_well_formed, strategies

from magallanes import Orchestrator, Task
from magallanes.compaction import compact, size
from magallanes.desk import Desk

TASK = Task("Alondra")
DRAFT = ["## Route\n", "## Crew\n"]  # the sections written before the last call to the model


@settings(max_examples=50, derandomize=True, deadline=None)
@given(thread=strategies.conversations(), share=st.floats(0, 1))
def test_any_thread_compacts_to_a_valid_and_short_one(thread, share):
    opening = {"role": "user", "content": "The task, the notes and the draft."}
    limit = int(share * (size(thread) - 1))

    shorter = compact(thread, opening=opening["content"], limit=limit)

    assert_well_formed(shorter)
    assert shorter[0] == opening
    assert size(shorter[1:]) <= limit


def test_compaction_keeps_the_task_and_the_draft(token_budget, model, documents):
    Orchestrator(model, documents, compact_above=0).run(TASK)

    token_budget.assert_retained(TASK.text, *DRAFT)
    token_budget.assert_well_formed()


def test_compaction_keeps_the_thread_short(token_budget, model, documents):
    Orchestrator(model, documents, compact_above=0).run(TASK)

    token_budget.assert_no_regression()


@pytest.mark.small_model
def test_a_compaction_that_eats_the_draft_is_caught(token_budget, model, documents, monkeypatch):
    monkeypatch.setattr(Desk, "recap", lambda desk: "\n".join(sorted(desk.notes)))

    Orchestrator(model, documents, compact_above=0).run(TASK)

    token_budget.assert_retained(TASK.text)
    with pytest.raises(ContextRegression, match="Route"):
        token_budget.assert_retained(*DRAFT)

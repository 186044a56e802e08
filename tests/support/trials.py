"""Trials outside a sweep."""

from pytest_context import Trial


def trial_of(documents=(), *, task=None, declare=lambda *tokens: None):
    return Trial(
        length=len(documents),
        repeat=0,
        seed=7,
        task=task,
        supply=lambda: documents,
        declare=declare,
    )

"""Magallanes at its real size: 30 long documents, with prompt caching.

A script plays the model, so these tests show budgets, caching and boundaries, and never quality.
"""

import pytest

from magallanes import Monolith, Orchestrator, Task, connect
from scripted import archive, steps

TASK = Task("Alondra")
PAPERS = archive.generate(seed=42)


@pytest.fixture
def claude():
    """No request reaches it. Its name selects the prices, the window and the cache's rules."""
    model = connect("claude-sonnet-4-5")
    with model.client:
        yield model


def test_monolith(token_budget, claude):
    token_budget.script(*steps.monolith(PAPERS))

    Monolith(claude, PAPERS).run(TASK)

    token_budget.assert_no_regression()
    token_budget.assert_within(peak=90_000, calls=20)
    token_budget.assert_cached(at_least=0.85)
    token_budget.assert_well_formed()


def test_snippets(token_budget, claude):
    token_budget.script(*steps.monolith(PAPERS, snippets=True))

    Monolith(claude, PAPERS, snippets=True).run(TASK)

    token_budget.assert_no_regression()
    token_budget.assert_within(peak=20_000, calls=20)
    token_budget.assert_cached(at_least=0.85)
    token_budget.assert_retained(*(finding for paper in PAPERS for finding in paper.findings))


def test_orchestrated(token_budget, orchestrated_system, claude):
    token_budget.script(*steps.orchestrated(PAPERS))
    agent = Orchestrator(claude, PAPERS, compact_above=100_000, documents_per_question=10)

    run = orchestrated_system(agent.run, TASK)

    run.assert_no_regression()
    run.assert_isolated()
    run.assert_crossing(at_most=1_500)
    run.assert_cites([paper.id for paper in PAPERS])
    token_budget.assert_within(peak=10_000, window="orchestrator")
    token_budget.assert_cached(at_least=0.6)
    assert min(worker.crossing for worker in run.workers) >= 1_000

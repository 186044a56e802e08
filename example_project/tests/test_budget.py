import pytest

from magallanes import Monolith, Task


@pytest.mark.small_model
def test_research_stays_in_budget(token_budget, model, documents):
    Monolith(model, documents).run(Task("Alondra"))

    token_budget.assert_within(peak=1_100, fixed=300, growth_per_turn=80)


def test_research_costs_no_more_than_it_did(token_budget, model, documents):
    Monolith(model, documents).run(Task("Alondra"))

    token_budget.assert_no_regression()
    token_budget.assert_well_formed()

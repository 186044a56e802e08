from pytest_context.report.junit import headline_figures
from tests.unit.report.samples import budget, case, curve, orchestration


def test_a_budget_and_its_workers():
    assert dict(headline_figures(case(budget=budget(), orchestrations=[orchestration()]))) == {
        "context_origin": "replayed",
        "context_calls": 5,
        "context_peak": 6_400,
        "context_fixed": 900,
        "context_total_tokens": 18_750,
        "context_source": "reported",
        "context_workers": 2,
        "context_largest_crossing": 6_500,
        "context_leaked": 6_000,
    }


def test_a_second_curve_is_numbered_and_an_unjudged_one_has_no_score():
    projected = curve(scores=[0.9, 0.9, None, None], elbow=None, source="projected")
    assert dict(headline_figures(case(curves=[curve(), projected], origins=[]))) == {
        "context_elbow_last_good": 10,
        "context_elbow_first_bad": 25,
        "context_lowest_score": 0.2,
        "context_sweep_tokens": 117_000,
        "context_sweep_source": "reported",
        "context_sweep_tokens_2": 117_000,
        "context_sweep_source_2": "projected",
    }

"""A trial that overflows or goes unseen never makes a curve look cheap."""

import anthropic
import pytest

from pytest_context import ContextRegression
from pytest_context.analysis.curves.curve import describe_curve
from tests.support.agents import ask
from tests.support.model import overflow, tokens

EXPERIMENT = {"lengths": [0, 10, 25, 50], "seed": 42, "deterministic": True}


@pytest.fixture
def reader(model):
    with anthropic.Anthropic() as client:
        yield lambda trial: bool(ask(client, " ".join(["Read:", *map(str, trial.filler)])))


def declaring(through=50, overflow_at=None):
    def system(trial):
        if trial.length == overflow_at:
            raise ValueError("prompt is too long")
        if trial.length <= through:
            trial.add_usage(input_tokens=100 + trial.length)
        return True

    return system


def test_a_refused_request_counts_against_the_limit(sweep, model, reader):
    model.script = lambda body: overflow() if tokens(body) > 500 else "fine"
    curve = sweep(reader, **EXPERIMENT)
    assert describe_curve(curve)["source"] == "reported"
    with pytest.raises(ContextRegression, match=r"overflowed, asking for .*estimated.* at 50 doc"):
        curve.assert_tokens(at_most=500)


def test_a_length_without_calls_is_not_within_the_limit(sweep):
    with pytest.raises(ContextRegression, match="not measured at 25 and 50 documents"):
        sweep(declaring(through=10), **EXPERIMENT).assert_tokens(at_most=500)


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [(declaring(through=25), "no model call"), (declaring(overflow_at=50), "it alone overflowed")],
)
def test_a_candidate_of_unknown_cost_is_not_cheap(sweep, candidate, reason):
    curves = [sweep(system, **EXPERIMENT) for system in (declaring(), candidate)]
    with pytest.raises(ContextRegression, match=f"unknown at 50 documents, where .*{reason}"):
        sweep.compare(*curves).assert_cost_ratio(at_most=2)


def test_a_bug_in_the_handler_of_an_overflow_is_a_crash(sweep, model, reader):
    model.script = lambda body: overflow()

    def handling(handle):
        def system(trial):
            try:
                return reader(trial)
            except anthropic.BadRequestError as error:
                return handle(error)

        return system

    def wrap(error):
        raise RuntimeError("the agent failed") from error

    assert [point.overflows for point in sweep(handling(wrap), **EXPERIMENT)] == [1] * 4
    with pytest.raises(KeyError):
        sweep(handling(lambda _: {}["summary"]), **EXPERIMENT)

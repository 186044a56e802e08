import pytest
from pytest_context import StaleRecording, fillers, scorers

from magallanes import Monolith, Orchestrator, Task

TASK = Task("Alondra")
FACTS = scorers.coverage(["Valdivia", "Ortega", "Brandt"])


@pytest.fixture
def monolith(model, alondra):
    return lambda trial: Monolith(model, trial.mix(alondra)).run(TASK)


@pytest.fixture
def orchestrated(model, alondra):
    return lambda trial: Orchestrator(model, trial.mix(alondra)).run(TASK)


# A neutral document takes twice the context of a look-alike, so half as many match in tokens.
@pytest.mark.sweep(lengths=[0, 4, 8, 24], seed=42, repeats=5, task=TASK.text)
def test_neutral_control(sweep, monolith):
    """Unrelated text in place of look-alikes: what length alone does."""
    curve = sweep(monolith, score=FACTS, filler=fillers.neutral(), name="monolith")

    curve.assert_elbow(at_least=24)
    curve.assert_no_regression()


@pytest.mark.small_model
@pytest.mark.xfail(
    "config.getoption('--context-allow-stale')",
    raises=StaleRecording,
    reason="a bare assert cannot be left unjudged",
)
def test_what_breaks_the_monolith(sweep, monolith, other_ships):
    look_alikes = fillers.corpus(other_ships)

    shrunk = sweep.shrink(
        monolith,
        score=FACTS,
        filler=look_alikes,
        name="monolith",
        length=8,
        below=0.8,
        seed=42,
        deterministic=True,
    )

    assert shrunk.cause == "content"


@pytest.mark.sweep(lengths=[0, 8, 16, 48], seed=42, repeats=5, task=TASK.text)
def test_distractors(sweep, monolith, orchestrated, other_ships):
    look_alikes = fillers.corpus(other_ships)

    alone = sweep(monolith, score=FACTS, filler=look_alikes, name="monolith")
    team = sweep(orchestrated, score=FACTS, filler=look_alikes, name="orchestrated")
    verdict = sweep.compare(alone, team)

    alone.assert_no_regression()
    team.assert_no_regression()
    verdict.assert_cost_ratio(at_most=3)

"""1,000 trivial trials: as a loop in one plain test, as a sweep, and as a pydantic-evals dataset.

Each is a whole run of pytest, in an environment that holds only what it needs.
"""

import tempfile
from pathlib import Path

from tests.benchmarks.processes import CHECKOUT, PYTEST, compare, environment, show_ratios

ROUNDS = 7

LOOP = """
def test_trials():
    system = lambda length: length >= 0
    for _ in range(250):
        for length in (0, 10, 25, 50):
            assert system(length)
"""
SWEEP = """
def test_trials(sweep):
    curve = sweep(lambda trial: trial.length >= 0, lengths=[0, 10, 25, 50], repeats=250, seed=1)
    curve.assert_score(at_least=1)
"""
DATASET = """
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

def test_trials():
    cases = [Case(inputs=n, expected_output=True) for n in (0, 10, 25, 50) for _ in range(250)]
    dataset = Dataset(name="trials", cases=cases, evaluators=[EqualsExpected()])
    assert dataset.evaluate_sync(lambda length: length >= 0, progress=False).averages().assertions
"""
CONTENDERS = {
    "one test with a loop": (LOOP, ["pytest"]),
    "sweep": (SWEEP, [CHECKOUT]),
    "pydantic-evals": (DATASET, ["pytest", "pydantic-evals"]),
}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, commands = Path(name), {}
        for number, (contender, (source, requirements)) in enumerate(CONTENDERS.items()):
            test = folder / f"test_{number}.py"
            test.write_text(source)
            python = environment(folder / f".env{number}", *requirements)
            commands[contender] = [python, *PYTEST, test.name]
        costs = compare(commands, folder, ROUNDS)
    print(f"1,000 trivial trials. CPU time, the best of {ROUNDS}.")
    show_ratios({contender: cost.seconds for contender, cost in costs.items()})


if __name__ == "__main__":
    main()

"""Suites that do not use the plugin, with the plugin on, off and absent."""

import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.processes import CHECKOUT, PYTEST, environment, measure

# By the number of tests in the suite.
ROUNDS = {1: 61, 1000: 9}


def show(tests, commands, folder):
    file = folder / f"test_{tests}.py"
    file.write_text("".join(f"def test_{n}():\n    assert {n} >= 0\n" for n in range(tests)))

    def one_round():
        return {name: measure([*each, file], folder).seconds for name, each in commands.items()}

    one_round()  # leaves the bytecode
    rounds = [one_round() for _ in range(ROUNDS[tests])]
    # The difference is smaller than a machine's drift, so only neighbouring runs are compared.
    print(f"Trivial tests: {tests:,}. CPU time, the median of {len(rounds)} ratios.")
    for name in ("switched off", "not installed"):
        ratio = median(seconds["switched on"] / seconds[name] for seconds in rounds)
        print(f"  switched on against {name}: {ratio:.3f}x")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain = environment(folder / ".plain", "pytest")
        ours = environment(folder / ".ours", CHECKOUT)
        commands = {
            "switched off": [ours, *PYTEST, "-p", "no:context"],
            "switched on": [ours, *PYTEST],
            "not installed": [plain, *PYTEST],
        }
        for tests in ROUNDS:
            show(tests, commands, folder)


if __name__ == "__main__":
    main()

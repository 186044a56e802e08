"""A suite that does not use the plugin, with and without it installed."""

import tempfile
from pathlib import Path

from tests.benchmarks.processes import CHECKOUT, PYTEST, compare, environment, show_ratios

ROUNDS = 40


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        pythons = {
            "pytest alone": environment(folder / ".plain", "pytest"),
            "with the plugin": environment(folder / ".ours", CHECKOUT),
        }
        costs = compare({key: [python, *PYTEST] for key, python in pythons.items()}, folder, ROUNDS)
    print(f"Start-up of a one-test suite. CPU time, the best of {ROUNDS}. Target: 1.05x.")
    show_ratios({key: cost.seconds for key, cost in costs.items()})


if __name__ == "__main__":
    main()

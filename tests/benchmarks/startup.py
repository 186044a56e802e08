"""A suite that does not use the plugin, with the plugin on, off and absent."""

import tempfile
from pathlib import Path

from tests.benchmarks.processes import CHECKOUT, PYTEST, compare, environment, show_ratios

ROUNDS = 40


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        plain, ours = (
            environment(folder / ".plain", "pytest"),
            environment(folder / ".ours", CHECKOUT),
        )
        commands = {
            "switched off": [ours, *PYTEST, "-p", "no:context"],
            "switched on": [ours, *PYTEST],
            "not installed": [plain, *PYTEST],
        }
        costs = compare(commands, folder, ROUNDS)
    print(f"Start-up of a one-test suite. CPU time, the best of {ROUNDS}. Target: 1.05x.")
    show_ratios({key: cost.seconds for key, cost in costs.items()})


if __name__ == "__main__":
    main()

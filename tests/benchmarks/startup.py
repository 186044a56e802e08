"""A suite that does not use the plugin, with the plugin on, off and absent."""

import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.processes import CHECKOUT, PYTEST, environment, measure

ROUNDS = 150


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
        rounds = [
            {name: measure(command, folder).seconds for name, command in commands.items()}
            for _ in range(ROUNDS)
        ]
    # The difference is smaller than a machine's drift, so only neighbouring runs are compared.
    print(f"Start-up of a one-test suite. CPU time, the median of {ROUNDS} ratios. Target: 1.05x.")
    for name in ("switched off", "not installed"):
        ratio = median(seconds["switched on"] / seconds[name] for seconds in rounds)
        print(f"  switched on against {name}: {ratio:.3f}x")


if __name__ == "__main__":
    main()

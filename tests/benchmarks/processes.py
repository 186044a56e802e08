"""Whole processes, measured against each other within one run."""

import os
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]


@dataclass
class Cost:
    seconds: float
    megabytes: float


def measure(command, folder, **variables):
    """The CPU seconds and the peak memory of a process, with its start-up."""
    # An installed package has its bytecode, so the first round leaves it for the others.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # A checkout on the path would hide the installed package.
    environment = os.environ | {"PYTHONPATH": ""} | cache | variables
    with subprocess.Popen(command, cwd=folder, env=environment, **streams) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(output)
    kilobytes = usage.ru_maxrss / 1024 if sys.platform == "darwin" else usage.ru_maxrss
    return Cost(usage.ru_utime + usage.ru_stime, kilobytes * 1024 / 1e6)


def compare(commands, folder, rounds):
    """Each command's least time and most memory. They take turns, so that load hits all alike."""
    costs = [{name: measure(c, folder) for name, c in commands.items()} for _ in range(rounds)]
    return {
        name: Cost(
            min(each[name].seconds for each in costs), max(each[name].megabytes for each in costs)
        )
        for name in commands
    }


def show_ratios(seconds):
    """Each time against the first."""
    reference = next(iter(seconds.values()))
    for name, time in seconds.items():
        print(f"  {name}: {time:.3f} s, {time / reference:.2f}x")


def environment(path, *requirements):
    """The Python of a new virtual environment that holds only these."""
    venv.create(path)
    python = str(path / "bin" / "python")
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    subprocess.run([*install, *map(str, requirements)], check=True, capture_output=True)
    return python


def run_tests(source, folder, *options, **variables):
    """Run a test module against the checkout, with only the plugins that `options` name."""
    Path(folder, "test_benchmark.py").write_text(source)
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(CHECKOUT)}
    measure([sys.executable, *PYTEST, *options], folder, **variables)


def figure_from_test(source, folder, *options, **variables):
    """Run a test that writes one number to `figure`, and return it."""
    run_tests(source, folder, *options, **variables)
    return float(Path(folder, "figure").read_text())

"""40 trials of 0.2 s at concurrency 8, against the second that they would ideally take."""

import tempfile

from tests.benchmarks.processes import figure_from_test, show_ratios

ROUNDS = 3

TEST = """
import asyncio, pathlib, time

def threads(trial):
    return time.sleep(0.2) is None

async def coroutines(trial):
    return await asyncio.sleep(0.2) is None

def test_sweep(sweep):
    start = time.perf_counter()
    sweep({}, lengths=[0, 10, 25, 50], repeats=10, concurrency=8, seed=1)
    pathlib.Path("figure").write_text(str(time.perf_counter() - start))
"""


def main():
    seconds = {"ideal": 40 * 0.2 / 8}
    with tempfile.TemporaryDirectory() as folder:
        for system in ("threads", "coroutines"):
            source = TEST.format(system)
            runs = (figure_from_test(source, folder, "-p", "context") for _ in range(ROUNDS))
            seconds[system] = min(runs)
    print(f"40 trials of 0.2 s, 8 at a time. Wall time, the best of {ROUNDS}.")
    show_ratios(seconds)


if __name__ == "__main__":
    main()

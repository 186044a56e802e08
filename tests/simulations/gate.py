"""Error rates of the quality gate, on simulated scores. No model is called.

python -m tests.simulations.gate [RUNS]
"""

import random
import sys
from collections import Counter

from tabulate import tabulate

from pytest_context.analysis.curves.design import Plan
from pytest_context.analysis.curves.regression import judge, significance

LENGTHS = (0, 10, 25, 50)
FALLING = (0.92, 0.85, 0.61, 0.34)
FLAT = (0.90, 0.91, 0.88, 0.86)
# True mean scores at each length: the baseline's, then the pull request's.
CHANGES = {
    "none": (FALLING, FALLING),
    "none, flat": (FLAT, FLAT),
    "elbow moves": (FALLING, (0.92, 0.61, 0.34, 0.34)),
    "cliff moves": ((0.95, 0.95, 0.95, 0.2), (0.95, 0.95, 0.2, 0.2)),
    "-0.3 when long": (FALLING, (0.92, 0.85, 0.31, 0.04)),
    "-0.15 throughout": (FALLING, tuple(mean - 0.15 for mean in FALLING)),
}


def graded(mean, generator):
    return min(1.0, max(0.0, generator.gauss(mean, 0.1)))


def thirds(mean, generator):
    return sum(generator.random() < mean for _ in range(3)) / 3


def pass_fail(mean, generator):
    return float(generator.random() < mean)


# The kind of score, `repeats` and `max_repeats`.
SETTINGS = (
    (graded, 5, 5),
    (thirds, 5, 5),
    (thirds, 5, 20),
    (pass_fail, 5, 5),
    (pass_fail, 10, 10),
    (pass_fail, 5, 20),
)


def gate(draw, change, repeats, max_repeats, generator):
    """One baseline and one run against it, as `assert_no_regression` makes them."""
    before, after = (dict(zip(LENGTHS, means, strict=True)) for means in CHANGES[change])
    baseline = {n: [draw(before[n], generator) for _ in range(max_repeats)] for n in LENGTHS}
    current = {length: [] for length in LENGTHS}
    schedule = Plan(repeats=repeats, max_repeats=max_repeats).schedule
    for step in schedule:
        for length, scores in current.items():
            scores += [draw(after[length], generator) for _ in range(step - len(scores))]
        verdict = judge({"": baseline}, {"": current}, alpha=significance(len(schedule))).verdict
        if verdict != "inconclusive":
            break
    return verdict, step * len(LENGTHS)


def rates(draw, change, *, runs, repeats=5, max_repeats=None):
    """The share of runs with each verdict, and the mean number of trials."""
    generator = random.Random(f"{draw.__name__} {change} {repeats} {max_repeats}")
    outcomes = [gate(draw, change, repeats, max_repeats or repeats, generator) for _ in range(runs)]
    verdicts = Counter(verdict for verdict, _ in outcomes)
    shares = {name: verdicts[name] / runs for name in ("regressed", "inconclusive", "ok")}
    return {**shares, "trials": sum(trials for _, trials in outcomes) / runs}


def main(runs=1000):
    rows = []
    for draw, repeats, most in SETTINGS:
        found = {
            change: rates(draw, change, runs=runs * weight, repeats=repeats, max_repeats=most)
            for change, (before, after) in CHANGES.items()
            # A false alarm is rare, so its rate takes more runs to measure.
            for weight in [4 if before == after else 1]
        }
        rows.append(
            [
                draw.__name__,
                repeats if repeats == most else f"{repeats} to {most}",
                *(100 * found[change]["regressed"] for change in CHANGES),
                100 * found["none"]["inconclusive"],
                found["none"]["trials"],
            ]
        )
    print(f'Percent called "regressed": {runs:,} runs of each change, {4 * runs:,} of none.')
    print('The last two columns are for "none".')
    print(tabulate(rows, ["scores", "repeats", *CHANGES, "inconclusive", "trials"], floatfmt=".1f"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

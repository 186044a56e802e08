"""Error rates of the gate and the comparison on 20 pass-or-fail cases. No model is called.

python -m tests.simulations.cases [RUNS]
"""

import random
import sys
from collections import Counter

from tabulate import tabulate

from pytest_context.analysis.curves.regression import differ, judge, pairs_at
from pytest_context.analysis.curves.statistics import chance_rise
from tests.simulations.gate import LENGTHS, pass_fail

# How often each case is solved, at every length.
CASES = (0.98,) * 12 + (0.5,) * 4 + (0.05,) * 4
# A case that breaks joins the hardest, at the two longest lengths.
BROKEN = 0.05


def scores(broken, generator):
    def chance(place, length):
        return BROKEN if place < broken and length in LENGTHS[-2:] else CASES[place]

    return {
        str(place): {n: [pass_fail(chance(place, n), generator)] for n in LENGTHS}
        for place in range(len(CASES))
    }


def pooled(by_case):
    return {"": {n: [s for case in by_case.values() for s in case[n]] for n in LENGTHS}}


def rates(broken, *, runs, paired=True):
    """The share of runs with each verdict, and in which the longest length is found to differ."""
    generator, found = random.Random(f"{broken} broken"), Counter()
    for _ in range(runs):
        sides = [scores(0, generator), scores(broken, generator)]
        old, new = sides if paired else map(pooled, sides)
        found[judge(old, new).verdict] += 1
        found["differs"] += differ(pairs_at(old, new, LENGTHS[-1]))
    return {name: found[name] / runs for name in ("regressed", "inconclusive", "ok", "differs")}


def token_alarms(growth, *, runs):
    """The share of runs that fail on tokens, where each trial takes two to four turns by chance."""
    generator, alarms = random.Random(f"growth {growth}"), 0

    def spend(length):
        return sum(1_000 + 200 * length + 300 * turn for turn in range(generator.randint(2, 4)))

    for _ in range(runs):
        pairs = {n: [(spend(n), spend(n) * (1 + growth)) for _ in CASES] for n in LENGTHS}
        noise = chance_rise(pairs)
        rises = {n: sum(b for _, b in pairs[n]) / sum(a for a, _ in pairs[n]) - 1 for n in pairs}
        alarms += any(rises[n] > max(0.1, noise[n]) for n in LENGTHS)
    return alarms / runs


def main(runs=2000):
    rows = []
    for broken in (0, 3, 5, 7):
        for paired in (True, False):
            # A false alarm is rare, so its rate takes more runs to measure.
            found = rates(broken, runs=runs if broken else 4 * runs, paired=paired)
            rows.append(
                [broken, "paired" if paired else "pooled", *(100 * r for r in found.values())]
            )
    print(f"Percent of {runs:,} runs of each change, and of {4 * runs:,} of none.")
    headers = ["cases broken", "test", "regressed", "inconclusive", "ok", "comparison differs"]
    print(tabulate(rows, headers, floatfmt=".1f"))
    for growth in (0, 0.15, 0.3):
        print(f"Tokens {growth:+.0%}: {token_alarms(growth, runs=4 * runs):.1%} of runs fail.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""What the elbow search costs beside a uniform grid, on simulated scores. No model is called.

python -m tests.simulations.search [RUNS]

The true elbow is log-uniform on 20..160 documents, and both methods look from 0 to 200. A method
is accurate enough when 80% of its estimates are within 10% of the truth. Each gets the smallest
budget at which it is, and the grid gets its best number of lengths.
"""

import math
import random
import sys
from itertools import pairwise

from tabulate import tabulate

from pytest_context.analysis.curves.elbow import Threshold, fit
from pytest_context.sweeps.search import Search
from tests.simulations.gate import graded, pass_fail

HIGH, TOP, BOTTOM = 200, 0.95, 0.2
# The scale of a logistic fall in log length.
SHAPES = {"cliff": 0.03, "moderate": 0.15}
GRID_SIZES = (6, 9, 12, 16, 21, 26, 34, 41)


def true_mean(length, elbow, scale):
    """Falls through 80% of its top exactly at `elbow`."""
    left_at_elbow = (0.8 * TOP - BOTTOM) / (TOP - BOTTOM)
    odds = (1 / left_at_elbow - 1) * (length / elbow) ** (1 / scale)
    return BOTTOM + (TOP - BOTTOM) / (1 + odds)


def searched(trial, budget):
    search, scores = Search(0, HIGH, budget, Threshold()), {}
    while probe := search.next_probe(scores):
        length, count = probe
        scores.setdefault(length, []).extend(trial(length) for _ in range(count))
        scores = dict(sorted(scores.items()))
    return scores


def grid(size):
    """Like the search, it spends 15% of its trials on length 0, where they are cheap."""

    def gridded(trial, budget):
        first = max(1, round(0.15 * budget))
        each = (budget - first) // (size - 1)
        lengths = [round(HIGH * step / (size - 1)) for step in range(1, size)] if each else []
        counts = {0: first} | dict.fromkeys(lengths, each)
        return {length: [trial(length) for _ in range(counts[length])] for length in counts}

    return gridded


def estimate(scores):
    """Where the smoothed curve, joined by straight lines, crosses the threshold."""
    smoothed = fit(scores)
    level = 0.8 * smoothed[0]
    for (left, above), (right, below) in pairwise(zip(scores, smoothed, strict=True)):
        if below < level:
            return left + (right - left) * (above - level) / (above - below)
    return math.inf


def measure(method, budget, draw, shape, runs):
    """The share of estimates within 10%, and the mean trials and input tokens."""
    generator = random.Random(0)
    hits = trials = tokens = 0
    for run in range(runs):
        elbow = 20 * 8 ** ((run + 0.5) / runs)
        scores = method(lambda n, e=elbow: draw(true_mean(n, e, SHAPES[shape]), generator), budget)
        hits += abs(estimate(scores) - elbow) <= 0.1 * elbow
        trials += sum(map(len, scores.values()))
        tokens += sum(len(s) * (1_000 + 500 * length) for length, s in scores.items())
    return hits / runs, trials / runs, tokens / runs


def cheapest(method, draw, shape, runs, ceiling=math.inf):
    """Tokens and trials at the smallest accurate budget, in steps of 19%."""
    for step in range(33):
        accuracy, trials, tokens = measure(method, round(6 * 1.19**step), draw, shape, runs)
        if tokens > ceiling:
            break
        if accuracy >= 0.8:
            return tokens, trials
    return math.inf, math.inf


def contest(draw, shape, runs):
    best = math.inf, math.inf
    for size in reversed(GRID_SIZES):
        best = min(best, cheapest(grid(size), draw, shape, runs, ceiling=best[0]))
    return cheapest(searched, draw, shape, runs), best


def main(runs=600):
    rows = []
    for draw in (graded, pass_fail):
        for shape in SHAPES:
            (tokens, trials), (grid_tokens, grid_trials) = contest(draw, shape, runs)
            figures = map(round, (trials, tokens, grid_trials, grid_tokens))
            rows.append([draw.__name__, shape, *figures, f"{tokens / grid_tokens:.0%}"])
    headers = ["scores", "shape", "search trials", "tokens", "grid trials", "tokens", "share"]
    print(tabulate(rows, headers, intfmt=","))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

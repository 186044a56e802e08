"""Fit what a request costs beyond its text, and write counting/data/framing.json.

    python scripts/fit_framing.py ../shared/data

Needs Python 3.12, ctok, NumPy and SciPy. ctok counts the text of real calls; the constants are
those that best explain the rest of what the provider reported.
"""

import argparse
import json
from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np
from recorded_calls import read_calls
from scipy.optimize import linprog

from pytest_context.counting import models
from pytest_context.counting.counters.ctok import CtokCounter
from pytest_context.counting.models import Framing, profile_of
from pytest_context.counting.request_counter import RequestCounter, keeps_thinking
from pytest_context.counting.running_totals import KnownSizes, RunningTotals

OUTPUT = Path(models.__file__).parent / "data" / "framing.json"
CONSTANTS = [field.name for field in fields(Framing)]
# Anthropic's published tool prompt, and what a forced choice adds. The fit starts from these, and
# keeps them for a family of which it has no call.
PUBLISHED = {
    "haiku-3": (264, 76),
    "opus-3": (530, 0),
    "4": (313, 2),
    "4.5": (497, 92),
    "4.6": (497, 92),
    "opus-4.6": (497, 92),
    "4.7": (675, 129),
    "4.8": (290, 120),
    "5": (354, 120),
}
# A constant is the sum of a term for each group that its family is in. Narrow terms cost more.
GROUPS = [
    (tuple(PUBLISHED), 0.001),
    (("4.7", "4.8", "5"), 0.1),
    (("4.8", "5"), 0.2),
    (("4.6", "opus-4.6", "4.7", "4.8", "5"), 0.1),
    *(((family,), 0.6) for family in PUBLISHED),
]
# Only these may differ for a single family.
BY_FAMILY = ("request", "message", "tool_prompt", "forced_choice", "call", "adaptive_prompt")
count_exactly = cache(CtokCounter().count)


def size(prompt, count, framing):
    request_counter = RequestCounter(prompt.model, count, framing=framing)
    totals = RunningTotals(request_counter, KnownSizes(), keeps_thinking=keeps_thinking(prompt))
    return totals.fixed(prompt)[1].total + totals.sums(prompt.history).total


def start(family):
    tool_prompt, forced_choice = PUBLISHED[family]
    return {
        **dict.fromkeys(CONSTANTS, 0),
        "tool_prompt": tool_prompt,
        "forced_choice": forced_choice,
    }


def equation(call):
    """How often the call pays each term, and the tokens that they must explain, and its weight."""
    prompt, family = call.prompt, profile_of(call.prompt.model).family
    bare = size(prompt, count_exactly, Framing())
    uses = [size(prompt, count_exactly, Framing(**{name: 1})) - bare for name in CONSTANTS]
    row = [used * (family in group) for group, _ in GROUPS for used in uses]
    rest = call.context - size(prompt, count_exactly, Framing(**start(family)))
    # Hidden thinking would be taken for framing.
    misread = any(b.kind == "thinking" and not b.text for b in prompt.history.blocks())
    return row, rest, 0 if misread else min(1, (500 / call.context) ** 0.5)


def fit(equations):
    """Least absolute deviations, which a few odd calls cannot pull."""
    rows, rests, weight = map(np.array, zip(*equations, strict=True))
    penalty = np.array(
        [
            cost if len(group) > 1 or name in BY_FAMILY else 1000
            for group, cost in GROUPS
            for name in CONSTANTS
        ]
    )
    slack = np.eye(len(rows))
    # One row for each family's constant, none of which may be negative.
    membership = [[family in group for group, _ in GROUPS] for family in PUBLISHED]
    sums = np.kron(membership, np.eye(len(CONSTANTS)))
    starts = np.array([list(start(family).values()) for family in PUBLISHED])
    solved = linprog(
        np.concatenate([penalty, penalty, weight, weight]),
        A_ub=np.hstack([-sums, sums, np.zeros((len(sums), 2 * len(rows)))]),
        b_ub=starts.ravel(),
        A_eq=np.hstack([rows, -rows, slack, -slack]),
        b_eq=rests,
    ).x
    terms = solved[: len(penalty)] - solved[len(penalty) : 2 * len(penalty)]
    constants = starts + (sums @ terms).reshape(starts.shape)
    return {
        family: dict(zip(CONSTANTS, map(round, values), strict=True))
        for family, values in zip(PUBLISHED, constants, strict=True)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds anthropic_usage.jsonl")
    calls = read_calls(parser.parse_args().data / "anthropic_usage.jsonl")
    framings = fit([equation(call) for call in calls])
    lines = (
        f" {json.dumps(family)}: {json.dumps(framing)}" for family, framing in framings.items()
    )
    OUTPUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{len(calls)} calls; {len(framings)} families in {OUTPUT.name}")


if __name__ == "__main__":
    main()

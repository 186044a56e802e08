"""Runs of agents as plain values, and their comparison with a baseline. A token is a word."""

import json

from pytest_context.analysis.budget.baseline import review_budget
from pytest_context.analysis.budget.moves import Tolerance
from pytest_context.analysis.budget.snapshot import Snapshot, TextStore
from pytest_context.checks import Stored
from pytest_context.counting.build_trace import build_trace
from pytest_context.exchange import Conversation
from tests.support.cached_agents import trace_of
from tests.support.exchanges import Calls, calls, prose, results, said, user
from tests.support.metering import word_meter


def text(stem, words):
    """That many words, which no other stem's text has."""
    return " ".join(f"{stem}{number}" for number in range(words))


def agent(brief, system="", *, name="agent", reads=(), tools=()):
    """A window that reads each of these texts with a tool, and then answers."""

    def converse(made):
        messages, turns = [user(brief)], []
        for number, read in enumerate(reads):
            reply = calls(**{f"call{number}": "next"})
            turns.append(made.exchange(messages, reply, system=system, tools=tools))
            messages = [*messages, reply, results(**{f"call{number}": read})]
        turns.append(made.exchange(messages, said("Done."), system=system, tools=tools))
        return Conversation(name, turns)

    return converse


# So large that the total says nothing about the windows beside it.
LARGE = agent("Write the report.", prose("lead", 600), name="lead", reads=[text("page", 4_000)] * 9)


def snapshot(*agents):
    made = Calls()
    trace = build_trace([converse(made) for converse in agents], word_meter())
    return Snapshot(trace, TextStore())


def review(before, after):
    """`before` is a list of agents, or stored figures."""
    figures = before if isinstance(before, dict) else snapshot(*before).figures
    stored = Stored(json.loads(json.dumps(figures)), 2, {})
    return review_budget(stored, snapshot(*after), Tolerance(0.1, 50), "")


def failure(before, after):
    """The headline of the failure, or "" for a pass."""
    check = review(before, after).check
    return check.headline if check.outcome == "failed" else ""


def judge(before, after, *, only=None, recorded=()):
    """The check of one list of requests against the baseline of another."""
    old, new = TextStore(), TextStore()
    stored = json.loads(json.dumps([Snapshot(trace_of(before), old).figures, old.texts]))
    now = Snapshot(trace_of(after), new, recorded=lambda: recorded)
    return review_budget(Stored(stored[0], 2, stored[1]), now, Tolerance(0.1, 50, only), "").check

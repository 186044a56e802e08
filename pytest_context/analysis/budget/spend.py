"""What one test spends, old against new, for the sentence that opens a pull request's comment."""

from collections.abc import Iterable

from pytest_context.analysis.budget.footprint import describe_footprint
from pytest_context.checks import Check, ComparedSpend
from pytest_context.counting.billing import sum_if_known
from pytest_context.results import SpendData
from pytest_context.trace import Trace


def describe_spend(trace: Trace, checks: Iterable[Check]) -> SpendData:
    """Calls that no baseline covers count as unchanged."""
    tokens, dollars = trace.total_tokens, trace.cost
    widest: dict[str, ComparedSpend] = {}
    for spend in sorted((c.spend for c in checks if c.spend), key=lambda each: each.tokens):
        widest[spend.of_sweep] = spend
    compared = list(widest.values())
    if sum(each.tokens for each in compared) > tokens:
        # A budget that is asserted after a sweep holds its trials too.
        compared = [max(compared, key=lambda each: each.tokens)]
    data: SpendData = {
        "tokens": tokens,
        "dollars": dollars,
        "old_tokens": None,
        "old_dollars": None,
    }
    if footprint := describe_footprint([trace]):
        data["footprint"] = footprint
    if compared:
        data["old_tokens"] = tokens + sum(each.old_tokens - each.tokens for each in compared)
        was = sum_if_known(each.old_dollars for each in compared)
        now = sum_if_known(each.dollars for each in compared)
        if dollars is not None and was is not None and now is not None:
            data["old_dollars"] = max(0.0, dollars + was - now)
    return data

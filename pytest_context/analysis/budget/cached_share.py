"""The floor on the share of the input that is read from the prompt cache."""

from pytest_context.analysis.budget.cache_misses import (
    find_misses,
    leading_kind,
    requests_of,
    under_minimum,
)
from pytest_context.analysis.budget.counterparts import Cause
from pytest_context.analysis.budget.limits import nothing_measured
from pytest_context.checks import Check
from pytest_context.trace import Trace

_CHECK = "assert_cached"


def check_cached(trace: Trace, at_least: float) -> Check:
    if not trace.calls:
        return nothing_measured(_CHECK)
    requests, share = requests_of(trace.calls), trace.cache_share
    source = "simulated" if requests else "reported"
    if any(each.rules.caches != "at markers" for each in requests):
        source += ", a best case"
    digits = 0 if round(share, 2) != round(at_least, 2) or share == at_least else 2
    measure = f"cached input {share:.{digits}%} ({source}), required at least {at_least * 100:g}%"
    if share >= at_least:
        return Check(_CHECK, "passed", measure)
    cause = _why_uncached(trace, at_least)
    detail = "\n\n".join(filter(None, [cause.text, cause.advice]))
    return Check(
        _CHECK, "failed", f"{measure}: {cause.phrase}", detail, cause=cause.key, place=cause.place
    )


def _why_uncached(trace: Trace, at_least: float) -> Cause:
    requests, misses = requests_of(trace.calls), find_misses(trace.calls)
    if not requests:
        return Cause("the transcript does not hold the requests, so the cause is not known")
    if all(each.rules.caches == "never" for each in requests):
        return Cause("the model has no prompt cache")
    if all(each.is_explicit and not each.breakpoints for each in requests):
        return Cause(
            "there is no breakpoint", advice="Mark the last block of each request for caching."
        )
    lost = misses.tokens
    kind = leading_kind(lost)
    if kind and 10 * sum(lost.values()) >= (at_least - trace.cache_share) * trace.input_tokens:
        return misses.explain(kind)
    sizes = {each: each.size(max(each.breakpoints, default=each.end)) for each in requests}
    largest = max(sizes, key=sizes.__getitem__)
    if sizes[largest] < largest.rules.minimum:
        return under_minimum(largest, sizes[largest])
    return Cause("the rest is sent for the first time, so it cannot come from the cache")

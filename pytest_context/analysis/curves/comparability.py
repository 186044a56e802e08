"""Whether two curves are of one experiment, and what tells them apart."""

from __future__ import annotations

from pytest_context.analysis.curves.case_falls import cases_differ
from pytest_context.analysis.curves.curve import Curve, design_of, lengths_of
from pytest_context.analysis.curves.design import Design
from pytest_context.errors import UsageError
from pytest_context.validation import shown

# One filler is this many times the other before their sizes count as different.
_UNEQUAL = 1.5


def require_same_experiment(reference: Curve, candidate: Curve) -> None:
    __tracebackhide__ = True
    for curve in (reference, candidate):
        if not isinstance(curve, Curve):
            raise UsageError(f"compare takes two curves, not {shown(curve)}")
    old, new = design_of(reference), design_of(candidate)
    aspects = {
        "lengths": (lengths_of(reference), lengths_of(candidate)),
        "units": (old.plan.unit, new.plan.unit),
        "seeds": (old.plan.seed, new.plan.seed),
        "repeats, and so their seeds,": (old.plan.repeats, new.plan.repeats),
    }
    differences = [
        f"their {aspect} differ ({shown(first)} and {shown(second)})"
        for aspect, (first, second) in aspects.items()
        if first != second
    ]
    if (old.plan.trials_per_repeat > 1) != (new.plan.trials_per_repeat > 1):
        differences.append("only one has several cases")
    elif difference := cases_differ(old, new) or _tasks_differ(old, new):
        differences.append(difference)
    if old.scorer != new.scorer:
        differences.append("their scorers differ (pass the same score= to both)")
    if differences:
        raise UsageError(f"the curves are not comparable: {'; '.join(differences)}")


def _tasks_differ(*designs: Design) -> str:
    old, new = (
        [case.task for case in sorted(plan.cases, key=lambda case: case.key)] or [plan.task]
        for plan in (design.plan for design in designs)
    )
    differing = ((a, b) for a, b in zip(old, new, strict=True) if a != b)
    return next((f"their tasks differ ({shown(a)} and {shown(b)})" for a, b in differing), "")


def names_of(reference: Curve, candidate: Curve) -> tuple[str, str]:
    old, new = design_of(reference), design_of(candidate)
    if old.name != new.name:
        return old.name, new.name
    if old.filler != new.filler:
        return f"{old.name} ({old.filler})", f"{new.name} ({new.filler})"
    return "the reference", "the candidate"


def unequal_fillers(reference: Curve, candidate: Curve) -> str:
    """A warning, where as many documents of two fillers are far from as many tokens."""
    old, new = design_of(reference), design_of(candidate)
    if old.plan.unit != "documents" or old.filler_fingerprint == new.filler_fingerprint:
        return ""
    longest = candidate.points[-1].length
    sizes = old.filler_tokens(longest), new.filler_tokens(longest)
    if max(sizes) <= _UNEQUAL * min(sizes):
        return ""
    first, second = names_of(reference, candidate)
    return (
        f"the fillers differ in size: at {new.at(longest)}, {first} gets about {sizes[0]:,} tokens "
        f"and {second} {sizes[1]:,}. A gain may come from length and not from content: sweep both "
        'with unit="tokens"'
    )

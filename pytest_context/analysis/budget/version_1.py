"""A run in the terms of a version 1 baseline, which holds only the worst case of each name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product

from pytest_context.analysis.budget import measures
from pytest_context.analysis.budget.counterparts import Counterparts, worst_case
from pytest_context.analysis.budget.measures import UNNAMED
from pytest_context.checks import Review
from pytest_context.content import Json
from pytest_context.trace import PART_NAMES, Trace, Window, exchange_of

_FORMER_ESTIMATE = (
    "These figures size OpenAI's models as this version 1 baseline does, by Claude's tokenizer, "
    "so the report's may differ."
)


def on_former_estimate(review: Review, renewed: Json) -> Review:
    """`review` judged the run `by_former_estimate`. A version 2 file gets today's figures."""
    check = review.check
    if check.outcome == "failed":
        check = replace(check, detail=f"{check.detail}\n\n{_FORMER_ESTIMATE}".lstrip())
    return replace(review, check=check, renewed=renewed, accepted=None)


def budget_figures(trace: Trace) -> Json:
    titled = ((title, measures.figures_of(window)) for window, title in _titles(trace).items())
    return {"total": trace.total_tokens, "calls": len(trace.calls), "windows": by_name(titled)}


def by_name(entries: Iterable[tuple[str, Json]]) -> Json:
    return worst_case([{name: figures} for name, figures in entries])


def counterparts(old: Mapping[str, Json], new: Mapping[str, Json]) -> list[Counterparts]:
    """Each new entry with its old one. A renamed one is held to the worst that have gone."""
    gone = [name for name in old if name not in new]
    held_to = {name: [name] if name in old else gone for name in new}
    held_to |= _retitled(_unsettled(old, new), _unsettled(new, old))
    return [
        Counterparts(name, worst_case([old[key] for key in keys]), new[name], keys)
        for name, keys in held_to.items()
        if keys
    ]


def _retitled(old: Mapping[str, Json], new: Mapping[str, Json]) -> dict[str, list[str]]:
    """Pairs entries by their figures, where we now title them otherwise than when they were stored.

    Example: a title call was once `agent`, and the agent before it `worker`. Both are now `agent`,
    with their first words. Held to the worst of the two, the title call could grow unseen.
    """
    if old.keys() <= new.keys() or len(new) < len(old):
        return {}
    nearest_first = sorted(product(old, new), key=lambda p: _distance(old[p[0]], new[p[1]]))
    held_to = {now: [was] for was, now in _one_to_one(nearest_first).items()}
    return {name: held_to.get(name, list(old)) for name in new}


def _unsettled(entries: Mapping[str, Json], others: Mapping[str, Json]) -> dict[str, Json]:
    """The entries that we titled, but for those whose first words are on the other side too."""
    return {
        name: figures
        for name, figures in entries.items()
        if name in UNNAMED or (name.partition(" (")[0] in UNNAMED and name not in others)
    }


def _distance(old: Json, new: Json) -> float:
    pairs = ((old[name], new[name]) for name in PART_NAMES if name in old and name in new)
    return float(sum(abs(was - now) / max(was, now, 1) for was, now in pairs))


def _titles(trace: Trace) -> dict[Window, str]:
    """Agents without a name are told apart by the first words of their system prompts."""
    names = {window: measures.family_name(window) for window in trace.windows if window.calls}
    roles = {window: _role(window) for window, name in names.items() if name in UNNAMED}
    for name in UNNAMED:
        namesakes = {window: role for window, role in roles.items() if names[window] == name}
        if len(set(namesakes.values())) > 1:
            names |= {window: f"{name} ({role})" for window, role in namesakes.items() if role}
    return names


def _role(window: Window) -> str:
    return measures.opening_words(" ".join(exchange_of(window.calls[0]).prompt.system))


def _one_to_one(best_first: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each old key's new one: a pair is taken if neither of them has been."""
    partners: dict[str, str] = {}
    taken = set()
    for o, n in best_first:
        if o not in partners and n not in taken:
            partners[o] = n
            taken.add(n)
    return partners

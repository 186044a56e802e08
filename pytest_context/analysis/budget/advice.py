"""For each part of a context: the failure to expect when it dominates, and the lever."""

from collections.abc import Iterable

from pytest_context.trace import PART_NAMES, Call, exchange_of

_BY_PART = {
    "tool_results": (
        "distraction and poisoning: irrelevant or wrong text misleads the model",
        "compress the results, keep them in files, or have workers read them",
    ),
    "history": ("distraction: the agent repeats itself", "trim or summarise the history"),
    "tools": (
        "confusion: the model picks the wrong tool",
        "load tools on demand, or give each role its own",
    ),
    "system": (
        "dilution: instructions are missed or clash",
        "shorten the system prompt, and load reference material on demand",
    ),
}
_FOR_INFERRED = (
    "confusion, from tools and instructions that the transcript leaves out",
    "audit the tool catalogues that the agent loads, and shorten its standing instructions",
)
_FOR_UNSEEN = (
    "unknown, since the trace does not show what fills the context",
    "export the trace with its messages, to see which part is large",
)


def advise(call: Call, among: Iterable[str] = PART_NAMES) -> tuple[str, str, str]:
    """The largest of these parts, its failure mode and its lever."""
    parts = call.parts
    part = max(among, key=lambda name: getattr(parts, name))
    is_inferred = part == "system" and 2 * parts.inferred > parts.system
    if is_inferred and "messages" in exchange_of(call).prompt.missing:
        return part, *_FOR_UNSEEN
    return part, *(_FOR_INFERRED if is_inferred else _BY_PART[part])

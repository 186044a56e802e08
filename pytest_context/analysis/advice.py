"""For each part of a context: the failure to expect when it dominates, and the lever."""

ADVICE = {
    "tool_results": (
        "distraction and poisoning",
        "compress the results, write them outside the context, or isolate the reading in workers",
    ),
    "history": ("distraction: the agent repeats itself", "trim or summarise the history"),
    "tools": ("confusion: the wrong tool", "load tools on demand, or give each role its own"),
    "system": (
        "dilution: instructions are missed or clash",
        "shorten the system prompt, and load reference material on demand",
    ),
}

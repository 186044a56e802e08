"""Gives a recorded request today's names for its tools.

Figures are projected name by name, so a renamed tool would otherwise lose its reported ones.
"""

from collections.abc import Mapping
from dataclasses import replace

from pytest_context.capture.renamed_tools import ToolChanges
from pytest_context.content import History, Message, Prompt


class Relabeller:
    """For the requests of one recording, each of whose messages it goes over once."""

    def __init__(self) -> None:
        # For each set of renames: what has become of each history.
        self._done: dict[frozenset[tuple[str, str]], dict[History, History]] = {}

    def relabel(self, prompt: Prompt, tools: ToolChanges) -> Prompt:
        successors = {name: each.tool for name, each in tools.successors.items()}
        names = {t.name: now.name for t in prompt.tools if (now := successors.get(t.full_name))}
        if not names:
            return prompt
        declared = tuple(
            replace(tool, name=now.name, namespace=now.namespace)
            if (now := successors.get(tool.full_name)) and not tool.deferred
            else tool
            for tool in prompt.declared_tools
        )
        done = self._done.setdefault(frozenset(names.items()), {})
        start, steps = prompt.history.resume(done)
        history = done.get(start, start)
        for step in steps:
            history = done[step] = history.add(_with_names(step.message, names))
        return replace(prompt, history=history, declared_tools=declared)


def _with_names(message: Message, names: Mapping[str, str]) -> Message:
    blocks = (
        replace(b, tool=names[b.tool]) if b.kind == "tool_result" and b.tool in names else b
        for b in message.blocks
    )
    return Message(message.role, tuple(blocks))

"""From Claude 5.1 on, a thinking block is valid only after what came before it when written.

A reply that holds thinking is compared with the request that it first followed.

1. The system prompt and the tools must be the same. The tools' order, and deferred ones, are free.
2. The messages before it must be the same, apart from their thinking and from system messages.
3. Earlier thinking may be dropped from the start of the history, and not from its middle.

Nothing is checked after the server's own compaction, or where the request asks the server to drop
a block that does not fit.

Example: [task, reply 1, result 1] is answered with reply 2. In [task, reply 2, result 2], the
thinking of reply 2 breaks rule 2.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from pytest_context.analysis.budget.history_rules import CLAUDE_APIS, Fault
from pytest_context.content import History, Message, Prompt
from pytest_context.counting.models import binds_thinking

_LEVER = (
    "only add to the history, and keep the system prompt and the tools as they are; "
    "or drop every thinking block that comes after an edit"
)


class _Before(NamedTuple):
    """What comes before a reply. All but the latest thinking are hashes."""

    system: int
    tools: int
    messages: int = 0
    thinking: Hashable = None
    is_compacted: bool = False


class ThinkingChecker:
    """Reads the calls of a trace in order, each message once for each system prompt and tools."""

    def __init__(self) -> None:
        # A scripted model may give the very same reply in several places.
        self._written: dict[Hashable, set[_Before]] = {}
        self._after: dict[tuple[_Before, History], _Before] = {}

    def read(self, prompt: Prompt, reply: Message | None) -> Iterator[Fault]:
        if prompt.api not in CLAUDE_APIS or prompt.partial or not binds_thinking(prompt.model):
            return
        tools = frozenset(tool for tool in prompt.declared_tools if not tool.deferred)
        start = before = _Before(hash(prompt.system), hash(tools))
        steps = []
        for step in prompt.history.backwards():
            if (start, step) in self._after:
                before = self._after[start, step]
                break
            steps.append(step)
        changes = []
        for step in reversed(steps):
            if (name := _name(step.message, prompt.model)) and not before.is_compacted:
                written = self._written.setdefault(name, {before})
                if change := _change(written, before):
                    changes.append(f"the thinking in message {step.length} was written {change}")
            before = self._after[start, step] = _extended(before, step.message, name)
        if reply and (name := _name(reply, prompt.model)):
            self._written.setdefault(name, set()).add(before)
        if changes and "drop_block" not in str(prompt.settings.get("thinking")):
            yield Fault(f"{changes[0]}, and is valid only there", _LEVER)


def _name(message: Message, model: str) -> Hashable:
    """Hidden thoughts look alike, so what the model went on to do tells them apart."""
    thought = next((block for block in message.blocks if block.kind == "thinking"), None)
    calls = tuple(call.call_id for call in message.tool_calls)
    return thought and (model, thought, calls or message.text)


def _extended(before: _Before, message: Message, name: Hashable) -> _Before:
    messages = before.messages
    for block in message.blocks if message.role != "system" else ():
        if block.kind not in ("thinking", "extra"):
            messages = hash((messages, message.role, block))
    is_compacted = before.is_compacted or any(b.kind == "compaction" for b in message.blocks)
    return _Before(before.system, before.tools, messages, name or before.thinking, is_compacted)


def _change(written: set[_Before], now: _Before) -> str:
    """How `now` differs from where a reply was written, or nothing if it fits one such place."""
    if now in written or (not now.thinking and now in (w._replace(thinking=None) for w in written)):
        return ""
    if all(now.system != each.system for each in written):
        return "under another system prompt"
    if all(now.tools != each.tools for each in written):
        return "with other tools"
    if all(now.messages != each.messages for each in written):
        return "after other messages"
    return "after other thinking"

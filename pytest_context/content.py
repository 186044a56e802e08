"""What a model reads, in one shape for every provider."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

Json: TypeAlias = dict[str, Any]
# "other" is a block of another type. "extra" holds the unknown fields of a message or its blocks.
BlockKind: TypeAlias = Literal[
    "text", "tool_call", "tool_result", "thinking", "compaction", "other", "extra"
]
# What a saved trace may not show of a call: a part of its request, its "size" in tokens, or how
# many "calls" its figures are the sum of.
Missing: TypeAlias = Literal["system", "tools", "messages", "size", "calls"]

UNKNOWN_TOOL = "(unknown tool)"
# What reading JSON of an unexpected shape raises.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool definition. `builtin` is the type of a tool whose text only the provider knows."""

    name: str
    text: str
    builtin: str = ""
    deferred: bool = False
    namespace: str = ""

    @property
    def full_name(self) -> str:
        """Two namespaces may each have a tool of one name."""
        return f"{self.namespace}.{self.name}" if self.namespace else self.name


@dataclass(frozen=True, slots=True)
class Media:
    """An image, a document or a sound. `data` is base64, or empty if the provider fetches it."""

    kind: Literal["image", "document", "audio"]
    data: str = ""
    reference: str = ""
    # How closely the model is asked to look at an image, where the request says.
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Block:
    """One piece of a message. The `text` of a tool call is its arguments as JSON."""

    kind: BlockKind
    text: str = ""
    tool: str = ""
    call_id: str = ""
    media: tuple[Media, ...] = ()
    on_server: bool = False
    # True for a tool result that the agent has marked as a failure.
    is_error: bool = False
    # True for a tool result that more results of its call may follow.
    is_running: bool = False
    # Characters of a signature or an encrypted payload, which stands for text that we cannot see.
    encrypted_chars: int = 0
    # Tools that this block brings into the prompt (a name or a definition), or takes out.
    loads: tuple[str | Tool, ...] = ()
    unloads: tuple[str, ...] = ()
    arguments: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        """The prose of the message, without tool traffic or thinking."""
        return "\n".join(b.text for b in self.blocks if b.kind == "text" and b.text)

    @property
    def tool_calls(self) -> list[Block]:
        return [block for block in self.blocks if block.kind == "tool_call"]


def answered_calls(messages: Iterable[Message]) -> Iterator[tuple[Block, Block]]:
    """Each tool result, after the call that it answers. A result with no such call is left out.

    Some servers use one id again and again. So a result answers the latest message that has a call
    with its id, and calls that share an id are answered in order.
    """
    waiting: dict[str, list[Block]] = {}
    for message in messages:
        for call in message.tool_calls:
            waiting[call.call_id] = [c for c in message.tool_calls if c.call_id == call.call_id]
        for block in message.blocks:
            if block.kind == "tool_result" and (calls := waiting.get(block.call_id)):
                place = next((i for i, call in enumerate(calls) if call.tool == block.tool), 0)
                # The last one stays, since a call that is still running has several results.
                yield calls.pop(place) if len(calls) > 1 else calls[0], block


class History:
    """An immutable list of messages that shares its start with every list that begins alike.

    An agent resends its whole conversation on each turn. Sharing keeps memory linear in the
    turns, and makes "continues" a matter of identity among histories with one root.
    """

    __slots__ = (
        "_successors",
        "length",
        "message",
        "previous",
        "root",
        "summaries",
        "tool_changes",
    )

    def __init__(self, previous: History | None = None, message: Message | None = None) -> None:
        self.previous = previous
        self.root: History = previous.root if previous else self
        # Each encrypted summary that a reply has held, and whether it replaces all before it.
        self.summaries: dict[Block, bool] = previous.summaries if previous else {}
        self.message = message or Message("", ())
        self.length: int = previous.length + 1 if previous else 0
        inherited: tuple[Block, ...] = previous.tool_changes if previous else ()
        changes = tuple(b for b in self.message.blocks if b.loads or b.unloads)
        self.tool_changes: tuple[Block, ...] = inherited + changes
        self._successors: dict[Message, History] = {}

    def add(self, message: Message) -> History:
        """This history and then `message`, whose tool results learn their tool's name."""
        successor = self._successors.get(message)
        if successor is None:
            successor = self._successors.setdefault(message, History(self, self._named(message)))
        return successor

    def backwards(self) -> Iterator[History]:
        """This history and each shorter one, down to a single message."""
        history = self
        while history.previous is not None:
            yield history
            history = history.previous

    def resume(self, known: Container[History]) -> tuple[History, list[History]]:
        """Its longest start that is `known`, or else the root, and the steps from there."""
        history, steps = self, []
        while history.previous is not None and history not in known:
            steps.append(history)
            history = history.previous
        return history, steps[::-1]

    def unvisited(self, visited: set[History]) -> list[Message]:
        """The messages after its longest start that is in `visited`, to which they are added."""
        _, steps = self.resume(visited)
        visited.update(steps)
        return [step.message for step in steps]

    def messages(self) -> list[Message]:
        return [history.message for history in self.backwards()][::-1]

    def blocks(self) -> list[Block]:
        return [block for message in self.messages() for block in message.blocks]

    def since(self, earlier: History) -> list[Message] | None:
        """The messages added to `earlier`, or None if this history does not start with it."""
        added = []
        history = self
        while history.length > earlier.length and history.previous is not None:
            added.append(history.message)
            history = history.previous
        return added[::-1] if history is earlier else None

    def changes_from(self, earlier: History) -> tuple[list[Message], list[Message]]:
        """What follows the start that the two share: in `earlier`, and in this history."""
        dropped, added = [], []
        history = self
        while history is not earlier:
            if earlier.previous and earlier.length >= history.length:
                dropped.append(earlier.message)
                earlier = earlier.previous
            elif history.previous:
                added.append(history.message)
                history = history.previous
            else:
                break
        return dropped[::-1], added[::-1]

    def _named(self, message: Message) -> Message:
        if all(block.kind != "tool_result" or block.tool for block in message.blocks):
            return message
        blocks = tuple(
            replace(block, tool=self._tool_called(block.call_id, message))
            if block.kind == "tool_result" and not block.tool
            else block
            for block in message.blocks
        )
        return Message(message.role, blocks)

    def _tool_called(self, call_id: str, newest: Message) -> str:
        message: Message = newest
        history: History | None = self
        while history is not None:
            for block in message.blocks:
                if block.kind == "tool_call" and block.call_id == call_id:
                    return block.tool
            message, history = history.message, history.previous
        return UNKNOWN_TOOL


@dataclass(frozen=True, slots=True)
class Breakpoint:
    """A cache marker. `index` counts the tools or system texts up to it, or the later messages."""

    section: Literal["tools", "system", "messages"]
    index: int
    block: int = 0
    lifetime: str = ""


class SentTool(NamedTuple):
    """A tool's definition as JSON, with its keys in the order in which they were sent."""

    name: str
    text: str


@dataclass(frozen=True, slots=True)
class Caching:
    """What only a prompt cache sees in a request."""

    breakpoints: tuple[Breakpoint, ...] = ()
    tools: tuple[SentTool, ...] = ()
    # By id, the arguments of tool calls whose keys have changed order since they were first sent.
    reordered_calls: Mapping[str, str] = field(default_factory=dict)
    # OpenAI's `prompt_cache_key`.
    key: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Prompt:
    """One request, whole: what a server-held thread leaves out of the body is filled in."""

    model: str
    history: History
    system: tuple[str, ...] = ()
    declared_tools: tuple[Tool, ...] = ()
    # The request's other fields, in the provider's own shape: tool_choice, thinking and so on.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # True for a transcript that leaves out the system prompt or the tools that were sent.
    partial: bool = False
    # The text of the settings that we do not know.
    extra: str = ""
    # The protocol whose rules the history has to follow, where that is known.
    api: str = ""
    # None for a call of a saved conversation, whose own request was not kept.
    caching: Caching | None = field(default=None, compare=False)
    # For a `partial` call of a trace or a cassette: what the file does not show.
    missing: frozenset[Missing] = frozenset()

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The definitions in the model's context: a deferred tool is there only once loaded."""
        if not self.history.tool_changes:
            return tuple(tool for tool in self.declared_tools if not tool.deferred)
        known = {tool.full_name: tool for tool in self.declared_tools}
        present = {name: tool for name, tool in known.items() if not tool.deferred}
        for change in self.history.tool_changes:
            for loaded in change.loads:
                tool = known.get(loaded) if isinstance(loaded, str) else loaded
                if tool is not None:
                    known[tool.full_name] = present[tool.full_name] = tool
            for name in change.unloads:
                present.pop(name, None)
        return tuple(present.values())

    @property
    def role(self) -> tuple[tuple[str, ...], tuple[Tool, ...]]:
        """What tells one agent from another: its system prompt and its tools."""
        return self.system, self.declared_tools

    def texts(self) -> list[str]:
        """The system prompt and the text of every block, in order, without unknown fields."""
        blocks = (block for block in self.history.blocks() if block.kind != "extra")
        return [*self.system, *(block.text for block in blocks if block.text)]

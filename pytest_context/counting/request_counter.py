"""A request cut into pieces: a counter's figures for the text, and the provider's framing."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from pytest_context.content import UNKNOWN_TOOL, Block, Message, Prompt
from pytest_context.counting.counters.estimate import Estimated
from pytest_context.counting.media import builtin_tool_tokens, media_tokens
from pytest_context.counting.models import NOT_CLAUDE, Framing, ProfileOf, profile_of
from pytest_context.counting.pieces import Piece
from pytest_context.counting.tool_signatures import as_signature
from pytest_context.protocols.fields import FORMAT_FIELDS, read_format

Count: TypeAlias = Callable[[str, str], float]
CountEach: TypeAlias = Callable[[Sequence[str], str], list[float]]

# The request's fields, beside its content, that change what the model reads.
COUNTED_SETTINGS = ("tool_choice", "thinking", *FORMAT_FIELDS)

# A signature is base64 around a key and the hidden text: the key's characters, and a token's.
_CLAUDE_SIGNATURE, _OPENAI_SIGNATURE = (320, 4.5), (900, 6.4)
# The provider's own words around a summary, and around a document or a block of unknown type.
_WRAPPING = {"compaction": 90, "other": 35}


class RequestCounter:
    """Weighs the requests of one model with one counter, counting each text once."""

    def __init__(
        self,
        model: str,
        count: Count,
        count_each: CountEach | None = None,
        framing: Framing | None = None,
        profile_of: ProfileOf = profile_of,
    ) -> None:
        self.profile = profile_of(model)
        self._framing = framing or self.profile.framing
        self._model = model
        self._count = count
        self._count_each = count_each
        self._counted: dict[str, tuple[int, bool]] = {"": (0, False)}

    def text(self, text: str) -> tuple[int, bool]:
        """The tokens of a text, and whether the counter had to fall back on an estimate."""
        known = self._counted.get(text)
        if known is None:
            known = self._counted[text] = _whole(self._count(text, self._model))
        return known

    def fixed(self, prompt: Prompt) -> list[Piece]:
        """All but the messages."""
        pieces = [self._system(prompt), *self._tools(prompt)]
        if prompt.history.length:
            framing, settings = self._framing, prompt.settings
            frame = framing.request
            thinking = setting(settings, "thinking", "type")
            if thinking == "enabled":
                frame += framing.thinking_prompt
            elif thinking == "adaptive" and not _forces_a_tool(settings):
                frame += framing.adaptive_prompt
            if setting(settings, "output_config", "task_budget"):
                frame += framing.task_budget
            pieces.append(Piece("request", frame=frame))
        return pieces

    def _system(self, prompt: Prompt) -> Piece:
        schemas, descriptions = read_format(prompt.settings)
        texts = [*prompt.system, *schemas, *descriptions, prompt.extra]
        frame = self._framing.system if prompt.system else 0
        frame += self._framing.output_schema if schemas else 0
        counts = [self.text(text) for text in texts]
        estimated = any(guess for _, guess in counts)
        return Piece("system", "", sum(n for n, _ in counts), frame, estimated=estimated)

    def _tools(self, prompt: Prompt) -> list[Piece]:
        tools, framing = prompt.tools, self._framing
        if not tools:
            return []
        texts = [tool.text for tool in tools]
        if self.profile.tokenizer == "o200k":
            texts = [*map(as_signature, texts)]
        new = list(dict.fromkeys(text for text in texts if text not in self._counted))
        if new and self._count_each:
            counts = self._count_each(new, self._model)
            self._counted.update(zip(new, map(_whole, counts), strict=True))
        hidden = framing.tool_prompt
        if _forces_a_tool(prompt.settings):
            named = setting(prompt.settings, "tool_choice", "name")
            hidden += framing.forced_choice + (framing.named_choice if named else 0)
        pieces = [Piece("tool_prompt", frame=hidden)]
        for tool, shown in zip(tools, texts, strict=True):
            text, estimated = self.text(shown)
            guessed = builtin_tool_tokens(tool.builtin) if tool.builtin else 0
            pieces.append(
                Piece("tool", tool.name, text, framing.tool, guessed, 0, estimated or guessed > 0)
            )
        return pieces

    def message(self, message: Message, previous_role: str) -> list[Piece]:
        """A piece for each block, then one for the framing. Messages of one role are merged."""
        pieces = [self.block(block) for block in message.blocks]
        frame = self._framing.message if message.role != previous_role else 0
        if not previous_role and message.role == "assistant":
            frame += self._framing.missing_opening
        if len(pieces) > 1 and len(message.tool_calls) > 1:
            frame += self._framing.parallel_calls
        pieces.append(Piece("history", "", 0, frame))
        return pieces

    def block(self, block: Block) -> Piece:
        kind, framing = block.kind, self._framing
        if kind == "tool_call":
            arguments = block.arguments or {}
            text, estimated = self.text(_call_text(block))
            frame = framing.call + framing.argument * len(arguments)
            return Piece("history", "", text, frame, 0, 0, estimated, block)
        text, estimated = self.text(block.text)
        if kind == "text":
            return Piece("history", "", text, 0, 0, 0, estimated, block)
        guessed = sum([media_tokens(media, self.profile) for media in block.media])
        if block.encrypted_chars:
            is_claude = self.profile.family != NOT_CLAUDE
            key, per_token = _CLAUDE_SIGNATURE if is_claude else _OPENAI_SIGNATURE
            hidden = round((block.encrypted_chars - key) / per_token)
            guessed += max(1, hidden - text if kind == "thinking" else hidden)
        if text:
            guessed += _WRAPPING.get(kind, 0)
        estimated = estimated or guessed > 0
        if kind == "tool_result":
            return Piece(
                "result", block.tool or UNKNOWN_TOOL, text, 0, guessed, 0, estimated, block
            )
        if kind == "thinking":
            return Piece("thinking", "", text, framing.thinking_block, guessed, 0, estimated, block)
        return Piece("history", "", text, 0, guessed, 0, estimated, block)


def keeps_thinking(prompt: Prompt) -> bool:
    """Whether the thinking of earlier turns stays in the context."""
    if profile_of(prompt.model).keeps_thinking:
        return True
    if setting(prompt.settings, "reasoning", "context") == "all_turns":
        return True
    edits = setting(prompt.settings, "context_management", "edits")
    return isinstance(edits, list) and any(
        str(setting(edit, "type")).startswith("clear_thinking")
        and "all" in (setting(edit, "keep"), setting(edit, "keep", "type"))
        for edit in edits
    )


def _forces_a_tool(settings: Mapping[str, Any]) -> bool:
    return setting(settings, "tool_choice", "type") in ("any", "tool")


def _call_text(block: Block) -> str:
    """The model reads a call as its name, then each argument's name and bare value."""
    if block.arguments is None:
        return f"{block.tool} {block.text}"
    words = [block.tool]
    for name, value in block.arguments.items():
        shown = value if isinstance(value, str) else _as_json(value)
        words += (str(name), shown)
    return " ".join(words)


_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def _whole(tokens: float) -> tuple[int, bool]:
    return max(0, round(tokens)), isinstance(tokens, Estimated)


def setting(value: Any, *path: str) -> Any:
    for key in path:
        if not value or not isinstance(value, Mapping):
            return None
        value = value.get(key)
    return value

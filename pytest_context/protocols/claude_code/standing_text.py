"""Claude Code's standing text, which it sends among the messages and which is a fixed cost.

That is CLAUDE.md, the environment, and the lists of agents, skills and deferred tools.

1. Each `<system-reminder>` block of the first message is standing text, and so is the text of a
   message with the role `system` that follows it.
2. It is read as the end of the system prompt, without the facts of the machine, which would
   otherwise be in a baseline and in each of its diffs.
3. A cache breakpoint at the end of that message moves to the first, where it covers the same text.
   One in the first would now cover too much, and is left out: the simulation may miss a hit there.
4. A compacted conversation is left as it is, since its standing text comes later.

Example: [reminder, task], [system: environment] is read as [task], with a longer system prompt.
"""

from pytest_context.content import Json
from pytest_context.protocols.claude_code.variation import is_claude_code, normalised_texts

_REMINDER = "<system-reminder>"
_COMPACTED = "This session is being continued"
_MARKER = "cache_control"


def with_standing_text_as_system(body: Json) -> Json:
    if not (is_claude_code(body) and body.get("messages")):
        return body
    first, *later = body["messages"]
    blocks = _blocks(first)
    own = [block for block in blocks if not _text(block).startswith(_REMINDER)]
    if not own or any(_text(block).startswith(_COMPACTED) for block in own):
        return body
    standing = [block for block in blocks if block not in own]
    if later and _is_system_text(later[0]):
        standing += _blocks(later.pop(0))
        own = [{name: block[name] for name in block if name != _MARKER} for block in own]
        if marker := standing[-1].get(_MARKER):
            own[-1][_MARKER] = marker
    system = [*body["system"], *({"type": "text", "text": _text(block)} for block in standing)]
    texts = normalised_texts([_text(block) for block in system])
    system = [{**block, "text": text} for block, text in zip(system, texts, strict=True)]
    return {**body, "system": system, "messages": [{**first, "content": own}, *later]}


def _is_system_text(message: Json) -> bool:
    texts = [_text(block) for block in _blocks(message)] if message["role"] == "system" else []
    return bool(texts) and all(texts)


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text(block: Json) -> str:
    return str(block.get("text") or "")
